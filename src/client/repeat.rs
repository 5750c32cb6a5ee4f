//! What follows when a call's request brings no result.
//!
//! A request that may have run is never sent again, unless its method only reads or the user allows it. One
//! that provably did not run is sent again once.

use std::mem::replace;
use std::sync::Arc;

use super::wire::{Failure, Nature};
use super::{CallId, Client, ErrorKind};
use crate::jsonrpc::code;
use crate::protocol::{Generation, method};

impl Client {
    pub(super) fn attempt_failed(&mut self, id: CallId, failure: Failure) {
        let Some(call) = self.calls.get_mut(&id) else { return };
        let Some(attempt) = call.attempt() else { return };
        let (link, is_accepted) = (Arc::clone(&attempt.link), attempt.is_accepted);
        let is_resuming = attempt.resumption.is_some();
        let is_current = self.session.owns(&link);
        let wants_headers =
            failure.status() == 400 && failure.has_code(code::HEADER_MISMATCH) && !call.repeats.for_headers;
        match (link.generation, failure.nature) {
            (_, Nature::Answered) => {}
            (Generation::HttpSse, Nature::Accepted | Nature::Cut) if is_accepted && is_current => return,
            (Generation::Legacy, nature) if is_resuming || nature == Nature::Cut => {
                return self.resume_later(id, failure);
            }
            (_, Nature::Cut) => return self.answer_lost(id, failure),
            (_, Nature::SessionLost) => {
                let may_repeat = !replace(&mut call.repeats.for_lost_session, true);
                if is_current {
                    tracing::debug!(cause = %failure.kind, "the session is lost");
                    self.lose_session();
                    self.fail_on_channel(&link, &failure.kind, |attempt| attempt.is_accepted);
                }
                return if may_repeat {
                    self.dispatch(id)
                } else {
                    self.finish(id, Err(failure.into_error()))
                };
            }
            (Generation::Modern, _) if wants_headers && call.method == method::CALL_TOOL => {
                call.repeats.for_headers = true;
                return self.await_tool_headers(id, failure.into_error());
            }
            _ => {}
        }
        if is_current
            && link.generation != Generation::HttpSse
            && has_changed(&failure, link.session_id.is_some())
        {
            tracing::debug!(cause = %failure.kind, "the server may speak another generation now");
            self.lose_session();
        }
        self.finish(id, Err(failure.into_error()));
    }

    /// The request may have run, and its answer will never come.
    pub(super) fn answer_lost(&mut self, id: CallId, failure: Failure) {
        let Some(call) = self.calls.get_mut(&id) else { return };
        let is_harmless = call.options.is_safe_to_repeat || method::only_reads(&call.method);
        if is_harmless && !replace(&mut call.repeats.for_lost_answer, true) {
            self.dispatch(id);
        } else {
            self.finish(id, Err(failure.into_error()));
        }
    }

    /// Like `answer_lost`, for an answer that was due on a stream that broke.
    pub(super) fn stream_lost(&mut self, id: CallId, kind: ErrorKind) {
        self.answer_lost(id, *Failure::new(kind, Nature::Cut));
    }
}

/// A server that knows no sessions has no other way to show that it has replaced one that did, or another.
fn has_changed(failure: &Failure, had_session: bool) -> bool {
    let is_unanswered = matches!(failure.nature, Nature::Refused { has_own_id: false, .. });
    failure.has_code(code::UNSUPPORTED_VERSION)
        || !had_session && is_unanswered && matches!(failure.status(), 400 | 405)
}
