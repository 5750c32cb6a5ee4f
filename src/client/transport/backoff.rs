//! When and from where a stream is opened again.

use std::time::Duration;

use chacha20::ChaCha12Rng;
use chacha20::rand_core::Rng;
use http::HeaderValue;

use crate::client::wire::{Outgoing, Position};
use crate::protocol::header::LAST_EVENT_ID;
use crate::time::Instant;

#[derive(Default)]
pub(in crate::client) struct Backoff {
    /// The last event that was seen.
    pub cursor: Option<HeaderValue>,
    /// The server's own wish.
    retry: Duration,
    empty_in_a_row: u32,
    opened: Option<Instant>,
}

impl Backoff {
    /// Takes note of how a stream ended.
    pub(super) fn record(&mut self, Position { last_event_id, retry, carried_messages }: &Position) {
        if let Some(id) = last_event_id {
            self.cursor = HeaderValue::from_bytes(id).ok().filter(|id| !id.is_empty());
        }
        self.retry = retry.unwrap_or(self.retry);
        self.empty_in_a_row = if *carried_messages { 0 } else { self.empty_in_a_row.saturating_add(1) };
    }

    pub(in crate::client) fn lengthen(&mut self) {
        self.empty_in_a_row = self.empty_in_a_row.saturating_add(1);
    }

    pub(in crate::client) fn reset(&mut self) {
        self.empty_in_a_row = 0;
    }

    pub(in crate::client) fn opened(&mut self, now: Instant) {
        self.opened = Some(now);
    }

    pub(super) fn is_open(&self) -> bool {
        self.opened.is_some()
    }

    /// A quiet stream that a proxy cut after a long while is no sign of trouble.
    pub(in crate::client) fn closed(&mut self, now: Instant, long_while: Duration) {
        if self.opened.take().is_some_and(|opened| now - opened >= long_while) {
            self.empty_in_a_row = 0;
        }
    }

    /// Never shorter than the server asked for. Jitter keeps its clients from all coming back at once.
    pub(in crate::client) fn pause(
        &self,
        least: Duration,
        most: Duration,
        rng: &mut ChaCha12Rng,
    ) -> Duration {
        let backoff = least.saturating_mul(2u32.saturating_pow(self.empty_in_a_row)).min(most);
        let jitter = backoff / 512 * (rng.next_u32() % 256);
        self.retry.max(backoff).saturating_add(jitter)
    }

    pub(super) fn add_cursor(&self, outgoing: &mut Outgoing) {
        outgoing.protocol_headers.extend(self.cursor.clone().map(|cursor| (LAST_EVENT_ID, cursor)));
    }
}
