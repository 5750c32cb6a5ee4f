//! What a server asks of the client. A modern one asks in a result, and gets the request again with the
//! answers. A legacy one sends requests of its own. The user sees no difference.

mod responders;
mod rounds;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(super) use self::responders::Responders;
pub use self::responders::{InputError, Responder};
pub(super) use self::rounds::Round;
use super::session::Session;
use super::wire::Link;
use super::{CallId, Client, Event, InputId, Timer};
use crate::jsonrpc::{Id, Json, Object, Request, RpcError, code};
use crate::model::{Action, ClientCapabilities, ElicitParams, ElicitResult, InputRequest};
use crate::protocol::{method, revision};
use crate::time::Instant;

pub(super) struct Inputs {
    pub capabilities: ClientCapabilities,
    responders: Responders,
    open: BTreeMap<InputId, Open>,
}

struct Open {
    request: InputRequest,
    /// The call that waits for it. On a stream that all calls share, nobody knows which.
    call: Option<CallId>,
    asker: Asker,
    since: Instant,
}

enum Asker {
    /// A result, under this key.
    Round(String),
    /// A request with this id.
    Request(Id, Arc<Link>),
}

impl Inputs {
    pub(super) fn new(capabilities: ClientCapabilities, responders: Responders) -> Self {
        Self { capabilities, responders, open: BTreeMap::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.open.len()
    }

    /// Whether the user may be busy with something that this call waits for.
    pub(super) fn hold_up(&self, call: CallId) -> bool {
        self.open.values().any(|open| open.call.is_none_or(|waiting| waiting == call))
    }
}

impl Client {
    /// Answers a request of the server's, which came by `link`, and on the stream of `call` if that is known.
    pub(super) fn answer(
        &mut self,
        Request { id, method, params }: Request,
        link: Arc<Link>,
        call: Option<CallId>,
    ) {
        if method == method::PING {
            return self.respond(&id, Ok(&Object::default()), &link, call);
        } else if matches!(self.session, Session::Closing | Session::Closed) {
            // Nothing would withdraw the question.
            return;
        }
        let request = InputRequest::new(method, params);
        match self.check_input(&request, 1) {
            Ok(()) => self.ask_user(request, call, Asker::Request(id, link)),
            Err(refusal) => self.respond(&id, Err(&refusal), &link, call),
        }
    }

    pub(super) fn input_given(&mut self, input: InputId, answer: Result<Object, InputError>) {
        let Some(Open { request, call, asker, since }) = self.inputs.open.remove(&input) else { return };
        self.timers.clear(Timer::Input(input));
        let answer = answer.map(|answer| with_defaults(&request, &answer).unwrap_or(answer));
        match (asker, call) {
            (Asker::Round(key), Some(call)) => self.round_answered(call, key, answer),
            (Asker::Round(_), None) => {}
            (Asker::Request(id, link), _) => {
                // The link of an HTTP+SSE stream is older than its handshake.
                let fit = |answer| match self.session.link().and_then(|current| current.version) {
                    Some(version) => revision::fit_result(&request.method, answer, version),
                    None => answer,
                };
                let answer = answer.map(fit).map_err(|error| {
                    tracing::warn!(method = request.method, %error, "the server's request has no answer");
                    let hidden = |_| RpcError::new(code::INTERNAL_ERROR, "The client could not answer");
                    error.downcast().map_or_else(hidden, |error| *error)
                });
                self.respond(&id, answer.as_ref(), &link, call);
                self.resume_clocks(call, since);
            }
        }
    }

    pub(super) fn input_timed_out(&mut self, input: InputId) {
        self.emit(Event::InputWithdrawn(input));
        let message = format!("No answer came within {:?} (input_timeout)", self.limits.input_timeout);
        self.input_given(input, Err(RpcError::new(code::INTERNAL_ERROR, message).into()));
    }

