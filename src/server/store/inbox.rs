use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::task::Waker;

use super::Push;
use crate::sync::lock;

/// A broadcast waits for nobody. A host that has not looked for this many has fallen too far behind.
const MAX_CHANGES: usize = 32_768;

/// Where a store puts its pushes for one exchange. Its clones are the same inbox.
#[derive(Clone, Debug)]
pub struct Inbox {
    id: u64,
    queue: Arc<Mutex<Queue>>,
}

#[derive(Debug, Default)]
struct Queue {
    pushes: VecDeque<Push>,
    changes: usize,
    waker: Option<Waker>,
}

impl Default for Inbox {
    fn default() -> Self {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        Self { id: LAST_ID.fetch_add(1, Ordering::Relaxed), queue: Arc::default() }
    }
}

impl Inbox {
    /// A number that no other inbox in the process has.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Adds a push, and wakes whoever last looked.
    pub fn push(&self, mut push: Push) {
        let mut queue = lock(&self.queue);
        if let Push::Change { .. } = push {
            queue.changes += 1;
            match queue.changes {
                ..MAX_CHANGES => {}
                MAX_CHANGES => push = Push::Lagged,
                _ => return,
            }
        }
        queue.pushes.push_back(push);
        let waker = queue.waker.take();
        drop(queue);
        waker.into_iter().for_each(Waker::wake);
    }

    /// Takes all that has come. `waker` is woken by the next push; a host that needs no waking passes
    /// [`Waker::noop`].
    pub fn take(&self, waker: &Waker) -> VecDeque<Push> {
        let mut queue = lock(&self.queue);
        if !queue.waker.as_ref().is_some_and(|known| known.will_wake(waker)) {
            queue.waker = Some(waker.clone());
        }
        queue.changes = 0;
        std::mem::take(&mut queue.pushes)
    }
}
