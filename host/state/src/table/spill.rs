//! Keeps a table within its memory, by moving the keys that are used least to a new run.

use std::sync::atomic::Ordering::Relaxed;

use plimsoll_batch::BROADCAST_KEY;

use crate::error::Result;
use crate::index::Slot;
use crate::memory::Usage;
use crate::page::STORED_PAGE_BYTES;
use crate::paging::{PageSizes, PageVisitor, Visit};
use crate::store::WriteBuffer;
use crate::table::entry::{AnyState, Entries};
use crate::table::keys::{Keys, PREFETCH_DISTANCE};
use crate::task::Progress;

/// What a slot takes in the index and in the timer queues.
const SLOT_OVERHEAD_BYTES: usize = 48;

/// A spill frees at least a third of the table, so that runs are few. It holds records up, so one run frees no more
/// than this.
const MOST_FREED_AT_ONCE: usize = 48 << 20;

/// A key that is this large and in use first gives up only its pages. If what is left takes an eighth of the memory
/// too, that stays for as long as it is used, as reading it back would cost far more than its records.
const LARGE_KEY_BYTES: usize = 64 << 10;

/// A key that is used this often or more is passed over by the next three spills.
const MOST_USES: u8 = 8;

/// Among the upcoming records, it spills only once it has grown by an eighth of the memory, and by this much.
const LEAST_GROWTH: usize = 1024;

const KEYS_BETWEEN_YIELDS: usize = 4096;

fn measure(state: &mut dyn AnyState) -> PageSizes {
    let mut visitor = PageVisitor(Visit::Measure(PageSizes::default()));
    state.visit_pages(&mut visitor);
    if let Visit::Measure(sizes) = visitor.0 { sizes } else { PageSizes::default() }
}

impl Keys {
    /// The memory that the keys take, without free slots and the files' caches.
    fn memory_of_keys(&self, entry_bytes: usize) -> usize {
        let elsewhere = self.cold_bytes as isize + self.store.runs.unloaded.load(Relaxed);
        let slots = self.removed * entry_bytes + self.index.len() * SLOT_OVERHEAD_BYTES;
        (self.bytes - elsewhere).max(0) as usize + slots + self.cancelled.memory()
    }

    pub fn memory(&self, entry_bytes: usize) -> usize {
        let unused = self.free.slots.len().saturating_sub(self.spare_slots);
        self.memory_of_keys(entry_bytes) + unused * (entry_bytes + SLOT_OVERHEAD_BYTES)
    }

    /// Sees to compactions, and tells the pools its size. Returns how many bytes it should spill.
    pub fn maintain(&mut self, entries: &mut dyn Entries, is_amid_batch: bool) -> Result<usize> {
        if self.store.has_runs() {
            self.bytes += self.store.runs.growth.swap(0, Relaxed);
            self.compact(is_amid_batch)?;
            self.footprint = self.store.footprint();
        }
        let (memory, limit) = (self.memory(entries.entry_bytes()), self.environment.memory.limit());
        self.pinned = self.pinned.min(memory);
        let pinned = self.pinned;
        let (spillable, fixed) = (memory - pinned, pinned + self.footprint.memory);
        let excess = self.environment.memory.update(Usage {
            spillable,
            fixed,
            cache_wanted: self.footprint.cache_wanted,
        });
        // The upcoming records' keys would be read back at once.
        let is_too_soon =
            is_amid_batch && memory < self.memory_with_batch + LEAST_GROWTH.max(limit / 8);
        // A large key's list of pages is written with it, which must not cost more than what is freed.
        let is_too_little = spillable < self.pages_in_memory() * STORED_PAGE_BYTES / 2;
        if excess == 0 || is_too_soon || is_too_little {
            return Ok(0);
        }
        // Finishing a snapshot would hold records up, so it is hurried along for as long as memory allows.
        if self.flush.is_some() && excess < limit / 8 {
            return self.advance_flush(entries, KEYS_BETWEEN_YIELDS, false).map(|_| 0);
        }
        Ok(excess.max((spillable / 3).min(MOST_FREED_AT_ONCE)))
    }

    fn compact(&mut self, is_amid_batch: bool) -> Result<()> {
        loop {
            if self.store.finish_compactions(&*self.environment.disk)? {
                self.note_new_runs()?;
            }
            let keys = self.cold_keys + (self.index.len() - self.removed) as u64;
            // Amid a batch, many keys may be about to go.
            let has_shrunk = !is_amid_batch && self.store.has_shrunk_to(keys);
            if !(std::mem::take(&mut self.has_news_for_compaction) || has_shrunk) {
                return Ok(());
            }
            let pages = self.totals.pages().max(self.pages_in_memory() as u64);
            let in_use = (!is_amid_batch).then_some((keys, pages));
            if !self.store.start_compaction(in_use, self.file_options(), &self.environment.disk)? {
                return Ok(());
            }
        }
    }

    /// Frees this many bytes if it can. Any slot may then be another key's.
    pub fn spill(&mut self, entries: &mut dyn Entries, bytes: usize) -> Result<()> {
        let (disk, mut result) = (self.environment.disk.clone(), Ok(()));
        disk.hold_up(&mut || result = self.free_memory(entries, bytes));
        result
    }

