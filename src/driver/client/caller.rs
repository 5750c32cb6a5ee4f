//! One call, doing its own I/O on its caller's task.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use super::carrier::Carrier;
use super::options::Watch;
use super::shared::{Mailbox, Shared, State};
use super::{Options, background};
use crate::client::{CallId, CallOptions, Client as Machine, Error, ErrorKind, Outcome};
use crate::jsonrpc::Object;
use crate::time::Now;

pub(super) async fn run(
    shared: &Arc<Shared>,
    options: &Options,
    start: impl FnOnce(&mut Machine, CallOptions, Now) -> CallId,
) -> Result<Object, Error> {
    let cancelled = || Error::new(ErrorKind::Cancelled, Outcome::NotRun);
    let watch = options.cancel.as_ref().map(|cancel| cancel.watch().ok_or_else(cancelled)).transpose()?;
    let mut caller = Caller { shared, options, watch, call: None, carrier: None };
    let mut start = Some(start);
    poll_fn(|cx| caller.poll(cx, &mut start)).await
}

struct Caller<'a> {
    shared: &'a Arc<Shared>,
    options: &'a Options,
    watch: Option<Watch<'a>>,
    /// `None` before the call's start and after its end.
    call: Option<CallId>,
    carrier: Option<Carrier>,
}

impl Caller<'_> {
    fn poll(
        &mut self,
        cx: &mut Context<'_>,
        start: &mut Option<impl FnOnce(&mut Machine, CallOptions, Now) -> CallId>,
    ) -> Poll<Result<Object, Error>> {
        loop {
            let load = self.carrier.as_mut().map(|carrier| carrier.load(cx));
            let has_more = load.as_ref().is_some_and(|load| load.is_partial);
            let is_cancelled = self.watch.as_ref().is_some_and(|watch| watch.is_thrown(cx.waker()));
            let (call, exchange) = (&mut self.call, self.carrier.as_ref().map(|carrier| carrier.exchange));
            let (mut mail, is_open) = self.shared.update_then(
                |state, now| {
                    if let Some(start) = start.take() {
                        *call = Some(start(&mut state.machine, self.options.call.clone(), now));
                    }
                    let call = call.expect("a future is not polled after its end");
                    state.mailboxes.entry(call).or_default().waker = None;
                    if let Some(load) = load {
                        load.unload(&mut state.machine, now);
                    }
                    if is_cancelled {
                        state.machine.cancel(call, now);
                    }
                    call
                },
                |state, call| {
                    (collect(state, call, cx.waker()), exchange.is_some_and(|it| state.machine.is_open(it)))
                },
            );
            if mail.result.is_some() {
                self.call = None;
            }
            // What is left of an exchange that the call has moved on from may still save its connection.
            if let Some(carrier) =
                self.carrier.take_if(|_| !is_open || mail.send.is_some() || mail.result.is_some())
                && is_open
            {
                background::carry(self.shared, carrier);
            }
            if let Some(report) = &self.options.on_progress {
                std::iter::from_fn(|| mail.progress.pop()).for_each(&**report);
            }
            match (mail.result, mail.send) {
                (Some(result), _) => return Poll::Ready(result),
                (None, Some((exchange, request))) => {
                    let transfer = Arc::clone(&self.shared.transport).send(request);
                    self.carrier = Some(Carrier { exchange, transfer });
                }
                (None, None) if has_more => {}
                (None, None) => return Poll::Pending,
            }
        }
    }
}

/// Empties a call's mailbox, and leaves `waker` in it unless the caller is about to go on or to leave.
fn collect(state: &mut State, call: CallId, waker: &Waker) -> Mailbox {
    let mut mail = state.mailboxes.remove(&call).unwrap_or_default();
    // An exchange may have been aborted while it lay here.
    mail.send.take_if(|(exchange, _)| !state.machine.is_open(*exchange));
    if mail.result.is_none() {
        let waker = mail.send.is_none().then(|| waker.clone());
        state.mailboxes.insert(call, Mailbox { waker, ..Mailbox::default() });
    }
    mail
}

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        if let Some(call) = self.call {
            self.shared.update(|state, now| {
                state.mailboxes.remove(&call);
                state.machine.cancel(call, now);
            });
        }
    }
}
