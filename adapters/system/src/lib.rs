//! What every adapter of `mcp-sansio` takes from the operating system in the same way: clocks, randomness,
//! the environment and TLS. The core may touch none of these, and no adapter should write them twice.
//!
//! Users reach this crate through an adapter. It is of direct use only to the author of another one.

mod network;
#[cfg(feature = "tls")]
mod tls;

use std::cell::Cell;
use std::io;
use std::mem::MaybeUninit;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime};

use mcp_sansio::client::{self, Config, ConfigError, Error};
use mcp_sansio::driver::{self, Host};
use mcp_sansio::time::{self, Now};
pub use network::Network;
use socket2::SockRef;

/// What an adapter re-exports, so that its users name only one crate.
pub mod api {
    pub use mcp_sansio::client::{
        Config, ConfigError, Error, ErrorKind, Limits, Outcome, Reply, Step, TransportError,
    };
    pub use mcp_sansio::driver::{Cancel, ConnectionLimits, Missed, Options, Proxies};
    pub use mcp_sansio::jsonrpc::{Json, Notification, Object, RpcError, code};
    pub use mcp_sansio::protocol::{Generation, Version};
    pub use mcp_sansio::text::Printable;
    pub use mcp_sansio::{http, json, model};

    pub use crate::Network;
}

/// Makes a client on `host`. Nothing is sent before its first call.
pub fn client(config: Config, network: Network, host: Arc<dyn Host>) -> Result<driver::Client, Error> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed)
        .map_err(|error| ConfigError::Network(format!("the system has no randomness: {error}")))?;
    let machine = client::Client::new(config, seed, environment)?;
    let connections = network.into_connections(Arc::clone(&host))?;
    Ok(driver::Client::new(machine, host, Arc::new(connections)))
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

/// Answers [`Socket::is_quiet`](driver::Socket::is_quiet) for a non-blocking socket.
pub fn is_quiet<'a>(socket: impl Into<SockRef<'a>>) -> bool {
    socket
        .into()
        .peek(&mut [MaybeUninit::uninit()])
        .is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
}

fn environment(name: &str) -> Option<String> {
    std::env::var(name).ok()
}
