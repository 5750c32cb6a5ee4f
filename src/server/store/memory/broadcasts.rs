//! Changes for every listener. One log serves all sessions, so an absent listener costs nothing.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use crate::protocol::Change;
use crate::server::store::{Inbox, Push, StoreReply};
use crate::time::Instant;

/// How many broadcasts a resumed stream can catch up on.
const MAX_KEPT: usize = 4096;

#[derive(Default)]
pub(super) struct Broadcasts {
    last_seq: u64,
    /// The latest ones, ending with `last_seq`.
    kept: VecDeque<(Change, Instant)>,
    listeners: BTreeMap<u64, Inbox>,
}

impl Broadcasts {
    pub(super) fn send(&mut self, change: Change, now: Instant) -> StoreReply {
        self.last_seq += 1;
        self.kept.push_back((change.clone(), now));
        if self.kept.len() > MAX_KEPT {
            self.kept.pop_front();
        }
        self.listeners
            .values()
            .for_each(|inbox| inbox.push(Push::Change { seq: self.last_seq, change: change.clone() }));
        StoreReply::Done
    }

    pub(super) fn listen(
        &mut self,
        after: Option<u64>,
        inbox: &Inbox,
        now: Instant,
        life: Duration,
    ) -> StoreReply {
        while self.kept.pop_front_if(|(_, at)| *at + life <= now).is_some() {}
        let after = after.unwrap_or(self.last_seq);
        let count = self.last_seq.checked_sub(after).and_then(|count| usize::try_from(count).ok());
        let Some(first) = count.and_then(|count| self.kept.len().checked_sub(count)) else {
            return StoreReply::NoSuchEvent;
        };
        self.listeners.insert(inbox.id(), inbox.clone());
        StoreReply::Changes {
            after,
            missed: self.kept.range(first..).map(|(change, _)| change.clone()).collect(),
        }
    }

    pub(super) fn unlisten(&mut self, inbox: &Inbox) -> StoreReply {
        self.listeners.remove(&inbox.id());
        StoreReply::Done
    }

    pub(super) fn listeners(&self) -> usize {
        self.listeners.len()
    }
}
