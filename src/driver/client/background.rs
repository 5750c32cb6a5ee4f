//! Work that belongs to no caller, so that no caller's exit strands another.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::carrier::Carrier;
use super::shared::Shared;
use crate::buffer::Body;
use crate::client::{ExchangeId, TransportError, Work};
use crate::driver::alarm::Alarm;
use crate::driver::{Part, Transfer};
use crate::host::BoxFuture;
use crate::unblock::{caught, unblock};

pub(super) fn send(shared: &Arc<Shared>, exchange: ExchangeId, request: http::Request<Body>) {
    carry(shared, Carrier { exchange, transfer: Arc::clone(&shared.transport).send(request) });
}

pub(super) fn run(shared: &Arc<Shared>, exchange: ExchangeId, work: Work) {
    let host = Arc::clone(&shared.host);
    let working = Working(match work {
        Work::Async(future) => future,
        Work::Blocking(job) => Box::pin(async move { unblock(&*host, job).await.unwrap_or_default() }),
    });
    carry(shared, Carrier { exchange, transfer: Box::new(working) });
}

/// The user's code, as a transfer that brings nothing but its end.
struct Working(BoxFuture<()>);

impl Transfer for Working {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Part> {
        caught(|| self.0.as_mut().poll(cx)).unwrap_or(Poll::Ready(())).map(|()| Part::End(Ok(())))
    }
}

pub(super) fn carry(shared: &Arc<Shared>, carrier: Carrier) {
    let mut task = CarrierTask { shared: Arc::clone(shared), carrier, has_started: false, is_done: false };
    shared.host.spawn(Box::pin(poll_fn(move |cx| task.poll(cx))));
}

pub(super) fn keep_time(shared: &Arc<Shared>) {
    let mut task = Timekeeper { shared: Arc::clone(shared), alarm: Alarm::default() };
    shared.host.spawn(Box::pin(poll_fn(move |cx| task.poll(cx))));
}

struct CarrierTask {
    shared: Arc<Shared>,
    carrier: Carrier,
    has_started: bool,
    is_done: bool,
}

impl CarrierTask {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let exchange = self.carrier.exchange;
        loop {
            // The first turn only asks whether the exchange was aborted while this task was being started.
            let load = std::mem::replace(&mut self.has_started, true).then(|| self.carrier.load(cx));
            let has_more = load.as_ref().is_none_or(|load| load.is_partial);
            self.is_done = self.shared.update(|state, now| {
                load.into_iter().for_each(|mut load| load.unload(&mut state.machine, now));
                let is_open = state.machine.is_open(exchange);
                match is_open {
                    true => state.carriers.insert(exchange, cx.waker().clone()),
                    false => state.carriers.remove(&exchange),
                };
                !is_open
            });
            if self.is_done || !has_more {
                return if self.is_done { Poll::Ready(()) } else { Poll::Pending };
            }
        }
    }
}

/// A host drops a task that it cannot run, or when it shuts down.
impl Drop for CarrierTask {
    fn drop(&mut self) {
        if !self.is_done {
            self.shared.update(|state, now| {
                state.carriers.remove(&self.carrier.exchange);
                let error = TransportError::broken("the executor dropped the task that carried it");
                state.machine.handle_end(self.carrier.exchange, Err(error), now);
            });
        }
    }
}

struct Timekeeper {
    shared: Arc<Shared>,
    alarm: Alarm,
}

impl Timekeeper {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            let (alarm, is_closed) = self.shared.update_then(
                |state, now| {
                    state.timekeeper = None;
                    state.alarm.take_if(|alarm| *alarm <= now.monotonic);
                    state.machine.handle_timeout(now);
                },
                |state, ()| {
                    state.timekeeper = Some(cx.waker().clone());
                    (state.alarm, state.is_closed)
                },
            );
            if is_closed {
                return Poll::Ready(());
            }
            let Some(alarm) = alarm else { return Poll::Pending };
            std::task::ready!(self.alarm.poll_until(alarm, &*self.shared.host, cx));
        }
    }
}

/// Without its timekeeper no call could time out, so the client closes, and waits for nothing.
impl Drop for Timekeeper {
    fn drop(&mut self) {
        self.shared.update(|state, now| {
            state.timekeeper = None;
            state.machine.close(now);
            state.machine.handle_timeout(now + self.shared.limits.close_wait);
        });
    }
}
