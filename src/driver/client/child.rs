//! Carries lines to and from a server's process, from its start until it has been reaped.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use bytes::{Buf, Bytes};

use super::shared::Shared;
use crate::client::{ExchangeId, TransportError};
use crate::driver::read::poll_bytes;
use crate::host::{Program, Socket};

/// What the machine has for one process.
#[derive(Default)]
pub(super) struct Stdin {
    pub lines: VecDeque<Bytes>,
    pub waker: Option<Waker>,
}

pub(super) fn run(shared: &Arc<Shared>, exchange: ExchangeId, program: Arc<Program>) {
    let error = TransportError::broken("the executor dropped the task that carried it");
    let mut child = Child { shared: Arc::clone(shared), exchange, unwritten: VecDeque::new(), error };
    shared.host.spawn(Box::pin(async move { child.live(&program).await }));
}

struct Child {
    shared: Arc<Shared>,
    exchange: ExchangeId,
    unwritten: VecDeque<Bytes>,
    /// What its calls are told at its end.
    error: TransportError,
}

impl Child {
    async fn live(&mut self, program: &Program) {
        self.error = match self.shared.host.launch(program) {
            Err(error) => TransportError::unsent(format!("{:?} cannot be started: {error}", program.name)),
            Ok(mut process) => {
                poll_fn(|cx| self.poll(process.socket(), cx)).await;
                TransportError::broken(process.end(self.shared.limits.close_wait).await)
            }
        };
    }

    /// Ends when the process has closed its stdout, or is no longer wanted.
    fn poll(&mut self, socket: &mut dyn Socket, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            let mut state = self.shared.lock();
            let is_wanted = state.machine.is_open(self.exchange);
            if let Some(stdin) = state.children.get_mut(&self.exchange) {
                self.unwritten.append(&mut stdin.lines);
                stdin.waker = Some(cx.waker().clone());
            }
            drop(state);
            // A process that has closed its stdin is about to end, and its last words say more than this error.
            if let Poll::Ready(Err(_)) = self.poll_write(socket, cx) {
                self.unwritten.clear();
            }
            if !is_wanted {
                return Poll::Ready(());
            }
            let Some(chunk) = ready!(poll_bytes(socket, cx)).ok().filter(|chunk| !chunk.is_empty()) else {
                return Poll::Ready(());
            };
            self.shared.update(|state, now| state.machine.handle_body(self.exchange, chunk, now));
        }
    }

    fn poll_write(&mut self, socket: &mut dyn Socket, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while let Some(line) = self.unwritten.front_mut() {
            let written = ready!(socket.poll_write(cx, &[IoSlice::new(line)]))?;
            line.advance(written);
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
