//! What every adapter of `mcp-sansio` takes from the operating system in the same way: clocks, randomness,
//! the environment, processes and TLS. The core may touch none of these, and no adapter should write them twice.
//!
//! Users reach this crate through an adapter. It is of direct use only to the author of another one.

pub mod api;
#[cfg(feature = "server")]
mod bind;
#[cfg(feature = "client")]
mod client;
mod clock;
#[cfg(feature = "client")]
mod network;
#[cfg(feature = "oauth")]
mod oauth;
#[cfg(feature = "server")]
mod server;
mod socket;
#[cfg(any(feature = "client", feature = "server"))]
mod stdio;
#[cfg(all(feature = "tls", any(feature = "client", feature = "server")))]
mod tls;

pub use self::clock::now;
pub use self::socket::{is_quiet, probe_when_silent, send};
#[cfg(feature = "server")]
pub use self::{
    bind::{Bind, RunningServer, StartError, start},
    server::{serve_stdio, service},
};
#[cfg(feature = "client")]
pub use self::{
    client::{bridge_stdio, client, client_machine},
    network::Network,
    stdio::launch,
};

#[cfg(any(feature = "client", feature = "server"))]
fn seed() -> Result<[u8; 32], String> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed)
        .map(|()| seed)
        .map_err(|error| format!("the system has no randomness: {error}"))
}

#[cfg(any(feature = "client", feature = "server"))]
fn spawn(work: impl FnOnce() + Send + 'static) -> std::io::Result<std::thread::JoinHandle<()>> {
    std::thread::Builder::new().name("mcp-sansio".into()).spawn(work)
}
