//! The client's machine on a fake clock, with a scripted server, an issuer and a person. It opens no socket.

use std::collections::{HashMap, VecDeque};
use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use mcp_sansio::buffer::Body;
use mcp_sansio::bytes::Buf;
use mcp_sansio::client::{CallId, CallOptions, Client, Event, ExchangeId, Output, Work};
use mcp_sansio::http::{Request, Response};
use mcp_sansio_blocking::{BoxFuture, Config, Error, Generation, Now, OAuth, Object, Redirect, SignIn};
use serde_json::{Value, json};

use super::issuer::Issuer;

pub(crate) const SERVER: &str = "https://mcp.test/mcp";

#[derive(Clone)]
pub(crate) struct Person {
    issuer: Issuer,
    is_away: Arc<AtomicBool>,
}

impl SignIn for Person {
    fn prepare(&self, _: Option<&str>) -> io::Result<Box<dyn Redirect>> {
        Ok(Box::new(self.clone()))
    }
}

impl Redirect for Person {
    fn uri(&self) -> String {
        "https://app.test/back".into()
    }

    fn follow(self: Box<Self>, url: String) -> BoxFuture<io::Result<String>> {
        Box::pin(poll_fn(move |_| match self.is_away.load(Ordering::SeqCst) {
            true => Poll::Pending,
            false => Poll::Ready(Ok(self.issuer.state().authorize(&url).split_once('?').unwrap().1.into())),
        }))
    }
}

pub(crate) struct Rig {
    pub client: Client,
    pub now: Now,
    pub issuer: Issuer,
    /// The server's resource metadata, and its challenge to a request without a good token.
    pub metadata: Value,
    pub challenge: String,
    /// The server accepts no token at all.
    pub is_hostile: bool,
    /// It leaves `initialize` unanswered, in `streams`.
    pub is_slow: bool,
    /// The tools that have run, and the answers that the server has taken.
    pub ran: Vec<String>,
    /// The URL and `Authorization` of each request.
    pub sent: Vec<(String, Option<String>)>,
    /// The exchanges that the server holds open, newest last.
    pub streams: Vec<ExchangeId>,
    pub is_closed: bool,
    /// The `Debug` of each output.
    pub shown: String,
    generation: Generation,
    is_away: Arc<AtomicBool>,
    jobs: VecDeque<Output>,
    signing_in: Option<(ExchangeId, BoxFuture<()>)>,
    done: HashMap<CallId, Result<Object, Error>>,
}

impl Rig {
    pub(crate) fn new(generation: Generation) -> Self {
        Self::with(generation, &Issuer::new("https://login.test"), |oauth| oauth)
    }

    pub(crate) fn with(generation: Generation, issuer: &Issuer, settle: impl FnOnce(OAuth) -> OAuth) -> Self {
        let person = Person { issuer: issuer.clone(), is_away: Arc::default() };
        let config = Config::new(SERVER).header("x-own", "1").oauth(settle(OAuth::sign_in(person.clone())));
        let config = if generation == Generation::Modern { config } else { config.generation(generation) };
        Self {
            client: Client::new(config, [7; 32], |_| None).unwrap(),
            now: Now::default(),
            issuer: issuer.clone(),
            metadata: json!({ "resource": SERVER, "authorization_servers": [issuer.url()] }),
            challenge: r#"Bearer scope="mcp", resource_metadata="https://mcp.test/metadata""#.into(),
            is_hostile: false,
            is_slow: false,
            ran: Vec::new(),
            sent: Vec::new(),
            streams: Vec::new(),
            is_closed: false,
            shown: String::new(),
            generation,
            is_away: person.is_away,
            jobs: VecDeque::new(),
            signing_in: None,
            done: HashMap::new(),
        }
    }

    /// One that has signed in, and made a call.
    pub(crate) fn signed_in(generation: Generation) -> Self {
        let mut rig = Self::new(generation);
        rig.call("mcp").unwrap();
        rig.ran.clear();
        rig
    }

    /// A tool needs the scope that it is named after, but for `hang`, which opens a stream and says nothing.
    pub(crate) fn begin(&mut self, tool: &str) -> CallId {
        let params = Object::builder().text("name", tool).finish();
        self.client.request("tools/call", params, CallOptions::default(), self.now)
    }

    pub(crate) fn call(&mut self, tool: &str) -> Result<Object, Error> {
        let call = self.begin(tool);
        self.outcome(call).expect("the call has not ended")
    }

    pub(crate) fn outcome(&mut self, call: CallId) -> Option<Result<Object, Error>> {
        self.settle();
        self.done.get(&call).cloned()
    }

    pub(crate) fn set_away(&self, is_away: bool) {
        self.is_away.store(is_away, Ordering::SeqCst);
    }

    pub(crate) fn is_signing_in(&mut self) -> bool {
        self.settle();
        self.signing_in.is_some()
    }

    pub(crate) fn revoke_access(&self) {
        self.issuer.state().access_tokens.clear();
    }

    pub(crate) fn revoke_all(&self) {
        self.revoke_access();
        self.issuer.state().grants.clear();
    }

    pub(crate) fn say(&mut self, stream: ExchangeId, text: &str) {
        self.client.handle_body(stream, text.to_owned().into(), self.now);
    }

