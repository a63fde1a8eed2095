//! What operators and the driver call.

use std::ops::{Index, IndexMut};

use plimsoll_batch::{BROADCAST_KEY, same_bytes};
use plimsoll_time::{Domain, Timestamp};

use crate::error::{Result, StateError, or_raise};
use crate::index::Slot;
use crate::key_copy::KeyCopy;
use crate::keyed_state::{Environment, KeyedState, LiveKeys, SnapshotProgress, StorageStats};
use crate::prefetch::prefetch;
use crate::snapshot::Snapshot;
use crate::store::{DOMAINS, Fired};
use crate::stored::{Stored, StoredKey};
use crate::table::entry::{Entries, Entry, InFiles};
use crate::table::keys::{Keys, PREFETCH_DISTANCE};

/// A call that returns no `Result` [unwinds](StateError::catch) if a file cannot be read.
pub struct KeyedTable<S> {
    entries: Vec<Entry<S>>,
    keys: Keys,
    /// For each of the keys that come next, its hash and the slot that it probably has.
    upcoming: Vec<(u32, Slot)>,
    /// Once a file could not be written, keys that count as written are in none. Nothing may then rest on the files.
    failure: Option<StateError>,
}

impl<S: Stored + Default> KeyedTable<S> {
    const ENTRY_BYTES: usize = size_of::<Entry<S>>();

    /// A replica is a table whose worker does not own the broadcast state. Its snapshots leave that out.
    pub fn new(environment: Environment, is_replica: bool) -> Self {
        let mut keys = Keys::new(environment);
        keys.is_replica = is_replica;
        Self { entries: Vec::new(), keys, upcoming: Vec::new(), failure: None }
    }

    #[inline(always)]
    pub fn is_replica(&self) -> bool {
        self.keys.is_replica
    }

    /// How many keys may be [prefetched](Self::prefetch) together.
    pub fn keys_at_once(&self) -> usize {
        self.keys.keys_at_once(Self::ENTRY_BYTES)
    }

    /// Looks up the keys that come next, all at once, so that the waits for memory and for the disk overlap.
    #[inline]
    pub fn prefetch<'a, R>(&mut self, runs: impl Fn() -> R)
    where
        R: Iterator<Item: Iterator<Item = &'a [u8]>>,
    {
        self.upcoming.clear();
        for keys in runs() {
            self.upcoming.extend(keys.map(|key| {
                let hash = self.keys.hash(key);
                self.keys.index.prefetch(hash);
                (hash, Slot::NONE)
            }));
        }
        self.guess_slots();
        if self.keys.cold_keys > 0 {
            self.load_missing(runs().flatten().collect());
        }
        self.keys.lookups += self.upcoming.len() as u64;
        self.keys.memory_with_batch = self.keys.memory(Self::ENTRY_BYTES);
        (0..PREFETCH_DISTANCE).for_each(|place| self.prefetch_entry(place));
    }

    /// Comparing keys would be a wait in itself, and a wrong guess does no harm.
    #[inline]
    fn guess_slots(&mut self) {
        self.upcoming
            .iter_mut()
            .for_each(|(hash, slot)| *slot = self.keys.index.find(*hash, |_| true));
    }

    #[inline(never)]
    fn load_missing(&mut self, mut keys: Vec<&[u8]>) {
        let guessed = self.upcoming.iter().filter_map(|(_, slot)| self.entries.get(slot.index()));
        guessed.for_each(|entry| prefetch(&entry.head));
        let mut hashes = self.upcoming.iter().map(|(hash, _)| *hash);
        keys.retain(|key| {
            hashes.next().and_then(|hash| self.keys.find(&self.entries, hash, key)).is_none()
        });
        or_raise(self.keys.load(&mut self.entries, &keys));
        self.guess_slots();
    }

    #[inline(always)]
    fn prefetch_entry(&self, place: usize) {
        let entry = self.upcoming.get(place).and_then(|(_, slot)| self.entries.get(slot.index()));
        entry.into_iter().for_each(prefetch);
    }

