//! Moves one exchange's bytes into the machine.

use std::task::{Context, Poll};

use bytes::Bytes;
use smallvec::SmallVec;

use crate::client::{Client as Machine, ExchangeId, TransportError};
use crate::driver::{Part, Transfer};
use crate::time::Now;

/// How much is read before the machine gets it, which bounds both memory and the time under the lock.
const MAX_LOAD_BYTES: usize = 64 << 10;
const MAX_LOAD_CHUNKS: usize = 256;

pub(super) struct Carrier {
    pub exchange: ExchangeId,
    pub transfer: Box<dyn Transfer>,
}

/// All that a transfer had ready, so that a small answer takes the lock once.
pub(super) struct Load {
    exchange: ExchangeId,
    is_sent: bool,
    head: Option<http::response::Parts>,
    chunks: SmallVec<[Bytes; 2]>,
    end: Option<Result<(), TransportError>>,
    /// The transfer has more, and will wake nobody for it.
    pub is_partial: bool,
}

impl Carrier {
    pub(super) fn load(&mut self, cx: &mut Context<'_>) -> Load {
        let (exchange, chunks) = (self.exchange, SmallVec::new());
        let mut load = Load { exchange, is_sent: false, head: None, chunks, end: None, is_partial: false };
        let mut size = 0;
        while load.end.is_none() && !load.is_partial {
            match self.transfer.poll_next(cx) {
                Poll::Pending => break,
                Poll::Ready(Part::Sent) => load.is_sent = true,
                Poll::Ready(Part::Head(head)) => load.head = Some(head),
                Poll::Ready(Part::End(end)) => load.end = Some(end),
                Poll::Ready(Part::Body(chunk)) => {
                    size += chunk.len();
                    load.chunks.push(chunk);
                    load.is_partial = size >= MAX_LOAD_BYTES || load.chunks.len() == MAX_LOAD_CHUNKS;
                }
            }
        }
        load
    }
}

impl Load {
    pub(super) fn has_response(&self) -> bool {
        self.head.is_some() || !self.chunks.is_empty() || self.end.is_some()
    }

    pub(super) fn unload(&mut self, machine: &mut Machine, now: Now) {
        if self.is_sent {
            machine.handle_sent(self.exchange, now);
        }
        if let Some(head) = self.head.take() {
            machine.handle_head(self.exchange, head, now);
        }
        for chunk in self.chunks.drain(..) {
            machine.handle_body(self.exchange, chunk, now);
        }
        if let Some(end) = self.end.take() {
            machine.handle_end(self.exchange, end, now);
        }
    }
}
