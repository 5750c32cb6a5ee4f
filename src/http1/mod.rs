//! HTTP/1.1 between bytes and [`http`] heads and body chunks, for both roles.
//!
//! A host that has only sockets puts this between them and a machine.

mod chunked;
mod decoder;
mod encode;
mod framing;
mod head;
mod pool;
mod response;

pub use decoder::{Decoder, Part};
pub use encode::{LAST_CHUNK, RequestTarget, encode_chunk, encode_request_head, encode_response_head};
pub use head::Head;
pub use pool::{Pool, idle_life};
pub use response::ResponseEncoder;

/// The longest head that is accepted, unless a caller says otherwise.
pub const MAX_HEAD: usize = 64 << 10;

/// Why a connection's bytes cannot be read any further.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The head, a chunk's size line or the trailers passed the limit.
    #[error("the HTTP head is larger than the limit")]
    HeadTooLarge,
    /// The bytes are not HTTP/1.
    #[error("not HTTP/1: {0}")]
    Malformed(&'static str),
    /// Two readers could disagree on where the body ends.
    #[error("the length of the HTTP body is ambiguous")]
    AmbiguousLength,
    /// The body has a transfer coding other than `chunked`.
    #[error("the HTTP body has a transfer coding other than chunked")]
    UnknownCoding,
    /// The connection closed in the middle of a message.
    #[error("the connection closed in the middle of an HTTP message")]
    CutOff,
}
