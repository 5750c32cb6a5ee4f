//! Does each operation: on the spot if this replica can, and otherwise in the store.

use bytes::Bytes;
use mcp_sansio::protocol::Change;
use mcp_sansio::server::store::{Address, Event, Inbox, Push, SessionId, StoreOp, StoreReply, Update};
use mcp_sansio::time::Now;
use redis::RedisResult;

use crate::format;
use crate::replica::{Replica, lock, trouble};
use crate::scripts::millis;

/// What others wait for, and so is done later if it cannot be now. Doing it twice does no harm.
#[derive(Clone)]
pub(crate) enum Debt {
    End(SessionId),
    Unread(SessionId, u64, String),
    Unwrite(SessionId, u64),
    Send(SessionId, Address, Push),
    Broadcast(Change),
}

impl Replica {
    /// Subscribes or unsubscribes here. That comes before any trip, so that nothing published after it is missed.
    /// Gives the reply if no trip is needed.
    pub(crate) fn begin(&self, op: &StoreOp, inbox: &Inbox) -> Option<StoreReply> {
        let mut local = lock(&self.local);
        match *op {
            StoreOp::Join { session, ref addresses, .. } => {
                addresses.iter().for_each(|&it| local.subscribe(session, it, inbox))
            }
            StoreOp::Resume { session, stream, .. } => {
                local.subscribe(session, Address::Reader(stream), inbox)
            }
            StoreOp::Subscribe { session, address } => {
                local.subscribe(session, address, inbox);
                return (!matches!(address, Address::Reader(_))).then_some(StoreReply::Done);
            }
            StoreOp::Leave { session, ref addresses } => {
                addresses.iter().for_each(|&address| local.leave(session, address, inbox));
                let is_stored = |address: &Address| match address {
                    Address::Writer(stream) => lock(&self.writing).contains(stream),
                    address => matches!(address, Address::Reader(_)),
                };
                return (!addresses.iter().any(is_stored)).then_some(StoreReply::Done);
            }
            StoreOp::Listen { after } => return Some(local.listen(after, inbox, self.limits().log_life)),
            StoreOp::Unlisten => {
                local.unlisten(inbox);
                return Some(StoreReply::Done);
            }
            _ => {}
        }
        None
    }

    pub(crate) async fn finish(&self, op: StoreOp, inbox: Inbox, now: Now) -> StoreReply {
        let reply = self.trip(&op, &inbox).await.unwrap_or_else(|error| {
            tracing::debug!(%error, "the store has not answered");
            if let StoreOp::Count { .. } = op {
                self.fallback().answer(op.clone(), &inbox, now)
            } else {
                StoreReply::Unavailable
            }
        });
        match (op, &reply) {
            (StoreOp::Join { session, addresses, .. }, StoreReply::NotFound | StoreReply::Unavailable) => {
                addresses.into_iter().for_each(|address| lock(&self.local).leave(session, address, &inbox));
            }
            (StoreOp::Resume { session, stream, .. }, StoreReply::NoSuchEvent | StoreReply::NotFound) => {
                lock(&self.local).leave(session, Address::Reader(stream), &inbox);
            }
            _ => {}
        }
        reply
    }

    async fn trip(&self, op: &StoreOp, inbox: &Inbox) -> RedisResult<StoreReply> {
        let reader = || format!("{} {}", self.name, inbox.id());
        match *op {
            StoreOp::Create { session, ref record, ref holder } => self.create(session, record, holder).await,
            StoreOp::Join { session, ref principal, generation, .. } => {
                let owner = (format::principal(principal.as_deref()), format::generation(generation));
                self.session("join", session, owner).await?.into_reply()
            }
            StoreOp::Update { session, ref change } => self.update(session, change).await,
            StoreOp::End { session } => self.end(session).await.inspect_err(|_| self.owe(Debt::End(session))),
            StoreOp::Subscribe { session, address: Address::Reader(stream) } => {
                self.session("read", session, (stream, reader())).await?.into_reply()
            }
            StoreOp::Leave { session, ref addresses } => {
                for &address in addresses {
                    match address {
                        Address::Reader(stream) => self.settle(Debt::Unread(session, stream, reader())).await,
                        Address::Writer(stream) if lock(&self.writing).remove(&stream) => {
                            self.settle(Debt::Unwrite(session, stream)).await
                        }
                        _ => {}
                    }
                }
                Ok(StoreReply::Done)
            }
            // An event must not come late or twice, so the stream that it was for is ended instead.
            StoreOp::Send { session, to, push: ref push @ Push::Event(_) } => {
                self.send(session, to, push).await.inspect_err(|_| self.owe(Debt::End(session)))
            }
            StoreOp::Send { session, to, ref push } => self
                .send(session, to, push)
                .await
                .inspect_err(|_| self.owe(Debt::Send(session, to, push.clone()))),
            StoreOp::Append { session, ref event } => self.append(session, event).await,
            StoreOp::Resume { session, stream, after } => {
                self.resume(session, (stream, after, reader()), inbox).await
            }
            StoreOp::Broadcast(ref change) => {
                self.settle(Debt::Broadcast(change.clone())).await;
                Ok(StoreReply::Done)
            }
            StoreOp::Count { ref key, rate, amount } => self.count(key, rate, amount).await,
            StoreOp::Subscribe { .. } | StoreOp::Listen { .. } | StoreOp::Unlisten => Ok(StoreReply::Done),
        }
    }

