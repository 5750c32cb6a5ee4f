//! A client whose server and clock are played by the test.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

pub(crate) use std::time::Duration;

pub(crate) use mcp_sansio::client::{CallId, CallOptions, Config, ErrorKind, Outcome, TransportError};
use mcp_sansio::client::{Client, Error, Event, ExchangeId, InputId, Output};
use mcp_sansio::host::Program;
use mcp_sansio::http::{HeaderMap, Response};
use mcp_sansio::jsonrpc::{Json, Object};
use mcp_sansio::model::Server;
pub(crate) use mcp_sansio::protocol::Change;
pub(crate) use mcp_sansio::protocol::Generation::{self, HttpSse, Legacy, Modern};
use mcp_sansio::time::Now;
pub(crate) use serde_json::{Value, json};

pub(crate) const URL: &str = "http://mcp.test/mcp";
pub(crate) const MODERN: &str = "2026-07-28";
pub(crate) const LEGACY: &str = "2025-11-25";
pub(crate) const JSON: Headers = &[("content-type", "application/json")];
pub(crate) const EVENTS: Headers = &[("content-type", "text/event-stream")];
pub(crate) const MS: Duration = Duration::from_millis(1);
pub(crate) const SECOND: Duration = Duration::from_secs(1);

pub(crate) type Headers = &'static [(&'static str, &'static str)];

/// A generation, and whether it is spoken over stdio.
pub(crate) type Kind = (Generation, bool);
pub(crate) const MODERN_KINDS: [Kind; 2] = [(Modern, false), (Modern, true)];
pub(crate) const OLDER_KINDS: [Kind; 3] = [(Legacy, false), (Legacy, true), (HttpSse, false)];

pub(crate) fn every_kind() -> impl Iterator<Item = Kind> {
    MODERN_KINDS.into_iter().chain(OLDER_KINDS)
}

/// The settings of a client that can be asked for forms and roots.
pub(crate) fn config_for((_, is_stdio): Kind) -> Config {
    let config = if is_stdio { Program::new("server").into() } else { Config::new(URL) };
    config.on_form_blocking(|_| unreachable!()).on_roots_blocking(|| unreachable!())
}

/// One way for a server to treat a request.
pub(crate) type Treatment = fn(&mut Rig, &Sent);

/// A request of the client's.
#[derive(Clone, Debug)]
pub(crate) struct Sent {
    pub exchange: ExchangeId,
    /// The JSON-RPC method, else `response`, else the HTTP verb.
    pub what: String,
    pub url: String,
    pub headers: HeaderMap,
    pub message: Value,
    pub text: String,
}

impl Sent {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub(crate) fn result(&self, result: Value) -> Value {
        json!({ "jsonrpc": "2.0", "id": self.message["id"], "result": result })
    }

    pub(crate) fn error(&self, code: i64, message: &str) -> Value {
        json!({ "jsonrpc": "2.0", "id": self.message["id"], "error": { "code": code, "message": message } })
    }

    pub(crate) fn unsupported(&self, supported: &[&str]) -> Value {
        let mut refusal = self.error(-32022, "Unsupported version");
        refusal["error"]["data"] = json!({ "supported": supported });
        refusal
    }

    /// A notification that names this listen.
    pub(crate) fn on_listen(&self, method: &str, mut params: Value) -> Value {
        params["_meta"] = json!({ "io.modelcontextprotocol/subscriptionId": self.message["id"] });
        notification(method, params)
    }

    pub(crate) fn progress(&self) -> Value {
        let token = &self.message["params"]["_meta"]["progressToken"];
        notification("notifications/progress", json!({ "progressToken": token, "progress": 1 }))
    }
}

pub(crate) fn notification(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": method, "params": params })
}

pub(crate) fn anonymous_error(message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": null, "error": { "code": -32000, "message": message } })
}

pub(crate) fn object(value: Value) -> Object {
    Json::from(value).try_into().unwrap()
}

