//! The client's HTTP exchanges. Below this line are heads, bodies, redirects and cookies; above it there are
//! only messages and [`Failure`]s.

mod cookies;
mod exchange;
mod failure;
mod link;
mod outgoing;
mod reader;
mod reply;
mod target;

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use http::response;
use rustc_hash::FxHashMap;

use self::cookies::CookieJar;
use self::exchange::Exchange;
pub(super) use self::exchange::{Answer, Heard};
pub(super) use self::failure::{Failure, Nature, Position};
pub(super) use self::link::Link;
pub(super) use self::outgoing::Outgoing;
pub(super) use self::reader::is_meant_as_message;
pub(crate) use self::target::Target;
use super::{CallId, ExchangeId, Limits, Output, TransportError};
use crate::time::{Instant, Now};
use crate::timers::Timers;

/// The most exchanges that are kept open only in the hope of reusing their connections.
const MAX_LINGERING: usize = 128;

/// What an exchange is for. Each purpose has one exchange at most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Purpose {
    /// A call's POST, or the GET that resumes it.
    Call(CallId),
    Probe,
    Initialize,
    Confirm,
    /// The stream that carries every answer of an HTTP+SSE session.
    Channel,
    /// The optional GET stream of a legacy session.
    Listener,
    /// A message that wants no answer.
    Notice(u64),
}

pub(super) struct Wire {
    limits: Limits,
    last_id: u64,
    open: FxHashMap<ExchangeId, Box<Exchange>>,
    by_purpose: FxHashMap<Purpose, ExchangeId>,
    /// When to stop waiting for the end of a body that can bring no answer.
    lingering: Timers<ExchangeId>,
    cookies: CookieJar,
    /// Requests that wait for a token. Each stands for its purpose's exchange.
    pub(super) aside: BTreeMap<Purpose, Box<Outgoing>>,
    pub(super) outputs: VecDeque<Output>,
}

impl Wire {
    pub(super) fn new(limits: Limits) -> Self {
        Self {
            limits,
            last_id: 0,
            open: FxHashMap::default(),
            by_purpose: FxHashMap::default(),
            lingering: Timers::default(),
            cookies: CookieJar::default(),
            aside: BTreeMap::new(),
            outputs: VecDeque::new(),
        }
    }

    pub(super) fn send(&mut self, purpose: Purpose, mut outgoing: Box<Outgoing>, now: Now) {
        self.abort(purpose);
        let exchange = self.next_id();
        let request = outgoing.prepare(&self.cookies, now.wall);
        self.outputs.push_back(Output::Send { exchange, owner: outgoing.owner, request });
        self.by_purpose.insert(purpose, exchange);
        self.open.insert(exchange, Box::new(Exchange::new(purpose, outgoing)));
    }

    pub(super) fn next_id(&mut self) -> ExchangeId {
        self.last_id += 1;
        ExchangeId(self.last_id)
    }

    #[cfg(feature = "oauth")]
    pub(super) fn set_aside(&mut self, purpose: Purpose, outgoing: Box<Outgoing>) {
        self.abort(purpose);
        self.aside.insert(purpose, outgoing);
    }

    /// What an exchange is for and what it has sent, while it has no response.
    #[cfg(feature = "oauth")]
    pub(super) fn unanswered(&self, id: ExchangeId) -> Option<(Purpose, &Outgoing)> {
        self.open
            .get(&id)
            .filter(|exchange| exchange.awaits_head())
            .and_then(|it| Some((it.purpose?, &*it.outgoing)))
    }

    pub(super) fn abort(&mut self, purpose: Purpose) {
        self.aside.remove(&purpose);
        if let Some(id) = self.by_purpose.remove(&purpose) {
            self.remove(id);
        }
    }

    pub(super) fn abort_all(&mut self) {
        self.aside.clear();
        self.by_purpose.clear();
        let mut ids: Vec<_> = self.open.keys().copied().collect();
        ids.sort_unstable();
        ids.into_iter().for_each(|id| self.remove(id));
    }

    /// Frees a purpose of its exchange, which gets a moment to end by itself.
    pub(super) fn release(&mut self, purpose: Purpose, now: Now) {
        self.aside.remove(&purpose);
        let Some(id) = self.by_purpose.remove(&purpose) else { return };
        let lingering = self.open.len().saturating_sub(self.by_purpose.len());
        let Some(exchange) = self.open.get_mut(&id) else { return };
        exchange.purpose = None;
        if exchange.has_ended() {
            // What is left of it is still being read.
        } else if lingering > MAX_LINGERING {
            self.remove(id);
        } else {
            self.lingering.set(id, now.monotonic + self.limits.linger);
        }
    }

    pub(super) fn entries(&self) -> usize {
        self.open.len() + self.by_purpose.len() + self.aside.len()
    }

    pub(super) fn is_open(&self, id: ExchangeId) -> bool {
        self.open.contains_key(&id)
    }

    pub(super) fn serves(&self, purpose: Purpose, id: ExchangeId) -> bool {
        self.by_purpose.get(&purpose) == Some(&id)
    }

    pub(super) fn head(&mut self, id: ExchangeId, head: response::Parts, now: Now) {
        let Some(exchange) = self.open.get_mut(&id) else { return };
        if head.status.is_informational() || !exchange.awaits_head() {
            return;
        }
        // A call with headers of its own may be someone else's, and so may its cookies.
        if exchange.outgoing.call_headers.is_none() {
            self.cookies.store(&head.headers, now.wall);
        }
        let redirected = exchange.head(head, &self.limits, now.wall);
        if let Some((purpose, outgoing)) = exchange.purpose.zip(redirected) {
            self.release(purpose, now);
            self.send(purpose, outgoing, now);
        }
    }

    pub(super) fn body(&mut self, id: ExchangeId, chunk: Bytes) {
        if let Some(exchange) = self.open.get_mut(&id) {
            exchange.body(chunk);
        }
    }

    pub(super) fn end(&mut self, id: ExchangeId, error: Option<TransportError>) {
        if let Some(exchange) = self.open.get_mut(&id) {
            exchange.end(error);
        }
    }

    /// The next thing that an exchange has to say. Call this after each input, until it gives `None`.
    pub(super) fn next(&mut self, id: ExchangeId, now: Now) -> Option<(Option<Purpose>, Heard)> {
        let exchange = self.open.get_mut(&id)?;
        let purpose = exchange.purpose;
        let Some(heard) = exchange.next() else {
            if exchange.has_ended() || exchange.is_unreadable() {
                self.remove(id);
            } else if exchange.begins_to_stall() {
                self.lingering.set(id, now.monotonic + self.limits.linger);
            }
            return None;
        };
        if let (Some(purpose), Heard::Answer(_)) = (purpose, &heard) {
            self.release(purpose, now);
        }
        Some((purpose, heard))
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.lingering.next()
    }

    /// Cuts off the next body that has had its time, and returns the exchange to hear out.
    pub(super) fn cut_off_due(&mut self, now: Now) -> Option<ExchangeId> {
        let id = self.lingering.pop_due(now.monotonic)?;
        let exchange = self.open.get_mut(&id)?;
        self.outputs.push_back(Output::Abort { exchange: id, owner: exchange.owner() });
        exchange.end(None);
        Some(id)
    }

    fn remove(&mut self, id: ExchangeId) {
        self.lingering.clear(id);
        if let Some(exchange) = self.open.remove(&id).filter(|exchange| !exchange.has_ended()) {
            self.outputs.push_back(Output::Abort { exchange: id, owner: exchange.owner() });
        }
    }
}
