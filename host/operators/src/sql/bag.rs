//! Rows in some order, of which any can be found again by its values and taken back.

use std::ops::{ControlFlow, Range};

use plimsoll_batch::Side;
use plimsoll_state::{List, PageVisitor, SortedMap, Stored};
use plimsoll_time::Timestamp;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::holding::{Holding, first_shown};
use crate::sql::packed::{Cells, Packed};

/// A search through more rows than this goes by the index.
const MOST_SCANNED: usize = 16;

/// What the rows of a bag are sorted by. Rows that tie are in the order of their arrival.
pub trait Order: Ord + Clone + Stored {
    /// The same for equal ones, in every release.
    fn fingerprint(&self) -> u64;

    fn timestamp(&self) -> Option<Timestamp> {
        None
    }
}

impl Order for () {
    fn fingerprint(&self) -> u64 {
        0
    }
}

impl Order for Packed {
    fn fingerprint(&self) -> u64 {
        xxh3_64(self)
    }
}

impl Order for Timestamp {
    fn fingerprint(&self) -> u64 {
        self.0 as u64
    }

    fn timestamp(&self) -> Option<Timestamp> {
        Some(*self)
    }
}

impl Order for (Timestamp, Packed) {
    fn fingerprint(&self) -> u64 {
        self.0.fingerprint() ^ self.1.fingerprint()
    }

