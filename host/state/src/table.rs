//! One step's keys on one worker: a value for each, and a timer queue for each domain of time.

use std::cmp::Reverse;
use std::hash::{BuildHasher, Hasher};
use std::ops::{Index, IndexMut};

use plimsoll_batch::{BROADCAST_KEY, same_bytes};
use plimsoll_time::{Domain, Timestamp};
use smallvec::SmallVec;

use crate::index::{HashIndex, Slot};
use crate::prefetch::prefetch;
use crate::snapshot::{LiveKeys, Snapshot, SnapshotWriter, Stored, StoredKey, Unreadable};
use crate::timer_queue::TimerQueue;

const KEYS_THAT_STAY_CACHED: usize = 256;

/// An entry is prefetched this many keys before it is used. All at once, they would push each other out of the cache.
const PREFETCH_DISTANCE: usize = 12;

/// A step's keys, whatever their values are.
pub trait KeyedState {
    /// Call this only when nothing is due or prepared.
    fn begin_snapshot(&mut self);

    /// Writes up to `most` more keys. Returns them all, once, when none is left.
    fn continue_snapshot(&mut self, most: usize) -> Option<Snapshot>;

    /// Takes in one key that a snapshot wrote.
    fn restore(&mut self, stored: &StoredKey) -> Result<(), Unreadable>;

    /// Gives all keys up, at a moment when a snapshot could begin.
    fn hand_over(&mut self) -> LiveKeys;

    /// Takes what a step of the same shape has handed over, in place of its own keys.
    fn take_over(&mut self, keys: LiveKeys) -> Result<(), Unreadable>;
}

#[derive(Default)]
#[repr(C)]
struct Entry<S> {
    /// Empty while the slot is free.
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
    #[inline]
    fn push(&mut self, slot: Slot) {
        self.slots.push(slot);
        self.unsorted += 1;
    }

    #[inline]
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
pub struct KeyedTable<S> {
    index: HashIndex,
    hasher: foldhash::fast::RandomState,
    entries: Vec<Entry<S>>,
    free: FreeSlots,
    timers: [TimerQueue; 2],
    /// The keys' own bytes, and all that their states point to.
    bytes: usize,
    /// For each of the keys that come next, its hash and the slot that it probably has.
    upcoming: Vec<(u32, Slot)>,
    /// Every change to a key starts with finding its slot or with `next_due`, which is where this is served.
    snapshot: Option<Box<SnapshotWriter>>,
    /// Whether another worker owns the broadcast state, so that snapshots leave this copy out.
    pub is_replica: bool,
}

/// Without the length that `Hash` would put first.
#[inline(always)]
fn hash(hasher: &foldhash::fast::RandomState, key: &[u8]) -> u32 {
    let mut hasher = hasher.build_hasher();
    hasher.write(key);
    (hasher.finish() >> 32) as u32
}

impl<S: Stored + Default> KeyedTable<S> {
    /// Looks up the keys that come next, all at once, so that the waits for memory overlap.
    #[inline]
    pub fn prefetch<'a>(&mut self, runs: impl Iterator<Item = impl Iterator<Item = &'a [u8]>>) {
        self.upcoming.clear();
        for keys in runs {
            self.upcoming.extend(keys.map(|key| {
                let hash = hash(&self.hasher, key);
                self.index.prefetch(hash);
                (hash, Slot::NONE)
            }));
        }
        // Comparing keys would be a wait in itself, and a wrong guess does no harm.
        self.upcoming.iter_mut().for_each(|(hash, slot)| *slot = self.index.find(*hash, |_| true));
        (0..PREFETCH_DISTANCE).for_each(|place| self.prefetch_entry(place));
    }

    #[inline(always)]
    fn prefetch_entry(&self, place: usize) {
        let entry = self.upcoming.get(place).and_then(|(_, slot)| self.entries.get(slot.index()));
        entry.into_iter().for_each(prefetch);
    }

    /// Finds a key, adding it with the default state if it is new. `place` is its index among those last prefetched.
    #[inline(always)]
    pub fn slot(&mut self, place: usize, key: &[u8]) -> Slot {
        self.existing_slot(place, key).unwrap_or_else(|| self.insert(self.upcoming[place].0, key))
    }

