//! Multi round-trip requests: gathers the answers to a modern result's questions, and sends the call again.

use std::collections::BTreeMap;

use super::{Asker, InputError};
use crate::client::calls::{Call, Goal, Repeats, State};
use crate::client::{CallId, Client, Error, ErrorKind, Outcome, Timer};
use crate::jsonrpc::{Json, Object};
use crate::model::InputRequiredResult;
use crate::protocol::{Generation, meta};

const ANSWERS: &str = "inputResponses";
const STATE: &str = "requestState";

pub(in crate::client) struct Round {
    answers: BTreeMap<String, Json>,
    expected: usize,
    /// As it came, to the last escape.
    state: Option<Json>,
}

impl Client {
    /// Takes the result of an attempt, which ends its call unless it asks for input.
    pub(in crate::client) fn result_came(&mut self, id: CallId, result: Object) {
        let asks = result.says("resultType", "input_required");
        if !asks || !self.calls.get(&id).is_some_and(|call| has_rounds(call)) {
            return self.finish(id, Ok(result));
        }
        if let Err(kind) = self.begin_round(id, &result) {
            self.finish(id, Err(Error::new(kind, Outcome::Answered)));
        }
    }

    fn begin_round(&mut self, id: CallId, result: &Object) -> Result<(), ErrorKind> {
        let bad = |problem: String| ErrorKind::BadResult { problem, result: result.as_json().clone() };
        let asked: InputRequiredResult = result.as_json().decode().map_err(|error| bad(error.to_string()))?;
        let (requests, state) =
            (asked.input_requests.unwrap_or_default(), asked.request_state.and(result.get(STATE)));
        self.end_attempt(id);
        let Some(call) = self.calls.get_mut(&id) else { return Ok(()) };
        call.rounds += 1;
        if call.rounds > self.limits.max_input_rounds {
            return Err(bad(format!(
                "it asks for more than {} rounds of input (max_input_rounds)",
                call.rounds - 1
            )));
        } else if requests.is_empty() && state.is_none() {
            return Err(bad("it needs input, but asks for none".into()));
        }
        // A server that only says "not yet" is not asked again at once.
        let pause = self.limits.min_backoff.saturating_mul(1 << call.rounds.min(6));
        call.state = State::AwaitingInput(Box::new(Round {
            answers: BTreeMap::new(),
            expected: requests.len(),
            state,
        }));
        self.timers.clear(Timer::Call(id));
        if requests.is_empty() {
            self.timers.set(Timer::Call(id), self.now.monotonic + pause);
        }
        let checked = requests.values().try_for_each(|request| self.check_input(request, requests.len()));
        checked.map_err(|refusal| ErrorKind::Input(refusal.message))?;
        for (key, request) in requests {
            self.ask_user(request, Some(id), Asker::Round(key));
        }
        Ok(())
    }

    pub(super) fn round_answered(&mut self, id: CallId, key: String, answer: Result<Object, InputError>) {
        let Some(State::AwaitingInput(round)) = self.calls.get_mut(&id).map(|call| &mut call.state) else {
            return;
        };
        match answer {
            Ok(answer) => drop(round.answers.insert(key, answer.into())),
            Err(error) => {
                return self
                    .finish(id, Err(Error::new(ErrorKind::Input(error.to_string()), Outcome::Answered)));
            }
        }
        if round.answers.len() == round.expected {
            self.end_round(id);
        }
    }

    pub(in crate::client) fn end_round(&mut self, id: CallId) {
        let Some(call) = self.calls.get_mut(&id) else { return };
        let State::AwaitingInput(round) = &call.state else { return };
        let mut params = call.params.without(|key| [ANSWERS, STATE].contains(&key));
        if !round.answers.is_empty() {
            let answers =
                round.answers.iter().fold(Object::builder(), |all, (key, answer)| all.raw(key, answer));
            params = params.raw(ANSWERS, answers.finish().as_json());
        }
        call.params = round.state.iter().fold(params, |params, state| params.raw(STATE, state)).finish();
        call.repeats = Repeats::default();
        self.start_clock_anew(id);
        self.dispatch(id);
    }
}

/// An older server would take the next round for a new call, and run it again. A gateway that names the
/// capabilities of the client behind it passes the questions on to that client.
fn has_rounds(call: &Call) -> bool {
    call.goal == Goal::Result
        && matches!(&call.state, State::Sent(attempt) if attempt.link.generation == Generation::Modern)
        && call.meta.as_ref().is_none_or(|own| own.get(meta::CLIENT_CAPABILITIES).is_none())
}
