//! A server that is out of file descriptors waits for some, and then serves again.

use std::thread;
use std::time::Duration;

use super::caller::Caller;
use super::process::Server;
use super::raw::Raw;
use super::{ensure, wait_until};
use crate::Failure;

const SHORTAGE: Duration = Duration::from_secs(3);

pub(super) fn run(adapter: &str) -> Result<(), Failure> {
    // The blocking adapter takes two for a connection, and either can be the one that is missing.
    for limit in [64, 65] {
        let server = Server::start_after(&format!("ulimit -n {limit}"), adapter)?;
        let (process, early) = (server.process(), Caller::modern(server.address)?);
        early.echo()?;
        let before = process.usage()?;
        let crowd = (0..200).map(|_| Raw::connect(server.address)).collect::<Result<Vec<_>, _>>()?;
        wait_until("the server runs out", || Ok(process.usage()?.descriptors >= limit - 1))?;

        let start = process.cpu()?;
        for _ in 0..10 {
            thread::sleep(SHORTAGE / 10);
            early.echo()?;
        }
        let cpu = process.cpu()? - start;
        println!("with {limit} descriptors, {SHORTAGE:?} without one to spare took {cpu:?} of CPU");
        ensure(cpu <= SHORTAGE / 20, "the server spins")?;

        drop(crowd);
        // While it works off the crowd, it may still lack one for a newcomer.
        wait_until("the server serves again", || Ok(Caller::modern(server.address)?.echo().is_ok()))?;
        server.wait_for_release(before)?;
    }
    Ok(())
}
