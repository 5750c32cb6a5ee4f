//! A client that any executor can run.

mod background;
mod backlog;
mod bridge;
mod caller;
mod carrier;
mod child;
mod features;
#[cfg(feature = "router")]
mod forward;
mod input;
mod notifications;
mod options;
mod shared;
mod subscription;

use std::borrow::Cow;
use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use serde::Serialize;
use tracing::Instrument;

pub use self::notifications::{Missed, Notifications};
pub use self::options::{Cancel, Options};
use self::shared::Shared;
pub use self::subscription::{Subscription, Update};
use super::Transport;
use crate::client::{Client as Machine, Error, ErrorKind, Outcome};
use crate::host::Host;
use crate::jsonrpc::{Json, Object};
use crate::model::Server;
use crate::protocol::Change;

/// A connection to one MCP server, of any generation.
///
/// Clones are cheap and share the session. Each call does its own I/O on the task that awaits it, and
/// dropping its future cancels it. Dropping the last clone closes the client in the background; await
/// [`close`](Self::close) to be sure that the server has heard of it.
#[derive(Clone)]
pub struct Client {
    owner: Arc<Owner>,
    options: Options,
}

struct Owner(Arc<Shared>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.update(|state, now| state.machine.close(now));
    }
}

impl Client {
    /// Runs `machine` on `host`, with its HTTP going through `transport`. Adapters call this.
    pub fn new(machine: Machine, host: Arc<dyn Host>, transport: Arc<dyn Transport>) -> Self {
        let shared = Arc::new(Shared::new(machine, host, transport));
        background::keep_time(&shared);
        Self { owner: Arc::new(Owner(shared)), options: Options::default() }
    }

    /// A handle on the same session whose calls have these options, in place of any that this one has.
    #[must_use]
    pub fn with(&self, options: Options) -> Self {
        Self { owner: Arc::clone(&self.owner), options }
    }

    /// What the server speaks and offers. If there is no session, this negotiates one.
    pub async fn server(&self) -> Result<Arc<Server>, Error> {
        caller::run(&self.owner.0, &self.options, Machine::connect).await?;
        Ok(self.owner.0.lock().server.clone().expect("`Ready` comes before the end of `connect`"))
    }

    /// Sends any request, with parameters that encode as a JSON object or with `()`, and returns its result
    /// as it came.
    pub async fn request(&self, method: &str, params: impl Serialize) -> Result<Json, Error> {
        self.call(method.to_owned().into(), object(&params)?).await.map(Json::from)
    }

    /// Sends any notification, with parameters like those of a [`request`](Self::request). Nothing confirms it.
    pub async fn notify(&self, method: &str, params: impl Serialize) -> Result<(), Error> {
        let (method, params) = (method.to_owned(), object(&params)?);
        // The machine cannot know how much a process has read.
        let limit = self.owner.0.limits.max_message;
        if self.owner.0.lock().children.values().any(|stdin| stdin.is_behind(limit)) {
            return Err(Error::new(ErrorKind::Backlog(limit), Outcome::NotRun));
        }
        let start = move |machine: &mut Machine, options, now| machine.notify(method, params, options, now);
        caller::run(&self.owner.0, &self.options, start).await.map(drop)
    }

    /// Subscribes to these changes, on a server of any generation. Once this has returned, nothing is missed
    /// without a word, so fetch what is to be watched afterwards.
    pub async fn subscribe(&self, changes: impl IntoIterator<Item = Change>) -> Result<Subscription, Error> {
        let filter = changes.into_iter().collect();
        Subscription::start(&self.owner.0, &filter, &self.options).await
    }

    /// The notifications that the server sends from now on, other than progress.
    pub fn notifications(&self) -> Notifications {
        Notifications::new(&self.owner.0)
    }

    /// Ends the calls of every clone and the session, and waits briefly for the server to take note. A server's
    /// process has been reaped by the time that this returns.
    pub async fn close(&self) {
        poll_fn(|cx| {
            self.owner.0.update(|state, now| {
                if state.is_closed && state.children.is_empty() {
                    return Poll::Ready(());
                }
                state.machine.close(now);
                if !state.closers.iter().any(|closer| closer.will_wake(cx.waker())) {
                    state.closers.push(cx.waker().clone());
                }
                Poll::Pending
            })
        })
        .await;
    }

    /// How much the client holds in its tables. Once it has closed and its callers have left, that is nothing.
    #[cfg(feature = "testing")]
    pub fn entries(&self) -> usize {
        let state = self.owner.0.lock();
        let tables = [
            state.mailboxes.len(),
            state.carriers.len(),
            state.feeds.len(),
            state.responding.len(),
            state.children.len(),
        ];
        state.machine.entries() + tables.iter().sum::<usize>()
    }

    fn call(&self, method: Cow<'static, str>, params: Object) -> impl Future<Output = Result<Object, Error>> {
        let span = tracing::info_span!("call", method = &*method, name = params.text("name").as_deref());
        let start = move |machine: &mut Machine, options, now| machine.request(method, params, options, now);
        caller::run(&self.owner.0, &self.options, start).instrument(span)
    }
}

fn invalid(problem: impl fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidRequest(problem.to_string()), Outcome::NotRun)
}

fn object(value: &impl Serialize) -> Result<Object, Error> {
    match Json::encode(value).map_err(invalid)? {
        json if json.is_null() => Ok(Object::default()),
        json => json.try_into().map_err(|error| invalid(format!("its params: {error}"))),
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let machine = format!("{:?}", self.owner.0.lock().machine);
        out.write_str(&machine)
    }
}
