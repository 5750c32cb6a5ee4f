//! The server's side of TLS.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use mcp_sansio::host::{Listener, Socket};
use mcp_sansio::server::SettingError;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ServerConfig, ServerConnection};

use super::{Pem, TlsSocket, provider};

pub(crate) struct Acceptor(Arc<ServerConfig>);

impl Acceptor {
    pub(crate) fn new(chain: &Pem, key: &Pem) -> Result<Self, SettingError> {
        let invalid = |problem: String| SettingError::new("tls", problem);
        let chain = chain.certificates().map_err(|problem| invalid(format!("the chain {problem}")))?;
        let key = PrivateKeyDer::from_pem_slice(key.text())
            .map_err(|_| invalid("the key is no unencrypted private key in PEM form".into()))?;
        let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let config = builder.and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
        let mut config = config.map_err(|error| invalid(error.to_string()))?;
        config.alpn_protocols = vec![b"http/1.1".to_vec(), b"http/1.0".to_vec()];
        Ok(Self(Arc::new(config)))
    }
}

/// Without an acceptor it leaves connections as they are.
pub(crate) struct TlsListener<L> {
    pub listener: L,
    pub acceptor: Option<Acceptor>,
}

impl<L: Listener> Listener for TlsListener<L> {
    fn poll_accept(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<(Box<dyn Socket>, SocketAddr)>> {
        let (mut socket, peer) = ready!(self.listener.poll_accept(cx))?;
        if let Some(Acceptor(config)) = &self.acceptor {
            let session = ServerConnection::new(Arc::clone(config)).map_err(io::Error::other)?;
            socket = Box::new(TlsSocket::new(session.into(), socket));
        }
        Poll::Ready(Ok((socket, peer)))
    }
}