    /// Fetches what the states of the keys soon after `place` point to. Each stage follows a pointer that the one
    /// before has fetched.
    #[inline]
    pub fn prefetch_states(&self, place: usize, domain: Domain) {
        for hops in [1, 2] {
            if let Some(&(_, slot)) = self.upcoming.get(place + (PREFETCH_DISTANCE >> hops))
                && let Some(entry) = self.entries.get(slot.index())
            {
                entry.state.prefetch(hops);
                self.prefetch_wake(slot, domain);
            }
        }
    }

    /// Finds a key, adding it with the default state if it is new. `place` is its index among those last prefetched.
    #[inline(always)]
    pub fn slot(&mut self, place: usize, key: &[u8]) -> Slot {
        let known = self.find(place, key).and_then(|slot| self.before_change(slot, true));
        known.unwrap_or_else(|| self.insert(self.upcoming[place].0, key))
    }

    /// As [`slot`](Self::slot), but adds no key.
    #[inline(always)]
    pub fn existing_slot(&mut self, place: usize, key: &[u8]) -> Option<Slot> {
        self.find(place, key).and_then(|slot| self.before_change(slot, false))
    }

    /// The broadcast state is always in memory, so this never reads a file.
    pub fn broadcast_slot(&mut self) -> Option<Slot> {
        self.search(self.keys.hash(BROADCAST_KEY), BROADCAST_KEY)
            .and_then(|slot| self.before_change(slot, false))
    }

    #[inline(always)]
    fn find(&self, place: usize, key: &[u8]) -> Option<Slot> {
        self.prefetch_entry(place + PREFETCH_DISTANCE);
        let (hash, guess) = self.upcoming[place];
        match self.entries.get(guess.index()) {
            Some(entry) if same_bytes(&entry.head.key, key) => Some(guess),
            _ => self.search(hash, key),
        }
    }

    #[inline(never)]
    fn search(&self, hash: u32, key: &[u8]) -> Option<Slot> {
        self.keys.find(&self.entries, hash, key)
    }

    #[inline(never)]
    fn insert(&mut self, hash: u32, key: &[u8]) -> Slot {
        let slot = self.keys.occupy(&mut self.entries, hash, key);
        let head = &mut self.entries[slot.index()].head;
        head.uses = 1;
        self.keys.mark_changed(head, slot);
        self.keys.bytes += (Self::ENTRY_BYTES + key.len()) as isize;
        slot
    }

    /// Every change to a key starts with finding its slot or with `next_due`, and so passes here.
    #[inline(always)]
    fn before_change(&mut self, slot: Slot, revives: bool) -> Option<Slot> {
        let head = &mut self.entries[slot.index()].head;
        head.uses = head.uses.saturating_add(1);
        match head.status == self.keys.changed {
            true => Some(slot),
            false => self.keys.begin_change(&mut self.entries, slot, revives),
        }
    }

    /// Its state must point to nothing that has been [counted](Self::grow).
    #[inline]
    pub fn remove(&mut self, slot: Slot) {
        let Entry { head, state } = &mut self.entries[slot.index()];
        if head.status != self.keys.changed {
            return;
        }
        self.keys.bytes -= (Self::ENTRY_BYTES + head.key.len()) as isize;
        if head.in_files == InFiles::Nothing && head.stored_wakes == 0 {
            return self.keys.vacate(&mut self.entries, slot);
        }
        *state = S::default();
        self.keys.mark_removed(head, slot);
    }

    #[inline(always)]
    pub fn key(&self, slot: Slot) -> &[u8] {
        &self.entries[slot.index()].head.key
    }

    #[inline(always)]
    pub fn key_and_state(&mut self, slot: Slot) -> (&[u8], &mut S) {
        let entry = &mut self.entries[slot.index()];
        (&entry.head.key, &mut entry.state)
    }

    /// Counts a change in the [size](Stored::size) of some key's state.
    #[inline(always)]
    pub fn grow(&mut self, bytes: isize) {
        self.keys.bytes += bytes;
    }

