//! The JSON-RPC 2.0 envelope.
//!
//! [`parse`] checks syntax, bounds the depth and finds the envelope's members in one pass. Payloads stay
//! [`Json`] slices of the input, and are decoded only by whoever needs them.

mod blocks;
mod decode;
mod encode;
mod error;
mod escape;
mod json;
mod message;
mod object;
mod scan;
mod serialize;
mod unescape;

pub use encode::{encode_error, encode_notification, encode_request, encode_request_as, encode_response};
pub(crate) use encode::{encode_result, serialize_notification};
pub use error::{ParseError, RpcError, SyntaxError, code};
pub use json::Json;
pub use message::{Batch, Id, Message, Notification, Packet, Request, Response, parse};
pub use object::{Object, ObjectBuilder};

/// How deep arrays and objects may nest, unless a caller says otherwise.
pub const MAX_DEPTH: u8 = 128;
