//! What every adapter of `mcp-sansio` takes from the operating system in the same way: clocks, randomness,
//! the environment, processes and TLS. The core may touch none of these, and no adapter should write them twice.
//!
//! Users reach this crate through an adapter. It is of direct use only to the author of another one.

mod bind;
mod network;
#[cfg(feature = "oauth")]
mod oauth;
mod socket;
mod stdio;
#[cfg(feature = "tls")]
mod tls;

use std::cell::Cell;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime};

use mcp_sansio::client::{self, Config, ConfigError, Error};
use mcp_sansio::driver::{self, Service};
use mcp_sansio::host::Host;
use mcp_sansio::router::Handler;
use mcp_sansio::server::ServerConfig;
use mcp_sansio::time::{self, Now};

pub use self::bind::{Bind, RunningServer, StartError, start};
pub use self::network::Network;
pub use self::socket::{is_quiet, probe_when_silent, send};
pub use self::stdio::{launch, serve_stdio};

/// What an adapter re-exports, so that its users name only one crate.
pub mod api {
    pub use mcp_sansio::client::{
        Config, ConfigError, Error, ErrorKind, InputError, Limits, Outcome, Reply, Step, TransportError,
    };
    pub use mcp_sansio::driver::{Cancel, ConnectionLimits, Missed, Options, Proxies, Update};
    pub use mcp_sansio::host::{BoxFuture, Exit, Program};
    pub use mcp_sansio::jsonrpc::{Json, Notification, Object, Request, RpcError, code};
    pub use mcp_sansio::model::Progress;
    pub use mcp_sansio::protocol::{Change, Generation, Level, Version};
    pub use mcp_sansio::router::{
        Answer, BlockingContext, CallContext, Cancelled, Context, Form, Handler, HandlerError, Item,
        Notifier, Prompt, Question, Resource, ResourceOutput, Roots, Router, Tool, ToolOutput, Visit,
    };
    pub use mcp_sansio::server::{
        AuthError, Cache, Call, CallError, Identity, Offer, Principal, Rate, ServerConfig, ServerLimits,
        SettingError, store,
    };
    #[cfg(feature = "testing")]
    pub use mcp_sansio::testing;
    pub use mcp_sansio::text::Printable;
    pub use mcp_sansio::time::Now;
    pub use mcp_sansio::{http, json, model};

    #[cfg(feature = "oauth")]
    pub use {
        crate::oauth::{Browser, CredentialFile},
        mcp_sansio::client::oauth::{
            ClientId, CredentialStore, Credentials, MemoryCredentials, OAuth, Redirect, SignIn,
        },
        mcp_sansio::server::oauth::ResourceServer,
    };

    pub use crate::{Bind, Network, StartError};
}

/// Makes a client on `host`. Nothing is sent before its first call.
pub fn client(config: Config, network: Network, host: Arc<dyn Host>) -> Result<driver::Client, Error> {
    let (is_stdio, machine) = (config.is_stdio(), client_machine(config)?);
    let connections = network.into_connections(Arc::clone(&host), !is_stdio)?;
    Ok(driver::Client::new(machine, host, Arc::new(connections)))
}

/// Makes a client's machine, for an adapter that has an HTTP client of its own.
pub fn client_machine(config: Config) -> Result<client::Client, ConfigError> {
    client::Client::new(config, seed().map_err(ConfigError::Network)?, environment)
}

/// Makes a service on `host`, for an adapter that has an HTTP server of its own.
pub fn service(
    handler: impl Handler,
    config: &ServerConfig,
    host: Arc<dyn Host>,
) -> Result<Service, StartError> {
    let service = Service::new(handler, config, seed().map_err(StartError::System)?, Arc::clone(&host))?;
    #[cfg(feature = "oauth")]
    if config.has_oauth() {
        let connections = Network::new()
            .into_connections(host, true)
            .map_err(|error| StartError::System(error.to_string()))?;
        service.fetch_keys_with(Arc::new(connections));
    }
    Ok(service)
}

fn seed() -> Result<[u8; 32], String> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed)
        .map(|()| seed)
        .map_err(|error| format!("the system has no randomness: {error}"))
}

/// Reads the system's clocks.
pub fn now() -> Now {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    thread_local!(static LAST_READ: Cell<Option<Now>> = const { Cell::new(None) });
    let monotonic = time::Instant::ORIGIN + ORIGIN.elapsed();
    // Dates need no more than one look a second at the wall clock.
    match LAST_READ.get() {
        Some(last) if monotonic - last.monotonic < Duration::from_secs(1) => {
            last + (monotonic - last.monotonic)
        }
        _ => {
            let now = Now { monotonic, wall: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() };
            LAST_READ.set(Some(now));
            now
        }
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> std::io::Result<std::thread::JoinHandle<()>> {
    std::thread::Builder::new().name("mcp-sansio".into()).spawn(work)
}

fn environment(name: &str) -> Option<String> {
    std::env::var(name).ok()
}
