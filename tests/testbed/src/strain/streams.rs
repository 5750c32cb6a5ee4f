//! Streams in their thousands, and streams that nobody reads, hold up no other client.

use std::io;

use serde_json::json;

use super::caller::Caller;
use super::process::Server;
use super::raw::Raw;
use super::{MIB, ensure};
use crate::Failure;

const CHANGED: &str = "notifications/tools/list_changed";

pub(super) fn many(adapter: &str) -> Result<(), Failure> {
    const STREAMS: u64 = 10_000;
    let server = Server::start(adapter)?;
    let caller = Caller::modern(server.address)?;
    println!("a small call with no stream: {}", caller.latency()?);
    let before = server.process().usage()?;
    let mut streams =
        (0..STREAMS).map(|_| Raw::listen(server.address, "1")).collect::<Result<Vec<_>, _>>()?;
    println!("a small call with {STREAMS} streams: {}", caller.latency()?);
    caller.announce()?;
    streams.iter_mut().try_for_each(|stream| stream.read_until(CHANGED).map(drop))?;
    let during = server.process().usage()?;
    let each = during.memory.saturating_sub(before.memory) / STREAMS;
    println!("all heard of a change; {during}; {each} bytes for each");
    ensure(each <= 16 << 10, "that is too much memory")?;
    drop(streams);
    server.wait_for_release(before)
}

pub(super) fn deaf(adapter: &str) -> Result<(), Failure> {
    const CHANGES: u64 = 4_000;
    const CAP: u64 = 8 * MIB;
    // Each message repeats this, so the changes come to many times the cap.
    let name = "x".repeat(32 << 10);
    let server = Server::start(adapter)?;
    let (caller, mut hearing) = (Caller::modern(server.address)?, Raw::listen(server.address, "1")?);
    println!("a small call with no deaf client: {}", caller.latency()?);
    let (before, peak) = (server.process().usage()?, server.process().peak()?);

    let (mut listener, mut counter) = (Raw::listen(server.address, &name)?, Raw::connect(server.address)?);
    let arguments = json!({ "to": u32::MAX, "ms": 0 });
    let count = json!({ "name": "count", "arguments": arguments, "_meta": { "progressToken": name } });
    counter.send("1", "tools/call", count)?;
    counter.read_until("notifications/progress")?;
    for _ in 0..CHANGES {
        caller.announce()?;
        hearing.read_until(CHANGED)?;
    }
    println!("a small call with a deaf listener and a deaf caller: {}", caller.latency()?);

    let growth = server.process().peak()?.saturating_sub(peak);
    let all = CHANGES * name.len() as u64;
    println!("{} MiB of changes for the listener cost {} KiB", all / MIB, growth >> 10);
    ensure(growth <= CAP, "that is too much memory")?;
    let kept = io::copy(&mut io::Read::take(&mut listener.0, all), &mut io::sink())?;
    ensure(kept < all, "the listener was not cut off")?;
    drop((listener, counter));
    server.wait_for_release(before)
}
