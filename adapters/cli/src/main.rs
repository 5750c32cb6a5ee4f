//! The `mcp-sansio` program: lists and calls the tools of any MCP server.

mod account;
mod demo;
mod show;

use std::error::Error;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use mcp_sansio_blocking::{Client, Config, Json, Network, Options, Printable};

/// Lists and calls the tools of any MCP server, given only its URL.
#[derive(Parser)]
#[command(name = "mcp-sansio", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_CODES: &str = "Exit codes: 0 success, 1 the tool failed, 2 bad usage, 3 no result.";

#[derive(Subcommand)]
enum Command {
    /// Starts a server in this process, and calls it in each of the three generations
    Demo,
    /// Signs in to a server with the browser, and keeps the tokens for later runs
    Login(Common),
    /// Forgets the tokens for a server
    Logout {
        /// The server's URL
        url: String,
        #[command(flatten)]
        store: account::Store,
    },
    /// Lists a server's tools
    Tools(Common),
    /// Calls a tool and prints its answer
    Call {
        #[command(flatten)]
        common: Common,
        /// The tool's name
        tool: String,
        /// Its arguments, as a JSON object
        #[arg(value_name = "JSON", default_value = "{}", value_parser = json_object)]
        arguments: Json,
    },
}

#[derive(Args)]
struct Common {
    /// The server's URL
    url: String,
    /// Sends a header; ${NAME} in its value stands for that environment variable
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    headers: Vec<String>,
    /// How long to wait for an answer or for progress [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Trusts the certificate authorities in this PEM file instead of the system's
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// Prints the server's JSON instead of text
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "OAuth")]
    account: account::Account,
}

fn json_object(text: &str) -> Result<Json, String> {
    match text.parse::<Json>() {
        Ok(json) if json.as_str().starts_with('{') => Ok(json),
        Ok(_) => Err(r#"expected an object, such as '{"a": 1}'"#.to_owned()),
        Err(error) => Err(format!(r#"{error}; expected an object, such as '{{"a": 1}}'"#)),
    }
}

fn seconds(text: &str) -> Result<Duration, Box<dyn Error + Send + Sync>> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

impl Common {
    fn client(&self, login: Option<&account::Login>) -> Result<Client, Box<dyn Error>> {
        let mut config = Config::new(&self.url);
        let url = self.url.parse::<mcp_sansio_blocking::http::Uri>().unwrap_or_default();
        let mut has_own_credentials = url.authority().is_some_and(|it| it.as_str().contains('@'));
        for header in &self.headers {
            // Checked here and not by clap, which would print the value.
            let (name, value) = header.split_once(':').ok_or("a header must be written as 'Name: value'")?;
            has_own_credentials |= name.trim().eq_ignore_ascii_case("authorization");
            config = config.header(name, value);
        }
        if login.is_some() || !has_own_credentials {
            config = config.oauth(self.account.oauth(login)?);
        }
        config.limits.timeout = self.timeout.unwrap_or(config.limits.timeout);
        let mut network = Network::new();
        if let Some(path) = &self.ca {
            network =
                network.trust(std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()))?);
        }
        Ok(mcp_sansio_blocking::client(config, network)?)
    }
}

fn tools(client: &Client, common: &Common) -> Result<(String, u8), Box<dyn Error>> {
    let tools = client.list_tools()?;
    Ok((if common.json { show::json(&Json::encode(&tools)?) } else { show::tools(&tools) }, 0))
}

fn call(
    client: &Client,
    common: &Common,
    tool: &str,
    arguments: &Json,
) -> Result<(String, u8), Box<dyn Error>> {
    let options = Options::new().on_progress(|progress| report(&show::progress(&progress)));
    let result = client.with(options).call_tool(tool, arguments)?;
    Ok((
        if common.json { show::json(&Json::encode(&result)?) } else { show::result(&result) },
        result.failed().into(),
    ))
}

fn report(line: &str) {
    // There is nowhere to say that this failed.
    let _ = writeln!(io::stderr(), "{}", Printable(line));
}

fn fail(code: u8, error: &dyn Error) -> ExitCode {
    report(&format!("error: {error}"));
    ExitCode::from(code)
}

/// Runs a command that gives what to print, and the exit code.
fn with_client(
    client: Result<Client, Box<dyn Error>>,
    command: impl FnOnce(&Client) -> Result<(String, u8), Box<dyn Error>>,
) -> ExitCode {
    let client = match client {
        Ok(client) => client,
        Err(error) => return fail(2, &*error),
    };
    match command(&client) {
        Err(error) => fail(3, &*error),
        Ok((text, code)) => print(&text, code),
    }
}

fn print(text: &str, code: u8) -> ExitCode {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => fail(3, &error),
        _ => ExitCode::from(code),
    }
}

fn main() -> ExitCode {
    match Cli::parse().command {
        Command::Demo => {
            let shown = demo::run(|text| drop(io::stdout().write_all(text.as_bytes())));
            shown.map_or_else(|error| fail(3, &*error), |()| ExitCode::SUCCESS)
        }
        Command::Login(common) => match common.account.login(&common.url) {
            Ok(login) => {
                with_client(common.client(Some(&login)), |client| Ok((login.run(client)?.into(), 0)))
            }
            Err(error) => fail(2, &error),
        },
        Command::Logout { url, store } => {
            store.log_out(&url).map_or_else(|error| fail(3, &error), |text| print(text, 0))
        }
        Command::Tools(common) => with_client(common.client(None), |client| tools(client, &common)),
        Command::Call { common, tool, arguments } => {
            with_client(common.client(None), |client| call(client, &common, &tool, &arguments))
        }
    }
}
