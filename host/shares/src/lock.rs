use std::sync::{Mutex, MutexGuard, PoisonError};

/// What a mutex of the host guards is whole at every moment, so another thread's panic does not spoil it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
