//! What the user chooses, for a client and for one call.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;

use super::headers::{self, Value};
use super::input::Responders;
use super::observer::{self, MakeObserver, Seen};
use crate::host::Program;
use crate::jsonrpc::{Json, MAX_DEPTH, Object};
use crate::model::{ClientCapabilities, Implementation};
use crate::protocol::Generation;

/// The settings of a client. A URL or a [`Program`] alone converts into one.
///
/// ```
/// # use std::time::Duration;
/// # use mcp_sansio::client::Config;
/// let mut config = Config::new("https://example.com/mcp")
///     .header("Authorization", "Bearer ${API_TOKEN}")
///     .timeout(Duration::from_secs(10));
/// config.limits.max_message = 1 << 20;
/// ```
#[derive(Clone)]
#[must_use]
pub struct Config {
    pub(super) place: Place,
    pub(super) headers: Vec<(String, Value)>,
    pub(super) info: Implementation,
    pub(super) generation: Option<Generation>,
    pub(super) responders: Responders,
    pub(super) observer: Option<MakeObserver>,
    #[cfg(feature = "oauth")]
    pub(super) oauth: Option<super::oauth::OAuth>,
    /// What the client declares. The callbacks, such as [`on_form`](Self::on_form), add their own.
    pub capabilities: ClientCapabilities,
    /// Every bound on time and size.
    pub limits: Limits,
}

#[derive(Clone)]
pub(super) enum Place {
    Url(String),
    Program(Arc<Program>),
}

impl Config {
    /// The defaults, for the server at `url`. A user name and password in it are sent as Basic authentication.
    pub fn new(url: impl Into<String>) -> Self {
        Self::at(Place::Url(url.into()))
    }

    fn at(place: Place) -> Self {
        Self {
            place,
            responders: Responders::default(),
            observer: None,
            #[cfg(feature = "oauth")]
            oauth: None,
            capabilities: ClientCapabilities::default(),
            headers: Vec::new(),
            info: Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")),
            generation: None,
            limits: Limits::default(),
        }
    }

    /// Adds a header to every request to the server's origin. Each `${NAME}` in the value is replaced by that
    /// environment variable, once, when the client is made.
    ///
    /// The headers that the protocol sets itself cannot be replaced, and are ignored here: `Accept`,
    /// `Accept-Encoding`, `Content-*`, `Last-Event-ID`, MCP's own, and those that govern the connection.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), Value::Template(value.into())));
        self
    }

    /// Like [`header`](Self::header), with nothing replaced in the value.
    pub fn verbatim_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), Value::Verbatim(value.into())));
        self
    }

    /// Tells `see` of each step of negotiation and each line on the wire, for debugging. It runs within the client,
    /// so it must not use the client, and holds up every call while it does run.
    ///
    /// Credentials, cookies, session ids, queries, and the values of configured headers and variables are masked,
    /// also where a server quotes them. The bodies of OAuth's own requests and responses are left out.
    pub fn observe(self, see: impl Fn(Seen) + Send + Sync + 'static) -> Self {
        Self { observer: Some(observer::maker(Arc::new(see))), ..self }
    }

    /// Sets [`Limits::timeout`].
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.limits.timeout = timeout;
        self
    }

    /// Speaks only this generation, and tries no other.
    pub fn generation(mut self, generation: Generation) -> Self {
        self.generation = Some(generation);
        self
    }

    /// Gets tokens by OAuth when the server asks for them. It has no effect on a [`Program`].
    #[cfg(feature = "oauth")]
    pub fn oauth(self, oauth: super::oauth::OAuth) -> Self {
        Self { oauth: Some(oauth), ..self }
    }

    /// Declares an extension in the client's capabilities, with its settings.
    pub fn extension(mut self, identifier: &str, settings: impl Into<Json>) -> Self {
        self.capabilities.extensions.get_or_insert_default().insert(identifier.to_owned(), settings.into());
        self
    }

    /// Whether the server is a [`Program`], and not at a URL.
    pub fn is_stdio(&self) -> bool {
        matches!(self.place, Place::Program(_))
    }

    /// Sets the name and version that the client gives to servers.
    pub fn info(mut self, info: Implementation) -> Self {
        self.info = info;
        self
    }
}

