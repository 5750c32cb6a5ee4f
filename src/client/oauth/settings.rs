//! What the user chooses for OAuth.

use std::sync::Arc;
use std::{fmt, io};

use super::credentials::Secret;
use super::{CredentialStore, MemoryCredentials};
use crate::client::ConfigError;
use crate::host::BoxFuture;
use crate::oauth::jwt::SigningKey;

/// How a client gets its tokens, for [`Config::oauth`](crate::client::Config::oauth).
///
/// It goes by the first of these that it can: a [`client`](Self::client) that is registered already, a
/// [`metadata_document`](Self::metadata_document), or dynamic registration.
#[derive(Clone)]
#[must_use]
pub struct OAuth {
    pub(super) mode: Mode,
    pub(super) client: Option<ClientId>,
    pub(super) document: Option<String>,
    pub(super) issuer: Option<String>,
    pub(super) scopes: Vec<String>,
    pub(super) store: Arc<dyn CredentialStore>,
}

#[derive(Clone)]
pub(super) enum Mode {
    Person(Arc<dyn SignIn>),
    ClientCredentials,
}

impl OAuth {
    /// Acts for a person, who is signed in with `sign_in` when a call needs that.
    pub fn sign_in(sign_in: impl SignIn) -> Self {
        Self::new(Mode::Person(Arc::new(sign_in)))
    }

    /// Acts for itself, by the client credentials grant.
    pub fn client_credentials(client: ClientId) -> Self {
        Self::new(Mode::ClientCredentials).client(client)
    }

    fn new(mode: Mode) -> Self {
        Self {
            mode,
            client: None,
            document: None,
            issuer: None,
            scopes: Vec::new(),
            store: Arc::new(MemoryCredentials::default()),
        }
    }

    /// Goes by a client that is registered already. Name its [`issuer`](Self::issuer) too: otherwise it is bound
    /// to the first that the server names, which is then given its secret.
    pub fn client(self, client: ClientId) -> Self {
        Self { client: Some(client), ..self }
    }

    /// Goes by the client ID metadata document at this `https` URL, where the authorization server takes those.
    pub fn metadata_document(self, url: impl Into<String>) -> Self {
        Self { document: Some(url.into()), ..self }
    }

    /// Uses only this authorization server, and fails if the MCP server's metadata names only others.
    pub fn issuer(self, issuer: impl Into<String>) -> Self {
        Self { issuer: Some(issuer.into()), ..self }
    }

    /// Asks for these scopes, beside any that a challenge names, and in place of all that the server lists.
    pub fn scopes(mut self, scopes: impl IntoIterator<Item: Into<String>>) -> Self {
        self.scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// Keeps credentials here. By default they are in memory, shared only with clones of these settings.
    pub fn store(self, store: impl CredentialStore) -> Self {
        Self { store: Arc::new(store), ..self }
    }

    pub(super) fn check(&self) -> Result<(), ConfigError> {
        let is_document =
            |url: &String| url::Url::parse(url).is_ok_and(|url| url.scheme() == "https" && url.path() != "/");
        let problem = match (&self.mode, self.client.as_ref().map(|client| &client.proof)) {
            (_, Some(Proof::Key(None))) => {
                "the client's key is no P-256, P-384, RSA or Ed25519 private key in PKCS #8 PEM"
            }
            (_, Some(Proof::Secret(Secret(secret)))) if secret.is_empty() => "the client's secret is empty",
            (Mode::ClientCredentials, Some(Proof::None)) => "client credentials need a secret or a key",
            _ if !self.document.iter().all(is_document) => {
                "a metadata document needs an https URL with a path"
            }
            _ if self.issuer.iter().any(|issuer| url::Url::parse(issuer).is_err()) => "the issuer is no URL",
            _ => return Ok(()),
        };
        Err(ConfigError::OAuth(problem))
    }
}

impl fmt::Debug for OAuth {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("OAuth")
            .field("client", &self.client)
            .field("scopes", &self.scopes)
            .finish_non_exhaustive()
    }
}

/// A client that an authorization server knows, and how it proves to be that.
#[derive(Clone)]
#[must_use]
pub struct ClientId {
    pub(super) id: String,
    pub(super) proof: Proof,
    pub(super) key_id: Option<String>,
}

#[derive(Clone)]
pub(super) enum Proof {
    None,
    Secret(Secret),
    /// `None` if it could not be read, which is reported when the client is made.
    Key(Option<SigningKey>),
}

impl ClientId {
    /// A public client, which proves nothing.
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), proof: Proof::None, key_id: None }
    }

    /// It proves itself with this secret.
    pub fn secret(self, secret: impl AsRef<str>) -> Self {
        Self { proof: Proof::Secret(Secret(secret.as_ref().trim().to_owned())), ..self }
    }

    /// It proves itself with a JWT signed by this private key: P-256, P-384, RSA or Ed25519, in PEM.
    pub fn key(self, pem: impl AsRef<[u8]>) -> Self {
        Self { proof: Proof::Key(SigningKey::from_pem(pem.as_ref())), ..self }
    }

    /// Names that key, for an authorization server that knows several.
    pub fn key_id(self, id: impl Into<String>) -> Self {
        Self { key_id: Some(id.into()), ..self }
    }
}

impl fmt::Debug for ClientId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("ClientId").field("id", &self.id).finish_non_exhaustive()
    }
}

/// A way to take a person to an authorization server, and to hear what it says. The adapters have `Browser`.
pub trait SignIn: Send + Sync + 'static {
    /// Gets ready for one sign-in. It may block. `earlier` is the redirect URI that the client is registered
    /// with, and using it again spares a new registration.
    fn prepare(&self, earlier: Option<&str>) -> io::Result<Box<dyn Redirect>>;
}

/// One sign-in, and the place that it comes back to.
pub trait Redirect: Send {
    /// The redirect URI.
    fn uri(&self) -> String;

    /// Takes the person to `url`, and gives the query that they come back with. The future is dropped if the
    /// sign-in is no longer wanted.
    fn follow(self: Box<Self>, url: String) -> BoxFuture<io::Result<String>>;
}
