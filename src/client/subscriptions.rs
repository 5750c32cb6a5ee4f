//! Subscriptions to changes, which outlast streams, sessions and a server's change of generation.
//!
//! Each try starts with a call that waits for a session. On a modern one that call is `subscriptions/listen`. On an
//! older one it ends there, each resource is subscribed to, and the changes come on the session's own stream.

use std::collections::BTreeSet;
use std::time::Duration;

use super::calls::Goal;
use super::session::Session;
use super::transport::Backoff;
use super::{CallId, CallOptions, Client, Error, ErrorKind, Event, Outcome, Timer};
use crate::jsonrpc::{Object, code};
use crate::model::{Filter, ListenParams};
use crate::protocol::{Change, method};
use crate::time::Instant;

pub(super) struct Subscription {
    wanted: BTreeSet<Change>,
    options: CallOptions,
    /// False if the client keeps it for requests that the user made to an earlier, legacy server.
    is_users: bool,
    phase: Phase,
    /// Those of its present try. Some may have ended.
    calls: Vec<CallId>,
    /// When its first tries have had their time. `None` once it has been in place.
    pub deadline: Option<Instant>,
    timeout: Duration,
    backoff: Backoff,
}

impl Subscription {
    fn has_been_live(&self) -> bool {
        self.deadline.is_none()
    }
}

enum Phase {
    /// Its timer starts the next try.
    Resting,
    /// Its call waits for a session, or is a modern listen.
    Calling,
    /// On a legacy session, which has yet to answer this many `resources/subscribe`.
    OnSession { unanswered: usize, granted: BTreeSet<Change> },
}

impl Client {
    pub(super) fn begin_subscription(
        &mut self,
        filter: &Filter,
        options: CallOptions,
        is_users: bool,
    ) -> CallId {
        let (id, wanted, backoff) = (CallId(self.next_id()), filter.changes().collect(), Backoff::default());
        let timeout = options.timeout.unwrap_or(self.limits.timeout);
        let deadline = is_users.then_some(self.now.monotonic + timeout);
        let subscription = Subscription {
            wanted,
            options,
            is_users,
            phase: Phase::Resting,
            calls: Vec::new(),
            deadline,
            timeout,
            backoff,
        };
        self.subscriptions.insert(id, subscription);
        match self.subscriptions.len() > self.limits.max_calls {
            true => self.end_subscription(
                id,
                Error::new(ErrorKind::TooManyCalls(self.limits.max_calls), Outcome::NotRun),
            ),
            false => self.try_subscription(id),
        }
        id
    }

    pub(super) fn subscription_due(&mut self, id: CallId) {
        let Some(Subscription { deadline, timeout, phase, .. }) = self.subscriptions.get(&id) else { return };
        match phase {
            _ if deadline.is_some_and(|deadline| deadline <= self.now.monotonic) => {
                self.end_subscription(id, Error::new(ErrorKind::Timeout(*timeout), Outcome::NotRun));
            }
            Phase::Resting => self.try_subscription(id),
            Phase::Calling => self.wake_subscription(id, None),
            Phase::OnSession { .. } => {
                // Some servers send the head of a stream only with its first event.
                let silence = self.silence_for(*timeout);
                match self.listener.sent.is_some_and(|sent| sent + silence <= self.now.monotonic) {
                    true => self.go_live_on_session(id),
                    false => self.wake_subscription(id, Some(silence)),
                }
            }
        }
    }

    /// How long a GET must go unanswered to count as open.
    fn silence_for(&self, timeout: Duration) -> Duration {
        self.limits.probe_silence.min(timeout / 2).max(Duration::from_millis(1))
    }

    /// Sets its timer for the end of `pause` or for its deadline, whichever comes first.
    fn wake_subscription(&mut self, id: CallId, pause: Option<Duration>) {
        let deadline = self.subscriptions.get(&id).and_then(|subscription| subscription.deadline);
        if let Some(at) = pause.map(|pause| self.now.monotonic + pause).into_iter().chain(deadline).min() {
            self.timers.set(Timer::Subscription(id), at);
        }
    }

    fn try_subscription(&mut self, id: CallId) {
        self.wake_subscription(id, None);
        let Some(subscription) = self.subscriptions.get_mut(&id) else { return };
        subscription.phase = Phase::Calling;
        let params =
            ListenParams { filter: subscription.wanted.iter().cloned().collect(), ..ListenParams::default() };
        let (params, options) =
            (Object::encode(&params).expect("a filter always encodes"), subscription.options.clone());
        let call = self.begin(Goal::Listen(id), method::LISTEN.into(), params, options);
        self.subscriptions.entry(id).and_modify(|subscription| subscription.calls.push(call));
    }

