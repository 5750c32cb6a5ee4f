//! The subscribers on this replica. The store knows only of readers; the rest is published to all, and sorted here.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use bytes::Bytes;
use mcp_sansio::protocol::Change;
use mcp_sansio::server::store::{Address, Broadcasts, Event, Inbox, Push, SessionId, StoreReply};
use mcp_sansio::time;

use crate::format::{self, Target};

/// How long a replica may be silent before it counts as dead.
const SILENCE: Duration = Duration::from_secs(5);

/// How long after a command its last repeat may come.
const LAST_REPEAT: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(crate) struct Local {
    /// Since when nothing that was published has been missed. `None` while it may be.
    hearing_since: Option<Instant>,
    sessions: BTreeMap<SessionId, Subscribers>,
    readers: BTreeMap<u64, Reader>,
    pub broadcasts: Broadcasts,
    heartbeats: BTreeMap<String, Instant>,
    /// When this replica's own heartbeat last came back. All that was published before it has been heard.
    heard_until: Option<Instant>,
}

struct Subscribers {
    inboxes: BTreeMap<(Address, u64), Inbox>,
    /// When its life was last started anew from here.
    touched: Instant,
}

struct Reader {
    inbox: Inbox,
    /// The replica and the inbox of each exchange whose answers it waits for.
    writers: BTreeSet<(String, u64)>,
    /// The last event of each stream that has lately had one. A cluster's client sends a command again if its reply
    /// is lost.
    latest: BTreeMap<u64, (u64, Instant)>,
}

impl Reader {
    fn push(&mut self, push: Push) {
        if let Push::Event(Event { stream, seq, .. }) = push
            && self.latest.insert(stream, (seq, Instant::now())).is_some_and(|(last, _)| last == seq)
        {
            return;
        }
        self.inbox.push(push);
    }
}

impl Local {
    pub(crate) fn start_hearing(&mut self, last_seq: u64) {
        self.hearing_since = Some(Instant::now());
        self.heard_until = self.hearing_since;
        self.broadcasts.interrupt(last_seq);
    }

    pub(crate) fn heard_until(&self) -> Instant {
        self.heard_until.unwrap_or_else(Instant::now)
    }

    pub(crate) fn sessions(&self) -> Vec<SessionId> {
        self.sessions.keys().copied().collect()
    }

    pub(crate) fn has(&self, session: SessionId) -> bool {
        self.sessions.contains_key(&session)
    }

    /// Closes every stream that is fed from elsewhere, and frees the calls that wait for their readers.
    pub(crate) fn stop_hearing(&mut self) {
        self.hearing_since = None;
        let everyone = self.sessions.values().flat_map(|subscribers| subscribers.inboxes.values());
        everyone.for_each(|inbox| inbox.push(Push::Lagged));
        self.broadcasts.interrupt(0);
    }

    pub(crate) fn subscribe(&mut self, session: SessionId, address: Address, inbox: &Inbox) {
        let fresh = || Subscribers { inboxes: BTreeMap::new(), touched: Instant::now() };
        self.sessions
            .entry(session)
            .or_insert_with(fresh)
            .inboxes
            .insert((address, inbox.id()), inbox.clone());
        if let Address::Reader(_) = address {
            let (writers, latest) = Default::default();
            self.readers.insert(inbox.id(), Reader { inbox: inbox.clone(), writers, latest });
        }
    }

    pub(crate) fn leave(&mut self, session: SessionId, address: Address, inbox: &Inbox) {
        if let Address::Reader(_) = address {
            self.readers.remove(&inbox.id());
        }
        if let Some(subscribers) = self.sessions.get_mut(&session) {
            subscribers.inboxes.remove(&(address, inbox.id()));
            if subscribers.inboxes.is_empty() {
                self.sessions.remove(&session);
            }
        }
    }

