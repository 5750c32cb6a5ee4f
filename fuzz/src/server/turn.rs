//! One exchange, and the checks on its response.

use std::collections::BTreeMap;
use std::sync::Arc;

use mcp_sansio::bytes::Bytes;
use mcp_sansio::http::{HeaderValue, response};
use mcp_sansio::jsonrpc::{self, Message, Packet};
use mcp_sansio::router::Job;
use mcp_sansio::server::oauth::KeyWait;
use mcp_sansio::server::store::{Inbox, StoreOp};
use mcp_sansio::server::{Exchange, ResponsePart};
use mcp_sansio::sse;
use serde_json::Value;

use crate::trace::Trace;

/// What the server has said, for later requests to refer to.
#[derive(Default)]
pub struct Heard {
    pub session: Option<String>,
    pub endpoint: Option<String>,
    /// Each with the number of the client that heard it.
    pub event_ids: Vec<(usize, String)>,
    pub questions: Vec<(usize, Value)>,
    pub state: Value,
    pub cursor: Value,
    pub owners: BTreeMap<HeaderValue, Option<Arc<str>>>,
    /// At most so many are in the store.
    pub rate_counters: usize,
    /// The store may have missed that an exchange has left.
    pub has_lost_operations: bool,
}

pub struct Turn {
    pub exchange: Exchange,
    pub body: Option<Bytes>,
    pub inbox: Inbox,
    pub owed: Option<StoreOp>,
    pub keys: Option<KeyWait>,
    pub jobs: Vec<Job>,
    pub is_reading: bool,
    client: usize,
    /// How many more responses may come, where that is known.
    answers: Option<usize>,
    form: Form,
}

enum Form {
    Unknown,
    Events(Box<sse::Decoder>),
    Lines,
    Ended,
}

impl Turn {
    pub fn new(exchange: Exchange, client: usize, body: Option<Bytes>, is_pipe: bool) -> Self {
        let answers = body.as_ref().map(|body| match jsonrpc::parse(body, u8::MAX) {
            Ok(Packet::Batch(batch)) => batch.len(),
            _ => 1,
        });
        let (inbox, owed, keys, jobs) = Default::default();
        let form = if is_pipe { Form::Lines } else { Form::Unknown };
        Self { exchange, body, inbox, owed, keys, jobs, is_reading: true, client, answers, form }
    }

    pub fn is_over(&self) -> bool {
        let is_done = self.exchange.is_done() && self.is_reading;
        if is_done {
            assert!(self.jobs.is_empty(), "a call outlives its exchange");
            assert!(
                matches!(self.form, Form::Ended) || self.exchange.is_abandoned(),
                "a response never ends"
            );
        }
        is_done
    }

    pub fn receive(&mut self, part: ResponsePart, heard: &mut Heard, trace: &mut Trace) {
        let mut note_head = |head: &response::Parts| {
            let session = head.headers.get("mcp-session-id").map(|id| id.to_str().unwrap().to_owned());
            heard.session = session.or(heard.session.take());
            trace.note(format!("{head:?}"));
        };
        let mut messages = Vec::new();
        match (part, &mut self.form) {
            (ResponsePart::Whole(response), Form::Unknown) => {
                let (head, body) = response.into_parts();
                note_head(&head);
                // Metadata and health checks are not JSON-RPC.
                messages.extend(Some(body.into_bytes()).filter(|body| {
                    !body.is_empty() && self.answers.is_some() && head.headers.contains_key("content-type")
                }));
                self.form = Form::Ended;
            }
            (ResponsePart::Head(head), Form::Unknown) => {
                note_head(&head);
                self.form = Form::Events(Box::new(sse::Decoder::new(usize::MAX)));
            }
            (ResponsePart::Chunk(mut chunk), Form::Events(decoder)) => {
                while let Some(event) = decoder.decode(&mut chunk).unwrap() {
                    let text = |bytes: &Bytes| str::from_utf8(bytes).unwrap().to_owned();
                    heard.event_ids.extend(decoder.last_event_id().map(|id| (self.client, text(id))));
                    if event.name == "endpoint" {
                        heard.endpoint = Some(text(&event.data));
                    } else if !event.data.is_empty() {
                        messages.push(event.data);
                    }
                }
            }
            (ResponsePart::Chunk(chunk), Form::Lines) => {
                let lines = chunk.strip_suffix(b"\n").expect("lines are whole").split(|&byte| byte == b'\n');
                messages.extend(lines.map(|line| chunk.slice_ref(line)));
            }
            (ResponsePart::End, Form::Events(_) | Form::Lines) => self.form = Form::Ended,
            (part, _) => panic!("{part:?} is out of order"),
        }
        for text in messages {
            trace.note(String::from_utf8(text.to_vec()).unwrap());
            match jsonrpc::parse(&text, u8::MAX).unwrap() {
                Packet::Single(message) => self.hear(message, heard),
                Packet::Batch(batch) => batch.for_each(|message| self.hear(message.unwrap(), heard)),
            }
        }
    }

    fn hear(&mut self, message: Message, heard: &mut Heard) {
        match message {
            Message::Request(request) => {
                heard.questions.push((self.client, request.id.as_json().decode().unwrap()))
            }
            Message::Response(response) => {
                self.answers =
                    self.answers.map(|left| left.checked_sub(1).expect("a request is answered twice"));
                let result = response.outcome.unwrap_or_default();
                for (key, slot) in [("requestState", &mut heard.state), ("nextCursor", &mut heard.cursor)] {
                    result.text(key).into_iter().for_each(|text| *slot = text.into());
                }
            }
            Message::Notification(_) => {}
        }
    }
}
