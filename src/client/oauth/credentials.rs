//! What a client keeps between runs, and where.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::oauth::metadata::decode;
use crate::sync::lock;

const FORMAT: u32 = 1;

/// Where credentials are kept. Its methods may block. The adapters have `CredentialFile`.
pub trait CredentialStore: Send + Sync + 'static {
    /// Waits until nobody else holds the store, in any process that shares it, and holds it until the result is
    /// dropped. It is held from before a refresh until that has been saved, so that a refresh token is spent once.
    fn lock(&self) -> io::Result<Box<dyn Send>>;

    /// What was saved last, or the default if nothing was.
    fn load(&self) -> io::Result<Credentials>;

    /// Replaces what was saved, wholly or not at all.
    fn save(&self, credentials: &Credentials) -> io::Result<()>;

    /// Forgets the tokens for the MCP server at this URL, and says whether there were any.
    fn forget(&self, server: &str) -> io::Result<bool> {
        let (_held, mut credentials) = (self.lock()?, self.load()?);
        let is_known = credentials.has(server);
        if is_known {
            credentials.remove(server);
            self.save(&credentials)?;
        }
        Ok(is_known)
    }
}

/// Tokens and registrations, by the issuer that they came from.
#[derive(Clone, Debug, Default)]
pub struct Credentials {
    issuers: BTreeMap<String, Issuer>,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    issuers: T,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Issuer {
    /// The clients from the user's settings that have been used here, and so must not be used elsewhere.
    clients: BTreeSet<String>,
    /// By the URL of the MCP server, which is the only place that each is sent to.
    grants: BTreeMap<String, Grant>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Grant {
    pub client: Registration,
    pub resource: String,
    pub access_token: Secret,
    pub refresh_token: Option<Secret>,
    /// In seconds since the Unix epoch.
    pub expiry: Option<u64>,
    pub scopes: BTreeSet<String>,
}

/// The client that a grant was made to. Only one that registered itself has more than an id here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Registration {
    pub client_id: String,
    pub client_secret: Option<Secret>,
    pub token_endpoint_auth_method: Option<String>,
    #[serde(default)]
    pub redirect_uris: Vec<String>,
    /// All that it may ask for, if there is a limit.
    pub scope: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("***")
    }
}

/// A server's URL without what does not name it.
pub(super) fn key(server: &str) -> String {
    let canonical = url::Url::parse(server).map(|url| url.origin().ascii_serialization() + url.path());
    canonical.as_deref().unwrap_or(server).trim_end_matches('/').to_owned()
}

impl Credentials {
    /// The form to store: JSON with a format `version`. It holds secrets.
    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec_pretty(&Stored { version: FORMAT, issuers: &self.issuers })
            .expect("credentials always encode")
    }

    /// Reads that form. Nothing at all reads as no credentials.
    pub fn from_bytes(bytes: Vec<u8>) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let (bytes, invalid) =
            (bytes::Bytes::from(bytes), |problem| io::Error::new(io::ErrorKind::InvalidData, problem));
        if bytes.trim_ascii().is_empty() {
            return Ok(Self::default());
        }
        match decode(&bytes).map_err(invalid)? {
            Versioned { version: FORMAT } => {
                decode(&bytes).map(|Stored { issuers, .. }| Self { issuers }).map_err(invalid)
            }
            Versioned { version } => {
                Err(invalid(format!("its format is version {version}, and this release reads {FORMAT}")))
            }
        }
    }

    /// Whether there is a token for the MCP server at this URL.
    pub fn has(&self, server: &str) -> bool {
        self.grant(&key(server)).is_some()
    }

    /// Drops the tokens for the MCP server at this URL.
    pub fn remove(&mut self, server: &str) {
        self.set(&key(server), None);
    }

    pub(super) fn grant(&self, server: &str) -> Option<(&str, &Grant)> {
        self.issuers.iter().find_map(|(issuer, known)| Some((&**issuer, known.grants.get(server)?)))
    }

    /// A server has one grant, of the issuer that it named last.
    pub(super) fn set(&mut self, server: &str, grant: Option<(&str, Grant)>) {
        self.issuers.retain(|_, known| {
            known.grants.remove(server);
            !known.grants.is_empty() || !known.clients.is_empty()
        });
        if let Some((issuer, grant)) = grant {
            self.issuers.entry(issuer.to_owned()).or_default().grants.insert(server.to_owned(), grant);
        }
    }

    pub(super) fn issuers_of(&self, client: &str) -> impl Iterator<Item = &str> {
        self.issuers
            .iter()
            .filter(move |(_, known)| known.clients.contains(client))
            .map(|(issuer, _)| &**issuer)
    }

    pub(super) fn bind(&mut self, client: &str, issuer: &str) {
        self.issuers.entry(issuer.to_owned()).or_default().clients.insert(client.to_owned());
    }
}

/// Keeps credentials for as long as any of its clones lives.
#[derive(Clone, Debug, Default)]
pub struct MemoryCredentials(Arc<Memory>);

#[derive(Debug, Default)]
struct Memory {
    credentials: Mutex<Credentials>,
    is_held: Mutex<bool>,
    released: Condvar,
}

struct Held(Arc<Memory>);

impl CredentialStore for MemoryCredentials {
    fn lock(&self) -> io::Result<Box<dyn Send>> {
        *self
            .0
            .released
            .wait_while(lock(&self.0.is_held), |is_held| *is_held)
            .unwrap_or_else(PoisonError::into_inner) = true;
        Ok(Box::new(Held(Arc::clone(&self.0))))
    }

    fn load(&self) -> io::Result<Credentials> {
        Ok(lock(&self.0.credentials).clone())
    }

    fn save(&self, credentials: &Credentials) -> io::Result<()> {
        *lock(&self.0.credentials) = credentials.clone();
        Ok(())
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        *lock(&self.0.is_held) = false;
        self.0.released.notify_one();
    }
}
