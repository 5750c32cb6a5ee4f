//! The optional GET stream of a legacy session. Nothing waits for it.

use http::Method;

use super::backoff::Backoff;
use crate::client::session::Session;
use crate::client::wire::{Failure, Heard, Nature, Outgoing, Purpose};
use crate::client::{Client, ErrorKind, Timer};
use crate::protocol::Generation;
use crate::time::Instant;

#[derive(Default)]
pub(in crate::client) struct Listener {
    /// Outlives sessions, or a server that drops each at once would be met with one handshake after another.
    backoff: Backoff,
    /// The server has offered the stream in this session.
    has_worked: bool,
    /// When the GET that is under way was sent.
    pub sent: Option<Instant>,
    /// Why it offers none.
    refusal: Option<ErrorKind>,
}

impl Client {
    pub(in crate::client) fn start_listener(&mut self) {
        self.listener.backoff.cursor = None;
        self.listener.backoff.closed(self.now.monotonic, self.limits.max_backoff);
        (self.listener.has_worked, self.listener.refusal) = (false, None);
        self.open_listener();
    }

    /// A stream that was refused for want of a token may be had with a new one.
    #[cfg(feature = "oauth")]
    pub(in crate::client) fn retry_listener(&mut self) {
        if self
            .listener
            .refusal
            .take_if(|refusal| matches!(refusal, ErrorKind::OAuth(_) | ErrorKind::SignInNeeded))
            .is_some()
        {
            self.open_listener();
        }
    }

    pub(in crate::client) fn open_listener(&mut self) {
        if let Session::Ready(link) = &self.session {
            let mut outgoing = Outgoing::bare(link, Method::GET);
            self.listener.backoff.add_cursor(&mut outgoing);
            self.listener.sent = Some(self.now.monotonic);
            self.send(Purpose::Listener, outgoing);
            self.session_stream_sought();
        }
    }

    /// Whether the stream that an older session's changes come on is open, or why it never will be.
    pub(in crate::client) fn session_stream(&self) -> Result<bool, ErrorKind> {
        if self.stdio.is_some()
            || self.session.link().is_some_and(|link| link.generation == Generation::HttpSse)
        {
            return Ok(true);
        }
        self.listener.refusal.clone().map_or(Ok(self.listener.backoff.is_open()), Err)
    }

    pub(in crate::client) fn listener_heard(&mut self, heard: Heard) {
        match heard {
            Heard::Opened { .. } => {
                self.listener.has_worked = true;
                self.listener.backoff.opened(self.now.monotonic);
                self.session_stream_changed();
            }
            Heard::Relayed(id, answer) => self.relay(id, answer),
            Heard::Answer(Err(failure)) => self.listener_ended(&failure),
            _ => {}
        }
    }

    fn listener_ended(&mut self, failure: &Failure) {
        let Listener { backoff, has_worked, sent, refusal } = &mut self.listener;
        *sent = None;
        backoff.record(&failure.position);
        backoff.closed(self.now.monotonic, self.limits.max_backoff);
        match (failure.nature, failure.status()) {
            (Nature::SessionLost, _) if *has_worked => {
                tracing::debug!(cause = %failure.kind, "the session is lost");
                self.lose_session();
                return self.negotiate();
            }
            (Nature::Unsent | Nature::Cut, _) | (_, 408 | 409 | 429 | 500 | 502..) => {}
            // The cursor may be what the server refuses, or what leads back to an event that is too large.
            (Nature::Refused { .. }, _) if backoff.cursor.take().is_some() => {}
            // A modern server may have taken its place, where the subscriptions can go on.
            (_, 400 | 405) if *has_worked && !self.subscriptions.is_empty() => return self.lose_session(),
            (Nature::Unusable, _) if *has_worked => backoff.cursor = None,
            _ => {
                tracing::debug!(cause = %failure.kind, "the server offers no GET stream");
                *refusal = Some(failure.kind.clone());
                return self.session_stream_changed();
            }
        }
        let asked = if let ErrorKind::Status(reply) = &failure.kind { reply.retry_after } else { None };
        let pause = backoff.pause(self.limits.min_backoff, self.limits.max_backoff, &mut self.rng);
        self.timers.set(Timer::Listener, self.now.monotonic + pause.max(asked.unwrap_or_default()));
    }
}
