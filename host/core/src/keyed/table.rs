//! One value per key, with a timer queue for each domain.

use std::cmp::Reverse;
use std::hash::{BuildHasher, Hasher};
use std::hint::black_box;
use std::ops::{Index, IndexMut};

use hashbrown::HashTable;
use smallvec::SmallVec;

use crate::keyed::capture::Capturing;
use crate::keyed::timer_queue::TimerQueue;
use crate::short::same_bytes;
use crate::{Capture, Captured, Domain, Stored, StoredKey, Timestamp, Unreadable};

const KEYS_THAT_STAY_CACHED: usize = 256;
const KEYS_WHOSE_INDEX_STAYS_CACHED: usize = 1 << 16;

/// Stands for a key until that key is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Slot(pub(super) u32);

impl Slot {
    #[inline]
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Default)]
#[repr(C)]
struct Entry<S> {
    key: SmallVec<[u8; 24]>,
    state: S,
}

/// Hands slots out in order, so that keys which come together lie together in memory.
#[derive(Default)]
struct FreeSlots {
    slots: Vec<Slot>,
    /// How many at the end have come since they were last sorted.
    unsorted: usize,
}

impl FreeSlots {
    fn push(&mut self, slot: Slot) {
        self.slots.push(slot);
        self.unsorted += 1;
    }

    fn pop(&mut self) -> Option<Slot> {
        // A few that have just been freed are still cached.
        if self.unsorted > KEYS_THAT_STAY_CACHED.max(self.slots.len() / 2) {
            self.slots.sort_unstable_by_key(|&slot| Reverse(slot));
            self.unsorted = 0;
        }
        self.unsorted = self.unsorted.saturating_sub(1);
        self.slots.pop()
    }
}

/// The hash is seeded at random, which no result can show: keys are only ever visited in time order.
#[derive(Default)]
pub(crate) struct Keyed<S> {
    slots: HashTable<Slot>,
    hasher: foldhash::fast::RandomState,
    entries: Vec<Entry<S>>,
    free: FreeSlots,
    queues: [TimerQueue; 2],
    key_bytes: usize,
    warmed: Vec<Slot>,
    hashes: Vec<u64>,
    /// Every change to a key starts with `slot` or `next_due`, which is where this is served.
    capturing: Option<Box<Capturing>>,
}

/// Without the length that `Hash` would put first.
#[inline(always)]
fn hash_with(hasher: &foldhash::fast::RandomState, key: &[u8]) -> u64 {
    let mut hasher = hasher.build_hasher();
    hasher.write(key);
    hasher.finish()
}

/// Draws in the parts of a large index where these hashes are, or would be put. A lookup would wait for one and then the other.
#[inline(never)]
fn warm_index(slots: &HashTable<Slot>, hashes: &[u64]) {
    let start = |hash: u64| hash as usize & (slots.num_buckets() - 1);
    for &hash in hashes {
        black_box(slots.get_bucket(start(hash)).is_some());
    }
    for &hash in hashes {
        black_box((0..8).find_map(|near| slots.get_bucket(start(hash) ^ near)).copied());
    }
}

/// The keys that [`Keyed::warm`] has drawn into the cache.
pub(crate) struct Warmed<'a, S>(&'a Keyed<S>);

impl<S> Warmed<'_, S> {
    /// Draws in whatever `read` reads of each key's state. Follow one pointer for each call.
    #[inline]
    pub fn touch<T>(self, read: impl Fn(&S) -> T) -> Self {
        for &slot in &self.0.warmed {
            black_box(read(&self.0[slot]));
        }
        self
    }

    #[inline]
    pub fn touch_wakes(self, domain: Domain) -> Self {
        for &slot in &self.0.warmed {
            black_box(self.0.queues[domain as usize].wake_of(slot));
        }
        self
    }
}

impl<S: Default + Stored> Keyed<S> {
    /// Finds a key, adding it with the default state if it is new.
    #[inline(always)]
    pub fn slot(&mut self, key: &[u8]) -> Slot {
        let hash = self.hash(key);
        match self.slots.find(hash, |slot| same_bytes(&self.entries[slot.index()].key, key)) {
            Some(&slot) => self.before_change(slot),
            None => self.insert(hash, key),
        }
    }

    #[inline(always)]
    fn before_change(&mut self, slot: Slot) -> Slot {
        if self.capturing.is_some() {
            self.capture(slot);
        }
        slot
    }

