//! Stands in for the client's server, towards a host that speaks stdio in either era.
//!
//! It is no `Handler` on our own server, which would need its identity before the host has said what it can do, would
//! keep subscriptions to itself, and would run a call again for each round of input.

mod calls;
mod changes;
mod greeting;
mod outbox;
mod questions;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use self::calls::Forwarded;
use self::changes::Watches;
use self::outbox::{Batch, Outbox, Reply};
use super::session::Session;
use super::{CallId, CallOptions, Client, Error, ErrorKind, Event, InputId};
use crate::jsonrpc::{
    self, Id, Message, Notification, Object, Packet, Request, RpcError, code, encode_error,
};
use crate::protocol::result::listen_end;
use crate::protocol::{Change, Version, meta, method, request};
use crate::stdio::{Decoder, TooLong};
use crate::time::Now;

pub(crate) struct Bridge {
    decoder: Decoder,
    out: Outbox,
    /// What a legacy host has agreed to speak.
    session: Option<Version>,
    jobs: BTreeMap<CallId, Job>,
    /// The requests that a legacy host has yet to answer.
    asked: BTreeSet<InputId>,
    watches: Watches,
    /// A legacy server has been asked for its logs, on behalf of a modern host.
    has_logs: bool,
    has_ended: bool,
    /// How long a call that may be slow can stay silent.
    patience: Duration,
}

/// A call or a subscription of the client's, and the host's request that waits for it.
struct Job {
    reply: Option<Reply>,
    kind: Kind,
}

enum Kind {
    /// The request, with these parameters, goes on once the server's era is known.
    Connecting(Object),
    /// The same, once a legacy server has taken a log level.
    EnablingLogs(Object),
    Forwarded(Forwarded),
    /// A modern host's subscription.
    Listen,
    /// The changes of lists, which a legacy host gets unasked.
    Lists {
        is_renewed: bool,
    },
    /// A legacy host's subscription.
    Resource(Change),
}

impl Bridge {
    pub(crate) fn new(client: &Client, options: &CallOptions) -> Self {
        Self {
            decoder: Decoder::new(client.limits.max_message),
            out: Outbox::new(client.limits.max_message),
            session: None,
            jobs: BTreeMap::new(),
            asked: BTreeSet::new(),
            watches: Watches::default(),
            has_logs: false,
            has_ended: false,
            patience: options.timeout.unwrap_or(client.limits.max_call_time.max(client.limits.timeout)),
        }
    }

    /// Takes what the host has written. An empty chunk is the end.
    pub(crate) fn handle_input(&mut self, mut chunk: Bytes, client: &mut Client, now: Now) {
        client.advance_to(now);
        if chunk.is_empty() {
            (chunk, self.has_ended) = (Bytes::from_static(b"\n"), true);
        }
        while let Some(line) = self.decoder.decode(&mut chunk) {
            self.line(line, client);
        }
        if self.has_ended {
            self.refuse_questions(client);
        }
    }

    /// Takes the lines for the host.
    pub(crate) fn poll(&mut self) -> Bytes {
        self.out.take()
    }

    /// False while the host does not read its answers.
    pub(crate) fn wants_input(&self) -> bool {
        self.out.has_room()
    }

    pub(crate) fn owes_answers(&self) -> bool {
        self.jobs.values().any(|job| job.reply.is_some() && !matches!(job.kind, Kind::Listen))
    }

    pub(crate) fn owns(&self, call: CallId) -> bool {
        self.jobs.contains_key(&call)
    }

    /// Whether the event is one for [`handle_event`](Self::handle_event).
    pub(crate) fn takes(&self, event: &Event) -> bool {
        match event {
            Event::Progress { call, .. }
            | Event::Listening { call, .. }
            | Event::Changed { call, .. }
            | Event::Done { call, .. } => self.owns(*call),
            Event::Notification { .. } | Event::InputNeeded { .. } | Event::InputWithdrawn(_) => true,
            Event::Ready(_) | Event::Closed => false,
        }
    }

    pub(crate) fn handle_event(&mut self, event: Event, client: &mut Client) {
        match event {
            Event::Progress { call, progress } => self.progressed(call, progress),
            Event::Notification { call, notification } => self.relay(call, notification),
            Event::InputNeeded { input, call, request, .. } => self.ask(input, call, request, client),
            Event::InputWithdrawn(input) => self.withdraw(input),
            Event::Listening { call, granted, is_again } => self.listening(call, &granted, is_again, client),
            Event::Changed { call, change } => self.tell_listener(call, &change),
            Event::Done { call, result } => self.done(call, result, client),
            Event::Ready(_) | Event::Closed => {}
        }
    }

    fn line(&mut self, line: Result<Bytes, TooLong>, client: &mut Client) {
        match line.map(|line| jsonrpc::parse(&line, client.limits.max_depth)) {
            Ok(Ok(Packet::Single(message))) => self.message(message, None, client),
            Ok(Ok(Packet::Batch(members))) => {
                let batch = Batch::default();
                for member in members {
                    match member {
                        Ok(message) => self.message(message, Some(Arc::clone(&batch)), client),
                        Err(fault) => {
                            let refusal =
                                encode_error(fault.id(), &RpcError::new(fault.code(), fault.to_string()));
                            self.out.add(Arc::clone(&batch), Some(refusal));
                        }
                    }
                }
                self.out.add(batch, None);
            }
            Ok(Err(fault)) => {
                let error = RpcError::new(fault.code(), fault.to_string());
                self.unreadable(fault.id(), fault.has_method(), error, client);
            }
            Err(fault) => {
                let error = RpcError::new(code::INVALID_REQUEST, fault.to_string());
                self.unreadable(fault.id.as_ref(), fault.has_method, error, client);
            }
        }
    }

