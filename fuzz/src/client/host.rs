//! Runs the client, and checks each of its outputs.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::task::{Context, Waker};
use std::time::Duration;

use mcp_sansio::bytes::Bytes;
use mcp_sansio::client::*;
use mcp_sansio::http::{HeaderMap, Request, Response, request};
use mcp_sansio::jsonrpc::{self, Object};
use mcp_sansio::time::Now;
use serde_json::Value;

use crate::trace::Trace;

pub const ORIGIN: &str = "https://mcp.test";
/// A header that only the server's own origin may see.
pub const KEY: &str = "x-key";

/// A request, or a line to a process.
pub struct Sent {
    pub number: usize,
    pub exchange: ExchangeId,
    pub head: request::Parts,
    pub message: Value,
    pub is_line: bool,
}

pub struct Host {
    client: Client,
    now: Now,
    trace: Trace,
    pub sent: Vec<Rc<Sent>>,
    /// The numbers of those that the server has dealt with.
    pub answered: BTreeSet<usize>,
    pub calls: Vec<CallId>,
    pub asked: Vec<(InputId, Option<CallId>)>,
    running: BTreeSet<CallId>,
    /// Calls that have heard from a listen, and so may go on for ever.
    listening: BTreeSet<CallId>,
    open: BTreeSet<ExchangeId>,
    is_closed: bool,
}

impl Host {
    pub fn new(config: Config, trace: Trace) -> Self {
        let client = Client::new(config, [7; 32], |_| None).unwrap();
        let (now, sent, answered, calls, asked, running, listening, open) = Default::default();
        Self { client, now, trace, sent, answered, calls, asked, running, listening, open, is_closed: false }
    }

    pub fn is_open(&self, sent: &Sent) -> bool {
        self.open.contains(&sent.exchange)
    }

    pub fn unanswered(&self) -> Vec<Rc<Sent>> {
        self.sent
            .iter()
            .filter(|it| self.is_open(it) && !self.answered.contains(&it.number))
            .cloned()
            .collect()
    }

    pub fn start(&mut self, start: impl FnOnce(&mut Client, Now) -> CallId) {
        let call = start(&mut self.client, self.now);
        assert!(!self.calls.contains(&call));
        self.calls.push(call);
        self.running.insert(call);
        self.input(|_, _| {});
    }

    pub fn answer(&mut self, input: InputId, answer: Result<Object, InputError>) {
        self.asked.retain(|open| open.0 != input);
        self.input(|client, now| client.handle_input(input, answer, now));
    }

    pub fn head(&mut self, to: &Sent, status: u16, headers: HeaderMap) {
        self.trace.note(format!("< {:?} {status} {headers:?}", to.exchange));
        let (mut head, ()) = Response::builder().status(status).body(()).unwrap().into_parts();
        head.headers = headers;
        self.answered.insert(to.number);
        self.input(|client, now| client.handle_head(to.exchange, head, now));
    }

    pub fn body(&mut self, to: &Sent, body: Bytes) {
        self.trace.note(format!("< {:?} {}", to.exchange, String::from_utf8_lossy(&body)));
        let pieces = self.trace.pieces(body);
        self.input(|client, now| pieces.for_each(|piece| client.handle_body(to.exchange, piece, now)));
    }

    pub fn end(&mut self, exchange: ExchangeId, end: Result<(), TransportError>) {
        self.trace.note(format!("< {exchange:?} {end:?}"));
        self.open.remove(&exchange);
        self.input(|client, now| client.handle_end(exchange, end, now));
    }

    /// Jumps, as the clock of a laptop that has slept does.
    pub fn wait(&mut self, pause: Duration) {
        self.trace.note(format!("< {pause:?}"));
        self.now = self.now + pause;
        for _ in 0..100 {
            self.input(Client::handle_timeout);
            if self.client.deadline().is_none_or(|due| due > self.now.monotonic) {
                return;
            }
        }
        panic!("a timer spins");
    }

    pub fn finish(mut self) -> Trace {
        (0..12).for_each(|_| self.wait(Duration::from_secs(3600)));
        assert!(self.running.is_subset(&self.listening), "one of {:?} hangs", self.running);
        self.input(Client::close);
        self.wait(self.client.limits().close_wait);
        assert!(self.is_closed);
        self.trace
    }

