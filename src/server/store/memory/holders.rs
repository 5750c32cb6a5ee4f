//! Who holds how many sessions, so that whoever opens them without end pushes out only their own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::server::store::SessionId;
use crate::time::Instant;

#[derive(Default)]
pub(super) struct Holders {
    /// Each holder's sessions, by when they were last known to be used. Using one takes no lock here, so
    /// these times are brought up to date only when one has to go.
    queues: BTreeMap<Arc<str>, BTreeSet<(Instant, SessionId)>>,
    by_count: BTreeSet<(usize, Arc<str>)>,
    places: FxHashMap<SessionId, (Arc<str>, Instant)>,
}

impl Holders {
    pub(super) fn total(&self) -> usize {
        self.places.len()
    }

    pub(super) fn add(&mut self, holder: &str, session: SessionId, used: Instant) {
        let holder =
            self.queues.get_key_value(holder).map_or_else(|| holder.into(), |(known, _)| Arc::clone(known));
        self.change(&holder, |queue| queue.insert((used, session)));
        self.places.insert(session, (holder, used));
    }

    pub(super) fn remove(&mut self, session: SessionId) {
        if let Some((holder, used)) = self.places.remove(&session) {
            self.change(&holder, |queue| queue.remove(&(used, session)));
        }
    }

    /// The session that has been idle for longest, of the holder with most that has an idle one. Nobody loses one to
    /// a `newcomer` who holds more.
    pub(super) fn idlest(
        &mut self,
        newcomer: &str,
        now: Instant,
        idle_since: impl Fn(SessionId) -> Option<Instant>,
    ) -> Option<SessionId> {
        /// How many holders are looked at, and how many busy sessions of each. Those go to the back, so the next
        /// search goes on from there.
        const MAX_HOLDERS: usize = 32;
        const MAX_BUSY: usize = 256;
        for rank in 0..MAX_HOLDERS {
            let (count, holder) = self.by_count.iter().nth_back(rank)?.clone();
            let found = self.idlest_of(&holder, count.min(MAX_BUSY), now, &idle_since);
            if found.is_some() || *holder == *newcomer {
                return found;
            }
        }
        None
    }

    fn idlest_of(
        &mut self,
        holder: &str,
        max_busy: usize,
        now: Instant,
        idle_since: impl Fn(SessionId) -> Option<Instant>,
    ) -> Option<SessionId> {
        let mut busy = 0;
        while busy < max_busy {
            let &(known, session) = self.queues.get(holder)?.first()?;
            let used = match idle_since(session) {
                Some(used) if used <= known => return Some(session),
                Some(used) => used,
                None => {
                    busy += 1;
                    now.max(known) + std::time::Duration::from_nanos(1)
                }
            };
            self.remove(session);
            self.add(holder, session, used);
        }
        None
    }

    fn change(
        &mut self,
        holder: &Arc<str>,
        change: impl FnOnce(&mut BTreeSet<(Instant, SessionId)>) -> bool,
    ) {
        let queue = self.queues.entry(Arc::clone(holder)).or_default();
        self.by_count.remove(&(queue.len(), Arc::clone(holder)));
        change(queue);
        match queue.len() {
            0 => drop(self.queues.remove(holder)),
            count => drop(self.by_count.insert((count, Arc::clone(holder)))),
        }
    }
}
