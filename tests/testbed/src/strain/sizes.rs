//! What is far too large is refused before it has all come, and costs little memory.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Instant;

use mcp_sansio_blocking::Generation;

use super::caller::Caller;
use super::process::{Process, Server};
use super::raw::{POST, Raw};
use super::{MIB, PATIENCE, ensure};
use crate::Failure;

/// Far more than any limit, and than the sockets' buffers hold.
const FLOOD: u64 = 512 * MIB;

/// Sends `start`, and then filling until the peer has had enough.
fn flood(mut stream: &TcpStream, start: &str, size: u64) -> io::Result<()> {
    stream.write_all(start.as_bytes())?;
    let filling = vec![b'x'; MIB as usize];
    (0..size / MIB).try_for_each(|_| stream.write_all(&filling))
}

pub(super) fn requests(adapter: &str) -> Result<(), Failure> {
    const CAP: u64 = 16 * MIB;
    let whole = |body: String| format!("{POST}content-length: {}\r\n\r\n{body}", body.len());
    let half = 2 * MIB as usize - 1;
    // The floods claim twice their size, so a server that waits for their end never answers.
    for (what, start, size, status) in [
        ("a declared body", format!("{POST}content-length: {}\r\n\r\n", 2 * FLOOD), FLOOD, "413"),
        (
            "a chunked body",
            format!("{POST}transfer-encoding: chunked\r\n\r\n{:x}\r\n", 2 * FLOOD),
            FLOOD,
            "413",
        ),
        ("a head", format!("{POST}x: "), FLOOD, "431"),
        ("nesting", whole("[".repeat(half) + &"]".repeat(half)), 0, "400"),
        ("a batch", whole(format!("[{}0]", "0,".repeat(half - 1))), 0, "400"),
    ] {
        let server = Server::start(adapter)?;
        let caller = Caller::modern(server.address)?;
        caller.echo()?;
        let (before, mut raw) = (server.process().peak()?, Raw::connect(server.address)?);
        let (writer, began) = (raw.0.get_ref().try_clone()?, Instant::now());
        let (line, time) = thread::scope(|scope| {
            scope.spawn(|| flood(&writer, &start, size));
            (raw.read_until("HTTP/1.1"), began.elapsed())
        });
        let (line, growth) = (line?, server.process().peak()?.saturating_sub(before));
        println!("{what}: {} after {time:.0?}, at a cost of {} KiB", line.trim(), growth >> 10);
        ensure(line.contains(status), format!("that should be {status}"))?;
        ensure(growth <= CAP, "that is too much memory")?;
        caller.echo()?;
    }
    Ok(())
}

pub(super) fn answers(adapter: &str) -> Result<(), Failure> {
    /// A buffer that grows to `max_message` may be copied once on the way.
    const CAP: u64 = 160 * MIB;
    let head = |media_type| format!("HTTP/1.1 200 OK\r\ncontent-type: {media_type}\r\n");
    let (json, before) = (head("application/json"), Process::this().peak()?);
    for (what, start, cause) in [
        ("a head", format!("{json}x: "), "head"),
        ("a declared body", format!("{json}content-length: {FLOOD}\r\n\r\n[\""), "max_message"),
        ("a body without end", format!("{json}\r\n[\""), "max_message"),
        ("an event", format!("{}\r\ndata: [\"", head("text/event-stream")), "max_message"),
    ] {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let caller = Caller::new(adapter, listener.local_addr()?, Generation::Modern)?;
        let (was_all_taken, began) = (AtomicBool::new(false), Instant::now());
        let ended = thread::scope(|scope| {
            scope.spawn(|| {
                let (mut stream, _) = listener.accept()?;
                stream.set_write_timeout(Some(PATIENCE))?;
                stream.read_exact(&mut [0])?;
                flood(&stream, &start, FLOOD).map(|()| was_all_taken.store(true, Relaxed))
            });
            caller.echo()
        });
        let (error, growth) = (ended.err().ok_or("it was accepted")?, Process::this().peak()? - before);
        println!("{what}: {error}, after {:.0?}, at a peak of {} MiB", began.elapsed(), growth / MIB);
        ensure(error.to_string().contains(cause), format!("that should name {cause}"))?;
        ensure(!was_all_taken.into_inner(), "the client read all of it")?;
        ensure(growth <= CAP, "that is too much memory")?;
    }
    Ok(())
}
