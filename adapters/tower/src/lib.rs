//! An MCP server as a tower `Service`, and an MCP client over any `Service`. This is where HTTP/2 comes from.
//! Both use the current tokio runtime for timers and background work.
//!
//! Nested under `/api`, the server is at `/api/mcp` and `/api/sse`:
//!
//! ```no_run
//! use std::net::SocketAddr;
//! use axum::extract::ConnectInfo;
//! use mcp_sansio_tower::{McpService, Router, ServerConfig};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let router = Router::new("greeter", "1.0").tool("hello", "Says hello", async |(), _cx| Ok("hello"));
//! let mcp = McpService::new(router, &ServerConfig::new())?
//!     .with_peer(|extensions| extensions.get::<ConnectInfo<SocketAddr>>().map(|peer| peer.ip()));
//! let app = axum::Router::new().nest_service("/api", mcp);
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:8080").await?;
//! axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).await?;
//! # Ok(())
//! # }
//! ```
//!
//! A client over hyper's HTTP/2:
//!
//! ```no_run
//! use hyper_util::{client::legacy::Client, rt::TokioExecutor};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), mcp_sansio_tower::Error> {
//! let http = Client::builder(TokioExecutor::new()).http2_only(true).build_http();
//! let client = mcp_sansio_tower::client("http://127.0.0.1:8080/api/mcp", http)?;
//! println!("{:?}", client.call_tool("hello", ()).await?.text());
//! # Ok(())
//! # }
//! ```

#[cfg(feature = "client")]
mod client;
#[cfg(feature = "server")]
mod server;

pub use mcp_sansio_system::api::*;
#[cfg(feature = "server")]
pub use server::{McpService, ResponseBody, ResponseFuture};
#[cfg(feature = "client")]
pub use {
    client::{RequestBody, client},
    mcp_sansio::driver::{Client, Notifications, Subscription},
};
