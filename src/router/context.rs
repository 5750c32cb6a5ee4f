//! What a handler can see and do while it runs.

use std::future::poll_fn;
use std::ops::Deref;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;
use std::{fmt, task};

use serde::Serialize;

use super::Router;
use super::outbox::Outbox;
use crate::host::{Host, nap};
use crate::model::Progress;
use crate::protocol::Level;
use crate::server::{Call, Message};

/// One running request. It derefs to its [`Call`], which has the parameters, the principal and the headers.
///
/// Notifications wait for a slow reader, and are dropped only if the client did not ask for them or has gone.
#[derive(Clone)]
pub struct CallContext(pub(super) Arc<Running>);

pub(super) struct Running {
    pub call: Box<Call>,
    pub host: Arc<dyn Host>,
    pub outbox: Outbox,
}

/// The call has been cancelled, or has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the call was cancelled")]
pub struct Cancelled;

impl CallContext {
    /// Reports progress, which must grow from one report to the next.
    pub fn progress(&self, progress: Progress) -> impl Future<Output = ()> + Send + use<'_> {
        self.send(self.progress_message(&progress))
    }

    /// Sends a log message to the client, if it wants those of this level.
    pub fn log<D: Serialize>(&self, level: Level, data: D) -> impl Future<Output = ()> + Send + use<'_, D> {
        self.send(self.log_message(level, &data))
    }

    /// Sends a message that one of [`Call`]'s methods has made.
    pub fn send(&self, mut message: Option<Message>) -> impl Future<Output = ()> + Send + use<'_> {
        let mut wait = self.0.outbox.wait();
        poll_fn(
            move |cx| {
                if message.is_some() { wait.poll_send(&mut message, cx.waker()) } else { Poll::Ready(()) }
            },
        )
    }

    /// Whether nobody wants the call's work any more.
    pub fn is_cancelled(&self) -> bool {
        self.0.outbox.is_closed()
    }

    /// Ends when the call is cancelled or has been answered. An async handler is polled once more after a
    /// cancellation, as far as its next wait or notification, and then dropped. So this is mostly of use to work that
    /// it has spawned.
    pub fn cancelled(&self) -> impl Future<Output = ()> + Send + use<'_> {
        let mut wait = self.0.outbox.wait();
        poll_fn(move |cx| wait.poll_closed(cx.waker()))
    }

    /// Sleeps on any executor, and stops early if the call is cancelled.
    pub async fn sleep(&self, duration: Duration) -> Result<(), Cancelled> {
        let host = &*self.0.host;
        let (mut left, mut wait) = (duration, self.0.outbox.wait());
        while !left.is_zero() {
            let (until, mut pause) = (host.now().monotonic + left, nap(host, left));
            poll_fn(|cx| match wait.poll_closed(cx.waker()) {
                Poll::Ready(()) => Poll::Ready(Err(Cancelled)),
                Poll::Pending => pause.as_mut().poll(cx).map(Ok),
            })
            .await?;
            left = until - host.now().monotonic;
        }
        Ok(())
    }
}

/// What an async handler is given: its [`CallContext`], which it derefs to, and its router.
pub struct Context<S = ()> {
    call: CallContext,
    router: Router<S>,
}

impl<S: Send + Sync + 'static> Context<S> {
    pub(super) fn new(call: CallContext, router: Router<S>) -> Self {
        Self { call, router }
    }

    /// The state that the router was made with.
    pub fn state(&self) -> &S {
        self.router.state()
    }

    /// The router, to add or remove items, or to announce a change.
    pub fn router(&self) -> &Router<S> {
        &self.router
    }
}

/// What a blocking handler is given: a [`Context`] whose waiting methods block.
pub struct BlockingContext<S = ()>(pub(super) Context<S>);

impl<S> BlockingContext<S> {
    /// Reports progress, which must grow from one report to the next.
    pub fn progress(&self, progress: Progress) {
        self.wait(self.0.progress(progress));
    }

    /// Sends a log message to the client, if it wants those of this level.
    pub fn log(&self, level: Level, data: impl Serialize) {
        self.wait(self.0.log(level, data));
    }

    /// Sends a message that one of [`Call`]'s methods has made.
    pub fn send(&self, message: Option<Message>) {
        self.wait(self.0.send(message));
    }

    /// Sleeps, and stops early if the call is cancelled.
    pub fn sleep(&self, duration: Duration) -> Result<(), Cancelled> {
        let mut slept = Ok(());
        if !duration.is_zero() {
            self.0.call.0.host.block_on(pin!(async { slept = self.0.sleep(duration).await }));
        }
        slept
    }

    /// There is nearly always room, and then the host need not be troubled.
    fn wait(&self, sending: impl Future<Output = ()>) {
        let mut sending = pin!(sending);
        if sending.as_mut().poll(&mut task::Context::from_waker(Waker::noop())).is_pending() {
            self.0.call.0.host.block_on(sending);
        }
    }
}

impl Deref for CallContext {
    type Target = Call;

    fn deref(&self) -> &Call {
        &self.0.call
    }
}

impl<S> Deref for Context<S> {
    type Target = CallContext;

    fn deref(&self) -> &CallContext {
        &self.call
    }
}

impl<S> Deref for BlockingContext<S> {
    type Target = Context<S>;

    fn deref(&self) -> &Context<S> {
        &self.0
    }
}

impl<S> Clone for Context<S> {
    fn clone(&self) -> Self {
        Self { call: self.call.clone(), router: self.router.clone() }
    }
}

impl fmt::Debug for CallContext {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.call.fmt(out)
    }
}

impl<S> fmt::Debug for Context<S> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.call.fmt(out)
    }
}

impl<S> fmt::Debug for BlockingContext<S> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}
