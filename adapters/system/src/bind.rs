//! Starts a server on a TCP port.

use std::io;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use mcp_sansio::driver::Service;
use mcp_sansio::host::{Host, Listener};
use mcp_sansio::router::Handler;
use mcp_sansio::server::{ServerConfig, SettingError};
use socket2::{Domain, Socket, Type};

/// Where a server listens. A `"host:port"` or a [`SocketAddr`] converts into one, and port 0 picks a free port.
#[derive(Clone, Debug)]
#[must_use]
pub struct Bind {
    address: String,
    #[cfg(feature = "tls")]
    tls: Option<(crate::tls::Pem, crate::tls::Pem)>,
}

impl Bind {
    /// Plain HTTP at this address.
    pub fn new(address: impl ToString) -> Self {
        Self {
            address: address.to_string(),
            #[cfg(feature = "tls")]
            tls: None,
        }
    }

    /// Serves HTTPS instead, with a chain of certificates, the server's own first, and its key. Both are PEM.
    #[cfg(feature = "tls")]
    pub fn tls(self, chain: impl Into<Vec<u8>>, key: impl Into<Vec<u8>>) -> Self {
        Self { tls: Some((crate::tls::Pem(chain.into()), crate::tls::Pem(key.into()))), ..self }
    }

    fn listen(&self) -> io::Result<TcpListener> {
        let listen = |address: SocketAddr| {
            let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
            // On Windows this would let another program take the port.
            socket.set_reuse_address(cfg!(unix))?;
            socket.set_nonblocking(true)?;
            socket.bind(&address.into())?;
            socket.listen(4096).map(|()| socket.into())
        };
        let nowhere = Err(io::Error::other("the name has no address"));
        self.address.to_socket_addrs()?.fold(nowhere, |found, address| found.or_else(|_| listen(address)))
    }
}

impl<A: ToString> From<A> for Bind {
    fn from(address: A) -> Self {
        Self::new(address)
    }
}

/// Why a server did not start.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// A setting is wrong.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// The address is invalid, taken or forbidden.
    #[error("cannot listen on {address:?}: {error}")]
    Bind {
        /// The address, as it was given.
        address: String,
        /// What the system said.
        error: io::Error,
    },
    /// The system or the runtime lacks something.
    #[error("{0}")]
    System(String),
}

/// The same as its message, since `main` prints the error that it returns in this form.
impl std::fmt::Debug for StartError {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, out)
    }
}

/// A server that runs in the background. Dropping it cuts off its calls and connections.
#[derive(Debug)]
#[must_use = "dropping it stops the server"]
pub struct RunningServer {
    service: Service,
    address: SocketAddr,
}

impl RunningServer {
    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Stops listening, lets running calls finish within `grace`, and closes every stream and connection.
    pub async fn shutdown(self, grace: Duration) {
        self.service.shutdown(grace).await;
    }
}

impl Drop for RunningServer {
    fn drop(&mut self) {
        self.service.abort();
    }
}

/// Starts a server on `host`. `adopt` makes the host's own listener of a non-blocking one.
pub fn start<L: Listener>(
    bind: &Bind,
    handler: impl Handler,
    config: &ServerConfig,
    host: Arc<dyn Host>,
    adopt: impl FnOnce(TcpListener) -> io::Result<L>,
) -> Result<RunningServer, StartError> {
    let service = crate::service(handler, config, host)?;
    #[cfg(feature = "tls")]
    let acceptor = bind.tls.as_ref().map(|(chain, key)| crate::tls::Acceptor::new(chain, key)).transpose()?;
    let bound = bind.listen().and_then(|listener| Ok((listener.local_addr()?, adopt(listener)?)));
    let (address, listener) =
        bound.map_err(|error| StartError::Bind { address: bind.address.clone(), error })?;
    #[cfg(feature = "tls")]
    let listener = crate::tls::TlsListener { listener, acceptor };
    service.listen(listener);
    Ok(RunningServer { service, address })
}
