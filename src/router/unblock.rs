//! Waits for blocking work without blocking.

use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use super::job::caught;
use crate::host::Host;
use crate::sync::lock;

struct Slot<T> {
    /// The inner `None` is work that panicked, or that the host never ran.
    outcome: Option<Option<T>>,
    waker: Option<Waker>,
}

/// Reports when it is dropped, so that it does even if the job never runs.
struct Reporter<T> {
    slot: Arc<Mutex<Slot<T>>>,
    value: Option<T>,
}

impl<T> Drop for Reporter<T> {
    fn drop(&mut self) {
        let mut slot = lock(&self.slot);
        slot.outcome = Some(self.value.take());
        let waker = slot.waker.take();
        drop(slot);
        waker.into_iter().for_each(Waker::wake);
    }
}

/// Has the host run `work`, unless the future has been dropped by then. `None` means that it failed.
pub(crate) fn unblock<T, W>(host: &dyn Host, work: W) -> impl Future<Output = Option<T>> + use<T, W>
where
    T: Send + 'static,
    W: FnOnce() -> T + Send + 'static,
{
    let slot = Arc::new(Mutex::new(Slot { outcome: None, waker: None }));
    let (reporter, span) = (Reporter { slot: Arc::clone(&slot), value: None }, tracing::Span::current());
    host.spawn_blocking(Box::new(move || {
        let mut reporter = reporter;
        if Arc::strong_count(&reporter.slot) > 1 {
            reporter.value = span.in_scope(|| caught(work));
        }
    }));
    poll_fn(move |cx| {
        let mut slot = lock(&slot);
        slot.outcome.take().map(Poll::Ready).unwrap_or_else(|| {
            slot.waker = Some(cx.waker().clone());
            Poll::Pending
        })
    })
}
