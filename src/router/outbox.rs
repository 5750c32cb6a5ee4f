//! What a handler has said and its job has yet to pass on.

use std::sync::Mutex;
use std::task::{Poll, Waker};

use crate::server::Message;
use crate::sync::{Ticket, Waiters, lock};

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
    waiting: Waiters,
    phase: Phase,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Open,
    /// The call is cancelled, and its handler has one more turn. If sending did not wait, it could work on to its end.
    LastTurn,
    Closed,
}

/// One wait for room or for the end.
pub(super) struct Wait<'a> {
    outbox: &'a Outbox,
    ticket: Ticket,
}

impl Outbox {
    pub(super) fn wait(&self) -> Wait<'_> {
        Wait { outbox: self, ticket: None }
    }

    pub(super) fn is_closed(&self) -> bool {
        lock(&self.0).phase != Phase::Open
    }

    /// Takes what is waiting. `job` is woken by the next message.
    pub(super) fn take(&self, job: &Waker) -> Vec<Message> {
        self.enter(Phase::Open, Some(job))
    }

    pub(super) fn begin_last_turn(&self) {
        self.enter(Phase::LastTurn, None);
    }

    /// Takes what is waiting, and accepts no more.
    pub(super) fn close(&self) -> Vec<Message> {
        self.enter(Phase::Closed, None)
    }

    fn enter(&self, phase: Phase, job: Option<&Waker>) -> Vec<Message> {
        let mut state = lock(&self.0);
        state.phase = phase;
        if state.job.as_ref().zip(job).is_none_or(|(known, job)| !known.will_wake(job)) {
            state.job = job.cloned();
        }
        let was_full = std::mem::take(&mut state.size) >= ROOM;
        let waiting = if was_full || phase != Phase::Open { state.waiting.wakers() } else { Vec::new() };
        let messages = std::mem::take(&mut state.messages);
        drop(state);
        waiting.into_iter().for_each(Waker::wake);
        messages
    }
}

impl Wait<'_> {
    pub(super) fn poll_send(&mut self, message: &mut Option<Message>, waker: &Waker) -> Poll<()> {
        let mut state = lock(&self.outbox.0);
        if state.size >= ROOM || state.phase == Phase::LastTurn {
            state.waiting.wait(&mut self.ticket, waker);
            return Poll::Pending;
        }
        if let Some(message) = message.take().filter(|_| state.phase == Phase::Open) {
            state.size += message.size();
            state.messages.push(message);
        }
        // On the job's own task, the job looks as soon as the handler yields.
        let job = state.job.take_if(|job| !job.will_wake(waker));
        drop(state);
        job.into_iter().for_each(Waker::wake);
        Poll::Ready(())
    }

    pub(super) fn poll_closed(&mut self, waker: &Waker) -> Poll<()> {
        let mut state = lock(&self.outbox.0);
        if state.phase != Phase::Open {
            return Poll::Ready(());
        }
        state.waiting.wait(&mut self.ticket, waker);
        Poll::Pending
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        self.ticket.into_iter().for_each(|ticket| lock(&self.outbox.0).waiting.leave(ticket));
    }
}