    /// As [`slot`](Self::slot), but adds no key.
    #[inline(always)]
    pub fn existing_slot(&mut self, place: usize, key: &[u8]) -> Option<Slot> {
        self.prefetch_entry(place + PREFETCH_DISTANCE);
        let (hash, guess) = self.upcoming[place];
        match self.entries.get(guess.index()) {
            Some(entry) if same_bytes(&entry.key, key) => Some(self.before_change(guess)),
            _ => self.find(hash, key),
        }
    }

    /// For a key that has not been prefetched.
    pub fn look_up(&mut self, key: &[u8]) -> Option<Slot> {
        self.find(hash(&self.hasher, key), key)
    }

    #[inline(never)]
    fn find(&mut self, hash: u32, key: &[u8]) -> Option<Slot> {
        let known = self.index.find(hash, |slot| same_bytes(self.key(slot), key));
        (known != Slot::NONE).then(|| self.before_change(known))
    }

    #[inline(never)]
    fn insert(&mut self, hash: u32, key: &[u8]) -> Slot {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.entries.push(Entry::default());
            Slot(self.entries.len() as u32 - 1)
        });
        if let Some(coming) = self.free.slots.iter().nth_back(PREFETCH_DISTANCE / 2) {
            prefetch(&self.entries[coming.index()]);
        }
        self.before_change(slot);
        self.entries[slot.index()].key = SmallVec::from_slice(key);
        self.bytes += key.len();
        self.index.insert(hash, slot);
        slot
    }

    #[inline(always)]
    fn before_change(&mut self, slot: Slot) -> Slot {
        if self.snapshot.is_some() {
            self.write_to_snapshot(slot);
        }
        slot
    }

    /// Unless that has been done, or the key came after the cut.
    #[inline(never)]
    fn write_to_snapshot(&mut self, slot: Slot) {
        let Entry { key, state } = &self.entries[slot.index()];
        if let Some(snapshot) = &mut self.snapshot
            && snapshot.unwritten.get_mut(slot.index()).is_some_and(std::mem::take)
            && !key.is_empty()
            && !(self.is_replica && **key == *BROADCAST_KEY)
        {
            snapshot.write(key, self.timers.each_ref().map(|queue| queue.wake_of(slot)), state);
        }
    }

    /// Its state must point to nothing that has been [counted](Self::grow).
    #[inline]
    pub fn remove(&mut self, slot: Slot) {
        let Entry { key, .. } = std::mem::take(&mut self.entries[slot.index()]);
        if self.index.remove(hash(&self.hasher, &key), slot) {
            self.bytes -= key.len();
            self.timers.iter_mut().for_each(|queue| queue.cancel(slot));
            self.free.push(slot);
        }
    }

    #[inline(always)]
    pub fn key(&self, slot: Slot) -> &[u8] {
        &self.entries[slot.index()].key
    }

    #[inline(always)]
    pub fn key_and_state(&mut self, slot: Slot) -> (&[u8], &mut S) {
        let entry = &mut self.entries[slot.index()];
        (&entry.key, &mut entry.state)
    }

    /// Counts a change in the [size](Stored::size) of some key's state.
    #[inline(always)]
    pub fn grow(&mut self, bytes: isize) {
        self.bytes = self.bytes.saturating_add_signed(bytes);
    }

    /// An estimate of the memory that keys, state and timers hold.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes + self.index.len() * size_of::<Entry<S>>()
    }

    /// Asks for the key to be woken no later than `time`.
    #[inline]
    pub fn wake_by(&mut self, slot: Slot, domain: Domain, time: Timestamp) {
        self.timers[domain as usize].wake_by(slot, time);
    }

    /// Prefetches what [`wake_by`](Self::wake_by) reads.
    #[inline]
    pub fn prefetch_wake(&self, slot: Slot, domain: Domain) {
        self.timers[domain as usize].prefetch(slot);
    }

    /// No key wakes before this time.
    #[inline(always)]
    pub fn next_wake(&self, domain: Domain) -> Option<Timestamp> {
        self.timers[domain as usize].next_wake()
    }

    /// The key that wakes first, if it does by `limit`. It stays the first until [`finish_wake`](Self::finish_wake).
    #[inline]
    pub fn next_due(&mut self, domain: Domain, limit: Timestamp) -> Option<(Timestamp, Slot)> {
        let (entries, queue) = (&self.entries, &mut self.timers[domain as usize]);
        let (time, slot) = queue.next_due(limit, |slot| &entries[slot.index()].key)?;
        // Each stage follows a pointer that the one before has fetched.
        if let Some(coming) = queue.due_later(2 * PREFETCH_DISTANCE) {
            prefetch(&entries[coming.index()]);
            queue.prefetch(coming);
        }
        if let Some(coming) = queue.due_later(PREFETCH_DISTANCE) {
            let Entry { key, state } = &entries[coming.index()];
            state.prefetch(1);
            // It will probably be removed.
            self.index.prefetch(hash(&self.hasher, key));
        }
        if let Some(coming) = queue.due_later(PREFETCH_DISTANCE / 2) {
            entries[coming.index()].state.prefetch(2);
        }
        Some((time, self.before_change(slot)))
    }

    /// The key that is awake has done all that was due, and has no wake-up time until it asks again.
    #[inline]
    pub fn finish_wake(&mut self, domain: Domain) {
        self.timers[domain as usize].finish_current();
    }

    /// The key that is awake, and those that wake after it at the same time. They are prefetched.
    pub fn awake_together(
        &self,
        domain: Domain,
        most: usize,
    ) -> impl ExactSizeIterator<Item = Slot> {
        let awake = || self.timers[domain as usize].due().take(most);
        awake().for_each(|slot| prefetch(&self.entries[slot.index()]));
        awake()
    }

    /// The least that `next` finds in any of the keys that wake soonest, and that key in words.
    pub fn soonest<T: Ord>(
        &self,
        domain: Domain,
        next: impl Fn(&S) -> Option<T>,
    ) -> Option<(T, String)> {
        const LOOKED_AT: usize = 64;
        let entries =
            self.timers[domain as usize].soonest().map(|slot| &self.entries[slot.index()]);
        let found = entries.filter_map(|entry| Some((next(&entry.state)?, &entry.key)));
        found.take(LOOKED_AT).min().map(|(least, key)| (least, plimsoll_json::excerpt(key)))
    }
}

