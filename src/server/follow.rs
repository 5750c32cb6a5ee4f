//! Long-lived streams, which carry what happens elsewhere: changes, and the messages of other exchanges.

use bytes::Bytes;
use http::StatusCode;

use super::exchange::Stage;
use super::permit::Permit;
use super::pipeline::Then;
use super::refusal::{Checked, Refusal};
use super::stages::accept::not_acceptable;
use super::stages::route::SESSION_PARAMETER;
use super::store::{Address, Event, Push, StoreOp, StoreReply};
use super::{CallError, CallKey, Exchange, Message, call::Said};
use crate::buffer::Body;
use crate::jsonrpc::{Json, Object, Request, encode_notification, encode_result};
use crate::protocol::header::LAST_EVENT_ID;
use crate::protocol::{Change, Generation, Version, meta, method};
use crate::sse;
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
    Listen { changes: Vec<Change>, params: Box<Object>, farewell: Body },
    /// A legacy session's GET stream.
    Get { stream: u64, is_resumed: bool },
    /// The rest of a legacy call's stream, until another reader takes over.
    Resumed { last_seq: u64 },
    /// The stream of an HTTP+SSE session.
    Channel,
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

fn parse_cursor(id: &[u8]) -> Option<(u64, u64)> {
    let (stream, seq) = str::from_utf8(id).ok()?.split_once('-')?;
    Some((u64::from_str_radix(stream, 16).ok()?, seq.parse().ok()?))
}

impl Exchange {
    pub(super) fn open_listen(&mut self, request: &Request) -> Checked {
        if !self.accept.stream {
            return Err(not_acceptable(sse::MEDIA_TYPE));
        }
        let Some(filter) = request.params.object("notifications") else {
            let said = Said::Error(CallError::invalid_params("notifications must be an object"));
            return self.said(Message { key: CallKey(0), said });
        };
        let is_asked =
            |change: &Change| filter.get(change.filter()).is_some_and(|flag| flag.as_str() == "true");
        let changes = self.server.0.constant.changes.iter().copied().filter(is_asked).collect();
        let name = Object::builder().raw(meta::SUBSCRIPTION_ID, request.id.as_json()).finish();
        let params = Object::builder().raw(meta::KEY, name.as_json()).finish();
        let farewell = encode_result(&request.id, &params, &[&self.server.0.constant.defaults[0].1]);
        self.prepare(Kind::Listen { changes, params: Box::new(params), farewell })?;
        self.ask(StoreOp::Listen { after: None }, Then::Follow);
        Ok(())
    }

    /// Opens the GET stream of the session whose own stream has the number `own`, or resumes a call's.
    pub(super) fn open_get_stream(&mut self, own: u64) -> Checked {
        let given = self.head.headers.get(LAST_EVENT_ID).filter(|id| !id.is_empty());
        let place = given.map(|id| parse_cursor(id.as_bytes()));
        if place == Some(None) {
            return Self::require(&StoreReply::NoSuchEvent);
        }
        match (place.flatten(), &mut self.membership) {
            (Some((stream, after)), Some(membership)) if stream != own => {
                membership.addresses.push(Address::Reader(stream));
                let session = membership.id;
                self.prepare(Kind::Resumed { last_seq: after })?;
                self.ask(StoreOp::Resume { session, stream, after }, Then::Follow);
            }
            (place, _) => {
                self.prepare(Kind::Get { stream: own, is_resumed: place.is_some() })?;
                self.ask(StoreOp::Listen { after: place.map(|(_, seq)| seq) }, Then::TakeOver(own));
            }
        }
        Ok(())
    }

    pub(super) fn open_channel(&mut self) -> Checked {
        self.prepare(Kind::Channel)?;
        let create = self.mint(Generation::HttpSse, None);
        self.ask(create, Then::Prepared);
        if let Some(stream) = self.session().map(|(_, session)| session.stream) {
            self.subscribe(Address::Reader(stream), Then::Prepared);
        }
        self.ask(StoreOp::Listen { after: None }, Then::Follow);
        Ok(())
    }

    fn prepare(&mut self, kind: Kind) -> Checked {
        if self.is_draining {
            return Err(Refusal::unavailable("The server is shutting down"));
        }
        let permit = self.server.0.streams.take();
        let _permit = permit
            .ok_or_else(|| Refusal::unavailable("The server has too many streams (max_connections)"))?;
        let expiry = self.principal.as_ref().and_then(|principal| principal.expiry);
        let expiry = expiry.map(|expiry| self.now.monotonic + expiry.saturating_sub(self.now.wall));
        self.stage = Stage::Following(Box::new(Follow {
            kind,
            expiry,
            receipts: Vec::new(),
            unsent_broadcasts: 0,
            _permit,
        }));
        Ok(())
    }