    pub fn input(&mut self, give: impl FnOnce(&mut Client, Now)) {
        give(&mut self.client, self.now);
        let mut works = Vec::new();
        while let Some(output) = self.client.poll() {
            self.trace.note(format!("{output:?}"));
            assert!(!self.is_closed || matches!(output, Output::Event(Event::Done { .. })), "{output:?}");
            match output {
                Output::Send { exchange, request, .. } => {
                    assert!(self.open.insert(exchange));
                    let (head, body) = request.into_parts();
                    let is_own =
                        head.uri.scheme_str() == Some("https") && head.uri.host() == Some("mcp.test");
                    assert!(is_own || !head.headers.contains_key(KEY), "{}", head.uri);
                    self.record(exchange, head, body.into_bytes(), false);
                    self.client.handle_sent(exchange, self.now);
                }
                Output::Spawn { exchange, .. } => assert!(self.open.insert(exchange)),
                Output::Write { exchange, line } => {
                    assert_eq!(line.iter().position(|byte| b"\r\n".contains(byte)), Some(line.len() - 1));
                    self.record(exchange, Request::new(()).into_parts().0, line, true);
                }
                Output::Run { exchange, work } => works.push((exchange, work)),
                Output::Abort { exchange, .. } => {
                    let work = works.extract_if(.., |(id, _)| *id == exchange).next();
                    assert!(self.open.remove(&exchange) || work.is_some(), "{exchange:?} is not open");
                }
                Output::Event(event) => self.event(event),
            }
        }
        for (exchange, work) in works {
            match work {
                Work::Blocking(job) => job(),
                Work::Async(mut job) => {
                    assert!(job.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready())
                }
            }
            self.end(exchange, Ok(()));
        }
        self.check_tables();
    }

    fn check_tables(&self) {
        assert!(self.open.iter().all(|exchange| self.client.is_open(*exchange)), "an exchange is forgotten");
        assert!(self.asked.len() <= self.client.limits().max_inputs);
        let is_wanted = |call| self.running.contains(&call);
        assert!(self.asked.iter().filter_map(|open| open.1).all(is_wanted), "a question outlives its call");
        // Each call and exchange is in a few tables, and the client makes some calls of its own.
        let held = self.running.len() + self.open.len() + self.asked.len();
        // Notifications that wait for a token are neither a call nor an exchange yet.
        const NOTICES_IN_FLIGHT: usize = 32;
        let own = 2 * self.client.limits().max_calls + NOTICES_IN_FLIGHT;
        let most = if self.is_closed { 0 } else { 4 * held + own };
        assert!(self.client.entries() <= most, "{} entries for {held} things", self.client.entries());
        assert!(!self.is_closed || held == 0, "{:?} {:?} {:?}", self.running, self.open, self.asked);
    }

    fn record(&mut self, exchange: ExchangeId, head: request::Parts, body: Bytes, is_line: bool) {
        self.trace.note(format!("{} {}", head.uri, String::from_utf8_lossy(&body)));
        if is_line || head.headers.get("accept").is_some_and(|types| types.as_bytes().contains(&b',')) {
            assert!(body.is_empty() || jsonrpc::parse(&body, u8::MAX).is_ok(), "{body:?}");
        }
        let message = serde_json::from_slice(&body).unwrap_or_default();
        self.sent.push(Rc::new(Sent { number: self.sent.len(), exchange, head, message, is_line }));
    }

    fn event(&mut self, event: Event) {
        match event {
            Event::Done { call, result } => {
                assert!(self.running.remove(&call), "{call:?} ends twice");
                match result.map(|result| result.get("answers")) {
                    Ok(Some(number)) => assert_eq!(self.calls[number.decode::<usize>().unwrap()], call),
                    Ok(None) => {}
                    Err(error) => self.trace.note(error.to_string()),
                }
            }
            Event::Progress { call, .. } | Event::Changed { call, .. } => {
                assert!(self.running.contains(&call))
            }
            Event::Listening { call, .. } | Event::Notification { call: Some(call), .. } => {
                assert!(self.running.contains(&call), "{call:?} has ended");
                self.listening.insert(call);
            }
            Event::InputNeeded { input, call, .. } => self.asked.push((input, call)),
            Event::InputWithdrawn(input) => {
                self.asked
                    .remove(self.asked.iter().position(|open| open.0 == input).expect("it is not open"));
            }
            Event::Closed => self.is_closed = true,
            _ => {}
        }
    }
}
