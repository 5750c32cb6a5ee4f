//! The `mcp-sansio` program: shows what any MCP server speaks, uses it, and bridges it to stdio.

mod account;
mod advice;
mod arguments;
mod ask;
mod commands;
mod connection;
mod demo;
mod encoding;
mod failure;
mod fetch;
mod listen;
mod listing;
mod options;
mod probe;
mod save;
mod schema;
mod servers_file;
mod show;
mod signals;
mod target;
mod terminal;
mod variables;

use std::process::ExitCode;

use clap::Parser;

use self::failure::Failure;

fn main() -> ExitCode {
    let command = options::Cli::parse().command;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let ended = runtime.map_err(Failure::from).and_then(|runtime| {
        let ended = runtime.block_on(commands::run(command));
        // A question may still be waiting for the keyboard.
        runtime.shutdown_background();
        ended
    });
    ended.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}
