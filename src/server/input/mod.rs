//! Input from the client. A handler that lacks an answer ends its run, and is run again once the client has
//! given it: by a new request in the modern era, and by answering the server's requests in the legacy one.

mod legacy;
mod seal;

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

pub(super) use self::legacy::Round;
pub(super) use self::seal::Keys;
use super::call::Said;
use super::{Call, CallError};
use crate::jsonrpc::{Json, Object, RpcError, code};
use crate::model::{ClientCapabilities, Content, CreateMessageParams, ElicitParams, InputRequest};
use crate::protocol::{Version, meta, method};
use crate::sync::lock;
use crate::time::Now;

/// What lasts from one run of a handler to the next. In the modern era it travels as `requestState`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Record {
    rounds: u32,
    /// The digest of each question of the last round, by its key.
    asked: BTreeMap<String, String>,
    /// By the digests of their questions, so that a question that has changed has no answer.
    answers: BTreeMap<String, Json>,
    saved: BTreeMap<String, Json>,
}

impl Record {
    fn answer(&mut self, key: &str, answer: Json) {
        self.answers.extend(self.asked.remove(key).map(|digest| (digest, answer)));
    }
}

/// One run's input.
#[derive(Default)]
pub(super) struct Inputs {
    record: Record,
    /// Answers that came with no state, by their keys.
    offered: BTreeMap<String, Json>,
    missing: BTreeMap<String, InputRequest>,
}

impl Call {
    /// What the client can be asked for, as far as its revision allows.
    pub fn client_capabilities(&self) -> ClientCapabilities {
        let declared = match &self.session_capabilities {
            Some(declared) => declared.parse::<Json>().ok(),
            None => self.meta().get(meta::CLIENT_CAPABILITIES).filter(|_| self.version.is_modern()),
        };
        let mut has: ClientCapabilities = declared.and_then(|json| json.decode().ok()).unwrap_or_default();
        has.elicitation.take_if(|_| self.version < Version::V2025_06_18);
        if self.version < Version::V2025_11_25 {
            has.elicitation.iter_mut().for_each(|modes| modes.url = None);
            has.sampling.iter_mut().for_each(|features| features.tools = None);
        }
        has
    }

    /// The client's answer to `question`, undecoded. `key` names the question within this call.
    ///
    /// While there is none, this fails with [`CallError::InputNeeded`]. Return that, and the call is made
    /// again once every question of this run has been answered. A question that has changed since is asked anew.
    pub fn raw_input(&self, key: &str, question: InputRequest) -> Result<Json, CallError> {
        if !method::may_need_input(self.method()) {
            tracing::error!(method = self.method(), "only tools, prompts and resources can ask for input");
            return Err(CallError::internal());
        }
        self.check_state()?;
        let text = Json::encode(&(key, &question)).map_err(|_| CallError::internal())?;
        let digest = BASE64_STANDARD_NO_PAD.encode(&Sha256::digest(text.as_bytes())[..18]);
        let mut inputs = lock(&self.inputs);
        let Inputs { record, offered, missing } = &mut **inputs.get_or_insert_default();
        record.answers.extend(offered.remove(key).map(|answer| (digest.clone(), answer)));
        if let Some(answer) = record.answers.get(&digest) {
            return Ok(answer.clone());
        }
        if let Some(refusal) = self.cannot_ask(&question) {
            return Err(refusal.into());
        }
        if !missing.contains_key(key) {
            record.asked.insert(key.to_owned(), digest);
            missing.insert(key.to_owned(), question);
        }
        Err(CallError::InputNeeded)
    }

    /// Fails if the request's `requestState` has been changed, has expired, or was made for another request or
    /// principal. A gateway that passes on another server's state leaves this out.
    pub fn check_state(&self) -> Result<(), CallError> {
        self.bad_state.as_deref().cloned().map_or(Ok(()), Err)
    }

    /// Whether this run has asked a question that has no answer yet.
    pub fn needs_input(&self) -> bool {
        lock(&self.inputs).as_ref().is_some_and(|inputs| !inputs.missing.is_empty())
    }

    /// Keeps a value for the later runs of this call. The client can neither read nor change it.
    pub fn save(&self, key: &str, value: &impl Serialize) -> serde_json::Result<()> {
        let value = Json::encode(value)?;
        lock(&self.inputs).get_or_insert_default().record.saved.insert(key.to_owned(), value);
        Ok(())
    }

