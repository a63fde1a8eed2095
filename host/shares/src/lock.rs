use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks and ignores poisoning. The host keeps guarded data consistent at all times, so a panic cannot corrupt it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
