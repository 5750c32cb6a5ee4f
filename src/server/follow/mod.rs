//! Long-lived streams, which carry what happens elsewhere: changes, and the messages of other exchanges.

mod open;

use super::Exchange;
use super::exchange::{Membership, Stage};
use super::permit::Permit;
use super::pipeline::Then;
use super::refusal::{Checked, Refusal};
use super::stages::route::Route;
use super::store::{Address, Event, Push, StoreOp, Topic, Topics, Update};
use crate::buffer::Body;
use crate::jsonrpc::{Object, encode_notification};
use crate::protocol::{Change, Version};
use crate::time::Instant;

pub(super) struct Follow {
    kind: Kind,
    /// When the principal's credentials expire.
    pub expiry: Option<Instant>,
    /// The writers that wait to hear that their events have been taken.
    receipts: Vec<u64>,
    unsent_broadcasts: usize,
    _permit: Permit,
}

enum Kind {
    /// A modern `subscriptions/listen`.
    Listen(Box<Listen>),
    /// A legacy session's GET stream. `passed` is the last broadcast, if the client's cursor is still before it.
    Get { stream: u64, is_resumed: bool, passed: Option<u64> },
    /// The rest of a legacy call's stream, until another reader takes over.
    Resumed { last_seq: u64 },
    /// The stream of an HTTP+SSE session.
    Channel,
}

struct Listen {
    lists: Vec<Change>,
    topics: Topics,
    /// The `_meta` that names the subscription, in parameters of its own.
    name: Object,
    /// Its first message, and its last ones if the server ends it.
    acknowledgement: Body,
    farewell: Vec<Body>,
}

impl Follow {
    pub(super) fn carries_answers(&self) -> bool {
        matches!(self.kind, Kind::Resumed { .. } | Kind::Channel)
    }
}

/// An event's id. Streams have random numbers, so a cursor means nothing in another session.
pub(super) fn cursor(stream: u64, seq: u64) -> String {
    format!("{stream:x}-{seq}")
}

impl Exchange {
    pub(super) fn follow(&mut self, push: Push) -> Checked {
        let limits = self.server.0.limits;
        let is_too_far_behind = match push {
            Push::Change { seq, change } => self.write_change(seq, &change) > limits.max_unsent_broadcasts,
            Push::Event(event) => return self.relay(&event),
            Push::Updated(change) => {
                // The stream itself is what says whether it is congested, and has moved on since.
                if let Some(Membership { session: Some(record), .. }) = self.membership.as_deref_mut()
                    && !matches!(change, Update::Congested(_))
                {
                    record.update(change);
                }
                false
            }
            Push::Lagged => true,
            Push::Displaced | Push::SessionEnded => return self.stop_following(),
            // Only a listen on a pipe is sent this.
            Push::Cancel(_) => return self.finish(),
            _ => false,
        };
        if !is_too_far_behind {
            return Ok(());
        }
        // A pipe cannot be closed for one stream's sake. A listener is told, and a legacy client goes without.
        if let (Route::Pipe, Stage::Following(follow)) = (self.route, &self.stage) {
            return if follow.carries_answers() { Ok(()) } else { self.stop_following() };
        }
        tracing::info!(address = ?self.address, "a stream is closed, since its reader is too far behind");
        self.response.abandon();
        self.finish()
    }

    fn relay(&mut self, event: &Event) -> Checked {
        let Stage::Following(follow) = &mut self.stage else { return Ok(()) };
        follow.receipts.extend(event.wants_receipt.then_some(event.stream));
        if let Kind::Resumed { last_seq } = &mut follow.kind {
            // The store has lost an event. The client learns of the gap when it tries to resume across it.
            if std::mem::replace(last_seq, event.seq) + 1 != event.seq {
                return self.finish();
            }
            self.write_event(event);
            return if event.is_last { self.finish() } else { Ok(()) };
        }
        if !event.message.is_empty() {
            self.response.event("message", None, &event.message);
        }
        self.set_congested(self.response.unsent() > self.server.0.limits.max_unsent_answers);
        Ok(())
    }

    /// An answer is never dropped, so what bounds those on an HTTP+SSE stream is that its session takes no new
    /// calls while the reader is far behind.
    fn set_congested(&mut self, is_congested: bool) {
        let Some(Membership { id, session: Some(record), .. }) = self.membership.as_deref_mut() else {
            return;
        };
        if std::mem::replace(&mut record.is_congested, is_congested) != is_congested {
            let update = StoreOp::Update { session: *id, change: Update::Congested(is_congested) };
            self.ask(update, Then::Nothing);
        }
    }

