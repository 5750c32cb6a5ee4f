//! A server on loopback, with Streamable HTTP at `/mcp` and HTTP+SSE at `/sse`, or on stdio.
//!
//! | Tool | Does | Returns |
//! |---|---|---|
//! | `echo {message}` | Nothing | `message` |
//! | `wait {ms, message}` | Sleeps, and stops early if it is cancelled | `message` |
//! | `finished {message}` | Looks up whether a `wait` with that message slept to its end | `true` or `false` |
//! | `count {to, ms}` | For each of 1 to `to`: reports that progress, then sleeps | `to` |
//! | `announce {}` | Tells every listener that the tool list has changed | `ok` |

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use mcp_sansio_tokio::{Change, Context, Principal, Progress, Router, ServerConfig};
use mcp_sansio_tower::McpService;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Failure;
use crate::finished::Finished;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[arg(long)]
    adapter: Adapter,
    /// Without a port, it serves on stdin and stdout
    #[arg(long)]
    port: Option<u16>,
    /// Requires a bearer token, and makes SECRET that of the principal NAME
    #[arg(long, value_name = "NAME=SECRET")]
    token: Vec<String>,
    /// Lets the pages of this origin in
    #[arg(long)]
    origin: Vec<String>,
    /// Shares sessions with the other replicas on this Valkey or Redis
    #[arg(long, value_name = "URL")]
    store: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Adapter {
    Tokio,
    Blocking,
    Tower,
}

#[derive(Deserialize, JsonSchema)]
struct Text {
    message: String,
}

#[derive(Deserialize, JsonSchema)]
struct Wait {
    ms: u64,
    message: String,
}

#[derive(Deserialize, JsonSchema)]
struct Count {
    to: u32,
    ms: u64,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let mut config = arguments.origin.iter().fold(ServerConfig::new(), ServerConfig::allow_origin);
    for token in &arguments.token {
        let (name, secret) = token.split_once('=').ok_or("a token is NAME=SECRET")?;
        config = config.bearer_token(secret, Principal::new(name));
    }
    if let Some(url) = &arguments.store {
        config = config.store(mcp_sansio_valkey::Valkey::connect(url)?);
    }
    let finished = Finished::new(arguments.store.as_deref())?;
    let Some(port) = arguments.port else {
        return Ok(match arguments.adapter {
            Adapter::Blocking => mcp_sansio_blocking::serve_stdio(blocking_tools(finished), &config),
            _ => crate::runtime()?.block_on(mcp_sansio_tokio::serve_stdio(async_tools(finished), &config)),
        }?);
    };
    let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    match arguments.adapter {
        Adapter::Tokio => crate::runtime()?.block_on(async {
            let _server = mcp_sansio_tokio::start(address, async_tools(finished), &config)?;
            std::future::pending().await
        }),
        Adapter::Tower => crate::runtime()?
            .block_on(async { on_hyper(address, McpService::new(async_tools(finished), &config)?).await }),
        Adapter::Blocking => {
            let _server = mcp_sansio_blocking::start(address, blocking_tools(finished), &config)?;
            loop {
                std::thread::park();
            }
        }
    }
}

async fn on_hyper(address: SocketAddr, service: McpService) -> Result<(), Failure> {
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let listener = socket.listen(4096)?;
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely the process is out of file descriptors.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        stream.set_nodelay(true)?;
        let service = TowerToHyperService::new(service.clone());
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

fn async_tools(finished: Finished) -> Router<Finished> {
    Router::with_state("testbed", "1", finished)
        .tool("echo", "Returns its message", async |Text { message }, _cx| Ok(message))
        .tool("wait", "Sleeps", async |Wait { ms, message }, cx| {
            cx.sleep(Duration::from_millis(ms)).await?;
            Ok(cx.state().add(message)?)
        })
        .tool("finished", "Looks up a wait", async |Text { message }, cx| Ok(cx.state().has(&message)?))
        .tool("count", "Reports progress", async |Count { to, ms }, cx| {
            for step in 1..=to {
                cx.progress(Progress::new(step)).await;
                cx.sleep(Duration::from_millis(ms)).await?;
            }
            Ok(to)
        })
        .tool("announce", "Announces a change", async |(), cx| Ok(announce(&cx)))
}

fn blocking_tools(finished: Finished) -> Router<Finished> {
    Router::with_state("testbed", "1", finished)
        .tool_blocking("echo", "Returns its message", |Text { message }, _cx| Ok(message))
        .tool_blocking("wait", "Sleeps", |Wait { ms, message }, cx| {
            cx.sleep(Duration::from_millis(ms))?;
            Ok(cx.state().add(message)?)
        })
        .tool_blocking("finished", "Looks up a wait", |Text { message }, cx| Ok(cx.state().has(&message)?))
        .tool_blocking("count", "Reports progress", |Count { to, ms }, cx| {
            for step in 1..=to {
                cx.progress(Progress::new(step));
                cx.sleep(Duration::from_millis(ms))?;
            }
            Ok(to)
        })
        .tool_blocking("announce", "Announces a change", |(), cx| Ok(announce(&cx)))
}

fn announce(cx: &Context<Finished>) -> &'static str {
    cx.router().notify(Change::Tools);
    "ok"
}
