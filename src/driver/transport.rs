//! The seam between the client's loops and whatever speaks HTTP.

use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;

use crate::buffer::Body;
use crate::client::TransportError;

/// An HTTP client. It must not follow redirects, keep cookies, or repeat a request that may have arrived.
pub trait Transport: Send + Sync + 'static {
    /// Prepares an exchange, which does its work when it is polled.
    fn send(self: Arc<Self>, request: http::Request<Body>) -> Box<dyn Transfer>;

    /// Lets go of what is kept for later exchanges.
    fn close(&self) {}
}

/// One request and its response. Dropping it aborts them.
pub trait Transfer: Send {
    /// Makes progress. It is not polled again after [`Part::End`].
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Part>;
}

/// A step in a [`Transfer`].
#[derive(Debug)]
pub enum Part {
    /// The request has been written.
    Sent,
    /// The head of the response.
    Head(http::response::Parts),
    /// Some of its body.
    Body(Bytes),
    /// The response is complete, or the transfer has failed at any stage.
    End(Result<(), TransportError>),
}