    /// An estimate of the memory that all keys, state and timers would take, wherever they are.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.keys.bytes.max(0) as usize
    }

    /// Asks for the key to be woken no later than `time`.
    #[inline]
    pub fn wake_by(&mut self, slot: Slot, domain: Domain, time: Timestamp) {
        if self.keys.timers[domain as usize].sleeps_past(slot, time) {
            let head = &mut self.entries[slot.index()].head;
            if head.has_stored_wake(domain) {
                self.keys.cancel_stored_wake(head, slot, domain);
            }
            self.keys.timers[domain as usize].schedule(slot, time);
        }
    }

    /// Prefetches what [`wake_by`](Self::wake_by) reads.
    #[inline]
    pub fn prefetch_wake(&self, slot: Slot, domain: Domain) {
        self.keys.timers[domain as usize].prefetch(slot);
    }

    /// No key wakes before this time.
    #[inline(always)]
    pub fn next_wake(&self, domain: Domain) -> Option<Timestamp> {
        match (self.keys.timers[domain as usize].next_wake(), self.keys.cold_wakes[domain as usize])
        {
            (Some(wake), Some(cold)) => Some(wake.min(cold)),
            (wake, cold) => wake.or(cold),
        }
    }

    /// The key that wakes first, if it does by `limit`. It stays the first until [`finish_wake`](Self::finish_wake).
    #[inline]
    pub fn next_due(&mut self, domain: Domain, limit: Timestamp) -> Option<(Timestamp, Slot)> {
        let (time, slot) = loop {
            let cold = self.keys.cold_wakes[domain as usize].filter(|&cold| cold <= limit);
            let (entries, queue) = (&self.entries, &mut self.keys.timers[domain as usize]);
            match queue.next_due(cold.unwrap_or(limit), |slot| &entries[slot.index()].head.key) {
                Some((time, slot))
                    if cold.is_none() || self.keys.precedes_cold(domain, time, self.key(slot)) =>
                {
                    break (time, slot);
                }
                _ if cold.is_some() => or_raise(self.keys.load_timers(&mut self.entries, domain)),
                _ => {
                    self.keys.store.note_fired(domain, limit, Fired::ALL_KEYS);
                    return None;
                }
            }
        };
        // Each stage follows a pointer that the one before has fetched.
        let (entries, queue) = (&self.entries, &self.keys.timers[domain as usize]);
        if let Some(coming) = queue.due_later(2 * PREFETCH_DISTANCE) {
            prefetch(&entries[coming.index()]);
            queue.prefetch(coming);
        }
        if let Some(coming) = queue.due_later(PREFETCH_DISTANCE) {
            let Entry { head, state } = &entries[coming.index()];
            state.prefetch(1);
            // It will probably be removed.
            self.keys.index.prefetch(head.hash);
        }
        if let Some(coming) = queue.due_later(PREFETCH_DISTANCE / 2) {
            entries[coming.index()].state.prefetch(2);
        }
        self.before_change(slot, true);
        Some((time, slot))
    }

    /// The key that is awake has done all that was due, and has no wake-up time until it asks again.
    #[inline]
    pub fn finish_wake(&mut self, domain: Domain) {
        let keys = &mut self.keys;
        let Some((time, slot)) = keys.timers[domain as usize].finish_current() else { return };
        let head = &mut self.entries[slot.index()].head;
        keys.lookups += 1;
        keys.store.note_fired(domain, time, &head.key);
        // That has outdated what the files have of it, unless the file that says so is still being written.
        if head.set_stored_wake(domain, false)
            && head.in_files == InFiles::Whole
            && (keys.flush.is_none() || keys.cold_keys == 0)
        {
            head.in_files = InFiles::Nothing;
        }
    }

    /// The key that is awake, and the next of those that wake at the same time. They are prefetched.
    pub fn awake_together(
        &self,
        domain: Domain,
        most: usize,
    ) -> impl ExactSizeIterator<Item = Slot> {
        let queue = &self.keys.timers[domain as usize];
        let awake = queue.due().take(most);
        awake.clone().for_each(|slot| prefetch(&self.entries[slot.index()]));
        let is_next = |&slot: &Slot| {
            queue
                .current()
                .is_some_and(|(time, _)| self.keys.precedes_cold(domain, time, self.key(slot)))
        };
        awake.clone().take(awake.take_while(is_next).count())
    }

    /// Makes sure that the keys which wake soonest are in memory.
    pub fn load_soonest(&mut self) {
        for domain in DOMAINS {
            let (queue, cold) =
                (&self.keys.timers[domain as usize], self.keys.cold_wakes[domain as usize]);
            let soonest = queue.soonest().next().and_then(|slot| queue.wake_of(slot));
            if cold.is_some_and(|cold| soonest.is_none_or(|soonest| cold < soonest)) {
                or_raise(self.keys.load_timers(&mut self.entries, domain));
            }
        }
    }

    /// The least that `next` finds in any of the keys in memory that wake soonest, and that key in words.
    pub fn soonest<T: Ord>(
        &self,
        domain: Domain,
        next: impl Fn(&S) -> Option<T>,
    ) -> Option<(T, String)> {
        const LOOKED_AT: usize = 64;
        let entries =
            self.keys.timers[domain as usize].soonest().map(|slot| &self.entries[slot.index()]);
        let found = entries.filter_map(|entry| Some((next(&entry.state)?, &*entry.head.key)));
        found.take(LOOKED_AT).min().map(|(least, key)| (least, plimsoll_json::excerpt(key)))
    }

    /// Sees to compactions, and returns how many bytes it should [spill](Self::spill). Call this between batches, and
    /// now and then amid one, when the operator holds no list or map that it has taken out of a key.
    pub fn maintain(&mut self, is_amid_batch: bool) -> Result<usize> {
        self.writing(|keys, entries| keys.maintain(entries, is_amid_batch))
    }

    fn writing<T>(
        &mut self,
        work: impl FnOnce(&mut Keys, &mut dyn Entries) -> Result<T>,
    ) -> Result<T> {
        self.failure.clone().map_or(Ok(()), Err)?;
        work(&mut self.keys, &mut self.entries)
            .inspect_err(|error| self.failure = Some(error.clone()))
    }

    /// Any slot may then be another key's, and the upcoming keys must be prefetched again.
    pub fn spill(&mut self, bytes: usize) -> Result<()> {
        self.writing(|keys, entries| keys.spill(entries, bytes))?;
        self.keys.memory_with_batch = self.keys.memory(Self::ENTRY_BYTES);
        self.maintain(true).map(drop)
    }
}

