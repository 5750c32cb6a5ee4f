//! What a handler has said and its job has yet to pass on.

use std::sync::Mutex;
use std::task::{Poll, Waker};

use crate::server::Message;
use crate::sync::lock;

/// A handler waits once this many bytes are waiting. Until then its messages gather, to leave in one write.
const ROOM: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Outbox(Mutex<State>);

#[derive(Default)]
struct State {
    messages: Vec<Message>,
    size: usize,
    job: Option<Waker>,
    /// Those that wait for room or for the end.
    waiting: Vec<Waker>,
    is_closed: bool,
}

impl State {
    fn wait(&mut self, waker: &Waker) -> Poll<()> {
        if !self.waiting.iter().any(|known| known.will_wake(waker)) {
            self.waiting.push(waker.clone());
        }
        Poll::Pending
    }
}

impl Outbox {
    pub(super) fn poll_send(&self, message: &mut Option<Message>, waker: &Waker) -> Poll<()> {
        let mut state = lock(&self.0);
        if state.size >= ROOM && !state.is_closed {
            return state.wait(waker);
        }
        if let Some(message) = message.take().filter(|_| !state.is_closed) {
            state.size += message.size();
            state.messages.push(message);
        }
        // On the job's own task, the job looks as soon as the handler yields.
        let job = state.job.take_if(|job| !job.will_wake(waker));
        drop(state);
        job.into_iter().for_each(Waker::wake);
        Poll::Ready(())
    }

    pub(super) fn poll_closed(&self, waker: &Waker) -> Poll<()> {
        let mut state = lock(&self.0);
        if state.is_closed { Poll::Ready(()) } else { state.wait(waker) }
    }

    pub(super) fn is_closed(&self) -> bool {
        lock(&self.0).is_closed
    }

    /// Takes what is waiting. `job` is woken by the next message; without one, no more are accepted.
    pub(super) fn take(&self, job: Option<&Waker>) -> Vec<Message> {
        let mut state = lock(&self.0);
        state.is_closed |= job.is_none();
        if state.job.as_ref().zip(job).is_none_or(|(known, job)| !known.will_wake(job)) {
            state.job = job.cloned();
        }
        let was_full = std::mem::take(&mut state.size) >= ROOM;
        let waiting =
            if was_full || state.is_closed { std::mem::take(&mut state.waiting) } else { Vec::new() };
        let messages = std::mem::take(&mut state.messages);
        drop(state);
        waiting.into_iter().for_each(Waker::wake);
        messages
    }
}
