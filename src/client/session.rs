//! The life of a session, from its handshake to its loss or the client's close.

use std::sync::Arc;

use http::Method;

use super::handshake::Handshake;
use super::wire::{Link, Outgoing, Purpose};
use super::{Client, Error, ErrorKind, Event, Outcome, Timer};
use crate::model::Server;
use crate::protocol::Generation;

pub(super) enum Session {
    /// The next call will negotiate.
    Idle,
    Negotiating(Box<Handshake>),
    Ready(Arc<Link>),
    /// Waiting for the last notices to be acknowledged.
    Closing,
    Closed,
}

impl Session {
    pub(super) fn link(&self) -> Option<&Arc<Link>> {
        match self {
            Self::Negotiating(handshake) => Some(&handshake.link),
            Self::Ready(link) => Some(link),
            Self::Idle | Self::Closing | Self::Closed => None,
        }
    }

    /// Whether `link` belongs to this session, and not to one before it.
    pub(super) fn owns(&self, link: &Link) -> bool {
        self.link().is_some_and(|current| current.epoch == link.epoch)
    }
}

impl Client {
    pub(super) fn establish(&mut self, link: Link, server: Arc<Server>) {
        tracing::debug!(server = self.place(), generation = %server.generation, version = %server.version, "connected");
        let link = Arc::new(link);
        self.session = Session::Ready(Arc::clone(&link));
        self.server = Some(Arc::clone(&server));
        self.cache.clear();
        self.emit(Event::Ready(server));
        if link.generation == Generation::Legacy && self.stdio.is_none() {
            self.start_listener();
        }
        self.restore(link.generation);
        self.send_queued();
    }

    /// Gives up a session that the server no longer has, so that the next call negotiates.
    pub(super) fn lose_session(&mut self) {
        self.session = Session::Idle;
        self.stop_handshake();
        self.timers.clear(Timer::Listener);
        self.wire.abort(Purpose::Listener);
        self.wire.abort(Purpose::Channel);
        self.withdraw_requests();
        self.session_subscriptions_lost();
    }

    /// Gives up a session that the server may still have, and tells it so.
    pub(super) fn end_session(&mut self) {
        if let Some(link) = self.session.link().filter(|link| link.session_id.is_some()) {
            self.send_notice_now(Outgoing::bare(link, Method::DELETE));
        }
        self.lose_session();
    }

    pub(super) fn begin_closing(&mut self) {
        if matches!(self.session, Session::Closing | Session::Closed) {
            return;
        }
        // The end of a session ends its calls. Without one, a legacy server must be told of each.
        let has_session = |link: &Link| link.session_id.is_some() || link.generation == Generation::HttpSse;
        let tells_each = self.session.link().is_some_and(|link| !has_session(link));
        self.end_session();
        self.session = Session::Closing;
        self.timers.set(Timer::Close, self.now.monotonic + self.limits.close_wait);
        while let Some(&subscription) = self.subscriptions.keys().next() {
            self.end_subscription(subscription, Error::new(ErrorKind::Closed, Outcome::NotRun));
        }
        for call in self.calls_where(|_| true) {
            if tells_each {
                self.give_up(call, ErrorKind::Closed);
            } else {
                self.abandon(call, Error::new(ErrorKind::Closed, Outcome::NotRun));
            }
        }
        self.close_if_quiet();
    }

    pub(super) fn close_if_quiet(&mut self) {
        if matches!(self.session, Session::Closing) && self.notices.is_empty() && !self.is_saving_tokens() {
            self.finish_closing();
        }
    }

    pub(super) fn finish_closing(&mut self) {
        self.session = Session::Closed;
        self.notices = Default::default();
        self.timers = Default::default();
        self.wire.abort_all();
        self.end_process();
        self.stop_flow();
        self.cache.clear();
        self.emit(Event::Closed);
    }
}
