//! Tools that a test can watch and steer.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use mcp_sansio_blocking::{Json, Progress, Router};

use super::{SOON, wait_until};

/// How many reports a flood has. They are several times what the sockets' buffers hold.
pub(crate) const FLOOD: u32 = 1000;
const PAUSE: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(crate) struct Probe {
    is_released: AtomicBool,
    reports: AtomicU32,
    running: AtomicU32,
}

/// Counts a handler as running until it returns or is dropped.
struct Running<'a>(&'a Probe);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, SeqCst);
    }
}

impl Probe {
    pub(crate) fn release(&self) {
        self.is_released.store(true, SeqCst);
    }

    #[track_caller]
    pub(crate) fn wait_for_running(&self, count: u32) {
        wait_until(|| self.running.load(SeqCst) == count);
    }

    /// Waits until a flood stands still, and says how far it has come.
    pub(crate) fn wait_for_stall(&self) -> u32 {
        let mut last = 0;
        wait_until(|| {
            std::thread::sleep(SOON);
            std::mem::replace(&mut last, self.reports.load(SeqCst)) == last && last > 0
        });
        last
    }

    fn enter(&self) -> Running<'_> {
        self.running.fetch_add(1, SeqCst);
        Running(self)
    }

    fn report(&self, step: u32) -> Progress {
        self.reports.store(step, SeqCst);
        Progress::new(step).saying("x".repeat(32 << 10))
    }
}

/// `echo` returns its arguments. `hold` reports once and waits to be released, and `flood` reports [`FLOOD`]
/// times. Each has a twin whose name ends in `_blocking`.
pub(crate) fn probe() -> Router<Probe> {
    Router::with_state("probe", "1", Probe::default())
        .tool("echo", "", async |arguments: Json, _cx| Ok(arguments))
        .tool_blocking("echo_blocking", "", |arguments: Json, _cx| Ok(arguments))
        .tool("hold", "", async |(), cx| {
            let _running = cx.state().enter();
            cx.progress(Progress::new(1)).await;
            while !cx.state().is_released.load(SeqCst) {
                cx.sleep(PAUSE).await?;
            }
            Ok("released")
        })
        .tool_blocking("hold_blocking", "", |(), cx| {
            let _running = cx.state().enter();
            cx.progress(Progress::new(1));
            while !cx.state().is_released.load(SeqCst) && !cx.is_cancelled() {
                std::thread::sleep(PAUSE);
            }
            Ok("released")
        })
        .tool("flood", "", async |(), cx| {
            let _running = cx.state().enter();
            for step in 1..=FLOOD {
                cx.progress(cx.state().report(step)).await;
            }
            Ok("flooded")
        })
        .tool_blocking("flood_blocking", "", |(), cx| {
            let _running = cx.state().enter();
            (1..=FLOOD).for_each(|step| cx.progress(cx.state().report(step)));
            Ok("flooded")
        })
}
