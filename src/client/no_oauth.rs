//! Stands in for `oauth` without that feature, so that the rest of the client need not ask which it has.

use http::response;

use super::wire::{Outgoing, Purpose};
use super::{Client, ExchangeId, Timer, TransportError};

impl Client {
    pub(super) fn authorize(&mut self, _: Purpose, outgoing: Box<Outgoing>) -> Option<Box<Outgoing>> {
        Some(outgoing)
    }

    pub(super) fn put_off(&mut self, _: Timer) -> bool {
        false
    }

    pub(super) fn is_flow_step(&self, _: ExchangeId) -> bool {
        false
    }

    pub(super) fn is_saving_tokens(&self) -> bool {
        false
    }

    pub(super) fn challenged(&mut self, _: ExchangeId, _: &response::Parts) {}
    pub(super) fn flow_head(&mut self, _: response::Parts) {}
    pub(super) fn flow_body(&mut self, _: &[u8]) {}
    pub(super) fn flow_end(&mut self, _: Result<(), TransportError>) {}
    pub(super) fn caller_left(&mut self) {}
    pub(super) fn stop_flow(&mut self) {}
}