impl<S: AsRef<str>> From<S> for Config {
    fn from(url: S) -> Self {
        Self::new(url.as_ref())
    }
}

impl From<Program> for Config {
    fn from(program: Program) -> Self {
        Self::at(Place::Program(Arc::new(program)))
    }
}

/// Leaves out the URL and the headers, which may hold secrets.
impl fmt::Debug for Config {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut config = out.debug_struct("Config");
        config.field("generation", &self.generation).field("limits", &self.limits).finish_non_exhaustive()
    }
}

/// A client's bounds on time and size.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// How long a call, or a step of negotiation, may go without an answer. A call's progress starts this
    /// anew. 60 s.
    pub timeout: Duration,
    /// How long progress can keep a call alive. 1 hour, or its timeout if that is longer.
    pub max_call_time: Duration,
    /// How long a server may ignore `server/discover` before `initialize` is tried as well. 5 s, or half of
    /// `timeout` if that is shorter.
    pub probe_silence: Duration,
    /// How long a body that can bring no answer gets to end, so that its connection can be reused. 1 s.
    pub linger: Duration,
    /// How long closing waits for the server, or for a child process to end by itself. 2 s.
    pub close_wait: Duration,
    /// The pause before a stream is opened again. It doubles while streams end empty. 50 ms.
    pub min_backoff: Duration,
    /// Where that pause stops growing. Up to half again is added at random. 30 s.
    pub max_backoff: Duration,
    /// The largest message from the server, in bytes. 64 MiB.
    pub max_message: usize,
    /// How deep the server's JSON may nest. 128.
    pub max_depth: u8,
    /// Redirects of one request. 5.
    pub max_redirects: u8,
    /// Calls under way at once. 16,384.
    pub max_calls: usize,
    /// Pages in one listing. 1,000.
    pub max_pages: usize,
    /// Cached results, in bytes. Those that expire soonest go first. 16 MiB.
    pub max_cache: usize,
    /// Rounds of input in one call. 16.
    pub max_input_rounds: u32,
    /// Questions of the server's that are open at once. 1,024.
    pub max_inputs: usize,
    /// How long a callback may take to answer one. 10 minutes.
    pub input_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(60),
            max_call_time: Duration::from_secs(3600),
            probe_silence: Duration::from_secs(5),
            linger: Duration::from_secs(1),
            close_wait: Duration::from_secs(2),
            min_backoff: Duration::from_millis(50),
            max_backoff: Duration::from_secs(30),
            max_message: 64 << 20,
            max_depth: MAX_DEPTH,
            max_redirects: 5,
            max_calls: 16_384,
            max_pages: 1_000,
            max_cache: 16 << 20,
            max_input_rounds: 16,
            max_inputs: 1_024,
            input_timeout: Duration::from_secs(600),
        }
    }
}

/// The settings of one call.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct CallOptions {
    pub(super) timeout: Option<Duration>,
    pub(super) headers: Option<Arc<HeaderMap>>,
    pub(super) meta: Option<Arc<Object>>,
    pub(super) wants_fresh: bool,
    pub(super) wants_progress: bool,
    pub(super) is_safe_to_repeat: bool,
}

impl CallOptions {
    /// Replaces [`Limits::timeout`].
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Adds headers, in place of any of the same names. They are sent as they are, with no `${NAME}`
    /// replaced. Those that [`Config::header`] ignores are ignored here too.
    pub fn headers(mut self, headers: HeaderMap) -> Self {
        Arc::make_mut(self.headers.get_or_insert_default()).extend(headers::admit(&headers));
        self
    }

    /// Adds a member to the request's `_meta`, such as `traceparent`.
    pub fn meta(mut self, key: &str, value: impl Into<Json>) -> Self {
        let others = self.meta.unwrap_or_default().without(|other| other == key);
        self.meta = Some(Arc::new(others.raw(key, &value.into()).finish()));
        self
    }

    /// Asks the server even if the cache has a result.
    pub fn fresh(mut self) -> Self {
        self.wants_fresh = true;
        self
    }

    /// Asks the server for progress.
    pub fn with_progress(mut self) -> Self {
        self.wants_progress = true;
        self
    }

    /// Lets the client send the request once more if its answer is lost, although it may have run.
    pub fn safe_to_repeat(mut self) -> Self {
        self.is_safe_to_repeat = true;
        self
    }
}
