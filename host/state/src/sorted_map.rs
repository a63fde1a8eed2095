//! An ordered map for the many keys that hold a few entries and the few that hold millions.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::ops::Bound;

use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

/// Beyond this, shifting a vector costs more than a tree's nodes do.
const MOST_IN_VECTOR: usize = 32;

#[derive(Clone, Debug)]
pub enum SortedMap<K, V, const INLINE: usize> {
    /// The first few lie in the map itself, which saves a wait for memory.
    Few(SmallVec<[(K, V); INLINE]>),
    Many(BTreeMap<K, V>),
}

impl<K, V, const INLINE: usize> Default for SortedMap<K, V, INLINE> {
    fn default() -> Self {
        Self::Few(SmallVec::new())
    }
}

fn search<K: Borrow<Q>, V, Q: Ord + ?Sized>(entries: &[(K, V)], key: &Q) -> Result<usize, usize> {
    entries.binary_search_by(|(candidate, _)| candidate.borrow().cmp(key))
}

impl<K: Ord, V, const INLINE: usize> SortedMap<K, V, INLINE> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        match self {
            Self::Few(entries) => entries.len(),
            Self::Many(tree) => tree.len(),
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        match self {
            Self::Few(entries) => search(entries, key).ok().map(|index| &entries[index].1),
            Self::Many(tree) => tree.get(key),
        }
    }

    /// The entries, while there are few enough to look through one by one; otherwise none.
    #[inline]
    pub fn few_mut(&mut self) -> &mut [(K, V)] {
        match self {
            Self::Few(entries) => entries,
            Self::Many(_) => &mut [],
        }
    }

    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        match self {
            Self::Many(tree) => tree.insert(key, value),
            Self::Few(entries) => match search(entries, &key) {
                Ok(index) => Some(std::mem::replace(&mut entries[index].1, value)),
                Err(index) => {
                    entries.insert(index, (key, value));
                    if entries.len() > MOST_IN_VECTOR {
                        *self = Self::Many(std::mem::take(entries).into_iter().collect());
                    }
                    None
                }
            },
        }
    }

    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        match self {
            Self::Few(entries) => search(entries, key).ok().map(|index| entries.remove(index).1),
            Self::Many(tree) => tree.remove(key),
        }
    }

    #[inline(always)]
    pub fn first_key(&self) -> Option<&K> {
        match self {
            Self::Few(entries) => entries.first().map(|(key, _)| key),
            Self::Many(tree) => tree.keys().next(),
        }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        let (few, many) = match self {
            Self::Few(entries) => (&entries[..], None),
            Self::Many(tree) => (&[][..], Some(tree)),
        };
        few.iter().map(|(key, value)| (key, value)).chain(many.into_iter().flatten())
    }

    /// The entries at or after `start`, in order.
    pub fn iter_from<Q: Ord + ?Sized>(
        &self,
        start: &Q,
    ) -> impl Iterator<Item = (&K, &V)> + use<'_, K, V, Q, INLINE>
    where
        K: Borrow<Q>,
    {
        let (few, many) = match self {
            Self::Few(entries) => {
                (&entries[search(entries, start).unwrap_or_else(|index| index)..], None)
            }
            Self::Many(tree) => {
                (&[][..], Some(tree.range((Bound::Included(start), Bound::Unbounded))))
            }
        };
        few.iter().map(|(key, value)| (key, value)).chain(many.into_iter().flatten())
    }
}

/// As a list of pairs, in order.
impl<K: Ord + Serialize, V: Serialize, const INLINE: usize> Serialize for SortedMap<K, V, INLINE> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut entries = serializer.serialize_seq(Some(self.len()))?;
        self.iter().try_for_each(|entry| entries.serialize_element(&entry))?;
        entries.end()
    }
}

impl<'a, K: Ord + Deserialize<'a>, V: Deserialize<'a>, const INLINE: usize> Deserialize<'a>
    for SortedMap<K, V, INLINE>
{
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        let entries = Vec::deserialize(deserializer)?;
        Ok(match entries.len() {
            ..=MOST_IN_VECTOR => Self::Few(entries.into()),
            _ => Self::Many(entries.into_iter().collect()),
        })
    }
}
