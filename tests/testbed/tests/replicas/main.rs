//! Replicas on one store. The ignored tests start their own `valkey-server` or `redis-server`.

mod contract;
mod crossing;
mod deaths;
mod outages;
mod settings;
mod support;
mod trips;
