//! All of a table but its entries, and how keys come into memory and leave it.

use std::hash::{BuildHasher, Hasher};
use std::sync::atomic::Ordering::Relaxed;

use plimsoll_batch::same_bytes;
use plimsoll_time::{Domain, Timestamp};

use crate::index::{HashIndex, Slot};
use crate::keyed_state::Environment;
use crate::paging::{PageVisitor, PageWriter, Visit};
use crate::snapshot::Snapshot;
use crate::store::{
    DOMAINS, FileOptions, Footprint, Header, PENDING, Store, TOMBSTONE, WriteBuffer,
};
use crate::stored::append;
use crate::table::entry::{Entries, Head, InFiles, Status};
use crate::table::flush::Flush;
use crate::table::slots::{FreeSlots, SlotSet};
use crate::timer_queue::TimerQueue;
use crate::totals::{KeyTotals, Totals};

/// An entry is prefetched this many keys before it is used. All at once, they would push each other out of the cache.
pub(super) const PREFETCH_DISTANCE: usize = 12;

/// A file of up to this size stays in memory, so a job with little state never touches the disk.
const MOST_IN_MEMORY: usize = 64 << 10;

pub(super) struct Keys {
    pub index: HashIndex,
    /// It is seeded at random, which no result can show: keys are only ever visited in time order.
    hasher: foldhash::fast::RandomState,
    pub free: FreeSlots,
    pub timers: [TimerQueue; 2],
    /// The size of all keys, in memory or not.
    pub bytes: isize,
    /// The status that marks a key as changed since the last checkpoint began.
    pub changed: Status,
    pub changed_slots: SlotSet,
    /// How many entries are only there to say that their keys have been removed.
    pub removed: usize,
    pub is_replica: bool,

    /// The keys that are only in files, their size, and the time of the next timer that has not been read.
    pub cold_keys: u64,
    pub cold_bytes: usize,
    pub cold_wakes: [Option<Timestamp>; 2],
    pub store: Store,
    pub footprint: Footprint,
    /// Counts and sizes of the keys that have not changed since they were written.
    pub totals: Totals,
    pub next_page: u64,
    /// Tombstones for stored timers that will not fire. The next file starts with them.
    pub cancelled: WriteBuffer,
    pub flush: Option<Box<Flush>>,
    /// A snapshot that is complete, and the removed keys that it has yet to let go of.
    pub flushed: Option<(Snapshot, Vec<Slot>)>,

    pub environment: Environment,
    /// The slot that the next spill looks at first.
    pub hand: usize,
    /// How many slots the last spill freed, which are kept for the keys to come.
    pub spare_slots: usize,
    /// The memory that the last spill had to leave to large keys.
    pub pinned: usize,
    /// The table's memory just after the upcoming records' keys were read.
    pub memory_with_batch: usize,
    pub has_news_for_compaction: bool,
    pub lookups: u64,
    pub misses: u64,
}

impl Keys {
    pub fn new(environment: Environment) -> Self {
        Self {
            index: HashIndex::default(),
            hasher: Default::default(),
            free: FreeSlots::default(),
            timers: Default::default(),
            bytes: 0,
            changed: Status::CHANGED,
            changed_slots: SlotSet::default(),
            removed: 0,
            is_replica: false,
            cold_keys: 0,
            cold_bytes: 0,
            cold_wakes: [None; 2],
            store: Store::new(Vec::new()),
            footprint: Footprint::default(),
            totals: Totals::default(),
            next_page: 0,
            cancelled: WriteBuffer::default(),
            flush: None,
            flushed: None,
            environment,
            hand: 0,
            spare_slots: 0,
            pinned: 0,
            memory_with_batch: 0,
            has_news_for_compaction: false,
            lookups: 0,
            misses: 0,
        }
    }

