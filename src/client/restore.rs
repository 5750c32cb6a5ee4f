//! Tells a new session what the user told the one that was lost.

use std::collections::BTreeSet;

use serde_json::json;

use super::calls::Goal;
use super::{CallOptions, Client, ErrorKind};
use crate::jsonrpc::{Json, Object};
use crate::protocol::{Generation, method};

/// What a legacy server has agreed to remember.
#[derive(Default)]
pub(super) struct Wishes {
    log_level: Option<String>,
    subscriptions: BTreeSet<String>,
}

impl Wishes {
    /// Takes note of a request that succeeded.
    pub(super) fn record(&mut self, method: &str, params: &Object) {
        let text = |key| params.text(key).map(String::from);
        match method {
            method::SET_LOG_LEVEL => self.log_level = text("level"),
            method::SUBSCRIBE => self.subscriptions.extend(text("uri")),
            method::UNSUBSCRIBE => drop(self.subscriptions.remove(&text("uri").unwrap_or_default())),
            _ => {}
        }
    }
}

impl Client {
    pub(super) fn restore(&mut self, generation: Generation) {
        let Wishes { log_level, subscriptions } = &self.wishes;
        let one = |method, key, value: &str| (method, Object::builder().text(key, value).finish());
        let mut requests = Vec::new();
        if generation == Generation::Modern {
            log_level.iter().for_each(|level| self.modern.set_log_level(level));
            if !subscriptions.is_empty() {
                let filter = Json::from(json!({ "resourceSubscriptions": subscriptions }));
                requests.push((method::LISTEN, Object::builder().raw("notifications", &filter).finish()));
            }
        } else {
            requests.extend(log_level.iter().map(|level| one(method::SET_LOG_LEVEL, "level", level)));
            requests.extend(subscriptions.iter().map(|uri| one(method::SUBSCRIBE, "uri", uri)));
        }
        // What an earlier session still has under way would now be said twice.
        for id in self.calls_where(|call| call.goal == Goal::Restore) {
            self.give_up(id, ErrorKind::Cancelled);
        }
        for (method, params) in requests {
            self.begin(Goal::Restore, method.into(), params, CallOptions::default().safe_to_repeat());
        }
    }
}
