//! HTTP+SSE: one stream carries every answer, and the session lives as long as it does.

use std::sync::Arc;

use crate::client::calls::{Attempt, State};
use crate::client::ladder::Input;
use crate::client::session::Session;
use crate::client::wire::{Failure, Heard, Link, Nature, Purpose};
use crate::client::{Client, ErrorKind};
use crate::protocol::Generation;

impl Client {
    pub(in crate::client) fn channel_heard(&mut self, heard: Heard) {
        match (&self.session, heard) {
            (Session::Negotiating(_), Heard::Endpoint(endpoint)) => {
                self.climb(endpoint.map_or_else(Input::Fatal, Input::Endpoint));
            }
            (Session::Negotiating(handshake), Heard::Relayed(id, answer))
                if handshake.initialize_id == Some(id) =>
            {
                self.climb(Input::Initialize(answer));
            }
            (Session::Negotiating(_), Heard::Answer(Err(failure))) => self.climb(Input::Fatal(failure.kind)),
            (Session::Ready(_), Heard::Relayed(id, answer)) => self.relay(id, answer),
            (Session::Ready(link), Heard::Answer(Err(failure))) => {
                tracing::debug!(cause = %failure.kind, "the session is lost");
                let link = Arc::clone(link);
                self.lose_session();
                self.fail_on_channel(&link, &failure.kind, |_| true);
            }
            _ => {}
        }
    }

    /// Ends the attempts that `is_affected` picks, of those whose answers were due on a lost stream.
    pub(in crate::client) fn fail_on_channel(
        &mut self,
        lost: &Link,
        cause: &ErrorKind,
        is_affected: fn(&Attempt) -> bool,
    ) {
        if lost.generation != Generation::HttpSse {
            return;
        }
        let waits = |attempt: &Attempt| attempt.link.epoch == lost.epoch && is_affected(attempt);
        for id in self.calls_where(|call| matches!(&call.state, State::Sent(attempt) if waits(attempt))) {
            let kind = ErrorKind::StreamLost(Box::new(cause.clone()));
            if self.is_unsent(id) {
                self.attempt_failed(id, *Failure::new(kind, Nature::SessionLost));
                continue;
            }
            self.wire.abort(Purpose::Call(id));
            self.stream_lost(id, kind);
        }
    }
}
