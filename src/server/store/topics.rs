//! The resources that a listener has subscribed to.

use std::sync::Arc;

use sha2::{Digest, Sha256};

/// Stands for the URI of a resource. It is a digest, so that a long URI costs no more than a short one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Topic(pub u128);

impl Topic {
    /// The topic of this URI.
    pub fn of(uri: &str) -> Self {
        Self(u128::from_be_bytes(*Sha256::digest(uri).first_chunk().expect("a digest has 32 bytes")))
    }
}

/// A set of topics that is cheap to clone, and takes no memory while it is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Topics(Option<Arc<Vec<Topic>>>);

impl Topics {
    /// The topics, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Topic> {
        self.sorted().iter().copied()
    }

    /// Whether it has this one.
    pub fn contains(&self, topic: Topic) -> bool {
        self.sorted().binary_search(&topic).is_ok()
    }

    pub(super) fn insert(&mut self, topic: Topic) {
        if let Err(place) = self.sorted().binary_search(&topic) {
            Arc::make_mut(self.0.get_or_insert_default()).insert(place, topic);
        }
    }

    pub(super) fn remove(&mut self, topic: Topic) {
        *self = self.iter().filter(|&other| other != topic).collect();
    }

    fn sorted(&self) -> &[Topic] {
        self.0.as_ref().map_or(&[], |topics| topics)
    }
}

impl FromIterator<Topic> for Topics {
    fn from_iter<I: IntoIterator<Item = Topic>>(topics: I) -> Self {
        let mut topics = Vec::from_iter(topics);
        topics.sort_unstable();
        topics.dedup();
        Self((!topics.is_empty()).then(|| Arc::new(topics)))
    }
}
