//! Calls, from their start to their one end. Nothing here knows which transport carries them.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use super::input::Round;
use super::session::Session;
use super::transport::Resumption;
use super::wire::{Link, Purpose};
use super::{CallId, CallOptions, Client, Error, ErrorKind, Event, Outcome, Timer};
use crate::jsonrpc::Object;
use crate::protocol::{Generation, meta, method, request};
use crate::time::Instant;

pub(super) struct Call {
    pub goal: Goal,
    pub method: Cow<'static, str>,
    /// Without their `_meta`, which each attempt writes anew.
    pub params: Object,
    /// What the user put in `_meta`.
    pub meta: Option<Box<Object>>,
    pub options: CallOptions,
    pub state: State,
    pub repeats: Repeats,
    /// How often the server has asked for input.
    pub rounds: u32,
    pub cache_epoch: u64,
    pub started: Instant,
    /// When its clock was last set or went on, and when it then runs out.
    running: (Instant, Instant),
    /// Since when the user has been busy for it, counting only the questions that have ended.
    held_since: Option<Instant>,
    timeout: Duration,
}

/// Who wants what of a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Goal {
    /// The user wants its result.
    Result,
    /// The user wants negotiation to end. Nothing is sent for it.
    Connection,
    /// The user wants it sent as a notification.
    Notification,
    /// This subscription wants a modern listen, or else only a session.
    Listen(CallId),
    /// This subscription wants the updates of one resource, in a legacy session.
    Subscribe(CallId),
    /// The client wants a page of tools, to learn their headers.
    ToolHeaders,
    /// The client brings the session into line with what the user has asked of it, or of an earlier one.
    Restore,
}

pub(super) enum State {
    /// Waiting for negotiation.
    Queued,
    /// Refused for its headers with this error, and waiting for the tools to be listed.
    AwaitingToolHeaders(Error),
    /// The server has asked for input, and the call's clock has stopped.
    AwaitingInput(Box<Round>),
    Sent(Attempt),
}

/// One sending of a call's request.
pub(super) struct Attempt {
    /// Its JSON-RPC id, and its progress token.
    pub id: u64,
    pub link: Arc<Link>,
    /// An HTTP+SSE server has taken it, and the answer is due on the session's stream.
    pub is_accepted: bool,
    /// It is a listen that has been acknowledged, so the call's clock has stopped.
    pub is_listening: bool,
    pub resumption: Option<Box<Resumption>>,
}

/// A call is repeated once at most for each reason.
#[derive(Default)]
pub(super) struct Repeats {
    pub for_lost_session: bool,
    pub for_headers: bool,
    pub for_lost_answer: bool,
}

impl Call {
    pub(super) fn attempt(&mut self) -> Option<&mut Attempt> {
        if let State::Sent(attempt) = &mut self.state { Some(attempt) } else { None }
    }

    pub(super) fn owner(&self, id: CallId) -> Option<CallId> {
        matches!(self.goal, Goal::Result | Goal::Connection | Goal::Notification).then_some(id)
    }

    pub(super) fn timeout(&self) -> Duration {
        self.timeout
    }
}

impl Client {
    pub(super) fn begin(
        &mut self,
        goal: Goal,
        method: Cow<'static, str>,
        params: Object,
        options: CallOptions,
    ) -> CallId {
        let id = CallId(self.next_id());
        let timeout = options.timeout.unwrap_or(self.limits.timeout);
        let (state, repeats, started) = (State::Queued, Repeats::default(), self.now.monotonic);
        let mut call = Box::new(Call {
            goal,
            method,
            params,
            meta: None,
            options,
            state,
            repeats,
            rounds: 0,
            cache_epoch: 0,
            timeout,
            started,
            running: (started, started + timeout),
            held_since: None,
        });
        if call.params.get(meta::KEY).is_some() || call.options.meta.is_some() {
            // The version is the client's to name, and so is the token: the user's own could be another call's.
            let (own, added) = (
                call.params.object(meta::KEY).unwrap_or_default(),
                call.options.meta.take().unwrap_or_default(),
            );
            let others = own.without(|key| added.count(key) > 0);
            let given = added.iter().fold(others, |all, (key, value)| all.raw(&key, &value)).finish();
            call.options.wants_progress |= given.get(meta::PROGRESS_TOKEN).is_some();
            let kept = given.without(|key| [meta::PROGRESS_TOKEN, meta::PROTOCOL_VERSION].contains(&key));
            call.meta = Some(Box::new(kept.finish()));
            call.params = call.params.without(|key| key == meta::KEY).finish();
        }
        let refusal = match &*call.method {
            method::INITIALIZE => {
                Some(ErrorKind::InvalidRequest("the client sends initialize itself".into()))
            }
            // It would go into every later request to a modern server.
            method::SET_LOG_LEVEL if request::level_to_set(&call.params).is_err() => {
                Some(ErrorKind::InvalidRequest("its level is no log level".into()))
            }
            _ if goal == Goal::Result && self.calls.len() >= self.limits.max_calls => {
                Some(ErrorKind::TooManyCalls(self.limits.max_calls))
            }
            _ => None,
        };
        if goal == Goal::Result {
            self.drop_chores_that_undo(&call);
        }
        self.calls.insert(id, call);
        self.timers.set(Timer::Call(id), started + timeout);
        match refusal {
            Some(kind) => self.finish(id, Err(Error::new(kind, Outcome::NotRun))),
            None => self.dispatch(id),
        }
        id
    }

