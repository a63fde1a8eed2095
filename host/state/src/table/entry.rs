//! A key in memory, with its state and with what the files have of it.

use std::ops::Deref;

use plimsoll_time::Domain;
use smallvec::SmallVec;

use crate::error::Result;
use crate::index::Slot;
use crate::paging::PageVisitor;
use crate::prefetch::prefetch;
use crate::stored::{Stored, StoredKey, append};

const SHORT_KEY_BYTES: usize = 22;

pub(super) enum Key {
    Short(u8, [u8; SHORT_KEY_BYTES]),
    Long(Box<[u8]>),
}

impl Default for Key {
    #[inline(always)]
    fn default() -> Self {
        Self::Short(0, [0; SHORT_KEY_BYTES])
    }
}

impl From<&[u8]> for Key {
    #[inline]
    fn from(key: &[u8]) -> Self {
        let mut bytes = [0; SHORT_KEY_BYTES];
        let Some(start) = bytes.get_mut(..key.len()) else { return Self::Long(key.into()) };
        start.copy_from_slice(key);
        Self::Short(key.len() as u8, bytes)
    }
}

impl Deref for Key {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Short(length, bytes) => &bytes[..SHORT_KEY_BYTES.min(usize::from(*length))],
            Self::Long(bytes) => bytes,
        }
    }
}

/// Whether a key has changed since it was written, and whether it has been removed.
///
/// A change is marked in one of two ways, which take turns from one snapshot to the next. So a single comparison
/// tells that a key needs nothing done before it is changed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Status(u8);

impl Status {
    pub const WRITTEN: Self = Self(0);
    pub const CHANGED: Self = Self(1);
    const CHANGE_BITS: u8 = 0b11;
    const REMOVED_BIT: u8 = 0b100;

    /// For a mark of change: the other one.
    pub fn other(self) -> Self {
        Self(self.0 ^ Self::CHANGE_BITS)
    }

    pub fn is_changed(self) -> bool {
        self.0 & Self::CHANGE_BITS != 0
    }

    pub fn is_removed(self) -> bool {
        self.0 & Self::REMOVED_BIT != 0
    }

    pub fn removed(self) -> Self {
        Self(self.0 | Self::REMOVED_BIT)
    }

    pub fn written(self) -> Self {
        Self(self.0 & Self::REMOVED_BIT)
    }
}

/// What a lookup in the files would find.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum InFiles {
    #[default]
    Nothing,
    Whole,
    WithPages,
}

#[derive(Default)]
pub(super) struct Head {
    /// Empty while the slot is free.
    pub key: Key,
    pub hash: u32,
    pub status: Status,
    /// It rises with each use, and falls each time that a spill passes the key over.
    pub uses: u8,
    pub in_files: InFiles,
    /// A bit for each domain in which the files have a timer for its present wake-up time.
    pub stored_wakes: u8,
}

impl Head {
    #[inline(always)]
    pub fn has_stored_wake(&self, domain: Domain) -> bool {
        self.stored_wakes >> domain as u8 & 1 == 1
    }

    /// Returns whether it had one.
    #[inline(always)]
    pub fn set_stored_wake(&mut self, domain: Domain, is_stored: bool) -> bool {
        let had = self.has_stored_wake(domain);
        self.stored_wakes =
            self.stored_wakes & !(1 << domain as u8) | u8::from(is_stored) << domain as u8;
        had
    }
}

#[derive(Default)]
#[repr(C)]
pub(super) struct Entry<S> {
    pub head: Head,
    pub state: S,
}

/// A table's entries, whatever their state is. Code that works with files goes through this, and so is compiled once.
pub(super) trait Entries {
    fn entry_bytes(&self) -> usize;
    fn len(&self) -> usize;
    fn head(&self, slot: Slot) -> &Head;
    fn parts(&mut self, slot: Slot) -> (&mut Head, &mut dyn AnyState);
    fn prefetch(&self, slot: Slot);
    fn push(&mut self) -> Slot;
    fn clear(&mut self, slot: Slot);
    fn swap(&mut self, one: Slot, other: Slot);
    fn truncate(&mut self, len: usize);
}

pub(super) trait AnyState {
    fn size(&self) -> usize;
    fn versions(&self) -> SmallVec<[u32; 2]>;
    fn visit_pages(&mut self, visitor: &mut PageVisitor);
    fn write(&self, out: &mut Vec<u8>);
    fn read(&mut self, stored: &StoredKey) -> Result<()>;
}

impl<S: Stored> AnyState for S {
    fn size(&self) -> usize {
        Stored::size(self)
    }

    fn versions(&self) -> SmallVec<[u32; 2]> {
        let mut all = SmallVec::new();
        Stored::versions(self, &mut |version| {
            all.extend((!all.contains(&version)).then_some(version))
        });
        all
    }

    fn visit_pages(&mut self, visitor: &mut PageVisitor) {
        Stored::visit_pages(self, visitor);
    }

    fn write(&self, out: &mut Vec<u8>) {
        append(out, self);
    }

    fn read(&mut self, stored: &StoredKey) -> Result<()> {
        stored.state().map(|state| *self = state)
    }
}

impl<S: Stored + Default> Entries for Vec<Entry<S>> {
    #[inline(always)]
    fn entry_bytes(&self) -> usize {
        size_of::<Entry<S>>()
    }

    fn len(&self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn head(&self, slot: Slot) -> &Head {
        &self[slot.index()].head
    }

    #[inline(always)]
    fn parts(&mut self, slot: Slot) -> (&mut Head, &mut dyn AnyState) {
        let Entry { head, state } = &mut self[slot.index()];
        (head, state)
    }

    #[inline(always)]
    fn prefetch(&self, slot: Slot) {
        self[..].get(slot.index()).into_iter().for_each(prefetch);
    }

    #[inline(always)]
    fn push(&mut self) -> Slot {
        self.push(Entry::default());
        Slot(self.len() as u32 - 1)
    }

    #[inline(always)]
    fn clear(&mut self, slot: Slot) {
        self[slot.index()] = Entry::default();
    }

    fn swap(&mut self, one: Slot, other: Slot) {
        self[..].swap(one.index(), other.index());
    }

    fn truncate(&mut self, len: usize) {
        self.truncate(len);
        self.shrink_to_fit();
    }
}
