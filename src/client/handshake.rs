//! Carries out what the ladder decides.

use std::sync::Arc;
use std::time::Duration;

use http::Method;

use super::ladder::{Action, Input, Ladder};
use super::session::Session;
use super::wire::{Heard, Link, Nature, Outgoing, Purpose};
use super::{Client, ErrorKind, Timer};
use crate::jsonrpc::{Object, encode_notification, encode_request};
use crate::protocol::{Generation, Version, method, revision};

pub(super) struct Handshake {
    pub ladder: Ladder,
    /// What the current step goes by.
    pub link: Arc<Link>,
    /// The id of the last `initialize`, by which HTTP+SSE answers it.
    pub initialize_id: Option<u64>,
    /// The same for the last probe, on stdio.
    pub probe_id: Option<u64>,
    /// How long the current step has.
    pub patience: Duration,
}

impl Client {
    pub(super) fn negotiate(&mut self) {
        self.start.epoch += 1;
        if let Some(observer) = &mut self.observer {
            observer.negotiation_began(self.now.monotonic);
        }
        let (ladder, action) = Ladder::new(self.pinned, self.stdio.is_some());
        let link = Arc::new(self.start.clone());
        let handshake =
            Handshake { ladder, link, initialize_id: None, probe_id: None, patience: self.limits.timeout };
        self.session = Session::Negotiating(Box::new(handshake));
        self.act(action);
    }

    /// Hears the probe, `initialize` or `notifications/initialized`.
    pub(super) fn handshake_heard(&mut self, purpose: Purpose, heard: Heard) {
        let Session::Negotiating(handshake) = &mut self.session else { return };
        let on_channel = handshake.link.generation == Generation::HttpSse;
        let input = match (purpose, heard) {
            (Purpose::Probe, Heard::Opened { .. }) => return,
            (Purpose::Probe, Heard::Answer(answer)) => Input::Probe(answer),
            (Purpose::Initialize, Heard::Opened { session_id }) if !on_channel => {
                // Set now, since the server may ask something on this stream before it answers.
                Arc::make_mut(&mut handshake.link).session_id = session_id;
                return;
            }
            // Any success without an answer, even an empty stream, leaves the answer due on the channel.
            (Purpose::Initialize, Heard::Answer(Err(failure)))
                if on_channel
                    && failure.nature != Nature::Unusable
                    && matches!(failure.kind, ErrorKind::NoAnswer { .. }) =>
            {
                return;
            }
            (Purpose::Initialize, Heard::Answer(answer)) => Input::Initialize(answer),
            (Purpose::Probe | Purpose::Initialize, Heard::Endpoint(_)) => Input::PostOpenedChannel,
            (Purpose::Confirm, Heard::Opened { .. }) => Input::Confirmed(Ok(())),
            (Purpose::Confirm, Heard::Answer(answer)) => Input::Confirmed(answer.map(drop)),
            _ => return,
        };
        self.climb(input);
    }

    pub(super) fn step_timed_out(&mut self) {
        if let Session::Negotiating(handshake) = &self.session {
            self.climb(Input::Timeout(ErrorKind::Timeout(handshake.patience)));
        }
    }

    pub(super) fn climb(&mut self, input: Input) {
        if let Session::Negotiating(handshake) = &mut self.session {
            if let Some(observer) = &mut self.observer {
                let (probe, current) = handshake.ladder.names();
                observer.step(&input, probe, current, self.now.monotonic);
            }
            let action = handshake.ladder.advance(input);
            self.act(action);
        }
    }

    /// Drops what negotiation still has under way.
    pub(super) fn stop_handshake(&mut self) {
        self.timers.clear(Timer::Step);
        self.wire.abort(Purpose::Probe);
        self.wire.release(Purpose::Initialize, self.now);
        self.wire.release(Purpose::Confirm, self.now);
    }

    fn act(&mut self, action: Action) {
        let Session::Negotiating(handshake) = &self.session else { return };
        let current = Link::clone(&handshake.link);
        let fresh = |generation, version| Link { generation, version, ..self.start.clone() };
        let (timeout, brief) = (self.limits.timeout, self.limits.probe_silence.min(self.limits.timeout / 2));
        match action {
            Action::Wait => {}
            Action::WaitBriefly => drop(self.begin_step(current, brief)),
            Action::Probe(version) => {
                let link = self.begin_step(fresh(Generation::Modern, Some(version)), timeout);
                let id = self.next_id();
                let probe =
                    self.modern.post(&link, id, method::DISCOVER, &Object::default(), &Object::default());
                if let Session::Negotiating(handshake) = &mut self.session {
                    handshake.probe_id = Some(id);
                }
                self.send(Purpose::Probe, probe);
                if self.stdio.is_some() {
                    self.climb(Input::ProbeSent);
                }
            }
            Action::Initialize(version) if current.generation == Generation::HttpSse => {
                self.initialize(current, version)
            }
            Action::Initialize(version) => self.initialize(fresh(Generation::Legacy, None), version),
            Action::InitializeAt(target) => {
                self.initialize(Link { target, ..current }, Version::NEWEST_LEGACY)
            }
            Action::OpenChannel => {
                let link = fresh(Generation::HttpSse, None);
                self.stop_handshake();
                let link = self.begin_step(link, timeout);
                self.send(Purpose::Channel, Outgoing::bare(&link, Method::GET));
            }
            Action::Confirm(server) => {
                self.stop_handshake();
                let link = self.begin_step(Link { version: Some(server.version), ..current }, brief);
                let body = encode_notification(method::INITIALIZED, &Object::default());
                self.send(Purpose::Confirm, Outgoing::post(&link, body));
                if self.stdio.is_some() {
                    self.climb(Input::Confirmed(Ok(())));
                }
            }
            Action::Ready(server) if server.generation == Generation::Modern => {
                let link = fresh(Generation::Modern, Some(server.version));
                self.end_session();
                self.establish(link, server);
            }
            Action::Ready(server) => {
                self.stop_handshake();
                self.establish(current, server);
            }
            Action::Fail(error) => {
                tracing::debug!(%error, "negotiation failed");
                self.end_session();
                self.end_process();
                self.fail_queued(&error);
            }
        }
    }

    fn initialize(&mut self, link: Link, version: Version) {
        let link = self.begin_step(link, self.limits.timeout);
        let id = self.next_id();
        if let Session::Negotiating(handshake) = &mut self.session {
            handshake.initialize_id = Some(id);
        }
        let params = Object::builder().text("protocolVersion", version.as_str());
        let params =
            params.member("capabilities", &self.inputs.capabilities).expect("capabilities always encode");
        let params =
            revision::fit_params(method::INITIALIZE, params.raw("clientInfo", &self.info).finish(), version);
        let mut outgoing = Outgoing::post(&link, encode_request(id, method::INITIALIZE, &params, &[]));
        outgoing.request_id = Some(id);
        self.send(Purpose::Initialize, outgoing);
    }

    fn begin_step(&mut self, link: Link, patience: Duration) -> Arc<Link> {
        let link = Arc::new(link);
        if let Session::Negotiating(handshake) = &mut self.session {
            (handshake.link, handshake.patience) = (Arc::clone(&link), patience);
        }
        self.timers.set(Timer::Step, self.now.monotonic + patience);
        link
    }
}
