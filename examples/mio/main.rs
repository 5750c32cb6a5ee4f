//! A client and a server in one mio loop on one thread: the machines and `http1`, with no futures and no driver.
//!
//! `cargo run -p examples --bin mio` serves and calls itself. `-- --help` shows how to do only one.
//!
//! To stay short, each turn visits every socket, and the client opens a connection for each request. With many
//! sockets, give each its own token; to reuse connections, keep them in an `http1::Pool`.

mod client;
mod counting;
mod server;
mod wire;

use std::error::Error;
use std::time::{Instant, SystemTime};

use clap::Parser;
use examples::Args;
use mcp_sansio::time::{self, Now};
use mio::{Events, Poll, Token};

use self::client::Caller;
use self::server::Listener;

const ANY: Token = Token(0);

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let origin = Instant::now();
    let clock = || Now {
        monotonic: time::Instant::ORIGIN + origin.elapsed(),
        wall: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
    };
    let (mut poll, mut events, mut server) = (Poll::new()?, Events::with_capacity(64), None);
    let url =
        Args::parse().start(|address| server.insert(Listener::bind(address, poll.registry())?).address())?;
    let mut client = url.map(|url| Caller::new(url, clock())).transpose()?;
    loop {
        if let Some(server) = &mut server {
            server.turn(poll.registry(), clock());
        }
        if let Some(client) = &mut client
            && client.turn(poll.registry(), clock())?.is_break()
        {
            return Ok(());
        }
        let deadlines = server.iter().map(Listener::deadline).chain(client.iter().flat_map(Caller::deadline));
        match poll.poll(&mut events, deadlines.min().map(|at| at - clock().monotonic)) {
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
            polled => polled?,
        }
    }
}

fn seed() -> Result<[u8; 32]> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).map_err(|error| error.to_string())?;
    Ok(seed)
}
