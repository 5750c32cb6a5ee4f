//! What can be set for each call.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};

use crate::client::CallOptions;
use crate::jsonrpc::Json;
use crate::model::Progress;
use crate::sync::{Ticket, Waiters, lock};

/// Settings for the calls of one handle. Give them to a client's `with`.
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    pub(super) call: CallOptions,
    pub(super) on_progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
    pub(super) cancel: Option<Cancel>,
}

impl Options {
    /// The client's own settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how long a call may go without an answer or progress.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { call: self.call.timeout(timeout), ..self }
    }

    /// Adds a header, in place of a configured one of that name. No `${NAME}` in it is replaced.
    pub fn header(self, name: HeaderName, value: HeaderValue) -> Self {
        self.headers(HeaderMap::from_iter([(name, value)]))
    }

    /// Adds several headers. Those that the protocol sets itself are left out, so a gateway can forward all
    /// that it was sent but `Host`.
    pub fn headers(self, headers: HeaderMap) -> Self {
        Self { call: self.call.headers(headers), ..self }
    }

    /// Asks for progress, which also keeps a long call from timing out. `report` runs on the caller's own
    /// task or thread.
    pub fn on_progress(self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { call: self.call.with_progress(), on_progress: Some(Arc::new(report)), ..self }
    }

    /// Adds a member to each request's `_meta`, such as `traceparent`.
    pub fn meta(self, key: &str, value: impl Into<Json>) -> Self {
        Self { call: self.call.meta(key, value), ..self }
    }

    /// Asks the server even if the cache has a result.
    pub fn fresh(self) -> Self {
        Self { call: self.call.fresh(), ..self }
    }

    /// Lets `cancel` end a call from another task or thread.
    pub fn cancel_by(self, cancel: &Cancel) -> Self {
        Self { cancel: Some(cancel.clone()), ..self }
    }

    /// Lets the client send a request once more if its answer is lost, although it may have run.
    pub fn safe_to_repeat(self) -> Self {
        Self { call: self.call.safe_to_repeat(), ..self }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Options").field(&self.call).finish_non_exhaustive()
    }
}

/// A switch that cancels every call made with it, now or later. Its clones are the same switch.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<Mutex<Switch>>);

#[derive(Debug, Default)]
struct Switch {
    is_thrown: bool,
    watchers: Waiters,
}

impl Cancel {
    /// A switch that has not been thrown.
    pub fn new() -> Self {
        Self::default()
    }

    /// Throws the switch.
    pub fn cancel(&self) {
        let mut switch = lock(&self.0);
        switch.is_thrown = true;
        let watchers = switch.watchers.wakers();
        drop(switch);
        watchers.into_iter().for_each(Waker::wake);
    }

    /// `None` if it has been thrown already.
    pub(super) fn watch(&self) -> Option<Watch<'_>> {
        let is_thrown = lock(&self.0).is_thrown;
        (!is_thrown).then(|| Watch { cancel: self, ticket: None })
    }
}

pub(super) struct Watch<'a> {
    cancel: &'a Cancel,
    ticket: Ticket,
}

impl Watch<'_> {
    /// If it is not thrown yet, `waker` is woken when it is.
    pub(super) fn is_thrown(&mut self, waker: &Waker) -> bool {
        let mut switch = lock(&self.cancel.0);
        switch.watchers.wait(&mut self.ticket, waker);
        switch.is_thrown
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        self.ticket.into_iter().for_each(|ticket| lock(&self.cancel.0).watchers.leave(ticket));
    }
}