    /// Writes the slot's key to the capture, unless that has been done or it came after the cut.
    #[inline(never)]
    fn capture(&mut self, slot: Slot) {
        let (Some(capturing), Entry { key, state }) =
            (&mut self.capturing, &mut self.entries[slot.index()])
        else {
            return;
        };
        // A free slot has no key.
        if capturing.unwritten.get_mut(slot.index()).is_some_and(std::mem::take) && !key.is_empty()
        {
            state.settle();
            capturing.write(key, self.queues.each_ref().map(|queue| queue.wake_of(slot)), state);
        }
    }

    /// Adds a key from a capture, and returns its state.
    pub fn restore(&mut self, stored: &StoredKey) -> Result<&S, Unreadable> {
        let (state, slot) = (stored.state()?, self.slot(stored.key));
        self[slot] = state;
        for (queue, wake) in self.queues.iter_mut().zip(stored.wakes) {
            wake.into_iter().for_each(|wake| queue.wake_by(slot, wake));
        }
        Ok(&self[slot])
    }

    #[inline(never)]
    fn insert(&mut self, hash: u64, key: &[u8]) -> Slot {
        if self.slots.len() == self.slots.capacity() && self.free.slots.is_empty() {
            self.grow();
        }
        let slot = self.free.pop().unwrap_or_else(|| {
            self.entries.push(Entry::default());
            Slot(self.entries.len() as u32 - 1)
        });
        self.before_change(slot);
        self.entries[slot.index()].key = SmallVec::from_slice(key);
        self.key_bytes += key.len();
        let rehash = |slot: &Slot| hash_with(&self.hasher, &self.entries[slot.index()].key);
        self.slots.insert_unique(hash, slot, rehash);
        slot
    }

    /// The table would grow by itself, but it would visit the entries at random and wait for each. No slot may be free.
    #[cold]
    fn grow(&mut self) {
        let hash_of = |slot: &Slot| hash_with(&self.hasher, &self.entries[slot.index()].key);
        self.slots = HashTable::with_capacity(self.entries.len() * 3 / 2 + 1);
        for slot in (0..self.entries.len() as u32).map(Slot) {
            self.slots.insert_unique(hash_of(&slot), slot, hash_of);
        }
    }

