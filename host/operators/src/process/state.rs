//! What a guest has stored for one key or one partition.

use plimsoll_batch::{as_bytes, same_bytes};
use plimsoll_state::SortedMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

use crate::holding::Holding;

type Bytes = SmallVec<[u8; 16]>;

/// An ordered map of bytes to bytes.
#[derive(Clone, Debug, Default)]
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
        self.entries.get(name).map(|value| &value[..])
    }

    /// Stores a value, or with `None` deletes it. Returns what was there.
    pub fn set(&mut self, name: &[u8], value: Option<&[u8]>) -> Option<SmallVec<[u8; 16]>> {
        let cost = |value: &[u8]| Self::ENTRY_BYTES + name.len() + value.len();
        let old = match value {
            Some(value) => self.entries.insert(Bytes::from_slice(name), Bytes::from_slice(value)),
            None => self.entries.remove(name),
        };
        self.bytes = self.bytes + value.map_or(0, cost) - old.as_deref().map_or(0, cost);
        old
    }

    /// As [`set`](Self::set), for a caller with no use for the old value.
    #[inline]
    pub fn overwrite(&mut self, name: &[u8], value: Option<&[u8]>) {
        let stored = self.entries.few_mut().iter_mut().find(|(other, _)| same_bytes(other, name));
        match (stored, value) {
            (Some((_, old)), Some(new)) if old.len() == new.len() => old.copy_from_slice(new),
            _ => drop(self.set(name, value)),
        }
    }

    /// The entries at or after `start`, in the order of their names.
    pub fn scan(&self, start: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> + use<'_> {
        self.entries.iter_from(start).map(|(name, value)| (&name[..], &value[..]))
    }

    #[inline]
    pub fn entries(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.entries.iter().map(|(name, value)| (&name[..], &value[..]))
    }

    pub(crate) fn show(&self) -> impl Iterator<Item = Holding> {
        self.entries().map(|(name, value)| Holding::State {
            name: name.into(),
            value: value.into(),
            version: self.version,
        })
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
}

/// The version, then the entries in order.
impl Serialize for KeyState {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.version, Entries(self)).serialize(serializer)
    }
}

struct Entries<'a>(&'a KeyState);

#[derive(Serialize, Deserialize)]
struct Entry<'a>(
    #[serde(serialize_with = "as_bytes")] &'a [u8],
    #[serde(serialize_with = "as_bytes")] &'a [u8],
);

impl Serialize for Entries<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeSeq;
        let mut list = serializer.serialize_seq(Some(self.0.len()))?;
        self.0
            .entries()
            .try_for_each(|(name, value)| list.serialize_element(&Entry(name, value)))?;
        list.end()
    }
}

impl<'a> Deserialize<'a> for KeyState {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        let (version, entries) = <(u32, Vec<Entry>)>::deserialize(deserializer)?;
        let mut state = Self { version, ..Self::default() };
        entries.into_iter().for_each(|Entry(name, value)| drop(state.set(name, Some(value))));
        Ok(state)
    }
}