impl<S: Stored + Default> KeyedState for KeyedTable<S> {
    fn begin_snapshot(&mut self) {
        self.keys.begin_snapshot(&self.entries);
    }

    fn continue_snapshot(&mut self, most: usize, wait: bool) -> Result<SnapshotProgress> {
        self.writing(|keys, entries| keys.continue_snapshot(entries, most, wait))
    }

    fn open(&mut self, snapshot: Snapshot) -> Result<()> {
        self.keys.open(&mut self.entries, snapshot)
    }

    fn restore(&mut self, stored: &StoredKey) -> Result<()> {
        self.keys.restore(&mut self.entries, stored)
    }

    fn hand_over(&mut self) -> LiveKeys {
        let Environment { disk, memory, groups } = &self.keys.environment;
        let environment =
            Environment { disk: disk.clone(), memory: memory.another(), groups: groups.clone() };
        LiveKeys(Box::new(std::mem::replace(self, Self::new(environment, self.is_replica()))))
    }

    fn take_over(&mut self, LiveKeys(keys): LiveKeys) -> Result<()> {
        let keys: Box<dyn std::any::Any> = keys;
        let mut old: Box<Self> = keys.downcast().map_err(|_| StateError::Unreadable)?;
        std::mem::swap(&mut self.keys.environment, &mut old.keys.environment);
        *self = *old;
        self.keys.store.runs.lock().disk = Some(self.keys.environment.disk.clone());
        Ok(())
    }

    fn copy_key(&mut self, key: &[u8]) -> Option<KeyCopy> {
        self.keys.copy(&mut self.entries, key)
    }

    fn storage(&self) -> StorageStats {
        let Keys { footprint, lookups, misses, pinned, .. } = self.keys;
        let memory_bytes = (self.keys.memory(Self::ENTRY_BYTES) + footprint.memory) as u64;
        StorageStats {
            memory_bytes,
            pinned_bytes: pinned as u64,
            disk_bytes: footprint.disk,
            lookups,
            misses,
        }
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
