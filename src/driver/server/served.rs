//! One request, as an HTTP server sees it.

use std::fmt;
use std::future::poll_fn;
use std::net::IpAddr;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;

use super::work::Work;
use super::{Minded, Service};
use crate::server::permit::Permit;
use crate::server::{Exchange, ResponsePart};

/// A request on its way through a [`Service`]. Its calls run on the task that polls it.
///
/// Dropping it means that the response is complete or the client has gone. What must outlive that, such as a
/// legacy call, moves to the background.
pub struct Served {
    /// `None` only while it is being dropped.
    work: Option<Box<Work>>,
    _open: Option<Permit>,
}

impl Served {
    /// With a permit, it is on a connection that is not ours, and keeps its own watch for a shutdown.
    pub(super) fn new(
        service: &Service,
        head: http::request::Parts,
        peer: Option<IpAddr>,
        open: Option<Permit>,
    ) -> Self {
        let mut work = Box::new(Work::new(service, head, peer));
        work.watch = open.is_some().then(|| service.0.lifecycle.watch());
        Self { work: Some(work), _open: open }
    }

    /// Whether the request's body is wanted now. This can become true while [`Self::poll_part`] is pending.
    pub fn wants_body(&self) -> bool {
        self.work.as_ref().is_some_and(|work| work.exchange.wants_body())
    }

    /// Takes some of the body.
    pub fn body(&mut self, chunk: Bytes) {
        self.work().input(|exchange, now| exchange.handle_body(chunk, now));
    }

    /// Takes the end of the body, or why it cannot be read.
    pub fn end_body(&mut self, end: Result<(), String>) {
        self.work().input(|exchange, now| exchange.handle_end(end, now));
    }

    /// Makes progress, and gives the next part of the response. Call it only when there is room to send that.
    /// `None` means that the response will never be complete: cut the connection or the stream.
    pub fn poll_part(&mut self, cx: &mut Context<'_>) -> Poll<Option<ResponsePart>> {
        let work = self.work();
        loop {
            work.advance(cx);
            if let Some(part) = work.exchange.poll_response() {
                return Poll::Ready(Some(part));
            }
            if work.exchange.is_abandoned() {
                return Poll::Ready(None);
            }
            ready!(work.poll_news(cx));
        }
    }

    /// Makes progress while there is no room. `Ready` means that the connection must be cut.
    pub fn poll_stalled(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.work().poll_until(cx, Exchange::is_abandoned)
    }

    /// For the rest of a stream, where the HTTP server does not say that it has no room and just stops polling.
    pub fn minded(mut self) -> Minded {
        Minded::new(Arc::clone(&self.work().service.0.host), self)
    }

    fn work(&mut self) -> &mut Work {
        self.work.as_mut().expect("it is taken only by drop")
    }
}

impl Work {
    fn poll_until(&mut self, cx: &mut Context<'_>, is_reached: fn(&Exchange) -> bool) -> Poll<()> {
        loop {
            self.advance(cx);
            if is_reached(&self.exchange) {
                return Poll::Ready(());
            }
            ready!(self.poll_news(cx));
        }
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let Some(mut work) = self.work.take().filter(|work| !work.exchange.is_done()) else { return };
        let now = work.input(Exchange::handle_disconnect);
        work.obey(now);
        if !work.exchange.is_done() {
            let service = work.service.clone();
            work.watch = Some(service.0.lifecycle.watch());
            service.0.host.spawn(Box::pin(poll_fn(move |cx| work.poll_until(cx, Exchange::is_done))));
        }
    }
}

impl fmt::Debug for Served {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.work.as_ref().map(|work| &work.exchange).fmt(out)
    }
}
