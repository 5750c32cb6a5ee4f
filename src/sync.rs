use std::sync::{Mutex, MutexGuard, PoisonError};

/// No user's code runs under this crate's locks, so a panic elsewhere leaves their data sound.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
