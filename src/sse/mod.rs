//! Server-sent events, by the rules of the WHATWG HTML standard.

mod decoder;
mod encoder;

pub use decoder::{Decoder, Event, TooLarge};
pub use encoder::{Encoder, InvalidField};

/// The media type of an event stream.
pub const MEDIA_TYPE: &str = "text/event-stream";
