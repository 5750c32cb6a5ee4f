//! An exchange that brought no result, described by what can be done about it.

use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;

use crate::client::{Error, ErrorKind, Outcome, TransportError};
use crate::jsonrpc::RpcError;

pub(in crate::client) struct Failure {
    pub kind: ErrorKind,
    pub nature: Nature,
    pub position: Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::client) enum Nature {
    /// The request never left.
    Unsent,
    /// The connection broke, or the stream ended.
    Cut,
    /// A success with no answer in it, which is how HTTP+SSE accepts a request.
    Accepted,
    /// The server does not know the session.
    SessionLost,
    /// Any other status that is no success. `has_own_id` means that the body answers this request.
    Refused { status: StatusCode, has_own_id: bool },
    /// A success that holds a JSON-RPC error.
    Answered,
    /// What came cannot be read, and asking again would bring the same.
    Unusable,
}

/// How far an event stream had come.
#[derive(Default)]
pub(in crate::client) struct Position {
    pub last_event_id: Option<Bytes>,
    pub retry: Option<Duration>,
    pub carried_messages: bool,
}

impl Failure {
    pub(in crate::client) fn new(kind: ErrorKind, nature: Nature) -> Box<Self> {
        Box::new(Self { kind, nature, position: Position::default() })
    }

    pub(in crate::client) fn answered(error: RpcError) -> Box<Self> {
        Self::new(ErrorKind::Rpc { error, status: None }, Nature::Answered)
    }

    pub(in crate::client) fn transport(error: TransportError) -> Box<Self> {
        let nature = if error.was_sent() { Nature::Cut } else { Nature::Unsent };
        Self::new(ErrorKind::Transport(error), nature)
    }

    pub(in crate::client) fn rpc_error(&self) -> Option<&RpcError> {
        if let ErrorKind::Rpc { error, .. } = &self.kind { Some(error) } else { None }
    }

    pub(in crate::client) fn has_code(&self, code: i64) -> bool {
        self.rpc_error().is_some_and(|error| error.code == code)
    }

    /// The status of a refusal, as a number, or else 0.
    pub(in crate::client) fn status(&self) -> u16 {
        if let Nature::Refused { status, .. } = self.nature { status.as_u16() } else { 0 }
    }

    /// Whether the server wants other credentials or more patience, which says nothing of what it speaks.
    pub(in crate::client) fn is_about_access(&self) -> bool {
        matches!(&self.kind, ErrorKind::Status(reply) if reply.is_about_access())
            || matches!(self.kind, ErrorKind::OAuth(_) | ErrorKind::SignInNeeded)
    }

    pub(in crate::client) fn outcome(&self) -> Outcome {
        match self.nature {
            Nature::Unsent | Nature::SessionLost => Outcome::NotRun,
            Nature::Cut | Nature::Accepted | Nature::Unusable => Outcome::Unknown,
            Nature::Refused { .. } if self.is_about_access() => Outcome::NotRun,
            Nature::Answered | Nature::Refused { has_own_id: true, .. } => Outcome::Answered,
            // A gateway's 5xx says nothing of the server behind it, and 303 means "done, look there".
            Nature::Refused { .. } if matches!(self.status(), 303 | 500..) => Outcome::Unknown,
            Nature::Refused { .. } => Outcome::NotRun,
        }
    }

    pub(in crate::client) fn into_error(self) -> Error {
        let outcome = self.outcome();
        Error::new(self.kind, outcome)
    }
}
