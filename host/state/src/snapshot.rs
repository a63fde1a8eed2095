//! Some key groups of a step as they were at one instant.

use std::ops::Range;
use std::sync::Arc;

use crate::error::{Result, StateError};
use crate::key_copy::KeyCopy;
use crate::paging::PageSource;
use crate::store::{Run, SharedRuns, scan_keys};
use crate::stored::StoredKey;
use crate::totals::Totals;

#[derive(Clone, Default)]
pub struct Snapshot {
    /// Oldest first, among those that have a key group in common.
    pub runs: Vec<Run>,
    pub totals: Totals,
    /// No page has this number or a higher one.
    pub next_page: u64,
}

impl Snapshot {
    /// The part of several workers' snapshots that is of these key groups. No file is read or written.
    pub fn of_groups(snapshots: Vec<Self>, groups: &Range<usize>) -> Self {
        let (mut all, mut runs) = (Self::default(), Vec::new());
        for Self { runs: own, totals, next_page } in snapshots {
            all.totals.extend(totals, groups);
            all.next_page = all.next_page.max(next_page);
            let narrowed = own.into_iter().map(|run| Run {
                groups: run.groups.start.max(groups.start)..run.groups.end.min(groups.end),
                ..run
            });
            // Compaction wants the large ones first, and each worker's must stay in their order.
            let mut later = 0;
            let own = narrowed.filter(|run| !run.groups.is_empty()).rev().map(|run| {
                later += run.bytes();
                (later, run)
            });
            runs.extend(own);
        }
        runs.sort_by_key(|(with_later, _)| std::cmp::Reverse(*with_later));
        Self { runs: runs.into_iter().map(|(_, run)| run).collect(), ..all }
    }

    /// Hands each of its keys to `read`.
    pub fn for_each_key(&self, mut read: impl FnMut(&StoredKey) -> Result<()>) -> Result<()> {
        let runs = Arc::new(SharedRuns::new(self.runs.clone()));
        StateError::catch(|| {
            scan_keys(&self.runs, |key, header, value| {
                let source = (!header.pages.is_empty()).then(|| PageSource::new(key, &runs));
                read(&StoredKey { key, wakes: header.wakes, value, source })
            })
        })?
    }

    /// Hands the key to `read`, if there is such a key.
    pub fn look_up<T>(
        &self,
        key: &[u8],
        read: impl FnOnce(&StoredKey) -> Result<T>,
    ) -> Result<Option<T>> {
        KeyCopy { key: key.into(), runs: self.runs.clone(), in_memory: None }.read(read)
    }
}
