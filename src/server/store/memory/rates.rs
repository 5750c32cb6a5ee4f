//! Rate counters, by the generic cell rate algorithm: each is just the time until which its rate is spent.

use sha2::{Digest, Sha256};

use crate::server::Rate;
use crate::server::store::StoreReply;
use crate::time::Instant;
use crate::timers::Timers;

/// In one shard. Past it, the counter that is closest to being rested is forgotten.
const MAX_COUNTERS: usize = 16_384;

/// A digest, so that a long key costs no more than a short one.
type Key = [u8; 32];

#[derive(Default)]
pub(super) struct Rates {
    spent_until: Timers<Key>,
}

impl Rates {
    pub(super) fn count(&mut self, key: &str, rate: Rate, amount: u32, now: Instant) -> StoreReply {
        let key: Key = Sha256::digest(key).into();
        let before = self.spent_until.get(key).unwrap_or(now).max(now);
        let until = before + rate.cost(amount);
        let excess = until - (now + rate.period);
        if !excess.is_zero() {
            return StoreReply::RetryAfter(excess);
        }
        self.spent_until.set(key, until);
        self.sweep(now);
        StoreReply::Done
    }

    pub(super) fn sweep(&mut self, now: Instant) {
        while self.entries() > MAX_COUNTERS || self.spent_until.next().is_some_and(|at| at <= now) {
            self.spent_until.pop_earliest();
        }
    }

    pub(super) fn entries(&self) -> usize {
        self.spent_until.len()
    }
}
