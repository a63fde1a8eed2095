//! Finds a step's keys in a checkpoint of any format.

use std::ops::Range;
use std::sync::Arc;

use plimsoll_batch::key_group;
use plimsoll_state::{Snapshot, StateError, StateFile, StoredKey};

use crate::checkpoint::format::{Checkpoint, StepState};
use crate::checkpoint::section;
use crate::state::FileName;

/// From this format on, keys are in state files.
pub(super) const FIRST_WITH_FILES: u32 = 3;

pub(crate) struct SavedKeys<'a> {
    pub checkpoint: &'a Checkpoint,
    pub step: &'a StepState,
    pub open: &'a dyn Fn(&FileName) -> Result<Arc<StateFile>, StateError>,
}

impl SavedKeys<'_> {
    /// `None` for an earlier format, whose keys are [listed](Self::listed).
    pub fn snapshot(&self, groups: &Range<usize>) -> Result<Option<Snapshot>, StateError> {
        if self.checkpoint.version < FIRST_WITH_FILES {
            return Ok(None);
        }
        let sections = self.step.sections_with(groups);
        let snapshots = sections.map(|each| {
            section::read((self.checkpoint.block(each.block), &each.files), groups, self.open)
        });
        Ok(Some(Snapshot::of_groups(snapshots.collect::<Result<_, _>>()?, groups)))
    }

    /// The keys of these groups, in format 1 or 2. The first has no sections.
    pub fn listed(
        &self,
        groups: &Range<usize>,
    ) -> impl Iterator<Item = Result<StoredKey<'_>, StateError>> {
        let blocks = self.step.sections_with(groups).map(|section| section.block);
        let blocks = blocks.chain(self.step.sections.is_empty().then_some(self.step.block));
        let keys = blocks.flat_map(|block| StoredKey::all(self.checkpoint.block(block)));
        keys.filter(|stored| {
            stored.as_ref().map_or(true, |stored| groups.contains(&key_group(stored.key)))
        })
    }

    /// Hands the key to `read`, if there is such a key.
    pub fn look_up<T>(
        &self,
        key: &[u8],
        read: impl FnOnce(&StoredKey) -> Result<T, StateError>,
    ) -> Result<Option<T>, StateError> {
        let group = key_group(key)..key_group(key) + 1;
        if let Some(snapshot) = self.snapshot(&group)? {
            return snapshot.look_up(key, read);
        }
        let found = self
            .listed(&group)
            .find(|stored| stored.as_ref().map_or(true, |stored| stored.key == key));
        found.map(|stored| read(&stored?)).transpose()
    }
}
