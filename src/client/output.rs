//! What the machine asks of its host, and tells its user.

use std::fmt;
use std::sync::Arc;

use super::Error;
use crate::buffer::Body;
use crate::jsonrpc::{Notification, Object};
use crate::model::{Progress, Server};

/// Names one call of one client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub(super) u64);

/// Names one HTTP request and its response.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ExchangeId(pub(super) u64);

/// What [`Client::poll`](super::Client::poll) gives.
pub enum Output {
    /// Send this request, beside any others, and report what becomes of it. Follow no redirect, add no
    /// cookie and never repeat it: the machine does those things where they are safe.
    Send {
        /// What to report it as.
        exchange: ExchangeId,
        /// The call that waits for it. Work without an owner must go on whichever callers leave.
        owner: Option<CallId>,
        /// The request, with an absolute URI.
        request: http::Request<Body>,
    },
    /// Drop this exchange, closing its connection or stream.
    Abort {
        /// The exchange.
        exchange: ExchangeId,
        /// The owner that it was sent with.
        owner: Option<CallId>,
    },
    /// News for the user.
    Event(Event),
}

/// Leaves out a request's query and body, which may hold secrets.
impl fmt::Debug for Output {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Send { exchange, owner, request } => {
                let (verb, path, headers) = (request.method(), request.uri().path(), request.headers());
                write!(out, "Send({exchange:?}, {owner:?}, {verb} {path} {headers:?})")
            }
            Self::Abort { exchange, owner } => write!(out, "Abort({exchange:?}, {owner:?})"),
            Self::Event(event) => event.fmt(out),
        }
    }
}

/// News for the user.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// A negotiation has succeeded. This comes again whenever a lost session has been replaced.
    Ready(Arc<Server>),
    /// A call that asked for progress has made some.
    Progress {
        /// The call.
        call: CallId,
        /// How far it has come.
        progress: Progress,
    },
    /// Any other notification from the server.
    Notification {
        /// The call on whose own stream it came.
        call: Option<CallId>,
        /// The notification.
        notification: Notification,
    },
    /// A call has ended. Every call gets exactly one of these.
    Done {
        /// The call.
        call: CallId,
        /// Its result, undecoded, or why it has none.
        result: Result<Object, Error>,
    },
    /// Closing is complete: no exchange is open and no timer is armed.
    Closed,
}
