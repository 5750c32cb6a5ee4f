//! What differs between the generations: how a call is posted and withdrawn, and where answers come from.

mod backoff;
mod http_sse;
mod listener;
mod modern;
mod resume;

use std::sync::Arc;

pub(super) use self::listener::Listener;
pub(super) use self::modern::Modern;
pub(super) use self::resume::Resumption;
use super::calls::{Attempt, State};
use super::wire::{Answer, Heard, Link, Outgoing, Purpose};
use super::{CallId, Client, ErrorKind};
use crate::jsonrpc::{Json, Object, encode_notification, encode_request};
use crate::protocol::{Generation, meta, method};

impl Client {
    /// Starts an attempt at a call.
    pub(super) fn post(&mut self, call_id: CallId, link: Arc<Link>) {
        let id = self.next_id();
        let Some(call) = self.calls.get_mut(&call_id) else { return };
        let mut own_meta = call.meta.as_deref().cloned().unwrap_or_default();
        if call.options.wants_progress {
            own_meta = own_meta.to_builder().raw(meta::PROGRESS_TOKEN, &Json::from(id)).finish();
        }
        let mut outgoing = match link.generation {
            Generation::Modern => self.modern.post(&link, id, &call.method, &call.params, &own_meta),
            _ => Outgoing::post(&link, encode_request(id, &call.method, &call.params, &[&own_meta])),
        };
        outgoing.request_id = Some(id);
        outgoing.owner = call.owner(call_id);
        outgoing.call_headers = call.options.headers.clone();
        call.state =
            State::Sent(Attempt { id, link, is_accepted: false, is_listening: false, resumption: None });
        self.attempts.insert(id, call_id);
        self.wire.send(Purpose::Call(call_id), outgoing, self.now);
    }

    /// Tells an older server that a call is no longer wanted. A modern one sees its stream close.
    pub(super) fn withdraw(&mut self, id: CallId, reason: &ErrorKind) {
        let Some(call) = self.calls.get(&id) else { return };
        let State::Sent(attempt) = &call.state else { return };
        if attempt.link.generation != Generation::Modern {
            let params = Object::builder().raw("requestId", &Json::from(attempt.id));
            let body =
                encode_notification(method::CANCELLED, &params.text("reason", &reason.to_string()).finish());
            let mut outgoing = Outgoing::post(&attempt.link, body);
            outgoing.call_headers = call.options.headers.clone();
            self.send_notice(outgoing);
        }
    }

    /// Hears a call's own exchange.
    pub(super) fn call_heard(&mut self, id: CallId, heard: Heard) {
        match heard {
            Heard::Answer(Ok(result)) => self.finish(id, Ok(result)),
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
            self.finish(id, answer.map_err(|failure| failure.into_error()));
        }
    }
}
