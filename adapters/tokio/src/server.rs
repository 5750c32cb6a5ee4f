use std::io;
use std::net::SocketAddr;
use std::task::{Context, Poll};

use mcp_sansio::host::{Listener, Socket};
use tokio::net::TcpListener;

use crate::host::{host, socket};
use crate::{Bind, Handler, RunningServer, ServerConfig, StartError};

/// Serves a [`Router`](crate::Router) or another [`Handler`] with the default settings, at `/mcp` and `/sse`, until this future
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
    let adopt = |listener| TcpListener::from_std(listener).map(Accepting);
    mcp_sansio_system::start(&bind.into(), handler, config, host, adopt)
}

struct Accepting(TcpListener);

impl Listener for Accepting {
    fn poll_accept(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<(Box<dyn Socket>, SocketAddr)>> {
        self.0.poll_accept(cx).map(|accepted| accepted.and_then(|(stream, peer)| Ok((socket(stream)?, peer))))
    }
}
