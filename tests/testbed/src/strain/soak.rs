//! Mixed calls over connections that are cut: none is lost or crossed, and neither end grows.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use mcp_sansio_blocking::Generation::{HttpSse, Legacy, Modern};
use mcp_sansio_blocking::{Cancel, ErrorKind, Options, Outcome, json};

use super::caller::{Caller, RUNTIME};
use super::process::{Process, Server, Usage};
use super::proxy::Proxy;
use super::{MIB, below, ensure, median, wait_until};
use crate::Failure;

/// What the calls of one client have come to.
#[derive(Default)]
struct Book {
    answered: BTreeMap<&'static str, u64>,
    not_run: u64,
    unknown: u64,
    /// The waits of which the client has said whether they ran.
    waits: Vec<(u64, bool)>,
}

struct User {
    name: String,
    caller: Caller,
    book: Mutex<Book>,
    updates: AtomicU64,
}

const KINDS: [&str; 6] = ["small", "large", "progress", "wait", "cancel", "announce"];

pub(super) fn run(adapter: &str, seconds: u64) -> Result<(), Failure> {
    ensure(seconds >= 60, "a trend takes 60 s or more")?;
    let server = Server::start(adapter)?;
    let (idle, proxy) = (server.process().usage()?, Proxy::start(server.address)?);
    let (mut users, mut threads) = (Vec::new(), Vec::new());
    for client in ["tokio", "blocking"] {
        for generation in [Modern, Legacy, HttpSse] {
            let (name, caller) =
                (format!("{client} {generation}"), Caller::new(client, proxy.address, generation)?);
            let user = Arc::new(User { name, caller, book: Mutex::default(), updates: 0.into() });
            let (mut updates, listener) = (user.caller.subscribe()?, Arc::clone(&user));
            threads.push(thread::spawn(move || {
                updates.try_for_each(|update| update.map(|_| _ = listener.updates.fetch_add(1, Relaxed)))
            }));
            users.push(user);
        }
    }

    proxy.is_cutting.store(true, Relaxed);
    let samples = storm(&users, [server.process(), Process::this()], seconds)?;
    proxy.is_cutting.store(false, Relaxed);
    println!("{} connections were cut", proxy.cuts.load(Relaxed));

    let (direct, mut not_run) = (Caller::modern(server.address)?, 0);
    for user in &users {
        not_run += user.settle(&direct).map_err(|fault| format!("{}: {fault}", user.name))?;
    }
    ensure(not_run > 0, "no wait was reported as not run, so that report went unchecked")?;
    direct.close();
    for thread in threads {
        thread.join().expect("a listener panicked")?;
    }
    server.wait_for_release(idle)?;
    let [of_server, of_clients] = samples;
    is_flat("the server", &of_server).and(is_flat("the clients and the proxy", &of_clients))
}

/// Gives what the processes used, second by second.
fn storm(users: &[Arc<User>], processes: [Process; 2], seconds: u64) -> Result<[Vec<Usage>; 2], Failure> {
    let is_over = AtomicBool::new(false);
    let work = |user: &User| {
        while !is_over.load(Relaxed) {
            user.call().map_err(|fault| format!("{}: {fault}", user.name))?;
            thread::sleep(Duration::from_millis(below(300)));
        }
        Ok::<_, Failure>(())
    };
    thread::scope(|scope| {
        // Two for each client, so that its answers can be crossed.
        let workers: Vec<_> = users.iter().chain(users).map(|user| scope.spawn(|| work(user))).collect();
        let mut samples = [Vec::new(), Vec::new()];
        let sampled =
            (0..seconds).take_while(|_| !workers.iter().any(|it| it.is_finished())).try_for_each(|_| {
                thread::sleep(Duration::from_secs(1));
                samples
                    .iter_mut()
                    .zip(processes)
                    .try_for_each(|(all, it)| it.usage().map(|now| all.push(now)))
            });
        is_over.store(true, Relaxed);
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))?;
        sampled.map(|()| samples)
    })
}

