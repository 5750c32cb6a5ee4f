//! Time as plain values, since the machines never read a clock.

use std::ops::{Add, Sub};
use std::time::Duration;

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
