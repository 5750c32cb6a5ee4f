//! Some of the sessions, with their subscribers and their logs.

use std::collections::BTreeMap;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::log::Log;
use crate::server::ServerLimits;
use crate::server::store::{Address, Event, Inbox, Push, Session, SessionId, StoreReply, Update};
use crate::time::Instant;

/// `None` from any method means that there is no such session.
pub(super) struct Shard {
    session_life: Duration,
    max_topics: usize,
    sessions: FxHashMap<SessionId, Entry>,
    /// One map for all, so that an idle session pays nothing for it.
    subscribers: BTreeMap<(SessionId, Address, u64), Inbox>,
    log: Log,
}

struct Entry {
    record: Session,
    last_used: Instant,
    subscriptions: u32,
}

impl Entry {
    fn has_expired(&self, now: Instant, life: Duration) -> bool {
        self.subscriptions == 0 && self.last_used + life <= now
    }
}

impl Shard {
    pub(super) fn new(limits: &ServerLimits, max_log: usize) -> Self {
        let log = Log::new(limits.max_session_log.min(max_log), max_log, limits.log_life);
        Self {
            session_life: limits.session_life,
            max_topics: limits.max_subscriptions,
            sessions: FxHashMap::default(),
            subscribers: BTreeMap::new(),
            log,
        }
    }

    pub(super) fn create(&mut self, session: SessionId, record: Session, now: Instant) {
        self.sessions.insert(session, Entry { record, last_used: now, subscriptions: 0 });
    }

    pub(super) fn update(&mut self, session: SessionId, change: Update) -> Option<StoreReply> {
        let record = &mut self.sessions.get_mut(&session)?.record;
        if matches!(change, Update::Subscribed(topic) if !record.topics.contains(topic))
            && record.topics.iter().len() >= self.max_topics
        {
            return Some(StoreReply::TooManyTopics);
        }
        record.update(change.clone());
        let reader = Address::Reader(record.stream);
        self.send(session, reader, &Push::Updated(change))
    }

    /// `None` if it is in use.
    pub(super) fn idle_since(&self, session: SessionId) -> Option<Instant> {
        self.sessions.get(&session).filter(|entry| entry.subscriptions == 0).map(|entry| entry.last_used)
    }

    pub(super) fn join(
        &mut self,
        session: SessionId,
        is_theirs: impl Fn(&Session) -> bool,
        addresses: &[Address],
        inbox: &Inbox,
        now: Instant,
    ) -> Option<StoreReply> {
        let entry = self.sessions.get_mut(&session).filter(|entry| is_theirs(&entry.record))?;
        if entry.has_expired(now, self.session_life) {
            return None;
        }
        entry.last_used = now;
        let record = entry.record.clone();
        addresses.iter().for_each(|&address| drop(self.subscribe(session, address, inbox)));
        Some(StoreReply::Session(record))
    }

    pub(super) fn subscribe(
        &mut self,
        session: SessionId,
        address: Address,
        inbox: &Inbox,
    ) -> Option<StoreReply> {
        if let Address::Reader(stream) = address {
            self.send(session, Address::Writer(stream), &Push::Resumed);
            self.evict(session, (address, address), &Push::Displaced);
        }
        let entry = self.sessions.get_mut(&session)?;
        entry.subscriptions +=
            u32::from(self.subscribers.insert((session, address, inbox.id()), inbox.clone()).is_none());
        Some(StoreReply::Session(entry.record.clone()))
    }

    pub(super) fn leave(
        &mut self,
        session: SessionId,
        addresses: &[Address],
        inbox: &Inbox,
        now: Instant,
    ) -> Option<StoreReply> {
        for &address in addresses {
            let entry = self.sessions.get_mut(&session)?;
            let was_there = self.subscribers.remove(&(session, address, inbox.id())).is_some();
            if was_there {
                entry.subscriptions -= 1;
                entry.last_used = now;
            }
            match address {
                Address::Writer(stream) => self.log.close(session, stream),
                Address::Reader(stream) if was_there => {
                    self.send(session, Address::Writer(stream), &Push::ReaderLeft);
                }
                _ => {}
            }
        }
        Some(StoreReply::Done)
    }

    pub(super) fn send(&self, session: SessionId, to: Address, push: &Push) -> Option<StoreReply> {
        let subscribers = self.subscribers.range((session, to, 0)..=(session, to, u64::MAX));
        subscribers.for_each(|(_, inbox)| inbox.push(push.clone()));
        self.sessions.contains_key(&session).then_some(StoreReply::Done)
    }

    pub(super) fn append(&mut self, session: SessionId, event: Event, now: Instant) -> Option<StoreReply> {
        let done = self.send(session, Address::Reader(event.stream), &Push::Event(event.clone()))?;
        self.log.append(session, event, now);
        Some(done)
    }

    pub(super) fn resume(
        &mut self,
        session: SessionId,
        stream: u64,
        after: u64,
        inbox: &Inbox,
        now: Instant,
    ) -> Option<StoreReply> {
        self.log.expire(now);
        let Some((events, is_complete)) = self.log.since(session, stream, after) else {
            return self.sessions.contains_key(&session).then_some(StoreReply::NoSuchEvent);
        };
        self.subscribe(session, Address::Reader(stream), inbox)?;
        Some(StoreReply::Events { events, is_complete })
    }

    pub(super) fn end(&mut self, session: SessionId) -> Option<StoreReply> {
        self.evict(session, Address::ALL, &Push::SessionEnded);
        self.log.forget(session);
        self.sessions.remove(&session).map(|_| StoreReply::Done)
    }

    /// Returns the sessions that have expired, for the caller to end.
    pub(super) fn sweep(&mut self, now: Instant) -> Vec<SessionId> {
        self.log.expire(now);
        self.sessions
            .iter()
            .filter(|(_, entry)| entry.has_expired(now, self.session_life))
            .map(|(&id, _)| id)
            .collect()
    }

    pub(super) fn entries(&self) -> usize {
        self.sessions.len() + self.subscribers.len() + self.log.entries()
    }

    /// Unsubscribes everyone at these addresses, and tells them why.
    fn evict(&mut self, session: SessionId, (first, last): (Address, Address), why: &Push) {
        let Some(entry) = self.sessions.get_mut(&session) else { return };
        for (_, inbox) in
            self.subscribers.extract_if((session, first, 0)..=(session, last, u64::MAX), |_, _| true)
        {
            entry.subscriptions -= 1;
            inbox.push(why.clone());
        }
    }
}
