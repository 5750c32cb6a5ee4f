//! An MCP client and server for tokio.
//!
//! Given a URL, the client works with a server of any age.
//!
//! ```no_run
//! use mcp_sansio_tokio::{connect, json};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), mcp_sansio_tokio::Error> {
//! let client = connect("http://127.0.0.1:8080/mcp").await?;
//! let sum = client.call_tool("add", json!({ "a": 1, "b": 2 })).await?;
//! println!("{}", sum.text().unwrap_or_default());
//! client.close().await;
//! # Ok(())
//! # }
//! ```
//!
//! [`Config`] has the settings of a client, [`Network`] those of its connections, and [`Options`] those of a
//! call.
//!
//! The server serves clients of every age.
//!
//! ```no_run
//! use mcp_sansio_tokio::{Router, serve};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Add { a: i64, b: i64 }
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), mcp_sansio_tokio::StartError> {
//! let router = Router::new("calc", "1.0").tool("add", "Adds two numbers", async |Add { a, b }, _cx| Ok(a + b));
//! serve("127.0.0.1:8080", router).await
//! # }
//! ```
//!
//! [`start`] takes a [`ServerConfig`], and can shut down gracefully.
//!
//! Both run on the runtime that they were made on, which needs its I/O and time drivers. They stand still,
//! timeouts too, while that runtime is not being driven, and end when it shuts down.

mod host;

use std::sync::Arc;

pub use mcp_sansio::driver::{Client, Notifications, Subscription};
use mcp_sansio::host::Host;
pub use mcp_sansio_system::RunningServer;
pub use mcp_sansio_system::api::*;
use tokio::runtime::{Handle, TryCurrentError};

/// Connects to the server at a URL, in a [`Program`] or in a [`Config`], and finds out what it speaks.
pub async fn connect(config: impl Into<Config>) -> Result<Client, Error> {
    let client = client(config, Network::new())?;
    client.server().await?;
    Ok(client)
}

/// Makes a client that connects on its first call, so the server need not be up yet.
pub fn client(config: impl Into<Config>, network: Network) -> Result<Client, Error> {
    mcp_sansio_system::client(
        config.into(),
        network,
        host().map_err(|error| ConfigError::Network(error.to_string()))?,
    )
}

/// Serves a [`Router`] or another [`Handler`] with the default settings, at `/mcp` and `/sse`, until this future
/// is dropped.
pub async fn serve(bind: impl Into<Bind>, handler: impl Handler) -> Result<(), StartError> {
    let _server = start(bind, handler, &ServerConfig::new())?;
    std::future::pending().await
}

/// Serves on stdin and stdout until the client closes stdin. Of `config`, what concerns HTTP has no effect.
///
/// Nothing else in the program may write to stdout. Logs go to stderr.
pub async fn serve_stdio(handler: impl Handler, config: &ServerConfig) -> Result<(), StartError> {
    mcp_sansio_system::serve_stdio(
        handler,
        config,
        host().map_err(|error| StartError::System(error.to_string()))?,
    )
    .await
}

/// Starts a server in the background. It is listening when this returns.
pub fn start(
    bind: impl Into<Bind>,
    handler: impl Handler,
    config: &ServerConfig,
) -> Result<RunningServer, StartError> {
    let host = host().map_err(|error| StartError::System(error.to_string()))?;
    let adopt = |listener| tokio::net::TcpListener::from_std(listener).map(host::Accepting);
    mcp_sansio_system::start(&bind.into(), handler, config, host, adopt)
}

/// The current runtime as a [`Host`], for an adapter that builds on this one.
pub fn host() -> Result<Arc<dyn Host>, TryCurrentError> {
    Ok(Arc::new(host::Tokio(Handle::try_current()?)))
}
