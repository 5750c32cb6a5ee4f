//! What the examples share: a command line, and a tool to serve and to call.

use std::net::SocketAddr;
use std::time::Duration;

use clap::Parser;
use mcp_sansio::model::Progress;
use mcp_sansio::router::Router;

/// Serves a tool that counts, calls it three times at once, or both.
#[derive(Debug, Parser)]
pub struct Args {
    /// Only serve, at this address
    #[arg(long, value_name = "ADDRESS", conflicts_with = "call")]
    serve: Option<SocketAddr>,
    /// Only call, the server at this URL
    #[arg(long, value_name = "URL")]
    call: Option<String>,
}

impl Args {
    /// Starts the server if one is wanted. `listen` is given an address, and says which one it got. This returns the
    /// URL to call, if there is one.
    pub fn start<E>(
        self,
        listen: impl FnOnce(SocketAddr) -> Result<SocketAddr, E>,
    ) -> Result<Option<String>, E> {
        if self.call.is_some() {
            return Ok(self.call);
        }
        let url = format!("http://{}/mcp", listen(self.serve.unwrap_or(([127, 0, 0, 1], 0).into()))?);
        println!("serving {url}");
        Ok(self.serve.is_none().then_some(url))
    }
}

/// The arguments of the tool `count`.
#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
pub struct Count {
    /// The number to stop at.
    pub to: u32,
}

/// How long each step of a count takes.
pub const STEP: Duration = Duration::from_millis(20);

/// A router with the tool `count`, which works on any executor.
pub fn counter() -> Router {
    Router::new("counter", "1.0").tool("count", "Counts, and reports each step", async |Count { to }, cx| {
        for step in 1..=to {
            cx.sleep(STEP).await?;
            cx.progress(Progress::new(step).of(to)).await;
        }
        Ok(format!("counted to {to}"))
    })
}
