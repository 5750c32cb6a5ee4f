//! One JSON-RPC request that the pipeline has accepted. It knows no transport.

use std::fmt;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use bytes::Buf;
use http::request;
use serde::Serialize;

use super::input::{Inputs, Round};
use super::permit::Permit;
use super::{Principal, Server};
use crate::buffer::Body;
use crate::jsonrpc::{self, Id, Json, Object, Request, RpcError, code};
use crate::model::Progress;
use crate::protocol::request::unknown_method;
use crate::protocol::{Generation, Level, Version, meta, method, revision};
use crate::sync::lock;
use crate::time::Now;

/// Names a call within its exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallKey(pub(super) usize);

/// A request to handle. Its methods turn what a handler has to say into [`Message`]s in the client's own
/// revision, for [`Exchange::handle_message`](super::Exchange::handle_message).
///
/// It counts as running until it is dropped.
pub struct Call {
    pub(super) key: CallKey,
    pub(super) request: Request,
    pub(super) generation: Generation,
    pub(super) version: Version,
    /// Both are `None` if no notification could reach the client.
    pub(super) progress_token: Option<Json>,
    pub(super) log_level: Option<Level>,
    /// How far earlier runs have come, and this one. A legacy call's runs share a token, whose progress must grow.
    pub(super) progress_before: f64,
    pub(super) progress: Mutex<f64>,
    pub(super) has_stream: bool,
    pub(super) is_on_pipe: bool,
    /// What a legacy client declared for its session.
    pub(super) session_capabilities: Option<Arc<str>>,
    pub(super) inputs: Mutex<Option<Box<Inputs>>>,
    /// Why the answers or the state that it came with cannot be used.
    pub(super) bad_state: Option<Box<CallError>>,
    pub(super) head: Arc<request::Parts>,
    pub(super) principal: Option<Arc<Principal>>,
    pub(super) address: Option<IpAddr>,
    pub(super) server: Server,
    pub(super) permit: Permit,
}

/// Why a call has no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// A JSON-RPC error.
    #[error(transparent)]
    Rpc(#[from] RpcError),
    /// The principal needs these scopes. It is a 403 with a challenge while the status is still open.
    #[error("the scopes {0:?} are needed")]
    Scopes(Vec<String>),
    /// There is no resource with this URI.
    #[error("there is no resource {0:?}")]
    NoSuchResource(String),
    /// The call has asked for input that the client has yet to give. See [`Call::raw_input`].
    #[error("input from the client is needed")]
    InputNeeded,
}

impl CallError {
    /// The answer to a method that the handler does not know.
    pub fn method_not_found() -> Self {
        unknown_method().into()
    }

    /// The answer to parameters that do not fit their method.
    pub fn invalid_params(message: impl Into<String>) -> Self {
        RpcError::new(code::INVALID_PARAMS, message).into()
    }

    /// The answer to a fault of the server's own, which tells the client nothing of it.
    pub fn internal() -> Self {
        RpcError::new(code::INTERNAL_ERROR, "Internal error").into()
    }
}

/// Something that a call has to say.
#[derive(Debug)]
pub struct Message {
    pub(super) key: CallKey,
    pub(super) said: Said,
}

#[derive(Debug)]
pub(super) enum Said {
    OpenStream,
    Notification(Body),
    Result(Body),
    /// The call is to be made again once a legacy client has answered these.
    Questions(Box<Round>),
    Error(CallError),
}

impl Message {
    /// Roughly how many bytes it takes up.
    pub(crate) fn size(&self) -> usize {
        size_of::<Self>()
            + if let Said::Notification(body) | Said::Result(body) = &self.said {
                body.remaining()
            } else {
                0
            }
    }
}

impl Call {
    /// What [`Output::Cancel`](super::Output::Cancel) calls it.
    pub fn key(&self) -> CallKey {
        self.key
    }

    /// The method.
    pub fn method(&self) -> &str {
        &self.request.method
    }

    /// The parameters, as they came.
    pub fn params(&self) -> &Object {
        &self.request.params
    }

    /// The `_meta` of the parameters, which holds trace context such as `traceparent`.
    pub fn meta(&self) -> Object {
        self.params().object(meta::KEY).unwrap_or_default()
    }

    /// Whether the request must mirror a tool's `x-mcp-header` arguments, as a modern one over HTTP must.
    pub fn mirrors_headers(&self) -> bool {
        self.version.is_modern() && !self.is_on_pipe
    }

    /// The JSON-RPC id.
    pub fn id(&self) -> &Id {
        &self.request.id
    }

