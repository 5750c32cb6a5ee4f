//! The command line.

use std::error::Error;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};
use mcp_sansio_tokio::{Generation, Level};

use crate::account::{Account, Store};
use crate::failure::EXIT_CODES;

/// Shows what any MCP server speaks, uses it, and bridges it to stdio.
#[derive(Parser)]
#[command(name = "mcp-sansio", version, after_help = format!("{TARGET}\n\n{EXIT_CODES}"))]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

const TARGET: &str = "A TARGET is a URL, or a server's name in the file that --config gives. For a server on stdio, \
    leave it out and end the line with `-- COMMAND...`.";

const ARGUMENTS: &str =
    "Each ARGUMENT is name=value, name:=JSON, a JSON object, @FILE with one, or - for one on stdin.";

fn usage(name: &str, rest: &str) -> String {
    format!(
        "mcp-sansio {name} [OPTIONS] <TARGET>{rest}\n       mcp-sansio {name} [OPTIONS]{rest} -- <COMMAND>..."
    )
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Shows each step of connecting, then what the server speaks, offers and wants
    #[command(override_usage = usage("probe", ""))]
    Probe(Plain),
    /// Lists a server's tools
    #[command(override_usage = usage("tools", ""))]
    Tools(Plain),
    /// Calls a tool and prints its answer
    #[command(override_usage = usage("call", " <TOOL> [ARGUMENT]..."), after_help = ARGUMENTS)]
    Call(Saving),
    /// Lists a server's resources and their templates
    #[command(override_usage = usage("resources", ""))]
    Resources(Plain),
    /// Prints a resource
    #[command(override_usage = usage("read", " <URI>"))]
    Read(Saving),
    /// Lists a server's prompts
    #[command(override_usage = usage("prompts", ""))]
    Prompts(Plain),
    /// Fills in a prompt and prints its messages
    #[command(override_usage = usage("prompt", " <PROMPT> [ARGUMENT]..."), after_help = ARGUMENTS)]
    Prompt(Saving),
    /// Prints changes of the server's lists and of these resources, and its logs, until Ctrl-C
    #[command(override_usage = usage("listen", " [URI]..."))]
    Listen(Plain),
    /// Serves on stdin and stdout, so that a host that has only stdio can use a remote server
    #[command(override_usage = usage("bridge", ""))]
    Bridge(Connection),
    /// Signs in to a server with the browser, and keeps the tokens for later runs
    #[command(override_usage = "mcp-sansio login [OPTIONS] <TARGET>")]
    Login(Connection),
    /// Forgets the tokens for a server
    #[command(override_usage = "mcp-sansio logout [OPTIONS] <TARGET>")]
    Logout {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        store: Store,
    },
    /// Prints a script that completes commands and options in a shell
    Completions { shell: clap_complete::Shell },
    /// Starts a server in this process, and calls it in each of the three generations
    Demo,
}

#[derive(Args)]
pub(crate) struct Target {
    /// A URL, or a server's name in the --config file; then whatever the usage above names
    #[arg(value_name = "TARGET")]
    pub words: Vec<String>,
    /// A server on stdio, in place of a TARGET
    #[arg(last = true)]
    pub command: Vec<OsString>,
    /// Looks the TARGET up in this editor's file, under "mcpServers" or "servers"
    #[arg(long, value_name = "FILE", env = "MCP_SANSIO_CONFIG")]
    pub config: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Connection {
    #[command(flatten)]
    pub target: Target,
    /// Sends a header; ${NAME} in its value stands for that environment variable
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    pub headers: Vec<String>,
    /// How long to wait for an answer or for progress [default: 60; for a tool, prompt or read in `bridge`, 3600]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Speaks only this generation of the protocol
    #[arg(long)]
    pub generation: Option<Pinned>,
    /// Trusts the certificate authorities in this PEM file instead of the system's
    #[arg(long, value_name = "FILE")]
    pub ca: Option<PathBuf>,
    /// Shows the wire on stderr, with secrets masked
    #[arg(short, long)]
    pub verbose: bool,
    #[command(flatten, next_help_heading = "OAuth")]
    pub account: Account,
}

#[derive(Args)]
pub(crate) struct Plain {
    /// Prints the server's JSON instead of text
    #[arg(long)]
    pub json: bool,
    /// Asks the server for its log messages of this level or graver
    #[arg(long, value_name = "LEVEL", value_parser = level())]
    pub log_level: Option<Level>,
    #[command(flatten)]
    pub connection: Connection,
}

#[derive(Args)]
pub(crate) struct Saving {
    /// Saves images, audio and the contents of resources as new files in this directory
    #[arg(long, value_name = "DIRECTORY")]
    pub save: Option<PathBuf>,
    #[command(flatten)]
    pub plain: Plain,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Pinned {
    /// 2026-07-28, with no handshake
    Modern,
    /// The versions with `initialize`, on Streamable HTTP or stdio
    Legacy,
    /// HTTP+SSE
    Sse,
}

impl From<Pinned> for Generation {
    fn from(pinned: Pinned) -> Self {
        match pinned {
            Pinned::Modern => Self::Modern,
            Pinned::Legacy => Self::Legacy,
            Pinned::Sse => Self::HttpSse,
        }
    }
}

fn seconds(text: &str) -> Result<Duration, Box<dyn Error + Send + Sync>> {
    let seconds = Duration::try_from_secs_f64(text.parse()?)?;
    if seconds.is_zero() { Err("it must be more than 0".into()) } else { Ok(seconds) }
}

fn level() -> impl TypedValueParser<Value = Level> {
    PossibleValuesParser::new([
        "debug",
        "info",
        "notice",
        "warning",
        "error",
        "critical",
        "alert",
        "emergency",
    ])
    .try_map(|name| serde_json::from_value(name.into()))
}
