//! The replay logs of a shard's sessions, bounded for each and for all. The oldest events go first.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::server::store::{Event, SessionId};
use crate::time::Instant;

/// What an entry costs beyond its message: its places in the tables, and the slack of its buffer.
const OVERHEAD: usize = 384;

pub(super) struct Log {
    max_for_session: usize,
    max_for_all: usize,
    life: Duration,
    /// By their serial numbers, so oldest first.
    entries: BTreeMap<u64, Entry>,
    next_serial: u64,
    size: usize,
    sessions: FxHashMap<SessionId, SessionLog>,
    /// The last event of each stream that is still being written. It outlasts the entries, so that a call that
    /// has long been quiet can be resumed.
    open: FxHashMap<SessionId, FxHashMap<u64, u64>>,
}

struct Entry {
    session: SessionId,
    event: Event,
    /// The message was too large to keep.
    is_gap: bool,
    at: Instant,
}

#[derive(Default)]
struct SessionLog {
    serials: VecDeque<u64>,
    size: usize,
}

impl Log {
    pub(super) fn new(max_for_session: usize, max_for_all: usize, life: Duration) -> Self {
        let (entries, sessions, open) = Default::default();
        Self { max_for_session, max_for_all, life, entries, next_serial: 0, size: 0, sessions, open }
    }

    pub(super) fn append(&mut self, session: SessionId, mut event: Event, now: Instant) {
        let is_gap = event.message.len() + OVERHEAD > self.max_for_session;
        if is_gap {
            event.message = bytes::Bytes::new();
        }
        match event.is_last {
            true => self.close(session, event.stream),
            false => _ = self.open.entry(session).or_default().insert(event.stream, event.seq),
        }
        let (log, size) = (self.sessions.entry(session).or_default(), event.message.len() + OVERHEAD);
        log.serials.push_back(self.next_serial);
        log.size += size;
        self.size += size;
        self.entries.insert(self.next_serial, Entry { session, event, is_gap, at: now });
        self.next_serial += 1;
        while self.sessions.get(&session).is_some_and(|log| log.size > self.max_for_session) {
            self.drop_oldest_of(session);
        }
        self.drop_oldest_while(|log, _| log.size > log.max_for_all);
    }

    /// The events of a stream after the cursor, and whether they are its last. `None` if any is missing.
    pub(super) fn since(&self, session: SessionId, stream: u64, after: u64) -> Option<(Vec<Event>, bool)> {
        let serials = self.sessions.get(&session).into_iter().flat_map(|log| &log.serials);
        let kept: Vec<_> =
            serials.map(|serial| &self.entries[serial]).filter(|it| it.event.stream == stream).collect();
        let open_at = self.open.get(&session).and_then(|streams| streams.get(&stream)).copied();
        let last = open_at.or(kept.last().map(|entry| entry.event.seq))?;
        let wanted = kept.iter().filter(|entry| entry.event.seq > after && !entry.is_gap);
        let events: Vec<_> = wanted.map(|entry| entry.event.clone()).collect();
        (last.checked_sub(after)? == events.len() as u64).then_some((events, open_at.is_none()))
    }

    /// Its writer has left.
    pub(super) fn close(&mut self, session: SessionId, stream: u64) {
        if let Some(streams) = self.open.get_mut(&session)
            && streams.remove(&stream).is_some()
            && streams.is_empty()
        {
            self.open.remove(&session);
        }
    }

    pub(super) fn forget(&mut self, session: SessionId) {
        self.open.remove(&session);
        while self.sessions.contains_key(&session) {
            self.drop_oldest_of(session);
        }
    }

    pub(super) fn expire(&mut self, now: Instant) {
        self.drop_oldest_while(|log, oldest| oldest.at + log.life <= now);
    }

    pub(super) fn entries(&self) -> usize {
        self.entries.len() + self.open.values().map(FxHashMap::len).sum::<usize>()
    }

    fn drop_oldest_while(&mut self, must_go: impl Fn(&Self, &Entry) -> bool) {
        while let Some(oldest) = self.entries.values().next().filter(|oldest| must_go(self, oldest)) {
            self.drop_oldest_of(oldest.session);
        }
    }

    fn drop_oldest_of(&mut self, session: SessionId) {
        let Some(log) = self.sessions.get_mut(&session) else { return };
        if let Some(entry) = log.serials.pop_front().and_then(|serial| self.entries.remove(&serial)) {
            log.size -= entry.event.message.len() + OVERHEAD;
            self.size -= entry.event.message.len() + OVERHEAD;
        }
        if log.serials.is_empty() {
            self.sessions.remove(&session);
        }
    }
}
