//! Runs one call's handler, so that its panic is its own affair.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use super::context::Running;
use super::outbox::Outbox;
use super::{CallContext, Handler};
use crate::host::{BoxFuture, Host};
use crate::jsonrpc::Object;
use crate::server::{Call, CallError, CallKey, Message};
use crate::text::Printable;
use crate::unblock::caught;

/// A handler at work on a call. Dropping it cancels the call.
pub struct Job {
    call: CallContext,
    /// `None` once it has ended.
    handler: Option<BoxFuture<Result<Object, CallError>>>,
}

impl Job {
    /// Gives `call` to `handler`.
    pub fn start(handler: &dyn Handler, call: Box<Call>, host: Arc<dyn Host>) -> Self {
        let call = CallContext(Arc::new(Running { call, host, outbox: Outbox::default() }));
        let failed = || -> BoxFuture<_> { Box::pin(std::future::ready(Err(CallError::internal()))) };
        Self { handler: Some(caught(|| handler.call(call.clone())).unwrap_or_else(failed)), call }
    }

    /// Which call it is.
    pub fn key(&self) -> CallKey {
        self.call.key()
    }

    /// Lets the handler work, and gives what it has said to `deliver`. Without `has_room` its notifications
    /// stay where they are, which soon makes it wait. `Ready` means that its answer has been delivered.
    pub fn poll(
        &mut self,
        cx: &mut Context<'_>,
        has_room: bool,
        mut deliver: impl FnMut(Message),
    ) -> Poll<()> {
        let Some(handler) = &mut self.handler else { return Poll::Ready(()) };
        let outbox = &self.call.0.outbox;
        let Poll::Ready(outcome) =
            caught(|| handler.as_mut().poll(cx)).unwrap_or(Poll::Ready(Err(CallError::internal())))
        else {
            if has_room {
                outbox.take(cx.waker()).into_iter().for_each(deliver);
            }
            return Poll::Pending;
        };
        caught(|| self.handler = None);
        outbox.close().into_iter().for_each(&mut deliver);
        deliver(self.call.answer(outcome, self.call.0.host.now()));
        Poll::Ready(())
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if let Some(mut handler) = self.handler.take() {
            tracing::debug!(method = %Printable(self.call.method()), "a call is cancelled");
            self.call.0.outbox.begin_last_turn();
            // One more turn lets a handler that waits for this see it.
            caught(move || drop(handler.as_mut().poll(&mut Context::from_waker(Waker::noop()))));
            self.call.0.outbox.close();
        }
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.call.fmt(out)
    }
}
