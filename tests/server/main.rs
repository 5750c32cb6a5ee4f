//! The server's machines, through their public API, with no socket and no clock.
#![cfg(feature = "server")]

mod answers;
mod authentication;
mod back_pressure;
mod batches;
mod broadcasts;
mod cancellation;
mod client;
mod cors;
mod disorder;
mod eras;
mod input;
mod pipe;
mod rates;
mod request;
mod request_state;
mod resumption;
mod rig;
mod sessions;
mod settings;
mod shutdown;
mod stages;
mod subscriptions;
