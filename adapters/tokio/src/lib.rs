//! An MCP client for tokio. Given a URL, it works with a server of any age.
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

mod host;

use std::sync::Arc;

pub use mcp_sansio::driver::{Client, Notifications};
pub use mcp_sansio_system::api::*;

/// Connects to the server at a URL or in a [`Config`], and finds out what it speaks.
pub async fn connect(config: impl Into<Config>) -> Result<Client, Error> {
    let client = client(config, Network::new())?;
    client.server().await?;
    Ok(client)
}

/// Makes a client that connects on its first call, so the server need not be up yet.
///
/// It runs on the current runtime, which needs its I/O and time drivers, and closes when that shuts down.
pub fn client(config: impl Into<Config>, network: Network) -> Result<Client, Error> {
    let runtime =
        tokio::runtime::Handle::try_current().map_err(|error| ConfigError::Network(error.to_string()))?;
    mcp_sansio_system::client(config.into(), network, Arc::new(host::Tokio(runtime)))
}
