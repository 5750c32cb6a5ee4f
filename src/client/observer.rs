//! Shows a person who is debugging what the client does, without its secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, COOKIE, LOCATION, PROXY_AUTHORIZATION, SET_COOKIE};
use http::{HeaderMap, response};

use super::ladder::Input;
use super::masking::{secrets_in, values};
use super::{ErrorKind, ExchangeId, Output};
use crate::protocol::header::{PARAM_PREFIX, SESSION_ID};
use crate::stdio::Decoder;
use crate::text::mask;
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
    /// The server wants credentials, and nothing says that they are OAuth's.
    NoIssuer,
    /// A line of a request's head or body, or a line to a process.
    Sent(String),
    /// A line of a response's head or body, or a line from a process.
    Received(String),
}

/// How the client holds its observer, so that a program that sets none links none of its code.
pub(super) trait Observe: Send + Sync {
    #[cfg(feature = "oauth")]
    fn tell(&self, seen: Seen);
    fn negotiation_began(&mut self, now: Instant);
    /// `probe` and `current` name the first step and the one under way.
    fn step(&mut self, input: &Input, probe: &'static str, current: &'static str, now: Instant);
    /// Any request that is not `is_mcp` is OAuth's, whose bodies are full of tokens, codes and secrets.
    fn output(&mut self, output: &Output, is_mcp: &dyn Fn(ExchangeId) -> bool);
    fn head(&mut self, head: &response::Parts);
    fn body(&mut self, exchange: ExchangeId, chunk: Bytes);
    fn end(&mut self, exchange: ExchangeId);
}

/// Makes one client's observer, given the longest line.
pub(super) type MakeObserver = Arc<dyn Fn(usize) -> Box<dyn Observe> + Send + Sync>;

pub(super) fn maker(see: Arc<dyn Fn(Seen) + Send + Sync>) -> MakeObserver {
    Arc::new(move |max_line| {
        let (see, clock) = (Arc::clone(&see), (Instant::ORIGIN, Instant::ORIGIN));
        Box::new(Observer { see, max_line, secrets: BTreeSet::new(), bodies: BTreeMap::new(), clock })
    })
}

struct Observer {
    see: Arc<dyn Fn(Seen) + Send + Sync>,
    max_line: usize,
    secrets: BTreeSet<String>,
    /// Only whole lines are shown, since a chunk may end within a secret.
    bodies: BTreeMap<ExchangeId, Decoder>,
    /// When negotiation began, and when its last step ended.
    clock: (Instant, Instant),
}

impl Observe for Observer {
    #[cfg(feature = "oauth")]
    fn tell(&self, seen: Seen) {
        (self.see)(seen);
    }

    fn negotiation_began(&mut self, now: Instant) {
        self.clock = (now, now);
    }

    fn step(&mut self, input: &Input, probe: &'static str, current: &'static str, now: Instant) {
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

    fn output(&mut self, output: &Output, is_mcp: &dyn Fn(ExchangeId) -> bool) {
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
                self.learn(program.secrets());
                self.bodies.insert(*exchange, Decoder::new(self.max_line));
            }
            Output::Write { line, .. } => self.line(line, Seen::Sent),
            Output::Abort { exchange, .. } => self.end(*exchange),
            Output::Run { .. } | Output::Event(_) => {}
        }
    }

    fn head(&mut self, head: &response::Parts) {
        (self.see)(Seen::Received(format!("HTTP {}", head.status)));
        self.headers(&head.headers, Seen::Received);
    }

    fn body(&mut self, exchange: ExchangeId, mut chunk: Bytes) {
        while let Some(line) = self.bodies.get_mut(&exchange).and_then(|body| body.decode(&mut chunk)) {
            let line = line.unwrap_or_else(|error| format!("({error})").into());
            self.learn(values(endpoint_query(&line).unwrap_or_default(), '&'));
            self.line(&line, Seen::Received);
        }
    }

    fn end(&mut self, exchange: ExchangeId) {
        self.body(exchange, Bytes::from_static(b"\n"));
        self.bodies.remove(&exchange);
    }
}

impl Observer {
    fn headers(&mut self, headers: &HeaderMap, way: fn(String) -> Seen) {
        let all =
            || headers.iter().map(|(name, value)| (name, value, String::from_utf8_lossy(value.as_bytes())));
        let always = [AUTHORIZATION, PROXY_AUTHORIZATION, COOKIE, SET_COOKIE, SESSION_ID];
        // All are learnt first, since any header may quote another.
        for (name, value, text) in all().filter(|(name, ..)| !name.as_str().starts_with(PARAM_PREFIX)) {
            match *name {
                COOKIE => self.learn(values(&text, ';')),
                SET_COOKIE => self.learn(values(&text, ';').take(1)),
                _ if value.is_sensitive() || always.contains(name) => self.learn(secrets_in(&text)),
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
        self.secrets.extend(words.map(str::to_owned));
    }

    fn line(&self, line: &[u8], way: fn(String) -> Seen) {
        if !line.is_empty() {
            (self.see)(way(self.mask(&String::from_utf8_lossy(line.trim_ascii_end()))));
        }
    }

    fn mask(&self, text: &str) -> String {
        mask(text, self.secrets.iter().map(String::as_str))
    }
}

/// The query in the data of an `endpoint` event, which names the session. Other events hold JSON.
fn endpoint_query(line: &[u8]) -> Option<&str> {
    let data = line.strip_prefix(b"data:")?.trim_ascii();
    let reference = str::from_utf8(data).ok().filter(|data| !data.contains('"'))?;
    reference.split_once('?').map(|(_, query)| query)
}

fn without_query(url: &str) -> String {
    url.split_once('?').map_or_else(|| url.to_owned(), |(start, _)| format!("{start}?***"))
}