pub(crate) struct Rig {
    pub client: Client,
    pub now: Now,
    /// The requests that the test has not yet taken.
    pub sent: VecDeque<Sent>,
    pub aborted: Vec<ExchangeId>,
    pub done: BTreeMap<CallId, Result<Object, Error>>,
    pub progress: Vec<CallId>,
    pub notifications: Vec<(Option<CallId>, String)>,
    /// The questions that are still open.
    pub asked: Vec<InputId>,
    /// `live` or `again` with what was granted, or a change.
    pub updates: Vec<(CallId, String)>,
    /// Every process that was started.
    pub processes: Vec<ExchangeId>,
    pub server: Option<Arc<Server>>,
    /// The GET of the last handshake: unanswered in Streamable HTTP, and open in HTTP+SSE. On stdio, any line.
    pub stream: Option<Sent>,
    pub is_closed: bool,
    /// Every output, as `Debug` shows it.
    pub log: Vec<String>,
    sessions: u32,
}

impl Rig {
    pub(crate) fn new(config: impl Into<Config>) -> Self {
        let environment = |name: &str| (name == "TOKEN").then(|| "hunter2-${TOKEN}".to_owned());
        Self {
            client: Client::new(config.into(), [7; 32], environment).unwrap(),
            now: Now::default(),
            sent: VecDeque::new(),
            aborted: Vec::new(),
            done: BTreeMap::new(),
            progress: Vec::new(),
            notifications: Vec::new(),
            asked: Vec::new(),
            updates: Vec::new(),
            processes: Vec::new(),
            server: None,
            stream: None,
            is_closed: false,
            log: Vec::new(),
            sessions: 0,
        }
    }

    pub(crate) fn ready(generation: Generation) -> Self {
        Self::ready_with(URL, generation)
    }

    pub(crate) fn of(kind: Kind) -> Self {
        Self::ready_with(config_for(kind), kind.0)
    }

    pub(crate) fn ready_with(config: impl Into<Config>, generation: Generation) -> Self {
        let mut rig = Self::new(config);
        let call = rig.input(|client, now| client.connect(CallOptions::default(), now));
        rig.handshake(generation);
        rig.result(call);
        rig
    }

    /// Gives the client an input, and sorts its outputs.
    pub(crate) fn input<T>(&mut self, give: impl FnOnce(&mut Client, Now) -> T) -> T {
        let returned = give(&mut self.client, self.now);
        while let Some(output) = self.client.poll() {
            assert!(!self.is_closed || matches!(output, Output::Event(Event::Done { .. })), "{output:?}");
            self.log.push(format!("{output:?}"));
            match output {
                Output::Run { .. } => panic!("this rig has no OAuth"),
                Output::Spawn { exchange, .. } => self.processes.push(exchange),
                Output::Write { exchange, line } => {
                    assert_eq!(line.iter().position(|byte| b"\r\n".contains(byte)), Some(line.len() - 1));
                    self.record(exchange, http::Request::new(()).into_parts().0, &line);
                }
                Output::Send { exchange, request, .. } => {
                    let (head, body) = request.into_parts();
                    self.record(exchange, head, &body.into_bytes());
                }
                Output::Abort { exchange, .. } => {
                    assert!(!self.aborted.contains(&exchange), "aborted twice");
                    self.aborted.push(exchange);
                }
                Output::Event(Event::Done { call, result }) => {
                    assert!(self.done.insert(call, result).is_none(), "ended twice");
                }
                Output::Event(Event::Progress { call, .. }) => self.progress.push(call),
                Output::Event(Event::Notification { call, notification }) => {
                    self.notifications.push((call, notification.method));
                }
                Output::Event(Event::InputNeeded { input, .. }) => self.asked.push(input),
                Output::Event(Event::InputWithdrawn(input)) => {
                    self.asked.remove(self.asked.iter().position(|open| *open == input).expect("not open"));
                }
                Output::Event(Event::Listening { call, granted, is_again }) => {
                    let word = if is_again { "again" } else { "live" };
                    self.updates.push((call, format!("{word} {:?}", Vec::from_iter(granted.changes()))));
                }
                Output::Event(Event::Changed { call, change }) => {
                    self.updates.push((call, format!("{change:?}")))
                }
                Output::Event(Event::Ready(server)) => self.server = Some(server),
                Output::Event(Event::Closed) => self.is_closed = true,
                Output::Event(other) => panic!("{other:?}"),
            }
        }
        returned
    }

