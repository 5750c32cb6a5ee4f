//! TLS by `rustls`, over any host's sockets.

#[cfg(feature = "client")]
mod connector;
#[cfg(feature = "server")]
mod listener;
mod socket;

use std::fmt;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

#[cfg(feature = "client")]
pub(crate) use self::connector::Rustls;
#[cfg(feature = "server")]
pub(crate) use self::listener::{Acceptor, TlsListener};
use self::socket::TlsSocket;

/// Its `Debug` is silent, since such files often hold a key as well.
#[derive(Clone)]
pub(crate) struct Pem(pub Vec<u8>);

impl Pem {
    fn text(&self) -> &[u8] {
        self.0.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.0)
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, &'static str> {
        match CertificateDer::pem_slice_iter(self.text()).collect::<Result<Vec<_>, _>>() {
            Ok(found) if found.is_empty() => {
                Err("holds no certificate in PEM form (-----BEGIN CERTIFICATE-----)")
            }
            found => found.map_err(|_| "is damaged PEM"),
        }
    }
}

impl fmt::Debug for Pem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Pem")
    }
}

/// The one that the program has installed, if it has.
fn provider() -> Arc<CryptoProvider> {
    CryptoProvider::get_default()
        .cloned()
        .unwrap_or_else(|| Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
}