    /// Sends a call, for the first time or again, as soon as there is a session.
    pub(super) fn dispatch(&mut self, id: CallId) {
        self.end_attempt(id);
        let Some(call) = self.calls.get(&id) else { return };
        match &self.session {
            // Each session restores anew, so a server that loses them all would get handshakes without end.
            Session::Idle if call.goal == Goal::Restore => self.give_up(id, ErrorKind::Cancelled),
            Session::Idle => self.negotiate(),
            Session::Negotiating(_) => {}
            // An older server would ignore the answers, and run the call from its start.
            Session::Ready(link) if call.rounds > 0 && link.generation != Generation::Modern => {
                let kind = ErrorKind::Input("the server that asked has been replaced by an older one".into());
                self.finish(id, Err(Error::new(kind, Outcome::Answered)));
            }
            Session::Ready(link) => {
                let (is_modern, done) = (link.generation == Generation::Modern, || Some(Object::default()));
                let known = match (call.goal, &*call.method) {
                    (Goal::Connection, _) => done(),
                    (Goal::Listen(_), _) if !is_modern => done(),
                    // A modern server is told the level with each request, and asks for the roots whenever it needs them.
                    (_, method::SET_LOG_LEVEL | method::ROOTS_CHANGED) if is_modern => done(),
                    _ => self.cache.get(call, self.now.monotonic),
                };
                match known {
                    Some(result) => self.finish_unsent(id, result),
                    None if call.goal.is_chore() => self.take_turn(id, Arc::clone(link)),
                    None => self.post(id, Arc::clone(link)),
                }
            }
            Session::Closing | Session::Closed => {
                self.finish(id, Err(Error::new(ErrorKind::Closed, Outcome::NotRun)))
            }
        }
    }

    pub(super) fn send_queued(&mut self) {
        for id in self.calls_where(|call| matches!(call.state, State::Queued)) {
            self.dispatch(id);
        }
    }

    pub(super) fn fail_queued(&mut self, error: &Error) {
        for id in self.calls_where(|call| matches!(call.state, State::Queued)) {
            self.finish(id, Err(error.clone()));
        }
    }

    /// Oldest first.
    pub(super) fn calls_where(&self, wanted: impl Fn(&Call) -> bool) -> Vec<CallId> {
        let mut ids: Vec<_> = self.calls.iter().filter(|(_, call)| wanted(call)).map(|(&id, _)| id).collect();
        ids.sort_unstable();
        ids
    }

    /// Gives a call all of its time again.
    pub(super) fn start_clock_anew(&mut self, id: CallId) {
        self.calls.entry(id).and_modify(|call| call.started = self.now.monotonic);
        self.restart_clock(id);
    }

    pub(super) fn restart_clock(&mut self, id: CallId) {
        if let Some(call) = self.calls.get_mut(&id) {
            let latest = call.started + self.limits.max_call_time.max(call.timeout);
            call.running = (self.now.monotonic, latest.min(self.now.monotonic + call.timeout));
            self.timers.set(Timer::Call(id), call.running.1);
        }
    }

    /// Gives a call back the time since the user was `asked`, once no question holds it up. It gets no more than
    /// that, or the questions of other calls on a shared stream would keep it alive.
    pub(super) fn resume_clock(&mut self, id: CallId, asked: Instant) {
        let has_clock = |call: &&mut Box<Call>| {
            !matches!(call.state, State::AwaitingInput(_) | State::Sent(Attempt { is_listening: true, .. }))
        };
        let Some(call) = self.calls.get_mut(&id).filter(has_clock) else { return };
        let since = call.held_since.take().map_or(asked, |since| since.min(asked));
        if self.inputs.hold_up(id) {
            call.held_since = Some(since);
            return;
        }
        let held = self.now.monotonic - since.max(call.running.0);
        (call.started, call.running) = (call.started + held, (self.now.monotonic, call.running.1 + held));
        self.timers.set(Timer::Call(id), call.running.1);
    }

