#![doc = include_str!("../docs/embedding.md")]
#![forbid(unsafe_code)]
// A build of only some parts leaves some of what they share unused.
#![cfg_attr(
    not(all(feature = "client", feature = "router", feature = "driver", feature = "oauth")),
    allow(dead_code, unused_imports)
)]

// A module imports only from those above it.
pub mod time;

mod timers;

pub mod buffer;

pub mod text;

pub mod host;

mod sync;

mod unblock;

pub mod jsonrpc;

pub mod sse;

pub mod http1;

pub mod stdio;

pub mod protocol;

pub mod model;

#[cfg(feature = "oauth")]
pub mod oauth;

#[cfg(feature = "client")]
pub mod client;

#[cfg(feature = "server")]
pub mod server;

#[cfg(feature = "router")]
pub mod router;

#[cfg(all(feature = "driver", any(feature = "client", feature = "router")))]
pub mod driver;

#[cfg(feature = "testing")]
pub mod testing;

pub use {bytes, http, serde_json::json};
