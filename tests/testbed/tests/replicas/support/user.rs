//! Uses a store as an exchange does.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};
use std::task::Waker;
use std::time::{Duration, Instant};

use mcp_sansio::time;
use mcp_sansio_blocking::Generation;
use mcp_sansio_blocking::store::{
    Address, Answer, Inbox, Push, Session, SessionId, Store, StoreOp, StoreReply,
};

use super::wait_until;

pub(crate) fn record() -> Session {
    Session {
        principal: None,
        generation: Generation::Legacy,
        version: None,
        capabilities: None,
        topics: Default::default(),
        log_level: None,
        is_congested: false,
        stream: u64::MAX,
    }
}

pub(crate) struct User {
    store: Arc<dyn Store>,
    inbox: Inbox,
    pushes: VecDeque<Push>,
}

impl User {
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        Self { store, inbox: Inbox::default(), pushes: VecDeque::new() }
    }

    pub(crate) fn another(&self) -> Self {
        Self::new(Arc::clone(&self.store))
    }

    pub(crate) fn ask(&self, op: StoreOp) -> StoreReply {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        let now = time::Now { monotonic: time::Instant::ORIGIN + START.elapsed(), wall: Duration::ZERO };
        match self.store.execute(op, &self.inbox, now) {
            Answer::Now(reply) => reply,
            Answer::Later(reply) => {
                tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(reply)
            }
        }
    }

    #[track_caller]
    pub(crate) fn done(&self, op: StoreOp) {
        assert_eq!(self.ask(op), StoreReply::Done);
    }

    #[track_caller]
    pub(crate) fn create(&self, id: u128, holder: &str) -> SessionId {
        self.done(StoreOp::Create { session: SessionId(id), record: record(), holder: holder.into() });
        SessionId(id)
    }

    pub(crate) fn join(&self, session: SessionId, addresses: &[Address]) -> StoreReply {
        self.ask(StoreOp::Join {
            session,
            principal: None,
            generation: Generation::Legacy,
            addresses: addresses.into(),
        })
    }

    pub(crate) fn finds(&self, session: SessionId) -> bool {
        let reply = self.join(session, &[]);
        assert_ne!(reply, StoreReply::Unavailable);
        reply != StoreReply::NotFound
    }

    pub(crate) fn subscribe(&self, session: SessionId, address: Address) -> StoreReply {
        self.ask(StoreOp::Subscribe { session, address })
    }

    #[track_caller]
    pub(crate) fn next(&mut self) -> Push {
        wait_until(|| {
            self.pushes.extend(self.inbox.take(Waker::noop()));
            !self.pushes.is_empty()
        });
        self.pushes.pop_front().unwrap()
    }
}
