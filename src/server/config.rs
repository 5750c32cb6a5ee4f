//! What the user chooses for a server. Each stage checks its own part, when the server is built.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::request;

use super::store::Store;
use super::{AuthError, Authenticator, Principal, ServerLimits};

pub(super) type KeyFunction = dyn Fn(&request::Parts, Option<&Principal>) -> Option<String> + Send + Sync;

/// The settings of a server.
///
/// By default it answers only to loopback names and IP addresses, refuses web pages from elsewhere, and has no
/// authentication and no rate limit.
///
/// ```
/// # use mcp_sansio::server::{Principal, Rate, ServerConfig};
/// let mut config = ServerConfig::new()
///     .allow_host("mcp.example.com")
///     .allow_origin("https://app.example.com")
///     .bearer_token("a long random secret", Principal::new("ana").with_scopes(["orders:write"]))
///     .request_limit(Rate::per_minute(600));
/// config.limits.max_body = 16 << 20;
/// ```
#[derive(Clone)]
#[must_use]
pub struct ServerConfig {
    pub(super) path: String,
    pub(super) sse_path: Option<String>,
    pub(super) hosts: Vec<String>,
    pub(super) origins: Vec<String>,
    pub(super) tokens: Vec<(String, Principal)>,
    pub(super) api_keys: Vec<(String, String, Principal)>,
    pub(super) authenticator: Option<Authenticator>,
    #[cfg(feature = "oauth")]
    pub(super) oauth: Option<super::oauth::ResourceServer>,
    pub(super) request_limit: Option<Rate>,
    pub(super) message_limit: Option<Rate>,
    pub(super) exempt_methods: Vec<String>,
    pub(super) limit_key: Option<Arc<KeyFunction>>,
    pub(super) proxies: Vec<String>,
    pub(super) has_sessions: bool,
    pub(super) state_keys: Vec<Vec<u8>>,
    /// Where sessions, replay logs and rate counters live. `None` keeps them in this process.
    pub store: Option<Arc<dyn Store>>,
    /// Every bound on time and size.
    pub limits: ServerLimits,
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            path: "/mcp".into(),
            sse_path: Some("/sse".into()),
            hosts: Vec::new(),
            origins: Vec::new(),
            tokens: Vec::new(),
            api_keys: Vec::new(),
            authenticator: None,
            #[cfg(feature = "oauth")]
            oauth: None,
            request_limit: None,
            message_limit: None,
            exempt_methods: Vec::new(),
            limit_key: None,
            proxies: Vec::new(),
            has_sessions: true,
            state_keys: Vec::new(),
            store: None,
            limits: ServerLimits::default(),
        }
    }
}

impl ServerConfig {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Moves Streamable HTTP from `/mcp`.
    pub fn path(self, path: impl Into<String>) -> Self {
        Self { path: path.into(), ..self }
    }

    /// Moves HTTP+SSE from `/sse`, or turns it off.
    pub fn sse_path(self, path: Option<&str>) -> Self {
        Self { sse_path: path.map(Into::into), ..self }
    }

