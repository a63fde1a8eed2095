//! A snapshot, from its cut until its files are written.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::index::Slot;
use crate::snapshot::Snapshot;
use crate::store::{StateFile, WriteBuffer};
use crate::table::slots::SlotSet;
use crate::task::Task;

/// Keys are written a few at a time while they go on changing, and a key that is about to change is written first.
/// So the cut costs nothing per key, and no key is copied twice.
pub(super) struct Flush {
    /// Whether it writes all keys, and replaces all runs.
    pub is_full: bool,
    pub unwritten: SlotSet,
    pub buffer: WriteBuffer,
    pub writing: VecDeque<Task<Option<Arc<StateFile>>>>,
    pub written: Vec<Arc<StateFile>>,
    /// Removed keys. They stay in memory until the files with their tombstones are in use.
    pub removed: Vec<Slot>,
    /// With the runs that there were at the cut, and the totals of all that has been written.
    pub snapshot: Snapshot,
}
