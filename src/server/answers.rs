//! Carries what the calls of one POST say to their client.
//!
//! The response is held back until a call first speaks. Results alone go out as JSON; a notification, a
//! second of silence or a handler's wish opens a stream.

use bytes::{BufMut, Bytes};
use http::StatusCode;
use smallvec::SmallVec;

use super::call::Said;
use super::exchange::Stage;
use super::follow::cursor;
use super::input::Round;
use super::pipeline::Then;
use super::refusal::Checked;
use super::stages::route::Route;
use super::store::{Address, Event, Push, StoreOp};
use super::{CallError, CallKey, Exchange, Message, Output};
use crate::buffer::Body;
use crate::jsonrpc::{Id, Object, RpcError, code, encode_error};
use crate::protocol::{Generation, Version};
use crate::time::Instant;

/// How many bytes go to a reader in another exchange before it must confirm that it has taken them.
const WINDOW: usize = 128 << 10;

pub(super) struct Answers {
    slots: SmallVec<[Slot; 1]>,
    generation: Generation,
    is_batch: bool,
    /// The answers of a batch, while they may still go out together as JSON.
    held: Vec<Body>,
    writer: Option<Box<Writer>>,
    /// The calls that wait for input.
    pub rounds: Vec<Round>,
}

enum Slot {
    /// A bad member of a batch may have no id.
    Running(Option<Id>),
    Ended,
}

/// A stream that goes through the store: to be resumed, or to reach an HTTP+SSE stream.
struct Writer {
    stream: u64,
    next_seq: u64,
    /// The reader is another exchange, so only its receipts show how fast it reads.
    is_remote: bool,
    since_receipt: usize,
    /// When to give up on a receipt, in case the reader's process has died.
    awaits_receipt: Option<Instant>,
}

impl Answers {
    pub(super) fn new(ids: impl Iterator<Item = Option<Id>>, generation: Generation, is_batch: bool) -> Self {
        Self {
            slots: ids.map(Slot::Running).collect(),
            generation,
            is_batch,
            held: Vec::new(),
            writer: None,
            rounds: Vec::new(),
        }
    }

    pub(super) fn running(&self) -> impl Iterator<Item = CallKey> {
        let slots = self.slots.iter().enumerate();
        slots.filter(|(_, slot)| matches!(slot, Slot::Running(_))).map(|(index, _)| CallKey(index))
    }

    pub(super) fn awaits_reader(&self) -> bool {
        self.writer.as_ref().is_some_and(|writer| writer.awaits_receipt.is_some())
    }
}

impl Exchange {
    pub(super) fn answers(&mut self) -> Option<&mut Answers> {
        if let Stage::Answering(answers) = &mut self.stage { Some(answers) } else { None }
    }

    /// Whether an HTTP status could still stand for all that the POST asked.
    pub(super) fn can_still_refuse(&self) -> bool {
        self.response.is_held() && matches!(&self.stage, Stage::Answering(answers) if !answers.is_batch)
    }

    pub(super) fn id_of(&self, key: CallKey) -> Option<&Id> {
        let Stage::Answering(answers) = &self.stage else { return None };
        if let Slot::Running(id) = answers.slots.get(key.0)? { id.as_ref() } else { None }
    }

