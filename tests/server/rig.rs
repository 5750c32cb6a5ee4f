//! A host on a fake clock. Its store never answers on the spot: all else has a turn first.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Buf;
use mcp_sansio::http::response;
use mcp_sansio::jsonrpc::{self, Json, RpcError};
use mcp_sansio::model::{Implementation, Progress};
use mcp_sansio::protocol::Change;
use mcp_sansio::server::store::{Inbox, MemoryStore, StoreOp, StoreReply};
use mcp_sansio::server::*;
use mcp_sansio::stdio;
use mcp_sansio::time::Now;
use serde_json::{Value, json};

use crate::request::Request;

pub(crate) struct TestOffer;

impl Offer for TestOffer {
    fn identity(&self) -> Identity {
        let capabilities = json!({
            "tools": { "listChanged": true },
            "prompts": { "listChanged": true },
            "resources": { "subscribe": true },
        });
        Identity::new(Implementation::new("rig", "1"), capabilities)
    }

    fn scopes(&self, request: &jsonrpc::Request) -> Vec<String> {
        request.params.text("scope").map(Into::into).into_iter().collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Store {
    Up,
    /// It answers only what [`Reply::serve_one`] lets through.
    Late,
    Down,
}

pub(crate) struct Rig {
    server: Server,
    pub store: MemoryStore,
    state: Cell<Store>,
    now: Cell<Now>,
    phase: Cell<Option<Shutdown>>,
    turns: RefCell<Vec<Turn>>,
}

struct Turn {
    exchange: Exchange,
    inbox: Inbox,
    owed: Option<StoreOp>,
    body: Option<String>,
    was_read: bool,
    calls: Vec<Call>,
    outputs: Vec<String>,
    is_reading: bool,
    head: Option<response::Parts>,
    text: String,
    has_ended: bool,
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::with(ServerConfig::new())
    }

    pub(crate) fn limited(change: impl FnOnce(&mut ServerLimits)) -> Self {
        let mut config = ServerConfig::new();
        change(&mut config.limits);
        Self::with(config)
    }

    pub(crate) fn with(config: ServerConfig) -> Self {
        Self {
            server: Server::new(&config, Arc::new(TestOffer), [7; 32]).unwrap(),
            store: MemoryStore::new(config.limits),
            state: Cell::new(Store::Up),
            now: Cell::default(),
            phase: Cell::default(),
            turns: RefCell::default(),
        }
    }

    pub(crate) fn send(&self, request: Request) -> Reply<'_> {
        let exchange = self.server.exchange(request.head(), Some(request.peer), self.now.get());
        self.adopt(exchange, request.body, None)
    }

    /// The channel of a new pipe, and what sends a line on it.
    pub(crate) fn pipe<'a>(&'a self) -> (Reply<'a>, impl Fn(&dyn ToString) -> Reply<'a>) {
        let (pipe, channel) = self.server.pipe(self.now.get());
        let adopt = |exchange| self.adopt(exchange, None, Some(response::Response::new(()).into_parts().0));
        (adopt(channel), move |line: &dyn ToString| {
            let mut decoder = stdio::Decoder::new(self.server.limits().max_body);
            let line = decoder.decode(&mut (line.to_string() + "\n").into()).unwrap();
            adopt(pipe.exchange(line, self.now.get()))
        })
    }

    fn adopt(
        &self,
        mut exchange: Exchange,
        body: Option<String>,
        head: Option<response::Parts>,
    ) -> Reply<'_> {
        self.phase.get().into_iter().for_each(|phase| exchange.handle_shutdown(phase, self.now.get()));
        let index = self.turns.borrow().len();
        self.turns.borrow_mut().push(Turn {
            exchange,
            inbox: Inbox::default(),
            owed: None,
            body,
            was_read: false,
            calls: Vec::new(),
            outputs: Vec::new(),
            is_reading: true,
            head,
            text: String::new(),
            has_ended: false,
        });
        self.settle();
        Reply { rig: self, index }
    }

    pub(crate) fn set_store(&self, state: Store) {
        self.state.set(state);
        self.settle();
    }

    pub(crate) fn broadcast(&self, change: Change) {
        self.store.answer(StoreOp::Broadcast(change), &Inbox::default(), self.now.get());
        self.settle();
    }

    /// Moves the clock on by so many seconds, one at a time.
    pub(crate) fn wait(&self, seconds: u32) {
        for _ in 0..seconds {
            self.now.set(self.now.get() + Duration::from_secs(1));
            self.tell_all(|exchange, now| {
                if exchange.deadline().is_some_and(|deadline| deadline <= now.monotonic) {
                    exchange.handle_timeout(now);
                }
            });
        }
    }

    pub(crate) fn shut_down(&self, phase: Shutdown) {
        self.phase.set(Some(phase));
        self.tell_all(|exchange, now| exchange.handle_shutdown(phase, now));
    }

    fn tell_all(&self, input: impl Fn(&mut Exchange, Now)) {
        self.turns.borrow_mut().iter_mut().for_each(|turn| input(&mut turn.exchange, self.now.get()));
        self.settle();
    }

    fn settle(&self) {
        let mut turns = self.turns.borrow_mut();
        loop {
            for turn in turns.iter_mut() {
                while turn.step(self.now.get()) {}
            }
            let owing =
                turns.iter_mut().filter(|turn| turn.owed.is_some() && self.state.get() != Store::Late);
            if owing.map(|turn| self.serve(turn)).count() == 0 {
                return;
            }
        }
    }

    fn serve(&self, turn: &mut Turn) {
        let reply = match (turn.owed.take().expect("the store owes an answer"), self.state.get()) {
            (_, Store::Down) => StoreReply::Unavailable,
            (op, _) => self.store.answer(op, &turn.inbox, self.now.get()),
        };
        turn.exchange.handle_store(reply, self.now.get());
    }
}

