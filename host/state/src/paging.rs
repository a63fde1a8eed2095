//! What a table does to the pages of one key's lists and maps.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::error::{Result, StateError};
use crate::store::{SharedRuns, WriteBuffer, page_key};

/// Where one key's pages are read from.
pub(crate) struct PageSource {
    key: Box<[u8]>,
    pub runs: Arc<SharedRuns>,
}

impl PageSource {
    pub fn new(key: &[u8], runs: &Arc<SharedRuns>) -> Arc<Self> {
        Arc::new(Self { key: key.into(), runs: runs.clone() })
    }

    pub fn read(&self, page: u64) -> Result<Vec<u8>> {
        self.runs.lock().get_page(&self.key, page)?.ok_or(StateError::Unreadable)
    }

    pub fn note_unloaded(&self, bytes: isize) {
        self.runs.unloaded.fetch_add(bytes, Relaxed);
    }
}

/// It is passed on to every list and map in a key's state.
pub struct PageVisitor<'a>(pub(crate) Visit<'a>);

pub(crate) enum Visit<'a> {
    /// Tells the pages of state that has just been read where their items are.
    Attach(&'a Arc<PageSource>),
    Write(PageWriter<'a>),
    /// Drops the items of pages that have not changed since they were written.
    Unload,
    /// Reads all pages, and keeps them as if they had never been written.
    Detach,
    /// Counts the stored ones.
    Count(u64),
    /// A spill does this before it chooses what to do with a large key.
    Measure(PageSizes),
}

/// Of the pages that are stored, or that a write would store.
#[derive(Clone, Copy, Default)]
pub(crate) struct PageSizes {
    pub count: usize,
    pub all: usize,
    pub in_memory: usize,
}

impl PageVisitor<'_> {
    /// Whether the key may be about to leave memory, so that what is faster without pages should now have them.
    pub fn is_spilling(&self) -> bool {
        matches!(self.0, Visit::Measure(_))
    }

    pub(crate) fn may_write(&self) -> bool {
        matches!(self.0, Visit::Measure(_) | Visit::Write(_))
    }
}

/// Writes the pages that have changed, and lists all of them.
pub(crate) struct PageWriter<'a> {
    pub key: &'a [u8],
    pub runs: &'a Arc<SharedRuns>,
    pub buffer: &'a mut WriteBuffer,
    pub next_page: &'a mut u64,
    pub pages: Vec<u64>,
    pub source: Option<Arc<PageSource>>,
}

impl PageWriter<'_> {
    /// Returns the new page's number and source.
    pub fn write(&mut self, write_items: impl FnOnce(&mut Vec<u8>)) -> (u64, Arc<PageSource>) {
        let page = std::mem::replace(self.next_page, *self.next_page + 1);
        self.buffer.add(&page_key(self.key, page), write_items);
        self.pages.push(page);
        (page, self.source.get_or_insert_with(|| PageSource::new(self.key, self.runs)).clone())
    }
}