    /// Hears that the server has taken back a request of its own.
    pub(super) fn request_withdrawn(&mut self, withdrawn: &Id) {
        self.withdraw_inputs(
            |open| matches!(&open.asker, Asker::Request(id, _) if id.value() == withdrawn.value()),
        );
    }

    /// The server may wait for its answers even after the call has ended.
    pub(super) fn withdraw_inputs_of(&mut self, call: CallId) {
        for open in self.withdraw_inputs(|open| open.call == Some(call)) {
            if let Asker::Request(id, link) = open.asker {
                let refusal = RpcError::new(code::INTERNAL_ERROR, "The call that this was for has ended");
                self.respond(&id, Err(&refusal), &link, Some(call));
            }
        }
    }

    pub(super) fn withdraw_requests(&mut self) {
        self.withdraw_inputs(|open| matches!(open.asker, Asker::Request(..)));
    }

    fn withdraw_inputs(&mut self, is_meant: impl Fn(&Open) -> bool) -> Vec<Open> {
        let (inputs, opens): (Vec<_>, Vec<_>) =
            self.inputs.open.extract_if(.., |_, open| is_meant(open)).unzip();
        for (input, open) in inputs.into_iter().zip(&opens) {
            self.timers.clear(Timer::Input(input));
            self.emit(Event::InputWithdrawn(input));
            self.resume_clocks(open.call, open.since);
        }
        opens
    }

    fn resume_clocks(&mut self, call: Option<CallId>, asked: Instant) {
        call.map_or_else(|| self.calls_where(|_| true), |call| vec![call])
            .into_iter()
            .for_each(|id| self.resume_clock(id, asked));
    }

    /// Whether the user can be asked this, as one of `count` new questions.
    fn check_input(&self, request: &InputRequest, count: usize) -> Result<(), RpcError> {
        let is_web =
            |url: String| url::Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        let url = || request.params.as_ref()?.decode::<ElicitParams>().ok()?.url;
        if request.lacking(&self.inputs.capabilities).is_some() {
            let message =
                format!("Method not found: the client has not declared what this {} needs", request.method);
            Err(RpcError::new(code::METHOD_NOT_FOUND, message))
        } else if request.is_for_url() && !url().is_some_and(is_web) {
            Err(RpcError::new(code::INVALID_PARAMS, "The url must be http or https"))
        } else if self.inputs.open.len() + count > self.limits.max_inputs {
            Err(RpcError::new(code::INTERNAL_ERROR, "The client has too many open requests (max_inputs)"))
        } else {
            Ok(())
        }
    }

    fn ask_user(&mut self, request: InputRequest, call: Option<CallId>, asker: Asker) {
        let (input, responder) = (InputId(self.next_id()), self.inputs.responders.for_request(&request));
        self.timers.set(Timer::Input(input), self.now.monotonic + self.limits.input_timeout);
        // The user knows nothing of the calls that the client makes for itself.
        let owner = call.and_then(|id| self.calls.get(&id)?.owner(id));
        self.emit(Event::InputNeeded { input, call: owner, request: request.clone(), responder });
        self.inputs.open.insert(input, Open { request, call, asker, since: self.now.monotonic });
    }
}

/// `None` if it is no accepted form.
fn with_defaults(request: &InputRequest, answer: &Object) -> Option<Object> {
    let params = request.params.as_ref().filter(|_| request.method == method::ELICIT)?;
    let form = params.decode::<ElicitParams>().ok()?.requested_schema?;
    let mut result =
        answer.as_json().decode::<ElicitResult>().ok().filter(|it| it.action == Action::Accept)?;
    let given = Object::try_from(result.content.unwrap_or_default()).ok()?;
    // A form has no null, which is how `None` encodes.
    let mut values: BTreeMap<_, Json> = given.iter().filter(|(_, value)| !value.is_null()).collect();
    for (name, field) in form.properties.iter() {
        if let Some(default) = &field.default {
            values.entry(name.into()).or_insert_with(|| default.clone());
        }
    }
    result.content = Json::encode(&values).ok();
    Object::encode(&result).ok()
}
