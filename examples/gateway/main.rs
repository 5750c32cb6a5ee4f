//! A gateway: one server with the tools of several, whichever generation each speaks. Arguments and results pass
//! through undecoded, and progress, cancellation and errors with them.
//!
//! `cargo run -p examples --bin gateway` starts two servers of its own to stand in front of. Give it others with
//! `-- NAME=URL NAME=URL`, and for `https` add `--features mcp-sansio-tokio/tls`.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use clap::Parser;
use futures_util::future::join_all;
use mcp_sansio::protocol::method;
use mcp_sansio_tokio::model::{Implementation, Tool};
use mcp_sansio_tokio::{
    BoxFuture, CallContext, CallError, Client, Config, Generation, Handler, Identity, Network, Object, Offer,
    Options, ServerConfig, client, json, start,
};

/// Serves the tools of several servers, each as NAME.TOOL.
#[derive(Parser)]
struct Args {
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    serve: SocketAddr,
    #[arg(value_name = "NAME=URL")]
    upstreams: Vec<String>,
}

#[derive(Clone)]
struct Gateway(Arc<BTreeMap<String, Client>>);

impl Offer for Gateway {
    fn identity(&self) -> Identity {
        Identity::new(Implementation::new("gateway", "1.0"), json!({ "tools": {} }))
    }
}

impl Handler for Gateway {
    fn call(&self, call: CallContext) -> BoxFuture<Result<Object, CallError>> {
        let gateway = self.clone();
        Box::pin(async move {
            match call.method() {
                method::LIST_TOOLS => gateway.list().await,
                method::CALL_TOOL => gateway.forward(&call).await,
                _ => Err(CallError::method_not_found()),
            }
        })
    }
}

impl Gateway {
    /// A server that is down or hangs takes only its own tools with it.
    async fn list(&self) -> Result<Object, CallError> {
        let soon = Options::new().timeout(Duration::from_secs(5));
        let listings =
            join_all(self.0.values().map(async |it| it.with(soon.clone()).list_tools().await)).await;
        let mut all: Vec<Tool> = Vec::new();
        for (name, listing) in self.0.keys().zip(listings) {
            for mut tool in listing.inspect_err(|error| eprintln!("{name}: {error}")).unwrap_or_default() {
                tool.name = format!("{name}.{}", tool.name);
                all.push(tool);
            }
        }
        Ok(Object::builder().member("tools", &all).map_err(|_| CallError::internal())?.finish())
    }

    async fn forward(&self, call: &CallContext) -> Result<Object, CallError> {
        let name = call.params().text("name").unwrap_or_default();
        let found = name.split_once('.').and_then(|(server, tool)| Some((self.0.get(server)?, tool)));
        let (upstream, tool) = found.ok_or_else(|| CallError::invalid_params("Unknown tool"))?;
        let params = call.params().without(|key| key == "name").text("name", tool).finish();
        Ok(upstream.forward(call, params).await?)
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (args, config) = (Args::parse(), ServerConfig::new());
    let (mut upstreams, mut samples) = (BTreeMap::new(), Vec::new());
    for upstream in &args.upstreams {
        let (name, url) = upstream
            .split_once('=')
            .filter(|(name, _)| !name.contains('.'))
            .ok_or("give each server as NAME=URL, with no dot in NAME")?;
        upstreams.insert(name.to_owned(), client(url, Network::new())?);
    }
    if upstreams.is_empty() {
        for (name, generation) in [("new", Generation::Modern), ("old", Generation::Legacy)] {
            let sample = start("127.0.0.1:0", examples::counter(), &config)?;
            let place = Config::new(format!("http://{}/mcp", sample.address())).generation(generation);
            upstreams.insert(name.to_owned(), client(place, Network::new())?);
            samples.push(sample);
        }
    }
    let server = start(args.serve, Gateway(Arc::new(upstreams)), &config)?;
    println!("serving http://{}/mcp", server.address());
    std::future::pending().await
}
