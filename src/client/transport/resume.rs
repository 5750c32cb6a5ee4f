//! Resumes the broken stream of a legacy call.

use http::Method;

use super::backoff::Backoff;
use crate::client::calls::State;
use crate::client::wire::{Failure, Nature, Outgoing, Purpose};
use crate::client::{CallId, Client, ErrorKind, Timer};

/// How often in a row the server may be out of reach before the call fails.
const MAX_UNREACHED: u8 = 3;

#[derive(Default)]
pub(in crate::client) struct Resumption {
    backoff: Backoff,
    unreached: u8,
}

impl Client {
    /// Follows the end of a legacy call's stream, or of a GET that was to resume it.
    pub(in crate::client) fn resume_later(&mut self, id: CallId, failure: Failure) {
        let Some(call) = self.calls.get_mut(&id) else { return };
        // Short enough for several tries before the call times out.
        let longest = self.limits.max_backoff.min(call.timeout() / 10);
        let Some(attempt) = call.attempt() else { return };
        let was_resuming = attempt.resumption.is_some();
        let resumption = attempt.resumption.get_or_insert_default();
        resumption.backoff.record(&failure.position);
        resumption.unreached = if failure.nature == Nature::Unsent { resumption.unreached + 1 } else { 0 };
        let may_work =
            matches!(failure.nature, Nature::Cut | Nature::Unsent) && resumption.unreached < MAX_UNREACHED;
        if may_work && resumption.backoff.cursor.is_some() {
            let pause = resumption.backoff.pause(
                self.limits.min_backoff,
                longest.max(self.limits.min_backoff),
                &mut self.rng,
            );
            self.timers.set(Timer::Resume(id), self.now.monotonic + pause);
        } else if was_resuming {
            self.stream_lost(id, ErrorKind::NotResumed(Box::new(failure.kind)));
        } else {
            self.answer_lost(id, failure);
        }
    }

    pub(in crate::client) fn resume(&mut self, id: CallId) {
        let Some(call) = self.calls.get(&id) else { return };
        let State::Sent(attempt) = &call.state else { return };
        let Some(resumption) = &attempt.resumption else { return };
        let mut outgoing = Outgoing::bare(&attempt.link, Method::GET);
        resumption.backoff.add_cursor(&mut outgoing);
        outgoing.request_id = Some(attempt.id);
        outgoing.owner = call.owner(id);
        outgoing.call_headers = call.options.headers.clone();
        self.send(Purpose::Call(id), outgoing);
    }
}
