//! What the tests share.

mod balancer;
#[path = "../../common/mod.rs"]
mod common;
mod engine;
mod server;
mod user;
#[expect(dead_code, reason = "the server's tests use the rest")]
#[path = "../../server/support/wire.rs"]
mod wire;

pub(crate) use balancer::Balancer;
pub(crate) use common::{NEVER, PATIENCE, assert_says, wait_until};
pub(crate) use engine::{Engine, Process, free_port};
use mcp_sansio_blocking::Generation;
pub(crate) use server::Server;
pub(crate) use user::{User, record};

pub(crate) const GENERATIONS: [Generation; 3] = [Generation::Modern, Generation::Legacy, Generation::HttpSse];
