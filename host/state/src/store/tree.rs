//! Adds runs, compacts them, and goes through their timers.

use std::sync::Arc;

use plimsoll_time::{Domain, Timestamp};

use crate::disk::Disk;
use crate::error::Result;
use crate::store::compaction::{self, USUAL_MOST_RUNS};
use crate::store::entry::{DOMAINS, Section, split_timer_key};
use crate::store::file::StateFile;
use crate::store::reader::RunReader;
use crate::store::run::{Fired, Run};
use crate::store::runs::SharedRuns;
use crate::store::scan::MergedScan;
use crate::store::writer::FileOptions;
use crate::task::Task;

/// Small runs are merged while a large merge goes on.
const MOST_COMPACTIONS: usize = 3;

/// With more runs than this, a spill waits for a compaction.
const MOST_RUNS: usize = 2 * USUAL_MOST_RUNS;

/// Less than this is merged or deleted on the worker's own thread.
const SMALL_BYTES: u64 = 256 << 10;

struct Compaction {
    /// The indices of its runs.
    first: usize,
    count: usize,
    /// The timers that have fired since it began.
    fired: Fired,
    task: Task<Option<Arc<StateFile>>>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Footprint {
    pub memory: usize,
    pub cache_wanted: usize,
    pub disk: u64,
}

pub(crate) struct Store {
    pub runs: Arc<SharedRuns>,
    /// In the order of their runs.
    compactions: Vec<Compaction>,
    /// What has fired that the runs have not been told.
    fired: Fired,
    /// Since the cut of a snapshot whose runs are still being written.
    fired_since_cut: Option<Fired>,
    /// The timers that have not been read. They are looked for anew when the runs change.
    timers: [MergedScan; 2],
    /// The entries that there were after all runs were last merged, and how many keys and pages were in use then.
    after_full_merge: (u64, u64),
    most_keys: u64,
    has_runs: bool,
}

impl Store {
    /// `runs` come oldest first.
    pub fn new(runs: Vec<Run>) -> Self {
        Self {
            has_runs: !runs.is_empty(),
            runs: Arc::new(SharedRuns::new(runs)),
            compactions: Vec::new(),
            fired: Fired::default(),
            fired_since_cut: None,
            timers: Default::default(),
            after_full_merge: (0, 0),
            most_keys: 0,
        }
    }

    #[inline]
    pub fn has_runs(&self) -> bool {
        self.has_runs
    }

    /// Whether half of the keys have gone since [`start_compaction`](Self::start_compaction) was last told of them.
    pub fn has_shrunk_to(&mut self, keys: u64) -> bool {
        self.most_keys = self.most_keys.max(keys);
        2 * keys < self.most_keys
    }

    /// All timers up to this one have fired.
    #[inline(always)]
    pub fn note_fired(&mut self, domain: Domain, time: Timestamp, key: &[u8]) {
        if self.has_runs || self.fired_since_cut.is_some() {
            self.fired.note(domain, time, key);
        }
    }

    /// Tells the runs what has fired. A run that is written later may have earlier timers, which are new.
    pub fn settle(&mut self) {
        if self.fired.is_empty() {
            return;
        }
        let mut runs = self.runs.lock();
        let marks = runs.readers.iter_mut().map(|reader| &mut reader.run.fired);
        let marks =
            marks.chain(self.compactions.iter_mut().map(|compaction| &mut compaction.fired));
        marks.chain(&mut self.fired_since_cut).for_each(|mark| mark.include(&self.fired));
        self.fired.clear();
    }

    /// The runs as they are at a snapshot's cut. Nothing may be [added](Self::add) before the snapshot's own files.
    pub fn cut(&mut self) -> Vec<Run> {
        let runs = self.settled_runs();
        self.fired_since_cut = Some(Fired::default());
        runs
    }

    /// The runs, each told what has fired.
    pub fn settled_runs(&mut self) -> Vec<Run> {
        self.settle();
        self.runs.lock().iter().cloned().collect()
    }

    /// Returns them as runs in which nothing has fired.
    pub fn add(&mut self, files: Vec<Arc<StateFile>>) -> Vec<Run> {
        self.settle();
        let fired = self.fired_since_cut.take().unwrap_or_default();
        let runs: Vec<_> =
            files.into_iter().map(|file| Run::of_whole(file, Fired::default())).collect();
        let readers =
            runs.iter().map(|run| RunReader::new(Run { fired: fired.clone(), ..run.clone() }));
        self.runs.lock().readers.extend(readers);
        self.has_runs |= !runs.is_empty();
        runs
    }

    /// Forgets all runs.
    pub fn clear(&mut self, disk: &dyn Disk) {
        if std::mem::take(&mut self.has_runs) {
            (self.compactions, self.timers, self.after_full_merge) = Default::default();
            let old = std::mem::take(&mut self.runs.lock().readers);
            delete(old, disk);
        }
    }

