use std::cell::Cell;
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use mcp_sansio::time::{self, Now};

/// Reads the system's clocks.
pub fn now() -> Now {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    thread_local!(static LAST_READ: Cell<Option<Now>> = const { Cell::new(None) });
    let monotonic = time::Instant::ORIGIN + ORIGIN.elapsed();
    // Dates need no more than one look a second at the wall clock.
    match LAST_READ.get() {
        Some(last) if monotonic - last.monotonic < Duration::from_secs(1) => {
            last + (monotonic - last.monotonic)
        }
        _ => {
            let now = Now { monotonic, wall: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() };
            LAST_READ.set(Some(now));
            now
        }
    }
}
