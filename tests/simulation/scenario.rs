//! One run: a storm, the calm after it, and the close.

use std::future::poll_fn;
use std::sync::atomic::Ordering;
use std::task::Poll;
use std::time::Duration;

use mcp_sansio::client::Outcome;
use mcp_sansio::driver::Options;
use mcp_sansio::host::Host;
use mcp_sansio::testing::{Conditions, Simulation};

use crate::caller::Caller;
use crate::front::intrude;
use crate::issuer::Issuer;
use crate::ledger::{Ledger, Tally};
use crate::servers::{Servers, Work};

/// Longer than any wait of the client's or the server's, apart from a session's life and a round of input.
const LONG: Duration = Duration::from_secs(200);

/// Panics if a guarantee is broken. Otherwise it gives the trace, and what has come up.
pub(crate) fn run(seed: u64, tells_story: bool) -> (u64, Tally) {
    let simulation = Simulation::new(seed);
    let ledger = Ledger::new(simulation.clone(), tells_story);
    let issuer = Issuer::new(&ledger);
    let mut issuing = Box::pin(issuer.clone().serve(simulation.listen(81).unwrap()));
    let mut story = Box::pin(async {
        let mut servers = Servers::start(&ledger, &issuer);
        let callers =
            (0..=ledger.below(3)).map(|number| Caller::new(&ledger, format!("user{number}"))).collect();
        let (open, closed) = storm(&ledger, &mut servers, callers).await;
        // An HTTP+SSE stream ends with its token, and takes its calls with it.
        issuer.life.store(3600, Ordering::Relaxed);
        calm(&ledger, &servers, &open).await;
        close(&ledger, servers, [open, closed].concat()).await;
    });
    simulation.run(poll_fn(|cx| {
        if issuing.as_mut().poll(cx).is_ready() { Poll::Ready(()) } else { story.as_mut().poll(cx) }
    }));
    drop((story, issuing));
    simulation.run(simulation.sleep(LONG));
    ledger.check(simulation.leftovers() == 0, || {
        format!("{} tasks, timers or sockets are left", simulation.leftovers())
    });
    let book = ledger.book();
    let lie = book.said_not_run.iter().find(|&&id| book.runs.contains(&(id, true)));
    assert!(lie.is_none(), "call {lie:?} has run, and its caller was told that it had not");
    assert!(book.faults.is_empty(), "{:#?}", book.faults);
    (simulation.trace(), book.tally.clone())
}

fn weather(ledger: &Ledger) -> Conditions {
    let mut conditions = Conditions::default();
    conditions.max_piece = ledger.pick(&[40, 400, 4_000, usize::MAX]);
    conditions.max_delay = Duration::from_millis(ledger.pick(&[0, 5, 300]));
    conditions.window = ledger.pick(&[2 << 10, 256 << 10]);
    conditions.break_one_in = ledger.pick(&[0, 8, 30, 200]);
    conditions.stall_one_in = ledger.pick(&[0, 10, 100]);
    conditions.max_stall = Duration::from_secs(ledger.pick(&[1, 12]));
    conditions
}

fn work(ledger: &Ledger, id: u64) -> Work {
    let size = if ledger.one_in(30) { 40_000 } else { ledger.pick(&[0, 0, 600]) };
    Work {
        id,
        steps: ledger.pick(&[0, 0, 1, 6]),
        pause_ms: ledger.pick(&[0, 40, 1_500]),
        size,
        asks: ledger.one_in(4),
    }
}

/// Gives the callers that are still open, and those that have closed.
async fn storm(
    ledger: &Ledger,
    servers: &mut Servers,
    mut callers: Vec<Caller>,
) -> (Vec<Caller>, Vec<Caller>) {
    let (mut closed, pace) = (Vec::new(), ledger.pick(&[30, 1_500]));
    for caller in callers.iter().filter(|_| ledger.one_in(2)) {
        ledger.spawn(|_| caller.clone().watch());
    }
    for step in 0..40 {
        let index = ledger.below(callers.len() as u64) as usize;
        let caller = callers[index].clone();
        match ledger.below(40) {
            0..2 => servers.restart().await,
            2..7 => ledger.world.set_conditions(weather(ledger)),
            7..9 => servers.store().is_down.store(ledger.one_in(3), Ordering::Relaxed),
            9 => servers.store().max_lag_ms.store(ledger.pick(&[0, 10, 1_000]), Ordering::Relaxed),
            10..13 => servers.announce(),
            13 => ledger.spawn(intrude),
            14 => ledger.spawn(async move |_| caller.note_generation().await),
            15 if callers.len() > 1 => {
                ledger.count("a client closes early");
                closed.push(callers.remove(index));
                ledger.spawn(async move |_| caller.client.close().await);
            }
            _ => ledger.spawn(|ledger| caller.call_fickly(work(&ledger, step))),
        }
        if !ledger.one_in(3) {
            ledger.pause(pace).await;
        }
    }
    (callers, closed)
}

async fn calm(ledger: &Ledger, servers: &Servers, callers: &[Caller]) {
    ledger.count("the faults stop");
    ledger.world.set_conditions(Conditions::default());
    servers.store().is_down.store(false, Ordering::Relaxed);
    servers.store().max_lag_ms.store(0, Ordering::Relaxed);
    ledger.world.sleep(LONG).await;
    let open = ledger.book().open_calls.clone();
    let last_change = ledger.book().last_change;
    ledger.check(open.is_empty(), || format!("the calls {open:?} never end"));
    for (caller, id) in callers.iter().zip((1000..).step_by(2)) {
        let heard = *caller.watch.lock().unwrap();
        ledger.check(heard.is_none_or(|heard| heard >= last_change), || {
            "a subscription has missed a change, and not said so".into()
        });
        let call = async |id| {
            caller
                .call(Work { asks: false, ..work(ledger, id) }, Duration::from_secs(30), Options::new())
                .await
        };
        // A modern client has no session to lose, so only a refusal tells it that the server has become old.
        let is_old = ledger.book().is_old;
        let called = match call(id).await {
            Err(error) if is_old && error.outcome() == Outcome::NotRun => call(id + 1).await,
            called => called,
        };
        ledger.check(called.is_ok(), || format!("a call fails after the faults have stopped: {called:?}"));
        caller.note_generation().await;
    }
}

async fn close(ledger: &Ledger, servers: Servers, callers: Vec<Caller>) {
    for caller in &callers {
        caller.client.close().await;
    }
    ledger.world.sleep(LONG).await;
    for caller in callers {
        ledger
            .check(caller.client.entries() == 0, || "a client that has closed still holds something".into());
    }
    // By now even a session that nobody has ended has expired, after a round of input that nobody answers.
    for _ in 0..2 {
        ledger.world.sleep(Duration::from_secs(3600)).await;
    }
    let running = ledger.book().running_handlers;
    ledger.check(running == 0, || format!("{running} handlers are still running"));
    for store in &servers.stores {
        store.memory.sweep(ledger.world.now());
        ledger.check(store.memory.entries() == 0, || {
            format!("a store still has {} entries", store.memory.entries())
        });
    }
    servers.service.shutdown(Duration::ZERO).await;
}
