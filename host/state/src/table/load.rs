//! Reads keys from the files: those of the next records, and those that wake next.

use plimsoll_batch::BROADCAST_KEY;
use plimsoll_time::{Domain, Timestamp};

use crate::error::Result;
use crate::paging::{PageSource, PageVisitor, Visit};
use crate::snapshot::Snapshot;
use crate::store::{DOMAINS, Header, Store};
use crate::stored::StoredKey;
use crate::table::entry::{Entries, InFiles};
use crate::table::keys::Keys;
use crate::totals::KeyTotals;

const FEWEST_AT_ONCE: usize = 8;
const MOST_TIMERS_AT_ONCE: usize = 1024;

/// A key that is larger than this on average mostly has pages, which are not read with it.
const LARGEST_USUAL_KEY: usize = 64 << 10;

impl Keys {
    /// How many keys may be read together, so that they take no more than an eighth of the memory.
    pub fn keys_at_once(&self, entry_bytes: usize) -> usize {
        let usual = (self.cold_bytes / self.cold_keys.max(1) as usize)
            .clamp(entry_bytes, LARGEST_USUAL_KEY);
        (self.environment.memory.limit() / 8 / usual).max(FEWEST_AT_ONCE)
    }

    /// Reads those of these keys that exist. None of them may be in memory.
    pub fn load(&mut self, entries: &mut dyn Entries, keys: &[&[u8]]) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        self.store.settle();
        let (runs, disk, mut result) =
            (self.store.runs.clone(), self.environment.disk.clone(), Ok(()));
        disk.hold_up(&mut || {
            result = runs.lock().get_keys(keys, |number, header, value| {
                self.admit(entries, keys[number], header, value)
            });
        });
        if self.cold_keys == 0 {
            (self.cold_bytes, self.cold_wakes) = (0, [None; 2]);
        }
        result
    }

    fn admit(
        &mut self,
        entries: &mut dyn Entries,
        key: &[u8],
        header: Header,
        value: &[u8],
    ) -> Result<()> {
        let hash = self.hash(key);
        // It was asked for twice.
        if self.find(entries, hash, key).is_some() {
            return Ok(());
        }
        let (slot, entry_bytes) = (self.occupy(entries, hash, key), entries.entry_bytes());
        let ((head, state), Header { wakes, size, pages }) = (entries.parts(slot), header);
        let source = (!pages.is_empty()).then(|| PageSource::new(key, &self.store.runs));
        head.in_files = if source.is_some() { InFiles::WithPages } else { InFiles::Whole };
        state.read(&StoredKey { key, wakes, value, source })?;
        for (domain, wake) in DOMAINS.into_iter().zip(wakes) {
            head.set_stored_wake(domain, wake.is_some());
            wake.into_iter().for_each(|time| self.timers[domain as usize].schedule(slot, time));
        }
        self.cold_keys = self.cold_keys.saturating_sub(1);
        self.cold_bytes = self.cold_bytes.saturating_sub(size);
        self.misses += 1;
        // What is read back can have another size. It then counts as changed, so that the totals stay exact.
        let growth = (entry_bytes + key.len() + state.size()) as isize - size as isize;
        if growth != 0 {
            self.bytes += growth;
            self.totals.subtract(
                key,
                &KeyTotals { bytes: size, pages: pages.len() as u64, versions: state.versions() },
            );
            self.mark_changed(head, slot);
        }
        Ok(())
    }

    /// Reads the keys of the next timers that are only in the files. Expiry so goes through those in order, and
    /// never scans the keys.
    pub fn load_timers(&mut self, entries: &mut dyn Entries, domain: Domain) -> Result<()> {
        let (mut bytes, mut ends) = (Vec::new(), Vec::new());
        for _ in 0..self.keys_at_once(entries.entry_bytes()).min(MOST_TIMERS_AT_ONCE) {
            let Some((_, key, is_pending)) = self.store.next_timer(domain) else { break };
            if is_pending {
                self.index.prefetch(self.hash(key));
                ends.push(bytes.len()..plimsoll_batch::append(&mut bytes, key) as usize);
            }
            self.store.skip_timer(domain)?;
        }
        self.cold_wakes[domain as usize] = self.store.next_timer(domain).map(|(time, ..)| time);
        let keys = ends.into_iter().map(|place| &bytes[place]);
        let missing: Vec<_> =
            keys.filter(|key| self.find(entries, self.hash(key), key).is_none()).collect();
        self.load(entries, &missing)
    }

    /// Whether a key that wakes at `time` does so before any whose timer has not been read.
    #[inline(always)]
    pub fn precedes_cold(&self, domain: Domain, time: Timestamp, key: &[u8]) -> bool {
        self.cold_wakes[domain as usize].is_none_or(|cold| {
            time < cold
                || self
                    .store
                    .next_timer(domain)
                    .is_none_or(|(cold, other, _)| (time, key) < (cold, other))
        })
    }

    /// Call this when the runs have changed, or keys have left memory.
    pub fn note_new_runs(&mut self) -> Result<()> {
        self.footprint = self.store.footprint();
        self.store
            .limit_caches(self.environment.memory.cache_allowance(self.footprint.cache_wanted));
        self.store.runs.lock().disk = Some(self.environment.disk.clone());
        self.has_news_for_compaction = true;
        if self.cold_keys > 0 {
            self.store.rewind_timers()?;
            self.cold_wakes =
                DOMAINS.map(|domain| self.store.next_timer(domain).map(|(time, ..)| time));
        }
        Ok(())
    }

    pub fn open(
        &mut self,
        entries: &mut dyn Entries,
        Snapshot { runs, totals, next_page }: Snapshot,
    ) -> Result<()> {
        (self.cold_keys, self.cold_bytes) = (totals.keys(), totals.bytes());
        self.bytes += self.cold_bytes as isize;
        (self.store, self.totals, self.next_page) = (Store::new(runs), totals, next_page);
        self.note_new_runs()?;
        // The broadcast state is always in memory.
        self.load(entries, &[BROADCAST_KEY])
    }

    /// The key must be new.
    pub fn restore(&mut self, entries: &mut dyn Entries, stored: &StoredKey) -> Result<()> {
        let (slot, entry_bytes) =
            (self.occupy(entries, self.hash(stored.key), stored.key), entries.entry_bytes());
        let (head, state) = entries.parts(slot);
        state.read(stored)?;
        state.visit_pages(&mut PageVisitor(Visit::Detach));
        self.bytes += (entry_bytes + stored.key.len() + state.size()) as isize;
        self.mark_changed(head, slot);
        for (queue, wake) in self.timers.iter_mut().zip(stored.wakes) {
            wake.into_iter().for_each(|time| queue.schedule(slot, time));
        }
        Ok(())
    }
}
