//! Makes a client.

use std::io;
use std::sync::Arc;

use mcp_sansio::client::{self, Config, ConfigError, Error};
use mcp_sansio::driver;
use mcp_sansio::host::Host;

use crate::stdio::Streams;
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

/// Stands in for the server of `client` on stdin and stdout, towards a host of either era, until stdin is closed.
///
/// On Unix it takes both for good: from then on, the rest of the program and its children read nothing, and print to
/// stderr. Elsewhere they must leave both alone.
pub async fn bridge_stdio(client: &driver::Client) -> io::Result<()> {
    match client.bridge_lines(Box::new(take_stdio()?)).await {
        // The host has gone, which is how this always ends.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        ended => ended,
    }
}

/// A sign-in may start a text browser, which would read the host's requests and draw among the answers.
#[cfg(unix)]
fn take_stdio() -> io::Result<Streams> {
    use std::fs::File;
    use std::os::fd::AsFd;
    let (input, output) =
        (io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    Streams::new(File::from(input), File::from(output))
}

#[cfg(not(unix))]
fn take_stdio() -> io::Result<Streams> {
    Streams::new(io::stdin(), io::stdout())
}
