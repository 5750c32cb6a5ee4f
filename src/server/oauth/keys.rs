//! The issuer's keys: fetched once for all who wait, at a bounded rate, and kept through an outage.

use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use http::Method;
use url::Url;

use super::key_set::KeySet;
use crate::buffer::Body;
use crate::oauth::Reach;
use crate::oauth::metadata::{self, IssuerMetadata};
use crate::sync::lock;
use crate::time::{Instant, Now};

/// How old keys get before they are fetched again in the background, so that a withdrawn one stops working.
const LIFE: Duration = Duration::from_secs(300);

/// The pause between fetches, after one that failed or that an unknown key has caused.
const AFTER_FAILURE: Duration = Duration::from_secs(2);
const AFTER_UNKNOWN_KEY: Duration = Duration::from_secs(10);

pub(super) struct Keys {
    /// `None` if they are fixed.
    source: Option<Source>,
    state: Mutex<State>,
}

pub(super) struct Source {
    pub issuer: String,
    pub base: Url,
    pub jwks_url: Option<String>,
}

#[derive(Default)]
struct State {
    set: Option<Arc<KeySet>>,
    stale_at: Instant,
    not_before: Instant,
    is_fetching: bool,
    /// Counts the fetches that have ended.
    fetches: u64,
    has_failed: bool,
    waiting: Vec<Waker>,
}

/// Why keys are fetched.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    Age,
    UnknownKey,
}

/// What can be said of a token whose key is not among those that there are.
pub(super) enum Unknown {
    Wait(KeyWait),
    Denied,
    Unavailable,
}

impl Keys {
    pub(super) fn new(source: Option<Source>, set: Option<KeySet>) -> Arc<Self> {
        Arc::new(Self { source, state: Mutex::new(State { set: set.map(Arc::new), ..State::default() }) })
    }

    /// The keys that there are, and the fetch to start if they are old.
    pub(super) fn current(self: &Arc<Self>, now: Instant) -> (Option<Arc<KeySet>>, Option<KeyFetch>) {
        let mut state = lock(&self.state);
        let fetch = (state.stale_at <= now).then(|| self.start(&mut state, now, Cause::Age)).flatten();
        (state.set.clone(), fetch)
    }

    /// `seen` are the keys that lack it. A request waits for one fetch at most.
    pub(super) fn lacking(
        self: &Arc<Self>,
        seen: Option<&Arc<KeySet>>,
        may_wait: bool,
        now: Instant,
    ) -> (Unknown, Option<KeyFetch>) {
        let mut state = lock(&self.state);
        let has_news = state.set.as_ref().map(Arc::as_ptr) != seen.map(Arc::as_ptr);
        let fetch = (may_wait && !has_news).then(|| self.start(&mut state, now, Cause::UnknownKey)).flatten();
        let unknown = match () {
            () if may_wait && (has_news || state.is_fetching) => Unknown::Wait(KeyWait {
                keys: Arc::clone(self),
                until: state.fetches + u64::from(!has_news),
                waker: None,
            }),
            // A 401 would send the client to sign in again, with a token that may well be good.
            () if state.has_failed => Unknown::Unavailable,
            () => Unknown::Denied,
        };
        (unknown, fetch)
    }

    fn start(self: &Arc<Self>, state: &mut State, now: Instant, cause: Cause) -> Option<KeyFetch> {
        let pause = if cause == Cause::Age { AFTER_FAILURE } else { AFTER_UNKNOWN_KEY };
        let source = self.source.as_ref().filter(|_| !state.is_fetching && state.not_before <= now)?;
        (state.is_fetching, state.not_before) = (true, now + pause);
        let places =
            source.jwks_url.clone().map_or_else(|| IssuerMetadata::places(&source.base), |url| vec![url]);
        let is_at_keys = source.jwks_url.is_some();
        Some(KeyFetch {
            keys: Arc::clone(self),
            places: places.into(),
            is_at_keys,
            cause,
            outcome: Err("it was not run".into()),
        })
    }
}

