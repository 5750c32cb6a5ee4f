//! The loops that run the machines, written once as futures that any executor can poll.
//!
//! An adapter supplies a [`Host`](crate::host::Host). For a client it gets a `Client` over pooled HTTP/1.1
//! `Connections`, or over a `Transport` of its own. For a server it gets a `Service`, which serves a
//! [`Listener`](crate::host::Listener), or single requests from an HTTP server of its own.

mod alarm;
#[cfg(feature = "client")]
mod client;
#[cfg(feature = "client")]
mod connections;
mod read;
#[cfg(feature = "router")]
mod server;
#[cfg(feature = "client")]
mod transport;
mod write;

#[cfg(feature = "router")]
pub use self::server::{Minded, Served, Service};
#[cfg(feature = "client")]
pub use self::{
    client::{Cancel, Client, Missed, Notifications, Options, Subscription, Update},
    connections::{ConnectionLimits, Connections, Proxies},
    transport::{Part, Transfer, Transport},
};