    fn timestamp(&self) -> Option<Timestamp> {
        Some(self.0)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry<K, V> {
    pub order: K,
    /// Settles ties.
    number: i64,
    pub row: Packed,
    pub value: V,
}

impl<K: Order, V: Stored> Stored for Entry<K, V> {
    #[inline]
    fn size(&self) -> usize {
        size_of::<Self>() + self.order.size() + self.row.size() + self.value.size()
    }
}

/// A hash of an entry's order and row, and its number.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Locator(u64, i64);

impl Locator {
    fn of(order: &impl Order, row: &[u8], number: i64) -> Self {
        Self(xxh3_64_with_seed(row, order.fingerprint()), number)
    }
}

impl Stored for Locator {
    fn size(&self) -> usize {
        size_of::<Self>()
    }
}

/// Each row has a value of type `V` beside it.
#[derive(Serialize, Deserialize)]
#[serde(bound = "K: Order, V: Stored")]
pub struct Bag<K, V = ()> {
    entries: List<Entry<K, V>>,
    /// The index is made for the first long search, so a table that only grows never has one.
    index: Option<Box<SortedMap<Locator, (), 0>>>,
    added: i64,
    /// The size of the entries.
    bytes: usize,
}

impl<K, V> Default for Bag<K, V> {
    fn default() -> Self {
        Self { entries: List::default(), index: None, added: 0, bytes: 0 }
    }
}

impl<K: Order, V: Stored> Stored for Bag<K, V> {
    #[inline]
    fn size(&self) -> usize {
        self.bytes + self.index.as_ref().map_or(0, |index| index.len() * size_of::<Locator>())
    }

    fn visit_pages(&mut self, visitor: &mut PageVisitor) {
        self.entries.visit_pages(visitor);
        self.index.iter_mut().for_each(|index| index.visit_pages(visitor));
    }

    #[inline]
    fn prefetch(&self, hops: usize) {
        self.entries.prefetch(hops);
    }
}

impl<K: Order, V: Stored> Bag<K, V> {
    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    pub fn get(&self, place: usize) -> Option<&Entry<K, V>> {
        self.entries.get(place)
    }

    #[inline]
    pub fn last(&self) -> Option<&Entry<K, V>> {
        self.entries.last()
    }

    /// The rows at `places`, as far as there are any.
    #[inline]
    pub fn range(&self, places: Range<usize>) -> impl Iterator<Item = &Entry<K, V>> + Clone {
        self.entries.range(places.start..places.end.min(self.len()))
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &Entry<K, V>> + Clone {
        self.entries.iter()
    }

    /// The place of the first row that does not come before `order`.
    #[inline]
    pub fn first_from(&self, order: &K) -> usize {
        self.entries.partition_point(|entry| entry.order < *order)
    }

    /// The place of the first row that comes after `order`.
    #[inline]
    pub fn first_after(&self, order: &K) -> usize {
        self.entries.partition_point(|entry| entry.order <= *order)
    }

    /// Adds a row after those that it ties with, and returns its place.
    #[inline]
    pub fn insert(&mut self, order: K, row: Packed, value: V) -> usize {
        let place = self.first_after(&order);
        self.insert_at(place, Entry { order, number: self.added + 1, row, value })
    }

    /// Adds a row before those that it ties with, and returns its place.
    #[inline]
    pub fn insert_before_ties(&mut self, order: K, row: Packed, value: V) -> usize {
        let place = self.first_from(&order);
        self.insert_at(place, Entry { order, number: -self.added - 1, row, value })
    }

    #[inline]
    fn insert_at(&mut self, place: usize, entry: Entry<K, V>) -> usize {
        (self.added, self.bytes) = (self.added + 1, self.bytes + entry.size());
        if let Some(index) = &mut self.index {
            index.insert(Locator::of(&entry.order, &entry.row, entry.number), ());
        }
        self.entries.insert(place, entry);
        place
    }

    #[inline]
    pub fn remove(&mut self, place: usize) -> Option<Entry<K, V>> {
        let entry = self.entries.remove(place)?;
        self.bytes = self.bytes.saturating_sub(entry.size());
        if let Some(index) = &mut self.index {
            index.remove(&Locator::of(&entry.order, &entry.row, entry.number));
        }
        Some(entry)
    }

    #[inline]
    pub fn pop_front_if(
        &mut self,
        is_wanted: impl Fn(&Entry<K, V>) -> bool,
    ) -> Option<Entry<K, V>> {
        self.get(0).is_some_and(is_wanted).then(|| self.remove(0))?
    }

    #[inline]
    pub fn set_value(&mut self, place: usize, value: V) {
        if let Some(entry) = self.entries.get_mut(place) {
            self.bytes = (self.bytes + value.size()).saturating_sub(entry.value.size());
            entry.value = value;
        }
    }

    /// The place of the first row that is equal to this one.
    pub fn find(&mut self, order: &K, row: &[u8]) -> Option<usize> {
        let is_it = |entry: &Entry<K, V>| entry.order == *order && *entry.row == *row;
        if self.index.is_none() {
            let first = self.first_from(order);
            let mut ties = self.range(first..self.len()).take_while(|entry| entry.order == *order);
            let found = ties.by_ref().take(MOST_SCANNED).position(is_it);
            if found.is_some() || ties.next().is_none() {
                return found.map(|offset| first + offset);
            }
        }
        let entries = &self.entries;
        let index = self.index.get_or_insert_with(|| {
            let mut index = Box::<SortedMap<_, _, 0>>::default();
            for Entry { order, number, row, .. } in entries.iter() {
                index.insert(Locator::of(order, row, *number), ());
            }
            index
        });
        let (wanted, mut found) = (Locator::of(order, row, i64::MIN), None);
        index.scan(&wanted, |&Locator(hash, number), ()| {
            if hash == wanted.0 {
                let place =
                    entries.partition_point(|entry| (&entry.order, entry.number) < (order, number));
                found = Some(place).filter(|&place| entries.get(place).is_some_and(is_it));
            }
            if hash == wanted.0 && found.is_none() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        });
        found
    }

    pub fn show(&self, side: Option<Side>, holdings: &mut Vec<Holding>) {
        holdings.extend(first_shown(self.iter().map(|entry| Holding::Record {
            side,
            timestamp: entry.order.timestamp(),
            bytes: Cells(&entry.row).shown(),
        })));
    }
}
