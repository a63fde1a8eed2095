//! A step's keys as the runtime sees them, whatever their values are.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::disk::Disk;
use crate::error::Result;
use crate::key_copy::KeyCopy;
use crate::memory::MemoryClaim;
use crate::snapshot::Snapshot;
use crate::stored::StoredKey;

/// What a table may use.
pub struct Environment {
    pub disk: Arc<dyn Disk>,
    pub memory: MemoryClaim,
    /// The key groups of its worker.
    pub groups: Range<usize>,
}

pub trait KeyedState: Any {
    /// Takes the cut, which costs nothing per key. Call this only when nothing is due or prepared.
    fn begin_snapshot(&mut self);

    /// Writes up to `most` more of the keys that have changed. With `wait`, it waits for its files if only those are left.
    fn continue_snapshot(&mut self, most: usize, wait: bool) -> Result<SnapshotProgress>;

    /// Starts from a snapshot of its key groups, whose keys are read when they are needed.
    fn open(&mut self, snapshot: Snapshot) -> Result<()>;

    /// Takes in one key, with all of its pages.
    fn restore(&mut self, stored: &StoredKey) -> Result<()>;

    /// Gives all keys up, at a moment when a snapshot could begin.
    fn hand_over(&mut self) -> LiveKeys;

    /// Takes what a step of the same shape has handed over, in place of its own keys.
    fn take_over(&mut self, keys: LiveKeys) -> Result<()>;

    /// Copies a key at a moment when a snapshot could begin, and reads no file. `None` while some of the key's pages
    /// may be in a file that is still being written.
    fn copy_key(&mut self, key: &[u8]) -> Option<KeyCopy>;

    fn storage(&self) -> StorageStats;
}

pub enum SnapshotProgress {
    MoreToWrite,
    /// The worker is woken when another thread has written a file.
    Waiting,
    Done(Snapshot),
}

/// A step's keys on one worker with their files, on their way to the step's next version.
pub struct LiveKeys(pub(crate) Box<dyn KeyedState + Send>);

impl LiveKeys {
    /// Writes them out, for a step that cannot take them over as they are.
    pub fn into_snapshot(mut self) -> Result<Snapshot> {
        self.0.begin_snapshot();
        loop {
            if let SnapshotProgress::Done(snapshot) = self.0.continue_snapshot(usize::MAX, true)? {
                return Ok(snapshot);
            }
        }
    }
}

/// Where state is, and how often it had to be fetched.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct StorageStats {
    pub memory_bytes: u64,
    /// The part of that which cannot go to disk, as far as a spill has found.
    pub pinned_bytes: u64,
    pub disk_bytes: u64,
    /// How often a record or a timer has needed its key, and how often that was read from a file.
    pub lookups: u64,
    pub misses: u64,
}

impl std::ops::AddAssign for StorageStats {
    fn add_assign(&mut self, other: Self) {
        self.memory_bytes += other.memory_bytes;
        self.pinned_bytes += other.pinned_bytes;
        self.disk_bytes += other.disk_bytes;
        self.lookups += other.lookups;
        self.misses += other.misses;
    }
}

impl StorageStats {
    /// The share of lookups that memory has answered. `None` before the first.
    pub fn hit_rate(&self) -> Option<f64> {
        (self.lookups > 0)
            .then(|| self.lookups.saturating_sub(self.misses) as f64 / self.lookups as f64)
    }
}