    /// Draws these keys' entries into the processor's cache.
    ///
    /// With many keys, waiting for memory is most of what a record costs. Handling a record waits
    /// for one pointer after another, whereas these short loops wait for many at once.
    #[inline]
    pub fn warm<'a>(&mut self, keys: impl Iterator<Item = &'a [u8]>) -> Warmed<'_, S> {
        self.warmed.clear();
        // Comparing keys would be a wait in itself, and a wrong guess does no harm.
        let guess = |hash| self.slots.find(hash, |_| true).copied().unwrap_or(Slot(0));
        let hashes = keys.map(|key| hash_with(&self.hasher, key));
        if self.slots.num_buckets() >= KEYS_WHOSE_INDEX_STAYS_CACHED {
            self.hashes.clear();
            self.hashes.extend(hashes);
            warm_index(&self.slots, &self.hashes);
            self.warmed.extend(self.hashes.iter().copied().map(guess));
        } else if self.slots.len() >= KEYS_THAT_STAY_CACHED {
            self.warmed.extend(hashes.map(guess));
        }
        for slot in &self.warmed {
            black_box(self.entries[slot.index()].key.len());
        }
        Warmed(self)
    }

    /// Finds a key that is there. `index` is its place among those last warmed.
    #[inline(always)]
    pub fn known_slot(&mut self, index: usize, key: &[u8]) -> Option<Slot> {
        let slot = match self.warmed.get(index) {
            Some(&guess) if same_bytes(&self.entries[guess.index()].key, key) => guess,
            _ => self.find(key)?,
        };
        Some(self.before_change(slot))
    }

    #[inline(never)]
    fn find(&self, key: &[u8]) -> Option<Slot> {
        self.slots
            .find(self.hash(key), |slot| same_bytes(&self.entries[slot.index()].key, key))
            .copied()
    }

    /// Finds a key, adding it if it is new. `index` is its place among those last warmed.
    #[inline(always)]
    pub fn warmed_slot(&mut self, index: usize, key: &[u8]) -> Slot {
        self.known_slot(index, key).unwrap_or_else(|| self.insert(self.hash(key), key))
    }

    #[inline(always)]
    fn hash(&self, key: &[u8]) -> u64 {
        hash_with(&self.hasher, key)
    }

    pub fn remove(&mut self, slot: Slot) {
        let Entry { key, .. } = std::mem::take(&mut self.entries[slot.index()]);
        let hash = self.hash(&key);
        if let Ok(found) = self.slots.find_entry(hash, |&other| other == slot) {
            found.remove();
            self.key_bytes -= key.len();
            self.queues.iter_mut().for_each(|queue| queue.cancel(slot));
            self.free.push(slot);
        }
    }

    #[inline]
    pub fn key_and_state(&mut self, slot: Slot) -> (&[u8], &mut S) {
        let entry = &mut self.entries[slot.index()];
        (&entry.key, &mut entry.state)
    }

    /// Asks for the key to be woken no later than `time`.
    #[inline]
    pub fn wake_by(&mut self, slot: Slot, domain: Domain, time: Timestamp) {
        self.queues[domain as usize].wake_by(slot, time);
    }

    #[inline]
    pub fn next_wake(&self, domain: Domain) -> Option<Timestamp> {
        self.queues[domain as usize].next_wake()
    }

    pub fn next_due(&mut self, domain: Domain, limit: Timestamp) -> Option<(Timestamp, &[u8])> {
        let key_of = |slot: Slot| &self.entries[slot.index()].key[..];
        let queue = &mut self.queues[domain as usize];
        let (time, slot) = queue.next_due(limit, key_of)?;
        if let Some(coming) = queue.unwarmed() {
            for &slot in coming {
                black_box((self.entries[slot.index()].key.len(), queue.wake_of(slot)));
            }
            for slot in coming {
                black_box(self.entries[slot.index()].state.touch());
            }
            // If some keys have been removed, these probably will be.
            let is_large = self.slots.num_buckets() >= KEYS_WHOSE_INDEX_STAYS_CACHED;
            if is_large && !self.free.slots.is_empty() {
                self.hashes.clear();
                self.hashes
                    .extend(coming.iter().map(|&slot| hash_with(&self.hasher, key_of(slot))));
                warm_index(&self.slots, &self.hashes);
            }
        }
        self.before_change(slot);
        Some((time, &self.entries[slot.index()].key))
    }

    /// The least that `next` finds in any of the keys that wake soonest, and that key in words.
    pub fn soonest<T: Ord>(
        &self,
        domain: Domain,
        next: impl Fn(&S) -> Option<T>,
    ) -> Option<(T, String)> {
        const LOOKED_AT: usize = 64;
        let entries =
            self.queues[domain as usize].soonest().map(|slot| &self.entries[slot.index()]);
        let found = entries.filter_map(|entry| Some((next(&entry.state)?, &entry.key)));
        found.take(LOOKED_AT).min().map(|(least, key)| (least, plimsoll_json::excerpt(key)))
    }

    /// The key that `next_due` returned last.
    pub fn awake(&self, domain: Domain) -> Option<(Timestamp, Slot)> {
        self.queues[domain as usize].current()
    }

    pub fn finish_wake(&mut self, domain: Domain) {
        self.queues[domain as usize].finish_current();
    }

    /// The key that `next_due` returned last, and those that wake after it at the same time. They are drawn into the cache.
    pub fn awake_together(
        &self,
        domain: Domain,
        most: usize,
    ) -> impl ExactSizeIterator<Item = Slot> {
        let awake = || self.queues[domain as usize].due().take(most);
        for slot in awake() {
            black_box((self.key(slot).len(), self[slot].touch()));
        }
        awake()
    }

    pub fn key(&self, slot: Slot) -> &[u8] {
        &self.entries[slot.index()].key
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// What the keys themselves take, without what their states point to.
    pub fn bytes(&self) -> usize {
        self.key_bytes + self.slots.len() * size_of::<Entry<S>>()
    }
}

impl<S: Default + Stored> Capture for Keyed<S> {
    fn begin_capture(&mut self) {
        self.capturing = Some(Box::new(Capturing::new(self.entries.len())));
    }

    fn continue_capture(&mut self, most: usize) -> Option<Captured> {
        let capturing = self.capturing.as_mut()?;
        let (from, all) = (capturing.next, capturing.unwritten.len());
        let until = all.min(from.saturating_add(most));
        capturing.next = until;
        (from..until).for_each(|index| self.capture(Slot(index as u32)));
        self.capturing.take_if(|_| until == all).map(|capturing| capturing.captured)
    }
}

impl<S> Index<Slot> for Keyed<S> {
    type Output = S;

    #[inline]
    fn index(&self, slot: Slot) -> &S {
        &self.entries[slot.index()].state
    }
}

impl<S> IndexMut<Slot> for Keyed<S> {
    #[inline]
    fn index_mut(&mut self, slot: Slot) -> &mut S {
        &mut self.entries[slot.index()].state
    }
}
