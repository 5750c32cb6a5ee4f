//! A call's stream that goes through the store: to be resumed, or to reach an HTTP+SSE stream.

use bytes::Bytes;

use super::Exchange;
use super::answers::Answers;
use super::follow::cursor;
use super::pipeline::Then;
use super::store::{Address, Event, Push, StoreOp};
use crate::protocol::Generation;
use crate::time::Instant;

/// How many bytes go to a reader in another exchange before it must confirm that it has taken them.
const WINDOW: usize = 128 << 10;

pub(super) struct Writer {
    pub stream: u64,
    next_seq: u64,
    /// The reader is another exchange, so only its receipts show how fast it reads.
    is_remote: bool,
    since_receipt: usize,
    /// When to give up on a receipt, in case the reader's process has died.
    awaits_receipt: Option<Instant>,
}

impl Writer {
    pub(super) fn awaits_reader(&self) -> bool {
        self.awaits_receipt.is_some()
    }
}

impl Exchange {
    pub(super) fn open_writer(&mut self, is_remote: bool) {
        let stream = self.server.random();
        self.subscribe(Address::Writer(stream), Then::Nothing);
        if let Some(answers) = self.answers() {
            answers.writer = Some(Box::new(Writer {
                stream,
                next_seq: 0,
                is_remote,
                since_receipt: 0,
                awaits_receipt: None,
            }));
        }
    }

    pub(super) fn write_through_store(&mut self, message: Bytes, is_last: bool) {
        let Some((session, channel)) = self.session().map(|(id, session)| (id, session.stream)) else {
            return;
        };
        let patience = self.now.monotonic + self.server.0.limits.idle_timeout;
        let Some(Answers { writer: Some(writer), generation, .. }) = self.answers() else { return };
        writer.since_receipt += if writer.is_remote { message.len() } else { 0 };
        let wants_receipt = writer.since_receipt >= WINDOW && !is_last;
        if wants_receipt {
            (writer.since_receipt, writer.awaits_receipt) = (0, Some(patience));
        }
        let event = Event { stream: writer.stream, seq: writer.next_seq, message, is_last, wants_receipt };
        writer.next_seq += 1;
        match generation {
            Generation::HttpSse => {
                self.ask(
                    StoreOp::Send { session, to: Address::Reader(channel), push: Push::Event(event) },
                    Then::Nothing,
                );
            }
            _ => self.ask(StoreOp::Append { session, event: event.clone() }, Then::Logged(event)),
        }
    }

    /// Puts an event of a legacy stream on this response, with its id.
    pub(super) fn write_event(&mut self, event: &Event) {
        let id = cursor(event.stream, event.seq);
        if !event.message.is_empty() {
            self.response.event("message", Some(&id), &event.message);
        } else if !event.is_last {
            self.response.prime(&id, self.server.0.limits.retry);
        }
    }

    pub(super) fn hear_of_reader(&mut self, push: &Push) {
        let Some(Answers { writer: Some(writer), .. }) = self.answers() else { return };
        match push {
            // The receipt may be what was missed.
            Push::Lagged => writer.awaits_receipt = None,
            Push::Resumed | Push::Receipt | Push::ReaderLeft => {
                (writer.is_remote, writer.awaits_receipt) = (!matches!(push, Push::ReaderLeft), None);
                self.response.end();
            }
            _ => {}
        }
    }

    /// Gives up on a receipt that is overdue.
    pub(super) fn stop_waiting_for_reader(&mut self) {
        let now = self.now.monotonic;
        if let Some(Answers { writer: Some(writer), generation, .. }) = self.answers()
            && writer.awaits_receipt.take_if(|patience| *patience <= now).is_some()
        {
            // On HTTP+SSE there is no other way out, so it goes on at one window for each wait.
            writer.is_remote = *generation == Generation::HttpSse;
        }
    }
}
