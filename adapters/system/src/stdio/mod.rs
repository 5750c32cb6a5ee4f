//! The stdio transport's side of the operating system: a child process, and this process's own stdin and stdout.
//!
//! Not every system can poll a pipe, and making stdin non-blocking would change it for every process that
//! shares it. So each stream has a thread, on any executor.

mod child;
mod streams;

use std::io;
use std::sync::Arc;

use mcp_sansio::host::Host;
use mcp_sansio::router::Handler;
use mcp_sansio::server::ServerConfig;

pub use self::child::launch;
use self::streams::Streams;
use crate::StartError;

/// Serves on stdin and stdout until stdin is closed.
pub async fn serve_stdio(
    handler: impl Handler,
    config: &ServerConfig,
    host: Arc<dyn Host>,
) -> Result<(), StartError> {
    let service = crate::service(handler, config, host)?;
    let served = async { service.serve_lines(Box::new(Streams::new(io::stdin(), io::stdout())?)).await };
    match served.await {
        // The client has gone, which is how this always ends.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(StartError::System(format!("stdio failed: {error}")))
        }
        _ => Ok(()),
    }
}