    /// Puts finished compactions in the place of their runs. Returns whether there were any.
    pub fn finish_compactions(&mut self, disk: &dyn Disk) -> Result<bool> {
        let before = self.compactions.len();
        for index in (0..before).rev() {
            let is_behind = self.runs.lock().readers.len() > MOST_RUNS;
            let Some(file) = self.compactions[index].task.take(is_behind) else { continue };
            let Compaction { first, count, fired, .. } = self.compactions.remove(index);
            let merged = file?.map(|file| RunReader::new(Run::of_whole(file, fired)));
            if first == 0 {
                self.after_full_merge.0 = merged.as_ref().map_or(0, |merged| merged.run.entries());
            }
            let fewer = count - usize::from(merged.is_some());
            self.compactions[index..].iter_mut().for_each(|later| later.first -= fewer);
            let old = self.runs.lock().readers.splice(first..first + count, merged).collect();
            self.timers = Default::default();
            delete(old, disk);
        }
        Ok(self.compactions.len() < before)
    }

    /// Starts a compaction if one is due. With the number of keys and pages that are `in_use`, it also starts one
    /// only to free the disk. Returns whether it has.
    pub fn start_compaction(
        &mut self,
        in_use: Option<(u64, u64)>,
        options: FileOptions,
        disk: &Arc<dyn Disk>,
    ) -> Result<bool> {
        in_use.inspect(|(keys, _)| self.most_keys = *keys);
        let in_use = in_use.map(|(keys, pages)| keys + pages);
        if !self.has_runs || self.compactions.len() >= MOST_COMPACTIONS {
            return Ok(false);
        }
        let free = self.compactions.last().map_or(0, |last| last.first + last.count);
        let (sizes, entries): (Vec<_>, Vec<_>) =
            self.runs.lock().iter().skip(free).map(|run| (run.bytes(), run.entries())).unzip();
        let (entries, (entries_then, in_use_then)) =
            (entries.iter().sum::<u64>(), self.after_full_merge);
        // Keys in memory can hold on to entries, so another try needs something to have changed.
        let is_mostly_unused = |&in_use: &u64| {
            let has_grown = 2 * entries > 3 * entries_then || (in_use == 0 && sizes.len() > 1);
            entries > 3 * in_use && (has_grown || 2 * in_use < in_use_then)
        };
        let for_space = in_use.filter(|in_use| free == 0 && is_mostly_unused(in_use)).map(|_| 0);
        let Some(first) = for_space.or_else(|| compaction::choose(&sizes)) else {
            return Ok(false);
        };
        let (is_short, first) = (sizes[first..].iter().sum::<u64>() < SMALL_BYTES, free + first);
        if first == 0 {
            self.after_full_merge.1 = in_use.unwrap_or(entries);
        }
        self.settle();
        let runs: Vec<_> = self.runs.lock().iter().skip(first).cloned().collect();
        let count = runs.len();
        let task = Task::start(disk, is_short, move |progress| {
            compaction::merge(&runs, first > 0, options, progress)
        })?;
        self.compactions.push(Compaction { first, count, fired: Fired::default(), task });
        Ok(true)
    }

    pub fn footprint(&self) -> Footprint {
        let runs = self.has_runs.then(|| self.runs.lock());
        runs.iter().flat_map(|runs| &runs.readers).fold(Footprint::default(), |sum, reader| {
            Footprint {
                memory: sum.memory + reader.memory(),
                cache_wanted: sum.cache_wanted + reader.cache_wanted,
                disk: sum.disk
                    + if reader.run.file.is_in_memory() { 0 } else { reader.run.bytes() },
            }
        })
    }

    pub fn limit_caches(&mut self, room: usize) {
        self.runs.lock().limit_caches(room);
    }

    /// Goes back to the first timers that have not fired.
    pub fn rewind_timers(&mut self) -> Result<()> {
        self.settle();
        let runs = self.runs.lock();
        for (timers, domain) in self.timers.iter_mut().zip(DOMAINS) {
            *timers = MergedScan::new(runs.iter(), Section::Timers(domain))?;
        }
        Ok(())
    }

    /// Its time and key, and whether it still counts.
    #[inline]
    pub fn next_timer(&self, domain: Domain) -> Option<(Timestamp, &[u8], bool)> {
        let entry = self.timers[domain as usize].peek()?;
        let (time, key) = split_timer_key(entry.key);
        Some((time, key, !entry.value.is_empty()))
    }

    #[inline]
    pub fn skip_timer(&mut self, domain: Domain) -> Result<()> {
        self.timers[domain as usize].advance()
    }
}

/// The system takes a while to let go of a large file.
fn delete(readers: Vec<RunReader>, disk: &dyn Disk) {
    if readers.iter().map(|reader| reader.run.bytes()).sum::<u64>() >= 64 * SMALL_BYTES {
        // Without a thread they are dropped here.
        let _ = disk.spawn(Box::new(move || drop(readers)));
    }
}
