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

#[cfg(feature = "client")]
mod client;
mod host;
#[cfg(feature = "server")]
mod server;

pub use host::host;
pub use mcp_sansio_system::api::*;
#[cfg(feature = "client")]
pub use {
    client::{client, connect},
    mcp_sansio::driver::{Client, Notifications, Subscription},
    mcp_sansio_system::bridge_stdio,
};
#[cfg(feature = "server")]
pub use {
    mcp_sansio_system::RunningServer,
    server::{serve, serve_stdio, start},
};
