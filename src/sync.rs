//! Locks and wakers.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Waker;

use rustc_hash::FxHashMap;

/// No user's code runs under this crate's locks, so a panic elsewhere leaves their data sound.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Those who wait for one thing. Each has a [`Ticket`] to leave by, so that none is kept after it has given up.
#[derive(Debug, Default)]
pub(crate) struct Waiters {
    last_ticket: u64,
    wakers: FxHashMap<u64, Waker>,
}

/// `None` until its holder has had to wait.
pub(crate) type Ticket = Option<u64>;

impl Waiters {
    pub(crate) fn wait(&mut self, ticket: &mut Ticket, waker: &Waker) {
        self.last_ticket += 1;
        self.wakers.insert(*ticket.get_or_insert(self.last_ticket), waker.clone());
    }

    pub(crate) fn leave(&mut self, ticket: u64) {
        self.wakers.remove(&ticket);
    }

    /// To be woken once the lock is free.
    pub(crate) fn wakers(&self) -> Vec<Waker> {
        self.wakers.values().cloned().collect()
    }
}