    pub(super) fn call_timed_out(&mut self, id: CallId) {
        let Some(call) = self.calls.get(&id) else { return };
        let is_capped = self.now.monotonic >= call.started + self.limits.max_call_time;
        let waited = if is_capped { self.limits.max_call_time.max(call.timeout) } else { call.timeout };
        match (&call.state, &self.session) {
            // The end of the input lets its clock go on.
            (State::Sent(_) | State::Queued, _) if self.inputs.hold_up(id) => {}
            (State::Queued, Session::Negotiating(handshake)) => {
                self.finish(id, Err(handshake.ladder.error(ErrorKind::Timeout(waited))));
            }
            (State::AwaitingInput(_), _) => self.end_round(id),
            _ => self.give_up(id, ErrorKind::Timeout(waited)),
        }
    }

    /// Ends a call that may be running, and tells the server.
    pub(super) fn give_up(&mut self, id: CallId, kind: ErrorKind) {
        self.withdraw(id, &kind);
        self.abandon(id, Error::new(kind, Outcome::NotRun));
    }

    /// Ends a call that may be running, and drops its exchange.
    pub(super) fn abandon(&mut self, id: CallId, error: Error) {
        let is_sent =
            self.calls.get_mut(&id).and_then(|call| call.attempt()).is_some() && !self.is_unsent(id);
        self.wire.abort(Purpose::Call(id));
        self.finish(id, Err(if is_sent { error.with_outcome(Outcome::Unknown) } else { error }));
    }

    /// Ends a call whose result needed no answer from the server, and is nothing to cache anew.
    pub(super) fn finish_unsent(&mut self, id: CallId, result: Object) {
        self.calls.get_mut(&id).into_iter().for_each(|call| call.cache_epoch = u64::MAX);
        self.finish(id, Ok(result));
    }

    /// The one place where a call ends.
    pub(super) fn finish(&mut self, id: CallId, result: Result<Object, Error>) {
        self.end_attempt(id);
        self.withdraw_inputs_of(id);
        let Some(call) = self.calls.remove(&id) else { return };
        self.timers.clear(Timer::Call(id));
        if result.as_ref().is_err_and(|error| matches!(error.kind(), ErrorKind::Rpc { .. })) {
            self.cache.doubt(&call);
        }
        let result = match result {
            Ok(result) => Ok(self.learn(&call, result)),
            Err(error) if call.repeats.for_lost_answer && error.outcome() == Outcome::NotRun => {
                Err(error.with_outcome(Outcome::Unknown))
            }
            // This round did not run, but an earlier one did.
            Err(error) if call.rounds > 0 && error.outcome() == Outcome::NotRun => {
                Err(error.with_outcome(Outcome::Answered))
            }
            failed => failed,
        };
        match (call.goal, result) {
            (Goal::Result | Goal::Connection | Goal::Notification, result) => {
                self.emit(Event::Done { call: id, result })
            }
            (Goal::Listen(subscription), result) => self.listen_ended(subscription, result),
            (Goal::Subscribe(subscription), result) => {
                self.subscribed(subscription, &call.params, result.map(drop))
            }
            (Goal::ToolHeaders, result) => self.tools_listed(result.ok(), call.options),
            (Goal::Restore, Err(error)) => tracing::warn!(method = &*call.method, %error, "not restored"),
            (Goal::Restore, Ok(_)) => {}
        }
    }

    pub(super) fn end_attempt(&mut self, id: CallId) {
        let Some(call) = self.calls.get_mut(&id) else { return };
        if let State::Sent(attempt) = std::mem::replace(&mut call.state, State::Queued) {
            self.attempts.remove(&attempt.id);
            self.chores.running -= usize::from(call.goal.is_chore());
            self.wire.release(Purpose::Call(id), self.now);
            if attempt.resumption.is_some() {
                self.timers.clear(Timer::Resume(id));
            }
            // A repeat has yet to be acknowledged.
            if attempt.is_listening {
                self.start_clock_anew(id);
            }
        }
    }

    /// Keeps what a result says about later requests.
    fn learn(&mut self, call: &Call, mut result: Object) -> Object {
        if call.goal == Goal::Result {
            self.wishes.record(&call.method, &call.params);
        }
        if self.is_modern() {
            match &*call.method {
                method::LIST_TOOLS if self.stdio.is_none() => result = self.modern.learn_tools(result),
                method::SET_LOG_LEVEL => {
                    self.modern.set_log_level(&call.params.text("level").unwrap_or_default())
                }
                _ => {}
            }
            self.cache.put(call, &result, self.now.monotonic, self.limits.max_cache);
        }
        result
    }
}