    fn free_memory(&mut self, entries: &mut dyn Entries, bytes: usize) -> Result<()> {
        while self.flush.is_some() {
            self.environment.disk.give_way();
            self.advance_flush(entries, KEYS_BETWEEN_YIELDS, true)?;
        }
        self.forget_removed(entries, usize::MAX);
        let (entry_bytes, keys) = (entries.entry_bytes(), self.index.len());
        let goal = self.memory(entry_bytes).saturating_sub(bytes);
        while let Some(excess @ 1..) = self.memory_of_keys(entry_bytes).checked_sub(goal) {
            let mut buffer = std::mem::take(&mut self.cancelled);
            let wanted = excess.min(MOST_FREED_AT_ONCE);
            let (freed, paged) = self.evict(entries, wanted, &mut buffer);
            self.timers.iter_mut().for_each(|queue| queue.forget_cancelled());
            let file = buffer.write(self.file_options(), &Progress::of(&*self.environment.disk))?;
            self.store.add(file.into_iter().collect());
            for slot in paged {
                entries.parts(slot).1.visit_pages(&mut PageVisitor(Visit::Unload));
            }
            let left = self.memory_of_keys(entry_bytes);
            if freed < wanted || left >= excess + goal {
                self.pinned = self.pinned.max(if left > goal { left } else { 0 });
                break;
            }
        }
        // The table has room for as many keys as it had, and gives back the rest.
        if entries.len() > keys + keys / 16 {
            self.drop_slots(entries, keys);
        }
        self.spare_slots = self.free.slots.len();
        self.note_new_runs()
    }

    /// Goes round the slots as a clock's hand does, and takes out keys that have not been used again since it last
    /// came by. Returns the bytes freed, and the large keys that are to unload their pages once `buffer` is written.
    fn evict(
        &mut self,
        entries: &mut dyn Entries,
        wanted: usize,
        buffer: &mut WriteBuffer,
    ) -> (usize, Vec<Slot>) {
        let (slots, entry_bytes) = (entries.len(), entries.entry_bytes());
        let (before, mut to_unload, mut paged, mut pinned) =
            (self.memory_of_keys(entry_bytes), 0, Vec::new(), 0);
        let freed = |this: &Self| before.saturating_sub(this.memory_of_keys(entry_bytes));
        let too_large = LARGE_KEY_BYTES.max(self.environment.memory.limit() / 8);
        // If nearly all keys are in use, one is as good as another.
        let mut patience = 8 * (wanted / entry_bytes + 1);
        for step in 0..4 * slots {
            if freed(self) + to_unload >= wanted {
                break;
            } else if step % KEYS_BETWEEN_YIELDS == 0 {
                self.environment.disk.give_way();
            }
            self.hand = (self.hand + 1) % slots;
            if self.hand + PREFETCH_DISTANCE < slots {
                self.index
                    .prefetch(entries.head(Slot((self.hand + PREFETCH_DISTANCE) as u32)).hash);
            }
            let (slot, is_first_round) = (Slot(self.hand as u32), step < slots);
            let (head, state) = entries.parts(slot);
            if head.key.is_empty() {
                continue;
            }
            let size = entry_bytes + head.key.len() + state.size();
            // Every worker has the broadcast state, and any record may need any of it.
            let is_broadcast = *head.key == *BROADCAST_KEY;
            let pages = if size > LARGE_KEY_BYTES && !is_broadcast {
                measure(state)
            } else {
                PageSizes::default()
            };
            let rest = size.saturating_sub(pages.all) + pages.count * STORED_PAGE_BYTES;
            let stays = is_broadcast || (rest > too_large && (head.uses > 0 || !is_first_round));
            if stays || (head.uses > 0 && pages.in_memory > rest && is_first_round) {
                if is_first_round {
                    head.uses = head.uses.min(MOST_USES) / 2;
                    pinned += if stays { rest } else { 0 };
                    if pages.in_memory > 0 {
                        self.write_if_changed(entries, slot, buffer);
                        paged.push(slot);
                        to_unload += pages.in_memory;
                    }
                }
            } else if head.uses > 1 && patience > 0 {
                (head.uses, patience) = (head.uses.min(MOST_USES) / 2, patience - 1);
            } else {
                self.write_if_changed(entries, slot, buffer);
                match entries.head(slot).status.is_removed() {
                    true => self.removed -= 1,
                    false => {
                        (self.cold_keys, self.cold_bytes) =
                            (self.cold_keys + 1, self.cold_bytes + size)
                    }
                }
                self.vacate(entries, slot);
            }
        }
        self.pinned = pinned;
        (freed(self) + to_unload, paged)
    }

    fn write_if_changed(
        &mut self,
        entries: &mut dyn Entries,
        slot: Slot,
        buffer: &mut WriteBuffer,
    ) {
        if entries.head(slot).status.is_changed() {
            self.write(entries, slot, (buffer, false));
            self.changed_slots.remove(slot);
        }
    }

    /// Moves keys so that only the first `count` slots are left.
    fn drop_slots(&mut self, entries: &mut dyn Entries, count: usize) {
        self.free.slots.retain(|slot| slot.index() < count);
        self.free.slots.shrink_to_fit();
        let mut moves = Vec::new();
        for old in (count as u32..entries.len() as u32).map(Slot) {
            if !entries.head(old).key.is_empty()
                && let Some(new) = self.free.slots.pop()
            {
                self.index.remove(entries.head(old).hash, old);
                self.index.insert(entries.head(old).hash, new);
                entries.swap(old, new);
                if self.changed_slots.remove(old) {
                    self.changed_slots.insert(new);
                }
                moves.push((old, new));
            }
        }
        entries.truncate(count);
        self.index.shrink_to(count);
        self.timers.iter_mut().for_each(|queue| queue.relocate(&moves, count));
    }
}
