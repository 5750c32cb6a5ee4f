//! Runs the flow: each of its needs becomes an output, and what comes back lets it go on.

use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use chacha20::ChaCha12Rng;
use chacha20::rand_core::SeedableRng;
use http::response;

use super::flow::{Flow, Source};
use super::world::{Fetched, Need};
use crate::client::{Client, ExchangeId, Output, Timer, TransportError};
use crate::host::BoxFuture;
use crate::oauth::{Challenge, MAX_DOCUMENT};
use crate::sync::lock;

/// Why a flow has brought no token.
#[derive(Debug)]
pub(super) enum NoToken {
    /// It takes a sign-in, and nobody waits for one.
    NoCaller,
    Failed(String),
}

pub(super) struct Running {
    /// The lock only keeps the client `Sync`.
    flow: Mutex<BoxFuture<Result<Source, String>>>,
    /// `None` if it only looks at the store.
    challenge: Option<Challenge>,
    step: Option<Step>,
}

struct Step {
    exchange: ExchangeId,
    is_with_person: bool,
    head: Option<response::Parts>,
    body: Vec<u8>,
}

impl Running {
    pub(super) fn is_step_up(&self) -> bool {
        self.challenge.as_ref().is_some_and(Challenge::wants_scopes)
    }
}

impl Client {
    /// One flow runs at a time. Whoever needs another finds that out by being refused again.
    pub(super) fn start_flow(&mut self, challenge: Option<Challenge>) {
        let Some(auth) = self.oauth.as_mut().filter(|auth| auth.running.is_none()) else { return };
        let rng = ChaCha12Rng::from_rng(&mut self.rng);
        let flow = Flow { setting: Arc::clone(&auth.setting), world: auth.world.clone(), rng };
        let flow: BoxFuture<_> = match challenge.clone() {
            Some(challenge) => Box::pin(flow.authorize(challenge)),
            None => Box::pin(flow.resume()),
        };
        auth.running = Some(Running { flow: Mutex::new(flow), challenge, step: None });
        self.advance_flow(None);
    }

    fn advance_flow(&mut self, met: Option<Fetched>) {
        let has_caller = self.has_waiting_caller();
        let Some(auth) = &mut self.oauth else { return };
        let Some(running) = &mut auth.running else { return };
        let mut shared = auth.world.shared();
        (shared.met, shared.now) = (met, self.now.wall);
        drop(shared);
        let polled = lock(&running.flow).as_mut().poll(&mut Context::from_waker(Waker::noop()));
        let (need, exchange) = (auth.world.shared().need.take(), self.wire.next_id());
        let seen = auth.world.shared().seen.take();
        self.observer.iter().zip(seen).for_each(|(observer, seen)| observer.tell(seen));
        let is_with_person = matches!(need, Some(Need::Person(_)));
        let output = match (polled, need) {
            (Poll::Ready(outcome), _) => {
                // It quotes what peers have sent.
                return self.end_flow(outcome.map_err(|problem| NoToken::Failed(format!("{problem:.1000}"))));
            }
            (_, Some(Need::Fetch(request))) => {
                Output::Send { exchange, owner: None, request: Box::new(request) }
            }
            (_, Some(Need::Store(work))) => Output::Run { exchange, work },
            (_, Some(Need::Person(work))) if has_caller => Output::Run { exchange, work },
            _ => return self.end_flow(Err(NoToken::NoCaller)),
        };
        running.step = Some(Step { exchange, is_with_person, head: None, body: Vec::new() });
        let patience = if is_with_person { self.limits.input_timeout } else { self.limits.timeout };
        self.timers.set(Timer::OAuth, self.now.monotonic + patience);
        self.wire.outputs.push_back(output);
    }

    fn end_flow(&mut self, outcome: Result<Source, NoToken>) {
        let Some(auth) = &mut self.oauth else { return };
        let Some(running) = auth.running.take() else { return };
        auth.world.shared().must_finish = false;
        if let Err(problem) = &outcome {
            tracing::debug!(?problem, "there is no token to be had");
        }
        self.flow_ended(running.challenge.as_ref(), &outcome);
    }

    fn step(&self) -> Option<&Step> {
        self.oauth.as_ref()?.running.as_ref()?.step.as_ref()
    }

    fn flow_step(&mut self) -> Option<&mut Option<Step>> {
        Some(&mut self.oauth.as_mut()?.running.as_mut()?.step)
    }

    pub(super) fn is_with_person(&self) -> bool {
        self.step().is_some_and(|step| step.is_with_person)
    }

    pub(in crate::client) fn is_flow_step(&self, exchange: ExchangeId) -> bool {
        self.step().is_some_and(|step| step.exchange == exchange)
    }

    pub(in crate::client) fn flow_head(&mut self, head: response::Parts) {
        if let Some(Some(step)) = self.flow_step().filter(|_| !head.status.is_informational()) {
            step.head.get_or_insert(head);
        }
    }

    pub(in crate::client) fn flow_body(&mut self, chunk: &[u8]) {
        match self.flow_step() {
            Some(Some(step)) if step.body.len() + chunk.len() <= MAX_DOCUMENT => {
                step.body.extend_from_slice(chunk)
            }
            _ => self.cut_flow_step(format!("the answer is larger than {MAX_DOCUMENT} bytes")),
        }
    }

    pub(in crate::client) fn flow_end(&mut self, end: Result<(), TransportError>) {
        self.meet_need(|Step { head, body, .. }| {
            end.map_err(|error| error.to_string())?;
            Ok(http::Response::from_parts(
                head.unwrap_or_else(|| http::Response::new(()).into_parts().0),
                Bytes::from(body),
            ))
        });
    }

    pub(in crate::client) fn cut_flow_step(&mut self, problem: String) {
        self.abort_step();
        self.meet_need(|_| Err(problem));
    }

    fn abort_step(&mut self) {
        if let Some(&Step { exchange, .. }) = self.step() {
            self.wire.outputs.push_back(Output::Abort { exchange, owner: None });
        }
        self.timers.clear(Timer::OAuth);
    }

    fn meet_need(&mut self, met: impl FnOnce(Step) -> Fetched) {
        let Some(step) = self.flow_step().and_then(Option::take) else { return };
        self.timers.clear(Timer::OAuth);
        if step.is_with_person {
            self.restart_held_clocks();
        }
        self.advance_flow(Some(met(step)));
    }

    /// Stops a sign-in that nobody waits for any more.
    pub(in crate::client) fn caller_left(&mut self) {
        if self.is_with_person() && !self.has_waiting_caller() {
            self.abort_step();
            self.restart_held_clocks();
            self.end_flow(Err(NoToken::NoCaller));
        }
    }

    /// Closing waits while this is true.
    pub(in crate::client) fn is_saving_tokens(&self) -> bool {
        self.oauth.as_ref().is_some_and(|auth| auth.world.shared().must_finish)
    }

    pub(in crate::client) fn stop_flow(&mut self) {
        self.abort_step();
        self.oauth = None;
    }
}
