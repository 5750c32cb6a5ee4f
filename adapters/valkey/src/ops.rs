//! Does each operation: on the spot if this replica can, and otherwise in the store.

use std::sync::atomic::Ordering;
use std::time::Instant;

use bytes::Bytes;
use mcp_sansio::protocol::{Change, Generation};
use mcp_sansio::server::store::{Address, Event, Inbox, Push, SessionId, StoreOp, StoreReply, Update};
use mcp_sansio::time::Now;
use redis::RedisResult;

use crate::format;
use crate::link::TIMEOUT;
use crate::replica::{Replica, lock, trouble};
use crate::room::NOTHING;
use crate::scripts::{Said, millis, replica_of};

/// What others wait for, and so is done later if it cannot be now. Doing it twice does no harm.
pub(crate) enum Debt {
    End(SessionId),
    Unread(SessionId, u64, String),
    Unwrite(SessionId, u64),
    Send(SessionId, Address, Push),
    /// With its number among this replica's own.
    Broadcast(u64, Change),
    /// Tells an HTTP+SSE stream to wait no longer for this exchange.
    Release(SessionId, String),
    /// Starts the life of a busy session anew.
    Touch(SessionId),
    /// Fetches what has been sent within a session since then.
    CatchUp(SessionId, Instant),
}

