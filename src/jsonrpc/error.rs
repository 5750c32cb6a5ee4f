use serde::{Deserialize, Serialize};

use super::{Id, Json};
use crate::text::Printable;

/// Error codes of JSON-RPC and of MCP.
pub mod code {
    /// The message is not JSON.
    pub const PARSE_ERROR: i64 = -32700;
    /// The message is JSON, but no JSON-RPC request.
    pub const INVALID_REQUEST: i64 = -32600;
    /// The peer does not know the method.
    pub const METHOD_NOT_FOUND: i64 = -32601;
    /// The parameters do not fit the method.
    pub const INVALID_PARAMS: i64 = -32602;
    /// The peer failed while it handled the request.
    pub const INTERNAL_ERROR: i64 = -32603;
    /// There is no such resource, in the legacy era. The modern one says [`INVALID_PARAMS`].
    pub const RESOURCE_NOT_FOUND: i64 = -32002;
    /// The user must first visit the pages that `data` lists under `elicitations`. Only 2025-11-25 has this.
    pub const URL_ELICITATION_REQUIRED: i64 = -32042;
    /// A mirrored header is missing, or disagrees with the body.
    pub const HEADER_MISMATCH: i64 = -32020;
    /// The request needs a capability that the client did not declare.
    pub const MISSING_CAPABILITY: i64 = -32021;
    /// The server does not speak the request's protocol version.
    pub const UNSUPPORTED_VERSION: i64 = -32022;
}

/// The `error` member of a response.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{} (error {code})", Printable(message))]
pub struct RpcError {
    /// See [`code`].
    pub code: i64,
    /// What went wrong, for a person.
    #[serde(default)]
    pub message: String,
    /// Details, for a program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Json>,
}

impl RpcError {
    /// An error with no `data`.
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }
}

/// Why some bytes are not acceptable JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SyntaxError {
    /// The bytes are not UTF-8.
    #[error("the JSON is not UTF-8")]
    Encoding,
    /// The byte at this offset cannot stand there.
    #[error("invalid JSON at byte {0}")]
    Unexpected(usize),
    /// The text stops in the middle of a value.
    #[error("the JSON is cut off")]
    CutOff,
    /// Arrays and objects nest too deep.
    #[error("the JSON nests deeper than the limit")]
    TooDeep,
    /// The text is 4 GiB or longer.
    #[error("the JSON is 4 GiB or longer")]
    TooLong,
    /// The value is of another kind than the object that was needed.
    #[error("the JSON is not an object")]
    NotAnObject,
}

/// Why some bytes are not a JSON-RPC message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct ParseError {
    pub(super) problem: Problem,
    pub(super) id: Option<Id>,
    pub(super) has_method: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Problem {
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    #[error("not a JSON-RPC message: {0}")]
    Shape(&'static str),
}

impl ParseError {
    /// The code to refuse the message with.
    pub fn code(&self) -> i64 {
        match self.problem {
            Problem::Syntax(_) => code::PARSE_ERROR,
            Problem::Shape(_) => code::INVALID_REQUEST,
        }
    }

    /// The message's id, if it came before the fault.
    pub fn id(&self) -> Option<&Id> {
        self.id.as_ref()
    }

    /// Whether a method came before the fault, so that the message was no response.
    pub fn has_method(&self) -> bool {
        self.has_method
    }
}
