//! OAuth on both ends: the machines on a fake clock, and the adapters on loopback.

mod challenge;
mod file;
mod flows;
mod keys;
mod provider;
mod reach;
mod secrets;
mod server;
mod support;
mod waiting;
