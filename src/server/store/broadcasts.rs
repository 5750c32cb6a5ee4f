//! Changes for every listener. One log serves all sessions, so an absent listener costs nothing.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::{Inbox, Push, StoreReply};
use crate::protocol::Change;
use crate::time::Instant;

/// How many broadcasts a resumed stream can catch up on.
const MAX_KEPT: usize = 4096;

/// The listeners in this process and the latest broadcasts, for a [`Store`](super::Store) to keep.
#[derive(Debug, Default)]
pub struct Broadcasts {
    last_seq: u64,
    /// The latest ones, ending with `last_seq`.
    kept: VecDeque<(Change, Instant)>,
    listeners: BTreeMap<u64, Inbox>,
}

impl Broadcasts {
    /// The number of the last broadcast.
    pub fn last_seq(&self) -> u64 {
        self.last_seq
    }

    /// Tells every listener that something may have been missed, and goes on counting from `last_seq`.
    pub fn interrupt(&mut self, last_seq: u64) {
        self.listeners.values().for_each(|inbox| inbox.push(Push::Lagged));
        *self = Self { last_seq, ..Self::default() };
    }

    /// Does [`StoreOp::Broadcast`](super::StoreOp::Broadcast).
    pub fn send(&mut self, change: Change, now: Instant) -> StoreReply {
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

    /// Does [`StoreOp::Listen`](super::StoreOp::Listen). What is older than `life` cannot be caught up on.
    pub fn listen(&mut self, after: Option<u64>, inbox: &Inbox, now: Instant, life: Duration) -> StoreReply {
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

    /// Does [`StoreOp::Unlisten`](super::StoreOp::Unlisten).
    pub fn unlisten(&mut self, inbox: &Inbox) -> StoreReply {
        self.listeners.remove(&inbox.id());
        StoreReply::Done
    }

    pub(super) fn listeners(&self) -> usize {
        self.listeners.len()
    }
}
