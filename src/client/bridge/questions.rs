//! Puts the server's questions to the host.
//!
//! A legacy host gets requests. A modern one gets a modern server's `input_required` as it came. A legacy server's
//! call cannot be made again, so it stays open while the host is sent an `input_required` of the bridge's own, and
//! the host's next request takes it up.

use chacha20::rand_core::Rng;

use super::calls::Forwarded;
use super::outbox::Reply;
use super::{Bridge, Job, Kind};
use crate::client::{CallId, Client, InputId};
use crate::jsonrpc::{Id, Json, Object, RpcError, code, encode_request};
use crate::model::InputRequest;
use crate::protocol::{meta, method};

pub(super) const STATE: &str = "requestState";
const OURS: &str = "mcp-sansio-bridge:";

impl Bridge {
    pub(super) fn ask(
        &mut self,
        input: InputId,
        call: Option<CallId>,
        request: InputRequest,
        client: &mut Client,
    ) {
        let is_modern = call.and_then(|call| self.jobs.get(&call)).is_some_and(Job::is_modern);
        match self.session.filter(|_| !is_modern) {
            _ if self.has_ended => refuse(input, client),
            Some(version) => {
                let params = request.legacy_members(&input.0.to_string(), version);
                self.out.send(encode_request(input.0, &request.method, &params, &[]));
                self.asked.insert(input);
                if let Some(Job { kind: Kind::Forwarded(it), .. }) =
                    call.and_then(|call| self.jobs.get_mut(&call))
                {
                    it.begin_round();
                }
            }
            None => self.ask_within_call(input, call, request, client),
        }
    }

    /// On a stream that all calls share, nobody knows whose question it is. Any call can carry it, since the answer
    /// goes back by the question's own id.
    fn ask_within_call(
        &mut self,
        input: InputId,
        call: Option<CallId>,
        request: InputRequest,
        client: &mut Client,
    ) {
        let can_answer = |reply: &Reply| {
            let declared = reply.meta.get(meta::CLIENT_CAPABILITIES).and_then(|it| it.decode().ok());
            request.lacking(&declared.unwrap_or_default()).is_none()
        };
        let carriers = self.jobs.iter_mut().filter_map(|(&id, Job { reply, kind })| match kind {
            Kind::Forwarded(forwarded)
                if call.is_none_or(|call| call == id)
                    && forwarded.is_modern
                    && method::may_need_input(&forwarded.method)
                    && reply.as_ref().is_none_or(can_answer) =>
            {
                Some((reply.is_some(), id, forwarded))
            }
            _ => None,
        });
        match carriers.max_by_key(|(is_waiting, id, _)| (*is_waiting, *id)) {
            Some((_, id, forwarded)) => {
                forwarded.questions.insert(input, request);
                self.settle(id, client);
            }
            None => refuse(input, client),
        }
    }

    /// Takes a legacy host's answer, and says whether there was such a question.
    pub(super) fn answered(
        &mut self,
        id: Option<&Id>,
        answer: Result<Object, RpcError>,
        client: &mut Client,
    ) -> bool {
        let input = id.and_then(Id::to_number).and_then(|number| self.asked.take(&InputId(number)));
        input.map(|input| client.handle_input(input, answer.map_err(Into::into), client.now)).is_some()
    }

    /// Takes a modern host's answers. What it leaves out is asked again.
    pub(super) fn resume(&mut self, reply: Reply, params: &Object, client: &mut Client) {
        let state = params.text(STATE);
        let found = self.jobs.iter_mut().find_map(|(&id, job)| match &mut job.kind {
            Kind::Forwarded(it) if it.state.as_deref() == state.as_deref() && it.method == reply.method => {
                Some((id, &mut job.reply, it))
            }
            _ => None,
        });
        let Some((call, waiting, forwarded)) = found else {
            return self.out.answer(reply, Err(unknown_state()));
        };
        (*waiting, forwarded.state) = (Some(reply), None);
        let answers = params.object("inputResponses").unwrap_or_default();
        forwarded.questions.retain(|&input, _| {
            let answer = answers.object(&key(input));
            answer.map(|answer| client.handle_input(input, Ok(answer), client.now)).is_none()
        });
        self.settle(call, client);
    }

    pub(super) fn withdraw(&mut self, input: InputId) {
        if self.asked.remove(&input) {
            self.out.notify(
                method::CANCELLED,
                &Object::builder().raw("requestId", &Json::from(input.0)).finish(),
            );
        }
        for job in self.jobs.values_mut() {
            if let Kind::Forwarded(forwarded) = &mut job.kind {
                forwarded.questions.remove(&input);
            }
        }
    }

    pub(super) fn refuse_questions(&mut self, client: &mut Client) {
        std::mem::take(&mut self.asked).into_iter().for_each(|input| refuse(input, client));
    }
}

impl Forwarded {
    /// Each state is good once, and for no other run of the bridge.
    pub(super) fn input_required(&mut self, client: &mut Client) -> Object {
        let state = self.state.insert(format!("{OURS}{:016x}", client.rng.next_u64()));
        let requests = self.questions.iter().fold(Object::builder(), |all, (&input, request)| {
            let params = request.members().without(|key| key == "elicitationId").finish();
            let request = Object::builder().text("method", &request.method).raw("params", params.as_json());
            all.raw(&key(input), request.finish().as_json())
        });
        let result = Object::builder().text("resultType", "input_required").text(STATE, state);
        result.raw("inputRequests", requests.finish().as_json()).finish()
    }
}

/// Whether a request comes back from a round of the bridge's own.
pub(super) fn is_retry(params: &Object) -> bool {
    params.text(STATE).is_some_and(|state| state.starts_with(OURS))
}

pub(super) fn unknown_state() -> RpcError {
    RpcError::new(
        code::INVALID_PARAMS,
        "The requestState is unknown, used or expired. Its call is not made again",
    )
}

pub(super) fn refuse(input: InputId, client: &mut Client) {
    let refusal = RpcError::new(code::INTERNAL_ERROR, "The client cannot be asked this now");
    client.handle_input(input, Err(refusal.into()), client.now);
}

fn key(input: InputId) -> String {
    format!("input-{}", input.0)
}
