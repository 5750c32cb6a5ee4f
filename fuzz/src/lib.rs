#![doc = include_str!("../../docs/fuzzing.md")]

mod challenge;
mod client;
mod header;
mod http1;
mod hyper_peer;
mod jsonrpc;
mod script;
mod server;
mod split;
mod sse;
mod trace;

pub use challenge::challenge;
pub use client::client;
pub use header::header;
pub use http1::{http1_request, http1_response};
pub use jsonrpc::jsonrpc;
pub use server::server;
pub use sse::sse;
