//! Counts what is under way, up to a limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

#[derive(Debug)]
pub(crate) struct Gauge {
    count: Arc<AtomicUsize>,
    limit: usize,
}

/// One unit of a gauge, given back when it is dropped.
#[derive(Debug)]
pub(crate) struct Permit(Arc<AtomicUsize>);

impl Gauge {
    pub(crate) fn new(limit: usize) -> Self {
        Self { count: Arc::default(), limit }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.count.load(Ordering::SeqCst) == 0
    }

    pub(crate) fn take(&self) -> Option<Permit> {
        let before = self.count.fetch_add(1, Ordering::SeqCst);
        Some(Permit(Arc::clone(&self.count))).filter(|_| before < self.limit)
    }
}

/// For work that goes on in another form. It is counted twice until the first is dropped, whatever the limit.
impl Clone for Permit {
    fn clone(&self) -> Self {
        self.0.fetch_add(1, Ordering::SeqCst);
        Self(Arc::clone(&self.0))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}