    /// Returns how many bytes of broadcasts are now unsent.
    fn write_change(&mut self, seq: u64, change: &Change) -> usize {
        let Stage::Following(follow) = &mut self.stage else { return 0 };
        let session = self.membership.as_ref().and_then(|membership| membership.session.as_ref());
        let (none, offered) = (Object::default(), &self.server.0.constant.capabilities);
        let (id, name, topics, is_listed) = match (&follow.kind, session) {
            _ if follow.unsent_broadcasts > self.server.0.limits.max_unsent_broadcasts => {
                return follow.unsent_broadcasts;
            }
            (Kind::Listen(listen), _) => (None, &listen.name, &listen.topics, listen.lists.contains(change)),
            (Kind::Get { stream, .. }, Some(session)) => {
                (Some(cursor(*stream, seq)), &none, &session.topics, offered.announces(change))
            }
            // On a pipe, a client that has not sent `initialize` is modern, and must get only what it listens for.
            (Kind::Channel, Some(session)) if session.version.is_some() || self.route != Route::Pipe => {
                (None, &none, &session.topics, offered.announces(change))
            }
            _ => return follow.unsent_broadcasts,
        };
        let message = match change {
            Change::Resource(uri) if topics.iter().len() > 0 && topics.contains(Topic::of(uri)) => {
                Some(encode_notification(change.method(), &name.to_builder().text("uri", uri).finish()))
            }
            Change::Tools | Change::Prompts | Change::Resources if is_listed => {
                Some(encode_notification(change.method(), name))
            }
            _ => None,
        };
        if let Kind::Get { passed, .. } = &mut follow.kind {
            *passed = message.is_none().then_some(seq);
        }
        let Some(message) = message else { return follow.unsent_broadcasts };
        let message = message.into_bytes();
        self.response.event("message", id.as_deref(), &message);
        follow.unsent_broadcasts += message.len();
        follow.unsent_broadcasts
    }

    /// Moves a GET stream's cursor past the changes that were not for it, or it could not be resumed once they have
    /// left the log. Only 2025-11-25 has an event for that.
    pub(super) fn renew_cursor(&mut self) {
        if self.session().is_some_and(|(_, session)| session.version == Some(Version::V2025_11_25))
            && let Stage::Following(follow) = &mut self.stage
            && let Kind::Get { stream, passed, .. } = &mut follow.kind
            && let Some(seq) = passed.take_if(|_| self.response.unsent() == 0)
        {
            self.response.prime(&cursor(*stream, seq), self.server.0.limits.retry);
        }
    }

    /// The host has taken all that was waiting on the stream.
    pub(super) fn events_taken(&mut self) {
        let session = self.session().map(|(id, _)| id);
        let Stage::Following(follow) = &mut self.stage else { return };
        follow.unsent_broadcasts = 0;
        for (stream, session) in
            std::mem::take(&mut follow.receipts).into_iter().zip(session.into_iter().cycle())
        {
            self.ask(
                StoreOp::Send { session, to: Address::Writer(stream), push: Push::Receipt },
                Then::Nothing,
            );
        }
        self.set_congested(false);
    }

    /// Ends the stream by the server's own wish.
    pub(super) fn stop_following(&mut self) -> Checked {
        if self.response.is_held() {
            return Err(Refusal::unavailable("The stream could not be opened"));
        }
        if let Stage::Following(follow) = &mut self.stage
            && let Kind::Listen(listen) = &mut follow.kind
        {
            listen
                .farewell
                .drain(..)
                .for_each(|last| self.response.event("message", None, &last.into_bytes()));
        }
        self.finish()
    }

    pub(super) fn unfollow(&mut self, follow: &Follow) {
        let session = self.session().map(|(id, session)| (id, session.stream));
        match (&follow.kind, session) {
            (Kind::Resumed { .. }, _) => {}
            (Kind::Channel, Some((session, stream))) => {
                tracing::debug!(session = stream, "the session ends with its stream");
                self.ask(StoreOp::End { session }, Then::Nothing);
                self.ask(StoreOp::Unlisten, Then::Nothing);
            }
            _ => self.ask(StoreOp::Unlisten, Then::Nothing),
        }
    }
}
