//! Runs tasks on one thread, in an order that the seed decides, on a clock that jumps when all are waiting.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use chacha20::ChaCha12Rng;
use chacha20::rand_core::{Rng, SeedableRng};

use crate::host::BoxFuture;
use crate::sync::lock;
use crate::time::{Instant, Now};

/// When the clock starts, since the Unix epoch.
const START: Duration = Duration::from_secs(1_800_000_000);

#[derive(Clone)]
pub(super) struct Executor(Arc<Mutex<State>>);

struct State {
    now: Instant,
    rng: ChaCha12Rng,
    last_id: u64,
    tasks: BTreeMap<u64, Task>,
    ready: Vec<u64>,
    timers: BTreeMap<(Instant, u64), Option<Waker>>,
}

struct Task {
    /// `None` while it is being polled, and for one that `block_on` polls itself.
    future: Option<BoxFuture<()>>,
    waker: Waker,
    is_woken: bool,
}

struct Wakeup(Weak<Mutex<State>>, u64);

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        let Some(state) = self.0.upgrade() else { return };
        let State { tasks, ready, .. } = &mut *lock(&state);
        if let Some(task) = tasks.get_mut(&self.1)
            && !std::mem::replace(&mut task.is_woken, true)
            && task.future.is_some()
        {
            ready.push(self.1);
        }
    }
}

impl Executor {
    pub(super) fn new(seed: u64) -> Self {
        let (now, last_id, tasks, ready, timers) = Default::default();
        Self(Arc::new(Mutex::new(State {
            now,
            rng: ChaCha12Rng::seed_from_u64(seed),
            last_id,
            tasks,
            ready,
            timers,
        })))
    }

    pub(super) fn now(&self) -> Now {
        Now { monotonic: Instant::ORIGIN, wall: START } + (lock(&self.0).now - Instant::ORIGIN)
    }

    pub(super) fn random(&self) -> u64 {
        lock(&self.0).rng.next_u64()
    }

    /// How many tasks and timers there are.
    pub(super) fn load(&self) -> usize {
        let state = lock(&self.0);
        state.tasks.len() + state.timers.len()
    }

    pub(super) fn spawn(&self, future: Option<BoxFuture<()>>) -> (u64, Waker) {
        let mut state = lock(&self.0);
        state.last_id += 1;
        let id = state.last_id;
        let waker = Waker::from(Arc::new(Wakeup(Arc::downgrade(&self.0), id)));
        state.ready.extend(future.as_ref().map(|_| id));
        state.tasks.insert(id, Task { future, waker: waker.clone(), is_woken: true });
        (id, waker)
    }

    pub(super) fn sleep_until(&self, at: Instant) -> Sleep {
        let mut state = lock(&self.0);
        state.last_id += 1;
        let key = (at, state.last_id);
        state.timers.insert(key, None);
        Sleep { executor: self.clone(), key }
    }

    /// It may be called from within a task, which then stands still until this returns.
    pub(super) fn block_on<T>(&self, mut future: Pin<&mut dyn Future<Output = T>>) -> T {
        let (id, waker) = self.spawn(None);
        loop {
            let is_woken =
                lock(&self.0).tasks.get_mut(&id).is_some_and(|task| std::mem::take(&mut task.is_woken));
            if is_woken && let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                lock(&self.0).tasks.remove(&id);
                return output;
            }
            let is_woken = || lock(&self.0).tasks[&id].is_woken;
            assert!(
                self.run_one() || is_woken() || self.jump(),
                "the future waits for something that will never happen"
            );
        }
    }

    /// Drops every task, since each may keep the executor alive.
    pub(super) fn clear(&self) {
        // A task's timers take the lock as they are dropped, so it must be free by then.
        let take = || std::mem::take(&mut lock(&self.0).tasks);
        while !take().is_empty() {}
    }

    fn run_one(&self) -> bool {
        let mut state = lock(&self.0);
        let Some(index) = state.rng.next_u64().checked_rem(state.ready.len() as u64) else { return false };
        let id = state.ready.swap_remove(index as usize);
        let Some(Task { future: slot @ Some(_), waker, is_woken }) = state.tasks.get_mut(&id) else {
            return true;
        };
        let (mut future, waker) = (slot.take().expect("it has just been matched"), waker.clone());
        *is_woken = false;
        drop(state);
        let is_done = future.as_mut().poll(&mut Context::from_waker(&waker)).is_ready();
        let mut state = lock(&self.0);
        let State { tasks, ready, .. } = &mut *state;
        match tasks.get_mut(&id) {
            Some(task) if !is_done => {
                ready.extend(task.is_woken.then_some(id));
                task.future = Some(future);
            }
            _ => {
                tasks.remove(&id);
                // What it holds may wake others as it goes.
                drop(state);
            }
        }
        true
    }

    fn jump(&self) -> bool {
        let mut state = lock(&self.0);
        let Some(((at, _), waker)) = state.timers.pop_first() else { return false };
        state.now = state.now.max(at);
        drop(state);
        waker.into_iter().for_each(Waker::wake);
        true
    }
}

pub(super) struct Sleep {
    executor: Executor,
    key: (Instant, u64),
}

impl Future for Sleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut state = lock(&self.executor.0);
        if self.key.0 <= state.now {
            return Poll::Ready(());
        }
        state.timers.insert(self.key, Some(cx.waker().clone()));
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        lock(&self.executor.0).timers.remove(&self.key);
    }
}
