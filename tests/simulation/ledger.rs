//! What has happened in one run, as an observer who sees both ends knows it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use mcp_sansio::host::Host;
use mcp_sansio::testing::World;

pub(crate) type Tally = BTreeMap<&'static str, u64>;

pub(crate) const EXPECTED: [&str; 16] = [
    "a call succeeds",
    "a call fails, and has not run",
    "a call fails, and may have run",
    "a call times out",
    "a call is cancelled",
    "a call is dropped",
    "a client closes early",
    "a question is answered",
    "a stream is resumed",
    "a session is lost",
    "a server restarts",
    "a token is refreshed",
    "the store refuses",
    "a subscription is told that it may have missed something",
    "an intruder is turned away",
    "a client changes its generation",
];

#[derive(Clone)]
pub(crate) struct Ledger {
    pub world: World,
    tells_story: bool,
    book: Arc<Mutex<Book>>,
}

#[derive(Default)]
pub(crate) struct Book {
    pub tally: Tally,
    /// Handlers and tasks keep their panics to themselves, so a broken guarantee is written down.
    pub faults: Vec<String>,
    /// Each call whose tool has run, and whether it then had all its input.
    pub runs: BTreeSet<(u64, bool)>,
    pub said_not_run: Vec<u64>,
    pub open_calls: BTreeSet<u64>,
    pub running_handlers: usize,
    pub last_change: Duration,
    /// The server takes no modern request.
    pub is_old: bool,
    /// The latest session of each principal.
    pub sessions: BTreeMap<String, String>,
}

impl Ledger {
    pub(crate) fn new(world: World, tells_story: bool) -> Self {
        Self { world, tells_story, book: Arc::default() }
    }

    pub(crate) fn book(&self) -> MutexGuard<'_, Book> {
        self.book.lock().unwrap()
    }

    pub(crate) fn tell(&self, story: impl FnOnce() -> String) {
        if self.tells_story {
            println!("{:>12.6} {}", self.world.elapsed().as_secs_f64(), story());
        }
    }

    pub(crate) fn count(&self, what: &'static str) {
        self.tell(|| what.to_owned());
        *self.book().tally.entry(what).or_default() += 1;
    }

    pub(crate) fn check(&self, holds: bool, fault: impl FnOnce() -> String) {
        if !holds {
            let fault = format!("at {:?}: {}", self.world.elapsed(), fault());
            self.tell(|| format!("FAULT {fault}"));
            self.book().faults.push(fault);
        }
    }

    pub(crate) fn below(&self, bound: u64) -> u64 {
        self.world.random() % bound
    }

    pub(crate) fn one_in(&self, count: u64) -> bool {
        self.below(count) == 0
    }

    pub(crate) fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    pub(crate) async fn pause(&self, most_ms: u64) {
        self.world.sleep(Duration::from_millis(self.below(most_ms + 1))).await;
    }

    pub(crate) fn spawn<F: Future<Output = ()> + Send + 'static>(&self, task: impl FnOnce(Self) -> F) {
        self.world.spawn(Box::pin(task(self.clone())));
    }
}

/// Runs a function when it is dropped.
pub(crate) struct Finally<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        self.0();
    }
}
