//! Keeps a stream's exchange going while its HTTP server has stopped asking for more.
//!
//! hyper does not poll a body that it has no room for. Left alone, the exchange of a stalled reader would hear
//! of no cancellation, resumption or shutdown, and its inbox would grow without bound.

use std::fmt;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use super::Served;
use crate::host::Host;
use crate::server::ResponsePart;
use crate::sync::lock;

/// A server that has room is back long before this, so its streams stay on its own tasks.
const ABSENCE: Duration = Duration::from_millis(50);

/// A [`Served`] that calls [`Served::poll_stalled`] by itself, in the background, while it is not being polled.
pub struct Minded {
    host: Arc<dyn Host>,
    state: Arc<Mutex<State>>,
}

struct State {
    /// `None` once it is abandoned or dropped.
    served: Option<Served>,
    /// The server has taken a part, and has not come back to wait for the next.
    is_away: bool,
    has_minder: bool,
    minder: Option<Waker>,
}

impl Minded {
    pub(super) fn new(host: Arc<dyn Host>, served: Served) -> Self {
        let state = State { served: Some(served), is_away: false, has_minder: false, minder: None };
        let minded = Self { host, state: Arc::new(Mutex::new(state)) };
        minded.set_away(true);
        minded
    }

    /// Like [`Served::poll_part`].
    pub fn poll_part(&mut self, cx: &mut Context<'_>) -> Poll<Option<ResponsePart>> {
        // First, so that the minder cannot put its waker in place of this one.
        self.set_away(false);
        let part = ready!(lock(&self.state).served.as_mut().map_or(Poll::Ready(None), |it| it.poll_part(cx)));
        self.set_away(true);
        Poll::Ready(part)
    }

    fn set_away(&self, is_away: bool) {
        let mut state = lock(&self.state);
        state.is_away = is_away;
        let needs_minder = is_away && !std::mem::replace(&mut state.has_minder, true);
        let minder = state.minder.take();
        drop(state);
        minder.into_iter().for_each(Waker::wake);
        if needs_minder {
            let (absence, state) = (self.host.sleep(ABSENCE), Arc::clone(&self.state));
            self.host.spawn(Box::pin(async move {
                absence.await;
                poll_fn(|cx| lock(&state).poll_mind(cx)).await;
            }));
        }
    }
}

impl State {
    fn poll_mind(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if let Some(served) = self.served.as_mut().filter(|_| self.is_away) {
            self.minder = Some(cx.waker().clone());
            ready!(served.poll_stalled(cx));
            self.served = None;
        }
        self.has_minder = false;
        Poll::Ready(())
    }
}

impl Drop for Minded {
    fn drop(&mut self) {
        self.set_away(false);
        lock(&self.state).served = None;
    }
}

impl fmt::Debug for Minded {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        lock(&self.state).served.fmt(out)
    }
}
