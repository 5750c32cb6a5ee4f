#![doc = include_str!("../docs/embedding.md")]
#![forbid(unsafe_code)]

// A module imports only from those above it.
pub mod time;

pub mod buffer;

pub mod text;

pub mod jsonrpc;

pub mod sse;

pub mod http1;

pub mod protocol;

pub mod model;

#[cfg(feature = "client")]
pub mod client;

#[cfg(feature = "driver")]
pub mod driver;

pub use {bytes, http, serde_json::json};