    /// Answers to this name in `Host`, on any port. `*.example.com` covers subdomains, and `*` every name.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    /// Lets pages of this origin, such as `https://app.example.com`, use the server. `*` lets in every page.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.origins.push(origin.into());
        self
    }

    /// Requires authentication, and accepts `Authorization: Bearer` with this secret.
    pub fn bearer_token(mut self, secret: impl Into<String>, principal: Principal) -> Self {
        self.tokens.push((secret.into(), principal));
        self
    }

    /// Requires authentication, and accepts this secret in a header such as `X-API-Key`.
    pub fn api_key(
        mut self,
        header: impl Into<String>,
        secret: impl Into<String>,
        principal: Principal,
    ) -> Self {
        self.api_keys.push((header.into(), secret.into(), principal));
        self
    }

    /// Requires authentication, accepts an issuer's access tokens, and tells clients where to get them.
    #[cfg(feature = "oauth")]
    pub fn oauth(self, oauth: super::oauth::ResourceServer) -> Self {
        Self { oauth: Some(oauth), ..self }
    }

    /// Whether [`oauth`](Self::oauth) has been set, so that keys may have to be fetched.
    #[cfg(feature = "oauth")]
    pub fn has_oauth(&self) -> bool {
        self.oauth.is_some()
    }

    /// Requires authentication, and asks `check` about each request that nothing else here accepts or refuses.
    pub fn authenticate<F>(self, check: impl Fn(Arc<request::Parts>) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Principal, AuthError>> + Send + 'static,
    {
        Self {
            authenticator: Some(Authenticator::Async(Arc::new(move |head| Box::pin(check(head))))),
            ..self
        }
    }

    /// Like [`authenticate`](Self::authenticate), with a function that may block.
    pub fn authenticate_blocking(
        self,
        check: impl Fn(&request::Parts) -> Result<Principal, AuthError> + Send + Sync + 'static,
    ) -> Self {
        Self { authenticator: Some(Authenticator::Blocking(Arc::new(check))), ..self }
    }

    /// Limits the HTTP requests of each principal, or of each address if there is none. Failures to
    /// authenticate count against the address.
    pub fn request_limit(self, rate: Rate) -> Self {
        Self { request_limit: Some(rate), ..self }
    }

    /// Limits the JSON-RPC requests of each principal or address, counting each member of a batch.
    pub fn message_limit(self, rate: Rate) -> Self {
        Self { message_limit: Some(rate), ..self }
    }

    /// Leaves a method out of the [`message_limit`](Self::message_limit).
    pub fn exempt_method(mut self, method: impl Into<String>) -> Self {
        self.exempt_methods.push(method.into());
        self
    }

    /// Counts both limits by the key that this gives, where it gives one.
    pub fn limit_key(
        self,
        key: impl Fn(&request::Parts, Option<&Principal>) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self { limit_key: Some(Arc::new(key)), ..self }
    }

    /// Believes the `X-Forwarded-For` of a proxy at this address, or in a network such as `192.0.2.0/24`.
    pub fn trust_proxy(mut self, network: impl Into<String>) -> Self {
        self.proxies.push(network.into());
        self
    }

    /// Keeps sessions, replay logs and rate counters in a store that replicas share.
    pub fn store(self, store: impl Store) -> Self {
        Self { store: Some(Arc::new(store)), ..self }
    }

    /// Adds a secret of 32 random bytes or more to seal `requestState` with. Replicas need the same one, and
    /// so does a server that should survive a restart in the middle of a round of input. Without any, the key is
    /// the [`store`](Self::store)'s, or else new with each start.
    ///
    /// The first seals, and any opens. To rotate, add the new one last everywhere, then move it first, and drop
    /// the old one after [`ServerLimits::input_timeout`].
    pub fn state_key(mut self, secret: impl AsRef<[u8]>) -> Self {
        self.state_keys.push(secret.as_ref().to_vec());
        self
    }

    /// Gives Streamable HTTP clients no session. Legacy ones then cannot cancel, resume, listen or give input.
    pub fn without_sessions(self) -> Self {
        Self { has_sessions: false, ..self }
    }
}

/// Leaves out the credentials.
impl fmt::Debug for ServerConfig {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut config = out.debug_struct("ServerConfig");
        config.field("path", &self.path).field("hosts", &self.hosts).field("origins", &self.origins);
        config.field("limits", &self.limits).finish_non_exhaustive()
    }
}

/// A steady rate, of which one period's worth may come at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    /// How many.
    pub count: u32,
    /// In how long.
    pub period: Duration,
}

impl Rate {
    /// So many a second.
    pub fn per_second(count: u32) -> Self {
        Self { count, period: Duration::from_secs(1) }
    }

    /// So many a minute.
    pub fn per_minute(count: u32) -> Self {
        Self { count, period: Duration::from_secs(60) }
    }

    /// How much of the period so many use up.
    pub fn cost(self, amount: u32) -> Duration {
        (self.period / self.count.max(1)).saturating_mul(amount)
    }
}

/// A mistake in a server's settings, found when it is built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid setting `{setting}`: {problem}")]
pub struct SettingError {
    /// The name of the method or field that set it.
    pub setting: &'static str,
    /// What is wrong with it.
    pub problem: String,
}

impl SettingError {
    /// An error in `setting`.
    pub fn new(setting: &'static str, problem: impl Into<String>) -> Self {
        Self { setting, problem: problem.into() }
    }
}
