//! The client's own requests about single resources, of which there may be thousands at once. They take turns, since
//! each needs a connection.

use std::collections::VecDeque;

use super::calls::{Goal, State};
use super::session::Session;
use super::{CallId, Client};

const MAX_RUNNING: usize = 32;

#[derive(Default)]
pub(super) struct Chores {
    pub running: usize,
    /// Some may have ended, or been sent, meanwhile.
    pub waiting: VecDeque<CallId>,
}

impl Chores {
    pub(super) fn is_busy(&self) -> bool {
        self.running >= MAX_RUNNING
    }
}

impl Goal {
    pub(super) fn is_chore(self) -> bool {
        matches!(self, Self::Subscribe(_) | Self::Restore)
    }
}

impl Client {
    /// This comes after an input has had all its effects, so none is sent that the same input gives up.
    pub(super) fn start_chores(&mut self) {
        while let Some(id) = self.chores.waiting.pop_front_if(|_| self.chores.running < MAX_RUNNING) {
            // The next session takes up all calls that are queued.
            if matches!(self.session, Session::Ready(_))
                && self.calls.get(&id).is_some_and(|call| matches!(call.state, State::Queued))
            {
                self.dispatch(id);
            }
        }
    }
}
