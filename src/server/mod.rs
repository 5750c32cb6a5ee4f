//! The server, as state machines that speak in HTTP heads and body chunks.
//!
//! A [`Server`] is the checked configuration. Each HTTP request gets an [`Exchange`], which runs the pipeline,
//! and each JSON-RPC request that it accepts becomes a [`Call`]. Whatever requests share goes through a
//! [`StoreOp`](store::StoreOp). The crate's front page shows the loop that runs them.

mod answers;
mod call;
mod config;
mod exchange;
mod follow;
mod input;
mod limits;
#[cfg(feature = "oauth")]
pub mod oauth;
mod offer;
pub(crate) mod permit;
mod pipe;
mod pipeline;
mod principal;
pub(crate) mod refusal;
mod response;
mod session_methods;
mod stages;
pub mod store;
mod writer;

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use chacha20::ChaCha12Rng;
use chacha20::rand_core::{Rng, SeedableRng};

pub use self::call::{Call, CallError, CallKey, Message};
pub use self::config::{Rate, ServerConfig, SettingError};
pub use self::exchange::{Exchange, Output, Shutdown};
pub use self::limits::ServerLimits;
use self::offer::Constants;
pub use self::offer::{Cache, Identity, Offer};
use self::permit::Gauge;
pub use self::pipe::Pipe;
pub use self::principal::{AuthError, Authenticator, Principal};
pub use self::response::ResponsePart;
use self::stages::{auth, origin, rate, route};
use crate::time::Now;

/// A server's checked, immutable configuration. It is cheap to clone, and shared between threads.
#[derive(Clone)]
pub struct Server(Arc<Settings>);

struct Settings {
    limits: ServerLimits,
    has_sessions: bool,
    origins: origin::Policy,
    paths: route::Paths,
    credentials: auth::Credentials,
    rates: rate::Policy,
    keys: input::Keys,
    offer: Arc<dyn Offer>,
    constant: Constants,
    calls: Gauge,
    streams: Gauge,
    seed: [u8; 32],
    draws: AtomicU64,
}

impl Server {
    /// Checks the settings. `seed` is all the randomness that the server will have: session ids are as hard
    /// to guess as it is.
    pub fn new(config: &ServerConfig, offer: Arc<dyn Offer>, seed: [u8; 32]) -> Result<Self, SettingError> {
        config.limits.check()?;
        config.store.iter().for_each(|store| store.configure(&config.limits));
        let credentials = auth::Credentials::new(config)?;
        let origins = origin::Policy::new(config, credentials.host())?;
        offer.check(credentials.are_required())?;
        Ok(Self(Arc::new(Settings {
            limits: config.limits,
            has_sessions: config.has_sessions,
            paths: route::Paths::new(config)?,
            credentials,
            rates: rate::Policy::new(config)?,
            origins,
            keys: input::Keys::new(
                &config.state_keys,
                &config.store.as_ref().and_then(|store| store.secret()).unwrap_or(seed),
            )?,
            constant: Constants::new(&offer.identity()),
            offer,
            calls: Gauge::new(config.limits.max_calls),
            streams: Gauge::new(config.limits.max_connections),
            seed,
            draws: AtomicU64::new(0),
        })))
    }

    /// Starts on a request. `peer` is the address that it came from, if that is known.
    pub fn exchange(&self, head: http::request::Parts, peer: Option<IpAddr>, now: Now) -> Exchange {
        Exchange::new(self.clone(), head, peer, now)
    }

    /// The bounds that the server was made with.
    pub fn limits(&self) -> &ServerLimits {
        &self.0.limits
    }

    /// Each draw has a stream of the generator to itself, so none needs a lock and no two are alike.
    fn random_bytes<const N: usize>(&self) -> [u8; N] {
        let mut rng = ChaCha12Rng::from_seed(self.0.seed);
        rng.set_stream(self.0.draws.fetch_add(1, Ordering::Relaxed));
        let mut bytes = [0; N];
        rng.fill_bytes(&mut bytes);
        bytes
    }

    fn random(&self) -> u64 {
        u64::from_le_bytes(self.random_bytes())
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Server").field("limits", self.limits()).finish_non_exhaustive()
    }
}
