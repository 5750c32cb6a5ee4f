//! Subscribes on the host's behalf. A legacy host gets the server's own notifications, and a modern one gets each
//! change on the listens that want it.

use std::collections::BTreeSet;

use super::outbox::Reply;
use super::{Bridge, Job, Kind};
use crate::client::subscriptions::resource_in;
use crate::client::{CallId, CallOptions, Client, Error, ErrorKind};
use crate::jsonrpc::{Json, Object, ObjectBuilder, RpcError, code};
use crate::model::{Filter, ListenParams};
use crate::protocol::result::listen_name;
use crate::protocol::{Change, method};

/// What a legacy host counts on hearing of, and will not ask for again.
#[derive(Default)]
pub(super) struct Watches {
    /// The negotiation after which the lists were last subscribed to.
    epoch: Option<u64>,
    /// These subscriptions have failed, and are tried again with the host's next request.
    lapsed_lists: bool,
    lapsed_resources: BTreeSet<Change>,
}

impl Watches {
    pub(super) fn note_failure(&mut self, kind: &Kind, was_granted: bool, error: &Error) {
        let may_pass = match error.kind() {
            ErrorKind::Status(reply) => matches!(reply.status.as_u16(), 401 | 408 | 429 | 500..),
            ErrorKind::Rpc { error, .. } => error.code == code::INTERNAL_ERROR,
            ErrorKind::Transport(_)
            | ErrorKind::Timeout(_)
            | ErrorKind::NoAnswer { .. }
            | ErrorKind::SignInNeeded => true,
            _ => false,
        };
        match kind {
            Kind::Lists { .. } => self.lapsed_lists = may_pass,
            Kind::Resource(change) if was_granted && may_pass => {
                _ = self.lapsed_resources.insert(change.clone())
            }
            _ => {}
        }
    }
}

impl Bridge {
    /// Subscribes to what a legacy host counts on, and then answers its `initialize`.
    pub(super) fn watch(&mut self, mut greeting: Option<Reply>, client: &mut Client) {
        for change in std::mem::take(&mut self.watches.lapsed_resources) {
            self.watch_resource(change, None, client);
        }
        let is_renewed = std::mem::take(&mut self.watches.lapsed_lists);
        if (self.watches.epoch.replace(client.start.epoch) != Some(client.start.epoch) || is_renewed)
            && !self.jobs.values().any(|job| matches!(job.kind, Kind::Lists { .. }))
            && let Some(server) = &client.server
            && let lists =
                Vec::from_iter(Change::LISTS.into_iter().filter(|it| server.capabilities.announces(it)))
            && !lists.is_empty()
        {
            // A modern server tells of nothing before its listen is in place, which is worth a short wait.
            let waiting = greeting.take_if(|_| server.version.is_modern());
            let patience =
                if waiting.is_some() { client.limits.probe_silence } else { client.limits.timeout };
            let options = CallOptions::default().timeout(patience);
            self.start(
                client.subscribe(&Filter::from_iter(lists), options, client.now),
                waiting,
                Kind::Lists { is_renewed },
            );
        }
        greeting.into_iter().for_each(|reply| self.greet(reply, client));
    }

    pub(super) fn listen(&mut self, reply: Reply, params: &Object, client: &mut Client) {
        match ListenParams::of(params) {
            Ok(ListenParams { filter, .. }) => {
                self.start(
                    client.subscribe(&filter, CallOptions::default(), client.now),
                    Some(reply),
                    Kind::Listen,
                );
            }
            Err(error) => self.out.answer(reply, Err(RpcError::new(code::INVALID_PARAMS, error.to_string()))),
        }
    }

    pub(super) fn subscribe(&mut self, reply: Reply, params: &Object, client: &mut Client) {
        let change = resource_in(params);
        if self.jobs.values().any(|job| job.watches(&change) && job.reply.is_none()) {
            return self.out.answer(reply, Ok(Object::default()));
        }
        self.watch_resource(change, Some(reply), client);
    }

    fn watch_resource(&mut self, change: Change, reply: Option<Reply>, client: &mut Client) {
        let call = client.subscribe(&Filter::from_iter([change.clone()]), CallOptions::default(), client.now);
        self.start(call, reply, Kind::Resource(change));
    }

    pub(super) fn unsubscribe(&mut self, reply: Reply, params: &Object, client: &mut Client) {
        let change = resource_in(params);
        self.watches.lapsed_resources.remove(&change);
        for (call, job) in self.jobs.extract_if(.., |_, job| job.watches(&change)) {
            client.cancel(call, client.now);
            job.reply.into_iter().for_each(|reply| self.out.answer(reply, Ok(Object::default())));
        }
        self.out.answer(reply, Ok(Object::default()));
    }

    pub(super) fn listening(&mut self, call: CallId, granted: &Filter, is_again: bool, client: &mut Client) {
        let Some(Job { reply, kind }) = self.jobs.get_mut(&call) else { return };
        let is_renewed =
            reply.is_none() && matches!(kind, Kind::Lists { is_renewed: true } | Kind::Resource(_));
        match (kind, reply) {
            // The protocol has no word for a gap, so everything counts as changed.
            (Kind::Listen, _) if is_again => {
                granted.changes().for_each(|change| self.tell_listener(call, &change))
            }
            (_, _) if is_again || is_renewed => {
                granted.changes().for_each(|it| self.out.notify(it.method(), &about(&it, Object::builder())))
            }
            (Kind::Listen, Some(reply)) => {
                let params = listen_name(&reply.id)
                    .to_builder()
                    .raw("notifications", &Json::encode(granted).unwrap_or_default());
                self.out.notify(method::LISTEN_ACKNOWLEDGED, &params.finish());
            }
            (Kind::Lists { .. }, reply) => {
                reply.take().into_iter().for_each(|reply| self.greet(reply, client))
            }
            (_, reply) => {
                let Some(reply) = reply.take() else { return };
                if granted.changes().next().is_some() {
                    return self.out.answer(reply, Ok(Object::default()));
                }
                self.jobs.remove(&call);
                client.cancel(call, client.now);
                let refusal =
                    RpcError::new(code::METHOD_NOT_FOUND, "The server announces no updates of this resource");
                self.out.answer(reply, Err(refusal));
            }
        }
    }

    pub(super) fn tell_listener(&mut self, call: CallId, change: &Change) {
        if let Some(Job { reply: Some(reply), kind: Kind::Listen }) = self.jobs.get(&call) {
            self.out.notify(change.method(), &about(change, listen_name(&reply.id).to_builder()));
        }
    }
}

impl Job {
    fn watches(&self, change: &Change) -> bool {
        matches!(&self.kind, Kind::Resource(watched) if watched == change)
    }
}

pub(super) fn is_change(name: &str) -> bool {
    name == method::RESOURCE_UPDATED || Change::LISTS.iter().any(|list| list.method() == name)
}

fn about(change: &Change, members: ObjectBuilder) -> Object {
    if let Change::Resource(uri) = change { members.text("uri", uri) } else { members }.finish()
}
