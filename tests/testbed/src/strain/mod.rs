//! The slow checks of `.ci/load`. Each starts `testbed server` as a second process, and watches it through `/proc`.

mod caller;
mod descriptors;
mod process;
mod proxy;
mod raw;
mod sizes;
mod soak;
mod streams;

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use crate::Failure;

/// How long a check waits for what must happen.
const PATIENCE: Duration = Duration::from_secs(30);
const MIB: u64 = 1 << 20;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    check: Check,
    /// That of the server, or for `client-sizes` of the client
    #[arg(long)]
    adapter: String,
    /// How long `soak` lasts
    #[arg(long, default_value_t = 600)]
    seconds: u64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Check {
    /// Requests far past the limits on size
    Sizes,
    /// Answers far past them
    ClientSizes,
    /// Mixed calls over connections that are cut
    Soak,
    /// 10,000 open streams
    Streams,
    /// A listener and a caller that never read
    Deaf,
    /// More connections than the server has file descriptors
    Descriptors,
}

pub(crate) fn run(Arguments { check, adapter, seconds }: &Arguments) -> Result<(), Failure> {
    match check {
        Check::Sizes => sizes::requests(adapter),
        Check::ClientSizes => sizes::answers(adapter),
        Check::Soak => soak::run(adapter, *seconds),
        Check::Streams => streams::many(adapter),
        Check::Deaf => streams::deaf(adapter),
        Check::Descriptors => descriptors::run(adapter),
    }
}

fn ensure(holds: bool, fault: impl Into<Failure>) -> Result<(), Failure> {
    if holds { Ok(()) } else { Err(fault.into()) }
}

fn wait_until(what: &str, mut holds: impl FnMut() -> Result<bool, Failure>) -> Result<(), Failure> {
    let start = Instant::now();
    while !holds()? {
        ensure(start.elapsed() < PATIENCE, format!("this never happened: {what}"))?;
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

/// A random number.
fn below(bound: u64) -> u64 {
    RandomState::new().hash_one(()) % bound
}

fn median<T: Ord + Copy>(values: impl IntoIterator<Item = T>) -> T {
    let mut values = Vec::from_iter(values);
    values.sort();
    values[values.len() / 2]
}