    pub(crate) fn end(&mut self, stream: ExchangeId) {
        self.client.handle_end(stream, Ok(()), self.now);
    }

    pub(crate) fn pass(&mut self, seconds: u64) {
        let until = self.now + Duration::from_secs(seconds);
        self.settle();
        while let Some(deadline) = self.client.deadline().filter(|&at| at <= until.monotonic) {
            self.now = self.now + (deadline - self.now.monotonic);
            self.client.handle_timeout(self.now);
            self.settle();
        }
        self.now = until;
    }

    pub(crate) fn settle(&mut self) {
        assert!((0..1000).any(|_| !self.step()), "it goes on without end");
    }

    /// Does one thing that the machine has asked for, if there is any.
    pub(crate) fn step(&mut self) -> bool {
        while let Some(output) = self.client.poll() {
            self.shown += &format!("{output:?}\n");
            match output {
                Output::Event(Event::Done { call, result }) => {
                    assert!(self.done.insert(call, result).is_none())
                }
                Output::Event(Event::Closed) => assert!(!std::mem::replace(&mut self.is_closed, true)),
                Output::Abort { exchange, .. } => drop(self.signing_in.take_if(|(id, _)| *id == exchange)),
                Output::Event(_) => {}
                job => self.jobs.push_back(job),
            }
        }
        let cx = &mut Context::from_waker(Waker::noop());
        if let Some((exchange, _)) = self.signing_in.take_if(|(_, work)| work.as_mut().poll(cx).is_ready()) {
            self.end(exchange);
            return true;
        }
        match self.jobs.pop_front() {
            Some(Output::Send { exchange, request, .. }) => self.carry(exchange, *request),
            Some(Output::Run { exchange, .. }) if !self.client.is_open(exchange) => {}
            Some(Output::Run { exchange, work: Work::Async(work) }) => {
                self.signing_in = Some((exchange, work))
            }
            Some(Output::Run { exchange, work: Work::Blocking(job) }) => {
                job();
                self.end(exchange);
            }
            _ => return false,
        }
        true
    }

    fn carry(&mut self, exchange: ExchangeId, request: Request<Body>) {
        let (head, mut body) = request.into_parts();
        let body = body.copy_to_bytes(body.remaining());
        let authorization = head.headers.get("authorization").map(|value| value.to_str().unwrap());
        self.sent.push((head.uri.to_string(), authorization.map(Into::into)));
        self.client.handle_sent(exchange, self.now);
        let is_to_server = head.uri.host() == Some("mcp.test");
        assert_eq!(head.headers.contains_key("x-own"), is_to_server);
        let message: Value = serde_json::from_slice(&body).unwrap_or_default();
        let token =
            authorization.and_then(|value| value.strip_prefix("Bearer ")).filter(|_| !self.is_hostile);
        let scopes = token.and_then(|token| self.issuer.state().access_tokens.get(token).cloned());
        let tool = message["params"]["name"].as_str().unwrap_or_default();
        let result = |result: Value| json!({ "jsonrpc": "2.0", "id": message["id"], "result": result });
        let reply = Response::builder();
        let (reply, body) = match (head.uri.path(), scopes, message["method"].as_str()) {
            (path, ..) if !is_to_server => {
                let (status, body) = self.issuer.state().answer(path, authorization, &body);
                (reply.status(status), body)
            }
            ("/metadata", ..) => (reply, self.metadata.clone()),
            (path, ..) if path != "/mcp" => (reply.status(404), Value::Null),
            (_, None, _) => {
                (reply.status(401).header("www-authenticate", &self.challenge), json!(authorization))
            }
            (_, _, Some("initialize")) if self.is_slow => return self.streams.push(exchange),
            _ if head.method == "GET" || tool == "hang" => {
                let reply = reply.header("content-type", "text/event-stream").body(()).unwrap();
                self.client.handle_head(exchange, reply.into_parts().0, self.now);
                if self.generation == Generation::HttpSse && head.method == "GET" {
                    self.say(exchange, "event: endpoint\ndata: /mcp\n\n");
                }
                self.ran.extend((tool == "hang").then(|| tool.into()));
                return self.streams.push(exchange);
            }
            (_, _, Some("server/discover")) => {
                (reply, result(json!({ "supportedVersions": ["2026-07-28"] })))
            }
            (_, _, Some("initialize")) => (
                reply.header("mcp-session-id", "session"),
                result(json!({ "protocolVersion": "2025-11-25" })),
            ),
            (_, Some(scopes), Some("tools/call")) if !scopes.split(' ').any(|scope| scope == tool) => {
                let challenge = format!(r#"Bearer error="insufficient_scope", scope="{tool}""#);
                (reply.status(403).header("www-authenticate", challenge), Value::Null)
            }
            (_, _, Some("tools/call")) => {
                self.ran.push(tool.into());
                (reply, result(json!({ "content": [] })))
            }
            _ => {
                self.ran.extend(message.get("result").map(|_| "answer".into()));
                (reply.status(202), Value::Null)
            }
        };
        self.client.handle_head(exchange, reply.body(()).unwrap().into_parts().0, self.now);
        if !body.is_null() {
            self.say(exchange, &body.to_string());
        }
        self.end(exchange);
    }
}
