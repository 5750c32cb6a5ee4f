//! Runs each example's program against real sockets.

mod gateway;
mod loops;
mod notes;
mod support;
