//! Stage 11: scopes, then the methods that the server answers itself, or the handler.

use std::sync::{Arc, Mutex};

use http::StatusCode;
use smallvec::SmallVec;

use super::accept::not_acceptable;
use super::body::{Member, Posted};
use super::era::{named_version, no_batch};
use super::route::Route;
use crate::jsonrpc::{Id, Message as Incoming, Notification, Object, Request, RpcError};
use crate::protocol::header::SESSION_ID;
use crate::protocol::{Generation, Level, Version, meta, method};
use crate::server::answers::Answers;
use crate::server::call::Said;
use crate::server::exchange::Stage;
use crate::server::permit::Permit;
use crate::server::pipeline::Then;
use crate::server::refusal::{Checked, Refusal};
use crate::server::store::{Address, Push, StoreOp, StoreReply};
use crate::server::{Call, CallError, CallKey, Exchange, Message, Output};

/// What holds for every request of one POST.
#[derive(Clone, Copy)]
struct Terms {
    generation: Generation,
    version: Version,
    log_level: Option<Level>,
}

impl Exchange {
    pub(in crate::server) fn dispatch(&mut self, mut posted: Posted) -> Checked {
        let terms = self.terms(&posted);
        let mut permits = self.admit(&posted, terms).map_err(|refusal| refusal.about(posted.id()))?;
        let ids = posted.members.iter().filter_map(|member| match &member.message {
            Ok(Incoming::Request(request)) => Some(Some(request.id.clone())),
            Ok(_) => None,
            Err(error) => Some(error.id().cloned()),
        });
        let answers = Answers::new(ids, terms.generation, posted.is_batch);
        let wants_answers = answers.running().next().is_some();
        (self.stage, self.timer, self.batch) = (Stage::Answering(answers), None, None);
        if !wants_answers || terms.generation == Generation::HttpSse {
            self.response.empty(StatusCode::ACCEPTED);
        }
        if posted.is_batch {
            // The last answer ends the exchange, and a cancellation after that would find no session.
            let (asking, others): (Vec<_>, _) = posted.members.into_iter().partition(Member::wants_answer);
            posted.members = SmallVec::from_vec(others.into_iter().chain(asking).collect());
        }
        let mut keys = (0..).map(CallKey);
        for Member { message, meta } in posted.members {
            match message {
                Ok(Incoming::Notification(notification)) => self.notified(notification),
                Ok(Incoming::Response(response)) => self.forward_answer(response),
                Ok(Incoming::Request(request)) => {
                    if let Some((key, permit)) = keys.next().zip(permits.pop()) {
                        self.start(key, request, &meta, terms, permit)?;
                    }
                }
                Err(error) => {
                    let said = Said::Error(RpcError::new(error.code(), error.to_string()).into());
                    keys.next().map_or(Ok(()), |key| self.said(Message { key, said }))?;
                }
            }
        }
        if wants_answers { Ok(()) } else { self.finish() }
    }

    fn terms(&self, posted: &Posted) -> Terms {
        if posted.is_modern {
            return Terms {
                generation: Generation::Modern,
                version: Version::NEWEST,
                log_level: posted.log_level,
            };
        }
        let session = self.session().map(|(_, session)| session);
        let version =
            session.and_then(|session| session.version).or_else(|| named_version(&self.head.headers));
        Terms {
            generation: if self.route == Route::SsePost { Generation::HttpSse } else { Generation::Legacy },
            // The last revision whose clients sent no version header.
            version: version.filter(|version| !version.is_modern()).unwrap_or(Version::V2025_03_26),
            log_level: session.and_then(|session| session.log_level).or(Some(Level::Info)),
        }
    }

    /// Whatever can refuse a POST as a whole, before any part of it runs.
    fn admit(&self, posted: &Posted, terms: Terms) -> Checked<SmallVec<[Permit; 1]>> {
        let settings = &*self.server.0;
        if posted.is_batch && terms.version != Version::V2025_03_26 {
            return Err(no_batch());
        }
        if !self.accept.json && !self.accept.stream && posted.members.iter().any(Member::wants_answer) {
            return Err(not_acceptable("application/json or text/event-stream"));
        }
        let admit = |request| {
            // A pipe has no principal, and so no scope, whatever authentication is set.
            if (self.principal.is_some() || self.route == Route::Pipe && settings.credentials.are_required())
                && let scopes = settings.offer.scopes(request)
                && !self
                    .principal
                    .as_ref()
                    .map_or(scopes.is_empty(), |principal| principal.has_scopes(&scopes))
            {
                return Err(self.lacks_scopes(&scopes));
            }
            if self.session().is_some_and(|(_, session)| session.is_congested) {
                return Err(Refusal::unavailable(
                    "The session's stream has too many unread answers (max_unsent_answers)",
                ));
            }
            self.refuse_if_draining()?;
            settings
                .calls
                .take()
                .ok_or_else(|| Refusal::unavailable("The server is running too many calls (max_calls)"))
        };
        posted.requests().map(admit).collect()
    }