impl Replica {
    /// Subscribes or unsubscribes here. That comes before any trip, so that nothing published after it is missed.
    /// Gives the reply if no trip is needed.
    pub(crate) fn begin(&self, op: &StoreOp, inbox: &Inbox) -> Option<StoreReply> {
        let mut local = lock(&self.local);
        match *op {
            StoreOp::Join { session, generation, ref addresses, .. } => {
                if generation == Generation::HttpSse && !addresses.is_empty() {
                    lock(&self.running).insert(inbox.id());
                }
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
                    Address::Request(_) => lock(&self.running).contains(&inbox.id()),
                    Address::Reader(_) => true,
                };
                return (!addresses.iter().any(is_stored)).then_some(StoreReply::Done);
            }
            StoreOp::Listen { after } => return Some(local.listen(after, inbox, self.limits().log_life)),
            StoreOp::Unlisten => return Some(local.broadcasts.unlisten(inbox)),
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
            // After any other reply, the exchange leaves by itself.
            (StoreOp::Join { session, addresses, .. }, StoreReply::NotFound) => {
                lock(&self.running).remove(&inbox.id());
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
        let exchange = || format!("{} {}", self.name, inbox.id());
        match *op {
            StoreOp::Create { session, ref record, ref holder } => self.create(session, record, holder).await,
            StoreOp::Join { session, ref principal, generation, .. } => {
                let is_running = lock(&self.running).contains(&inbox.id());
                let news = if is_running { format::running(&exchange(), true) } else { String::new() };
                self.join(session, principal.as_deref(), generation, &news).await
            }
            StoreOp::Update { session, ref change } => self.update(session, change).await,
            StoreOp::End { session } => self.end(session).await.inspect_err(|_| self.owe(Debt::End(session))),
            StoreOp::Subscribe { session, address: Address::Reader(stream) } => {
                self.session("read", session, (stream, exchange())).await?.into_reply()
            }
            StoreOp::Leave { session, ref addresses } => {
                for &address in addresses {
                    match address {
                        Address::Reader(stream) => {
                            self.settle(Debt::Unread(session, stream, exchange())).await
                        }
                        Address::Writer(stream) if lock(&self.writing).remove(&stream) => {
                            self.settle(Debt::Unwrite(session, stream)).await
                        }
                        Address::Request(_) if lock(&self.running).remove(&inbox.id()) => {
                            self.settle(Debt::Release(session, exchange())).await
                        }
                        _ => {}
                    }
                }
                Ok(StoreReply::Done)
            }
            // An event must not come late or twice, so the stream that it was for is ended instead.
            StoreOp::Send { session, to, ref push } => {
                let debt = |_: &_| match push {
                    Push::Event(_) => self.owe(Debt::End(session)),
                    _ => self.owe(Debt::Send(session, to, push.clone())),
                };
                self.send(session, to, push).await.inspect_err(debt)?.into_reply()
            }
            StoreOp::Append { session, ref event } => self.append(session, event).await,
            StoreOp::Resume { session, stream, after } => {
                self.resume(session, (stream, after, exchange()), inbox).await
            }
            StoreOp::Broadcast(ref change) => {
                self.settle(Debt::Broadcast(self.changes.fetch_add(1, Ordering::Relaxed), change.clone()))
                    .await;
                Ok(StoreReply::Done)
            }
            StoreOp::Count { ref key, rate, amount } => self.count(key, rate, amount).await,
            StoreOp::Subscribe { .. } | StoreOp::Listen { .. } | StoreOp::Unlisten => Ok(StoreReply::Done),
        }
    }

    pub(crate) async fn settle(&self, debt: Debt) {
        if self.pay(&debt).await.is_err() {
            self.owe(debt);
        }
    }

    async fn pay(&self, debt: &Debt) -> RedisResult<()> {
        match *debt {
            Debt::End(session) => self.end(session).await.map(drop),
            Debt::Unread(session, stream, ref reader) => {
                self.session("unread", session, (stream, reader)).await.map(drop)
            }
            Debt::Unwrite(session, stream) => self.session("unwrite", session, stream).await.map(drop),
            Debt::Send(session, to, ref push) => self.send(session, to, push).await.map(drop),
            Debt::Broadcast(number, ref change) => self.broadcast(number, change).await,
            Debt::Release(session, ref exchange) => {
                self.session("to_own_reader", session, format::running(exchange, false)).await.map(drop)
            }
            Debt::Touch(session) => {
                self.session("touch", session, NOTHING).await.map(|said| self.learn(session, said))
            }
            Debt::CatchUp(session, since) => {
                let said = self.session("missed", session, millis(since.elapsed() + TIMEOUT)).await?;
                self.learn(session, said);
                Ok(())
            }
        }
    }

    /// A session can be gone without a word: its end was missed, or the store has lost it.
    fn learn(&self, session: SessionId, said: Said) {
        if said.word == "absent" {
            lock(&self.local).push(session, None, &Push::SessionEnded);
        }
        said.rest.into_iter().for_each(|message| self.deliver(message));
    }

    async fn join(
        &self,
        session: SessionId,
        principal: Option<&str>,
        generation: Generation,
        news: &str,
    ) -> RedisResult<StoreReply> {
        let terms = (format::principal(principal), format::generation(generation), news);
        let mut said = self.session("join", session, terms).await?;
        let reader = said.rest.pop().filter(|reader| !reader.is_empty() && generation == Generation::HttpSse);
        // Such a session lives as long as its stream, which has died with its replica.
        if reader.is_some_and(|reader| lock(&self.local).is_dead(&replica_of(&reader))) {
            return self.end(session).await.map(|_| StoreReply::NotFound);
        }
        said.into_reply()
    }

    async fn send(&self, session: SessionId, to: Address, push: &Push) -> RedisResult<Said> {
        if let Address::Reader(stream) = to {
            return self.session("to_reader", session, (stream, format::push(push))).await;
        }
        // The client will not send these again.
        let (limits, is_kept) = (self.limits(), matches!(push, Push::Answer(_) | Push::Cancel(_)));
        let bounds = is_kept.then(|| (limits.max_session_log, millis(limits.log_life)));
        self.session("to_all", session, (format::address(to), format::push(push), bounds)).await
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
            Update::Subscribed(topic) => {
                ("topic", vec![format::topic(topic), self.limits().max_subscriptions.to_string()])
            }
            Update::Unsubscribed(topic) => ("topic", vec![format::topic(topic)]),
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
        let is_complete = writer.is_empty() || local.is_dead(&writer);
        if !is_complete {
            local.depend(inbox, writer);
        }
        Ok(StoreReply::Events { events, is_complete })
    }
}
