//! Shows a person who is debugging what the client does, without its secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, COOKIE, LOCATION, PROXY_AUTHORIZATION, SET_COOKIE};
use http::{HeaderMap, response};

use super::ladder::Input;
use super::wire::is_secret;
use super::{ErrorKind, ExchangeId, Output};
use crate::protocol::header::{PARAM_PREFIX, SESSION_ID};
use crate::stdio::Decoder;
use crate::time::Instant;

/// Past this many they are forgotten. Those that are still in use come again with the next request.
const MAX_SECRETS: usize = 1024;

/// What [`Config::observe`](super::Config::observe) is told. Its text may come from the server, so show it through
/// [`Printable`](crate::text::Printable).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Seen {
    /// A step of negotiation has ended.
    Step {
        /// What was sent.
        tried: &'static str,
        /// What came of it.
        got: Result<&'static str, ErrorKind>,
        /// How long that took.
        took: Duration,
    },
    /// The server wants a token from this authorization server.
    Issuer {
        /// Its identifier.
        url: String,
        /// The scopes that the server names.
        scopes: Vec<String>,
        /// Whether a client can get an id from it unaided.
        registers_clients: bool,
    },
    /// A line of a request's head or body, or a line to a process.
    Sent(String),
    /// A line of a response's head or body, or a line from a process.
    Received(String),
}

pub(super) type See = Arc<dyn Fn(Seen) + Send + Sync>;

pub(super) struct Observer {
    pub see: See,
    max_line: usize,
    secrets: BTreeSet<String>,
    /// Only whole lines are shown, since a chunk may end within a secret.
    bodies: BTreeMap<ExchangeId, Decoder>,
    /// When negotiation began, and when its last step ended.
    clock: (Instant, Instant),
}

impl Observer {
    pub(super) fn new(see: See, max_line: usize) -> Box<Self> {
        let clock = (Instant::ORIGIN, Instant::ORIGIN);
        Box::new(Self { see, max_line, secrets: BTreeSet::new(), bodies: BTreeMap::new(), clock })
    }

    pub(super) fn negotiation_began(&mut self, now: Instant) {
        self.clock = (now, now);
    }

    /// `probe` and `current` name the first step and the one under way.
    pub(super) fn step(&mut self, input: &Input, probe: &'static str, current: &'static str, now: Instant) {
        let got = match input {
            Input::ProbeSent => return,
            Input::Probe(Ok(_)) | Input::Initialize(Ok(_)) => Ok("a result"),
            Input::PostOpenedChannel | Input::Endpoint(_) => Ok("an endpoint event"),
            Input::Confirmed(Ok(())) => Ok("no objection"),
            Input::Probe(Err(failure))
            | Input::Initialize(Err(failure))
            | Input::Confirmed(Err(failure))
            | Input::ProcessEnded(failure) => Err(failure.kind.clone()),
            Input::Timeout(kind) | Input::Fatal(kind) => Err(kind.clone()),
        };
        let (tried, since) = match input {
            Input::Probe(_) if current != probe => (probe, self.clock.0),
            _ => (current, std::mem::replace(&mut self.clock.1, now)),
        };
        (self.see)(Seen::Step { tried, got, took: now - since });
    }

    /// Any request that is not `is_mcp` is OAuth's, whose bodies are full of tokens, codes and secrets.
    pub(super) fn output(&mut self, output: &Output, is_mcp: impl FnOnce(ExchangeId) -> bool) {
        match output {
            Output::Send { exchange, request, .. } => {
                if self.secrets.len() > MAX_SECRETS {
                    self.secrets.clear();
                }
                let uri = request.uri();
                self.learn(uri.query().into_iter().flat_map(|query| values(query, '&')));
                (self.see)(Seen::Sent(format!("{} {}", request.method(), without_query(&uri.to_string()))));
                self.headers(request.headers(), Seen::Sent);
                let body = request.body().clone().into_bytes();
                if is_mcp(*exchange) {
                    self.bodies.insert(*exchange, Decoder::new(self.max_line));
                    self.line(&body, Seen::Sent);
                } else if !body.is_empty() {
                    (self.see)(Seen::Sent("***".into()));
                }
            }
            Output::Spawn { exchange, program } => {
                self.learn(program.env.iter().filter_map(|(_, value)| value.to_str()));
                self.bodies.insert(*exchange, Decoder::new(self.max_line));
            }
            Output::Write { line, .. } => self.line(line, Seen::Sent),
            Output::Abort { exchange, .. } => self.end(*exchange),
            Output::Run { .. } | Output::Event(_) => {}
        }
    }

    pub(super) fn head(&mut self, head: &response::Parts) {
        (self.see)(Seen::Received(format!("HTTP {}", head.status)));
        self.headers(&head.headers, Seen::Received);
    }

    pub(super) fn body(&mut self, exchange: ExchangeId, mut chunk: Bytes) {
        while let Some(line) = self.bodies.get_mut(&exchange).and_then(|body| body.decode(&mut chunk)) {
            self.line(&line.unwrap_or_else(|error| format!("({error})").into()), Seen::Received);
        }
    }

    pub(super) fn end(&mut self, exchange: ExchangeId) {
        self.body(exchange, Bytes::from_static(b"\n"));
        self.bodies.remove(&exchange);
    }

    fn headers(&mut self, headers: &HeaderMap, way: fn(String) -> Seen) {
        let all =
            || headers.iter().map(|(name, value)| (name, value, String::from_utf8_lossy(value.as_bytes())));
        let always = [AUTHORIZATION, PROXY_AUTHORIZATION, COOKIE, SET_COOKIE, SESSION_ID];
        // All are learnt first, since any header may quote another.
        for (name, value, text) in all().filter(|(name, ..)| !name.as_str().starts_with(PARAM_PREFIX)) {
            match *name {
                COOKIE => self.learn(values(&text, ';')),
                SET_COOKIE => self.learn(values(&text, ';').take(1)),
                // The last word leaves out a scheme such as `Bearer`.
                _ if value.is_sensitive() || always.contains(name) => self.learn(text.rsplit(' ').take(1)),
                _ => {}
            }
        }
        for (name, value, text) in all() {
            let shown = match *name {
                _ if value.is_sensitive() || always.contains(name) => "***".into(),
                LOCATION => without_query(&text),
                _ => self.mask(&text),
            };
            (self.see)(way(format!("{name}: {shown}")));
        }
    }

    fn learn<'a>(&mut self, words: impl Iterator<Item = &'a str>) {
        self.secrets.extend(words.filter(is_secret).map(str::to_owned));
    }

    fn line(&self, line: &[u8], way: fn(String) -> Seen) {
        if !line.is_empty() {
            (self.see)(way(self.mask(&String::from_utf8_lossy(line.trim_ascii_end()))));
        }
    }

    /// Backwards, so that a secret goes before any that it starts with.
    fn mask(&self, text: &str) -> String {
        self.secrets.iter().rev().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }
}

fn values(pairs: &str, separator: char) -> impl Iterator<Item = &str> {
    pairs.split(separator).filter_map(|pair| Some(pair.split_once('=')?.1))
}

fn without_query(url: &str) -> String {
    url.split_once('?').map_or_else(|| url.to_owned(), |(start, _)| format!("{start}?***"))
}
