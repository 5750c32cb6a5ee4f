//! The messages of the waits that have slept to their end: in this process, or on any replica.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Duration;

use redis::{Client, RedisResult};

const KEY: &str = "testbed:finished";

pub(crate) enum Finished {
    Here(Mutex<HashSet<String>>),
    Shared(Box<Client>),
}

impl Finished {
    pub(crate) fn new(store: Option<&str>) -> RedisResult<Self> {
        store
            .map_or(Ok(Self::Here(Mutex::default())), |url| Client::open(url).map(Box::new).map(Self::Shared))
    }

    pub(crate) fn add(&self, message: String) -> RedisResult<String> {
        match self {
            Self::Here(messages) => messages.lock().expect("nothing panics under it").insert(message.clone()),
            Self::Shared(store) => ask(store, "SADD", &message)?,
        };
        Ok(message)
    }

    pub(crate) fn has(&self, message: &str) -> RedisResult<bool> {
        match self {
            Self::Here(messages) => Ok(messages.lock().expect("nothing panics under it").contains(message)),
            Self::Shared(store) => ask(store, "SISMEMBER", message),
        }
    }
}

/// A connection for each question outlasts any restart of the store.
fn ask(store: &Client, command: &str, message: &str) -> RedisResult<bool> {
    redis::cmd(command)
        .arg(KEY)
        .arg(message)
        .query(&mut store.get_connection_with_timeout(Duration::from_secs(1))?)
}
