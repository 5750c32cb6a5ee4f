//! The client, as a state machine that speaks in HTTP heads and body chunks.
//!
//! The crate's front page shows the loop that runs it.

#[cfg(feature = "driver")]
mod bridge;
mod cache;
mod calls;
mod chores;
mod config;
mod error;
mod handshake;
mod headers;
mod input;
mod ladder;
mod masking;
#[cfg(not(feature = "oauth"))]
mod no_oauth;
mod notices;
mod notifications;
#[cfg(feature = "oauth")]
pub mod oauth;
mod observer;
mod output;
mod pager;
mod repeat;
mod restore;
mod result;
mod session;
mod subscriptions;
mod transport;
mod wire;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use chacha20::ChaCha12Rng;
use chacha20::rand_core::SeedableRng;
use http::header::AUTHORIZATION;
use rustc_hash::FxHashMap;

#[cfg(feature = "driver")]
pub(crate) use self::bridge::Bridge;
use self::cache::Cache;
use self::calls::{Call, Goal};
use self::chores::Chores;
use self::config::Place;
pub use self::config::{CallOptions, Config, Limits};
pub use self::error::{ConfigError, Error, ErrorKind, Outcome, Reply, Step, TransportError};
use self::input::Inputs;
pub use self::input::{InputError, Responder};
use self::notices::Notices;
use self::observer::Observe;
pub use self::observer::Seen;
pub use self::output::{CallId, Event, ExchangeId, InputId, Output, Work};
pub use self::pager::{Page, Pager};
use self::restore::Wishes;
#[cfg(feature = "driver")]
pub(crate) use self::result::decode_items;
pub use self::result::decode_result;
use self::session::Session;
use self::subscriptions::Subscription;
use self::transport::{Listener, Modern, Stdio};
#[cfg(feature = "driver")]
pub(crate) use self::wire::Target;
use self::wire::{Heard, Link, Purpose, Wire};
use crate::jsonrpc::{Json, Object};
use crate::model::{Filter, Server};
use crate::protocol::Generation;
use crate::time::{Instant, Now};
use crate::timers::Timers;

