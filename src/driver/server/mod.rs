//! A server that any executor can run.

mod accept;
mod broadcast;
mod connection;
#[cfg(feature = "oauth")]
mod keys;
mod lifecycle;
mod minded;
mod pipe;
mod served;
mod turn;
mod work;

use std::fmt;
use std::net::IpAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use self::lifecycle::Lifecycle;
pub use self::minded::Minded;
pub use self::served::Served;
use crate::host::{Host, Listener};
use crate::protocol::Change;
use crate::router::{Handler, Notifier};
use crate::server::permit::Gauge;
use crate::server::store::{MemoryStore, Store};
use crate::server::{Server, ServerConfig, SettingError, Shutdown};

/// A [`Server`] with its handler and its store, running on a [`Host`]. Clones are the same service.
#[derive(Clone)]
pub struct Service(Arc<Shared>);

struct Shared {
    server: Server,
    handler: Arc<dyn Handler>,
    host: Arc<dyn Host>,
    store: Arc<dyn Store>,
    lifecycle: Arc<Lifecycle>,
    /// Exchanges that have calls.
    busy: Gauge,
    /// Listeners, connections, and the exchanges of someone else's connections.
    open: Gauge,
    #[cfg(feature = "oauth")]
    transport: std::sync::OnceLock<Arc<dyn super::Transport>>,
    /// The handler's notifier reaches this.
    _broadcast: Arc<dyn Fn(Change) + Send + Sync>,
}

impl Service {
    /// Checks the settings. `seed` must come from the operating system, since session ids are made of it.
    pub fn new(
        handler: impl Handler,
        config: &ServerConfig,
        seed: [u8; 32],
        host: Arc<dyn Host>,
    ) -> Result<Self, SettingError> {
        let handler = Arc::new(handler);
        let server = Server::new(config, handler.clone(), seed)?;
        let lifecycle = Arc::<Lifecycle>::default();
        let store = config.store.clone().unwrap_or_else(|| {
            let store = Arc::new(MemoryStore::new(config.limits));
            host.spawn(Box::pin(sweep(Arc::downgrade(&store), Arc::clone(&host), Arc::clone(&lifecycle))));
            store
        });
        let broadcast = broadcast::through(Arc::clone(&store), Arc::clone(&host));
        handler.attach(Notifier::new(&broadcast));
        let (busy, open) = (Gauge::new(usize::MAX), Gauge::new(usize::MAX));
        Ok(Self(Arc::new(Shared {
            server,
            handler,
            host,
            store,
            lifecycle,
            busy,
            open,
            _broadcast: broadcast,
            #[cfg(feature = "oauth")]
            transport: std::sync::OnceLock::new(),
        })))
    }

    /// Serves HTTP/1.1 on the connections of `listener`, in the background, until the service shuts down.
    pub fn listen(&self, listener: impl Listener) {
        self.0.host.spawn(Box::pin(accept::run(self.clone(), listener, self.0.open.take())));
    }

    /// Starts on a request that an HTTP server of the caller's own has received.
    pub fn serve(&self, head: http::request::Parts, peer: Option<IpAddr>) -> Served {
        Served::new(self, head, peer, self.0.open.take())
    }

    /// Takes no more calls, lets running ones finish within `grace`, and closes every stream and connection.
    pub async fn shutdown(&self, grace: Duration) {
        /// How long tasks get to notice that they have been cut off.
        const LAST_MOMENT: Duration = Duration::from_millis(500);
        let Shared { host, lifecycle, busy, open, .. } = &*self.0;
        let deadline = host.now().monotonic + grace;
        let phases = [
            (Shutdown::Draining, busy, deadline),
            (Shutdown::Drained, open, deadline),
            (Shutdown::Now, open, deadline + LAST_MOMENT),
        ];
        for (phase, gauge, deadline) in phases {
            lifecycle.enter(phase);
            while !gauge.is_empty() && host.now().monotonic < deadline {
                host.sleep(Duration::from_millis(5)).await;
            }
        }
    }

    /// Cuts off every call and connection, and waits for nothing.
    pub fn abort(&self) {
        self.0.lifecycle.enter(Shutdown::Now);
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.lifecycle.enter(Shutdown::Now);
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.server.fmt(out)
    }
}

async fn sweep(store: Weak<MemoryStore>, host: Arc<dyn Host>, lifecycle: Arc<Lifecycle>) {
    let mut watch = lifecycle.watch();
    while watch.unless_stopping(host.sleep(Duration::from_secs(30))).await.is_some()
        && let Some(store) = store.upgrade()
    {
        store.sweep(host.now());
    }
}
