use std::collections::BTreeSet;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::time::Instant;

/// At most one deadline for each key, kept in order.
#[derive(Debug)]
pub(crate) struct Timers<K> {
    ordered: BTreeSet<(Instant, K)>,
    by_key: FxHashMap<K, Instant>,
}

impl<K> Default for Timers<K> {
    fn default() -> Self {
        Self { ordered: BTreeSet::new(), by_key: FxHashMap::default() }
    }
}

impl<K: Copy + Ord + Hash> Timers<K> {
    /// Arms the timer for `key`, in place of any earlier setting.
    pub(crate) fn set(&mut self, key: K, at: Instant) {
        if let Some(earlier) = self.by_key.insert(key, at) {
            self.ordered.remove(&(earlier, key));
        }
        self.ordered.insert((at, key));
    }

    /// Disarms the timer for `key`, and says whether it was armed.
    pub(crate) fn clear(&mut self, key: K) -> bool {
        self.by_key.remove(&key).is_some_and(|at| self.ordered.remove(&(at, key)))
    }

    pub(crate) fn get(&self, key: K) -> Option<Instant> {
        self.by_key.get(&key).copied()
    }

    pub(crate) fn len(&self) -> usize {
        self.by_key.len()
    }

    /// The earliest deadline.
    pub(crate) fn next(&self) -> Option<Instant> {
        self.ordered.first().map(|&(at, _)| at)
    }

    /// Disarms and returns the earliest timer that is due.
    pub(crate) fn pop_due(&mut self, now: Instant) -> Option<K> {
        self.next().filter(|&at| at <= now).and_then(|_| self.pop_earliest())
    }

    pub(crate) fn pop_earliest(&mut self) -> Option<K> {
        let (_, key) = self.ordered.pop_first()?;
        self.by_key.remove(&key);
        Some(key)
    }
}