    async fn settle(&self, debt: Debt) {
        if self.pay(&debt).await.is_err() {
            self.owe(debt);
        }
    }

    pub(crate) async fn pay(&self, debt: &Debt) -> RedisResult<()> {
        match *debt {
            Debt::End(session) => self.end(session).await.map(drop),
            Debt::Unread(session, stream, ref reader) => {
                self.session("unread", session, (stream, reader)).await.map(drop)
            }
            Debt::Unwrite(session, stream) => self.session("unwrite", session, stream).await.map(drop),
            Debt::Send(session, to, ref push) => self.send(session, to, push).await.map(drop),
            Debt::Broadcast(ref change) => self.broadcast(change).await,
        }
    }

    async fn send(&self, session: SessionId, to: Address, push: &Push) -> RedisResult<StoreReply> {
        match to {
            Address::Reader(stream) => self.session("to_reader", session, (stream, format::push(push))).await,
            _ => self.session("to_all", session, (format::address(to), format::push(push))).await,
        }?
        .into_reply()
    }

    async fn update(&self, session: SessionId, change: &Update) -> RedisResult<StoreReply> {
        let (op, rest) = match *change {
            Update::Initialized(version, ref capabilities) => {
                let capabilities = capabilities.as_deref().unwrap_or_default();
                (
                    "set",
                    ["version", version.as_str(), "capabilities", capabilities].map(String::from).to_vec(),
                )
            }
            Update::LogLevel(level) => ("set", vec!["level".into(), format::level(level)]),
            Update::Congested(is_congested) => ("set", vec!["congested".into(), is_congested.to_string()]),
            Update::Subscribed(topic) => ("topic", vec![format::topic(topic), format::topic(topic) + " "]),
            Update::Unsubscribed(topic) => ("topic", vec![format::topic(topic), String::new()]),
        };
        self.session(op, session, (format::push(&Push::Updated(change.clone())), rest)).await?.into_reply()
    }

    async fn append(&self, session: SessionId, event: &Event) -> RedisResult<StoreReply> {
        let (limits, writer) = (self.limits(), if event.is_last { "" } else { &self.name });
        let (text, life) = (format::push(&Push::Event(event.clone())), millis(limits.log_life));
        lock(&self.writing).insert(event.stream);
        let said = self
            .session("append", session, (event.stream, event.seq, writer, text, limits.max_session_log, life))
            .await?;
        if event.is_last {
            lock(&self.writing).remove(&event.stream);
        }
        said.into_reply()
    }

    async fn resume(
        &self,
        session: SessionId,
        place: (u64, u64, String),
        inbox: &Inbox,
    ) -> RedisResult<StoreReply> {
        let said = self.session("resume", session, (place, millis(self.limits().log_life))).await?;
        if said.word != "events" {
            return said.into_reply();
        }
        let mut rest = said.rest.into_iter();
        let writer = String::from_utf8_lossy(&rest.next().unwrap_or_default()).into_owned();
        let read = |text| {
            if let Push::Event(event) = format::read_push(&Bytes::from(text))? { Some(event) } else { None }
        };
        let events =
            rest.map(read).collect::<Option<Vec<_>>>().ok_or_else(|| trouble("an event cannot be read"))?;
        // Once the client has all that a dead replica wrote, there is nothing to come back for.
        let mut local = lock(&self.local);
        let is_complete = writer.is_empty() || local.is_silent(&writer);
        if !is_complete {
            local.depend(inbox, writer);
        }
        Ok(StoreReply::Events { events, is_complete })
    }
}
