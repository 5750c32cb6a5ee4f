//! Runs one exchange and its calls. With no futures, a running call is a value with a deadline.

use std::task::Waker;

use examples::{Count, STEP};
use mcp_sansio::json;
use mcp_sansio::jsonrpc::Object;
use mcp_sansio::model::{CallToolResult, Implementation, Progress};
use mcp_sansio::protocol::method;
use mcp_sansio::server::store::{Inbox, MemoryStore};
use mcp_sansio::server::{Call, CallError, Exchange, Identity, Offer, Output};
use mcp_sansio::time::{Instant, Now};

pub(crate) struct Counter;

impl Offer for Counter {
    fn identity(&self) -> Identity {
        Identity::new(Implementation::new("counter", "1.0"), json!({ "tools": {} }))
    }
}

pub(crate) struct Work {
    pub exchange: Exchange,
    inbox: Inbox,
    counts: Vec<Counting>,
}

struct Counting {
    call: Box<Call>,
    reached: u32,
    to: u32,
    next_step: Instant,
}

impl Work {
    pub(crate) fn new(exchange: Exchange) -> Self {
        Self { exchange, inbox: Inbox::default(), counts: Vec::new() }
    }

    /// Counts stand still while their reader is behind.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        let steps = self.counts.iter().filter(|_| self.exchange.wants_messages());
        steps.map(|count| count.next_step).chain(self.exchange.deadline()).min()
    }

    /// Does all that can be done now. `waker` hears when another exchange sends this one something.
    pub(crate) fn advance(&mut self, store: &MemoryStore, waker: &Waker, now: Now) {
        self.exchange.handle_timeout(now);
        self.step(now);
        loop {
            while let Some(output) = self.exchange.poll() {
                match output {
                    Output::Store(op) => self.exchange.handle_store(store.answer(op, &self.inbox, now), now),
                    Output::Call(call) => self.begin(call, now),
                    Output::Cancel(key) => {
                        for count in self.counts.extract_if(.., |count| count.call.key() == key) {
                            println!("cancelled the count to {}", count.to);
                        }
                    }
                    // This server has no authentication, and takes no notifications of its own.
                    _ => {}
                }
            }
            let pushes = if self.exchange.wants_pushes() { self.inbox.take(waker) } else { [].into() };
            if pushes.is_empty() {
                return;
            }
            pushes.into_iter().for_each(|push| self.exchange.handle_push(push, now));
        }
    }

    fn begin(&mut self, call: Box<Call>, now: Now) {
        let outcome = match call.method() {
            method::LIST_TOOLS => {
                encode(json!({ "tools": [{ "name": "count", "inputSchema": schemars::schema_for!(Count) }] }))
            }
            method::CALL_TOOL if call.params().text("name").as_deref() == Some("count") => {
                match call.params().get("arguments").unwrap_or_default().decode() {
                    Ok(Count { to }) => {
                        return self.counts.push(Counting {
                            call,
                            reached: 0,
                            to,
                            next_step: now.monotonic + STEP,
                        });
                    }
                    Err(error) => encode(CallToolResult::failure(error.to_string())),
                }
            }
            method::CALL_TOOL => Err(CallError::invalid_params("Unknown tool")),
            _ => Err(CallError::method_not_found()),
        };
        self.exchange.handle_message(call.answer(outcome, now), now);
    }

    fn step(&mut self, now: Now) {
        self.counts.retain_mut(|Counting { call, reached, to, next_step }| {
            if *next_step > now.monotonic || !self.exchange.wants_messages() {
                return true;
            }
            let is_counting = reached < to;
            let message = if is_counting {
                (*reached, *next_step) = (*reached + 1, now.monotonic + STEP);
                call.progress_message(&Progress::new(*reached).of(*to))
            } else {
                Some(call.answer(encode(CallToolResult::new([format!("counted to {to}").into()])), now))
            };
            message.into_iter().for_each(|message| self.exchange.handle_message(message, now));
            is_counting
        });
    }
}

fn encode(result: impl serde::Serialize) -> Result<Object, CallError> {
    Object::encode(&result).map_err(|_| CallError::internal())
}
