//! What a step's state, and each item of a list or map in it, must be able to do.

use std::sync::Arc;

use plimsoll_time::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::paging::{PageSource, PageVisitor, Visit};

/// State that can go to disk. Its serialized form is part of the checkpoint format.
pub trait Stored: Serialize + DeserializeOwned + Send + 'static {
    /// Whether it can change behind a shared reference, so that a page of it is written again once it has been read.
    const CHANGES_WHEN_READ: bool = false;

    /// Tells `note` the state version of each part that a guest wrote.
    fn versions(&self, _note: &mut impl FnMut(u32)) {}

    /// An estimate of its memory, with all of its pages. A key's state counts what it points to, and an item counts
    /// itself too.
    fn size(&self) -> usize;

    /// Passes `visitor` to each of its lists and maps that may be too large for memory.
    #[inline(always)]
    fn visit_pages(&mut self, _visitor: &mut PageVisitor) {}

    /// Prefetches what a timer or a record will read that is `hops` pointers away.
    fn prefetch(&self, _hops: usize) {}
}

/// The state of a step that has none.
impl Stored for () {
    fn size(&self) -> usize {
        0
    }
}

impl Stored for Timestamp {
    fn size(&self) -> usize {
        size_of::<Self>()
    }
}

impl<A: Stored, B: Stored> Stored for (A, B) {
    const CHANGES_WHEN_READ: bool = A::CHANGES_WHEN_READ || B::CHANGES_WHEN_READ;

    fn versions(&self, note: &mut impl FnMut(u32)) {
        self.0.versions(note);
        self.1.versions(note);
    }

    #[inline]
    fn size(&self) -> usize {
        self.0.size() + self.1.size()
    }

    fn visit_pages(&mut self, visitor: &mut PageVisitor) {
        self.1.visit_pages(visitor);
    }
}

/// For an item that has no pages and no versions.
impl<T: Stored> Stored for Option<T> {
    fn size(&self) -> usize {
        self.as_ref().map_or(0, T::size)
    }
}

/// For items that have no pages and no versions.
impl<T: Stored> Stored for Vec<T> {
    fn size(&self) -> usize {
        self.iter().map(T::size).sum()
    }
}

/// For an item that has no pages.
impl<T: Stored + Sync> Stored for Arc<T> {
    const CHANGES_WHEN_READ: bool = T::CHANGES_WHEN_READ;

    #[inline]
    fn size(&self) -> usize {
        T::size(self)
    }
}

/// One key of a checkpoint. Formats 1 and 2 have these end to end.
#[derive(Deserialize)]
pub struct StoredKey<'a> {
    /// Canonical JSON.
    pub key: &'a [u8],
    /// When it is next woken, in event time and in processing time.
    pub(crate) wakes: [Option<Timestamp>; 2],
    pub(crate) value: &'a [u8],
    /// `None` if it has no pages.
    #[serde(skip)]
    pub(crate) source: Option<Arc<PageSource>>,
}

impl<'a> StoredKey<'a> {
    /// The keys in a block of format 1 or 2.
    pub fn all(mut bytes: &'a [u8]) -> impl Iterator<Item = Result<Self>> {
        std::iter::from_fn(move || {
            let rest = Some(std::mem::take(&mut bytes)).filter(|rest| !rest.is_empty())?;
            Some(postcard::take_from_bytes(rest).map_err(Into::into).map(|(key, rest)| {
                bytes = rest;
                key
            }))
        })
    }

    pub fn state<S: Stored>(&self) -> Result<S> {
        let mut state: S = postcard::from_bytes(self.value)?;
        if let Some(source) = &self.source {
            state.visit_pages(&mut PageVisitor(Visit::Attach(source)));
        }
        Ok(state)
    }

    /// Reads all of its state, and hands `take` the same key with what `change` has made of that.
    pub fn rewrite<Old: Stored, New: Stored>(
        &self,
        change: impl FnOnce(Old) -> Result<New>,
        take: &mut dyn FnMut(&StoredKey) -> Result<()>,
    ) -> Result<()> {
        let (mut state, mut value) = (self.state::<Old>()?, Vec::new());
        state.visit_pages(&mut PageVisitor(Visit::Detach));
        append(&mut value, &change(state)?);
        take(&StoredKey { key: self.key, wakes: self.wakes, value: &value, source: None })
    }
}

#[inline]
pub(crate) fn append(out: &mut Vec<u8>, value: &impl Serialize) {
    // Writing to a `Vec` cannot fail, and every sequence here knows its length.
    let _ = postcard::to_io(value, out);
}
