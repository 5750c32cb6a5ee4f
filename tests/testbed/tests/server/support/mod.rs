//! What the tests share.

mod adapter;
mod late;
mod probe;
mod wire;

use std::time::{Duration, Instant};

pub(crate) use adapter::{Adapter, Server, runtime};
pub(crate) use late::Late;
use mcp_sansio_blocking::Generation;
pub(crate) use probe::{FLOOD, Probe, probe};
pub(crate) use wire::{Post, Wire};

/// How long a test waits for what must happen.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);
/// A limit that no test lives to see.
pub(crate) const NEVER: Duration = Duration::from_secs(3000);
/// A limit that a test waits for.
pub(crate) const SOON: Duration = Duration::from_millis(200);

pub(crate) const GENERATIONS: [Generation; 3] = [Generation::Modern, Generation::Legacy, Generation::HttpSse];

#[track_caller]
pub(crate) fn wait_until(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub(crate) fn assert_says(text: impl std::fmt::Display, part: &str) {
    assert!(text.to_string().contains(part), "{part:?} is not in: {text}");
}
