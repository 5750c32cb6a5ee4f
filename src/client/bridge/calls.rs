//! Passes a request on, and brings back its progress, logs and result in the host's own revision.

use std::collections::BTreeMap;

use super::greeting::server_info;
use super::outbox::Reply;
use super::questions::{STATE, unknown_state};
use super::{Bridge, Job, Kind, for_host};
use crate::client::{CallId, CallOptions, Client, Error, InputId};
use crate::jsonrpc::{Notification, Object, RpcError, code};
use crate::model::{InputRequest, LogMessage, Progress};
use crate::protocol::{Level, meta, method, revision};

/// How many results are kept for a modern host that has been asked for input, and may never come back.
const MAX_UNCLAIMED: usize = 64;

/// A call at the server. For a modern host it may span several requests, with a round of input between each two.
#[derive(Default)]
pub(super) struct Forwarded {
    pub method: String,
    pub is_modern: bool,
    /// What a legacy server waits to hear from a modern host.
    pub questions: BTreeMap<InputId, InputRequest>,
    /// The `requestState` that the host is to come back with.
    pub state: Option<String>,
    result: Option<Result<Object, Error>>,
    /// How far it has come, and had come when it last asked. A modern server starts again after each round.
    progress: Option<f64>,
    progress_before: Option<f64>,
}

impl Forwarded {
    pub(super) fn begin_round(&mut self) {
        self.progress_before = self.progress;
    }
}

impl Bridge {
    pub(super) fn forward(&mut self, reply: Reply, mut params: Object, client: &mut Client) {
        let (is_modern, options) = (reply.version.is_modern(), CallOptions::default().fresh());
        if let Some(server) = client.server.as_ref().filter(|server| is_modern && !server.version.is_modern())
        {
            // It has one level for all calls, so it is asked for everything, and each call takes what it wants.
            if !self.has_logs && server.capabilities.logging.is_some() && level(&reply).is_some() {
                let everything = Object::builder().text("level", "debug").finish();
                let call =
                    client.request(method::SET_LOG_LEVEL, everything, options.safe_to_repeat(), client.now);
                return self.start(call, Some(reply), Kind::EnablingLogs(params));
            }
            // It would ignore the state, and run the call from its start.
            if params.get(STATE).is_some_and(|state| !state.is_null()) {
                return self.out.answer(reply, Err(unknown_state()));
            }
            let modern =
                [meta::PROTOCOL_VERSION, meta::CLIENT_INFO, meta::CLIENT_CAPABILITIES, meta::LOG_LEVEL];
            let rest = reply.meta.without(|key| modern.contains(&key)).finish();
            params = params.without(|key| key == meta::KEY).raw(meta::KEY, rest.as_json()).finish();
        }
        // The host knows how long its user will wait for a tool, and can cancel. A listing has no reason to be slow.
        let may_be_slow = method::may_need_input(&reply.method) || !method::only_reads(&reply.method);
        let options = if may_be_slow { options.timeout(self.patience) } else { options };
        let call = client.request(reply.method.clone(), params, options, client.now);
        let forwarded = Forwarded { method: reply.method.clone(), is_modern, ..Forwarded::default() };
        self.start(call, Some(reply), Kind::Forwarded(forwarded));
    }

    pub(super) fn progressed(&mut self, call: CallId, mut report: Progress) {
        if let Some(Job { reply: Some(reply), kind: Kind::Forwarded(forwarded) }) = self.jobs.get_mut(&call)
            && let Some(token) = reply.meta.get(meta::PROGRESS_TOKEN)
            && Some(report.progress) > forwarded.progress_before
        {
            (forwarded.progress, report.token) = (Some(report.progress), Some(token));
            report.message.take_if(|_| reply.version < revision::PROGRESS_MESSAGES);
            self.out.notify(method::PROGRESS, &Object::encode(&report).unwrap_or_default());
        }
    }

    /// Passes on a notification, which came on the stream of `call` if that is known.
    pub(super) fn relay(&mut self, call: Option<CallId>, notification: Notification) {
        let job = call.and_then(|call| self.jobs.get(&call));
        let is_for_legacy = self.session.is_some() && !job.is_some_and(Job::is_modern);
        let is_wanted = match &*notification.method {
            // These are about the client's own requests.
            method::CANCELLED | method::LISTEN_ACKNOWLEDGED => false,
            _ if is_for_legacy => true,
            method::LOG => {
                let said = LogMessage::carried_by(&notification).and_then(|log| log.level);
                let wants =
                    |job: &Job| job.reply.as_ref().and_then(level).is_some_and(|level| said >= Some(level));
                job.map_or_else(|| self.jobs.values().any(wants), wants)
            }
            // A modern host hears of changes only by its listens.
            name => job.is_some_and(|job| job.reply.is_some()) && !super::changes::is_change(name),
        };
        if is_wanted {
            let Notification { method, params } = notification;
            let is_of_listen =
                params.object(meta::KEY).is_some_and(|it| it.get(meta::SUBSCRIPTION_ID).is_some());
            self.out.notify(&method, &params.without(|key| is_of_listen && key == meta::KEY).finish());
        }
    }

    pub(super) fn returned(
        &mut self,
        call: CallId,
        reply: Option<Reply>,
        forwarded: Forwarded,
        result: Result<Object, Error>,
        client: &mut Client,
    ) {
        self.start(call, reply, Kind::Forwarded(Forwarded { result: Some(result), ..forwarded }));
        self.settle(call, client);
        if self.owns(call) {
            let has_result = |job: &Job| matches!(&job.kind, Kind::Forwarded(it) if it.result.is_some());
            let oldest = self.jobs.iter().rev().filter(|(_, job)| has_result(job)).nth(MAX_UNCLAIMED);
            if let Some((&call, _)) = oldest {
                self.jobs.remove(&call);
            }
        }
    }

    /// Gives the request that waits for a call whatever there is for it: questions first, or else the result.
    pub(super) fn settle(&mut self, call: CallId, client: &mut Client) {
        let Some(Job { reply, kind: Kind::Forwarded(forwarded) }) = self.jobs.get_mut(&call) else { return };
        let has_news = !forwarded.questions.is_empty() || forwarded.result.is_some();
        let Some(reply) = reply.take_if(|_| has_news) else { return };
        let outcome = match forwarded.result.take_if(|_| forwarded.questions.is_empty()) {
            Some(result) => {
                self.jobs.remove(&call);
                result.map_err(|error| fitted_error(&reply, for_host(&error)))
            }
            None => Ok(forwarded.input_required(client)),
        };
        match outcome {
            Ok(result) => self.out.pass_on(reply, result, server_info(client)),
            refusal => self.out.answer(reply, refusal),
        }
    }
}

impl Job {
    pub(super) fn is_modern(&self) -> bool {
        matches!(self.kind, Kind::Forwarded(Forwarded { is_modern: true, .. }))
    }
}

fn level(reply: &Reply) -> Option<Level> {
    reply.meta.get(meta::LOG_LEVEL)?.decode().ok()
}

/// Each era has its own code for a missing resource.
fn fitted_error(reply: &Reply, error: RpcError) -> RpcError {
    let names_uri = || Object::try_from(error.data.clone()?).ok()?.get("uri");
    let code = match (error.code, reply.version.is_modern()) {
        _ if reply.method != method::READ_RESOURCE => error.code,
        (code::RESOURCE_NOT_FOUND, true) => code::INVALID_PARAMS,
        (code::INVALID_PARAMS, false) if names_uri().is_some() => code::RESOURCE_NOT_FOUND,
        (other, _) => other,
    };
    RpcError { code, ..error }
}
