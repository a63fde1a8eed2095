//! A table's runs, and the newest entry of a key among them.

use std::sync::atomic::{AtomicIsize, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use plimsoll_batch::key_group;

use crate::disk::Disk;
use crate::error::Result;
use crate::store::bloom;
use crate::store::entry::{Header, Section, page_key};
use crate::store::reader::{Reads, RunReader, Wanted};
use crate::store::run::Run;

/// Reads that take longer than this on average are not served by the system's cache.
const SLOW_READ: Duration = Duration::from_micros(12);

pub(crate) struct Runs {
    /// Oldest first.
    pub(super) readers: Vec<RunReader>,
    reads: Reads,
    /// For pages, which are read with no table at hand.
    pub disk: Option<Arc<dyn Disk>>,
}

/// What a table shares with the pages of its keys, which read themselves when they are looked at.
pub(crate) struct SharedRuns {
    runs: Mutex<Runs>,
    /// How many stored pages the keys in memory have, and how much less memory those keys take than their sizes say.
    pub pages: AtomicUsize,
    pub unloaded: AtomicIsize,
    /// How much larger pages have been when they were read than when they were written.
    pub growth: AtomicIsize,
}

impl SharedRuns {
    pub fn new(runs: Vec<Run>) -> Self {
        let mut reads = Reads::default();
        reads.is_ahead = true;
        let runs =
            Runs { readers: runs.into_iter().map(RunReader::new).collect(), reads, disk: None };
        Self { runs: Mutex::new(runs), pages: 0.into(), unloaded: 0.into(), growth: 0.into() }
    }

    pub fn lock(&self) -> MutexGuard<'_, Runs> {
        self.runs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Runs {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Run> {
        self.readers.iter().map(|reader| &reader.run)
    }

    /// Calls `found` for each key that has an entry, with its number, its newest entry and that entry's run.
    fn look_up(
        &mut self,
        keys: &[&[u8]],
        mut found: impl FnMut(usize, &[u8], &Run) -> Result<()>,
    ) -> Result<()> {
        let wanted = keys.iter().enumerate().map(|(number, &key)| Wanted {
            key,
            hash: bloom::hash(key),
            group: key_group(Section::Keys.owner(key)),
            number,
        });
        let (mut wanted, mut is_found): (Vec<_>, _) = (wanted.collect(), vec![false; keys.len()]);
        let started = Instant::now();
        self.reads.count = 0;
        for reader in self.readers.iter_mut().rev() {
            if wanted.is_empty() {
                break;
            }
            let mut has_found = false;
            reader.look_up(&wanted, &mut self.reads, |run, Wanted { number, .. }, value| {
                (is_found[number], has_found) = (true, true);
                found(number, value, run)
            })?;
            if has_found {
                wanted.retain(|wanted| !is_found[wanted.number]);
            }
        }
        if self.reads.count > 1 {
            let of_filters = Duration::from_nanos(250) * keys.len() as u32;
            self.reads.is_ahead = started.elapsed() > SLOW_READ * self.reads.count + of_filters;
        }
        Ok(())
    }

    /// Calls `found` for each of the keys that exists, with its number among them and its state's bytes.
    pub fn get_keys(
        &mut self,
        keys: &[&[u8]],
        mut found: impl FnMut(usize, Header, &[u8]) -> Result<()>,
    ) -> Result<()> {
        self.look_up(keys, |number, value, run| {
            match (!value.is_empty()).then(|| Header::split(value)).transpose()? {
                Some((header, state)) if !run.fired.has_outdated(keys[number], &header) => {
                    found(number, header, state)
                }
                _ => Ok(()),
            }
        })
    }

    pub fn get_page(&mut self, key: &[u8], page: u64) -> Result<Option<Vec<u8>>> {
        let (disk, mut bytes, mut result) = (self.disk.clone(), None, Ok(()));
        let mut read = || {
            result = self.look_up(&[&page_key(key, page)], |_, value, _| {
                bytes = Some(value.to_vec());
                Ok(())
            });
        };
        match disk {
            Some(disk) => disk.hold_up(&mut read),
            None => read(),
        }
        result.map(|()| bytes)
    }

    /// An index saves a read for a fifth of a filter's memory. A newer run's filter saves more than an older one's.
    pub(super) fn limit_caches(&mut self, mut room: usize) {
        self.readers.iter_mut().rev().for_each(|reader| reader.cache_index(&mut room));
        self.readers.iter_mut().rev().for_each(|reader| reader.cache_filters(&mut room));
    }
}
