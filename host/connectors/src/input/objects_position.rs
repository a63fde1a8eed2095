//! Which of a followed bucket's objects have been read.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::input::Position;

/// It remembers at least this many objects, and forgets the oldest this many at a time.
const REMEMBERED: usize = 10_000;
const FORGOTTEN_AT_ONCE: u64 = 1000;

/// An object with the contents that it had. Its key is hashed, as that is long and may hold a secret.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Version {
    pub key: u64,
    pub contents: u32,
    pub modified: i64,
}

impl Version {
    pub fn is_same(&self, other: &Self) -> bool {
        (self.key, self.contents) == (other.key, other.contents)
    }
}

/// Its serialized form is part of the checkpoint format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ObjectsPosition {
    /// How many objects have been read to their ends.
    pub objects: u64,
    /// By key, the contents and the time of the newest of those.
    remembered: BTreeMap<u64, (u32, i64)>,
    /// Objects from before this time are taken as read. At most `forgotten` of them have been.
    horizon: Option<i64>,
    forgotten: u64,
    pub(super) begun: Option<(Version, Position)>,
}

impl ObjectsPosition {
    fn is_forgotten(&self, version: &Version) -> bool {
        Some(version.modified) < self.horizon
    }

    pub(super) fn has_read(&mut self, version: &Version) -> bool {
        match self.remembered.get_mut(&version.key) {
            // The same bytes may have been uploaded again, and must be remembered from then.
            Some((contents, modified)) if *contents == version.contents => {
                *modified = version.modified.max(*modified);
                true
            }
            _ => self.is_forgotten(version),
        }
    }

    pub(super) fn has_read_another(&self, version: &Version) -> bool {
        self.remembered.contains_key(&version.key)
    }

    /// How many of a whole listing have come too late to be told from those that were read.
    pub(super) fn count_missed<'a>(&mut self, listed: impl Iterator<Item = &'a Version>) -> u64 {
        let old = listed.filter(|version| self.is_forgotten(version)).count() as u64;
        old.saturating_sub(std::mem::replace(&mut self.forgotten, old))
    }

    /// How many of the objects that have been read between this position and `later` are not in a whole listing.
    pub(super) fn count_gone<'a>(
        mut self,
        mut later: Self,
        listed: impl Iterator<Item = &'a Version>,
    ) -> u64 {
        let read = later.objects.saturating_sub(self.objects);
        let left = listed.filter(|version| !self.has_read(version) && later.has_read(version));
        read.saturating_sub(left.count() as u64)
    }

    pub(super) fn note_read(&mut self, version: Version, oldest_unread: Option<i64>) {
        self.remembered.insert(version.key, (version.contents, version.modified));
        self.objects += 1;
        let known = self.remembered.len();
        if known <= REMEMBERED || !self.objects.is_multiple_of(FORGOTTEN_AT_ONCE) {
            return;
        }
        let mut times: Vec<_> = self.remembered.values().map(|(_, modified)| *modified).collect();
        let oldest_kept = *times.select_nth_unstable(known - REMEMBERED).1;
        let horizon = oldest_kept.min(oldest_unread.unwrap_or(i64::MAX));
        self.horizon = self.horizon.max(Some(horizon));
        self.remembered.retain(|_, (_, modified)| *modified >= horizon);
        self.forgotten += (known - self.remembered.len()) as u64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stays_small_and_tells_of_an_object_that_comes_too_late() {
        // Seven objects a second, as stores give whole seconds.
        let version = |key: u64| Version { key, contents: 0, modified: key as i64 / 7 * 1000 };
        let (all, mut position) =
            (Vec::from_iter((0..30_000).map(version)), ObjectsPosition::default());
        for (index, each) in all.iter().enumerate() {
            assert!(!position.has_read(each), "{index}");
            position.note_read(*each, all.get(index + 1).map(|next| next.modified));
            assert!(position.remembered.len() < REMEMBERED + 1010);
        }
        assert!(all.iter().all(|each| position.has_read(each)));
        assert_eq!(position.count_missed(all.iter()), 0);
        let [slow, too_slow] =
            [20_010, 19_000].map(|like| Version { key: like + 30_000, ..version(like) });
        assert!(!position.has_read(&slow));
        assert_eq!(position.count_missed(all.iter().chain([&slow, &too_slow])), 1);
        assert_eq!(position.count_missed(all.iter().chain([&slow, &too_slow])), 0);
    }
}
