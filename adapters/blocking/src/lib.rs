//! An MCP client on plain sockets and threads, with no async runtime. Given a URL, it works with a server of
//! any age.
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

mod bell;
mod client;
mod host;
mod park;
mod threads;

pub use client::{Client, Notifications, client, connect};
pub use mcp_sansio_system::api::*;
