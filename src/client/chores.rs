//! The client's own requests about single resources, of which there may be thousands at once. They take turns, since
//! each needs a connection.

use std::collections::VecDeque;
use std::sync::Arc;

use super::calls::{Call, Goal, State};
use super::session::Session;
use super::wire::Link;
use super::{CallId, Client, ErrorKind, Timer};
use crate::protocol::method;

const MAX_RUNNING: usize = 32;

#[derive(Default)]
pub(super) struct Chores {
    pub running: usize,
    /// Their clocks stand still. Some may have ended, or been sent, meanwhile.
    waiting: VecDeque<CallId>,
}

impl Goal {
    pub(super) fn is_chore(self) -> bool {
        matches!(self, Self::Subscribe(_) | Self::Restore)
    }
}

impl Client {
    pub(super) fn take_turn(&mut self, id: CallId, link: Arc<Link>) {
        if self.chores.running < MAX_RUNNING {
            self.chores.running += 1;
            self.start_clock_anew(id);
            self.post(id, link);
        } else {
            self.timers.clear(Timer::Call(id));
            self.chores.waiting.push_back(id);
        }
    }

    /// This comes after an input has had all its effects, so none is sent that the same input gives up.
    pub(super) fn start_chores(&mut self) {
        while let Some(id) = self.chores.waiting.pop_front_if(|_| self.chores.running < MAX_RUNNING) {
            match (self.queued(id), &self.session) {
                (None, _) => {}
                (Some(_), Session::Ready(_)) => self.dispatch(id),
                // The next session takes it up, like any call that is queued.
                (Some(_), _) => self.start_clock_anew(id),
            }
        }
    }

    /// What waits for its turn would come after this request of the user's about the same resource.
    pub(super) fn drop_chores_that_undo(&mut self, users: &Call) {
        if [method::SUBSCRIBE, method::UNSUBSCRIBE].contains(&&*users.method) {
            let undoes = |chore: &Call| {
                chore.goal == Goal::Restore && chore.params.text("uri") == users.params.text("uri")
            };
            let undoing = self.chores.waiting.iter().filter(|&&id| self.queued(id).is_some_and(undoes));
            for id in Vec::from_iter(undoing.copied()) {
                self.give_up(id, ErrorKind::Cancelled);
            }
        }
    }

    fn queued(&self, id: CallId) -> Option<&Call> {
        self.calls.get(&id).map(Box::as_ref).filter(|call| matches!(call.state, State::Queued))
    }
}
