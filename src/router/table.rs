//! A router's tools, prompts, resources or templates: found by name, and listed in pages.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use rustc_hash::FxHashMap;

use crate::jsonrpc::{Json, Object, ObjectBuilder};
use crate::server::CallError;

#[expect(missing_debug_implementations, reason = "only a sealed trait names it")]
pub struct Table<T: ?Sized>(RwLock<Rows<T>>);

struct Rows<T: ?Sized> {
    by_name: FxHashMap<String, (u64, Arc<T>)>,
    /// By place, which is the order in which they were added. Each description is encoded once.
    listing: BTreeMap<u64, (Json, Arc<T>)>,
    added: u64,
}

impl<T: ?Sized> Default for Table<T> {
    fn default() -> Self {
        Self(RwLock::new(Rows { by_name: FxHashMap::default(), listing: BTreeMap::new(), added: 0 }))
    }
}

/// What is taken out is returned, so that the user's code is not dropped under the lock.
impl<T: ?Sized> Table<T> {
    pub(super) fn get(&self, name: &str) -> Option<Arc<T>> {
        self.rows().by_name.get(name).map(|(_, item)| Arc::clone(item))
    }

    /// Looks through the items in their order.
    pub(super) fn find_map<U>(&self, look: impl FnMut(&Arc<T>) -> Option<U>) -> Option<U> {
        self.rows().listing.values().map(|(_, item)| item).find_map(look)
    }

    pub(super) fn insert(&self, name: String, description: Json, item: Arc<T>) -> Option<Arc<T>> {
        let mut rows = self.0.write().unwrap_or_else(PoisonError::into_inner);
        rows.added += 1;
        let place = rows.by_name.get(&name).map_or(rows.added, |&(place, _)| place);
        rows.by_name.insert(name, (place, Arc::clone(&item)));
        rows.listing.insert(place, (description, item)).map(|(_, replaced)| replaced)
    }

    pub(super) fn remove(&self, name: &str) -> Option<Arc<T>> {
        let mut rows = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let (place, removed) = rows.by_name.remove(name)?;
        rows.listing.remove(&place);
        Some(removed)
    }

    /// A cursor is the place of the last item that was listed, so it stays right while others come and go.
    pub(super) fn page(&self, key: &str, params: &Object, size: usize) -> Result<ObjectBuilder, CallError> {
        let rows = self.rows();
        let after = match params.get("cursor").filter(|cursor| !cursor.is_null()) {
            None => Some(0),
            Some(cursor) => {
                cursor.to_text().and_then(|text| if text.is_empty() { Some(0) } else { text.parse().ok() })
            }
        };
        let after = after
            .filter(|&after| after <= rows.added)
            .ok_or_else(|| CallError::invalid_params("Invalid cursor"))?;
        let (mut rest, mut last) = (rows.listing.range(after + 1..), after);
        let listed = rest.by_ref().take(size).inspect(|&(&place, _)| last = place);
        let page = Object::builder().raw(key, &Json::array(listed.map(|(_, (description, _))| description)));
        Ok(if rest.next().is_some() { page.text("nextCursor", &last.to_string()) } else { page })
    }

    fn rows(&self) -> RwLockReadGuard<'_, Rows<T>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }
}
