//! Carries what the calls of one POST say to their client.
//!
//! The response is held back until a call first speaks. Results alone go out as JSON; a notification, a
//! second of silence or a handler's wish opens a stream.

use bytes::{BufMut, Bytes};
use http::StatusCode;
use smallvec::SmallVec;

use super::call::Said;
use super::exchange::Stage;
use super::input::Round;
use super::refusal::Checked;
use super::stages::route::Route;
use super::store::Push;
use super::writer::Writer;
use super::{CallError, CallKey, Exchange, Message, Output};
use crate::buffer::Body;
use crate::jsonrpc::{Id, Object, RpcError, code, encode_error};
use crate::protocol::{Generation, Version};

pub(super) struct Answers {
    slots: SmallVec<[Slot; 1]>,
    pub generation: Generation,
    is_batch: bool,
    /// The answers of a batch, while they may still go out together as JSON.
    held: Vec<Body>,
    pub writer: Option<Box<Writer>>,
    /// The calls that wait for input.
    pub rounds: Vec<Round>,
}

enum Slot {
    /// A bad member of a batch may have no id.
    Running(Option<Id>),
    Ended,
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
        self.writer.as_ref().is_some_and(|writer| writer.awaits_reader())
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

    /// Hears the store while calls are running.
    pub(super) fn signalled(&mut self, push: Push) -> Checked {
        match push {
            Push::Answer(response) => self.answered(*response),
            // Not a 404, which would tell the client that the call has not run and may be repeated.
            Push::SessionEnded => self.fail_running("The session ended while the call was running"),
            Push::Cancel(cancelled) => {
                for key in self.running() {
                    if self.id_of(key).is_some_and(|id| id.value() == cancelled.value()) {
                        self.stop(key);
                        self.end_call(key, None, StatusCode::OK)?;
                    }
                }
                Ok(())
            }
            push => {
                self.hear_of_reader(&push);
                Ok(())
            }
        }
    }

    pub(super) fn fail_running(&mut self, why: &str) -> Checked {
        self.running().into_iter().try_for_each(|key| {
            self.stop(key);
            self.said(Message { key, said: Said::Error(RpcError::new(code::INTERNAL_ERROR, why).into()) })
        })
    }

    fn running(&mut self) -> Vec<CallKey> {
        self.answers().map(|answers| answers.running().collect()).unwrap_or_default()
    }

    fn stop(&mut self, key: CallKey) {
        self.outputs.push_back(Output::Cancel(key));
        self.withdraw_round(key);
    }

    /// The first tick ends a call's silence by opening its stream, and the others keep that open.
    pub(super) fn tick(&mut self) {
        self.renew_cursor();
        self.response.keep_alive();
        self.stop_waiting_for_reader();
        self.open_stream_if_held();
        self.timer = Some(self.now.monotonic + self.server.0.limits.keep_alive);
    }
}

pub(super) fn array(answers: Vec<Body>) -> Body {
    let mut text = Vec::new();
    for answer in answers {
        text.push(if text.is_empty() { b'[' } else { b',' });
        text.put(answer);
    }
    text.push(b']');
    Bytes::from(text).into()
}
