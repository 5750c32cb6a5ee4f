//! The stages of the pipeline, a file each. `pipeline` puts them in order.

pub(super) mod accept;
pub(super) mod auth;
pub(super) mod body;
pub(super) mod cors;
mod dispatch;
pub(super) mod era;
pub(super) mod health;
pub(super) mod origin;
pub(super) mod rate;
pub(super) mod route;
mod session;
