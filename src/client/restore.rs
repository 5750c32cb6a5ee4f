//! Tells a new session what the user told the one that was lost.

use std::collections::BTreeSet;

use super::calls::Goal;
use super::{CallId, CallOptions, Client, Error, ErrorKind, Outcome};
use crate::jsonrpc::Object;
use crate::protocol::{Change, Generation, method};

/// What a legacy server has agreed to remember.
#[derive(Clone, Default)]
pub(super) struct Wishes {
    log_level: Option<String>,
    subscriptions: BTreeSet<String>,
    /// What stands in for those on a server that has become modern.
    listen: Option<CallId>,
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

    pub(super) fn has(&self, change: &Change) -> bool {
        matches!(change, Change::Resource(uri) if self.subscriptions.contains(&**uri))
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
        let Wishes { log_level, subscriptions, .. } = &wishes;
        // From one modern server to the next it goes on, and keeps its backoff.
        if let Some(earlier) = self.wishes.listen.take_if(|_| generation != Generation::Modern) {
            self.end_subscription(earlier, Error::new(ErrorKind::Cancelled, Outcome::NotRun));
        }
        let one = |method, key, value: &str| (method, Object::builder().text(key, value).finish());
        let mut requests = Vec::new();
        if generation == Generation::Modern {
            log_level.iter().for_each(|level| self.modern.set_log_level(level));
            let is_listening = self.wishes.listen.is_some_and(|id| self.subscriptions.contains_key(&id));
            if !subscriptions.is_empty() && !is_listening {
                let filter = subscriptions.iter().map(Change::resource).collect();
                self.wishes.listen = Some(self.begin_subscription(&filter, CallOptions::default(), false));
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