    /// Without the length that `Hash` would put first.
    #[inline(always)]
    pub fn hash(&self, key: &[u8]) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(key);
        (hasher.finish() >> 32) as u32
    }

    /// Among the keys in memory, the removed ones too.
    #[inline]
    pub fn find(&self, entries: &(impl Entries + ?Sized), hash: u32, key: &[u8]) -> Option<Slot> {
        let slot = self.index.find(hash, |slot| same_bytes(&entries.head(slot).key, key));
        (slot != Slot::NONE).then_some(slot)
    }

    /// Gives a key a slot, with the default state. It is not counted yet.
    #[inline(always)]
    pub fn occupy(&mut self, entries: &mut (impl Entries + ?Sized), hash: u32, key: &[u8]) -> Slot {
        let slot = self.free.pop().unwrap_or_else(|| entries.push());
        if let Some(&coming) = self.free.slots.iter().nth_back(PREFETCH_DISTANCE / 2) {
            entries.prefetch(coming);
        }
        if let Some(flush) = &mut self.flush {
            flush.unwritten.remove(slot);
        }
        *entries.parts(slot).0 = Head { key: key.into(), hash, ..Head::default() };
        self.index.insert(hash, slot);
        slot
    }

    #[inline(always)]
    pub fn vacate(&mut self, entries: &mut (impl Entries + ?Sized), slot: Slot) {
        self.index.remove(entries.head(slot).hash, slot);
        entries.clear(slot);
        self.timers.iter_mut().for_each(|queue| queue.cancel(slot));
        self.changed_slots.remove(slot);
        self.free.push(slot);
    }

    #[inline(always)]
    pub fn mark_changed(&mut self, head: &mut Head, slot: Slot) {
        head.status = self.changed;
        self.changed_slots.insert(slot);
    }

    /// For a key that is not yet marked as changed. A removed one comes back if it `revives`.
    #[inline(never)]
    pub fn begin_change(
        &mut self,
        entries: &mut dyn Entries,
        slot: Slot,
        revives: bool,
    ) -> Option<Slot> {
        if self.flush.as_mut().is_some_and(|flush| flush.unwritten.remove(slot)) {
            self.write_to_flush(entries, slot);
        }
        let entry_bytes = entries.entry_bytes();
        let (head, state) = entries.parts(slot);
        if head.status == self.changed {
            // A replica's broadcast state is never written.
            return Some(slot);
        } else if !head.status.is_removed() {
            let mut count = PageVisitor(Visit::Count(0));
            if head.in_files == InFiles::WithPages {
                state.visit_pages(&mut count);
            }
            let pages = if let Visit::Count(pages) = count.0 { pages } else { 0 };
            let bytes = entry_bytes + head.key.len() + state.size();
            self.totals
                .subtract(&head.key, &KeyTotals { bytes, pages, versions: state.versions() });
        } else if revives {
            self.removed -= 1;
            self.bytes += (entry_bytes + head.key.len()) as isize;
        } else {
            return None;
        }
        self.mark_changed(head, slot);
        Some(slot)
    }

    /// For a key that the files have. It stays in memory, with no state, until they have been told.
    #[inline(never)]
    pub fn mark_removed(&mut self, head: &mut Head, slot: Slot) {
        for domain in DOMAINS {
            self.cancel_stored_wake(head, slot, domain);
            self.timers[domain as usize].cancel(slot);
        }
        head.status = head.status.removed();
        self.removed += 1;
    }

    #[inline(never)]
    pub fn cancel_stored_wake(&mut self, head: &mut Head, slot: Slot, domain: Domain) {
        if let Some(time) = self.timers[domain as usize].wake_of(slot)
            && head.set_stored_wake(domain, false)
        {
            self.cancelled.add_timer(domain, time, &head.key, TOMBSTONE);
        }
    }

    /// Adds a key to `buffer`, with its timers and the pages that have changed, or with `is_full` whatever the
    /// files had of it. Returns what that has added to the totals.
    pub fn write(
        &mut self,
        entries: &mut dyn Entries,
        slot: Slot,
        (buffer, is_full): (&mut WriteBuffer, bool),
    ) -> Option<KeyTotals> {
        let entry_bytes = entries.entry_bytes();
        let (head, state) = entries.parts(slot);
        let was_changed = head.status.is_changed();
        head.status = head.status.written();
        if head.status.is_removed() {
            if !is_full {
                buffer.add(&head.key, |out| out.extend_from_slice(TOMBSTONE));
            }
            return None;
        }
        let (key, runs, next_page) = (&*head.key, &self.store.runs, &mut self.next_page);
        let writer = PageWriter { key, runs, buffer, next_page, pages: Vec::new(), source: None };
        let mut visitor = PageVisitor(Visit::Write(writer));
        state.visit_pages(&mut visitor);
        let mut pages =
            if let Visit::Write(writer) = visitor.0 { writer.pages } else { Vec::new() };
        pages.sort_unstable();
        let wakes = self.timers.each_ref().map(|queue| queue.wake_of(slot));
        let header = Header { wakes, size: entry_bytes + key.len() + state.size(), pages };
        buffer.add(key, |out| {
            append(out, &header);
            state.write(out);
        });
        for (domain, time) in DOMAINS.into_iter().zip(wakes) {
            let is_stored = head.set_stored_wake(domain, time.is_some()) && !is_full;
            if let Some(time) = time.filter(|_| !is_stored) {
                buffer.add_timer(domain, time, &head.key, PENDING);
            }
        }
        head.in_files = if header.pages.is_empty() { InFiles::Whole } else { InFiles::WithPages };
        let totals = KeyTotals {
            bytes: header.size,
            pages: header.pages.len() as u64,
            versions: state.versions(),
        };
        was_changed.then_some(totals).inspect(|totals| self.totals.add(&head.key, totals))
    }

    pub fn file_options(&self) -> FileOptions {
        let Environment { memory, groups, .. } = &self.environment;
        FileOptions {
            groups: groups.clone(),
            most_in_memory: MOST_IN_MEMORY.min(memory.limit() / 64),
        }
    }

    /// How many stored pages the keys in memory have.
    pub fn pages_in_memory(&self) -> usize {
        self.store.runs.pages.load(Relaxed)
    }
}