/// Every test also shows that nothing leaks: a subscription left behind would keep its session for ever.
impl Drop for Rig {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.set_store(Store::Up);
            self.shut_down(Shutdown::Now);
            assert!(self.turns.borrow().iter().all(|turn| turn.exchange.is_done() && turn.calls.is_empty()));
            self.store.sweep(self.now.get() + Duration::from_secs(7200));
            assert_eq!(self.store.entries(), 0, "the store is not empty");
        }
    }
}

impl Turn {
    /// Does one thing, if there is anything to do but for the store's part.
    fn step(&mut self, now: Now) -> bool {
        if let Some(output) = self.exchange.poll() {
            self.outputs.push(format!("{output:?}"));
            self.obey(output, now);
        } else if self.exchange.wants_body()
            && let Some(body) = self.body.take()
        {
            self.was_read = true;
            self.exchange.handle_body(body.into(), now);
            self.exchange.handle_end(Ok(()), now);
        } else if self.exchange.wants_pushes()
            && let pushes = self.inbox.take(Waker::noop())
            && !pushes.is_empty()
        {
            pushes.into_iter().for_each(|push| self.exchange.handle_push(push, now));
        } else if self.is_reading
            && let Some(part) = self.exchange.poll_response()
        {
            self.receive(part);
        } else {
            return false;
        }
        true
    }

    fn obey(&mut self, output: Output, now: Now) {
        match output {
            Output::Store(op) => assert!(self.owed.replace(op).is_none(), "two operations at once"),
            Output::Call(call) if call.method() == "work" => self.calls.push(*call),
            Output::Call(call) => self.exchange.handle_message(call.answer(handle(&call), now), now),
            Output::Cancel(key) => self.calls.retain(|call| call.key() != key),
            Output::Authenticate(Authenticator::Blocking(check), head) => {
                self.exchange.handle_authenticated(check(&head), now);
            }
            Output::Authenticate(Authenticator::Async(check), head) => {
                if let Poll::Ready(verdict) =
                    check(head).as_mut().poll(&mut Context::from_waker(Waker::noop()))
                {
                    self.exchange.handle_authenticated(verdict, now);
                }
            }
            _ => {}
        }
    }

    fn receive(&mut self, part: ResponsePart) {
        assert!(!self.has_ended, "{part:?} follows the end");
        let (head, bytes, is_end) = match part {
            ResponsePart::Whole(response) => {
                let (head, mut body) = response.into_parts();
                (Some(head), body.copy_to_bytes(body.remaining()), true)
            }
            ResponsePart::Head(head) => (Some(head), Default::default(), false),
            ResponsePart::Chunk(events) => (None, events, false),
            ResponsePart::End => (None, Default::default(), true),
        };
        assert_ne!(head.is_some(), self.head.is_some(), "one head must come, and first");
        (self.head, self.has_ended) = (head.or(self.head.take()), is_end);
        self.text += str::from_utf8(&bytes).unwrap();
    }
}

fn handle(call: &Call) -> Result<jsonrpc::Object, CallError> {
    let name = call.principal().map(|principal| &*principal.name);
    match call.method() {
        "who" => Ok(object(json!({ "name": name, "address": call.address() }))),
        "fail" => Err(RpcError::new(call.params().get("code").unwrap().decode().unwrap(), "failed").into()),
        "tools/call" | "completion/complete" => interview(call),
        "forbid" => Err(CallError::Scopes(vec!["more".into()])),
        _ => Err(CallError::method_not_found()),
    }
}

/// Asks each list of questions in `ask` at once, and returns all the answers.
fn interview(call: &Call) -> Result<jsonrpc::Object, CallError> {
    let (rounds, mut answers) =
        (call.params().get("ask").unwrap().decode::<Vec<Vec<_>>>().unwrap(), Vec::new());
    let runs = call.saved("runs").unwrap_or(0) + 1;
    call.save("runs", &runs).unwrap();
    for round in rounds {
        let asked =
            round.into_iter().zip(answers.len()..).map(|(it, at)| call.raw_input(&format!("q{at}"), it));
        answers.extend(Vec::from_iter(asked).into_iter().collect::<Result<Vec<_>, _>>()?);
    }
    Ok(object(json!({ "answers": answers, "runs": runs })))
}

fn object(value: Value) -> jsonrpc::Object {
    Json::from(value).try_into().unwrap()
}