    fn record(&mut self, exchange: ExchangeId, head: http::request::Parts, body: &[u8]) {
        let (text, url) = (String::from_utf8_lossy(body).into_owned(), head.uri.to_string());
        let message: Value = serde_json::from_slice(body).unwrap_or_default();
        let other = if message.is_null() { head.method.as_str() } else { "response" };
        let what = message["method"].as_str().unwrap_or(other).to_owned();
        self.sent.push_back(Sent { exchange, what, url, headers: head.headers, message, text });
    }

    /// Answers the oldest open question.
    pub(crate) fn give(&mut self, answer: Result<Value, &str>) {
        let input = self.asked.remove(0);
        self.input(|client, now| client.handle_input(input, answer.map(object).map_err(Into::into), now));
    }

    pub(crate) fn subscribe(&mut self, changes: &[Change]) -> CallId {
        let filter = changes.iter().cloned().collect();
        self.input(|client, now| client.subscribe(&filter, CallOptions::default(), now))
    }

    pub(crate) fn cancel(&mut self, call: CallId) {
        self.input(|client, now| client.cancel(call, now));
    }

    /// Sends a message about a request, or on a GET stream, by whichever way the transport has for that.
    pub(crate) fn tell(&mut self, about: &Sent, message: impl ToString) {
        if !self.processes.is_empty() {
            self.body(about, message.to_string() + "\n");
        } else if self.server.as_ref().is_some_and(|server| server.generation == HttpSse) {
            self.event(&self.stream.clone().unwrap(), message);
        } else {
            self.head(about, 200, EVENTS);
            self.event(about, message);
        }
    }

    /// Like `serve`, on any transport.
    #[track_caller]
    pub(crate) fn answer(&mut self, what: &str, result: Value) -> Sent {
        let sent = self.take(what);
        self.tell(&sent, sent.result(result));
        sent
    }

    pub(crate) fn request(&mut self, method: &'static str, params: Value, options: CallOptions) -> CallId {
        self.input(|client, now| client.request(method, object(params), options, now))
    }

    /// Calls a tool.
    pub(crate) fn call(&mut self) -> CallId {
        self.request("tools/call", json!({ "name": "echo" }), CallOptions::default().with_progress())
    }

    /// Calls a tool, and takes its request.
    #[track_caller]
    pub(crate) fn post(&mut self) -> (CallId, Sent) {
        (self.call(), self.take("tools/call"))
    }

    /// Makes a request that succeeds.
    #[track_caller]
    pub(crate) fn complete(&mut self, method: &'static str, params: Value, result: Value) -> Value {
        let call = self.request(method, params, CallOptions::default());
        self.serve(method, result);
        self.result(call)
    }

    /// Lets time pass, stopping at each deadline.
    pub(crate) fn wait(&mut self, duration: Duration) {
        let end = self.now.monotonic + duration;
        while let Some(due) = self.client.deadline().filter(|due| *due <= end) {
            self.now = self.now + (due - self.now.monotonic);
            self.input(Client::handle_timeout);
        }
        self.now = self.now + (end - self.now.monotonic);
    }

    /// Lets time pass until there is a request, and says how long that took.
    pub(crate) fn wait_for_request(&mut self) -> Duration {
        let start = self.now.monotonic;
        while self.sent.is_empty() {
            self.wait(self.client.deadline().expect("nothing is due") - self.now.monotonic);
        }
        self.now.monotonic - start
    }

    /// The oldest request, which must be `what`.
    #[track_caller]
    pub(crate) fn take(&mut self, what: &str) -> Sent {
        let sent = self.sent.pop_front().unwrap_or_else(|| panic!("no {what}: {:#?}", self.log));
        assert_eq!(sent.what, what);
        self.input(|client, now| client.handle_sent(sent.exchange, now));
        sent
    }

    pub(crate) fn pending(&self) -> Vec<&str> {
        self.sent.iter().map(|sent| &*sent.what).collect()
    }

    pub(crate) fn head(&mut self, to: &Sent, status: u16, headers: &[(&str, &str)]) {
        let response = headers.iter().fold(Response::builder(), |it, (name, value)| it.header(*name, *value));
        let (head, ()) = response.status(status).body(()).unwrap().into_parts();
        self.input(|client, now| client.handle_head(to.exchange, head, now));
    }

    pub(crate) fn body(&mut self, to: &Sent, text: impl ToString) {
        self.input(|client, now| client.handle_body(to.exchange, text.to_string().into(), now));
    }

