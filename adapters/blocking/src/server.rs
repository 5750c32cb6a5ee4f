use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use crate::host::Blocking;
use crate::listener::Accepting;
use crate::park::block_on;
use crate::{Bind, Handler, ServerConfig, StartError};

/// Serves a [`Router`](crate::Router) or another [`Handler`] with the default settings, at `/mcp` and `/sse`. It
/// returns only if the server cannot start.
pub fn serve(bind: impl Into<Bind>, handler: impl Handler) -> Result<(), StartError> {
    let _server = start(bind, handler, &ServerConfig::new())?;
    loop {
        std::thread::park();
    }
}

/// Serves on stdin and stdout until the client closes stdin. Of `config`, what concerns HTTP has no effect.
///
/// Nothing else in the program may write to stdout. Logs go to stderr.
pub fn serve_stdio(handler: impl Handler, config: &ServerConfig) -> Result<(), StartError> {
    let serving = mcp_sansio_system::serve_stdio(handler, config, Arc::new(Blocking));
    block_on(serving).map_err(|error| StartError::System(error.to_string()))?
}

/// Starts a server in the background. It is listening when this returns.
pub fn start(
    bind: impl Into<Bind>,
    handler: impl Handler,
    config: &ServerConfig,
) -> Result<RunningServer, StartError> {
    let adopt = |listener| Ok(Accepting::new(listener));
    mcp_sansio_system::start(&bind.into(), handler, config, Arc::new(Blocking), adopt).map(RunningServer)
}

/// A server that runs in the background. Dropping it cuts off its calls and connections.
#[derive(Debug)]
#[must_use = "dropping it stops the server"]
pub struct RunningServer(mcp_sansio_system::RunningServer);

impl RunningServer {
    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.0.address()
    }

    /// Stops listening, lets running calls finish within `grace`, and closes every stream and connection.
    pub fn shutdown(self, grace: Duration) {
        // If this thread cannot wait, the server is dropped, which stops it as well.
        let _ = block_on(self.0.shutdown(grace));
    }
}
