//! A store that acts at once and replies later, as one across a network would.

use std::sync::Arc;
use std::time::Duration;

use mcp_sansio_blocking::store::{Answer, Inbox, MemoryStore, Store, StoreOp};
use mcp_sansio_blocking::{Now, ServerConfig};

use super::runtime;

pub(crate) struct Late {
    pub memory: MemoryStore,
    lag: fn(&StoreOp) -> Duration,
}

impl Late {
    pub(crate) fn config(lag: fn(&StoreOp) -> Duration) -> (ServerConfig, Arc<Self>) {
        let mut config = ServerConfig::new();
        let store = Arc::new(Self { memory: MemoryStore::new(config.limits), lag });
        config.store = Some(store.clone());
        (config, store)
    }
}

impl Store for Late {
    fn execute(&self, op: StoreOp, inbox: &Inbox, now: Now) -> Answer {
        let (lag, reply) = ((self.lag)(&op), self.memory.answer(op, inbox, now));
        let later = runtime().spawn(async move {
            tokio::time::sleep(lag).await;
            reply
        });
        Answer::Later(Box::pin(async { later.await.unwrap() }))
    }
}
