//! The loops that run the machines, written once as futures that any executor can poll.
//!
//! An adapter supplies a [`Host`], and gets a [`Client`] over pooled HTTP/1.1 [`Connections`]. One that has
//! an HTTP client of its own supplies a [`Transport`] as well.

mod client;
mod connections;
mod host;
mod read;
mod transport;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use client::{Cancel, Client, Missed, Notifications, Options};
pub use connections::{ConnectionLimits, Connections, Proxies};
pub use host::{BoxFuture, Host, Socket, Tls};
pub use transport::{Part, Transfer, Transport};

/// No user's code runs under these locks, so a panic elsewhere leaves their data sound.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