/// A fetch of the issuer's keys, which other requests may be waiting for. Run it in the background: send each
/// [`request`](Self::request), report what comes of it, and drop this when there is none left.
pub struct KeyFetch {
    keys: Arc<Keys>,
    places: VecDeque<String>,
    /// Otherwise it is at the metadata that leads to them.
    is_at_keys: bool,
    cause: Cause,
    outcome: Result<(KeySet, Instant), String>,
}

impl KeyFetch {
    /// The next request. Give up on it after a few seconds, or after [`MAX_DOCUMENT`](crate::oauth::MAX_DOCUMENT).
    pub fn request(&mut self) -> Option<http::Request<Body>> {
        let (source, place) = (self.keys.source.as_ref()?, self.places.pop_front()?);
        let request = metadata::request(&Reach::of(&source.base), Method::GET, &place, Bytes::new());
        request.map_err(|problem| self.outcome = Err(problem)).ok()
    }

    /// Reports the response to that request, or why there is none.
    pub fn handle_response(&mut self, response: Result<http::Response<Bytes>, String>, now: Now) {
        let body = response.and_then(|response| match response.status() {
            status if status.is_success() => Ok(response.into_body()),
            status => Err(format!("HTTP {status}")),
        });
        if self.is_at_keys {
            self.outcome =
                body.and_then(|body| KeySet::new(&metadata::decode(&body)?)).map(|set| (set, now.monotonic));
            return;
        }
        let issuer = self.keys.source.as_ref().map_or("", |source| &source.issuer);
        let found = body.and_then(|body| metadata::decode::<IssuerMetadata>(&body)?.confirm(issuer));
        match found.and_then(|found| found.jwks_uri.ok_or_else(|| "it has no jwks_uri".into())) {
            Ok(url) => (self.places, self.is_at_keys) = ([url].into(), true),
            Err(problem) => self.outcome = Err(format!("the issuer's metadata: {problem}")),
        }
    }
}

impl Drop for KeyFetch {
    fn drop(&mut self) {
        let mut state = lock(&self.keys.state);
        (state.is_fetching, state.has_failed) = (false, self.outcome.is_err());
        state.fetches += 1;
        match std::mem::replace(&mut self.outcome, Err(String::new())) {
            Ok((set, at)) => {
                // It is no outage: the issuer has withdrawn every key.
                if let Err(problem) = set.check_usable() {
                    tracing::warn!(problem, "no token can be accepted");
                }
                // The same keys stay the same object, and with it the tokens that they have vouched for.
                state.set = state.set.take().filter(|old| old.is_same(&set)).or_else(|| Some(Arc::new(set)));
                state.stale_at = at + LIFE;
                if self.cause == Cause::Age {
                    state.not_before = at;
                }
            }
            Err(problem) => {
                let issuer = self.keys.source.as_ref().map(|source| &source.issuer);
                tracing::warn!(
                    issuer,
                    problem = format!("{problem:.1000}"),
                    "the issuer's keys cannot be fetched"
                )
            }
        }
        let waiting = std::mem::take(&mut state.waiting);
        drop(state);
        waiting.into_iter().for_each(Waker::wake);
    }
}

/// Ends when a fetch of the keys has, for better or worse. A host without futures polls it with
/// [`Waker::noop`] whenever it has dropped a [`KeyFetch`].
pub struct KeyWait {
    keys: Arc<Keys>,
    until: u64,
    waker: Option<Waker>,
}

impl Future for KeyWait {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Self { keys, until, waker } = self.get_mut();
        let mut state = lock(&keys.state);
        if state.fetches >= *until {
            return Poll::Ready(());
        }
        if !waker.as_ref().is_some_and(|known| known.will_wake(cx.waker())) {
            state.waiting.push(waker.insert(cx.waker().clone()).clone());
        }
        Poll::Pending
    }
}

impl fmt::Debug for KeyFetch {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("KeyFetch")
    }
}

impl fmt::Debug for KeyWait {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("KeyWait")
    }
}
