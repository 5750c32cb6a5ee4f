//! A client that any executor can run.

mod background;
mod backlog;
mod caller;
mod carrier;
mod notifications;
mod options;
mod shared;

use std::borrow::Cow;
use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::Instrument;

pub use self::notifications::{Missed, Notifications};
pub use self::options::{Cancel, Options};
use self::shared::Shared;
use super::Transport;
use crate::client::{Client as Machine, Error, ErrorKind, Outcome, Page, Pager};
use crate::host::Host;
use crate::jsonrpc::{Json, Object};
use crate::model::{CallToolResult, ListToolsResult, Server, Tool};
use crate::protocol::method;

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

    /// Lists the server's tools, through all of their pages.
    pub async fn list_tools(&self) -> Result<Vec<Tool>, Error> {
        let (mut pager, mut params) = (Pager::new(self.owner.0.limits.max_pages), Object::default());
        let mut tools = Vec::new();
        loop {
            let page = self.call(method::LIST_TOOLS.into(), params).await?;
            let turned = pager.turn(&page)?;
            if turned != Page::Again {
                tools.extend(decode::<ListToolsResult>(page)?.tools);
            }
            let Page::More(next) = turned else { return Ok(tools) };
            params = next;
        }
    }

    /// Calls a tool with arguments that encode as a JSON object, or with `()` for none.
    ///
    /// A tool that runs and fails is no `Err`: see [`CallToolResult::failed`].
    pub async fn call_tool(&self, name: &str, arguments: impl Serialize) -> Result<CallToolResult, Error> {
        let params =
            Object::builder().text("name", name).member("arguments", &arguments).map_err(invalid)?.finish();
        drop(arguments);
        let params = match params.get("arguments").unwrap_or_default() {
            arguments if arguments.as_bytes().starts_with(b"{") => params,
            arguments if arguments.is_null() => {
                Object::builder().text("name", name).raw("arguments", &Json::default()).finish()
            }
            _ => return Err(invalid("a tool's arguments must be a JSON object")),
        };
        decode(self.call(method::CALL_TOOL.into(), params).await?)
    }

    /// Sends any request, with parameters that encode as a JSON object or with `()`, and returns its result
    /// as it came.
    pub async fn request(&self, method: &str, params: impl Serialize) -> Result<Json, Error> {
        let params = match Json::encode(&params).map_err(invalid)? {
            params if params.is_null() => Object::default(),
            params => params.try_into().map_err(|error| invalid(format!("its params: {error}")))?,
        };
        self.call(method.to_owned().into(), params).await.map(Json::from)
    }

    /// The notifications that the server sends from now on, other than progress.
    pub fn notifications(&self) -> Notifications {
        Notifications::new(&self.owner.0)
    }

    /// Ends the calls of every clone and the session, and waits briefly for the server to take note.
    pub async fn close(&self) {
        poll_fn(|cx| {
            self.owner.0.update(|state, now| {
                if state.is_closed {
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

    fn call(&self, method: Cow<'static, str>, params: Object) -> impl Future<Output = Result<Object, Error>> {
        let span = tracing::info_span!("call", method = &*method, name = params.text("name").as_deref());
        let start = move |machine: &mut Machine, options, now| machine.request(method, params, options, now);
        caller::run(&self.owner.0, &self.options, start).instrument(span)
    }
}

fn invalid(problem: impl fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidRequest(problem.to_string()), Outcome::NotRun)
}

fn decode<T: DeserializeOwned>(result: Object) -> Result<T, Error> {
    let decoded = match result.text("resultType").as_deref() {
        None | Some("complete") => result.as_json().decode().map_err(|error| error.to_string()),
        Some(other) => Err(format!("its resultType is {other:?}, which this client does not handle")),
    };
    decoded.map_err(|problem| {
        Error::new(ErrorKind::BadResult { problem, result: result.into() }, Outcome::Answered)
    })
}

impl fmt::Debug for Client {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let machine = format!("{:?}", self.owner.0.lock().machine);
        out.write_str(&machine)
    }
}
