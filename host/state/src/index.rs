//! From a key's hash to its slot, by linear probing.
//!
//! A bucket holds both, so a lookup waits for one line of memory whose address is known ahead, and growing reads
//! no key. `hashbrown` needs two lines, and does not say where they are.

use crate::prefetch::prefetch;

/// Stands for a key until that key is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot(pub(crate) u32);

impl Slot {
    /// No key has this one.
    pub(crate) const NONE: Self = Self(u32::MAX);

    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy)]
#[repr(align(8))]
struct Bucket {
    hash: u32,
    slot: Slot,
}

const EMPTY: Bucket = Bucket { hash: 0, slot: Slot::NONE };

#[derive(Default)]
pub(crate) struct HashIndex {
    /// None, or a power of two of which at most five eighths are used.
    buckets: Vec<Bucket>,
    len: usize,
}

impl HashIndex {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn wrapped(&self, place: usize) -> usize {
        place & self.buckets.len().wrapping_sub(1)
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: u32) {
        self.buckets.get(self.wrapped(hash as usize)).into_iter().for_each(prefetch);
    }

    /// The first bucket from the hash's own that is empty or `is_wanted`.
    #[inline(always)]
    fn probe(&self, hash: u32, is_wanted: impl Fn(Bucket) -> bool) -> Option<(usize, Slot)> {
        let mut place = self.wrapped(hash as usize);
        loop {
            let bucket = *self.buckets.get(place)?;
            if bucket.slot == Slot::NONE || is_wanted(bucket) {
                return Some((place, bucket.slot));
            }
            place = self.wrapped(place + 1);
        }
    }

    /// [`Slot::NONE`] if no slot with this hash `is_it`.
    #[inline(always)]
    pub fn find(&self, hash: u32, is_it: impl Fn(Slot) -> bool) -> Slot {
        let found = self.probe(hash, |bucket| bucket.hash == hash && is_it(bucket.slot));
        found.map_or(Slot::NONE, |(_, slot)| slot)
    }

    #[inline]
    pub fn insert(&mut self, hash: u32, slot: Slot) {
        if 8 * self.len >= 5 * self.buckets.len() {
            self.resize(2 * self.buckets.len());
        }
        self.len += 1;
        self.put(Bucket { hash, slot });
    }

    #[inline(always)]
    fn put(&mut self, bucket: Bucket) {
        if let Some((place, _)) = self.probe(bucket.hash, |_| false) {
            self.buckets[place] = bucket;
        }
    }

    /// Keeps room for `keys`, which must be at least as many as it has.
    pub fn shrink_to(&mut self, keys: usize) {
        let needed = (2 * keys + 1).next_power_of_two();
        if needed < self.buckets.len() {
            self.resize(needed);
        }
    }

    #[cold]
    fn resize(&mut self, buckets: usize) {
        let used = std::mem::replace(&mut self.buckets, vec![EMPTY; buckets.max(8)]).into_iter();
        used.filter(|bucket| bucket.slot != Slot::NONE).for_each(|bucket| self.put(bucket));
    }

    /// Returns whether it was there.
    #[inline]
    pub fn remove(&mut self, hash: u32, slot: Slot) -> bool {
        let found = self.probe(hash, |bucket| bucket.slot == slot);
        let Some((mut gap, _)) = found.filter(|(_, found)| *found == slot) else { return false };
        // Later buckets move back into the gap, unless that would put them before their own places.
        let mut place = self.wrapped(gap + 1);
        while let bucket = self.buckets[place]
            && bucket.slot != Slot::NONE
        {
            let displacement = self.wrapped(place.wrapping_sub(bucket.hash as usize));
            if displacement >= self.wrapped(place.wrapping_sub(gap)) {
                (self.buckets[gap], gap) = (bucket, place);
            }
            place = self.wrapped(place + 1);
        }
        (self.buckets[gap], self.len) = (EMPTY, self.len - 1);
        true
    }
}

#[test]
fn it_finds_what_was_inserted_and_not_removed_however_hashes_collide() {
    let (mut random, mut index) = (fastrand::Rng::with_seed(1), HashIndex::default());
    let hashes: Vec<_> = (0..200).map(|_| random.u32(0..40).wrapping_sub(20)).collect();
    let mut is_there = vec![false; hashes.len()];
    for _ in 0..20_000 {
        let slot = Slot(random.u32(0..200));
        let hash = hashes[slot.index()];
        assert_eq!(index.find(hash, |other| other == slot) == slot, is_there[slot.index()]);
        assert_eq!(index.remove(hash, slot), is_there[slot.index()]);
        is_there[slot.index()] = random.bool();
        if is_there[slot.index()] {
            index.insert(hash, slot);
        }
    }
    assert_eq!(index.len(), is_there.iter().filter(|&&is_there| is_there).count());
}
