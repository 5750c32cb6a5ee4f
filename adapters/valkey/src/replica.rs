//! One replica's place in the store: it connects, hears, beats, tidies up, and does all that again after a break.

use std::collections::{BTreeSet, VecDeque};
use std::convert::Infallible;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use mcp_sansio::server::ServerLimits;
use mcp_sansio::server::store::MemoryStore;
use redis::aio::PubSubStream;
use redis::{ErrorKind, RedisError, RedisResult};
use tokio::time::{sleep, timeout};

use crate::link::{self, Link, TIMEOUT};
use crate::local::Local;
use crate::ops::Debt;
use crate::{Settings, format};

const BEAT: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(250);

/// How much that must not be lost is kept while the store is down. Past it, the oldest goes.
const MAX_DEBTS: usize = 65_536;

/// How many debts are paid at a time.
const PAYMENTS: usize = 64;

pub(crate) struct Replica {
    pub settings: Settings,
    /// Random, and new with each start.
    pub name: String,
    /// The server's limits, and what counts rates while the store is down.
    configured: OnceLock<(ServerLimits, MemoryStore)>,
    pub secret: OnceLock<[u8; 32]>,
    link: Mutex<Option<Link>>,
    pub local: Mutex<Local>,
    /// The streams that have been written to from here, and have not had their last event.
    pub writing: Mutex<BTreeSet<u64>>,
    /// The inboxes of the exchanges here that an HTTP+SSE stream has been told to wait for.
    pub running: Mutex<BTreeSet<u64>>,
    /// How many changes it has been given.
    pub changes: AtomicU64,
    debts: Mutex<VecDeque<Debt>>,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn trouble(problem: &'static str) -> RedisError {
    (ErrorKind::Client, problem).into()
}

impl Replica {
    pub(crate) fn new(settings: Settings, name: String) -> Self {
        let (configured, secret, link, local, writing, running, changes, debts) = Default::default();
        Self { settings, name, configured, secret, link, local, writing, running, changes, debts }
    }

    pub(crate) fn configure(&self, limits: &ServerLimits) {
        self.configured.get_or_init(|| (*limits, MemoryStore::new(*limits)));
    }

    pub(crate) fn limits(&self) -> ServerLimits {
        self.configured.get().map(|(limits, _)| *limits).unwrap_or_default()
    }

    pub(crate) fn fallback(&self) -> &MemoryStore {
        self.configure(&ServerLimits::default());
        &self.configured.get().expect("it has just been set").1
    }

    pub(crate) fn key(&self, name: &str) -> String {
        format!("{}{name}", self.settings.prefix)
    }

    pub(crate) fn link(&self) -> RedisResult<Link> {
        lock(&self.link).clone().ok_or_else(|| trouble("there is no connection"))
    }

    pub(crate) fn owe(&self, debt: Debt) {
        let mut debts = lock(&self.debts);
        debts.push_back(debt);
        if debts.len() > MAX_DEBTS {
            debts.pop_front();
        }
    }

    /// Tries each of the URLs in turn. `proposal` becomes the replicas' secret if they have none.
    pub(crate) async fn connect(&self, proposal: [u8; 32]) -> RedisResult<PubSubStream> {
        let mut failure = trouble("there is no URL");
        for url in &self.settings.urls {
            match timeout(2 * TIMEOUT, self.connect_to(url, proposal))
                .await
                .unwrap_or_else(|_| Err(trouble("it timed out")))
            {
                Ok(messages) => return Ok(messages),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    async fn connect_to(&self, url: &str, proposal: [u8; 32]) -> RedisResult<PubSubStream> {
        let (mut link, messages) =
            link::open(&self.settings, url, &[self.key("all"), self.key(&format!("to:{}", self.name))])
                .await?;
        self.check_writable(&mut link).await?;
        let (key, proposal) = (self.key("secret:1"), self.secret.get().unwrap_or(&proposal));
        // A store that has lost its data gets the old secret back, so that replicas which start later have it too.
        // One that is out of memory refuses even a SETNX that would do nothing.
        if !redis::cmd("EXISTS").arg(&key).query_async::<bool>(&mut link).await? {
            redis::cmd("SETNX").arg(&key).arg(&proposal[..]).exec_async(&mut link).await?;
        }
        let secret: Vec<u8> = redis::cmd("GET").arg(&key).query_async(&mut link).await?;
        let secret = secret.try_into().map_err(|_| trouble("the shared secret has been overwritten"))?;
        self.secret.get_or_init(|| secret);
        let last_seq: Option<u64> =
            redis::cmd("GET").arg(self.key("changes:1")).query_async(&mut link).await?;
        lock(&self.local).start_hearing(last_seq.unwrap_or(0));
        *lock(&self.link) = Some(link);
        Ok(messages)
    }

    /// A primary that a failover has demoted keeps its connections, and still publishes.
    async fn check_writable(&self, link: &mut Link) -> RedisResult<()> {
        redis::cmd("DEL").arg(self.key("nothing")).exec_async(link).await
    }

    pub(crate) async fn run(self: Arc<Self>, messages: PubSubStream) {
        tokio::join!(self.stay_connected(messages), self.tidy());
    }

    async fn stay_connected(&self, mut messages: PubSubStream) {
        loop {
            let error = tokio::select! {
                error = self.hear(messages) => error,
                Err(error) = self.beat() => error,
            };
            tracing::warn!(%error, "the store is lost");
            *lock(&self.link) = None;
            lock(&self.local).stop_hearing();
            let since = lock(&self.local).heard_until();
            messages = loop {
                match self.connect([0; 32]).await {
                    Ok(messages) => break messages,
                    Err(_) => sleep(RETRY).await,
                }
            };
            tracing::info!("the store is back");
            let sessions = lock(&self.local).sessions();
            sessions.into_iter().for_each(|session| self.owe(Debt::CatchUp(session, since)));
        }
    }

    async fn hear(&self, mut messages: PubSubStream) -> RedisError {
        while let Some(message) = messages.next().await {
            self.deliver(message.get_payload_bytes().to_vec());
        }
        trouble("the connection has closed")
    }

    pub(crate) fn deliver(&self, message: Vec<u8>) {
        if lock(&self.local).deliver(&message.into(), &self.name).is_none() {
            tracing::warn!("a message from another replica cannot be read");
        }
    }

    /// Hearing its own heartbeat proves both connections.
    async fn beat(&self) -> RedisResult<Infallible> {
        let (mut link, heartbeat) = (self.link()?, format::heartbeat(&self.name));
        while !lock(&self.local).is_deaf() {
            redis::cmd("PUBLISH").arg(self.key("all")).arg(&heartbeat).exec_async(&mut link).await?;
            self.check_writable(&mut link).await?;
            sleep(BEAT).await;
        }
        Err(trouble("nothing comes from it"))
    }

    /// What fails here is tried again on a later turn, and holds nothing else up.
    async fn tidy(&self) {
        loop {
            let age = self.limits().session_life / 8;
            if self.link().is_ok() {
                let stale = lock(&self.local).take_stale(age).into_iter().map(Debt::Touch);
                let debts = std::mem::take(&mut *lock(&self.debts));
                stream::iter(stale.chain(debts))
                    .for_each_concurrent(PAYMENTS, |debt| self.settle(debt))
                    .await;
                self.forget_expired().await;
            }
            sleep(BEAT.min(age)).await;
        }
    }
}
