//! Who a request comes from.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::request;

use crate::host::BoxFuture;
use crate::jsonrpc::Object;

/// Whoever authentication has found to be behind a request.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Principal {
    /// Sessions and rate limits belong to this name.
    pub name: Arc<str>,
    /// What it may do.
    pub scopes: Vec<String>,
    /// When its credentials expire, since the Unix epoch. Its long-lived streams end then.
    pub expiry: Option<Duration>,
    /// The claims of its access token, if that was a JWT.
    pub claims: Option<Object>,
}

impl Principal {
    /// A principal with no scope, that never expires.
    pub fn new(name: impl AsRef<str>) -> Self {
        Self { name: name.as_ref().into(), scopes: Vec::new(), expiry: None, claims: None }
    }

    /// Grants these scopes.
    #[must_use]
    pub fn with_scopes(mut self, scopes: impl IntoIterator<Item: Into<String>>) -> Self {
        self.scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// Sets when it expires, since the Unix epoch.
    #[must_use]
    pub fn with_expiry(self, expiry: Duration) -> Self {
        Self { expiry: Some(expiry), ..self }
    }

    /// Whether this can be a scope, by RFC 6750.
    pub(crate) fn is_scope(text: &str) -> bool {
        !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte))
    }

    /// Whether it has every one of these scopes.
    pub fn has_scopes(&self, scopes: &[String]) -> bool {
        scopes.iter().all(|scope| self.scopes.contains(scope))
    }
}

/// Why a request has no principal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AuthError {
    /// Its credentials are absent, wrong or expired: 401.
    #[error("valid credentials are required")]
    Denied,
    /// They cannot be checked just now: 503.
    #[error("credentials cannot be checked just now")]
    Unavailable,
}

type Verdict = Result<Principal, AuthError>;
type AsyncCheck = dyn Fn(Arc<request::Parts>) -> BoxFuture<Verdict> + Send + Sync;
type BlockingCheck = dyn Fn(&request::Parts) -> Verdict + Send + Sync;

/// The user's own check of a request, for the host to run.
#[derive(Clone)]
pub enum Authenticator {
    /// It gives a future.
    Async(Arc<AsyncCheck>),
    /// It may block.
    Blocking(Arc<BlockingCheck>),
}

impl fmt::Debug for Authenticator {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Authenticator")
    }
}
