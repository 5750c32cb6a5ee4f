//! Shares an MCP server's sessions, replay logs, listeners and rate limits between replicas, on Valkey or Redis, so
//! that a load balancer needs no sticky routing.
//!
//! ```no_run
//! use mcp_sansio::server::ServerConfig;
//! use mcp_sansio_valkey::Valkey;
//!
//! let config = ServerConfig::new().store(Valkey::connect("redis://127.0.0.1:6379")?);
//! # Ok::<(), mcp_sansio_valkey::ConnectError>(())
//! ```
//!
//! It does its I/O on a thread of its own, so it works the same with every adapter.

mod format;
mod link;
mod local;
mod ops;
mod replica;
mod room;
mod scripts;

use std::sync::{Arc, mpsc};
use std::{fmt, thread};

use mcp_sansio::server::ServerLimits;
use mcp_sansio::server::store::{Answer, Inbox, Store, StoreOp, StoreReply};
use mcp_sansio::time::Now;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use self::replica::Replica;

/// Where the store is. A URL alone converts into this.
#[derive(Clone)]
#[must_use]
pub struct Settings {
    urls: Vec<String>,
    prefix: String,
    authorities: Option<Vec<u8>>,
}

impl Settings {
    /// The store at `redis://[user:password@]host[:port][/db]`, or at `rediss://` with TLS. If that is a node of a
    /// cluster, the whole cluster is used.
    pub fn new(url: impl Into<String>) -> Self {
        Self { urls: vec![url.into()], prefix: "mcp:".into(), authorities: None }
    }

    /// Adds another node of the same cluster, for when those before it cannot be reached.
    pub fn or(mut self, url: impl Into<String>) -> Self {
        self.urls.push(url.into());
        self
    }

    /// Starts every key and channel with this, in place of `mcp:`. Servers that are not replicas of each other need
    /// different ones, even in different databases, since channels span those.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    /// Trusts the certificate authorities in this PEM text, in place of the system's.
    pub fn trust(self, pem: impl Into<Vec<u8>>) -> Self {
        Self { authorities: Some(pem.into()), ..self }
    }
}

impl<S: AsRef<str>> From<S> for Settings {
    fn from(url: S) -> Self {
        Self::new(url.as_ref())
    }
}

/// Leaves out the URLs, which may hold a password.
impl fmt::Debug for Settings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Settings").field("prefix", &self.prefix).finish_non_exhaustive()
    }
}

/// Why the store cannot be used.
#[derive(Clone, thiserror::Error)]
#[error("cannot connect to the store: {0}")]
pub struct ConnectError(String);

/// The same as its message, since `main` prints the error that it returns in this form.
impl fmt::Debug for ConnectError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

fn failed(error: impl fmt::Display) -> ConnectError {
    ConnectError(error.to_string())
}

/// The store of one replica, for `ServerConfig::store`. After a break it connects again by itself.
pub struct Valkey {
    replica: Arc<Replica>,
    runtime: Handle,
    /// Dropping it ends the thread.
    _stop: oneshot::Sender<()>,
}

impl Valkey {
    /// Connects, and blocks until that has worked or failed, which takes a few seconds at most for each URL.
    ///
    /// For TLS it makes `aws-lc-rs` the process's default `rustls` provider, unless there is one.
    pub fn connect(settings: impl Into<Settings>) -> Result<Self, ConnectError> {
        let (settings, mut secret) = (settings.into(), [0; 32]);
        if settings.prefix.contains(['{', '}']) {
            return Err(failed("the prefix must have no braces, which would put every key on one node"));
        }
        getrandom::fill(&mut secret).map_err(failed)?;
        let replica = Arc::new(Replica::new(settings, format!("{:016x}", getrandom::u64().map_err(failed)?)));
        let ((report, reports), (_stop, stopped), own) =
            (mpsc::channel(), oneshot::channel(), Arc::clone(&replica));
        let work = move || {
            let runtime = Builder::new_current_thread().enable_all().build().map_err(failed);
            let connected = runtime
                .and_then(|runtime| Ok((runtime.block_on(own.connect(secret)).map_err(failed)?, runtime)));
            let _ = report
                .send(connected.as_ref().map(|(_, runtime)| runtime.handle().clone()).map_err(Clone::clone));
            if let Ok((messages, runtime)) = connected {
                runtime.spawn(own.run(messages));
                let _ = runtime.block_on(stopped);
            }
        };
        thread::Builder::new().name("mcp-sansio-valkey".into()).spawn(work).map_err(failed)?;
        Ok(Self { replica, runtime: reports.recv().map_err(failed)??, _stop })
    }
}

impl Store for Valkey {
    fn configure(&self, limits: &ServerLimits) {
        self.replica.configure(limits);
    }

    fn secret(&self) -> Option<[u8; 32]> {
        self.replica.secret.get().copied()
    }

    fn execute(&self, op: StoreOp, inbox: &Inbox, now: Now) -> Answer {
        if let Some(reply) = self.replica.begin(&op, inbox) {
            return Answer::Now(reply);
        }
        let (replica, inbox) = (Arc::clone(&self.replica), inbox.clone());
        let trip = self.runtime.spawn(async move { replica.finish(op, inbox, now).await });
        Answer::Later(Box::pin(async { trip.await.unwrap_or(StoreReply::Unavailable) }))
    }
}

impl fmt::Debug for Valkey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Valkey").field("settings", &self.replica.settings).finish_non_exhaustive()
    }
}