    /// Hears the end of a subscription's first call.
    pub(super) fn listen_ended(&mut self, id: CallId, ended: Result<Object, Error>) {
        let is_on_older_session = matches!(self.session, Session::Ready(_)) && !self.is_modern();
        let Some(subscription) =
            self.subscriptions.get_mut(&id).filter(|it| matches!(it.phase, Phase::Calling))
        else {
            return;
        };
        match ended {
            Err(error) => self.subscription_failed(id, error),
            Ok(result) if is_on_older_session && result.is_empty() => self.subscribe_on_session(id),
            Ok(_) if subscription.has_been_live() => self.rest(id, None),
            Ok(result) => {
                let problem = "the subscription ended before it was acknowledged".into();
                self.end_subscription(
                    id,
                    Error::new(ErrorKind::BadResult { problem, result: result.into() }, Outcome::Answered),
                );
            }
        }
    }

    fn subscribe_on_session(&mut self, id: CallId) {
        let Some((subscription, server)) = self.subscriptions.get_mut(&id).zip(self.server.as_ref()) else {
            return;
        };
        // Requests arrive in any order, so one that is under way could undo these.
        let is_wanted = |params| subscription.wanted.contains(&resource_in(params));
        if self.calls.values().any(|call| call.method == method::UNSUBSCRIBE && is_wanted(&call.params)) {
            return self.rest(id, None);
        }
        // The Python SDK serves `resources/subscribe` without declaring it.
        let is_granted =
            |change: &&Change| matches!(change, Change::Resource(_)) || server.capabilities.announces(change);
        let granted = subscription.wanted.iter().filter(is_granted).cloned().collect();
        let (uris, options) =
            (uri_params(&subscription.wanted), subscription.options.clone().safe_to_repeat());
        subscription.phase = Phase::OnSession { unanswered: uris.len() + 1, granted };
        for params in uris {
            let call = self.begin(Goal::Subscribe(id), method::SUBSCRIBE.into(), params, options.clone());
            self.subscriptions.entry(id).and_modify(|subscription| subscription.calls.push(call));
        }
        self.subscribed(id, &Object::default(), Ok(()));
    }

    /// Hears the answer to one `resources/subscribe`.
    pub(super) fn subscribed(&mut self, id: CallId, params: &Object, answer: Result<(), Error>) {
        let Some(Subscription { phase: Phase::OnSession { unanswered, granted }, timeout, .. }) =
            self.subscriptions.get_mut(&id)
        else {
            return;
        };
        match answer {
            Ok(()) => {}
            Err(error) if matches!(error.kind(), ErrorKind::Rpc { error, .. } if error.code == code::METHOD_NOT_FOUND) =>
            {
                granted.remove(&resource_in(params));
            }
            Err(error) => return self.subscription_failed(id, error),
        }
        *unanswered -= 1;
        if *unanswered == 0 {
            let timeout = *timeout;
            self.wake_subscription(id, Some(self.silence_for(timeout)));
            self.follow_stream(id);
        }
    }

    /// Hears that the stream of a legacy session has opened, or will not.
    pub(super) fn session_stream_changed(&mut self) {
        for id in Vec::from_iter(self.subscriptions.keys().copied()) {
            self.follow_stream(id);
        }
    }

    /// Hears that the stream of a legacy session has been asked for again. Its head may not come before its first event.
    pub(super) fn session_stream_sought(&mut self) {
        let waiting = self
            .subscriptions
            .iter()
            .filter(|(_, it)| matches!(it.phase, Phase::OnSession { unanswered: 0, .. }));
        for (id, timeout) in Vec::from_iter(waiting.map(|(&id, it)| (id, it.timeout))) {
            self.wake_subscription(id, Some(self.silence_for(timeout)));
        }
    }

    fn follow_stream(&mut self, id: CallId) {
        if let Some(Phase::OnSession { unanswered: 0, .. }) = self.subscriptions.get(&id).map(|it| &it.phase)
        {
            match self.session_stream() {
                Ok(true) => self.go_live_on_session(id),
                Ok(false) => {}
                Err(cause) => self
                    .end_subscription(id, Error::new(ErrorKind::NoStream(Box::new(cause)), Outcome::NotRun)),
            }
        }
    }

    fn go_live_on_session(&mut self, id: CallId) {
        if let Some(Phase::OnSession { granted, .. }) = self.subscriptions.get(&id).map(|it| &it.phase) {
            self.go_live(id, granted.iter().cloned().collect());
        }
    }

    pub(super) fn go_live(&mut self, id: CallId, granted: Filter) {
        let Some(subscription) = self.subscriptions.get_mut(&id) else { return };
        let is_again = subscription.deadline.take().is_none();
        subscription.backoff.opened(self.now.monotonic);
        self.timers.clear(Timer::Subscription(id));
        // Whatever changed before this moment was not announced.
        subscription.wanted.iter().for_each(|change| self.cache.changed(change));
        if subscription.is_users {
            self.emit(Event::Listening { call: id, granted, is_again });
        }
    }

