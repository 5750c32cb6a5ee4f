//! Tells every task of a service when it shuts down.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use crate::server::Shutdown;
use crate::sync::{Ticket, Waiters, lock};

#[derive(Default)]
pub(super) struct Lifecycle {
    /// 0 while it runs, and then one more than the phase.
    phase: AtomicU8,
    watchers: Mutex<Waiters>,
}

impl Lifecycle {
    pub(super) fn phase(&self) -> Option<Shutdown> {
        [None, Some(Shutdown::Draining), Some(Shutdown::Drained), Some(Shutdown::Now)]
            [usize::from(self.phase.load(Ordering::SeqCst))]
    }

    pub(super) fn enter(&self, phase: Shutdown) {
        self.phase.fetch_max(phase as u8 + 1, Ordering::SeqCst);
        let watchers = lock(&self.watchers).wakers();
        watchers.into_iter().for_each(Waker::wake);
    }

    pub(super) fn watch(self: &Arc<Self>) -> Watch {
        Watch { lifecycle: Arc::clone(self), ticket: None, waker: None }
    }
}

/// One task's interest in the lifecycle. It takes the lock only when its waker changes.
pub(super) struct Watch {
    lifecycle: Arc<Lifecycle>,
    ticket: Ticket,
    waker: Option<Waker>,
}

impl Watch {
    /// The phase. `waker` is woken at each later one.
    pub(super) fn phase(&mut self, waker: &Waker) -> Option<Shutdown> {
        if !self.waker.as_ref().is_some_and(|known| known.will_wake(waker)) {
            lock(&self.lifecycle.watchers).wait(&mut self.ticket, self.waker.insert(waker.clone()));
        }
        self.lifecycle.phase()
    }

    /// `None` as soon as the shutdown has begun.
    pub(super) async fn unless_stopping<T>(&mut self, future: impl Future<Output = T>) -> Option<T> {
        let mut future = pin!(future);
        poll_fn(|cx| {
            if self.phase(cx.waker()).is_some() {
                Poll::Ready(None)
            } else {
                future.as_mut().poll(cx).map(Some)
            }
        })
        .await
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.ticket.into_iter().for_each(|ticket| lock(&self.lifecycle.watchers).leave(ticket));
    }
}