    /// The store has subscribed the exchange, so from here on nothing can be missed.
    pub(super) fn begin_following(&mut self, reply: StoreReply) -> Checked {
        Self::require(&reply)?;
        if let StoreReply::Events { events, is_complete: true } = &reply
            && events.iter().all(|event| event.message.is_empty())
        {
            // This is how an event stream says "do not come back".
            self.response.empty(StatusCode::NO_CONTENT);
            return self.finish();
        }
        self.response.open_stream();
        self.timer = Some(self.now.monotonic + self.server.0.limits.keep_alive);
        let session = self.session().map(|(id, session)| (id, session.version));
        let Stage::Following(follow) = &mut self.stage else { return Ok(()) };
        match (&mut follow.kind, reply, session) {
            (Kind::Listen { changes, params, .. }, ..) => {
                let yes = Json::from(serde_json::Value::Bool(true));
                let granted = changes
                    .iter()
                    .fold(Object::builder(), |granted, change| granted.raw(change.filter(), &yes));
                let params =
                    params.without(|_| false).raw("notifications", granted.finish().as_json()).finish();
                self.response.event(
                    "message",
                    None,
                    &encode_notification(method::LISTEN_ACKNOWLEDGED, &params).into_bytes(),
                );
            }
            // A reference of only a query stays right under any prefix, and behind any proxy.
            (Kind::Channel, _, Some((id, _))) => {
                self.response.event(
                    "endpoint",
                    None,
                    format!("?{SESSION_PARAMETER}{}", id.to_hex()).as_bytes(),
                );
            }
            (
                &mut Kind::Get { stream, is_resumed },
                StoreReply::Changes { after, missed },
                Some((_, version)),
            ) => {
                if !is_resumed && version == Some(Version::V2025_11_25) {
                    self.response.prime(&cursor(stream, after), self.server.0.limits.retry);
                }
                for (seq, change) in (after + 1..).zip(missed) {
                    self.write_change(seq, change);
                }
            }
            (Kind::Resumed { last_seq }, StoreReply::Events { events, is_complete }, _) => {
                *last_seq = events.last().map_or(*last_seq, |event| event.seq);
                events.iter().for_each(|event| self.write_event(event));
                if is_complete {
                    return self.finish();
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn follow(&mut self, push: Push) -> Checked {
        let limits = self.server.0.limits;
        let is_too_far_behind = match push {
            Push::Change { seq, change } => self.write_change(seq, change) > limits.max_unsent_broadcasts,
            Push::Event(_) if self.response.unsent() > limits.max_unsent_answers => true,
            Push::Event(event) => return self.relay(&event),
            Push::Lagged => true,
            Push::Displaced | Push::SessionEnded => return self.stop_following(),
            _ => false,
        };
        if !is_too_far_behind {
            return Ok(());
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
        Ok(())
    }

    /// Returns how many bytes of broadcasts are now unsent.
    fn write_change(&mut self, seq: u64, change: Change) -> usize {
        let Stage::Following(follow) = &mut self.stage else { return 0 };
        let message = |params| encode_notification(change.method(), params).into_bytes();
        let none = Object::default();
        let (id, message): (_, Bytes) = match &follow.kind {
            Kind::Listen { changes, params, .. } if changes.contains(&change) => (None, message(params)),
            Kind::Get { stream, .. } => (Some(cursor(*stream, seq)), message(&none)),
            Kind::Channel => (None, message(&none)),
            _ => return follow.unsent_broadcasts,
        };
        self.response.event("message", id.as_deref(), &message);
        follow.unsent_broadcasts += message.len();
        follow.unsent_broadcasts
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
    }

    /// Ends the stream by the server's own wish.
    pub(super) fn stop_following(&mut self) -> Checked {
        if self.response.is_held() {
            return Err(Refusal::unavailable("The stream could not be opened"));
        }
        if let Stage::Following(follow) = &mut self.stage
            && let Kind::Listen { farewell, .. } = &mut follow.kind
        {
            self.response.event("message", None, &std::mem::take(farewell).into_bytes());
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
