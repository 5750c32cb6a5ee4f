//! What the machine asks of its host, and tells its user.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;

use super::{Error, Responder};
use crate::buffer::Body;
use crate::host::{BoxFuture, Program};
use crate::jsonrpc::{Notification, Object};
use crate::model::{Filter, InputRequest, Progress, Server};
use crate::protocol::Change;

/// Names one call or subscription of one client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub(super) u64);

/// Names one question of a server's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InputId(pub(super) u64);

/// Names one HTTP request and its response, or one run of a [`Program`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ExchangeId(pub(super) u64);

/// Ids are numbers, so that a host in another language can hold them. They count up from 1, and one that names
/// nothing is ignored.
macro_rules! numbered {
    ($($id:ident),*) => {$(
        impl From<$id> for u64 {
            fn from(id: $id) -> Self {
                id.0
            }
        }

        impl From<u64> for $id {
            fn from(number: u64) -> Self {
                Self(number)
            }
        }
    )*};
}
numbered!(CallId, InputId, ExchangeId);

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
        request: Box<http::Request<Body>>,
    },
    /// Start this program. Report its stdout as the exchange's body, and its exit as the end.
    Spawn {
        /// What to report it as.
        exchange: ExchangeId,
        /// The program.
        program: Arc<Program>,
    },
    /// Write this to the stdin of that program, after all that came before.
    Write {
        /// The exchange.
        exchange: ExchangeId,
        /// One message, with its line break.
        line: Bytes,
    },
    /// Run this code of the user's in the background, and report its end as the exchange's. OAuth reaches its
    /// store and its browser this way.
    Run {
        /// What to report it as.
        exchange: ExchangeId,
        /// The code.
        work: Work,
    },
    /// Drop this exchange, closing its connection or stream. For a program: close its stdin, end it and reap it.
    Abort {
        /// The exchange.
        exchange: ExchangeId,
        /// The owner that it was sent with.
        owner: Option<CallId>,
    },
    /// News for the user.
    Event(Event),
}

/// Code for a host to run.
pub enum Work {
    /// A future.
    Async(BoxFuture<()>),
    /// It may block.
    Blocking(Box<dyn FnOnce() + Send>),
}

impl fmt::Debug for Work {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Work")
    }
}

/// Leaves out a request's query and body, which may hold secrets.
impl fmt::Debug for Output {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Send { exchange, owner, request } => {
                let (verb, path, headers) = (request.method(), request.uri().path(), request.headers());
                write!(out, "Send({exchange:?}, {owner:?}, {verb} {path} {headers:?})")
            }
            Self::Spawn { exchange, program } => write!(out, "Spawn({exchange:?}, {program:?})"),
            Self::Write { exchange, line } => write!(out, "Write({exchange:?}, {} bytes)", line.len()),
            Self::Run { exchange, .. } => write!(out, "Run({exchange:?})"),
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
    /// The server asks for something. Answer with [`handle_input`](super::Client::handle_input).
    InputNeeded {
        /// What to answer it as.
        input: InputId,
        /// The call that waits for it, if that is known.
        call: Option<CallId>,
        /// The question.
        request: InputRequest,
        /// The callback that the settings have for it.
        responder: Option<Responder>,
    },
    /// The answer to a question is no longer wanted.
    InputWithdrawn(InputId),
    /// From now on, a subscription misses nothing.
    Listening {
        /// The subscription.
        call: CallId,
        /// What the server has promised to announce, of all that was wanted.
        granted: Filter,
        /// It has been interrupted, so that changes may have been missed.
        is_again: bool,
    },
    /// A subscription has heard of a change.
    Changed {
        /// The subscription.
        call: CallId,
        /// What has changed.
        change: Change,
    },
    /// A call or a subscription has ended. Every call gets exactly one of these.
    Done {
        /// The call.
        call: CallId,
        /// Its result, undecoded, or why it has none.
        result: Result<Object, Error>,
    },
    /// Closing is complete: no exchange is open and no timer is armed.
    Closed,
}
