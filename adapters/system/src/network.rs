use std::sync::Arc;

use mcp_sansio::client::ConfigError;
use mcp_sansio::driver::{ConnectionLimits, Connections, Proxies};
use mcp_sansio::host::{Host, Tls};

/// How a client reaches its server.
///
/// By default it trusts what the system trusts, and follows `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Network {
    #[cfg(feature = "tls")]
    authorities: Vec<crate::tls::Pem>,
    proxies: Option<Proxies>,
    /// The bounds on connections.
    pub limits: ConnectionLimits,
}

impl Network {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Trusts the certificate authorities in this PEM text, and no longer those of the system. Call it again
    /// to trust more.
    #[cfg(feature = "tls")]
    pub fn trust(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.authorities.push(crate::tls::Pem(pem.into()));
        self
    }

    /// Uses these proxies, whatever the environment says.
    pub fn proxies(self, proxies: Proxies) -> Self {
        Self { proxies: Some(proxies), ..self }
    }

    pub(crate) fn into_connections(
        self,
        host: Arc<dyn Host>,
        has_http: bool,
    ) -> Result<Connections, ConfigError> {
        if !has_http {
            return Ok(Connections::new(host, None, Proxies::default(), self.limits));
        }
        #[cfg(feature = "tls")]
        let tls: Option<Box<dyn Tls>> = Some(Box::new(crate::tls::Rustls::new(&self.authorities)?));
        #[cfg(not(feature = "tls"))]
        let tls: Option<Box<dyn Tls>> = None;
        let proxies = self.proxies.unwrap_or_else(|| Proxies::from_environment(crate::client::environment));
        Ok(Connections::new(host, tls, proxies, self.limits))
    }
}
