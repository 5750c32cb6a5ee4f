use crate::{Client, Config, ConfigError, Error, Network, host};

/// Connects to the server at a URL, in a [`Program`](crate::Program) or in a [`Config`], and finds out what it speaks.
pub async fn connect(config: impl Into<Config>) -> Result<Client, Error> {
    let client = client(config, Network::new())?;
    client.server().await?;
    Ok(client)
}

/// Makes a client that connects on its first call, so the server need not be up yet.
pub fn client(config: impl Into<Config>, network: Network) -> Result<Client, Error> {
    mcp_sansio_system::client(
        config.into(),
        network,
        host().map_err(|error| ConfigError::Network(error.to_string()))?,
    )
}