/// An MCP client for one server, of any generation.
///
/// After each input, take outputs with [`poll`](Self::poll) until there are none, and call
/// [`handle_timeout`](Self::handle_timeout) by the [`deadline`](Self::deadline). Inputs for an exchange or a
/// call that has ended are ignored, since races make them normal.
pub struct Client {
    limits: Limits,
    pinned: Option<Generation>,
    info: Json,
    /// What each negotiation starts from.
    start: Link,
    now: Now,
    rng: ChaCha12Rng,
    last_id: u64,
    timers: Timers<Timer>,
    wire: Wire,
    session: Session,
    calls: FxHashMap<CallId, Box<Call>>,
    /// The call behind each JSON-RPC id that awaits an answer.
    attempts: FxHashMap<u64, CallId>,
    modern: Modern,
    listener: Listener,
    notices: Notices,
    chores: Chores,
    wishes: Wishes,
    /// `None` over HTTP.
    stdio: Option<Stdio>,
    /// What the last negotiation found.
    server: Option<Arc<Server>>,
    inputs: Inputs,
    subscriptions: BTreeMap<CallId, Subscription>,
    cache: Cache,
    observer: Option<Box<dyn Observe>>,
    #[cfg(feature = "oauth")]
    oauth: Option<oauth::Authorization>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Timer {
    Call(CallId),
    Resume(CallId),
    Notice(u64),
    Input(InputId),
    Subscription(CallId),
    #[cfg(feature = "oauth")]
    OAuth,
    Step,
    Listener,
    Close,
}

impl Client {
    /// Checks the settings. Nothing is sent before the first call.
    ///
    /// `seed` is all the randomness that the client will have, and `environment` looks up the `${NAME}`s in
    /// its headers.
    pub fn new(
        config: Config,
        seed: [u8; 32],
        environment: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, ConfigError> {
        let (target, stdio) = match config.place {
            Place::Url(url) => (wire::Target::parse(&url)?, None),
            Place::Program(_) if config.generation == Some(Generation::HttpSse) => {
                return Err(ConfigError::Network("a program cannot be spoken to by HTTP+SSE".into()));
            }
            Place::Program(program) => {
                (wire::Target::parse("http://stdio.invalid")?, Some(Stdio { program, process: None }))
            }
        };
        let mut headers = headers::resolve(&config.headers, &environment)?;
        if let Some(credentials) = target.credentials() {
            headers.entry(AUTHORIZATION).or_insert(credentials);
        }
        let (generation, headers) = (Generation::Legacy, Arc::new(headers));
        let info = Json::encode(&config.info).expect("a name and a version always encode");
        let start = Link { epoch: 0, generation, version: None, session_id: None, target, headers };
        Ok(Self {
            #[cfg(feature = "oauth")]
            oauth: config
                .oauth
                .map(|oauth| {
                    oauth::Authorization::new(oauth, &start, config.info.title.unwrap_or(config.info.name))
                })
                .transpose()?,
            limits: config.limits,
            pinned: config.generation,
            modern: Modern::new(&info, &config.capabilities),
            stdio,
            server: None,
            inputs: Inputs::new(config.capabilities, config.responders),
            subscriptions: BTreeMap::new(),
            cache: Cache::default(),
            observer: config.observer.map(|make| make(config.limits.max_message)),
            info,
            start,
            now: Now::default(),
            rng: ChaCha12Rng::from_seed(seed),
            last_id: 0,
            timers: Timers::default(),
            wire: Wire::new(config.limits),
            session: Session::Idle,
            calls: FxHashMap::default(),
            attempts: FxHashMap::default(),
            listener: Listener::default(),
            notices: Notices::default(),
            chores: Chores::default(),
            wishes: Wishes::default(),
        })
    }

    /// Starts a call, which waits for negotiation if need be. It ends in one [`Event::Done`].
    ///
    /// A `progressToken` in the `_meta` of `params` asks for progress, and is replaced by the client's own.
    pub fn request(
        &mut self,
        method: impl Into<Cow<'static, str>>,
        params: Object,
        options: CallOptions,
        now: Now,
    ) -> CallId {
        self.advance_to(now);
        self.begin(Goal::Result, method.into(), params, options)
    }

    /// Starts a call that only negotiates. It ends with an empty result, after an [`Event::Ready`].
    pub fn connect(&mut self, options: CallOptions, now: Now) -> CallId {
        self.advance_to(now);
        self.begin(Goal::Connection, Cow::default(), Object::default(), options)
    }

    /// Starts a call that sends a notification. It ends with an empty result once that is on its way.
    pub fn notify(
        &mut self,
        method: impl Into<Cow<'static, str>>,
        params: Object,
        options: CallOptions,
        now: Now,
    ) -> CallId {
        self.advance_to(now);
        self.begin(Goal::Notification, method.into(), params, options)
    }

    /// Starts a subscription to these changes, in whichever way the server has. [`Event::Listening`] says when it
    /// is in place. Once it has been, it connects again by itself, and ends only if it is cancelled or refused.
    pub fn subscribe(&mut self, filter: &Filter, options: CallOptions, now: Now) -> CallId {
        self.advance_to(now);
        self.begin_subscription(filter, options, true)
    }

    /// Ends a call or a subscription with [`ErrorKind::Cancelled`], and lets the server know.
    pub fn cancel(&mut self, call: CallId, now: Now) {
        self.advance_to(now);
        self.give_up(call, ErrorKind::Cancelled);
        self.end_subscription(call, Error::new(ErrorKind::Cancelled, Outcome::NotRun));
        self.caller_left();
    }

    /// Answers [`Event::InputNeeded`].
    pub fn handle_input(&mut self, input: InputId, answer: Result<Object, InputError>, now: Now) {
        self.advance_to(now);
        self.input_given(input, answer);
    }

    /// Ends every call and the session. [`Event::Closed`] follows within [`Limits::close_wait`].
    pub fn close(&mut self, now: Now) {
        self.advance_to(now);
        self.begin_closing();
        self.caller_left();
    }

    /// Reports that a request without an owner has been written, from when the server's silence counts. A
    /// host that cannot tell reports it at once.
    pub fn handle_sent(&mut self, exchange: ExchangeId, now: Now) {
        self.advance_to(now);
        if self.wire.serves(Purpose::Probe, exchange) {
            self.climb(ladder::Input::ProbeSent);
        }
    }

    /// Reports the head of a response.
    pub fn handle_head(&mut self, exchange: ExchangeId, head: http::response::Parts, now: Now) {
        self.advance_to(now);
        if let Some(observer) = &mut self.observer {
            observer.head(&head);
        }
        if self.is_flow_step(exchange) {
            return self.flow_head(head);
        }
        self.challenged(exchange, &head);
        self.wire.head(exchange, head, self.now);
        self.hear(exchange);
    }

    /// Reports some of a response's body, as soon as it has come.
    pub fn handle_body(&mut self, exchange: ExchangeId, chunk: Bytes, now: Now) {
        self.advance_to(now);
        if let Some(observer) = &mut self.observer {
            observer.body(exchange, chunk.clone());
        }
        if self.is_process(exchange) {
            return self.read_lines(exchange, chunk);
        } else if self.is_flow_step(exchange) {
            return self.flow_body(&chunk);
        }
        self.wire.body(exchange, chunk);
        self.hear(exchange);
    }

    /// Reports that a response is complete, or why the exchange failed at any stage.
    pub fn handle_end(&mut self, exchange: ExchangeId, end: Result<(), TransportError>, now: Now) {
        self.advance_to(now);
        if let Some(observer) = &mut self.observer {
            observer.end(exchange);
        }
        if self.is_process(exchange) {
            return self.process_ended(exchange, end.err());
        } else if self.is_flow_step(exchange) {
            return self.flow_end(end);
        }
        self.wire.end(exchange, end.err());
        self.hear(exchange);
    }

    /// Does whatever is due. Calling it early does no harm.
    pub fn handle_timeout(&mut self, now: Now) {
        self.advance_to(now);
        while let Some(exchange) = self.wire.cut_off_due(self.now) {
            self.hear(exchange);
        }
        while let Some(timer) = self.timers.pop_due(self.now.monotonic) {
            match timer {
                _ if self.put_off(timer) => {}
                #[cfg(feature = "oauth")]
                Timer::OAuth => self.cut_flow_step("it timed out".into()),
                Timer::Call(call) => self.call_timed_out(call),
                Timer::Resume(call) => self.resume(call),
                Timer::Notice(id) => self.notice_ended(id),
                Timer::Input(input) => self.input_timed_out(input),
                Timer::Subscription(id) => self.subscription_due(id),
                Timer::Step => self.step_timed_out(),
                Timer::Listener => self.open_listener(),
                Timer::Close => self.finish_closing(),
            }
        }
    }

    /// Takes the next output.
    pub fn poll(&mut self) -> Option<Output> {
        self.start_chores();
        if let Some(observer) = &mut self.observer
            && let Some(output) = self.wire.outputs.front()
        {
            observer.output(output, &|exchange| self.wire.is_open(exchange));
        }
        self.wire.outputs.pop_front()
    }

    /// When [`handle_timeout`](Self::handle_timeout) must be called next. Any input can change it.
    pub fn deadline(&self) -> Option<Instant> {
        [self.timers.next(), self.wire.deadline()].into_iter().flatten().min()
    }

    /// Whether an exchange has neither ended nor been aborted. It may outlive the call that owns it.
    pub fn is_open(&self, exchange: ExchangeId) -> bool {
        self.wire.is_open(exchange) || self.is_process(exchange) || self.is_flow_step(exchange)
    }

    /// How many calls, subscriptions, exchanges, questions and timers are held. After [`Event::Closed`], none is.
    pub fn entries(&self) -> usize {
        let tables = [
            self.calls.len(),
            self.attempts.len(),
            self.subscriptions.len(),
            self.inputs.len(),
            self.wire.entries(),
        ];
        tables.iter().sum::<usize>() + usize::from(self.deadline().is_some())
    }

    /// The bounds that the client was made with.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Gives what an exchange has to say to the part of the client that it is for.
    fn hear(&mut self, exchange: ExchangeId) {
        while let Some((purpose, heard)) = self.wire.next(exchange, self.now) {
            self.heard(purpose, heard);
        }
    }

    fn heard(&mut self, purpose: Option<Purpose>, heard: Heard) {
        match (purpose, heard) {
            (Some(Purpose::Call(call)), Heard::Request(request, link)) => {
                self.answer(request, link, Some(call))
            }
            (_, Heard::Request(request, link)) => self.answer(request, link, None),
            (_, Heard::InvalidRequest(id, error, link)) => self.respond(&id, Err(&error), &link, None),
            (Some(Purpose::Call(call)), Heard::Notification(note)) => self.notified(Some(call), note),
            (_, Heard::Notification(note)) => self.notified(None, note),
            (Some(Purpose::Call(call)), heard) => self.call_heard(call, heard),
            (Some(Purpose::Channel), heard) => self.channel_heard(heard),
            (Some(Purpose::Listener), heard) => self.listener_heard(heard),
            (Some(Purpose::Notice(id)), heard) => self.notice_heard(id, &heard),
            (Some(step), heard) => self.handshake_heard(step, heard),
            (None, _) => {}
        }
    }

    /// Threads read the clock before they get their turn, so an input may be a little behind the last.
    fn advance_to(&mut self, now: Now) {
        self.now = Now { monotonic: now.monotonic.max(self.now.monotonic), wall: now.wall };
    }

    /// Where the server is, without anything that may be a secret.
    fn place(&self) -> String {
        let program = self.stdio.as_ref().map(|stdio| stdio.program.name.display().to_string());
        program.unwrap_or_else(|| self.start.target.shown())
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn emit(&mut self, event: Event) {
        self.wire.outputs.push_back(Output::Event(event));
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut client = out.debug_struct("Client");
        client.field("server", &self.place()).field("calls", &self.calls.len()).finish_non_exhaustive()
    }
}