    pub(super) fn said(&mut self, Message { key, said }: Message) -> Checked {
        let can_refuse = self.can_still_refuse();
        let Some(answers) = self.answers() else { return Ok(()) };
        let is_modern = answers.generation == Generation::Modern;
        let Some(Slot::Running(id)) = answers.slots.get(key.0) else { return Ok(()) };
        let id = id.clone();
        let error = match said {
            Said::OpenStream => {
                self.open_stream_if_held();
                return Ok(());
            }
            Said::Notification(body) => {
                self.open_stream_if_held();
                self.write(body.into_bytes(), false);
                return Ok(());
            }
            Said::Result(body) => return self.end_call(key, Some(body), StatusCode::OK),
            Said::Questions(round) => {
                self.begin_round(*round);
                return Ok(());
            }
            Said::Error(CallError::Rpc(error)) => error,
            Said::Error(CallError::InputNeeded) => RpcError::new(code::INTERNAL_ERROR, "Internal error"),
            Said::Error(CallError::NoSuchResource(uri)) => {
                let code = if is_modern { code::INVALID_PARAMS } else { code::RESOURCE_NOT_FOUND };
                let data = Object::builder().text("uri", &uri).finish();
                RpcError { data: Some(data.into()), ..RpcError::new(code, "Resource not found") }
            }
            Said::Error(CallError::Scopes(scopes)) => match self.lacks_scopes(&scopes).about(id.as_ref()) {
                refusal if can_refuse => return Err(refusal),
                refusal => refusal.error,
            },
        };
        let status = match error.code {
            code::HEADER_MISMATCH | code::MISSING_CAPABILITY | code::UNSUPPORTED_VERSION if is_modern => {
                StatusCode::BAD_REQUEST
            }
            code::METHOD_NOT_FOUND if is_modern => StatusCode::NOT_FOUND,
            _ => StatusCode::OK,
        };
        let body = encode_error(id.as_ref(), &error);
        self.end_call(key, Some(body), status)
    }

    /// A cancelled call has no `answer`.
    fn end_call(&mut self, key: CallKey, answer: Option<Body>, status: StatusCode) -> Checked {
        let (is_held, accept) = (self.response.is_held(), self.accept);
        let Some(answers) = self.answers() else { return Ok(()) };
        answers.slots[key.0] = Slot::Ended;
        let is_last = answers.running().next().is_none();
        match answer {
            Some(answer) if is_held && !answers.is_batch && (accept.json || status != StatusCode::OK) => {
                self.response.json(status, answer);
            }
            answer if is_held && accept.json => {
                answers.held.extend(answer);
                match std::mem::take(&mut answers.held) {
                    held if !is_last => answers.held = held,
                    held if !held.is_empty() => self.response.json(StatusCode::OK, array(held)),
                    // With no id on it, the client has nothing to resume.
                    _ if accept.stream => self.response.open_stream(),
                    _ => self.response.empty(StatusCode::ACCEPTED),
                }
            }
            answer => {
                self.open_stream_if_held();
                self.write(answer.map(Body::into_bytes).unwrap_or_default(), is_last);
            }
        }
        if is_last { self.finish() } else { Ok(()) }
    }

    fn open_stream_if_held(&mut self) {
        // On a pipe, notifications need no stream, and the answers of a batch can always wait for each other.
        if !self.response.is_held() || !self.accept.stream || self.route == Route::Pipe {
            return;
        }
        self.open_stream();
        if let Some(version) = self.session().map(|(_, session)| session.version) {
            self.open_writer(false);
            if version == Some(Version::V2025_11_25) {
                self.write_through_store(Bytes::new(), false);
            }
        }
        for held in self.answers().map(|answers| std::mem::take(&mut answers.held)).unwrap_or_default() {
            self.write(held.into_bytes(), false);
        }
    }

    /// The number of the stream that requests to the client go out on, and that its answers are sent to.
    pub(super) fn stream_for_requests(&mut self) -> Option<u64> {
        self.open_stream_if_held();
        if self.answers()?.writer.is_none() {
            self.open_writer(self.route == Route::SsePost);
        }
        self.answers()?.writer.as_ref().map(|writer| writer.stream)
    }

    fn open_writer(&mut self, is_remote: bool) {
        let stream = self.server.random();
        self.subscribe(Address::Writer(stream), Then::Nothing);
        if let Some(answers) = self.answers() {
            answers.writer = Some(Box::new(Writer {
                stream,
                next_seq: 0,
                is_remote,
                since_receipt: 0,
                awaits_receipt: None,
            }));
        }
    }

    /// An empty `message` only marks the end.
    pub(super) fn write(&mut self, message: Bytes, is_last: bool) {
        let Some(answers) = self.answers().filter(|_| is_last || !message.is_empty()) else { return };
        if answers.writer.is_none() && answers.generation == Generation::HttpSse {
            self.open_writer(true);
        }
        if self.route != Route::Pipe && self.answers().is_some_and(|answers| answers.writer.is_some()) {
            self.write_through_store(message, is_last);
        } else if !message.is_empty() {
            self.response.event("message", None, &message);
        }
    }

