//! One call, doing its own I/O on its caller's task.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use super::backlog::Backlog;
use super::carrier::{Carrier, Load};
use super::options::Watch;
use super::shared::{Shared, State};
use super::{Options, background};
use crate::buffer::Body;
use crate::client::{CallId, CallOptions, Client as Machine, Error, ErrorKind, ExchangeId, Outcome};
use crate::jsonrpc::Object;
use crate::model::Progress;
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
    poll_fn(|cx| caller.poll(cx, &mut start))
        .await
        .inspect_err(|error| tracing::debug!(%error, "the call failed"))
}

struct Caller<'a> {
    shared: &'a Arc<Shared>,
    options: &'a Options,
    watch: Option<Watch<'a>>,
    /// `None` before the call's start and after its end.
    call: Option<CallId>,
    carrier: Option<Carrier>,
}

/// What a caller finds in its mailbox.
struct Mail {
    progress: Backlog<Progress>,
    next: Next,
    /// The caller's exchange is still open.
    is_open: bool,
}

enum Next {
    Wait,
    Send(ExchangeId, Box<http::Request<Body>>),
    End(Result<Object, Error>),
}

impl Caller<'_> {
    fn poll(
        &mut self,
        cx: &mut Context<'_>,
        start: &mut Option<impl FnOnce(&mut Machine, CallOptions, Now) -> CallId>,
    ) -> Poll<Result<Object, Error>> {
        let mut load = self.carrier.as_mut().map(|carrier| carrier.load(cx));
        loop {
            let mut has_more = load.as_ref().is_some_and(|load| load.is_partial);
            let Mail { mut progress, next, is_open } = self.visit(start.take(), load.as_mut(), cx.waker());
            // What is left of an exchange that the call has moved on from may still save its connection.
            if let Some(carrier) = self.carrier.take_if(|_| !is_open || !matches!(next, Next::Wait))
                && is_open
            {
                background::carry(self.shared, carrier);
            }
            if let Some(report) = &self.options.on_progress {
                std::iter::from_fn(|| progress.pop()).for_each(&**report);
                // Whoever queues the reports must get a turn to pass them on.
                if has_more && matches!(next, Next::Wait) {
                    cx.waker().wake_by_ref();
                    return Poll::Pending;
                }
            }
            match next {
                Next::End(result) => return Poll::Ready(result),
                Next::Send(exchange, request) => {
                    let transfer = Arc::clone(&self.shared.transport).send(*request);
                    (self.carrier, has_more) = (Some(Carrier { exchange, transfer }), true);
                }
                Next::Wait => {}
            }
            load = self.carrier.as_mut().filter(|_| has_more).map(|carrier| carrier.load(cx));
            if !load.as_ref().is_some_and(Load::has_response) {
                return Poll::Pending;
            }
        }
    }

    /// Brings the machine what there is, and empties the mailbox. `waker` hears of whatever comes after.
    fn visit(
        &mut self,
        start: Option<impl FnOnce(&mut Machine, CallOptions, Now) -> CallId>,
        load: Option<&mut Load>,
        waker: &Waker,
    ) -> Mail {
        let is_cancelled = self.watch.as_mut().is_some_and(|watch| watch.is_thrown(waker));
        let input = |state: &mut State, now| {
            let started = start.map(|start| start(&mut state.machine, self.options.call.clone(), now));
            let call = started.or(self.call).expect("a future is not polled after its end");
            state.mailboxes.entry(call).or_default().waker = None;
            if let Some(load) = load {
                load.unload(&mut state.machine, now);
            }
            if is_cancelled {
                state.machine.cancel(call, now);
            }
            call
        };
        let (call, mail) = self.shared.update_then(input, |State { machine, mailboxes, .. }, call| {
            let mailbox = mailboxes.entry(call).or_default();
            let progress = std::mem::take(&mut mailbox.progress);
            let next = if let Some(result) = mailbox.result.take() {
                mailboxes.remove(&call);
                Next::End(result)
            } else {
                mailbox.waker = Some(waker.clone());
                // An exchange may have been aborted while it lay here.
                let send = mailbox.send.take().filter(|(exchange, _)| machine.is_open(*exchange));
                send.map_or(Next::Wait, |(exchange, request)| Next::Send(exchange, request))
            };
            let is_open = self.carrier.as_ref().is_some_and(|carrier| machine.is_open(carrier.exchange));
            (call, Mail { progress, next, is_open })
        });
        self.call = Some(call).filter(|_| !matches!(mail.next, Next::End(_)));
        mail
    }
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
