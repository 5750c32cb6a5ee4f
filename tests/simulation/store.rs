//! The store in memory, made slow, and down for a while.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use mcp_sansio::host::Host;
use mcp_sansio::server::ServerLimits;
use mcp_sansio::server::store::{Answer, Inbox, MemoryStore, Store, StoreOp, StoreReply};
use mcp_sansio::time::Now;

use crate::ledger::Ledger;

pub(crate) struct Flaky {
    pub memory: Arc<MemoryStore>,
    pub is_down: AtomicBool,
    pub max_lag_ms: AtomicU64,
    ledger: Ledger,
}

impl Flaky {
    pub(crate) fn new(ledger: &Ledger, limits: ServerLimits) -> Arc<Self> {
        let (is_down, max_lag_ms) = Default::default();
        Arc::new(Self {
            memory: Arc::new(MemoryStore::new(limits)),
            is_down,
            max_lag_ms,
            ledger: ledger.clone(),
        })
    }
}

impl Store for Flaky {
    fn execute(&self, op: StoreOp, inbox: &Inbox, now: Now) -> Answer {
        // A store must clean up after those who leave, and deliver what it has taken or close their streams.
        let may_fail = !matches!(
            op,
            StoreOp::Leave { .. }
                | StoreOp::Unlisten
                | StoreOp::End { .. }
                | StoreOp::Send { .. }
                | StoreOp::Broadcast(_)
        );
        let reply = if may_fail && self.is_down.load(Ordering::Relaxed) {
            self.ledger.count("the store refuses");
            StoreReply::Unavailable
        } else {
            self.memory.answer(op, inbox, now)
        };
        match self.max_lag_ms.load(Ordering::Relaxed) {
            0 => Answer::Now(reply),
            most => {
                let lag = self.ledger.world.sleep(std::time::Duration::from_millis(self.ledger.below(most)));
                Answer::Later(Box::pin(async move {
                    lag.await;
                    reply
                }))
            }
        }
    }
}
