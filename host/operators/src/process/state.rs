//! What a guest has stored for one key or one partition.

use std::borrow::Borrow;
use std::ops::ControlFlow;

use plimsoll_batch::same_bytes;
use plimsoll_state::{PageVisitor, SortedMap, Stored};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

use crate::holding::{Holding, first_shown};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Bytes(SmallVec<[u8; 16]>);

impl From<&[u8]> for Bytes {
    #[inline]
    fn from(bytes: &[u8]) -> Self {
        Self(SmallVec::from_slice(bytes))
    }
}

impl Borrow<[u8]> for Bytes {
    #[inline(always)]
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl Stored for Bytes {
    #[inline]
    fn size(&self) -> usize {
        size_of::<Self>() + self.0.len()
    }
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'a> Deserialize<'a> for Bytes {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(Self::from)
    }
}

/// An ordered map of bytes to bytes.
#[derive(Clone, Default)]
pub struct KeyState {
    entries: SortedMap<Bytes, Bytes, 1>,
    bytes: usize,
    /// The state version of the guest that wrote last.
    pub version: u32,
}

impl KeyState {
    /// What an entry costs beyond its name and value.
    pub const ENTRY_BYTES: usize = size_of::<(Bytes, Bytes)>();

    pub fn get(&self, name: &[u8]) -> Option<&[u8]> {
        self.entries.get(name).map(|value| &value.0[..])
    }

    /// Stores a value, or with `None` deletes it. Returns what was there.
    pub fn set(&mut self, name: &[u8], value: Option<&[u8]>) -> Option<SmallVec<[u8; 16]>> {
        let cost = |value: &[u8]| Self::ENTRY_BYTES + name.len() + value.len();
        let old = match value {
            Some(value) => self.entries.insert(name.into(), value.into()),
            None => self.entries.remove(name),
        };
        let old = old.map(|Bytes(old)| old);
        self.bytes = self.bytes + value.map_or(0, cost) - old.as_deref().map_or(0, cost);
        old
    }

    /// As [`set`](Self::set), for a caller with no use for the old value.
    #[inline]
    pub fn overwrite(&mut self, name: &[u8], value: Option<&[u8]>) {
        let stored =
            self.entries.few_mut().iter_mut().find(|(other, _)| same_bytes(&other.0, name));
        match (stored, value) {
            (Some((_, Bytes(old))), Some(new)) if old.len() == new.len() => {
                old.copy_from_slice(new)
            }
            _ => drop(self.set(name, value)),
        }
    }

    /// Hands `take` the entries at or after `start`, in the order of their names.
    pub fn scan(&self, start: &[u8], mut take: impl FnMut(&[u8], &[u8]) -> ControlFlow<()>) {
        self.entries.scan(start, |name, value| take(&name.0, &value.0));
    }

    #[inline]
    pub fn entries(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.entries.iter().map(|(name, value)| (&name.0[..], &value.0[..]))
    }

    pub(crate) fn show(&self) -> impl Iterator<Item = Holding> {
        first_shown(self.entries().map(|(name, value)| Holding::State {
            name: name.into(),
            value: value.into(),
            version: self.version,
        }))
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn visit_pages(&mut self, visitor: &mut PageVisitor) {
        self.entries.visit_pages(visitor);
    }
}

/// The version, then the entries in order.
impl Serialize for KeyState {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.version, &self.entries).serialize(serializer)
    }
}

impl<'a> Deserialize<'a> for KeyState {
    #[inline]
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        let (version, entries): (u32, SortedMap<_, _, 1>) = Deserialize::deserialize(deserializer)?;
        Ok(Self { bytes: entries.size(), entries, version })
    }
}
