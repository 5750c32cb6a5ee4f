//! Makes a client.

use std::sync::Arc;

use mcp_sansio::client::{self, Config, ConfigError, Error};
use mcp_sansio::driver;
use mcp_sansio::host::Host;

use crate::{Network, seed};

/// Makes a client on `host`. Nothing is sent before its first call.
pub fn client(config: Config, network: Network, host: Arc<dyn Host>) -> Result<driver::Client, Error> {
    let (is_stdio, machine) = (config.is_stdio(), client_machine(config)?);
    let connections = network.into_connections(Arc::clone(&host), !is_stdio)?;
    Ok(driver::Client::new(machine, host, Arc::new(connections)))
}

/// Makes a client's machine, for an adapter that has an HTTP client of its own.
pub fn client_machine(config: Config) -> Result<client::Client, ConfigError> {
    client::Client::new(config, seed().map_err(ConfigError::Network)?, environment)
}

pub(crate) fn environment(name: &str) -> Option<String> {
    std::env::var(name).ok()
}
