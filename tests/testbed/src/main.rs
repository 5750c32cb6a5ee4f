//! The programs that black-box runners drive. They use the public API with its defaults.

mod client;
mod conformance;
mod finished;
mod load;
mod server;
mod stdio_client;
mod strain;

use std::error::Error;

use clap::{Parser, ValueEnum};

#[derive(Parser)]
enum Command {
    /// Makes the calls that stdin asks for, one JSON object a line, and reports on stdout
    Client(client::Arguments),
    /// Does what a scenario of the official conformance suite wants of a client
    ConformanceClient(conformance::client::Arguments),
    /// Serves what the official conformance suite expects
    ConformanceServer(conformance::server::Arguments),
    /// Makes many `echo` calls through one client, and checks each answer
    Load(load::Arguments),
    /// Serves a few tools on loopback
    Server(server::Arguments),
    /// Starts a server as a child process, lists its tools and calls its `echo`
    StdioClient(stdio_client::Arguments),
    /// Runs one of the slow checks of load and limits, on Linux
    Strain(strain::Arguments),
}

#[derive(Clone, Copy, ValueEnum)]
enum Adapter {
    Tokio,
    Blocking,
}

type Failure = Box<dyn Error + Send + Sync>;

fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

/// A browser whose user agrees to everything: it follows redirects, and keeps cookies.
fn browser() -> mcp_sansio_tokio::Browser {
    let agent = ureq::Agent::new_with_config(ureq::Agent::config_builder().proxy(None).build());
    mcp_sansio_tokio::Browser::with(move |url| agent.get(url).call().map(drop).map_err(std::io::Error::other))
}

fn main() -> Result<(), Failure> {
    match Command::parse() {
        Command::Client(arguments) => client::run(&arguments),
        Command::ConformanceClient(arguments) => conformance::client::run(&arguments),
        Command::ConformanceServer(arguments) => conformance::server::run(&arguments),
        Command::Load(arguments) => load::run(&arguments),
        Command::Server(arguments) => server::run(&arguments),
        Command::StdioClient(arguments) => stdio_client::run(&arguments),
        Command::Strain(arguments) => strain::run(&arguments),
    }
}
