//! What both ends of OAuth share: challenges, metadata, which URLs may be fetched, and JWTs.
//!
//! The client's settings are in [`client::oauth`](crate::client::oauth), and the server's in `server::oauth`.

mod challenge;
pub(crate) mod jwt;
pub(crate) mod metadata;
mod reach;

pub use self::challenge::Challenge;
pub use self::reach::Reach;
pub(crate) use self::reach::shown;

/// The most bytes of a document or a token response that are read.
pub const MAX_DOCUMENT: usize = 1 << 20;
