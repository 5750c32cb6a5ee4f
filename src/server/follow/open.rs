//! Opens a long-lived stream, once the store has made sure that it can miss nothing.

use http::StatusCode;

use crate::jsonrpc::{Request, encode_notification, encode_result};
use crate::model::{Filter, ListenParams};
use crate::protocol::header::LAST_EVENT_ID;
use crate::protocol::result::{listen_end, listen_name};
use crate::protocol::{Change, Generation, Version, method};
use crate::server::exchange::Stage;
use crate::server::pipeline::Then;
use crate::server::refusal::{Checked, Refusal};
use crate::server::stages::accept::not_acceptable;
use crate::server::stages::route::{Route, SESSION_PARAMETER};
use crate::server::store::{Address, StoreOp, StoreReply, Topic};
use crate::server::{CallError, CallKey, Exchange, Message, call::Said};
use crate::sse;

use super::{Follow, Kind, Listen, cursor};

fn parse_cursor(id: &[u8]) -> Option<(u64, u64)> {
    let (stream, seq) = str::from_utf8(id).ok()?.split_once('-')?;
    Some((u64::from_str_radix(stream, 16).ok()?, seq.parse().ok()?))
}

impl Exchange {
    pub(in crate::server) fn open_listen(&mut self, request: &Request) -> Checked {
        if !self.accept.stream {
            return Err(not_acceptable(sse::MEDIA_TYPE));
        }
        match self.grant(request) {
            Ok(listen) => self.prepare(Kind::Listen(Box::new(listen)))?,
            Err(error) => return self.said(Message { key: CallKey(0), said: Said::Error(error) }),
        }
        self.ask(StoreOp::Listen { after: None }, Then::Follow);
        Ok(())
    }

    /// Grants as much of what a listener asks for as the capabilities promise.
    fn grant(&self, request: &Request) -> Result<Listen, CallError> {
        let constant = &self.server.0.constant;
        let asked = ListenParams::of(&request.params);
        let asked = asked.map_err(|_| CallError::invalid_params("notifications must be a filter"))?.filter;
        self.check_subscriptions(asked.uris.as_ref().map_or(0, Vec::len))?;
        let granted: Filter =
            asked.changes().filter(|change| constant.capabilities.announces(change)).collect();
        let name = listen_name(&request.id);
        let acknowledged =
            name.to_builder().member("notifications", &granted).map_err(|_| CallError::internal())?;
        let mut farewell = vec![encode_result(&request.id, &listen_end(&request.id), &[])];
        if self.route == Route::Pipe {
            // There is no stream to close, so the specification has this stand for it.
            let params = name.to_builder().raw("requestId", request.id.as_json()).finish();
            farewell.push(encode_notification(method::CANCELLED, &params));
        }
        Ok(Listen {
            lists: granted.changes().filter(|change| Change::LISTS.contains(change)).collect(),
            topics: granted.uris.iter().flatten().map(|uri| Topic::of(uri)).collect(),
            acknowledgement: encode_notification(method::LISTEN_ACKNOWLEDGED, &acknowledged.finish()),
            farewell,
            name,
        })
    }

    /// Opens the GET stream of the session whose own stream has the number `own`, or resumes a call's.
    pub(in crate::server) fn open_get_stream(&mut self, own: u64) -> Checked {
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
                self.prepare(Kind::Get { stream: own, is_resumed: place.is_some(), passed: None })?;
                self.ask(StoreOp::Listen { after: place.map(|(_, seq)| seq) }, Then::TakeOver(own));
            }
        }
        Ok(())
    }

    pub(in crate::server) fn open_channel(&mut self) -> Checked {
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
        self.refuse_if_draining()?;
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
    pub(in crate::server) fn begin_following(&mut self, reply: StoreReply) -> Checked {
        Self::require(&reply)?;
        if let StoreReply::Events { events, is_complete: true } = &reply
            && events.iter().all(|event| event.message.is_empty())
        {
            // This is how an event stream says "do not come back".
            self.response.empty(StatusCode::NO_CONTENT);
            return self.finish();
        }
        self.open_stream();
        let session = self.session().map(|(id, session)| (id, session.version));
        let Stage::Following(follow) = &mut self.stage else { return Ok(()) };
        match (&mut follow.kind, reply, session) {
            (Kind::Listen(listen), ..) => {
                self.response.event(
                    "message",
                    None,
                    &std::mem::take(&mut listen.acknowledgement).into_bytes(),
                );
            }
            // A reference of only a query stays right under any prefix, and behind any proxy.
            (Kind::Channel, _, Some((id, _))) if self.route != Route::Pipe => {
                self.response.event(
                    "endpoint",
                    None,
                    format!("?{SESSION_PARAMETER}{}", id.to_hex()).as_bytes(),
                );
            }
            (
                &mut Kind::Get { stream, is_resumed, .. },
                StoreReply::Changes { after, missed },
                Some((_, version)),
            ) => {
                if !is_resumed && version == Some(Version::V2025_11_25) {
                    self.response.prime(&cursor(stream, after), self.server.0.limits.retry);
                }
                for (seq, change) in (after + 1..).zip(missed) {
                    // The client comes back for the rest.
                    if self.write_change(seq, &change) > self.server.0.limits.max_unsent_broadcasts {
                        return self.finish();
                    }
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
}
