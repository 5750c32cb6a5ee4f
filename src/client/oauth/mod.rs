//! OAuth for the client: from a server's 401 to a token, and on through its expiry.
//!
//! A request that is refused for its token has not run. It is set aside, whatever it was for, while one flow gets
//! a token for all, and is then sent again.

mod credentials;
mod discovery;
mod flow;
mod running;
mod settings;
mod sign_in;
mod token;
mod world;

use std::sync::Arc;
use std::time::Duration;

use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode, response};

pub use self::credentials::{CredentialStore, Credentials, MemoryCredentials};
use self::flow::{Setting, Source};
use self::running::{NoToken, Running};
pub use self::settings::{ClientId, OAuth, Redirect, SignIn};
use self::world::World;
use super::calls::{Goal, State};
use super::session::Session;
use super::wire::{Failure, Heard, Link, Nature, Outgoing, Purpose};
use super::{CallId, Client, ConfigError, ErrorKind, ExchangeId, Timer};
use crate::oauth::{Challenge, Reach};

/// How often one request may lead to a new token: for a 401, and for more scopes.
const MAX_RENEWALS: u8 = 1;
const MAX_STEP_UPS: u8 = 2;

pub(super) struct Authorization {
    setting: Arc<Setting>,
    world: World,
    /// Whether the store has been looked at.
    has_resumed: bool,
    token: Option<HeaderValue>,
    /// The last that a 401 has brought, which a token that has expired need not fetch again.
    challenge: Option<Challenge>,
    running: Option<Running>,
}

impl Authorization {
    pub(super) fn new(oauth: OAuth, link: &Link, name: String) -> Result<Self, ConfigError> {
        oauth.check()?;
        if link.headers.contains_key(AUTHORIZATION) {
            return Err(ConfigError::OAuth("the settings have an Authorization header as well"));
        }
        let (server, headers) = (link.target.url().clone(), Arc::clone(&link.headers));
        let setting = Arc::new(Setting { oauth, reach: Reach::of(&server), server, headers, name });
        let (world, has_resumed, token, challenge, running) = Default::default();
        Ok(Self { setting, world, has_resumed, token, challenge, running })
    }
}

impl Client {
    /// Gives a request the token, or keeps it until there is one. One with a caller's own credentials is not ours.
    pub(super) fn authorize(
        &mut self,
        purpose: Purpose,
        mut outgoing: Box<Outgoing>,
    ) -> Option<Box<Outgoing>> {
        let is_ours =
            !outgoing.call_headers.as_ref().is_some_and(|headers| headers.contains_key(AUTHORIZATION));
        let Some(auth) = self.oauth.as_mut().filter(|_| is_ours) else { return Some(outgoing) };
        let has_expired =
            auth.world.shared().held.as_ref().is_some_and(|held| held.grant.has_expired(self.now.wall));
        let renewal = auth.challenge.clone().filter(|_| has_expired && outgoing.bearer.renewals == 0);
        // A step up can take minutes, and the token that there is serves other requests meanwhile.
        let is_due = auth.running.as_ref().is_some_and(|running| !running.is_step_up()) || renewal.is_some();
        if auth.has_resumed && !is_due {
            (outgoing.bearer.is_managed, outgoing.bearer.token) = (true, auth.token.clone());
            return Some(outgoing);
        }
        self.wire.set_aside(purpose, outgoing);
        self.start_flow(renewal);
        None
    }

    /// Looks at a response's head, and sets its request aside if another token may get it through.
    pub(super) fn challenged(&mut self, exchange: ExchangeId, head: &response::Parts) {
        let Some(auth) = self.oauth.as_mut().filter(|_| matches!(head.status.as_u16(), 401 | 403)) else {
            return;
        };
        let Some((purpose, sent)) = self.wire.unanswered(exchange).filter(|(_, sent)| sent.bearer.is_managed)
        else {
            return;
        };
        let mut challenge = match Challenge::find(&head.headers) {
            // It wants another kind of credentials.
            None if head.headers.contains_key(WWW_AUTHENTICATE) => return,
            found => found.unwrap_or_default(),
        };
        let (mut again, is_stale) = (Box::new(sent.clone()), sent.bearer.token != auth.token);
        let may_try = if challenge.wants_scopes() {
            let earlier = auth.challenge.as_ref().and_then(|earlier| earlier.resource_metadata.clone());
            challenge.resource_metadata = challenge.resource_metadata.or(earlier);
            let lacks_them =
                auth.world.shared().held.as_ref().is_none_or(|held| held.grant.lacks(&challenge));
            lacks_them && again.bearer.step_ups < MAX_STEP_UPS
        } else if head.status == StatusCode::UNAUTHORIZED {
            auth.challenge = Some(challenge.clone());
            again.bearer.renewals < MAX_RENEWALS
        } else {
            return;
        };
        if is_stale {
            self.wire.release(purpose, self.now);
            self.send(purpose, again);
        } else if may_try {
            self.wire.release(purpose, self.now);
            again.bearer.met = Some(Box::new(challenge.clone()));
            self.wire.set_aside(purpose, again);
            self.start_flow(Some(challenge));
        }
    }

