//! One key as it was at some instant, which another thread can read while its table goes on.

use std::sync::Arc;

use plimsoll_time::Timestamp;

use crate::error::{Result, StateError};
use crate::paging::PageSource;
use crate::store::{Run, SharedRuns};
use crate::stored::StoredKey;

/// Its wake-up times, and its state's bytes.
type KeyEntry = ([Option<Timestamp>; 2], Vec<u8>);

/// The default is a key that does not exist.
#[derive(Default)]
pub struct KeyCopy {
    pub(crate) key: Vec<u8>,
    /// They have its pages, and the key itself unless that was in memory.
    pub(crate) runs: Vec<Run>,
    pub(crate) in_memory: Option<KeyEntry>,
}

impl KeyCopy {
    /// Hands the key to `read`, if there is such a key.
    pub fn read<T>(self, read: impl FnOnce(&StoredKey) -> Result<T>) -> Result<Option<T>> {
        let (key, runs, mut found) =
            (&self.key[..], Arc::new(SharedRuns::new(self.runs)), self.in_memory);
        if found.is_none() {
            runs.lock().get_keys(&[key], |_, header, value| {
                found = Some((header.wakes, value.to_vec()));
                Ok(())
            })?;
        }
        let Some((wakes, value)) = found else { return Ok(None) };
        let source = Some(PageSource::new(key, &runs));
        StateError::catch(|| read(&StoredKey { key, wakes, value: &value, source }))?.map(Some)
    }
}
