use std::error::Error;
use std::fmt;

use crate::jsonrpc::{RpcError, code};
use crate::server::{Call, CallError};

/// Why a handler failed. Any error or string converts into one, so `?` works.
///
/// Its message goes to the client: from a tool as a result with `isError`, for the model to read, and from
/// anything else as error -32603. Only a [`CallError`] or an [`RpcError`] goes as what it is.
pub struct HandlerError(Box<dyn Error + Send + Sync>);

#[derive(Debug, thiserror::Error)]
#[error("Invalid arguments: {0}")]
struct InvalidArguments(String);

impl<E: Into<Box<dyn Error + Send + Sync>>> From<E> for HandlerError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl HandlerError {
    pub(super) fn arguments(problem: &str) -> Self {
        InvalidArguments(problem.to_owned()).into()
    }

    /// On its way out, the want of input may have been wrapped in an error of the handler's own.
    pub(super) fn unless_waiting(self, call: &Call) -> Self {
        if !self.0.is::<CallError>() && call.needs_input() { CallError::InputNeeded.into() } else { self }
    }

    /// The message, unless it is an error of the protocol.
    pub(super) fn into_message(self) -> Result<String, CallError> {
        match self.0.downcast::<CallError>().map_err(|other| other.downcast::<RpcError>()) {
            Ok(error) => Err(*error),
            Err(Ok(error)) => Err((*error).into()),
            Err(Err(other)) => Ok(other.to_string()),
        }
    }

    pub(super) fn into_call_error(self) -> CallError {
        let code = if self.0.is::<InvalidArguments>() { code::INVALID_PARAMS } else { code::INTERNAL_ERROR };
        self.into_message().map_or_else(|error| error, |message| RpcError::new(code, message).into())
    }
}

impl fmt::Debug for HandlerError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

pub(super) fn invalid_arguments(problem: String) -> CallError {
    HandlerError::arguments(&problem).into_call_error()
}

pub(super) fn unencodable(error: impl fmt::Display) -> CallError {
    tracing::error!(%error, "a handler's result does not encode");
    CallError::internal()
}
