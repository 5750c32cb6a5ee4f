//! Results that a modern server has said may be kept for a while.
//!
//! The cache belongs to one client, and so to one set of credentials. A call with headers of its own may be
//! someone else's, and goes past it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::calls::{Call, Goal};
use super::subscriptions::wholes;
use crate::jsonrpc::{Json, Object};
use crate::protocol::{Change, method};
use crate::time::Instant;

/// A method, the resource that it reads if it does, and its parameters.
type Key = (String, String, Json);

/// What an entry costs beyond its texts.
const OVERHEAD: usize = 512;

#[derive(Default)]
pub(super) struct Cache {
    entries: BTreeMap<Key, (Instant, Object)>,
    by_expiry: BTreeSet<(Instant, Key)>,
    size: usize,
    /// Counts the times that something was dropped. A result that was on its way meanwhile may be stale.
    pub epoch: u64,
}

impl Cache {
    pub(super) fn get(&self, call: &Call, now: Instant) -> Option<Object> {
        let is_allowed = !self.entries.is_empty() && call.goal == Goal::Result && !call.options.wants_fresh;
        let (expiry, result) = self.entries.get(&is_allowed.then(|| key(call))??)?;
        (now < *expiry).then(|| result.clone())
    }

    pub(super) fn put(&mut self, call: &Call, result: &Object, now: Instant, max_size: usize) {
        // No attempt has an epoch from the future, so that marks a result that did not come from the server.
        let Some(key) = key(call).filter(|_| call.cache_epoch <= self.epoch) else { return };
        self.remove(&key);
        let millis = result.get("ttlMs").and_then(|ttl| ttl.decode().ok()).unwrap_or(0);
        if millis > 0 && call.cache_epoch == self.epoch && weigh(&key, result) <= max_size {
            let expiry = now + Duration::from_millis(millis);
            self.size += weigh(&key, result);
            self.by_expiry.insert((expiry, key.clone()));
            self.entries.insert(key, (expiry, result.detached()));
        }
        while let Some((_, key)) = self.by_expiry.first().filter(|(at, _)| *at <= now || self.size > max_size)
        {
            self.remove(&key.clone());
        }
    }

    pub(super) fn changed(&mut self, change: &Change) {
        match change {
            Change::Tools => self.forget(method::LIST_TOOLS, ""),
            Change::Prompts => self.forget(method::LIST_PROMPTS, ""),
            Change::Resource(uri) => {
                self.forget(method::READ_RESOURCE, uri);
                wholes(uri).for_each(|whole| {
                    self.forget_while(method::READ_RESOURCE, whole, |other| other == whole)
                });
            }
            // One of those that have been read may be gone.
            Change::Resources => {
                [method::LIST_RESOURCES, method::LIST_RESOURCE_TEMPLATES, method::READ_RESOURCE]
                    .into_iter()
                    .for_each(|method| self.forget(method, ""))
            }
        }
    }

    /// A server's error suggests that what led to the request is out of date, such as a cursor or a tool.
    pub(super) fn doubt(&mut self, refused: &Call) {
        match &*refused.method {
            method::CALL_TOOL => self.changed(&Change::Tools),
            method::GET_PROMPT => self.changed(&Change::Prompts),
            listing => self.forget(listing, &refused.params.text("uri").unwrap_or_default()),
        }
    }

    pub(super) fn clear(&mut self) {
        *self = Self { epoch: self.epoch + 1, ..Self::default() };
    }

    /// Drops a method's results for every URI that starts with `uri`.
    fn forget(&mut self, method: &str, uri: &str) {
        self.forget_while(method, uri, |other| other.starts_with(uri));
    }

    fn forget_while(&mut self, method: &str, uri: &str, is_meant: impl Fn(&str) -> bool) {
        self.epoch += 1;
        // No object sorts before the number.
        let keys =
            self.entries.range((method.to_owned(), uri.to_owned(), Json::from(0))..).map(|(key, _)| key);
        let keys: Vec<_> = keys.take_while(|key| key.0 == method && is_meant(&key.1)).cloned().collect();
        keys.iter().for_each(|key| self.remove(key));
    }

    fn remove(&mut self, key: &Key) {
        if let Some((key, (expiry, result))) = self.entries.remove_entry(key) {
            self.size -= weigh(&key, &result);
            self.by_expiry.remove(&(expiry, key));
        }
    }
}

/// `None` if the result may depend on anything else.
fn key(call: &Call) -> Option<Key> {
    let is_trace = |key: &str| ["traceparent", "tracestate", "baggage"].contains(&key);
    let is_plain = method::is_cacheable(&call.method)
        && call.options.headers.is_none()
        && call.meta.iter().all(|meta| meta.iter().all(|(key, _)| is_trace(&key)))
        && ["inputResponses", "requestState"].iter().all(|key| call.params.count(key) == 0);
    let uri = || call.params.text("uri").unwrap_or_default().into_owned();
    is_plain.then(|| (call.method.to_string(), uri(), call.params.as_json().clone()))
}

fn weigh((_, uri, params): &Key, result: &Object) -> usize {
    OVERHEAD + 2 * uri.len() + params.as_bytes().len() + result.as_json().as_bytes().len()
}
