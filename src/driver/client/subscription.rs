//! The changes that a subscription has heard of, for the user to take at their own pace.

use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};

use super::backlog::Backlog;
use super::shared::Shared;
use super::{Cancel, Options};
use crate::client::{CallId, Error, ErrorKind, Outcome};
use crate::model::Filter;
use crate::protocol::Change;

/// A subscription to a server's changes. It connects again by itself. Dropping it ends it, and it does not keep
/// the client open.
pub struct Subscription {
    shared: Arc<Shared>,
    id: CallId,
    cancel: Option<Cancel>,
}

/// What a [`Subscription`] has to tell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Update {
    /// This has changed.
    Changed(Change),
    /// Anything may have changed unheard, since the connection was lost or too many updates were waiting. It is
    /// listening again, so what is fetched from now on is current.
    Missed,
}

#[derive(Default)]
pub(super) struct Feed {
    /// `None` until it is first in place.
    pub granted: Option<Filter>,
    pub updates: Backlog<Update>,
    pub has_ended: bool,
    pub error: Option<Error>,
    pub waker: Option<Waker>,
}

impl Subscription {
    pub(super) async fn start(
        shared: &Arc<Shared>,
        filter: &Filter,
        options: &Options,
    ) -> Result<Self, Error> {
        if options.cancel.as_ref().is_some_and(|cancel| cancel.watch().is_none()) {
            return Err(Error::new(ErrorKind::Cancelled, Outcome::NotRun));
        }
        let id = shared.update(|state, now| {
            let id = state.machine.subscribe(filter, options.call.clone(), now);
            state.feeds.insert(id, Feed::default());
            id
        });
        let subscription = Self { shared: Arc::clone(shared), id, cancel: options.cancel.clone() };
        let is_in_place =
            |feed: &mut Feed| feed.granted.as_ref().map(|_| Ok(())).or_else(|| feed.error.take().map(Err));
        subscription.wait(is_in_place).await.map(|()| subscription)
    }

    /// What the server has promised to announce, of all that was asked for.
    pub fn granted(&self) -> Vec<Change> {
        let state = self.shared.lock();
        state
            .feeds
            .get(&self.id)
            .into_iter()
            .flat_map(|feed| &feed.granted)
            .flat_map(Filter::changes)
            .collect()
    }

    /// Waits for the next update. An error is the server's refusal to go on. `None` follows it, and also a
    /// cancellation or the client's close.
    pub async fn next(&mut self) -> Option<Result<Update, Error>> {
        self.wait(|feed| {
            let missed = (std::mem::take(&mut feed.updates.missed) > 0).then_some(Update::Missed);
            let is_news = |error: &Error| !matches!(error.kind(), ErrorKind::Closed | ErrorKind::Cancelled);
            let next = missed
                .or_else(|| feed.updates.pop())
                .map(Ok)
                .or_else(|| feed.error.take().filter(is_news).map(Err));
            (next.is_some() || feed.has_ended).then_some(next)
        })
        .await
    }

    async fn wait<T>(&self, mut take: impl FnMut(&mut Feed) -> Option<T>) -> T {
        let mut watch = self.cancel.as_ref().map(Cancel::watch);
        poll_fn(|cx| {
            if watch
                .as_mut()
                .is_some_and(|watch| watch.as_mut().is_none_or(|watch| watch.is_thrown(cx.waker())))
            {
                self.shared.update(|state, now| state.machine.cancel(self.id, now));
            }
            let mut state = self.shared.lock();
            let feed = state.feeds.entry(self.id).or_default();
            feed.waker = Some(cx.waker().clone());
            take(feed).map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.shared.update(|state, now| {
            state.feeds.remove(&self.id);
            state.machine.cancel(self.id, now);
        });
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Subscription").finish_non_exhaustive()
    }
}
