//! The store of a single process.

mod holders;
mod log;
mod rates;
mod shard;

use std::fmt;
use std::hash::BuildHasher;
use std::sync::{Mutex, MutexGuard};

use rustc_hash::FxBuildHasher;

use self::holders::Holders;
use self::rates::Rates;
use self::shard::Shard;
use super::{Answer, Broadcasts, Inbox, Session, SessionId, Store, StoreOp, StoreReply};
use crate::server::ServerLimits;
use crate::sync::lock;
use crate::time::{Instant, Now};

const SHARDS: usize = 16;

/// Answers every operation on the spot. Calls in different sessions rarely meet at a lock.
pub struct MemoryStore {
    limits: ServerLimits,
    shards: Vec<Mutex<Shard>>,
    rates: Vec<Mutex<Rates>>,
    /// Locked only when a session begins or ends, and then before its shard.
    holders: Mutex<Holders>,
    broadcasts: Mutex<Broadcasts>,
}

impl MemoryStore {
    /// An empty store.
    pub fn new(limits: ServerLimits) -> Self {
        Self {
            limits,
            shards: (0..SHARDS)
                .map(|_| Mutex::new(Shard::new(&limits, limits.max_total_log / SHARDS)))
                .collect(),
            rates: (0..SHARDS).map(|_| Mutex::default()).collect(),
            holders: Mutex::default(),
            broadcasts: Mutex::default(),
        }
    }

    /// Does `op` for the exchange that owns `inbox`.
    pub fn answer(&self, op: StoreOp, inbox: &Inbox, now: Now) -> StoreReply {
        let now = now.monotonic;
        let found = match op {
            StoreOp::Create { session, record, holder } => Some(self.create(session, record, &holder, now)),
            StoreOp::End { session } => self.end(&mut lock(&self.holders), session),
            StoreOp::Join { session, principal, generation, addresses } => {
                let is_theirs =
                    |record: &Session| record.principal == principal && record.generation == generation;
                self.shard(session).join(session, is_theirs, &addresses, inbox, now)
            }
            StoreOp::Update { session, change } => self.shard(session).update(session, change),
            StoreOp::Subscribe { session, address } => self.shard(session).subscribe(session, address, inbox),
            StoreOp::Leave { session, addresses } => {
                self.shard(session).leave(session, &addresses, inbox, now)
            }
            StoreOp::Send { session, to, push } => self.shard(session).send(session, to, &push),
            StoreOp::Append { session, event } => self.shard(session).append(session, event, now),
            StoreOp::Resume { session, stream, after } => {
                self.shard(session).resume(session, stream, after, inbox, now)
            }
            StoreOp::Listen { after } => {
                Some(lock(&self.broadcasts).listen(after, inbox, now, self.limits.log_life))
            }
            StoreOp::Unlisten => Some(lock(&self.broadcasts).unlisten(inbox)),
            StoreOp::Broadcast(change) => Some(lock(&self.broadcasts).send(change, now)),
            StoreOp::Count { key, rate, amount } => {
                let shard = (FxBuildHasher.hash_one(&key) % SHARDS as u64) as usize;
                Some(lock(&self.rates[shard]).count(&key, rate, amount, now))
            }
        };
        found.unwrap_or(StoreReply::NotFound)
    }

    /// Frees what has expired. Nothing expired is ever served, so how often this is called decides only how
    /// soon memory comes back.
    pub fn sweep(&self, now: Now) {
        for (shard, rates) in self.shards.iter().zip(&self.rates) {
            let mut holders = lock(&self.holders);
            let expired = lock(shard).sweep(now.monotonic);
            expired.into_iter().for_each(|session| drop(self.end(&mut holders, session)));
            lock(rates).sweep(now.monotonic);
        }
    }

    /// How many sessions, logged events, subscriptions and rate counters are held.
    pub fn entries(&self) -> usize {
        let per_shard = self
            .shards
            .iter()
            .zip(&self.rates)
            .map(|(shard, rates)| lock(shard).entries() + lock(rates).entries());
        per_shard.sum::<usize>() + lock(&self.broadcasts).listeners()
    }

    /// Ids are random, so any of their bits spread them evenly.
    fn shard(&self, session: SessionId) -> MutexGuard<'_, Shard> {
        lock(&self.shards[(session.0 % SHARDS as u128) as usize])
    }

    fn create(&self, session: SessionId, record: Session, holder: &str, now: Instant) -> StoreReply {
        let mut holders = lock(&self.holders);
        if holders.total() >= self.limits.max_sessions {
            let Some(idlest) = holders.idlest(holder, now, |id| self.shard(id).idle_since(id)) else {
                return StoreReply::Full;
            };
            tracing::debug!("a session is dropped to make room");
            self.end(&mut holders, idlest);
        }
        holders.add(holder, session, now);
        self.shard(session).create(session, record, now);
        StoreReply::Done
    }

    fn end(&self, holders: &mut Holders, session: SessionId) -> Option<StoreReply> {
        holders.remove(session);
        self.shard(session).end(session)
    }
}

impl Store for MemoryStore {
    fn execute(&self, op: StoreOp, inbox: &Inbox, now: Now) -> Answer {
        Answer::Now(self.answer(op, inbox, now))
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}
