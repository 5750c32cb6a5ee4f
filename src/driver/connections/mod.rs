//! HTTP/1.1 over a [`Host`]'s sockets, with a pool, TLS and proxies.

mod dial;
mod dialogue;
mod proxy;
mod transfer;

use std::fmt;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use http::Uri;

use self::dial::Connection;
pub use self::proxy::Proxies;
use super::host::nap;
use super::{BoxFuture, Host, Tls, Transfer, Transport, lock};
use crate::buffer::Body;
use crate::http1::{MAX_HEAD, Pool};

/// The bounds on a client's connections.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ConnectionLimits {
    /// How long the name lookup, TCP, a proxy's tunnel and TLS may take together. 30 s.
    pub connect_timeout: Duration,
    /// How long a connection may lie idle, unless the server's `Keep-Alive` asks for less. 4 s, since
    /// common servers close theirs after 5.
    pub idle_timeout: Duration,
    /// Idle connections. 1,024.
    pub max_idle: usize,
    /// The longest head of a response, in bytes. 64 KiB.
    pub max_head: usize,
}

impl Default for ConnectionLimits {
    fn default() -> Self {
        Self {
            connect_timeout: Duration::from_secs(30),
            idle_timeout: Duration::from_secs(4),
            max_idle: 1024,
            max_head: MAX_HEAD,
        }
    }
}

/// The built-in [`Transport`]. Each exchange has a connection to itself, so none waits for another.
pub struct Connections {
    host: Arc<dyn Host>,
    tls: Option<Box<dyn Tls>>,
    proxies: Proxies,
    limits: ConnectionLimits,
    idle: Mutex<Idle>,
}

struct Idle {
    pool: Pool<Box<Connection>>,
    has_reaper: bool,
}

impl Connections {
    /// Without `tls`, only `http` URLs can be reached.
    pub fn new(
        host: Arc<dyn Host>,
        tls: Option<Box<dyn Tls>>,
        proxies: Proxies,
        limits: ConnectionLimits,
    ) -> Self {
        let idle = Mutex::new(Idle { pool: Pool::new(limits.max_idle), has_reaper: false });
        Self { host, tls, proxies, limits, idle }
    }

    fn take_idle(&self, uri: &Uri) -> Option<Box<Connection>> {
        let now = self.host.now().monotonic;
        loop {
            let mut connection = lock(&self.idle).pool.take(now, |connection| connection.reaches(uri))?;
            if connection.socket.is_quiet() {
                return Some(connection);
            }
        }
    }

    fn keep_idle(self: &Arc<Self>, connection: Box<Connection>, life: Duration) {
        let expiry = self.host.now().monotonic + life;
        let mut idle = lock(&self.idle);
        idle.pool.put(connection, expiry);
        if !std::mem::replace(&mut idle.has_reaper, true) {
            drop(idle);
            self.host.spawn(Box::pin(reap(Arc::downgrade(self), nap(&*self.host, life))));
        }
    }
}

/// Closes idle connections as they expire, for as long as there are any.
async fn reap(connections: Weak<Connections>, mut pause: BoxFuture<()>) {
    loop {
        pause.await;
        let Some(connections) = connections.upgrade() else { return };
        let (now, mut idle) = (connections.host.now().monotonic, lock(&connections.idle));
        let next = idle.pool.expire(now);
        idle.has_reaper = next.is_some();
        let Some(next) = next else { return };
        pause = nap(&*connections.host, next - now);
    }
}

impl Transport for Connections {
    fn send(self: Arc<Self>, request: http::Request<Body>) -> Box<dyn Transfer> {
        Box::new(transfer::Http1Transfer::new(self, request))
    }

    fn close(&self) {
        lock(&self.idle).pool = Pool::new(0);
    }
}

impl fmt::Debug for Connections {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Connections").field("limits", &self.limits).finish_non_exhaustive()
    }
}
