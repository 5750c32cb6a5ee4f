//! What a reader has yet to take. A slow reader loses the oldest, and so never holds up the others.

use std::collections::VecDeque;

use super::Update;
use crate::jsonrpc::Notification;
use crate::model::Progress;
use crate::protocol::Change;

pub(super) struct Backlog<T> {
    items: VecDeque<T>,
    size: usize,
    /// How many were dropped since the reader last asked.
    pub missed: u64,
}

pub(super) trait Weigh {
    fn payload_size(&self) -> usize;
}

impl Weigh for Notification {
    fn payload_size(&self) -> usize {
        self.method.len() + self.params.as_json().as_bytes().len()
    }
}

impl Weigh for Update {
    fn payload_size(&self) -> usize {
        if let Self::Changed(Change::Resource(uri)) = self { uri.len() } else { 0 }
    }
}

impl Weigh for Progress {
    fn payload_size(&self) -> usize {
        let extra =
            self.extra.iter().map(|(key, value)| size_of::<Self>() + key.len() + value.as_bytes().len());
        self.message.as_ref().map_or(0, String::len) + extra.sum::<usize>()
    }
}

impl<T> Default for Backlog<T> {
    fn default() -> Self {
        Self { items: VecDeque::new(), size: 0, missed: 0 }
    }
}

impl<T: Weigh> Backlog<T> {
    pub(super) fn push(&mut self, item: T, max_size: usize) {
        self.size += size_of::<T>() + item.payload_size();
        self.items.push_back(item);
        while self.size > max_size && self.items.len() > 1 {
            self.pop();
            self.missed += 1;
        }
    }

    pub(super) fn pop(&mut self) -> Option<T> {
        self.items.pop_front().inspect(|item| self.size -= size_of::<T>() + item.payload_size())
    }
}
