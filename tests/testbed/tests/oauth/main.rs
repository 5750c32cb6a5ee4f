//! OAuth on both ends: the machines on a fake clock, and the adapters on loopback.

mod challenge;
mod file;
mod flows;
mod keys;
#[path = "../common/log.rs"]
mod log;
mod provider;
mod reach;
mod secrets;
mod server;
mod support;
mod waiting;
