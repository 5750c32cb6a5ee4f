//! Runs the user's code: waits for what blocks without blocking, and keeps a panic to itself.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use crate::host::Host;
use crate::sync::lock;
use crate::text::Printable;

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

/// Runs the user's code. The text of a panic goes to the log, and never to a peer.
pub(crate) fn caught<T>(code: impl FnOnce() -> T) -> Option<T> {
    let log = |panic: &Box<dyn std::any::Any + Send>| {
        let text =
            panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
        tracing::error!(panic = %Printable(text.unwrap_or_default()), "a handler panicked");
    };
    catch_unwind(AssertUnwindSafe(code)).inspect_err(log).ok()
}
