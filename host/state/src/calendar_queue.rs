//! A priority queue of slots by time, for times that mostly lie well ahead.
//!
//! An entry is appended to the bucket of its stretch of time, and a bucket is sorted only when its turn comes. So
//! adding touches little memory, and the entries that come next are known and can be prefetched.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use plimsoll_time::Timestamp;
use smallvec::SmallVec;

use crate::index::Slot;

/// A bucket is for 256 ms.
const BUCKET_BITS: u32 = 8;

/// The time within its bucket, above the slot.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry(u64);

struct Bucket {
    earliest: Timestamp,
    entries: SmallVec<[Entry; 2]>,
}

#[derive(Default)]
pub(crate) struct CalendarQueue {
    /// By their numbers, all of which are above `open_number`.
    buckets: BTreeMap<i64, Bucket>,
    /// What is left of the bucket that was sorted last, the next entry last.
    open: Vec<Entry>,
    open_number: Option<i64>,
    /// Entries that have come since, for that bucket or an earlier one.
    overdue: BinaryHeap<Reverse<(Timestamp, Slot)>>,
    earliest: Option<Timestamp>,
    len: usize,
}

impl Entry {
    #[inline(always)]
    fn slot(self) -> Slot {
        Slot(self.0 as u32)
    }

    #[inline(always)]
    fn in_bucket(self, number: i64) -> (Timestamp, Slot) {
        (Timestamp(number << BUCKET_BITS | (self.0 >> 32) as i64), self.slot())
    }
}

impl CalendarQueue {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn earliest(&self) -> Option<Timestamp> {
        self.earliest
    }

    #[inline]
    pub fn push(&mut self, time: Timestamp, slot: Slot) {
        self.len += 1;
        self.earliest = Some(self.earliest.map_or(time, |earliest| earliest.min(time)));
        let number = time.0 >> BUCKET_BITS;
        if Some(number) <= self.open_number {
            return self.overdue.push(Reverse((time, slot)));
        }
        let new = || Bucket { earliest: time, entries: SmallVec::new() };
        let bucket = self.buckets.entry(number).or_insert_with(new);
        bucket.earliest = bucket.earliest.min(time);
        let within = (time.0 - (number << BUCKET_BITS)) as u64;
        bucket.entries.push(Entry(within << 32 | u64::from(slot.0)));
    }

    #[inline(always)]
    fn next_open(&self) -> Option<(Timestamp, Slot)> {
        Some(self.open.last()?.in_bucket(self.open_number?))
    }

    /// Removes all entries of the earliest time.
    #[inline]
    pub fn pop_earliest(&mut self, mut take: impl FnMut(Slot)) {
        if self.open.is_empty()
            && self.overdue.is_empty()
            && let Some((number, bucket)) = self.buckets.pop_first()
        {
            self.open.extend_from_slice(&bucket.entries);
            self.open.sort_unstable_by_key(|&entry| Reverse(entry));
            self.open_number = Some(number);
        }
        let is_due = |&(time, _): &(Timestamp, Slot)| Some(time) == self.earliest;
        let before = self.open.len() + self.overdue.len();
        while let Some((_, slot)) = self.next_open().filter(is_due) {
            self.open.pop();
            take(slot);
        }
        while let Some((_, slot)) = self.overdue.peek().map(|next| next.0).filter(is_due) {
            self.overdue.pop();
            take(slot);
        }
        self.len -= before - self.open.len() - self.overdue.len();
        let near = self.next_open().into_iter().chain(self.overdue.peek().map(|next| next.0));
        let far = || Some(self.buckets.first_key_value()?.1.earliest);
        self.earliest = near.map(|(time, _)| time).min().or_else(far);
    }

    /// The slot that probably comes this many places after the first.
    #[inline(always)]
    pub fn peek(&self, places: usize) -> Option<Slot> {
        self.open.iter().nth_back(places).map(|entry| entry.slot())
    }

    /// All entries, in order but for those within a bucket's length of each other.
    pub fn iter(&self) -> impl Iterator<Item = (Timestamp, Slot)> {
        let open =
            self.open.iter().rev().filter_map(|entry| Some(entry.in_bucket(self.open_number?)));
        let later = self.buckets.iter().flat_map(|(&number, bucket)| {
            bucket.entries.iter().map(move |entry| entry.in_bucket(number))
        });
        self.overdue.iter().map(|entry| entry.0).chain(open).chain(later)
    }
}

#[test]
fn it_gives_what_a_sorted_list_does() {
    let (mut random, mut queue) = (fastrand::Rng::with_seed(1), CalendarQueue::default());
    let mut model = std::collections::BTreeSet::new();
    for step in 0..30_000 {
        if random.u32(0..10) < 6 {
            let near = i64::from(step) - 15_000 + random.i64(-300..3000);
            let time = Timestamp(if step > 29_000 {
                [near, i64::MIN, i64::MAX][random.usize(..3)]
            } else {
                near
            });
            queue.push(time, Slot(step));
            model.insert((time, Slot(step)));
        } else {
            let (time, mut slots) = (queue.earliest(), Vec::new());
            queue.pop_earliest(|slot| slots.push(slot));
            slots.sort();
            let due = model.extract_if(.., |(own, _)| Some(*own) == time).map(|(_, slot)| slot);
            assert_eq!(slots, due.collect::<Vec<_>>());
        }
        assert_eq!(
            (queue.earliest(), queue.len()),
            (model.first().map(|first| first.0), model.len())
        );
    }
    assert_eq!(queue.iter().collect::<std::collections::BTreeSet<_>>(), model);
}