    pub(crate) fn event(&mut self, to: &Sent, data: impl ToString) {
        self.body(to, format!("data: {}\n\n", data.to_string()));
    }

    pub(crate) fn end(&mut self, to: &Sent) {
        self.input(|client, now| client.handle_end(to.exchange, Ok(()), now));
    }

    pub(crate) fn cut(&mut self, to: &Sent) {
        self.input(|client, now| client.handle_end(to.exchange, Err(TransportError::broken("reset")), now));
    }

    pub(crate) fn unreachable(&mut self, to: &Sent) {
        self.input(|client, now| client.handle_end(to.exchange, Err(TransportError::unsent("refused")), now));
    }

    pub(crate) fn reply(&mut self, to: &Sent, status: u16, headers: &[(&str, &str)], body: impl ToString) {
        self.head(to, status, headers);
        self.body(to, body);
        self.end(to);
    }

    pub(crate) fn status(&mut self, to: &Sent, status: u16) {
        self.reply(to, status, &[], "");
    }

    /// Takes the oldest request, and answers it with a bare status.
    #[track_caller]
    pub(crate) fn dismiss(&mut self, what: &str, status: u16) -> Sent {
        let sent = self.take(what);
        self.status(&sent, status);
        sent
    }

    /// Takes the oldest request, and answers it with a result.
    #[track_caller]
    pub(crate) fn serve(&mut self, what: &str, result: Value) -> Sent {
        let sent = self.take(what);
        self.reply(&sent, 200, JSON, sent.result(result));
        sent
    }

    /// Plays a server of this generation down the whole ladder. Sessions are `s1`, `s2` and so on.
    #[track_caller]
    pub(crate) fn handshake(&mut self, generation: Generation) {
        let (modern, is_stdio) = (json!({ "supportedVersions": [MODERN] }), !self.processes.is_empty());
        let agreed =
            json!({ "protocolVersion": LEGACY, "capabilities": { "tools": { "listChanged": true } } });
        if generation == Modern {
            (if is_stdio { Self::answer } else { Self::serve })(self, "server/discover", modern);
            return;
        } else if is_stdio {
            let probe = self.take("server/discover");
            self.tell(&probe, probe.error(-32601, "Method not found"));
            self.answer("initialize", agreed);
            self.stream = Some(self.take("notifications/initialized"));
            return;
        }
        self.sessions += 1;
        let session = format!("s{}", self.sessions);
        self.dismiss("server/discover", 400);
        let initialize = self.take("initialize");
        assert_eq!(initialize.header("mcp-session-id"), None);
        if generation == Legacy {
            self.reply(&initialize, 200, &[("mcp-session-id", &session)], initialize.result(agreed));
            self.dismiss("notifications/initialized", 202);
            self.stream = Some(self.take("GET"));
        } else {
            self.status(&initialize, 405);
            let stream = self.open_channel(&format!("/inbox?s={session}"));
            let initialize = self.dismiss("initialize", 202);
            self.event(&stream, initialize.result(agreed));
            self.dismiss("notifications/initialized", 202);
            self.stream = Some(stream);
        }
    }

    #[track_caller]
    pub(crate) fn open_channel(&mut self, endpoint: &str) -> Sent {
        let stream = self.take("GET");
        self.head(&stream, 200, EVENTS);
        self.body(&stream, format!("event: endpoint\ndata: {endpoint}\n\n"));
        stream
    }

    #[track_caller]
    pub(crate) fn result(&self, call: CallId) -> Value {
        self.done.get(&call).expect("still running").as_ref().unwrap().as_json().decode().unwrap()
    }

    #[track_caller]
    pub(crate) fn error(&self, call: CallId) -> Error {
        self.done.get(&call).expect("still running").clone().unwrap_err()
    }

    #[track_caller]
    pub(crate) fn assert_failed(&self, call: CallId, outcome: Outcome, naming: &str) {
        let error = self.error(call);
        assert!(error.to_string().contains(naming), "{naming:?} is not in: {error}");
        assert_eq!(error.outcome(), outcome, "{error}");
    }

    #[track_caller]
    pub(crate) fn assert_quiet(&self) {
        assert_eq!(self.pending(), [""; 0]);
    }

    #[track_caller]
    pub(crate) fn assert_running(&self, call: CallId) {
        assert!(!self.done.contains_key(&call), "{:?}", self.done[&call]);
    }
}