    /// Hands on a change that came on the listen of `subscription`, or else on a stream of the session.
    pub(super) fn changed(&mut self, change: &Change, listen: Option<CallId>) {
        self.cache.changed(change);
        let uri = if let Change::Resource(uri) = change { &**uri } else { "" };
        // One at a time, since the URI may be long.
        let covering = || wholes(uri).map(Change::resource).chain([change.clone()]);
        let is_meant = |(id, subscription): &(&CallId, &Subscription)| match subscription.phase {
            Phase::OnSession { .. } => covering().any(|it| subscription.wanted.contains(&it)),
            _ => listen == Some(**id),
        };
        let candidates =
            listen.map_or_else(|| self.subscriptions.range(..), |id| self.subscriptions.range(id..=id));
        let meant = candidates.filter(is_meant).filter(|(_, it)| it.is_users && it.has_been_live());
        for call in meant.map(|(&id, _)| id).collect::<Vec<_>>() {
            // A stream that carries changes is worth coming back to at once, however often it is cut.
            self.subscriptions.entry(call).and_modify(|subscription| subscription.backoff.reset());
            self.emit(Event::Changed { call, change: change.clone() });
        }
    }

    /// A legacy session takes its subscriptions with it.
    pub(super) fn session_subscriptions_lost(&mut self) {
        let lost = self.subscriptions.iter().filter(|(_, it)| matches!(it.phase, Phase::OnSession { .. }));
        lost.map(|(&id, _)| id).collect::<Vec<_>>().into_iter().for_each(|id| self.rest(id, None));
    }

    /// One that has worked is tried again, unless the server has refused it for good.
    fn subscription_failed(&mut self, id: CallId, error: Error) {
        let status = match error.kind() {
            ErrorKind::Rpc { error, status } if error.code != code::INTERNAL_ERROR => {
                Some(status.map_or(400, |it| it.as_u16()))
            }
            ErrorKind::Status(reply) => Some(reply.status.as_u16()),
            _ => None,
        };
        let is_final = matches!(error.kind(), ErrorKind::Closed | ErrorKind::SignInNeeded)
            || matches!(status, Some(401 | 403))
            || matches!(status, Some(400..=407)) && matches!(self.session, Session::Ready(_));
        match self.subscriptions.get(&id) {
            Some(subscription) if subscription.has_been_live() && !is_final => {
                tracing::debug!(%error, "a subscription is tried again");
                self.rest(
                    id,
                    if let ErrorKind::Status(reply) = error.kind() { reply.retry_after } else { None },
                );
            }
            _ => self.end_subscription(id, error),
        }
    }

    fn rest(&mut self, id: CallId, at_least: Option<Duration>) {
        let Some(subscription) = self.subscriptions.get_mut(&id) else { return };
        subscription.phase = Phase::Resting;
        subscription.backoff.lengthen();
        subscription.backoff.closed(self.now.monotonic, self.limits.max_backoff);
        let pause =
            subscription.backoff.pause(self.limits.min_backoff, self.limits.max_backoff, &mut self.rng);
        let calls = std::mem::take(&mut subscription.calls);
        self.wake_subscription(id, at_least.max(Some(pause)));
        self.stop_calls(&calls);
    }

    pub(super) fn end_subscription(&mut self, id: CallId, error: Error) {
        let Some(mut ended) = self.subscriptions.remove(&id) else { return };
        self.timers.clear(Timer::Subscription(id));
        self.stop_calls(&ended.calls);
        if let (Phase::OnSession { .. }, Session::Ready(_)) = (&ended.phase, &self.session) {
            let is_kept =
                |change: &Change| self.subscriptions.values().any(|other| other.wanted.contains(change));
            ended.wanted.retain(|change| !is_kept(change) && !self.wishes.has(change));
            for params in uri_params(&ended.wanted) {
                self.begin(Goal::Restore, method::UNSUBSCRIBE.into(), params, ended.options.clone());
            }
        }
        if ended.is_users {
            self.emit(Event::Done { call: id, result: Err(error) });
        }
    }

    fn stop_calls(&mut self, calls: &[CallId]) {
        calls.iter().for_each(|&call| self.give_up(call, ErrorKind::Cancelled));
    }
}

/// The resources that `uri` may be a part of. An update of a part is one of the whole too.
pub(super) fn wholes(uri: &str) -> impl Iterator<Item = &str> {
    uri.match_indices('/').take(64).flat_map(|(at, _)| [&uri[..at], &uri[..=at]])
}

pub(super) fn resource_in(params: &Object) -> Change {
    Change::resource(params.text("uri").unwrap_or_default())
}

fn uri_params(changes: &BTreeSet<Change>) -> Vec<Object> {
    let uris =
        changes.iter().filter_map(|change| if let Change::Resource(uri) = change { Some(uri) } else { None });
    uris.map(|uri| Object::builder().text("uri", uri).finish()).collect()
}
