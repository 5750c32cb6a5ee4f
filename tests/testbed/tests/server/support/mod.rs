//! What the tests share.

mod adapter;
#[path = "../../common/mod.rs"]
mod common;
mod late;
mod probe;
mod wire;

use std::time::Duration;

pub(crate) use adapter::{Adapter, Server, runtime};
pub(crate) use common::{NEVER, PATIENCE, assert_says, wait_until};
pub(crate) use late::Late;
use mcp_sansio_blocking::Generation;
pub(crate) use probe::{FLOOD, Probe, probe};
pub(crate) use wire::{Post, Wire};

/// A limit that a test waits for.
pub(crate) const SOON: Duration = Duration::from_millis(200);

pub(crate) const GENERATIONS: [Generation; 3] = [Generation::Modern, Generation::Legacy, Generation::HttpSse];
