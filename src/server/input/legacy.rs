//! Asks a legacy client by requests on the call's own stream, and runs the call again with its answers.

use std::collections::BTreeMap;

use super::{Inputs, Record};
use crate::jsonrpc::{Id, Json, Object, Response, RpcError, code, encode_notification, encode_request_as};
use crate::model::InputRequest;
use crate::protocol::method;
use crate::server::call::Said;
use crate::server::pipeline::Then;
use crate::server::refusal::Checked;
use crate::server::stages::route::Route;
use crate::server::store::{Address, Push, StoreOp};
use crate::server::{Call, CallKey, Exchange, Message, Output};
use crate::time::Instant;

/// A call between two runs.
#[derive(Debug)]
pub(in crate::server) struct Round {
    call: Box<Call>,
    record: Record,
    unsent: BTreeMap<String, InputRequest>,
    /// The id and key of each request that awaits its answer.
    open: Vec<(String, String)>,
    pub deadline: Instant,
}

impl Round {
    pub(super) fn new(call: Box<Call>, record: Record, unsent: BTreeMap<String, InputRequest>) -> Self {
        Self { call, record, unsent, open: Vec::new(), deadline: Instant::ORIGIN }
    }
}

impl Exchange {
    pub(in crate::server) fn begin_round(&mut self, mut round: Round) {
        let Some(stream) = self.stream_for_requests() else { return };
        for (index, (key, question)) in std::mem::take(&mut round.unsent).into_iter().enumerate() {
            // An id starts with its stream's number, which tells any replica where the answer must go.
            let id = format!("{stream:x}-{}-{}-{index}", round.call.key.0, round.record.rounds);
            let params = question.legacy_members(&id, round.call.version);
            self.write(encode_request_as(&Id::text(&id), &question.method, &params).into_bytes(), false);
            round.open.push((id, key));
        }
        round.deadline = self.now.monotonic + self.server.0.limits.input_timeout;
        if let Some(answers) = self.answers() {
            answers.rounds.push(round);
        }
        self.hasten_rounds();
    }

    /// On a pipe that is closing, only an answer that is already in the inbox can still come.
    pub(in crate::server) fn hasten_rounds(&mut self) {
        let (now, is_closing) = (self.now.monotonic, self.is_closing_pipe());
        if let Some(answers) = self.answers().filter(|_| is_closing) {
            answers.rounds.iter_mut().for_each(|round| round.deadline = now);
        }
    }

    fn is_closing_pipe(&self) -> bool {
        self.route == Route::Pipe && self.refuse_if_draining().is_err()
    }

    /// Passes an answer that this exchange has brought to the one that asked, in the same session.
    pub(in crate::server) fn forward_answer(&mut self, response: Response) {
        let stream = |id: &Id| u64::from_str_radix(id.as_json().to_text()?.split_once('-')?.0, 16).ok();
        if let Some(((session, _), stream)) = self.session().zip(response.id.as_ref().and_then(stream)) {
            let push = Push::Answer(Box::new(response));
            self.ask(StoreOp::Send { session, to: Address::Writer(stream), push }, Then::Nothing);
        }
    }

    pub(in crate::server) fn answered(&mut self, Response { id, outcome }: Response) -> Checked {
        let (Some(id), Some(answers)) = (id, self.answers()) else { return Ok(()) };
        let mut rounds = answers.rounds.iter_mut().enumerate();
        let asked = rounds.find_map(|(at, round)| {
            let place = round.open.iter().position(|(asked, _)| *asked == id.value().1)?;
            Some((at, round.open.remove(place).1, round))
        });
        let Some((at, key, round)) = asked else { return Ok(()) };
        match outcome {
            Ok(answer) => round.record.answer(&key, Json::from(answer)),
            Err(error) => {
                let call = round.call.key;
                return self.fail_round(call, format!("The client gave no answer to {key:?}: {error:.500}"));
            }
        }
        if round.open.is_empty() {
            let Round { mut call, record, .. } = answers.rounds.remove(at);
            call.inputs = Some(Box::new(Inputs { record, ..Inputs::default() })).into();
            self.outputs.push_back(Output::Call(call));
        }
        Ok(())
    }

    pub(in crate::server) fn expire_rounds(&mut self) -> Checked {
        let (now, waited) = (self.now.monotonic, self.server.0.limits.input_timeout);
        let due =
            |rounds: &[Round]| rounds.iter().find(|round| round.deadline <= now).map(|round| round.call.key);
        while let Some(call) = self.answers().and_then(|answers| due(&answers.rounds)) {
            let when = if self.is_closing_pipe() {
                "before the pipe closed".to_owned()
            } else {
                format!("within {waited:?} (input_timeout)")
            };
            self.fail_round(call, format!("The client gave no input {when}"))?;
        }
        Ok(())
    }

    /// Takes back what a call has asked, so that the client stops asking its user.
    pub(in crate::server) fn withdraw_round(&mut self, call: CallKey) {
        let round =
            self.answers().and_then(|answers| answers.rounds.extract_if(.., |it| it.call.key == call).next());
        for (id, _) in round.into_iter().flat_map(|round| round.open) {
            let params = Object::builder().text("requestId", &id).finish();
            self.write(encode_notification(method::CANCELLED, &params).into_bytes(), false);
        }
    }

    fn fail_round(&mut self, key: CallKey, message: String) -> Checked {
        self.withdraw_round(key);
        self.said(Message { key, said: Said::Error(RpcError::new(code::INTERNAL_ERROR, message).into()) })
    }
}
