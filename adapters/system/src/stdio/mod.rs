//! The stdio transport's side of the operating system: a child process, and this process's own stdin and stdout.
//!
//! Not every system can poll a pipe, and making stdin non-blocking would change it for every process that
//! shares it. So each stream has a thread, on any executor.

#[cfg(feature = "client")]
mod child;
mod streams;

#[cfg(feature = "client")]
pub use self::child::launch;
pub(crate) use self::streams::Streams;