    fn write_through_store(&mut self, message: Bytes, is_last: bool) {
        let Some((session, channel)) = self.session().map(|(id, session)| (id, session.stream)) else {
            return;
        };
        let patience = self.now.monotonic + self.server.0.limits.idle_timeout;
        let Some(Answers { writer: Some(writer), generation, .. }) = self.answers() else { return };
        writer.since_receipt += if writer.is_remote { message.len() } else { 0 };
        let wants_receipt = writer.since_receipt >= WINDOW && !is_last;
        if wants_receipt {
            (writer.since_receipt, writer.awaits_receipt) = (0, Some(patience));
        }
        let event = Event { stream: writer.stream, seq: writer.next_seq, message, is_last, wants_receipt };
        writer.next_seq += 1;
        match generation {
            Generation::HttpSse => {
                self.ask(
                    StoreOp::Send { session, to: Address::Reader(channel), push: Push::Event(event) },
                    Then::Nothing,
                );
            }
            _ => self.ask(StoreOp::Append { session, event: event.clone() }, Then::Logged(event)),
        }
    }

    /// Puts an event of a legacy stream on this response, with its id.
    pub(super) fn write_event(&mut self, event: &Event) {
        let id = cursor(event.stream, event.seq);
        if !event.message.is_empty() {
            self.response.event("message", Some(&id), &event.message);
        } else if !event.is_last {
            self.response.prime(&id, self.server.0.limits.retry);
        }
    }

    /// Hears the store while calls are running.
    pub(super) fn signalled(&mut self, push: Push) -> Checked {
        if let Push::Answer(response) = push {
            return self.answered(*response);
        }
        let Some(answers) = self.answers() else { return Ok(()) };
        let is_meant = |slot: &Slot| match (slot, &push) {
            (Slot::Running(Some(id)), Push::Cancel(cancelled)) => id.value() == cancelled.value(),
            (Slot::Running(_), Push::SessionEnded) => true,
            _ => false,
        };
        let meant: Vec<_> =
            (0..answers.slots.len()).filter(|&index| is_meant(&answers.slots[index])).map(CallKey).collect();
        // The receipt may be what was missed.
        if let (Some(writer), Push::Lagged) = (&mut answers.writer, &push) {
            writer.awaits_receipt = None;
        }
        if let (Some(writer), Push::Resumed | Push::Receipt | Push::ReaderLeft) = (&mut answers.writer, &push)
        {
            (writer.is_remote, writer.awaits_receipt) = (!matches!(push, Push::ReaderLeft), None);
            self.response.end();
        }
        for key in meant {
            self.outputs.push_back(Output::Cancel(key));
            self.withdraw_round(key);
            match push {
                // Not a 404, which would tell the client that the call has not run and may be repeated.
                Push::SessionEnded => {
                    let ended =
                        RpcError::new(code::INTERNAL_ERROR, "The session ended while the call was running");
                    self.said(Message { key, said: Said::Error(ended.into()) })?;
                }
                _ => self.end_call(key, None, StatusCode::OK)?,
            }
        }
        Ok(())
    }

    /// The first tick ends a call's silence by opening its stream, and the others keep that open.
    pub(super) fn tick(&mut self) {
        let now = self.now.monotonic;
        self.response.keep_alive();
        if let Some(Answers { writer: Some(writer), generation, .. }) = self.answers()
            && writer.awaits_receipt.take_if(|patience| *patience <= now).is_some()
        {
            // On HTTP+SSE there is no other way out, so it goes on at one window for each wait.
            writer.is_remote = *generation == Generation::HttpSse;
        }
        self.open_stream_if_held();
        self.timer = Some(now + self.server.0.limits.keep_alive);
    }
}

fn array(answers: Vec<Body>) -> Body {
    let mut text = Vec::new();
    for answer in answers {
        text.push(if text.is_empty() { b'[' } else { b',' });
        text.put(answer);
    }
    text.push(b']');
    Bytes::from(text).into()
}