impl User {
    fn call(&self) -> Result<(), Failure> {
        let (id, reports) = (below(u64::MAX), Arc::<Mutex<Vec<f64>>>::default());
        let (mut expected, mut options, mut steps) = (id.to_string(), Options::new(), 0);
        let (kind, tool, arguments) = match below(40) {
            0 => {
                expected = expected.repeat((3_000 << below(6)) + below(3_000) as usize);
                ("large", "echo", json!({ "message": expected }))
            }
            1..3 => {
                expected = "ok".into();
                ("announce", "announce", json!({}))
            }
            3..9 => {
                steps = 1 + below(8);
                let reports = Arc::clone(&reports);
                options = options.on_progress(move |it| reports.lock().expect("no panic").push(it.progress));
                expected = steps.to_string();
                ("progress", "count", json!({ "to": steps, "ms": below(20) }))
            }
            9..13 => {
                let cancel = Cancel::new();
                options = options.cancel_by(&cancel);
                RUNTIME.spawn(async move {
                    tokio::time::sleep(Duration::from_millis(below(3) * below(30))).await;
                    cancel.cancel();
                });
                ("cancel", "wait", json!({ "message": expected, "ms": below(60) }))
            }
            // A wait of no time can finish before the server learns of a cut.
            13..25 => ("wait", "wait", json!({ "message": expected, "ms": below(2) * below(40) })),
            _ => ("small", "echo", json!({ "message": expected })),
        };
        let ended = self.caller.call(tool, arguments, options);

        let (reports, mut book) = (reports.lock().expect("no panic"), self.book.lock().expect("no panic"));
        let count = if ended.is_ok() { steps } else { steps.min(reports.len() as u64) };
        let is_whole = reports.iter().copied().eq((1..=count).map(|step| step as f64));
        ensure(is_whole, format!("a count to {steps} reported {reports:?}"))?;
        let has_run = match ended {
            Ok(text) => {
                ensure(text == expected, format!("a {kind} call got {text:.80} for {expected:.80}"))?;
                *book.answered.entry(kind).or_default() += 1;
                true
            }
            Err(error) => {
                // The proxy closes what it cuts, so a call that times out has been lost.
                let is_explained = match error.kind() {
                    ErrorKind::Timeout(_) | ErrorKind::BadResult { .. } | ErrorKind::Closed => false,
                    ErrorKind::Cancelled => kind == "cancel",
                    _ => error.outcome() != Outcome::Answered,
                };
                ensure(is_explained, format!("no cut explains how a {kind} call failed: {error}"))?;
                if error.outcome() != Outcome::NotRun {
                    book.unknown += 1;
                    return Ok(());
                }
                book.not_run += 1;
                false
            }
        };
        book.waits.extend((tool == "wait").then_some((id, has_run)));
        Ok(())
    }

    /// Holds the book against the server's, and closes the client. Gives how many waits have not run.
    fn settle(&self, direct: &Caller) -> Result<usize, Failure> {
        let Book { answered, not_run, unknown, waits } = &*self.book.lock().expect("no panic");
        let (total, heard) = (answered.values().sum::<u64>(), self.updates.load(Relaxed));
        println!("{}: {total} answered, {not_run} not run, {unknown} unknown, {heard} updates", self.name);
        ensure(
            KINDS.iter().all(|kind| answered.contains_key(kind)),
            format!("only {answered:?} got answers"),
        )?;
        ensure(total > not_run + unknown, "most calls failed")?;
        for (id, has_run) in waits {
            let finished = direct.call("finished", json!({ "message": id.to_string() }), Options::new())?;
            ensure(finished == has_run.to_string(), format!("told {has_run}, but `finished` is {finished}"))?;
        }
        // An update that was on its way must not pass for this one.
        for _ in 0..2 {
            let heard = self.updates.load(Relaxed);
            direct.announce()?;
            wait_until("the listener hears of a change", || Ok(self.updates.load(Relaxed) > heard))?;
        }
        self.caller.echo()?;
        self.caller.close();
        Ok(waits.iter().filter(|(_, has_run)| !has_run).count())
    }
}

/// The first third is the warm-up. Medians leave out the bursts, after which an allocator keeps memory a while.
fn is_flat(who: &str, samples: &[Usage]) -> Result<(), Failure> {
    let [warming, earlier, later] = [0, 1, 2].map(|third| {
        let part = &samples[third * samples.len() / 3..(third + 1) * samples.len() / 3];
        let typical = |of: fn(&Usage) -> u64| median(part.iter().map(of));
        Usage {
            memory: typical(|it| it.memory),
            threads: typical(|it| it.threads),
            descriptors: typical(|it| it.descriptors),
        }
    });
    println!("{who}: {warming}; then {earlier}; then {later}");
    let is_flat = later.memory <= earlier.memory + earlier.memory / 4 + 4 * MIB
        && later.threads <= earlier.threads + 8
        && later.descriptors <= earlier.descriptors + 16;
    ensure(is_flat, format!("what {who} used has grown"))
}
