//! A router's table of tools.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::Tool;
use crate::jsonrpc::Object;

pub(super) struct Tools<S> {
    /// Each with its place in the listing, which is the order in which they were added.
    by_name: FxHashMap<String, (u64, Arc<Tool<S>>)>,
    added: u64,
    /// Encoded once after each change.
    listing: OnceLock<Object>,
}

impl<S> Default for Tools<S> {
    fn default() -> Self {
        Self { by_name: FxHashMap::default(), added: 0, listing: OnceLock::new() }
    }
}

impl<S> Tools<S> {
    pub(super) fn get(&self, name: &str) -> Option<&Arc<Tool<S>>> {
        self.by_name.get(name).map(|(_, tool)| tool)
    }

    /// Returns the tool that it replaces, so that the user's code is not dropped under a lock.
    pub(super) fn insert(&mut self, tool: Tool<S>) -> Option<Arc<Tool<S>>> {
        self.added += 1;
        self.listing.take();
        let place = self.by_name.get(tool.name()).map_or(self.added, |&(place, _)| place);
        self.by_name.insert(tool.name().to_owned(), (place, Arc::new(tool))).map(|(_, tool)| tool)
    }

    pub(super) fn remove(&mut self, name: &str) -> Option<Arc<Tool<S>>> {
        self.listing.take();
        self.by_name.remove(name).map(|(_, tool)| tool)
    }

    pub(super) fn in_order(&self) -> Vec<&Tool<S>> {
        let mut tools: Vec<_> = self.by_name.values().collect();
        tools.sort_unstable_by_key(|(place, _)| *place);
        tools.into_iter().map(|(_, tool)| &**tool).collect()
    }

    pub(super) fn listing(&self) -> Object {
        let encode = || {
            let descriptions: Vec<_> = self.in_order().into_iter().map(|tool| &tool.description).collect();
            Object::builder().member("tools", &descriptions).expect("descriptions always encode").finish()
        };
        self.listing.get_or_init(encode).clone()
    }
}
