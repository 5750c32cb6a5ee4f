//! Carries lines to and from a server's process, from its start until it has been reaped.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, Waker, ready};

use bytes::{Buf, Bytes};

use super::shared::Shared;
use crate::client::{ExchangeId, TransportError};
use crate::driver::read::poll_bytes;
use crate::driver::write::poll_write_some;
use crate::host::{Program, Socket};
use crate::time::Instant;

/// How often it reads before other tasks get a turn, since a process can write faster than it is understood.
const READS_IN_A_TURN: usize = 4;

/// What the machine has for one process.
#[derive(Default)]
pub(super) struct Stdin {
    pub lines: VecDeque<Bytes>,
    pub waker: Option<Waker>,
    /// How many bytes have yet to be written, here or with its task.
    pub size: Arc<AtomicUsize>,
}

impl Stdin {
    /// If it is, its task gets to see whether the process has stopped reading.
    pub(super) fn is_behind(&self, limit: usize) -> bool {
        let is_behind = self.size.load(Relaxed) > limit;
        self.waker.iter().filter(|_| is_behind).for_each(Waker::wake_by_ref);
        is_behind
    }
}

pub(super) fn run(shared: &Arc<Shared>, exchange: ExchangeId, program: Arc<Program>, size: Arc<AtomicUsize>) {
    let error = TransportError::broken("the executor dropped the task that carried it");
    let mut child = Child {
        shared: Arc::clone(shared),
        exchange,
        unwritten: VecDeque::new(),
        size,
        stuck_since: None,
        error,
    };
    shared.host.spawn(Box::pin(async move { child.live(&program).await }));
}

struct Child {
    shared: Arc<Shared>,
    exchange: ExchangeId,
    unwritten: VecDeque<Bytes>,
    size: Arc<AtomicUsize>,
    /// Since when there have been too many, and the process has taken none.
    stuck_since: Option<Instant>,
    /// What its calls are told at its end.
    error: TransportError,
}

impl Child {
    async fn live(&mut self, program: &Program) {
        self.error = match self.shared.host.launch(program) {
            Err(error) => TransportError::unsent(format!("{:?} cannot be started: {error}", program.name)),
            Ok(mut process) => {
                poll_fn(|cx| self.poll(process.socket(), cx)).await;
                let mut exit = process.end(self.shared.limits.close_wait).await;
                exit.stderr = program.mask(&exit.stderr);
                TransportError::broken(exit)
            }
        };
    }

    /// Ends when the process has closed its stdout, has stopped reading, or is no longer wanted.
    fn poll(&mut self, socket: &mut dyn Socket, cx: &mut Context<'_>) -> Poll<()> {
        for _ in 0..READS_IN_A_TURN {
            let mut state = self.shared.lock();
            let is_wanted = state.machine.is_open(self.exchange);
            if let Some(stdin) = state.children.get_mut(&self.exchange) {
                self.unwritten.append(&mut stdin.lines);
                stdin.waker = Some(cx.waker().clone());
            }
            drop(state);
            // A process that has closed its stdin is about to end, and its last words say more than this error.
            if let Poll::Ready(Err(_)) = self.poll_write(socket, cx) {
                self.size.fetch_sub(self.unwritten.drain(..).map(|line| line.len()).sum(), Relaxed);
                self.stuck_since = None;
            }
            if !is_wanted || self.is_deaf() {
                return Poll::Ready(());
            }
            let Some(chunk) = ready!(poll_bytes(socket, cx)).ok().filter(|chunk| !chunk.is_empty()) else {
                return Poll::Ready(());
            };
            self.shared.update(|state, now| state.machine.handle_body(self.exchange, chunk, now));
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    /// Without this, what waits for a process that never reads would have no bound.
    fn is_deaf(&mut self) -> bool {
        let Shared { limits, host, .. } = &*self.shared;
        let waiting = self.size.load(Relaxed);
        let is_deaf = waiting > limits.max_message && {
            let now = host.now().monotonic;
            now - *self.stuck_since.get_or_insert(now) >= limits.timeout
        };
        if is_deaf {
            tracing::warn!(waiting, "the server's process reads nothing, and is ended");
        }
        is_deaf
    }

    fn poll_write(&mut self, socket: &mut dyn Socket, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while let Some(line) = self.unwritten.front_mut() {
            let written = ready!(poll_write_some(socket, cx, &[IoSlice::new(line)]))?;
            line.advance(written);
            self.size.fetch_sub(written, Relaxed);
            self.stuck_since = None;
            self.unwritten.pop_front_if(|line| line.is_empty());
        }
        Poll::Ready(Ok(()))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let closers = self.shared.update(|state, now| {
            state.children.remove(&self.exchange);
            state.machine.handle_end(self.exchange, Err(self.error.clone()), now);
            std::mem::take(&mut state.closers)
        });
        closers.into_iter().for_each(Waker::wake);
    }
}
