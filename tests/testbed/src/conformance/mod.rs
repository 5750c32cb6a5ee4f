//! The fixtures of the official conformance suite. Their names and texts are what its scenarios ask for.

mod asking;
pub(crate) mod client;
pub(crate) mod server;
