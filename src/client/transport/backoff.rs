//! When and from where a stream is opened again.

use std::time::Duration;

use http::HeaderValue;
use rand_chacha::ChaCha12Rng;
use rand_chacha::rand_core::Rng;

use crate::client::wire::{Outgoing, Position};
use crate::protocol::header::LAST_EVENT_ID;

#[derive(Default)]
pub(super) struct Backoff {
    /// The last event that was seen.
    pub cursor: Option<HeaderValue>,
    /// The server's own wish.
    retry: Duration,
    empty_in_a_row: u32,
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

    /// Starts from the shortest pause again.
    pub(super) fn relax(&mut self) {
        self.empty_in_a_row = 0;
    }

    /// Never shorter than the server asked for. Jitter keeps its clients from all coming back at once.
    pub(super) fn pause(&self, least: Duration, most: Duration, rng: &mut ChaCha12Rng) -> Duration {
        let backoff = least.saturating_mul(2u32.saturating_pow(self.empty_in_a_row)).min(most);
        let jitter = backoff / 512 * (rng.next_u32() % 256);
        self.retry.max(backoff).saturating_add(jitter)
    }

    pub(super) fn add_cursor(&self, outgoing: &mut Outgoing) {
        outgoing.protocol_headers.extend(self.cursor.clone().map(|cursor| (LAST_EVENT_ID, cursor)));
    }
}
