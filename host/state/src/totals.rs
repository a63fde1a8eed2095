//! How much a step has stored, by key group, so that rescaling needs to read none of it.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::HashMap;
use plimsoll_batch::key_group;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// What one key adds.
pub(crate) struct KeyTotals {
    pub bytes: usize,
    pub pages: u64,
    pub versions: SmallVec<[u32; 2]>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct GroupTotals {
    keys: u64,
    bytes: usize,
    pages: u64,
    /// Each state version, with the number of keys that have it.
    versions: SmallVec<[(u32, u64); 1]>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Totals(HashMap<u16, GroupTotals>);

impl Totals {
    #[inline]
    pub(crate) fn add(&mut self, key: &[u8], totals: &KeyTotals) {
        let group = self.0.entry(key_group(key) as u16).or_default();
        group.keys += 1;
        group.bytes += totals.bytes;
        group.pages += totals.pages;
        for &version in &totals.versions {
            match group.versions.iter_mut().find(|(other, _)| *other == version) {
                Some((_, keys)) => *keys += 1,
                None => group.versions.push((version, 1)),
            }
        }
    }

    #[inline]
    pub(crate) fn subtract(&mut self, key: &[u8], totals: &KeyTotals) {
        let number = key_group(key) as u16;
        let Some(group) = self.0.get_mut(&number).filter(|group| group.keys > 1) else {
            return drop(self.0.remove(&number));
        };
        group.keys -= 1;
        group.bytes = group.bytes.saturating_sub(totals.bytes);
        group.pages = group.pages.saturating_sub(totals.pages);
        group.versions.retain(|(version, keys)| {
            *keys = keys.saturating_sub(totals.versions.contains(version).into());
            *keys > 0
        });
    }

    /// Takes in those of `other`'s key groups that are among `groups`.
    pub(crate) fn extend(&mut self, other: Self, groups: &Range<usize>) {
        self.0
            .extend(other.0.into_iter().filter(|(group, _)| groups.contains(&usize::from(*group))));
    }

    pub fn keys(&self) -> u64 {
        self.0.values().map(|group| group.keys).sum()
    }

    /// The memory that the keys would take.
    pub fn bytes(&self) -> usize {
        self.0.values().map(|group| group.bytes).sum()
    }

    pub(crate) fn pages(&self) -> u64 {
        self.0.values().map(|group| group.pages).sum()
    }

    /// The state versions of all that guests have stored.
    pub fn versions(&self) -> BTreeSet<u32> {
        self.0.values().flat_map(|group| &group.versions).map(|(version, _)| *version).collect()
    }
}
