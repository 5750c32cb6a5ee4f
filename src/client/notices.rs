//! Messages that want no answer: responses to the server, cancellations and the closing DELETE.

use std::collections::VecDeque;
use std::sync::Arc;

use super::wire::{Heard, Link, Outgoing, Purpose};
use super::{CallId, Client, Timer};
use crate::jsonrpc::{Id, Object, RpcError, encode_response};

/// A server decides how many requests it makes, so it must not decide how many connections that opens.
const MAX_IN_FLIGHT: usize = 32;

#[derive(Default)]
pub(super) struct Notices {
    in_flight: usize,
    waiting: VecDeque<Box<Outgoing>>,
    /// Of those that wait. `Limits::max_message` bounds it.
    size: usize,
}

impl Notices {
    pub(super) fn is_empty(&self) -> bool {
        self.in_flight == 0
    }
}

fn size(notice: &Outgoing) -> usize {
    size_of::<Outgoing>() + notice.body_len()
}

impl Client {
    /// An answer for a `call` has that call's own headers, which may be what lets it in.
    pub(super) fn respond(
        &mut self,
        id: &Id,
        outcome: Result<&Object, &RpcError>,
        link: &Arc<Link>,
        call: Option<CallId>,
    ) {
        // A stream that was opened during the handshake lacks what has been learnt since.
        let link = self.session.link().filter(|current| current.epoch == link.epoch).unwrap_or(link);
        let mut answer = Outgoing::post(link, encode_response(id, outcome));
        answer.call_headers = call.and_then(|call| self.calls.get(&call)?.options.headers.clone());
        self.send_notice(answer);
    }

    pub(super) fn has_room_for(&self, notice: &Outgoing) -> bool {
        self.notices.in_flight < MAX_IN_FLIGHT || self.notices.size + size(notice) <= self.limits.max_message
    }

    pub(super) fn send_notice(&mut self, notice: Box<Outgoing>) {
        if self.notices.in_flight < MAX_IN_FLIGHT {
            self.send_notice_now(notice);
        } else if self.has_room_for(&notice) {
            self.notices.size += size(&notice);
            self.notices.waiting.push_back(notice);
        } else {
            tracing::warn!("a message to the server is dropped, since it has not taken the earlier ones");
        }
    }

    pub(super) fn send_notice_now(&mut self, notice: Box<Outgoing>) {
        let id = self.next_id();
        if self.stdio.is_some() {
            return self.send(Purpose::Notice(id), notice);
        }
        self.notices.in_flight += 1;
        self.timers.set(Timer::Notice(id), self.now.monotonic + self.limits.timeout);
        self.send(Purpose::Notice(id), notice);
    }

    pub(super) fn notice_heard(&mut self, id: u64, heard: &Heard) {
        match heard {
            Heard::Answer(Err(failure)) => {
                tracing::debug!(cause = %failure.kind, "the server did not take a message")
            }
            Heard::Opened { .. } => {}
            _ => return,
        }
        self.timers.clear(Timer::Notice(id));
        self.notice_ended(id);
    }

    pub(super) fn notice_ended(&mut self, id: u64) {
        self.wire.release(Purpose::Notice(id), self.now);
        self.notices.in_flight -= 1;
        if let Some(next) = self.notices.waiting.pop_front() {
            self.notices.size -= size(&next);
            self.send_notice_now(next);
        }
        self.close_if_quiet();
    }
}
