//! Time as plain values, since the machines never read a clock.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::ops::{Add, Sub};
use std::time::Duration;

use rustc_hash::FxHashMap;

/// A point on a monotonic clock whose origin the host chooses. Its arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant {
    nanos: u64,
}

impl Instant {
    /// The clock's origin. Add a [`Duration`] to get any other instant.
    pub const ORIGIN: Self = Self { nanos: 0 };
}

impl Add<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self { nanos: self.nanos.saturating_add(duration.as_nanos().try_into().unwrap_or(u64::MAX)) }
    }
}

impl Sub for Instant {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.nanos.saturating_sub(earlier.nanos))
    }
}

/// The present moment, on both clocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Now {
    /// Drives timeouts. It must never go back.
    pub monotonic: Instant,
    /// Time since the Unix epoch. Only dates that a peer sends are compared with it.
    pub wall: Duration,
}

impl Add<Duration> for Now {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self { monotonic: self.monotonic + duration, wall: self.wall.saturating_add(duration) }
    }
}

/// At most one deadline for each key, kept in order.
#[derive(Debug)]
pub struct Timers<K> {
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
    pub fn set(&mut self, key: K, at: Instant) {
        if let Some(earlier) = self.by_key.insert(key, at) {
            self.ordered.remove(&(earlier, key));
        }
        self.ordered.insert((at, key));
    }

    /// Disarms the timer for `key`, and says whether it was armed.
    pub fn clear(&mut self, key: K) -> bool {
        self.by_key.remove(&key).is_some_and(|at| self.ordered.remove(&(at, key)))
    }

    /// The earliest deadline.
    pub fn next(&self) -> Option<Instant> {
        self.ordered.first().map(|&(at, _)| at)
    }

    /// Disarms and returns the earliest timer that is due.
    pub fn pop_due(&mut self, now: Instant) -> Option<K> {
        let &(_, key) = self.ordered.first().filter(|&&(at, _)| at <= now)?;
        self.clear(key);
        Some(key)
    }
}