    /// How the client talks to the server.
    pub fn generation(&self) -> Generation {
        self.generation
    }

    /// The revision that it speaks.
    pub fn version(&self) -> Version {
        self.version
    }

    /// Who it is, if the server has authentication.
    pub fn principal(&self) -> Option<&Principal> {
        self.principal.as_deref()
    }

    /// Where it is, as far as trusted proxies have said.
    pub fn address(&self) -> Option<IpAddr> {
        self.address
    }

    /// The headers of the HTTP request. There are none on stdio.
    pub fn headers(&self) -> &http::HeaderMap {
        &self.head.headers
    }

    /// What middleware has attached to the HTTP request.
    pub fn extensions(&self) -> &http::Extensions {
        &self.head.extensions
    }

    /// A report of progress. `None` if the client did not ask for any, JSON cannot hold its numbers, or an earlier
    /// run of the call has reported as much.
    pub fn progress_message(&self, progress: &Progress) -> Option<Message> {
        #[derive(Serialize)]
        struct Params<'a> {
            #[serde(rename = "progressToken")]
            token: &'a Json,
            progress: f64,
            #[serde(skip_serializing_if = "Option::is_none")]
            total: Option<f64>,
            #[serde(skip_serializing_if = "Option::is_none")]
            message: Option<&'a str>,
        }
        let is_news = progress.progress.is_finite() && progress.progress > self.progress_before;
        let token = self.progress_token.as_ref().filter(|_| is_news)?;
        *lock(&self.progress) = progress.progress;
        let total = progress.total.filter(|total| total.is_finite());
        let message = progress.message.as_deref().filter(|_| self.version >= revision::PROGRESS_MESSAGES);
        self.serialized(method::PROGRESS, &Params { token, progress: progress.progress, total, message })
    }

    /// A log message. `None` if the client wants none at this level.
    pub fn log_message(&self, level: Level, data: &impl Serialize) -> Option<Message> {
        #[derive(Serialize)]
        struct Params<D> {
            level: Level,
            data: D,
        }
        self.log_level.filter(|&wanted| level >= wanted)?;
        self.serialized(method::LOG, &Params { level, data })
    }

    /// Any other notification that belongs to this call.
    pub fn notification_message(&self, method: &str, params: &Object) -> Message {
        Message { key: self.key, said: Said::Notification(jsonrpc::encode_notification(method, params)) }
    }

    fn serialized(&self, method: &str, params: &impl Serialize) -> Option<Message> {
        let encoded = jsonrpc::serialize_notification(method, params);
        let body = encoded
            .inspect_err(|error| tracing::error!(method, %error, "a notification does not encode"))
            .ok()?;
        Some(Message { key: self.key, said: Said::Notification(body) })
    }

    /// The wish to answer with a stream now, which a legacy client can resume if it breaks.
    pub fn stream_message(&self) -> Message {
        Message { key: self.key, said: Said::OpenStream }
    }

    /// The last message of this run of the call. The life of a `requestState` counts from `now`.
    pub fn answer(&self, outcome: Result<Object, CallError>, now: Now) -> Message {
        match outcome {
            Err(CallError::InputNeeded) => {
                Message { key: self.key, said: self.ask(now).unwrap_or_else(Said::Error) }
            }
            outcome => self.server.answer(self.key, &self.request, self.version, outcome),
        }
    }

    /// The same call, for its next run.
    pub(super) fn successor(&self) -> Box<Self> {
        let progress = *lock(&self.progress);
        Box::new(Self {
            progress_before: progress,
            progress: progress.into(),
            request: self.request.clone(),
            progress_token: self.progress_token.clone(),
            session_capabilities: self.session_capabilities.clone(),
            inputs: Mutex::default(),
            bad_state: None,
            head: Arc::clone(&self.head),
            principal: self.principal.clone(),
            server: self.server.clone(),
            permit: self.permit.clone(),
            ..*self
        })
    }
}

impl Server {
    pub(super) fn answer(
        &self,
        key: CallKey,
        request: &Request,
        version: Version,
        outcome: Result<Object, CallError>,
    ) -> Message {
        let encode = |result| Said::Result(self.encode_result(request, version, result));
        Message { key, said: outcome.map_or_else(Said::Error, encode) }
    }

    pub(super) fn encode_result(&self, request: &Request, version: Version, result: Object) -> Body {
        self.0.constant.results.encode(&request.id, &request.method, version, result)
    }
}

/// Leaves out the headers and the parameters, which may hold secrets.
impl fmt::Debug for Call {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Call")
            .field("id", self.id())
            .field("method", &self.method())
            .finish_non_exhaustive()
    }
}
