//! Runs exchanges, their calls and the store, and checks what they hold between them.

use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use mcp_sansio::host::Host as _;
use mcp_sansio::protocol::{Change, Generation};
use mcp_sansio::router::{Handler, Job, Router};
use mcp_sansio::server::store::{Inbox, MemoryStore, StoreOp, StoreReply};
use mcp_sansio::server::*;
use mcp_sansio::testing::{Simulation, World};
use mcp_sansio::time::Now;

use super::turn::{Heard, Turn};
use super::{issuer, router};
use crate::script::Script;
use crate::trace::Trace;

#[derive(Clone, Copy, PartialEq)]
pub enum Store {
    Up,
    Late,
    Down,
}

pub struct Host {
    pub server: Server,
    pub turns: Vec<Turn>,
    pub heard: Heard,
    pub trace: Trace,
    pub store_is: Store,
    store: MemoryStore,
    router: Router,
    /// Only its clock is used.
    world: Simulation,
    phase: Option<Shutdown>,
}

impl Host {
    pub fn new(config: &ServerConfig, trace: Trace) -> Self {
        // Making schemas would take most of a run's time. Scopes are refused on a server without authentication.
        thread_local!(static ROUTERS: [Router; 2] = [true, false].map(router::router));
        let serve = |router: &Router| {
            Some((Server::new(config, Arc::new(router.clone()), [7; 32]).ok()?, router.clone()))
        };
        let (server, router) = ROUTERS.with(|routers| routers.iter().find_map(serve)).unwrap();
        let (store, world) = (MemoryStore::new(config.limits), Simulation::new(0));
        let (turns, heard, phase) = Default::default();
        Self { server, turns, heard, trace, store_is: Store::Up, store, router, world, phase }
    }

    pub fn now(&self) -> Now {
        self.world.now()
    }

    pub fn adopt(&mut self, mut turn: Turn, script: &mut Script<'_>) {
        self.phase.into_iter().for_each(|phase| turn.exchange.handle_shutdown(phase, self.now()));
        self.turns.push(turn);
        self.settle(script);
    }

    pub fn wait(&mut self, pause: Duration) {
        self.trace.note(format!("< {pause:?}"));
        self.world.run(self.world.sleep(pause));
    }

    pub fn broadcast(&mut self, change: Change) {
        self.store.answer(StoreOp::Broadcast(change), &Inbox::default(), self.now());
    }

    pub fn shut_down(&mut self, phase: Shutdown) {
        let (now, phase) = (self.now(), self.phase.map_or(phase, |earlier| earlier.max(phase)));
        self.trace.note(format!("< {phase:?}"));
        self.phase = Some(phase);
        self.turns.iter_mut().for_each(|turn| turn.exchange.handle_shutdown(phase, now));
    }

    /// Has the store do what one exchange waits for.
    pub fn serve(&mut self, at: usize) {
        let (now, turn) = (self.now(), &mut self.turns[at]);
        let reply = match turn.owed.take() {
            None => return,
            Some(_) if self.store_is == Store::Down => {
                self.heard.has_lost_operations = true;
                StoreReply::Unavailable
            }
            Some(op) => self.store.answer(op, &turn.inbox, now),
        };
        turn.exchange.handle_store(reply, now);
    }

    pub fn settle(&mut self, script: &mut Script<'_>) {
        let mut rounds = 0..1000;
        while (0..self.turns.len()).filter(|&at| self.step(at, script)).count() > 0 {
            rounds.next().expect("an exchange spins");
        }
        self.turns.retain(|turn| !turn.is_over());

        let limits = self.server.limits();
        assert!(self.turns.iter().map(|turn| turn.jobs.len()).sum::<usize>() <= limits.max_calls);
        // No event is shorter than 40 bytes. A call subscribes to its cancellation and to its client's answers.
        let most = limits.max_sessions + limits.max_total_log / 40 + self.turns.len() * 3 * limits.max_batch;
        let is_bounded = self.store.entries() <= most + self.heard.rate_counters;
        assert!(is_bounded || self.heard.has_lost_operations, "{} entries", self.store.entries());
    }