    fn unreadable(&mut self, id: Option<&Id>, has_method: bool, error: RpcError, client: &mut Client) {
        if has_method || !self.answered(id, Err(error.clone()), client) {
            self.out.send(encode_error(id, &error));
        }
    }

    fn message(&mut self, message: Message, batch: Option<Batch>, client: &mut Client) {
        match message {
            Message::Request(request) => self.request(request, batch, client),
            Message::Response(response) => _ = self.answered(response.id.as_ref(), response.outcome, client),
            Message::Notification(Notification { method, params }) => match &*method {
                method::INITIALIZED => {}
                method::CANCELLED => self.cancel(params.get("requestId").and_then(Id::new), client),
                _ => _ = client.notify(method, params, CallOptions::default(), client.now),
            },
        }
    }

    fn request(
        &mut self,
        Request { id, method, params }: Request,
        batch: Option<Batch>,
        client: &mut Client,
    ) {
        let meta = params.object(meta::KEY).unwrap_or_default();
        let is_modern = meta.get(meta::PROTOCOL_VERSION).is_some();
        let version =
            if is_modern { Version::NEWEST } else { self.session.unwrap_or(Version::NEWEST_LEGACY) };
        let mut reply = Reply { id, method, meta, version, batch };
        if let Err(refusal) = check(&reply, &params) {
            return self.out.answer(reply, Err(refusal));
        }
        match &*reply.method {
            method::PING => return self.out.answer(reply, Ok(Object::default())),
            method::UNSUBSCRIBE => return self.unsubscribe(reply, &params, client),
            method::INITIALIZE => reply.version = self.initialize(&params, client),
            _ if is_modern && questions::is_retry(&params) => return self.resume(reply, &params, client),
            _ if is_modern => {
                client.speak_for(
                    reply.meta.get(meta::CLIENT_INFO),
                    reply.meta.object(meta::CLIENT_CAPABILITIES),
                );
            }
            _ => {}
        }
        if matches!(client.session, Session::Ready(_)) {
            self.proceed(reply, params, client);
        } else {
            self.start(
                client.connect(CallOptions::default(), client.now),
                Some(reply),
                Kind::Connecting(params),
            );
        }
    }

    /// Goes on with a request, now that there is a server.
    fn proceed(&mut self, reply: Reply, params: Object, client: &mut Client) {
        if reply.method == method::INITIALIZE {
            return self.watch(Some(reply), client);
        } else if self.session.is_some() {
            self.watch(None, client);
        }
        match &*reply.method {
            method::DISCOVER => self.greet(reply, client),
            method::LISTEN => self.listen(reply, &params, client),
            method::SUBSCRIBE => self.subscribe(reply, &params, client),
            _ => self.forward(reply, params, client),
        }
    }

    fn start(&mut self, call: CallId, reply: Option<Reply>, kind: Kind) {
        self.jobs.insert(call, Job { reply, kind });
    }

    fn done(&mut self, call: CallId, result: Result<Object, Error>, client: &mut Client) {
        let Some(Job { reply, kind }) = self.jobs.remove(&call) else { return };
        if let Err(error) = &result {
            self.watches.note_failure(&kind, reply.is_none(), error);
            self.session.take_if(|_| matches!((&kind, &reply), (Kind::Connecting(_), Some(it)) if it.method == method::INITIALIZE));
        }
        match (kind, reply, result) {
            (Kind::Forwarded(forwarded), reply, result) => {
                self.returned(call, reply, forwarded, result, client)
            }
            (_, None, _) => {}
            (Kind::Connecting(params), Some(reply), Ok(_)) => self.proceed(reply, params, client),
            // A server that refuses a log level may serve the call all the same.
            (Kind::EnablingLogs(params), Some(reply), result)
                if result.as_ref().err().is_none_or(|error| error.to_pass_on().is_some()) =>
            {
                self.has_logs = true;
                self.proceed(reply, params, client);
            }
            (Kind::Lists { .. }, Some(reply), _) => self.greet(reply, client),
            (Kind::Listen, Some(reply), Err(error)) if matches!(error.kind(), ErrorKind::Closed) => {
                let end = listen_end(&reply.id);
                self.out.answer(reply, Ok(end));
            }
            (_, Some(reply), result) => self.out.answer(reply, result.map_err(|error| for_host(&error))),
        }
    }

    fn cancel(&mut self, id: Option<Id>, client: &mut Client) {
        let Some(id) = id else { return };
        let is_meant = |job: &Job| job.reply.as_ref().is_some_and(|reply| reply.id.value() == id.value());
        for (call, job) in Vec::from_iter(self.jobs.extract_if(.., |_, job| is_meant(job))) {
            client.cancel(call, client.now);
            if let Kind::Forwarded(forwarded) = job.kind {
                forwarded.questions.into_keys().for_each(|input| questions::refuse(input, client));
            }
            job.reply.into_iter().for_each(|reply| self.out.forget(reply));
        }
    }
}

/// Finds what is wrong with a request, whatever the server.
fn check(Reply { method, meta, version, .. }: &Reply, params: &Object) -> Result<(), RpcError> {
    if version.is_modern() {
        request::check_meta(meta)?;
        request::modern_version(&request::named_version(meta)?)?;
    }
    match &**method {
        name if !method::exists_in(name, *version) => Err(request::unknown_method()),
        method::SET_LOG_LEVEL => request::level_to_set(params).map(drop),
        method::SUBSCRIBE | method::UNSUBSCRIBE => request::subscribed_uri(params).map(drop),
        _ => Ok(()),
    }
}

fn for_host(failure: &Error) -> RpcError {
    let ours = || RpcError::new(code::INTERNAL_ERROR, format!("The bridge got no result: {failure}"));
    failure.to_pass_on().unwrap_or_else(ours)
}
