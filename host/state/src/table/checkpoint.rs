//! Takes a snapshot: the runs that there are, and a new one of the keys that have changed.

use std::collections::VecDeque;

use plimsoll_batch::BROADCAST_KEY;

use crate::error::Result;
use crate::index::Slot;
use crate::keyed_state::SnapshotProgress;
use crate::snapshot::Snapshot;
use crate::table::entry::{Entries, Status};
use crate::table::flush::Flush;
use crate::table::keys::Keys;
use crate::table::slots::SlotSet;
use crate::task::Task;

/// Less than this is written whole each time, and on the worker's own thread.
const SMALL_BYTES: usize = 64 << 10;

/// A buffer becomes a file at this part of the memory, within these bounds.
const BUFFER_PART: usize = 16;
const BUFFER_BYTES: (usize, usize) = (1 << 20, 256 << 20);
const MOST_BUFFERS_WRITING: usize = 2;

impl Keys {
    pub fn begin_snapshot(&mut self, entries: &dyn Entries) {
        let changed = std::mem::take(&mut self.changed_slots);
        // If memory has everything and most of it is new, writing the rest too costs less than compaction would.
        let is_full = self.cold_keys == 0
            && self.pages_in_memory() == 0
            && (self.bytes < SMALL_BYTES as isize || 2 * changed.len() >= self.index.len())
            && changed.len() > 0;
        let cancelled = std::mem::take(&mut self.cancelled);
        if is_full {
            self.store.clear(&*self.environment.disk);
        }
        self.changed = self.changed.other();
        self.flush = Some(Box::new(Flush {
            is_full,
            unwritten: if is_full { SlotSet::all(entries.len()) } else { changed },
            buffer: if is_full { Default::default() } else { cancelled },
            writing: VecDeque::new(),
            written: Vec::new(),
            removed: Vec::new(),
            snapshot: Snapshot {
                runs: self.store.cut(),
                totals: self.totals.clone(),
                next_page: 0,
            },
        }));
    }

    pub fn write_to_flush(&mut self, entries: &mut dyn Entries, slot: Slot) {
        let is_free = slot.index() >= entries.len() || entries.head(slot).key.is_empty();
        let Some(mut flush) = self.flush.take_if(|_| !is_free) else { return };
        let head = entries.parts(slot).0;
        if self.is_replica && *head.key == *BROADCAST_KEY {
            self.mark_changed(head, slot);
        } else if let Some(totals) = self.write(entries, slot, (&mut flush.buffer, flush.is_full)) {
            flush.snapshot.totals.add(&entries.head(slot).key, &totals);
        } else if entries.head(slot).status.is_removed() {
            flush.removed.push(slot);
        }
        self.flush = Some(flush);
    }

    /// Writes up to `most` keys, and puts the files to use when all are written. `false` if it must wait for a file.
    pub fn advance_flush(
        &mut self,
        entries: &mut dyn Entries,
        most: usize,
        wait: bool,
    ) -> Result<bool> {
        let buffer_bytes =
            (self.environment.memory.limit() / BUFFER_PART).clamp(BUFFER_BYTES.0, BUFFER_BYTES.1);
        for _ in 0..most {
            let Some(flush) =
                self.flush.as_mut().filter(|flush| flush.buffer.memory() < buffer_bytes)
            else {
                break;
            };
            let Some(slot) = flush.unwritten.first() else { break };
            flush.unwritten.remove(slot);
            flush.unwritten.first().into_iter().for_each(|next| entries.prefetch(next));
            self.write_to_flush(entries, slot);
        }
        let options = self.file_options();
        let Some(flush) = &mut self.flush else { return Ok(true) };
        let (has_keys, bytes) = (flush.unwritten.first().is_some(), flush.buffer.memory());
        if has_keys && bytes < buffer_bytes {
            return Ok(true);
        }
        if bytes > 0 && flush.writing.len() < MOST_BUFFERS_WRITING {
            let buffer = std::mem::take(&mut flush.buffer);
            let (disk, is_short) = (&self.environment.disk, bytes < SMALL_BYTES);
            flush.writing.push_back(Task::start(disk, is_short, |progress| {
                buffer.write(options, progress)
            })?);
            if has_keys {
                return Ok(true);
            }
        }
        if let Some(task) = flush.writing.front_mut() {
            let Some(file) = task.take(wait) else { return Ok(false) };
            flush.written.extend(file?);
            flush.writing.pop_front();
        }
        let is_done = |flush: &mut Box<Flush>| {
            !has_keys && flush.buffer.memory() == 0 && flush.writing.is_empty()
        };
        if let Some(flush) = self.flush.take_if(is_done) {
            let Flush { written, removed, mut snapshot, .. } = *flush;
            snapshot.runs.extend(self.store.add(written));
            self.flushed = Some((Snapshot { next_page: self.next_page, ..snapshot }, removed));
            self.note_new_runs()?;
        }
        Ok(true)
    }

    /// Lets go of up to `most` removed keys whose tombstones are in use. Returns whether any are left.
    pub fn forget_removed(&mut self, entries: &mut dyn Entries, most: usize) -> bool {
        for _ in 0..most {
            let Some(slot) = self.flushed.as_mut().and_then(|(_, removed)| removed.pop()) else {
                return false;
            };
            if entries.head(slot).status == Status::WRITTEN.removed() {
                self.removed -= 1;
                self.vacate(entries, slot);
            }
        }
        true
    }

    pub fn continue_snapshot(
        &mut self,
        entries: &mut dyn Entries,
        most: usize,
        wait: bool,
    ) -> Result<SnapshotProgress> {
        if !self.advance_flush(entries, most, wait)? {
            return Ok(SnapshotProgress::Waiting);
        }
        let has_more = self.forget_removed(entries, most);
        let done = self.flushed.take_if(|_| !has_more);
        Ok(done.map_or(SnapshotProgress::MoreToWrite, |(snapshot, _)| {
            SnapshotProgress::Done(snapshot)
        }))
    }
}
