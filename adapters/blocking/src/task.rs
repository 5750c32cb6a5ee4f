//! Background tasks, each on a thread, and the blocking jobs that they start.
//!
//! Handing a handler to another thread and its result back would cost more than the rest of a small call. So
//! a task's thread runs the job itself, and sets the task aside meanwhile. If the job takes more than a moment,
//! a lookout gives the task to another thread, where it goes on sending progress and watching for a disconnect.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use mcp_sansio::host::BoxFuture;

use crate::park::{Parker, forget};
use crate::threads;

/// A task waits between one and two of these for its thread.
const MOMENT: Duration = Duration::from_millis(2);

type Job = Box<dyn FnOnce() + Send>;

struct Task {
    future: BoxFuture<()>,
    parker: Parker,
}

/// Whether the thread can take a job after this turn.
#[derive(Default)]
enum Hands {
    #[default]
    Unavailable,
    Free,
    Holding(Job),
}

thread_local!(static HANDS: Cell<Hands> = const { Cell::new(Hands::Unavailable) });

struct Aside {
    tasks: BTreeMap<u64, Task>,
    next_ticket: u64,
    has_lookout: bool,
}

static ASIDE: Mutex<Aside> = Mutex::new(Aside { tasks: BTreeMap::new(), next_ticket: 0, has_lookout: false });

pub(crate) fn spawn(future: BoxFuture<()>) {
    threads::run(|| match Parker::new() {
        Ok(parker) => run(Task { future, parker }),
        Err(error) => tracing::warn!(%error, "a task is dropped, since there is no file descriptor for it"),
    });
}

pub(crate) fn spawn_blocking(job: Job) {
    match HANDS.take() {
        Hands::Free => HANDS.set(Hands::Holding(job)),
        busy => {
            HANDS.set(busy);
            threads::run(job);
        }
    }
}

/// Whether a job waits for this thread's turn to end.
pub(crate) fn holds_job() -> bool {
    let hands = HANDS.take();
    let is_holding = matches!(hands, Hands::Holding(_));
    HANDS.set(hands);
    is_holding
}

fn run(mut task: Task) {
    loop {
        HANDS.set(Hands::Free);
        let is_done = task.parker.turn(task.future.as_mut()).is_ready();
        match (HANDS.take(), is_done) {
            (Hands::Holding(job), true) => {
                forget();
                drop(task);
                return job();
            }
            (Hands::Holding(job), false) => {
                forget();
                let ticket = set_aside(task);
                job();
                let Some(still_ours) = aside().tasks.remove(&ticket) else { return };
                task = still_ours;
            }
            (_, true) => return forget(),
            (_, false) => task.parker.park(),
        }
    }
}

fn set_aside(task: Task) -> u64 {
    let mut state = aside();
    let ticket = state.next_ticket;
    state.next_ticket += 1;
    state.tasks.insert(ticket, task);
    if !std::mem::replace(&mut state.has_lookout, true) {
        drop(state);
        let lookout = Lookout { is_dismissed: false };
        threads::run(move || lookout.run(ticket + 1));
    }
    ticket
}

struct Lookout {
    is_dismissed: bool,
}

impl Lookout {
    /// Works for as long as tasks keep being set aside. Those with tickets before `seen` were there a moment ago.
    fn run(mut self, mut seen: u64) {
        while !self.is_dismissed {
            std::thread::sleep(MOMENT);
            let mut state = aside();
            let newer = state.tasks.split_off(&seen);
            let overdue = std::mem::replace(&mut state.tasks, newer);
            self.is_dismissed = std::mem::replace(&mut seen, state.next_ticket) == seen;
            state.has_lookout = !self.is_dismissed;
            drop(state);
            overdue.into_values().for_each(|task| threads::run(move || run(task)));
        }
    }
}

/// There was no thread for it, so the next task that is set aside tries again.
impl Drop for Lookout {
    fn drop(&mut self) {
        if !self.is_dismissed {
            aside().has_lookout = false;
        }
    }
}

fn aside() -> MutexGuard<'static, Aside> {
    ASIDE.lock().unwrap_or_else(PoisonError::into_inner)
}
