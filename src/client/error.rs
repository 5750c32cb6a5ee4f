//! Why a call failed, and whether it may have run.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, StatusCode};

use crate::jsonrpc::{Json, RpcError, code};
use crate::protocol::Version;
use crate::text::Printable;

/// A failed call. Its message is one line that names the cause, and holds no secret.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    outcome: Outcome,
    steps: Vec<Step>,
}

/// What became of a failed call at the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It did not run, so it is safe to make again.
    NotRun,
    /// It may have run, or may still be running.
    Unknown,
    /// The server took it and answered.
    Answered,
}

/// One step of a negotiation that failed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Step {
    /// What was sent.
    pub tried: &'static str,
    /// What came of it.
    pub got: ErrorKind,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, outcome: Outcome) -> Self {
        Self(Box::new(Details { kind, outcome, steps: Vec::new() }))
    }

    pub(super) fn negotiating(mut steps: Vec<Step>, last: Step) -> Self {
        let kind = last.got.clone();
        steps.push(last);
        Self(Box::new(Details { kind, outcome: Outcome::NotRun, steps }))
    }

    pub(super) fn with_outcome(mut self, outcome: Outcome) -> Self {
        self.0.outcome = outcome;
        self
    }

    /// The JSON-RPC error that the server has answered the call with. `None` for an error of negotiation, and for one
    /// that leaves the outcome unknown, as a proxy's does.
    pub fn refusal(&self) -> Option<&RpcError> {
        let ErrorKind::Rpc { error, .. } = self.kind() else { return None };
        (self.steps().is_empty() && self.outcome() != Outcome::Unknown).then_some(error)
    }

    /// The refusal, for a gateway to pass on. One about the way there, its client could only misread.
    pub(crate) fn to_pass_on(&self) -> Option<RpcError> {
        self.refusal()
            .filter(|error| ![code::HEADER_MISMATCH, code::UNSUPPORTED_VERSION].contains(&error.code))
            .cloned()
    }

    /// The cause. If negotiation failed, this is what its last step got.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }

    /// Whether the call ran.
    pub fn outcome(&self) -> Outcome {
        self.0.outcome
    }

    /// Every step of negotiation, if that is what failed.
    pub fn steps(&self) -> &[Step] {
        &self.0.steps
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.steps().is_empty() {
            write!(out, "{}", self.kind())?;
        }
        for (index, Step { tried, got }) in self.steps().iter().enumerate() {
            let lead = if index == 0 { "no MCP connection:" } else { "; then" };
            write!(out, "{lead} {tried}: {got}")?;
        }
        if self.outcome() == Outcome::Unknown {
            out.write_str("; the outcome is unknown: the call may have run")?;
        }
        Ok(())
    }
}

/// The same as its message, since `main` prints the error that it returns in this form.
impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl std::error::Error for Error {}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self::new(ErrorKind::Config(error), Outcome::NotRun)
    }
}

impl From<TransportError> for Error {
    fn from(error: TransportError) -> Self {
        let outcome = if error.was_sent { Outcome::Unknown } else { Outcome::NotRun };
        Self::new(ErrorKind::Transport(error), outcome)
    }
}

