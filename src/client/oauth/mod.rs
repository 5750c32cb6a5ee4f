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

use http::header::AUTHORIZATION;
use http::{HeaderValue, StatusCode, response};

pub use self::credentials::{CredentialStore, Credentials, MemoryCredentials};
use self::flow::Setting;
use self::running::Running;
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
    pub(super) fn authorize(&mut self, purpose: Purpose, mut outgoing: Outgoing) -> Option<Outgoing> {
        let is_ours =
            !outgoing.call_headers.as_ref().is_some_and(|headers| headers.contains_key(AUTHORIZATION));
        let Some(auth) = self.oauth.as_mut().filter(|_| is_ours) else { return Some(outgoing) };
        let has_expired =
            auth.world.shared().held.as_ref().is_some_and(|held| held.grant.has_expired(self.now.wall));
        let renewal = auth.challenge.clone().filter(|_| has_expired && outgoing.bearer.renewals == 0);
        // A step up can take minutes, and the token that there is serves other requests meanwhile.
        let is_due = auth.running.as_ref().is_some_and(|running| !running.is_step_up) || renewal.is_some();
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
        let (mut challenge, mut again) = (Challenge::find(&head.headers).unwrap_or_default(), sent.clone());
        let is_stale = sent.bearer.token != auth.token;
        if head.status == StatusCode::UNAUTHORIZED && !challenge.wants_scopes() {
            again.bearer.renewals += u8::from(!is_stale);
            auth.challenge = Some(challenge.clone());
        } else {
            let held = auth.world.shared().held.clone();
            let has_them = held
                .is_some_and(|held| challenge.scopes.iter().all(|scope| held.grant.scopes.contains(scope)));
            if !challenge.wants_scopes() || has_them && !is_stale {
                return;
            }
            again.bearer.step_ups += u8::from(!is_stale);
            let earlier = auth.challenge.as_ref().and_then(|earlier| earlier.resource_metadata.clone());
            challenge.resource_metadata = challenge.resource_metadata.or(earlier);
        }
        if again.bearer.renewals > MAX_RENEWALS || again.bearer.step_ups > MAX_STEP_UPS {
            return;
        }
        self.wire.release(purpose, self.now);
        if is_stale {
            return self.send(purpose, again);
        }
        again.bearer.met = Some(Box::new(challenge.clone()));
        self.wire.set_aside(purpose, again);
        self.start_flow(Some(challenge));
    }

    /// Lets go of the requests that have waited for a flow.
    fn flow_ended(&mut self, served: Option<&Challenge>, outcome: &Result<(), String>) {
        let Some(auth) = &mut self.oauth else { return };
        auth.has_resumed |= outcome.is_ok();
        let token = auth.world.shared().held.as_ref().and_then(|held| held.grant.header());
        let is_new = std::mem::replace(&mut auth.token, token) != auth.token;
        let waiting = self.wire.aside.keys().copied().collect::<Vec<_>>();
        if is_new {
            self.cache.clear();
            self.retry_listener();
        }
        if let Session::Negotiating(handshake) = &self.session {
            self.timers.set(Timer::Step, self.now.monotonic + handshake.patience);
        }
        for purpose in waiting {
            let Some(mut outgoing) = self.wire.aside.remove(&purpose) else { continue };
            let met = outgoing.bearer.met.take();
            // A step up that has failed says nothing of the requests that need other scopes, or none.
            let shares_fate =
                served.is_none_or(|served| !served.wants_scopes() || met.as_deref() == Some(served));
            match outcome {
                Err(problem) if shares_fate => {
                    let status = if met.is_some_and(|it| it.wants_scopes()) {
                        StatusCode::FORBIDDEN
                    } else {
                        StatusCode::UNAUTHORIZED
                    };
                    let failure = Failure::new(
                        ErrorKind::OAuth(problem.clone()),
                        Nature::Refused { status, has_own_id: false },
                    );
                    self.heard(Some(purpose), Heard::Answer(Err(failure)));
                }
                _ => {
                    // A flow that was for other scopes has not used up a try.
                    outgoing.bearer.step_ups -=
                        u8::from(met.as_deref().is_some_and(|met| met.wants_scopes() && Some(met) != served));
                    // A token that is born expired by our clock gets its chance all the same.
                    outgoing.bearer.renewals =
                        outgoing.bearer.renewals.max((met.is_none() && served.is_some()).into());
                    self.send(purpose, outgoing);
                }
            }
        }
        self.close_if_quiet();
    }

    /// Whether a timer must wait for the flow. Those that do are set anew when it has ended.
    pub(super) fn is_held_up(&self, timer: Timer) -> bool {
        let Some(running) = self.oauth.as_ref().and_then(|auth| auth.running.as_ref()) else { return false };
        match timer {
            Timer::Step => true,
            Timer::Call(id) => running.is_with_person() && self.waits_for_token(id),
            Timer::Notice(id) => {
                running.is_with_person() && self.wire.aside.contains_key(&Purpose::Notice(id))
            }
            _ => false,
        }
    }

    fn waits_for_token(&self, id: CallId) -> bool {
        self.calls.get(&id).is_some_and(|call| matches!(call.state, State::Queued))
            || self.wire.aside.contains_key(&Purpose::Call(id))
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
        for id in self.calls_where(|_| true) {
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
