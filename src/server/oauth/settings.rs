//! What the user chooses for a resource server.

use crate::jsonrpc::Json;

/// Makes a server an OAuth resource server, for [`ServerConfig::oauth`](crate::server::ServerConfig::oauth).
///
/// It takes JWT access tokens of one issuer, checked for their signature, issuer, audience, expiry and
/// not-before. Any other bearer token goes to the function given to `authenticate`, if there is one.
///
/// ```
/// # use mcp_sansio::server::{ServerConfig, oauth::ResourceServer};
/// let oauth = ResourceServer::new("https://mcp.example.com/mcp", "https://login.example.com").scopes(["mcp"]);
/// let config = ServerConfig::new().oauth(oauth);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ResourceServer {
    pub(super) resource: String,
    pub(super) issuer: String,
    pub(super) audiences: Vec<String>,
    pub(super) scopes: Vec<String>,
    pub(super) implied: Vec<(String, String)>,
    pub(super) keys: KeySource,
}

#[derive(Clone, Debug)]
pub(super) enum KeySource {
    Issuer,
    Url(String),
    Fixed(Json),
    None,
}

impl ResourceServer {
    /// `resource` is the URL at which clients reach this server, and the audience that their tokens must name. Its
    /// host is allowed. `issuer` is the authorization server, whose metadata leads to its keys.
    pub fn new(resource: impl Into<String>, issuer: impl Into<String>) -> Self {
        let (audiences, scopes, implied) = Default::default();
        Self {
            resource: resource.into(),
            issuer: issuer.into(),
            audiences,
            scopes,
            implied,
            keys: KeySource::Issuer,
        }
    }

    /// Accepts this audience too, for an issuer that knows the server by another name than its URL.
    pub fn audience(mut self, audience: impl Into<String>) -> Self {
        self.audiences.push(audience.into());
        self
    }

    /// Requires these scopes for every request, and tells clients to ask for them.
    pub fn scopes(mut self, scopes: impl IntoIterator<Item: Into<String>>) -> Self {
        self.scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// Lets a JWT with the scope `broader` do all that `narrower` allows.
    pub fn implies(mut self, broader: impl Into<String>, narrower: impl Into<String>) -> Self {
        self.implied.push((broader.into(), narrower.into()));
        self
    }

    /// Fetches the keys from this URL, without looking at the issuer's metadata.
    pub fn jwks_url(self, url: impl Into<String>) -> Self {
        Self { keys: KeySource::Url(url.into()), ..self }
    }

    /// Uses the public keys in this JWK set, and fetches none.
    pub fn keys(self, jwks: impl Into<Json>) -> Self {
        Self { keys: KeySource::Fixed(jwks.into()), ..self }
    }

    /// Checks no token itself, and leaves them all to the function given to `authenticate`.
    pub fn opaque(self) -> Self {
        Self { keys: KeySource::None, ..self }
    }
}