/// The cause of an [`Error`].
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The client cannot be made with these settings.
    #[error(transparent)]
    Config(ConfigError),
    /// The request cannot be sent as it is.
    #[error("invalid request: {0}")]
    InvalidRequest(String),
    /// The connection could not be made, or broke.
    #[error(transparent)]
    Transport(TransportError),
    /// The server answered with a JSON-RPC error.
    #[error("{}{error}", status.map(|status| format!("HTTP {status}: ")).unwrap_or_default())]
    Rpc {
        /// The error.
        error: RpcError,
        /// The HTTP status that came with it, unless that was a success.
        status: Option<StatusCode>,
    },
    /// The server, or something in front of it, refused the request. A 401, a 403 that names a scope and a
    /// 429 always come as this.
    #[error(transparent)]
    Status(Reply),
    /// The reply held no answer to the request.
    #[error("{problem} ({reply})")]
    NoAnswer {
        /// What was wrong with it.
        problem: String,
        /// What came.
        reply: Reply,
    },
    /// A redirect that is not followed: only 307 and 308 are, within the origin, and only so many.
    #[error("HTTP {status} to {target} was not followed: {reason}")]
    Redirect {
        /// The redirect's status.
        status: StatusCode,
        /// Where it points, without the query.
        target: String,
        /// Why it was not followed.
        reason: &'static str,
    },
    /// An HTTP+SSE server wants its messages sent to this URL, on another origin.
    #[error("the server's endpoint {0} is on another origin, so it was not contacted")]
    ForeignEndpoint(String),
    /// The stream that carries an HTTP+SSE session's answers has ended.
    #[error("the event stream of the session was lost: {0}")]
    StreamLost(Box<ErrorKind>),
    /// A call's stream broke, and the server did not resume it.
    #[error("the call's stream broke and could not be resumed: {0}")]
    NotResumed(Box<ErrorKind>),
    /// The two ends have no protocol version in common.
    #[error("no protocol version in common: the server offers {theirs:?}, and this client {:?}", names(ours))]
    NoSharedVersion {
        /// What the client speaks, in the generations that it may use.
        ours: Vec<Version>,
        /// What the server offered.
        theirs: Vec<String>,
    },
    /// A message passed [`Limits::max_message`](super::Limits::max_message).
    #[error("a message from the server is larger than the limit of {0} bytes (max_message)")]
    TooLarge(usize),
    /// The server's result is not what its method returns.
    #[error("the server's result cannot be used: {}", Printable(problem))]
    BadResult {
        /// What is wrong with it.
        problem: String,
        /// The result, as it came.
        result: Json,
    },
    /// The server wants a token, and none could be had.
    #[error("the server wants a token, and OAuth gave none: {}", Printable(.0))]
    OAuth(String),
    /// The server wants a new sign-in for something that nobody was waiting for, so nobody was asked.
    #[error("someone must sign in again, which the next call will ask for")]
    SignInNeeded,
    /// The server asked for input, and the client had none to give.
    #[error("the server needs input that could not be given: {}", Printable(.0))]
    Input(String),
    /// A legacy server has no stream to announce changes on.
    #[error("the server offers no stream for its changes: {0}")]
    NoStream(Box<ErrorKind>),
    /// Nothing came for this long.
    #[error("timed out after {0:?}")]
    Timeout(Duration),
    /// The caller cancelled the call.
    #[error("the call was cancelled")]
    Cancelled,
    /// The client has been closed.
    #[error("the client is closed")]
    Closed,
    /// [`Limits::max_calls`](super::Limits::max_calls) calls are under way already.
    #[error("{0} calls are under way already (max_calls)")]
    TooManyCalls(usize),
    /// A notification was not sent, since [`Limits::max_message`](super::Limits::max_message) bytes wait already.
    #[error("the server has yet to take {0} bytes of earlier messages (max_message)")]
    Backlog(usize),
}

fn names(versions: &[Version]) -> Vec<&'static str> {
    versions.iter().map(|version| version.as_str()).collect()
}

/// A mistake in the settings, found before any I/O.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// What is wrong with the server's URL.
    #[error("invalid URL: {0}")]
    Url(String),
    /// The environment variables that headers name and that are not set.
    #[error("a header needs environment variables that are not set: {}", Printable(&.0.join(", ")))]
    UnsetVariables(Vec<String>),
    /// The valid start of a header's name.
    #[error("the header name that starts with {0:?} has a character that no header name may have")]
    HeaderName(String),
    /// The header whose value is invalid.
    #[error(
        "the value of the header {0} holds a line break or another character that is not printable ASCII"
    )]
    HeaderValue(HeaderName),
    /// What is wrong with the settings for OAuth.
    #[error("invalid OAuth settings: {0}")]
    OAuth(&'static str),
    /// What is wrong with the settings for TLS or a proxy, or with the system.
    #[error("{0}")]
    Network(String),
}

/// An HTTP response that was of no use.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Reply {
    /// Its status.
    pub status: StatusCode,
    /// Its `Content-Type`, without parameters.
    pub media_type: Option<String>,
    /// The start of its body, with the values of the user's headers masked.
    pub excerpt: String,
    /// How long its `Retry-After` asks the client to wait.
    pub retry_after: Option<Duration>,
    /// Its `WWW-Authenticate`.
    pub challenge: Option<String>,
}

impl fmt::Display for Reply {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "HTTP {}", self.status)?;
        if let Some(wait) = self.retry_after {
            write!(out, ", Retry-After {} s", wait.as_secs())?;
        }
        for detail in [&self.challenge, &self.media_type].into_iter().flatten() {
            write!(out, ", {}", Printable(detail))?;
        }
        if self.excerpt.is_empty() { Ok(()) } else { write!(out, ": {}", Printable(&self.excerpt)) }
    }
}

/// Why a host could not complete an exchange.
#[derive(Clone, Debug)]
pub struct TransportError {
    was_sent: bool,
    cause: Arc<dyn std::error::Error + Send + Sync>,
}

impl TransportError {
    /// No byte of the request has left: there was no connection, proxy or TLS to be had.
    pub fn unsent(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self { was_sent: false, cause: cause.into().into() }
    }

    /// The request may have arrived. When in doubt, use this one.
    pub fn broken(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self { was_sent: true, cause: cause.into().into() }
    }

    /// Whether the request may have arrived.
    pub fn was_sent(&self) -> bool {
        self.was_sent
    }

    /// The host's own error.
    pub fn inner(&self) -> &(dyn std::error::Error + Send + Sync + 'static) {
        &*self.cause
    }
}

impl fmt::Display for TransportError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if self.was_sent { "the connection broke" } else { "cannot connect" })?;
        let causes =
            std::iter::successors(Some(self.inner() as &dyn std::error::Error), |cause| cause.source());
        causes.into_iter().try_for_each(|cause| write!(out, ": {}", Printable(&cause.to_string())))
    }
}

impl std::error::Error for TransportError {}
