//! Runs each background job on a thread of its own, and keeps idle threads a moment for the next.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

const KEEP_IDLE: Duration = Duration::from_secs(2);

type Job = Box<dyn FnOnce() + Send>;

struct Idle {
    threads: usize,
    /// Never more than there are idle threads, so no job waits for another.
    jobs: VecDeque<Job>,
}

static IDLE: Mutex<Idle> = Mutex::new(Idle { threads: 0, jobs: VecDeque::new() });
static HAS_JOB: Condvar = Condvar::new();

/// If the system has no thread to give, the job is dropped.
pub(crate) fn run(job: impl FnOnce() + Send + 'static) {
    let mut idle = lock();
    if idle.jobs.len() < idle.threads {
        idle.jobs.push_back(Box::new(job));
        drop(idle);
        return HAS_JOB.notify_one();
    }
    drop(idle);
    let spawned = std::thread::Builder::new().name("mcp-sansio".into()).spawn(move || {
        job();
        std::iter::from_fn(next_job).for_each(|job| job());
    });
    if let Err(error) = spawned {
        tracing::warn!(%error, "a job is dropped, since there is no thread for it");
    }
}

fn next_job() -> Option<Job> {
    let mut idle = lock();
    idle.threads += 1;
    let waited = HAS_JOB.wait_timeout_while(idle, KEEP_IDLE, |idle| idle.jobs.is_empty());
    let (mut idle, _) = waited.unwrap_or_else(PoisonError::into_inner);
    idle.threads -= 1;
    idle.jobs.pop_front()
}

fn lock() -> MutexGuard<'static, Idle> {
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}
