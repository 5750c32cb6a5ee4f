//! Tells a new session what the user told the one that was lost.

use std::collections::BTreeSet;

use serde_json::json;

use super::calls::Goal;
use super::{CallOptions, Client, ErrorKind};
use crate::jsonrpc::{Json, Object};
use crate::protocol::{Generation, method};

/// What a legacy server has agreed to remember.
#[derive(Clone, Default)]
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
            _ => self.retract(method, params),
        }
    }

    /// Forgets what a request overrides.
    fn retract(&mut self, method: &str, params: &Object) {
        match method {
            method::SET_LOG_LEVEL => self.log_level = None,
            method::UNSUBSCRIBE => drop(self.subscriptions.remove(&*params.text("uri").unwrap_or_default())),
            _ => {}
        }
    }
}

impl Client {
    pub(super) fn restore(&mut self, generation: Generation) {
        // Requests arrive in any order, so an old wish could undo a call that is about to be repeated.
        let mut wishes = self.wishes.clone();
        for call in self.calls.values().filter(|call| call.goal == Goal::Result) {
            wishes.retract(&call.method, &call.params);
        }
        let Wishes { log_level, subscriptions } = &wishes;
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
