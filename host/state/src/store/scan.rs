//! Goes through one section of several runs, in the order of the keys.

use std::ops::Range;

use crate::error::Result;
use crate::store::block::{self, BlockCursor, Extent};
use crate::store::entry::{Header, Section, split_page_key};
use crate::store::run::Run;

/// A scan reads twice as much each time, up to this.
const MOST_READ_AT_ONCE: u64 = 64 << 10;

struct Scan {
    run: Run,
    section: Section,
    /// The number of the next index block, the present one, and its entry for `block`.
    next_index_block: usize,
    index_block: Vec<u8>,
    index_entry: BlockCursor,
    /// A part of the file, its offset, and the present block in it.
    bytes: Vec<u8>,
    offset: u64,
    block: Range<usize>,
    entry: BlockCursor,
}

impl Scan {
    /// It is at the first entry, or for timers at the first that has not fired. `None` if there is none.
    fn new(run: &Run, section: Section) -> Result<Option<Self>> {
        let after = match section {
            Section::Keys => &[],
            Section::Timers(domain) => run.fired.mark(domain),
        };
        let mut scan = Self {
            next_index_block: run.file.index(section).find(after),
            run: run.clone(),
            section,
            index_block: Vec::new(),
            index_entry: BlockCursor::default(),
            bytes: Vec::new(),
            offset: 0,
            block: 0..0,
            entry: BlockCursor::default(),
        };
        let mut has_more = scan.next_block(after)?;
        while has_more && *scan.entry.key <= *after {
            has_more = scan.advance()?;
        }
        Ok(has_more.then_some(scan))
    }

    /// Skips the blocks whose keys are all before `from`.
    fn next_block(&mut self, from: &[u8]) -> Result<bool> {
        let file = &*self.run.file.contents;
        loop {
            if !self.index_entry.advance(&self.index_block) {
                let index = self.run.file.index(self.section);
                let Some(extent) = index.get(self.next_index_block) else { return Ok(false) };
                extent.read(file, &mut self.index_block)?;
                self.next_index_block += 1;
                self.index_entry.restart();
            } else if *self.index_entry.key >= *from {
                break;
            }
        }
        let extent: Extent =
            postcard::from_bytes(&self.index_block[self.index_entry.value.clone()])?;
        let Range { start, end } = extent.range();
        if start < self.offset || end > self.offset + self.bytes.len() as u64 {
            let ahead = start.saturating_add(MOST_READ_AT_ONCE.min(2 * self.bytes.len() as u64));
            block::read(file, start..end.max(ahead.min(file.length())), &mut self.bytes)?;
            self.offset = start;
        }
        let start = (start - self.offset) as usize;
        self.block = start..start + extent.checked(file, &self.bytes[start..])?.len();
        self.entry.restart();
        Ok(true)
    }

    /// `false` at the end.
    #[inline]
    fn advance(&mut self) -> Result<bool> {
        loop {
            if !self.entry.advance(&self.bytes[self.block.clone()]) {
                if !self.next_block(&[])? {
                    return Ok(false);
                }
            } else if self.run.is_whole() || self.run.covers(self.section.owner(&self.entry.key)) {
                return Ok(true);
            }
        }
    }
}

/// Has each key once, with its entry in the newest run.
#[derive(Default)]
pub(super) struct MergedScan {
    /// Oldest first.
    scans: Vec<Scan>,
    /// The indices of those that have not ended, the next one last.
    order: Vec<usize>,
}

pub(super) struct ScannedEntry<'a> {
    pub key: &'a [u8],
    pub value: &'a [u8],
    pub run: &'a Run,
}

impl MergedScan {
    /// `runs` come oldest first.
    pub fn new<'a>(runs: impl Iterator<Item = &'a Run>, section: Section) -> Result<Self> {
        let scans = runs.filter_map(|run| Scan::new(run, section).transpose());
        let mut merged = Self { scans: scans.collect::<Result<_>>()?, order: Vec::new() };
        (0..merged.scans.len()).for_each(|index| merged.insert(index));
        Ok(merged)
    }

    #[inline]
    fn insert(&mut self, index: usize) {
        let key = &self.scans[index].entry.key;
        let comes_later =
            |&other: &usize| self.scans[other].entry.key.cmp(key).then(index.cmp(&other)).is_gt();
        // The largest run often has the next key too.
        match self.order.last().is_none_or(comes_later) {
            true => self.order.push(index),
            false => self.order.insert(self.order.partition_point(comes_later), index),
        }
    }

    #[inline]
    pub fn peek(&self) -> Option<ScannedEntry<'_>> {
        let Scan { run, bytes, block, entry, .. } = &self.scans[*self.order.last()?];
        Some(ScannedEntry {
            key: &entry.key,
            value: &bytes[block.start..][entry.value.clone()],
            run,
        })
    }

    #[inline]
    pub fn advance(&mut self) -> Result<()> {
        let Some(newest) = self.order.pop() else { return Ok(()) };
        loop {
            let key = &self.scans[newest].entry.key;
            let older = self
                .order
                .pop_if(|other| plimsoll_batch::same_bytes(&self.scans[*other].entry.key, key));
            let index = older.unwrap_or(newest);
            if self.scans[index].advance()? {
                self.insert(index);
            }
            if older.is_none() {
                return Ok(());
            }
        }
    }
}

/// Calls `found` for each key that exists, with its state's bytes. `runs` come oldest first.
pub(crate) fn scan_keys(
    runs: &[Run],
    mut found: impl FnMut(&[u8], Header, &[u8]) -> Result<()>,
) -> Result<()> {
    let mut scan = MergedScan::new(runs.iter(), Section::Keys)?;
    while let Some(ScannedEntry { key, value, run }) = scan.peek() {
        if !value.is_empty() && split_page_key(key).is_none() {
            let (header, state) = Header::split(value)?;
            if !run.fired.has_outdated(key, &header) {
                found(key, header, state)?;
            }
        }
        scan.advance()?;
    }
    Ok(())
}
