//! HTTP/1.1 over a [`Host`]'s sockets, with a pool, TLS and proxies.

mod dial;
mod dialogue;
mod proxy;
mod transfer;

use std::fmt;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use http::Uri;

use self::dial::Connection;
pub use self::proxy::Proxies;
use super::alarm::Alarm;
use super::{Transfer, Transport};
use crate::buffer::Body;
use crate::host::{Host, Tls};
use crate::http1::{MAX_HEAD, Pool};
use crate::sync::lock;
use crate::time::Instant;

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
    /// When the reaper wakes next, if there is one.
    alarm: Option<Instant>,
    reaper: Option<Waker>,
    is_closed: bool,
}

impl Idle {
    fn new(capacity: usize) -> Self {
        Self { pool: Pool::new(capacity), alarm: None, reaper: None, is_closed: false }
    }
}

impl Connections {
    /// Without `tls`, only `http` URLs can be reached.
    pub fn new(
        host: Arc<dyn Host>,
        tls: Option<Box<dyn Tls>>,
        proxies: Proxies,
        limits: ConnectionLimits,
    ) -> Self {
        Self { host, tls, proxies, limits, idle: Mutex::new(Idle::new(limits.max_idle)) }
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
        if idle.is_closed {
            return;
        }
        idle.pool.put(connection, expiry);
        if idle.alarm.is_some_and(|alarm| alarm <= expiry) {
            return;
        }
        let (has_reaper, waker) = (idle.alarm.replace(expiry).is_some(), idle.reaper.take());
        drop(idle);
        waker.into_iter().for_each(Waker::wake);
        if !has_reaper {
            let (connections, mut alarm) = (Arc::clone(self), Alarm::default());
            self.host.spawn(Box::pin(poll_fn(move |cx| connections.poll_reap(&mut alarm, cx))));
        }
    }

    /// Closes idle connections as they expire, for as long as there are any.
    fn poll_reap(&self, alarm: &mut Alarm, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            let (now, mut idle) = (self.host.now().monotonic, lock(&self.idle));
            // Not before its time: a pool that is busy is often empty, and would start a reaper for each call.
            if idle.alarm.is_some_and(|at| at <= now) {
                idle.alarm = idle.pool.expire(now);
            }
            let Some(at) = idle.alarm else { return Poll::Ready(()) };
            idle.reaper = Some(cx.waker().clone());
            drop(idle);
            ready!(alarm.poll_until(at, &*self.host, cx));
        }
    }
}

impl Transport for Connections {
    fn send(self: Arc<Self>, request: http::Request<Body>) -> Box<dyn Transfer> {
        transfer::Http1Transfer::new(self, request)
    }

    fn close(&self) {
        let closed = Idle { is_closed: true, ..Idle::new(0) };
        let idle = std::mem::replace(&mut *lock(&self.idle), closed);
        idle.reaper.into_iter().for_each(Waker::wake);
    }
}

impl fmt::Debug for Connections {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Connections").field("limits", &self.limits).finish_non_exhaustive()
    }
}
