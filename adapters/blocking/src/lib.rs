//! An MCP client and server on plain sockets and threads, with no async runtime.
//!
//! Given a URL, the client works with a server of any age.
//!
//! ```no_run
//! use mcp_sansio_blocking::{connect, json};
//!
//! let client = connect("http://127.0.0.1:8080/mcp")?;
//! let sum = client.call_tool("add", json!({ "a": 1, "b": 2 }))?;
//! println!("{}", sum.text().unwrap_or_default());
//! # Ok::<(), mcp_sansio_blocking::Error>(())
//! ```
//!
//! [`Config`] has the settings of a client, [`Network`] those of its connections, and [`Options`] those of a
//! call.
//!
//! The server serves clients of every age, with a thread for each connection.
//!
//! ```no_run
//! use mcp_sansio_blocking::{Router, serve};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Add { a: i64, b: i64 }
//!
//! let router = Router::new("calc", "1.0").tool_blocking("add", "Adds two numbers", |Add { a, b }, _cx| Ok(a + b));
//! serve("127.0.0.1:8080", router)?;
//! # Ok::<(), mcp_sansio_blocking::StartError>(())
//! ```
//!
//! [`start`] takes a [`ServerConfig`], and can shut down gracefully.
#![cfg(any(feature = "client", feature = "server"))]

mod bell;
#[cfg(feature = "client")]
mod client;
mod host;
#[cfg(feature = "server")]
mod listener;
mod park;
#[cfg(feature = "server")]
mod server;
mod socket;
mod task;
mod threads;

#[cfg(feature = "client")]
pub use client::{Client, Notifications, Subscription, bridge_stdio, client, connect};
pub use mcp_sansio_system::api::*;
#[cfg(feature = "server")]
pub use server::{RunningServer, serve, serve_stdio, start};