    fn start(
        &mut self,
        key: CallKey,
        request: Request,
        meta: &Object,
        terms: Terms,
        permit: Permit,
    ) -> Checked {
        let Terms { generation, version, log_level } = terms;
        let mut to_store = None;
        let outcome = match (&*request.method, version.is_modern()) {
            (method::LISTEN, true) => {
                return self.open_listen(&request).map_err(|refusal| refusal.about(Some(&request.id)));
            }
            (method::DISCOVER, true) => Ok(self.server.0.constant.discover.clone()),
            (name, _) if !method::exists_in(name, version) => Err(CallError::method_not_found()),
            (method::PING, _) => Ok(Object::default()),
            (method::INITIALIZE, _) => self.initialize(&request.params, &mut to_store),
            (method::SET_LOG_LEVEL, _) => self.set_log_level(&request.params, &mut to_store),
            (name @ (method::SUBSCRIBE | method::UNSUBSCRIBE), _) => {
                self.set_subscribed(&request.params, name == method::SUBSCRIBE, &mut to_store)
            }
            _ => {
                let token = meta.get(meta::PROGRESS_TOKEN).filter(|token| Id::new(token.clone()).is_some());
                let session = self.session().map(|(_, session)| session).filter(|_| !version.is_modern());
                let mut call = Box::new(Call {
                    key,
                    request,
                    generation,
                    version,
                    progress_token: token.filter(|_| self.accept.stream),
                    log_level: log_level.filter(|_| self.accept.stream),
                    progress_before: f64::NEG_INFINITY,
                    progress: f64::NEG_INFINITY.into(),
                    has_stream: self.accept.stream,
                    is_on_pipe: self.route == Route::Pipe,
                    session_capabilities: session.and_then(|session| session.capabilities.clone()),
                    inputs: Mutex::default(),
                    bad_state: None,
                    head: Arc::clone(&self.head),
                    principal: self.principal.clone(),
                    address: self.address,
                    server: self.server.clone(),
                    permit,
                });
                if version.is_modern() && method::may_need_input(call.method()) {
                    call.bad_state = call.receive_input(self.now).err().map(Box::new);
                }
                self.outputs.push_back(Output::Call(call));
                self.timer.get_or_insert(self.now.monotonic + self.server.0.limits.stream_after);
                return Ok(());
            }
        };
        let message = self.server.answer(key, &request, version, outcome);
        match to_store {
            Some(op) => self.ask(op, Then::Answer(message)),
            None => self.said(message)?,
        }
        Ok(())
    }

    pub(in crate::server) fn answer_stored(&mut self, reply: &StoreReply, mut message: Message) -> Checked {
        match Self::require(reply) {
            _ if matches!(reply, StoreReply::TooManyTopics) => {
                message.said = Said::Error(self.too_many_subscriptions())
            }
            // Other members of a batch may have run, so it can no longer be refused as a whole.
            Err(refusal) if !self.can_still_refuse() => message.said = Said::Error(refusal.error.into()),
            refused => refused.map_err(|refusal| refusal.about(self.id_of(message.key)))?,
        }
        if let Some(new) = self.membership.as_ref().filter(|membership| membership.addresses.is_empty()) {
            self.response.headers.insert(SESSION_ID, new.id.to_header());
        }
        self.said(message)
    }

    fn notified(&mut self, notification: Notification) {
        match &*notification.method {
            method::INITIALIZED => {}
            method::CANCELLED => {
                let id = notification.params.get("requestId").and_then(Id::new);
                if let Some(((session, _), id)) = self.session().zip(id) {
                    let to = Address::of_request(&id);
                    self.ask(StoreOp::Send { session, to, push: Push::Cancel(id) }, Then::Nothing);
                }
            }
            _ => self.outputs.push_back(Output::Notification(Box::new(notification))),
        }
    }
}
