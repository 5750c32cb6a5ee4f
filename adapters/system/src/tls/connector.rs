//! The client's side of TLS.

use std::future::poll_fn;
use std::io;
use std::sync::{Arc, OnceLock};

use mcp_sansio::client::ConfigError;
use mcp_sansio::host::{BoxFuture, Socket, Tls};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use super::{Pem, TlsSocket, provider};

pub(crate) struct Rustls {
    /// Empty for the system's.
    roots: Arc<RootCertStore>,
    /// Made on first use, since loading the system's trust store is slow and plain HTTP does not need it.
    config: OnceLock<Result<Arc<ClientConfig>, rustls::Error>>,
}

impl Rustls {
    pub(crate) fn new(authorities: &[Pem]) -> Result<Self, ConfigError> {
        let invalid = |problem: &str| ConfigError::Network(format!("the CA to trust {problem}"));
        let mut roots = RootCertStore::empty();
        for pem in authorities {
            if roots.add_parsable_certificates(pem.certificates().map_err(invalid)?).0 == 0 {
                return Err(invalid("holds no valid certificate"));
            }
        }
        Ok(Self { roots: Arc::new(roots), config: OnceLock::new() })
    }

    fn configure(&self) -> Result<Arc<ClientConfig>, rustls::Error> {
        let builder =
            ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        let builder = match self.roots.is_empty() {
            true => builder.with_platform_verifier()?,
            false => builder.with_root_certificates(Arc::clone(&self.roots)),
        };
        let mut config = builder.with_no_client_auth();
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Arc::new(config))
    }

    fn begin(&self, name: &str) -> io::Result<ClientConnection> {
        let config = self.config.get_or_init(|| self.configure()).clone().map_err(io::Error::other)?;
        let name = ServerName::try_from(name.to_owned()).map_err(io::Error::other)?;
        ClientConnection::new(config, name).map_err(io::Error::other)
    }
}

impl Tls for Rustls {
    fn connect(&self, name: &str, socket: Box<dyn Socket>) -> BoxFuture<io::Result<Box<dyn Socket>>> {
        let session = self.begin(name);
        Box::pin(async move {
            let mut secured = Box::new(TlsSocket::new(session?.into(), socket));
            poll_fn(|cx| secured.poll_handshake(cx)).await?;
            Ok(secured as Box<dyn Socket>)
        })
    }
}
