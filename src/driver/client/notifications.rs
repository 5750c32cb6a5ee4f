//! The server's notifications, for the user to take at their own pace.

use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};

use super::backlog::Backlog;
use super::shared::Shared;
use crate::jsonrpc::Notification;

/// The notifications that a server has sent since this was made. It does not keep the client open.
pub struct Notifications {
    shared: Arc<Shared>,
    id: u64,
}

/// This many notifications were dropped, since more than
/// [`max_message`](crate::client::Limits::max_message) bytes of them were waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} notifications were missed")]
pub struct Missed(pub u64);

pub(super) struct Inbox {
    id: u64,
    pub backlog: Backlog<Notification>,
    pub waker: Option<Waker>,
}

impl Notifications {
    pub(super) fn new(shared: &Arc<Shared>) -> Self {
        let inboxes = &mut shared.lock().inboxes;
        let id = inboxes.last().map_or(0, |last| last.id + 1);
        inboxes.push(Inbox { id, backlog: Backlog::default(), waker: None });
        Self { shared: Arc::clone(shared), id }
    }

    /// Waits for the next one. `None` means that the client has closed.
    pub async fn next(&mut self) -> Option<Result<Notification, Missed>> {
        poll_fn(|cx| {
            let state = &mut *self.shared.lock();
            let inbox =
                state.inboxes.iter_mut().find(|inbox| inbox.id == self.id).expect("it is there until drop");
            let next = match std::mem::take(&mut inbox.backlog.missed) {
                0 => inbox.backlog.pop().map(Ok),
                missed => Some(Err(Missed(missed))),
            };
            if next.is_some() || state.is_closed {
                return Poll::Ready(next);
            }
            inbox.waker = Some(cx.waker().clone());
            Poll::Pending
        })
        .await
    }
}

impl Drop for Notifications {
    fn drop(&mut self) {
        self.shared.lock().inboxes.retain(|inbox| inbox.id != self.id);
    }
}

impl fmt::Debug for Notifications {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Notifications").finish_non_exhaustive()
    }
}
