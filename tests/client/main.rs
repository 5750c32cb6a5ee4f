//! The client machine, through its public API, on a fake clock.
#![cfg(feature = "client")]

mod answers;
mod any_order;
mod closing;
mod headers;
mod http;
mod http_sse;
mod ladder;
mod pager;
mod repeats;
mod rig;
mod sessions;
mod streams;
#[path = "../support/mod.rs"]
mod support;
mod time;