    pub fn finish(mut self) -> Trace {
        let script = &mut Script(&[]);
        self.store_is = Store::Up;
        self.turns.iter_mut().for_each(|turn| turn.is_reading = true);
        for _ in 0..8 {
            self.settle(script);
            self.wait(self.server.limits().input_timeout);
        }
        assert!(self.turns.iter().all(|turn| turn.jobs.is_empty()), "a call never ends");
        self.shut_down(Shutdown::Drained);
        self.settle(script);
        assert!(self.turns.is_empty(), "an exchange outlives the shutdown");
        self.store.sweep(self.now() + 2 * self.server.limits().session_life);
        assert!(self.store.entries() == 0 || self.heard.has_lost_operations, "the store is not empty");
        self.trace
    }

    /// Does one thing for one exchange, if there is anything to do.
    fn step(&mut self, at: usize, script: &mut Script<'_>) -> bool {
        let (now, turn) = (self.now(), &mut self.turns[at]);
        let (exchange, cx) = (&mut turn.exchange, &mut Context::from_waker(Waker::noop()));
        if let Some(output) = exchange.poll() {
            self.trace.note(format!("{output:?}"));
            self.obey(at, output, script);
        } else if turn.owed.is_some() && self.store_is != Store::Late {
            self.serve(at);
        } else if turn.keys.take_if(|wait| std::pin::Pin::new(wait).poll(cx).is_ready()).is_some() {
            exchange.handle_keys(now);
        } else if let Some(body) = turn.body.take_if(|_| exchange.wants_body()) {
            self.trace.pieces(body).for_each(|piece| exchange.handle_body(piece, now));
            exchange.handle_end(Ok(()), now);
        } else if exchange.wants_pushes()
            && let pushes = turn.inbox.take(Waker::noop())
            && !pushes.is_empty()
        {
            pushes.into_iter().for_each(|push| exchange.handle_push(push, now));
        } else if let Some(part) = turn.is_reading.then(|| exchange.poll_response()).flatten() {
            turn.receive(part, &mut self.heard, &mut self.trace);
        } else if exchange.deadline().is_some_and(|due| due <= now.monotonic) {
            exchange.handle_timeout(now);
        } else {
            let (has_room, mut said) = (exchange.wants_messages(), Vec::new());
            turn.jobs.retain_mut(|job| job.poll(cx, has_room, |message| said.push(message)).is_pending());
            return said.into_iter().map(|message| exchange.handle_message(message, now)).count() > 0;
        }
        true
    }

    fn obey(&mut self, at: usize, output: Output, script: &mut Script<'_>) {
        let (now, turn) = (self.now(), &mut self.turns[at]);
        match output {
            Output::Store(op) => assert!(turn.owed.replace(op).is_none(), "two operations at once"),
            Output::Call(call) => {
                if call.generation() == Generation::Legacy
                    && let Some(session) = call.headers().get("mcp-session-id")
                {
                    let name = call.principal().map(|principal| principal.name.clone());
                    let owner = self.heard.owners.entry(session.clone()).or_insert(name.clone());
                    assert!(*owner == name, "two principals share a session");
                }
                turn.jobs.push(Job::start(&self.router, call, Arc::new(World::clone(&self.world))));
            }
            Output::Cancel(key) => turn.jobs.retain(|job| job.key() != key),
            Output::Notification(notification) => self.router.notified(*notification),
            Output::Authenticate(Authenticator::Blocking(check), head) => {
                turn.exchange.handle_authenticated(check(&head), now);
            }
            Output::FetchKeys(fetch) => issuer::serve(*fetch, script, now),
            Output::AwaitKeys(wait) => turn.keys = Some(wait),
            other => panic!("{other:?}"),
        }
    }
}
