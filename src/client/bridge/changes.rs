//! Subscribes on the host's behalf. A legacy host gets the server's own notifications, and a modern one gets each
//! change on the listens that want it.

use super::outbox::Reply;
use super::{Bridge, Job, Kind};
use crate::client::subscriptions::resource_in;
use crate::client::{CallId, CallOptions, Client};
use crate::jsonrpc::{Json, Object, ObjectBuilder, RpcError, code};
use crate::model::{Filter, ListenParams};
use crate::protocol::result::listen_name;
use crate::protocol::{Change, method};

impl Bridge {
    /// Subscribes to the lists for a legacy host, once for each negotiation, and then answers its `initialize`.
    pub(super) fn watch_lists(&mut self, mut greeting: Option<Reply>, client: &mut Client) {
        if self.watched_epoch.replace(client.start.epoch) != Some(client.start.epoch)
            && !self.jobs.values().any(|job| matches!(job.kind, Kind::Lists))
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
                Kind::Lists,
            );
        }
        greeting.into_iter().for_each(|reply| self.greet(reply, client));
    }

    pub(super) fn listen(&mut self, reply: Reply, params: &Object, client: &mut Client) {
        match params.as_json().decode::<ListenParams>() {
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
        let call = client.subscribe(&Filter::from_iter([change.clone()]), CallOptions::default(), client.now);
        self.start(call, Some(reply), Kind::Resource(change));
    }

    pub(super) fn unsubscribe(&mut self, reply: Reply, params: &Object, client: &mut Client) {
        let change = resource_in(params);
        for (call, job) in self.jobs.extract_if(.., |_, job| job.watches(&change)) {
            client.cancel(call, client.now);
            job.reply.into_iter().for_each(|reply| self.out.answer(reply, Ok(Object::default())));
        }
        self.out.answer(reply, Ok(Object::default()));
    }

    pub(super) fn listening(&mut self, call: CallId, granted: &Filter, is_again: bool, client: &mut Client) {
        let Some(Job { reply, kind }) = self.jobs.get_mut(&call) else { return };
        match (kind, reply) {
            // The protocol has no word for a gap, so everything counts as changed.
            (Kind::Listen, _) if is_again => {
                granted.changes().for_each(|change| self.tell_listener(call, &change))
            }
            (_, _) if is_again => {
                granted.changes().for_each(|it| self.out.notify(it.method(), &about(&it, Object::builder())))
            }
            (Kind::Listen, Some(reply)) => {
                let params = listen_name(&reply.id)
                    .to_builder()
                    .raw("notifications", &Json::encode(granted).unwrap_or_default());
                self.out.notify(method::LISTEN_ACKNOWLEDGED, &params.finish());
            }
            (Kind::Lists, reply) => reply.take().into_iter().for_each(|reply| self.greet(reply, client)),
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
