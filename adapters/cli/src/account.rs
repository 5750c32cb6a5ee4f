//! Signing in and out, and where the tokens are kept between runs.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use mcp_sansio_tokio::{
    Browser, Client, ClientId, CredentialFile, CredentialStore, Credentials, OAuth, Redirect, SignIn,
};

use crate::failure::Failure;
use crate::terminal::report;

/// Whether anyone is there to sign in.
#[derive(Clone, Copy)]
pub(crate) enum Person {
    Present,
    Absent,
}

#[derive(clap::Args)]
pub(crate) struct Store {
    /// Keeps tokens in this file [default: mcp-sansio/credentials.json in the user's settings]
    #[arg(long, value_name = "FILE", env = "MCP_SANSIO_CREDENTIALS")]
    credentials: Option<PathBuf>,
}

#[derive(clap::Args)]
pub(crate) struct Account {
    #[command(flatten)]
    store: Store,
    /// Signs in as this registered client; MCP_SANSIO_CLIENT_SECRET holds its secret, if it has one
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// Uses only this authorization server
    #[arg(long, value_name = "URL")]
    issuer: Option<String>,
    /// Asks for this scope
    #[arg(long = "scope", value_name = "SCOPE")]
    scopes: Vec<String>,
    /// Has the browser come back to this port on 127.0.0.1 [default: any]
    #[arg(long, value_name = "PORT")]
    redirect_port: Option<u16>,
}

impl Store {
    fn file(&self) -> Result<CredentialFile, Failure> {
        let path = self
            .credentials
            .clone()
            .or_else(|| Some(dirs::config_dir()?.join("mcp-sansio/credentials.json")));
        path.map(CredentialFile::new)
            .ok_or_else(|| Failure::usage("the user has no home directory: give --credentials"))
    }

    pub(crate) fn log_out(&self, url: &str) -> Result<&'static str, Failure> {
        let had_tokens = self.file()?.forget(url).map_err(|error| Failure::NoResult(error.to_string()))?;
        Ok(if had_tokens { "Signed out.\n" } else { "Nobody was signed in there.\n" })
    }
}

/// A script must fail, and not wait for a browser that nobody looks at.
struct Nobody;

impl SignIn for Nobody {
    fn prepare(&self, _: Option<&str>) -> io::Result<Box<dyn Redirect>> {
        Err(io::Error::other("run `mcp-sansio login` first, or this command once on a terminal"))
    }
}

/// The file without its tokens for one server, until new ones replace them. The reason to log in may be another
/// account or more scopes, and a login that fails must not cost the old tokens.
#[derive(Clone)]
pub(crate) struct Login {
    file: CredentialFile,
    url: String,
    is_done: Arc<AtomicBool>,
}

impl CredentialStore for Login {
    fn lock(&self) -> io::Result<Box<dyn Send>> {
        self.file.lock()
    }

    fn load(&self) -> io::Result<Credentials> {
        let mut credentials = self.file.load()?;
        if !self.is_done.load(Ordering::SeqCst) {
            credentials.remove(&self.url);
        }
        Ok(credentials)
    }

    fn save(&self, credentials: &Credentials) -> io::Result<()> {
        self.file.save(credentials).map(|()| self.is_done.store(true, Ordering::SeqCst))
    }
}

impl Login {
    pub(crate) async fn run(&self, client: &Client) -> Result<&'static str, Failure> {
        // Some servers ask only once they are used.
        if client.server().await?.capabilities.tools.is_some() {
            client.list_tools().await?;
        }
        Ok(if self.load()?.has(&self.url) {
            "Signed in.\n"
        } else {
            "The server has asked for no sign-in. If only some commands need one, run one of those on a terminal.\n"
        })
    }
}

impl Account {
    pub(crate) fn login(&self, url: &str) -> Result<Login, Failure> {
        Ok(Login { file: self.store.file()?, url: url.to_owned(), is_done: Arc::default() })
    }

    pub(crate) fn has_tokens(&self, url: &str) -> bool {
        self.store.file().is_ok_and(|file| file.load().is_ok_and(|credentials| credentials.has(url)))
    }

    pub(crate) fn oauth(&self, person: Person) -> Result<OAuth, Failure> {
        Ok(self.without_store(person).store(self.store.file()?))
    }

    pub(crate) fn oauth_for(&self, login: &Login) -> OAuth {
        self.without_store(Person::Present).store(login.clone())
    }

    fn without_store(&self, person: Person) -> OAuth {
        let browser = Browser::with(|url| {
            report(&format!("Sign in at {url}"));
            // The person can still open it by hand.
            Browser::open(url).or(Ok(()))
        });
        let oauth = match person {
            Person::Present => OAuth::sign_in(self.redirect_port.into_iter().fold(browser, Browser::port)),
            Person::Absent => OAuth::sign_in(Nobody),
        };
        let secret = std::env::var("MCP_SANSIO_CLIENT_SECRET").ok().filter(|secret| !secret.is_empty());
        let client = self.client_id.iter().map(|id| secret.iter().fold(ClientId::new(id), ClientId::secret));
        self.issuer.iter().fold(client.fold(oauth, OAuth::client), OAuth::issuer).scopes(&self.scopes)
    }
}
