//! The whole client and server on smol, through a `Host`.
//!
//! `cargo run -p examples --bin smol` serves and calls itself. `-- --help` shows how to do only one.

mod host;

use std::error::Error;
use std::sync::Arc;

use clap::Parser;
use examples::{Args, counter};
use futures_util::future::try_join_all;
use mcp_sansio_system::api::{Config, Network, Options, ServerConfig, json};

use self::host::{Accepting, Smol};

fn main() -> Result<(), Box<dyn Error>> {
    let mut server = None;
    let url = Args::parse().start(|address| {
        let adopt = |listener| smol::Async::new(listener).map(Accepting);
        mcp_sansio_system::start(&address.into(), counter(), &ServerConfig::new(), Arc::new(Smol), adopt)
            .map(|running| server.insert(running).address())
    })?;
    smol::block_on(async {
        match url {
            Some(url) => call(url).await,
            None => std::future::pending().await,
        }
    })
}

async fn call(url: String) -> Result<(), Box<dyn Error>> {
    let client = mcp_sansio_system::client(Config::new(url), Network::new(), Arc::new(Smol))?;
    println!("speaking {:?}", client.server().await?.generation);
    let count = async |to: u32| {
        let options = Options::new().on_progress(move |report| println!("{} of {to}", report.progress));
        let result = client.with(options).call_tool("count", json!({ "to": to })).await;
        result.map(|result| println!("{}", result.text().unwrap_or_default()))
    };
    try_join_all([3, 2, 1].map(count)).await?;
    client.close().await;
    Ok(())
}
