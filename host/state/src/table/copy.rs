//! Copies one key for someone who wants to look at it.

use crate::key_copy::KeyCopy;
use crate::table::entry::{Entries, InFiles};
use crate::table::keys::Keys;

impl Keys {
    /// The key stays where it is, and does not count as used.
    pub fn copy(&mut self, entries: &mut dyn Entries, key: &[u8]) -> Option<KeyCopy> {
        let in_memory = match self.find(entries, self.hash(key), key) {
            // The files may still have what it held before it went.
            None if self.cold_keys == 0 => return Some(KeyCopy::default()),
            None => None,
            Some(slot) => {
                let (head, state) = entries.parts(slot);
                if head.status.is_removed() {
                    return Some(KeyCopy::default());
                } else if head.in_files == InFiles::WithPages && self.flush.is_some() {
                    return None;
                }
                let mut value = Vec::new();
                state.write(&mut value);
                Some((self.timers.each_ref().map(|queue| queue.wake_of(slot)), value))
            }
        };
        Some(KeyCopy { key: key.into(), runs: self.store.settled_runs(), in_memory })
    }
}