impl<S: Stored + Default> KeyedState for KeyedTable<S> {
    fn begin_snapshot(&mut self) {
        self.snapshot = Some(Box::new(SnapshotWriter::new(self.entries.len())));
    }

    fn continue_snapshot(&mut self, most: usize) -> Option<Snapshot> {
        let snapshot = self.snapshot.as_mut()?;
        let (from, all) = (snapshot.next, snapshot.unwritten.len());
        let until = all.min(from.saturating_add(most));
        snapshot.next = until;
        (from..until).for_each(|index| self.write_to_snapshot(Slot(index as u32)));
        self.snapshot.take_if(|_| until == all).map(|writer| writer.snapshot)
    }

    fn restore(&mut self, stored: &StoredKey) -> Result<(), Unreadable> {
        let state: S = stored.state()?;
        let hash = hash(&self.hasher, stored.key);
        let slot = self.find(hash, stored.key).unwrap_or_else(|| self.insert(hash, stored.key));
        self.bytes += state.size();
        self[slot] = state;
        for (queue, wake) in self.timers.iter_mut().zip(stored.wakes) {
            wake.into_iter().for_each(|wake| queue.wake_by(slot, wake));
        }
        Ok(())
    }

    fn hand_over(&mut self) -> LiveKeys {
        LiveKeys::new(std::mem::take(self))
    }

    fn take_over(&mut self, keys: LiveKeys) -> Result<(), Unreadable> {
        keys.open().map(|keys| *self = keys)
    }
}

impl<S> Index<Slot> for KeyedTable<S> {
    type Output = S;

    #[inline(always)]
    fn index(&self, slot: Slot) -> &S {
        &self.entries[slot.index()].state
    }
}

impl<S> IndexMut<Slot> for KeyedTable<S> {
    #[inline(always)]
    fn index_mut(&mut self, slot: Slot) -> &mut S {
        &mut self.entries[slot.index()].state
    }
}
