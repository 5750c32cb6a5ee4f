//! The program, run against servers that the tests start.

mod arguments;
mod blocking;
mod bridge;
mod canned;
mod commands;
mod config;
mod output;
mod probe;
mod support;
#[cfg(unix)]
mod terminal;