    /// Has a reader's stream closed if the replica that writes it dies.
    pub(crate) fn depend(&mut self, reader: &Inbox, writer: String) {
        if let Some(reader) = self.readers.get_mut(&reader.id()) {
            reader.writers.insert((writer, 0));
        }
    }

    pub(crate) fn is_deaf(&self) -> bool {
        self.heard_until().elapsed() > SILENCE
    }

    /// Only the time in which this replica has heard itself counts, so that it blames no other for its own stall.
    pub(crate) fn is_dead(&self, replica: &str) -> bool {
        let last_sign = self.hearing_since.max(self.heartbeats.get(replica).copied());
        self.hearing_since.is_some() && last_sign.is_some_and(|at| self.heard_until() > at + SILENCE)
    }

    pub(crate) fn listen(&mut self, after: Option<u64>, inbox: &Inbox, life: Duration) -> StoreReply {
        if self.hearing_since.is_none() {
            return StoreReply::Unavailable;
        }
        self.broadcasts.listen(after, inbox, now(), life)
    }

    /// `None` if the message cannot be read.
    pub(crate) fn deliver(&mut self, message: &Bytes, own_name: &str) -> Option<()> {
        match format::read_message(message)? {
            (Target::Heartbeat(replica), _) if replica == own_name => self.heard_itself(replica),
            (Target::Heartbeat(replica), _) => drop(self.heartbeats.insert(replica, Instant::now())),
            (Target::Inbox(inbox), push) => {
                let Some(reader) = self.readers.get_mut(&inbox) else { return Some(()) };
                match format::read_running(&push) {
                    Some((writer, true)) => drop(reader.writers.insert(writer)),
                    Some((writer, false)) => drop(reader.writers.remove(&writer)),
                    None => reader.push(format::read_push(&push)?),
                }
            }
            (Target::Session(session, address), push) if self.has(session) => {
                self.push(session, address, &format::read_push(&push)?);
            }
            (Target::Session(..), _) => {}
            (Target::Change(seq), change) => self.changed(seq, format::read_change(&change)?),
        }
        Some(())
    }

    /// To the subscribers of one address, or of any.
    pub(crate) fn push(&self, session: SessionId, address: Option<Address>, push: &Push) {
        let (first, last) = address.map_or(Address::ALL, |it| (it, it));
        if let Some(Subscribers { inboxes, .. }) = self.sessions.get(&session) {
            inboxes.range((first, 0)..=(last, u64::MAX)).for_each(|(_, inbox)| inbox.push(push.clone()));
        }
    }

    /// Closes the streams that wait for dead replicas.
    fn heard_itself(&mut self, name: String) {
        self.heard_until = Some(Instant::now());
        self.heartbeats.insert(name, Instant::now());
        self.heartbeats.retain(|_, at| at.elapsed() <= 2 * SILENCE);
        for reader in self.readers.values_mut() {
            reader.latest.retain(|_, (_, at)| at.elapsed() <= LAST_REPEAT);
        }
        let is_orphan = |reader: &&Reader| reader.writers.iter().any(|(replica, _)| self.is_dead(replica));
        self.readers.values().filter(is_orphan).for_each(|reader| reader.inbox.push(Push::Lagged));
    }

    fn changed(&mut self, seq: u64, change: Change) {
        // It was published before the count was read, or the store has lost some, or its count.
        if seq != self.broadcasts.last_seq() + 1 {
            self.broadcasts.interrupt(seq.saturating_sub(1));
        }
        self.broadcasts.send(change, now());
    }

    /// The busy sessions that have not been touched for `age`, for the caller to touch.
    pub(crate) fn take_stale(&mut self, age: Duration) -> Vec<SessionId> {
        let due = self.sessions.iter_mut().filter(|(_, subscribers)| subscribers.touched.elapsed() >= age);
        due.map(|(&session, subscribers)| {
            subscribers.touched = Instant::now();
            session
        })
        .collect()
    }
}

fn now() -> time::Instant {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    time::Instant::ORIGIN + ORIGIN.elapsed()
}
