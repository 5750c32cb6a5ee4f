//! What the tests share.

mod adapter;
mod authority;
#[path = "../../common/mod.rs"]
mod common;
mod server;

pub(crate) use adapter::{Adapter, Client, config, either, network, runtime};
pub(crate) use authority::Authority;
pub(crate) use common::{NEVER, PATIENCE, assert_says, wait_until};
pub(crate) use server::{Peer, Request, Server, UNREAD, echo};
