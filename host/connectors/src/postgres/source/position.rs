//! How far a table has been read.

use serde::{Deserialize, Serialize};

/// Its serialized form is part of the checkpoint format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TablePosition {
    pub records: u64,
    /// The table's OID, once reading has begun.
    pub(super) table: Option<u32>,
    /// Oldest first. They are dropped once all changes are later than the last.
    pub(super) snapshots: Vec<SnapshotPart>,
    pub(super) has_all_rows: bool,
    /// The changes of transactions that commit before this place in the log have been read.
    pub lsn: u64,
    /// And so many of the transaction that commits there.
    pub(super) changes: u64,
}

/// The rows that one snapshot has given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct SnapshotPart {
    /// It holds the transactions that commit before this.
    pub lsn: u64,
    /// It has the keys after the last part's, up to this one. The last part of all has the rest.
    pub last_key: Vec<String>,
}

impl TablePosition {
    /// Whether it needs the changes from `lsn` on.
    pub fn has_begun(&self) -> bool {
        self.has_all_rows || !self.snapshots.is_empty()
    }

    pub(super) fn advance(&mut self, lsn: u64) {
        if lsn > self.lsn {
            (self.lsn, self.changes) = (lsn, 0);
        }
        if self.snapshots.last().is_some_and(|last| last.lsn <= self.lsn) {
            self.snapshots.clear();
        }
    }
}
