//! The client machine, through its public API, on a fake clock.
#![cfg(feature = "client")]

mod answers;
mod any_order;
mod cache;
mod closing;
mod headers;
mod http;
mod http_sse;
mod input;
mod ladder;
mod masking;
mod messages;
mod observer;
mod pager;
mod repeats;
mod rig;
mod sessions;
mod stdio;
mod streams;
mod subscriptions;
#[path = "../support/mod.rs"]
mod support;
mod time;
