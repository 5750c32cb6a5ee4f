//! What differs between the generations: how a call is posted and withdrawn, and where answers come from.

mod backoff;
mod http_sse;
mod listener;
mod modern;
mod resume;
mod stdio;

use std::sync::Arc;

pub(super) use self::backoff::Backoff;
pub(super) use self::listener::Listener;
pub(super) use self::modern::Modern;
pub(super) use self::resume::Resumption;
pub(super) use self::stdio::Stdio;
use super::calls::{Attempt, Goal, State};
use super::wire::{Answer, Heard, Link, Outgoing, Purpose};
use super::{CallId, Client, ErrorKind};
use crate::jsonrpc::{Json, Object, encode_notification, encode_request};
use crate::protocol::{Generation, Version, header, meta, method, revision};

impl Client {
    pub(super) fn send(&mut self, purpose: Purpose, outgoing: Box<Outgoing>) {
        if self.stdio.is_some() {
            self.write_line(outgoing);
        } else if let Some(outgoing) = self.authorize(purpose, outgoing) {
            self.wire.send(purpose, outgoing, self.now);
        }
    }

    /// Starts an attempt at a call.
    pub(super) fn post(&mut self, call_id: CallId, link: Arc<Link>) {
        let id = self.next_id();
        let Some(call) = self.calls.get_mut(&call_id) else { return };
        let mut own_meta = call.meta.as_deref().cloned().unwrap_or_default();
        if call.goal == Goal::Notification {
            let meta = Some(own_meta).filter(|meta| !meta.is_empty());
            let params = meta
                .iter()
                .fold(call.params.to_builder(), |params, meta| params.raw(meta::KEY, meta.as_json()));
            let mut outgoing = Outgoing::post(&link, encode_notification(&call.method, &params.finish()));
            outgoing.call_headers = call.options.headers.clone();
            if link.generation == Generation::Modern {
                outgoing.protocol_headers.push((header::METHOD, header::encode_value(&call.method)));
            }
            if !self.has_room_for(&outgoing) {
                return self.give_up(call_id, ErrorKind::Backlog(self.limits.max_message));
            }
            self.send_notice(outgoing);
            return self.finish_unsent(call_id, Object::default());
        }
        if call.options.wants_progress {
            own_meta = own_meta.to_builder().raw(meta::PROGRESS_TOKEN, &Json::from(id)).finish();
        }
        let mut outgoing = match link.generation {
            Generation::Modern => self.modern.post(&link, id, &call.method, &call.params, &own_meta),
            _ => {
                let params = revision::fit_params(
                    &call.method,
                    call.params.clone(),
                    link.version.unwrap_or(Version::NEWEST_LEGACY),
                );
                Outgoing::post(&link, encode_request(id, &call.method, &params, &[&own_meta]))
            }
        };
        outgoing.request_id = Some(id);
        outgoing.owner = call.owner(call_id);
        outgoing.call_headers = call.options.headers.clone();
        call.cache_epoch = self.cache.epoch;
        call.state =
            State::Sent(Attempt { id, link, is_accepted: false, is_listening: false, resumption: None });
        self.attempts.insert(id, call_id);
        self.send(Purpose::Call(call_id), outgoing);
    }

    /// Tells the server that a call is no longer wanted. Over HTTP, a modern one sees its stream close instead.
    pub(super) fn withdraw(&mut self, id: CallId, reason: &ErrorKind) {
        let Some(call) = self.calls.get(&id) else { return };
        let State::Sent(attempt) = &call.state else { return };
        if self.is_unsent(id) {
            return;
        }
        if attempt.link.generation != Generation::Modern || self.stdio.is_some() {
            let params = Object::builder().raw("requestId", &Json::from(attempt.id));
            let body =
                encode_notification(method::CANCELLED, &params.text("reason", &reason.to_string()).finish());
            let mut outgoing = Outgoing::post(&attempt.link, body);
            outgoing.call_headers = call.options.headers.clone();
            self.send_notice(outgoing);
        }
    }

    /// Whether a call's request has been refused or held back, and waits for a token.
    pub(super) fn is_unsent(&self, id: CallId) -> bool {
        self.wire.aside.get(&Purpose::Call(id)).is_some_and(|request| request.body_len() > 0)
    }

    /// Hears a call's own exchange.
    pub(super) fn call_heard(&mut self, id: CallId, heard: Heard) {
        match heard {
            Heard::Answer(Ok(result)) => self.result_came(id, result),
            Heard::Answer(Err(failure)) => self.attempt_failed(id, *failure),
            Heard::Opened { .. } => {
                if let Some(attempt) = self.calls.get_mut(&id).and_then(|call| call.attempt()) {
                    attempt.is_accepted = true;
                }
            }
            _ => {}
        }
    }

    /// Takes an answer that came on a stream of the whole session.
    fn relay(&mut self, request_id: u64, answer: Answer) {
        let Some(&id) = self.attempts.get(&request_id) else { return };
        let attempt = self.calls.get_mut(&id).and_then(|call| call.attempt());
        if attempt.is_some_and(|attempt| self.session.owns(&attempt.link)) {
            match answer {
                Ok(result) => self.result_came(id, result),
                Err(failure) => self.finish(id, Err(failure.into_error())),
            }
        }
    }
}