/// One exchange: what its client has received so far, and the `work` calls that it runs.
#[derive(Clone, Copy)]
pub(crate) struct Reply<'a> {
    rig: &'a Rig,
    index: usize,
}

impl Reply<'_> {
    fn look<T>(self, look: impl FnOnce(&Turn) -> T) -> T {
        look(&self.rig.turns.borrow()[self.index])
    }

    fn act(self, act: impl FnOnce(&mut Turn, Now)) -> Self {
        act(&mut self.rig.turns.borrow_mut()[self.index], self.rig.now.get());
        self.rig.settle();
        self
    }

    /// 0 while the head is held back.
    pub(crate) fn status(self) -> u16 {
        self.look(|turn| turn.head.as_ref().map_or(0, |head| head.status.as_u16()))
    }

    /// All its lines, joined. Empty if there is none.
    pub(crate) fn header(self, name: &str) -> String {
        self.look(|turn| {
            let lines = turn.head.as_ref().expect("a head").headers.get_all(name).into_iter();
            lines.map(|line| line.to_str().unwrap()).collect::<Vec<_>>().join(", ")
        })
    }

    pub(crate) fn text(self) -> String {
        self.look(|turn| turn.text.clone())
    }

    pub(crate) fn json(self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    /// The status, and the JSON-RPC error's code or 0.
    pub(crate) fn outcome(self) -> (u16, i64) {
        let body: Value = serde_json::from_str(&self.text()).unwrap_or_default();
        (self.status(), body["error"]["code"].as_i64().unwrap_or(0))
    }

    /// The values of this field in the event stream.
    pub(crate) fn fields(self, name: &str) -> Vec<String> {
        let prefix = format!("{name}: ");
        self.text().lines().filter_map(|line| line.strip_prefix(&prefix).map(Into::into)).collect()
    }

    /// The JSON-RPC messages, in whichever form they came.
    pub(crate) fn messages(self) -> Vec<Value> {
        match serde_json::from_str(&self.text()) {
            Ok(Value::Array(batch)) => batch,
            Ok(message) => vec![message],
            Err(_) if self.text().starts_with(['{', '[']) => {
                self.text().lines().map(|line| line.parse().unwrap()).collect()
            }
            Err(_) => self.fields("data").iter().filter_map(|data| serde_json::from_str(data).ok()).collect(),
        }
    }

    /// The messages in short: `2` for progress, `tools` for a change, `#1` for a result, `#1 -32601` for an error.
    pub(crate) fn story(self) -> Vec<String> {
        let short = |message: &Value| match (message["method"].as_str(), &message["error"]["code"]) {
            (Some("notifications/progress"), _) => {
                message["params"]["progress"].as_f64().unwrap().to_string()
            }
            (Some(method), _) => method.split('/').nth(1).unwrap().into(),
            (None, Value::Null) => format!("#{}", message["id"]),
            (None, code) => format!("#{} {code}", message["id"]),
        };
        self.messages().iter().map(short).collect()
    }

    pub(crate) fn last(self) -> Value {
        self.messages().pop().expect("a message")
    }

    pub(crate) fn was_read(self) -> bool {
        self.look(|turn| turn.was_read)
    }

    pub(crate) fn has_ended(self) -> bool {
        self.look(|turn| turn.has_ended)
    }

    pub(crate) fn is_cut(self) -> bool {
        self.look(|turn| turn.exchange.is_abandoned())
    }

    pub(crate) fn running(self) -> usize {
        self.look(|turn| turn.calls.len())
    }

    pub(crate) fn wants_messages(self) -> bool {
        self.look(|turn| turn.exchange.wants_messages())
    }

    /// The `Debug` form of every output so far.
    pub(crate) fn outputs(self) -> String {
        self.look(|turn| turn.outputs.join("\n"))
    }

    /// Has the first running call report progress, with so many bytes of text.
    pub(crate) fn progress_of_size(self, step: u32, size: usize) -> Self {
        self.act(|turn, now| {
            let message = turn.calls[0].progress_message(&Progress::new(step).saying("x".repeat(size)));
            message.into_iter().for_each(|message| turn.exchange.handle_message(message, now));
        })
    }

    pub(crate) fn progress(self, step: u32) -> Self {
        self.progress_of_size(step, 0)
    }

    /// Ends the first running call.
    pub(crate) fn finish_with(self, text: &str) -> Self {
        self.act(|turn, now| {
            let answer = turn.calls.remove(0).answer(Ok(object(json!({ "text": text }))), Now::default());
            turn.exchange.handle_message(answer, now);
        })
    }

    pub(crate) fn finish(self) -> Self {
        self.finish_with("")
    }

    pub(crate) fn set_reading(self, is_reading: bool) -> Self {
        self.act(|turn, _| turn.is_reading = is_reading)
    }

    pub(crate) fn disconnect(self) -> Self {
        self.act(|turn, now| turn.exchange.handle_disconnect(now))
    }

    /// Has a late store do the one operation that this exchange waits for.
    pub(crate) fn serve_one(self) -> Self {
        self.act(|turn, _| self.rig.serve(turn))
    }
}
