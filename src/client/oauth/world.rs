//! Lets the flow be written from top to bottom, and still do no I/O.
//!
//! The flow is a future that no executor sees. It waits only by leaving a [`Need`] here, which the machine turns
//! into an output, and the machine polls it again when that has been met.

use std::future::poll_fn;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;

use super::flow::Held;
use crate::buffer::Body;
use crate::client::{Seen, Work};
use crate::host::BoxFuture;
use crate::sync::lock;

#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
pub(super) enum Need {
    Fetch(http::Request<Body>),
    Store(Work),
    /// Only for a caller who waits, and whose clock stops meanwhile.
    Person(Work),
}

pub(super) type Fetched = Result<http::Response<Bytes>, String>;

#[derive(Clone, Default)]
pub(super) struct World(Arc<Mutex<Shared>>);

#[derive(Default)]
pub(super) struct Shared {
    pub need: Option<Need>,
    /// What came of the need. For work, only that it has ended, or why it has not.
    pub met: Option<Fetched>,
    /// Since the Unix epoch.
    pub now: Duration,
    /// A refresh token is being spent, and what replaces it must not be lost.
    pub must_finish: bool,
    /// The grant in use.
    pub held: Option<Held>,
    /// What the flow has found that an observer would want to know.
    pub seen: Option<Seen>,
}

impl World {
    pub(super) fn shared(&self) -> MutexGuard<'_, Shared> {
        lock(&self.0)
    }

    pub(super) async fn meet(&self, need: Need) -> Fetched {
        self.shared().need = Some(need);
        poll_fn(|_| self.shared().met.take().map_or(Poll::Pending, Poll::Ready)).await
    }

    /// Has the host run the user's code, which may block.
    pub(super) async fn block<T: Send + 'static>(
        &self,
        need: fn(Work) -> Need,
        job: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Result<T, String> {
        self.run(need, |slot| Work::Blocking(Box::new(move || slot.fill(job())))).await
    }

    pub(super) async fn wait_for_person<T: Send + 'static>(
        &self,
        future: impl FnOnce() -> BoxFuture<io::Result<T>> + Send + 'static,
    ) -> Result<T, String> {
        self.run(Need::Person, |slot| Work::Async(Box::pin(async move { slot.fill(future().await) }))).await
    }

    async fn run<T>(&self, need: fn(Work) -> Need, work: impl FnOnce(Slot<T>) -> Work) -> Result<T, String> {
        let slot = Arc::default();
        self.meet(need(work(Slot(Arc::clone(&slot))))).await?;
        lock(&slot).take().unwrap_or_else(|| Err("it panicked, or was not run".to_owned()))
    }
}

struct Slot<T>(Arc<Mutex<Option<Result<T, String>>>>);

impl<T> Slot<T> {
    fn fill(self, outcome: io::Result<T>) {
        *lock(&self.0) = Some(outcome.map_err(|error| error.to_string()));
    }
}