    /// Lets go of the requests that have waited for a flow.
    fn flow_ended(&mut self, served: Option<&Challenge>, outcome: &Result<Source, NoToken>) {
        let Some(auth) = &mut self.oauth else { return };
        let step_up = served.filter(|served| served.wants_scopes());
        auth.has_resumed |= outcome.is_ok();
        // It may be what is wrong, so the server gets to say it again.
        auth.challenge.take_if(|_| outcome.is_err() && step_up.is_none());
        let token = auth.world.shared().held.as_ref().and_then(|held| held.grant.header());
        let is_new = std::mem::replace(&mut auth.token, token) != auth.token;
        let waiting = self.wire.aside.keys().copied().collect::<Vec<_>>();
        if is_new {
            self.cache.clear();
            self.retry_listener();
        }
        if let Session::Negotiating(handshake) = &self.session
            && self.is_handshake_aside()
        {
            self.timers.set(Timer::Step, self.now.monotonic + handshake.patience);
        }
        for purpose in waiting {
            let Some(mut outgoing) = self.wire.aside.remove(&purpose) else { continue };
            let met = outgoing.bearer.met.take();
            // A step up is only for the requests that need those scopes. It costs the others nothing.
            let was_for_it = step_up.is_none() || met.as_deref() == step_up;
            match outcome {
                Err(problem) if was_for_it => {
                    let status =
                        if step_up.is_some() { StatusCode::FORBIDDEN } else { StatusCode::UNAUTHORIZED };
                    let refused = Nature::Refused { status, has_own_id: false };
                    let failure = match problem {
                        NoToken::NoCaller => Failure::new(ErrorKind::SignInNeeded, refused),
                        NoToken::Failed(problem) => {
                            // The stream outlasts an outage of the issuer as it does one of the server.
                            let nature = if purpose == Purpose::Listener { Nature::Unsent } else { refused };
                            Failure::new(ErrorKind::OAuth(problem.clone()), nature)
                        }
                    };
                    self.heard(Some(purpose), Heard::Answer(Err(failure)));
                    continue;
                }
                _ if !was_for_it || served.is_none() => {}
                Ok(Source::Store) if !outgoing.bearer.has_tried_stored => {
                    outgoing.bearer.has_tried_stored = true
                }
                _ if step_up.is_some() => outgoing.bearer.step_ups += 1,
                _ => outgoing.bearer.renewals = outgoing.bearer.renewals.saturating_add(1),
            }
            self.send(purpose, outgoing);
        }
        self.close_if_quiet();
    }

    /// Puts off a timer that must wait for the flow. It stays set, since the wait can end in other ways too.
    pub(super) fn put_off(&mut self, timer: Timer) -> bool {
        let is_held = match timer {
            Timer::Step => self.is_handshake_aside(),
            Timer::Call(id) => self.is_with_person() && self.waits_for_token(id),
            Timer::Notice(id) => self.is_with_person() && self.wire.aside.contains_key(&Purpose::Notice(id)),
            _ => false,
        };
        if is_held {
            self.timers.set(timer, self.now.monotonic + self.limits.timeout.max(Duration::from_secs(1)));
        }
        is_held
    }

    fn is_handshake_aside(&self) -> bool {
        let steps = [Purpose::Probe, Purpose::Initialize, Purpose::Confirm, Purpose::Channel];
        steps.iter().any(|step| self.wire.aside.contains_key(step))
    }

    fn waits_for_token(&self, id: CallId) -> bool {
        let aside = &self.wire.aside;
        match self.calls.get(&id).map(|call| &call.state) {
            Some(State::Queued) => self.is_handshake_aside(),
            Some(State::AwaitingToolHeaders(_)) => !aside.is_empty(),
            // A notice may be the answer to a question that the server has asked for this call.
            Some(State::Sent(_)) => {
                aside.contains_key(&Purpose::Call(id))
                    || aside.range(Purpose::Notice(0)..=Purpose::Notice(u64::MAX)).next().is_some()
            }
            _ => false,
        }
    }

    /// A browser opens only for something that the user is waiting for.
    fn has_waiting_caller(&self) -> bool {
        let is_users = |goal| match goal {
            Goal::Listen(subscription) | Goal::Subscribe(subscription) => {
                self.subscriptions.get(&subscription).is_some_and(|it| it.deadline.is_some())
            }
            goal => goal != Goal::Restore,
        };
        self.calls.iter().any(|(&id, call)| is_users(call.goal) && self.waits_for_token(id))
    }

    fn restart_held_clocks(&mut self) {
        // A listen that has been acknowledged has no clock.
        for id in self.calls_where(|call| !matches!(&call.state, State::Sent(sent) if sent.is_listening)) {
            if self.waits_for_token(id) {
                self.restart_clock(id);
            }
        }
        for purpose in self.wire.aside.keys() {
            if let Purpose::Notice(id) = *purpose {
                self.timers.set(Timer::Notice(id), self.now.monotonic + self.limits.timeout);
            }
        }
    }
}