    /// What this run or an earlier one has [saved](Self::save) under `key`.
    pub fn saved<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let value = lock(&self.inputs).as_ref()?.record.saved.get(key)?.clone();
        value.decode().ok()
    }

    fn cannot_ask(&self, question: &InputRequest) -> Option<RpcError> {
        let problem = match question.lacking(&self.client_capabilities()) {
            Some(needs) => {
                let needs = Json::encode(&needs).ok()?;
                let message = format!("This needs the client capabilities {needs}");
                if self.version.is_modern() {
                    let data = Object::builder().raw("requiredCapabilities", &needs).finish();
                    return Some(RpcError {
                        data: Some(data.into()),
                        ..RpcError::new(code::MISSING_CAPABILITY, message)
                    });
                }
                format!("{message}, in a session whose protocol version has them")
            }
            None if !self.version.is_modern() && !self.has_stream => {
                "This needs input from the client, so Accept must allow text/event-stream".to_owned()
            }
            None if self.version < Version::V2025_11_25 => {
                format!("This needs {}, which takes protocol version 2025-11-25", newest_part(question)?)
            }
            None => return None,
        };
        Some(RpcError::new(code::INVALID_REQUEST, problem))
    }

    /// Takes in the answers and the state that a modern request brings.
    pub(super) fn receive_input(&mut self, now: Now) -> Result<(), CallError> {
        let given = |key| self.params().get(key).filter(|value| !value.is_null());
        let (answers, state) = match (given("inputResponses"), given("requestState")) {
            (None, None) => return Ok(()),
            (answers, state) => (Object::try_from(answers.unwrap_or_default()), state),
        };
        let answers = answers.map_err(|_| CallError::invalid_params("inputResponses must be an object"))?;
        let mut inputs = Inputs::default();
        match state {
            None => inputs.offered.extend(answers.iter().map(|(key, answer)| (key.into_owned(), answer))),
            Some(state) => {
                let (state, keys) = (state.to_text().unwrap_or_default(), &self.server.0.keys);
                inputs.record = keys
                    .open(&state, self.binding()?.as_bytes(), now.wall)
                    .map_err(CallError::invalid_params)?;
                answers.iter().for_each(|(key, answer)| inputs.record.answer(&key, answer));
                inputs.record.asked.clear();
            }
        }
        self.inputs = Some(Box::new(inputs)).into();
        Ok(())
    }

    /// Ends a run that lacks input.
    pub(super) fn ask(&self, now: Now) -> Result<Said, CallError> {
        let Inputs { mut record, missing, .. } = *lock(&self.inputs).take().unwrap_or_default();
        let limits = self.server.limits();
        record.rounds += 1;
        if missing.is_empty() {
            tracing::error!("a handler wants input, but has asked for none");
            return Err(CallError::internal());
        } else if record.rounds > limits.max_input_rounds {
            let message = format!(
                "The call needs more than {} rounds of input (max_input_rounds)",
                limits.max_input_rounds
            );
            return Err(RpcError::new(code::INTERNAL_ERROR, message).into());
        } else if !self.version.is_modern() {
            return Ok(Said::Questions(Box::new(Round::new(self.successor(), record, missing))));
        }
        let (expiry, nonce) = (now.wall.saturating_add(limits.input_timeout), self.server.random_bytes());
        let state = self.server.0.keys.seal(&record, self.binding()?.as_bytes(), expiry, nonce);
        let result = Object::builder().text("resultType", "input_required").text("requestState", &state);
        let result = result.member("inputRequests", &missing).map_err(|_| CallError::internal())?.finish();
        Ok(Said::Result(self.server.encode_result(&self.request, self.version, result)))
    }

    /// What a state is good for. A client may write the same arguments differently when it sends them again.
    fn binding(&self) -> Result<Json, CallError> {
        let arguments = self.params().get("arguments").filter(|given| !given.is_null()).unwrap_or_default();
        let arguments = arguments.decode::<serde_json::Value>();
        let mut arguments =
            arguments.map_err(|error| CallError::invalid_params(format!("arguments: {error}")))?;
        arguments.sort_all_objects();
        let name = method::name_parameter(self.method()).and_then(|key| self.params().text(key));
        let principal = self.principal().map(|principal| &*principal.name);
        Ok(json!([principal, self.method(), name, arguments]).into())
    }
}

/// What a question holds that no revision before 2025-11-25 has, and that cannot be left out.
fn newest_part(question: &InputRequest) -> Option<&'static str> {
    let params = question.params.as_ref()?;
    if question.method == method::ELICIT {
        let form = params.decode::<ElicitParams>().ok()?.requested_schema?;
        return form
            .properties
            .iter()
            .any(|(_, field)| field.items.is_some())
            .then_some("a choice of several");
    }
    let messages = params.decode::<CreateMessageParams>().ok()?.messages;
    let mut items = messages.iter().flat_map(|message| message.content.iter());
    items
        .any(|item| matches!(item, Content::ToolUse(_) | Content::ToolResult(_)))
        .then_some("tools in sampling")
}
