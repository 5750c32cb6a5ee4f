//! The bookkeeping of idle connections.

use std::collections::VecDeque;
use std::time::Duration;

use http::{HeaderMap, HeaderName};

use super::framing::{decimal, list};
use crate::time::Instant;

static KEEP_ALIVE: HeaderName = HeaderName::from_static("keep-alive");

/// How long a connection may lie idle after a response with these headers: `most`, or until a second before
/// the server says that it will close it, so that a request never races that close.
pub fn idle_life(headers: &HeaderMap, most: Duration) -> Duration {
    let timeout = list(headers, &KEEP_ALIVE).find_map(|parameter| {
        let (name, seconds) = parameter.split_at_checked("timeout=".len())?;
        decimal(seconds).filter(|_| name.eq_ignore_ascii_case(b"timeout="))
    });
    timeout.map_or(most, |seconds| most.min(Duration::from_secs(seconds.saturating_sub(1))))
}

/// A bounded set of idle connections, each with a time at which it is dropped.
#[derive(Debug)]
pub struct Pool<C> {
    idle: VecDeque<(C, Instant)>,
    capacity: usize,
}

impl<C> Pool<C> {
    /// A pool that holds at most `capacity` connections.
    pub fn new(capacity: usize) -> Self {
        Self { idle: VecDeque::new(), capacity }
    }

    /// Keeps a connection until `expiry`. If the pool is full, the one that has been idle longest goes.
    pub fn put(&mut self, connection: C, expiry: Instant) {
        self.idle.push_back((connection, expiry));
        if self.idle.len() > self.capacity {
            self.idle.pop_front();
        }
    }

    /// Takes the fitting connection that was used last, so that spare ones can expire.
    pub fn take(&mut self, now: Instant, fits: impl Fn(&C) -> bool) -> Option<C> {
        let at = self.idle.iter().rposition(|(connection, expiry)| *expiry > now && fits(connection))?;
        self.idle.remove(at).map(|(connection, _)| connection)
    }

    /// Drops what has expired, and says when the next connection will.
    pub fn expire(&mut self, now: Instant) -> Option<Instant> {
        self.idle.retain(|&(_, expiry)| expiry > now);
        self.idle.iter().map(|&(_, expiry)| expiry).min()
    }
}
