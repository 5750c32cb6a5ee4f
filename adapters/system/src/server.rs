//! Makes a service, and serves it on stdio.

use std::io;
use std::sync::Arc;

use mcp_sansio::driver::Service;
use mcp_sansio::host::Host;
use mcp_sansio::router::Handler;
use mcp_sansio::server::ServerConfig;

use crate::stdio::Streams;
use crate::{StartError, seed};

/// Makes a service on `host`, for an adapter that has an HTTP server of its own.
pub fn service(
    handler: impl Handler,
    config: &ServerConfig,
    host: Arc<dyn Host>,
) -> Result<Service, StartError> {
    let service = Service::new(handler, config, seed().map_err(StartError::System)?, Arc::clone(&host))?;
    #[cfg(feature = "oauth")]
    if config.has_oauth() {
        let connections = crate::Network::new()
            .into_connections(host, true)
            .map_err(|error| StartError::System(error.to_string()))?;
        service.fetch_keys_with(Arc::new(connections));
    }
    Ok(service)
}

/// Serves on stdin and stdout until stdin is closed.
pub async fn serve_stdio(
    handler: impl Handler,
    config: &ServerConfig,
    host: Arc<dyn Host>,
) -> Result<(), StartError> {
    let service = service(handler, config, host)?;
    let served = async { service.serve_lines(Box::new(Streams::new(io::stdin(), io::stdout())?)).await };
    match served.await {
        // The client has gone, which is how this always ends.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(StartError::System(format!("stdio failed: {error}")))
        }
        _ => Ok(()),
    }
}
