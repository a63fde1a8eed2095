//! A part of a large list or map, which is written by itself and read back when it is first looked at.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::{Result, StateError, or_raise};
use crate::paging::{PageSource, PageVisitor, Visit};
use crate::stored::{Stored, append};

pub(crate) const MOST_PAGE_BYTES: usize = 16 << 10;

/// The size of a page of a list or map that has this size. A change writes a page and the list of all pages, and
/// this keeps the two in balance.
pub(crate) fn page_bytes(whole: usize) -> usize {
    whole.saturating_mul(16).isqrt().clamp(2 << 10, MOST_PAGE_BYTES)
}

/// The memory of a page without its items.
pub(crate) const STORED_PAGE_BYTES: usize = 192;

pub(crate) enum Page<T> {
    Changed(VecDeque<T>),
    Stored(Box<StoredPage<T>>),
}

/// What is known of a page without reading it.
#[derive(Serialize, Deserialize)]
struct Summary {
    number: u64,
    len: usize,
    size: usize,
    versions: Box<[u32]>,
    /// The pages of its items' own lists.
    nested: Box<[u64]>,
}

/// A pointer, so that code which only looks at items needs no bound on their type.
type Read<T> = fn(&Arc<PageSource>, u64) -> Result<VecDeque<T>>;

pub(crate) struct StoredPage<T> {
    summary: Summary,
    items: OnceCell<VecDeque<T>>,
    was_read: Cell<bool>,
    /// `None` only until it is attached.
    source: Option<Arc<PageSource>>,
    read: Read<T>,
    size_of_items: fn(&VecDeque<T>) -> usize,
}

fn read<T: Stored>(source: &Arc<PageSource>, number: u64) -> Result<VecDeque<T>> {
    let mut items: VecDeque<T> = postcard::from_bytes(&source.read(number)?)?;
    let visitor = &mut PageVisitor(Visit::Attach(source));
    items.iter_mut().for_each(|item| item.visit_pages(visitor));
    Ok(items)
}

fn size_of_items<T: Stored>(items: &VecDeque<T>) -> usize {
    items.iter().map(T::size).sum()
}

impl<T: Stored> StoredPage<T> {
    fn new(summary: Summary, items: OnceCell<VecDeque<T>>) -> Box<Self> {
        Box::new(Self { summary, items, was_read: false.into(), source: None, read, size_of_items })
    }
}

impl<T> StoredPage<T> {
    /// How much less memory it takes than its size says.
    fn unloaded(&self) -> isize {
        self.items.get().map_or(self.summary.size as isize, |_| 0) - STORED_PAGE_BYTES as isize
    }

    fn attach(&mut self, source: Arc<PageSource>) {
        source.runs.pages.fetch_add(1, Relaxed);
        source.note_unloaded(self.unloaded());
        self.source = Some(source);
    }

    #[cold]
    fn read(&self) -> VecDeque<T> {
        let source = self.source.as_ref().ok_or(StateError::Unreadable);
        let items = or_raise(source.and_then(|source| (self.read)(source, self.summary.number)));
        if items.len() == self.summary.len { items } else { StateError::Unreadable.raise() }
    }

    #[inline(never)]
    fn items(&self) -> &VecDeque<T> {
        self.was_read.set(true);
        self.items.get_or_init(|| {
            let items = self.read();
            self.source
                .iter()
                .for_each(|source| source.note_unloaded(-(self.summary.size as isize)));
            items
        })
    }

    fn unload(&mut self) -> Option<VecDeque<T>> {
        let items = self.items.take()?;
        self.source.iter().for_each(|source| source.note_unloaded(self.summary.size as isize));
        Some(items)
    }

    #[cold]
    fn take_items(&mut self) -> VecDeque<T> {
        let items = self.unload().unwrap_or_else(|| self.read());
        let growth = (self.size_of_items)(&items) as isize - self.summary.size as isize;
        self.source.iter().for_each(|source| _ = source.runs.growth.fetch_add(growth, Relaxed));
        items
    }
}

impl<T> Drop for StoredPage<T> {
    fn drop(&mut self) {
        if let Some(source) = &self.source {
            source.runs.pages.fetch_sub(1, Relaxed);
            source.note_unloaded(-self.unloaded());
        }
    }
}

impl<T> Default for Page<T> {
    fn default() -> Self {
        Self::Changed(VecDeque::new())
    }
}

impl<T> Page<T> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        match self {
            Self::Changed(items) => items.len(),
            Self::Stored(page) => page.summary.len,
        }
    }

    pub fn is_stored(&self) -> bool {
        matches!(self, Self::Stored(_))
    }

    #[inline(always)]
    pub fn items(&self) -> &VecDeque<T> {
        match self {
            Self::Changed(items) => items,
            Self::Stored(page) => page.items(),
        }
    }

    /// As [`items`](Self::items), but what has to be read is not kept.
    pub fn items_once(&self) -> Cow<'_, VecDeque<T>>
    where
        T: Clone,
    {
        match self {
            Self::Stored(page) if page.items.get().is_none() => Cow::Owned(page.read()),
            _ => Cow::Borrowed(self.items()),
        }
    }

    #[inline(always)]
    pub fn items_mut(&mut self) -> &mut VecDeque<T> {
        loop {
            match self {
                Self::Changed(items) => return items,
                Self::Stored(page) => *self = Self::Changed(page.take_items()),
            }
        }
    }
}

impl<T: Stored> Page<T> {
    pub fn size(&self) -> usize {
        match self {
            Self::Changed(items) => size_of_items(items),
            Self::Stored(page) => page.summary.size,
        }
    }

    pub fn versions(&self, note: &mut impl FnMut(u32)) {
        match self {
            Self::Changed(items) => items.iter().for_each(|item| item.versions(note)),
            Self::Stored(page) => page.summary.versions.iter().copied().for_each(note),
        }
    }

    /// Whether it is to be [split](Self::split) before it is written.
    pub fn is_larger_than(&self, bytes: usize) -> bool {
        matches!(self, Self::Changed(items) if items.len() > 1 && size_of_items(items) > bytes)
    }

    /// Appends it to `pages`, in parts of about this size.
    pub fn split(mut self, bytes: usize, pages: &mut Vec<Self>) {
        if !self.is_larger_than(bytes) {
            return pages.push(self);
        }
        let mut items = std::mem::take(self.items_mut());
        while !items.is_empty() {
            let mut size = 0;
            let fitting = items.iter().take_while(|item| {
                size += item.size();
                size <= bytes
            });
            let count = fitting.count().max(1);
            pages.push(Self::Changed(items.drain(..count).collect()));
        }
    }

    /// The only page of a list or map stays part of it, unless it has been written by itself before.
    pub fn visit(&mut self, visitor: &mut PageVisitor, is_only: bool) {
        let was_changed = |page: &StoredPage<T>| T::CHANGES_WHEN_READ && page.was_read.get();
        match (&mut *self, &mut visitor.0) {
            (Self::Stored(page), Visit::Attach(source)) => page.attach(source.clone()),
            (Self::Stored(page), Visit::Unload) if !was_changed(page) => drop(page.unload()),
            (Self::Stored(_), Visit::Unload) => {}
            (Self::Stored(page), Visit::Count(count)) => {
                *count += 1 + page.summary.nested.len() as u64
            }
            (page, Visit::Measure(sizes)) if page.is_stored() || !is_only => {
                let is_in_memory =
                    !matches!(page, Self::Stored(page) if page.items.get().is_none());
                let size = page.size();
                sizes.count += 1;
                sizes.all += size;
                sizes.in_memory += if is_in_memory { size } else { 0 };
            }
            (Self::Stored(page), Visit::Write(writer)) if !was_changed(page) => {
                writer.pages.extend(page.summary.nested.iter().chain([&page.summary.number]));
            }
            (_, Visit::Write(writer)) if !is_only => {
                let before = writer.pages.len();
                self.items_mut().iter_mut().for_each(|item| item.visit_pages(visitor));
                self.write(visitor, before);
            }
            _ => self.items_mut().iter_mut().for_each(|item| item.visit_pages(visitor)),
        }
    }

    /// The writer has listed its items' pages after the first `before`.
    fn write(&mut self, visitor: &mut PageVisitor, before: usize) {
        let Visit::Write(writer) = &mut visitor.0 else { return };
        let (nested, size, mut versions) = (writer.pages[before..].into(), self.size(), Vec::new());
        self.versions(&mut |version| {
            versions.extend((!versions.contains(&version)).then_some(version))
        });
        let items = std::mem::take(self.items_mut());
        let (number, source) = writer.write(|out| append(out, &items));
        let summary = Summary { number, len: items.len(), size, versions: versions.into(), nested };
        let mut page = StoredPage::new(summary, items.into());
        page.attach(source);
        *self = Self::Stored(page);
    }
}

impl<T: Clone> Clone for Page<T> {
    fn clone(&self) -> Self {
        Self::Changed(self.items_once().into_owned())
    }
}

#[derive(Serialize, Deserialize)]
enum Serialized<I, S> {
    Items(I),
    Stored(S),
}

impl<T: Serialize> Serialize for Page<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        match self {
            Self::Changed(items) => Serialized::Items(items),
            Self::Stored(page) => Serialized::Stored(&page.summary),
        }
        .serialize(serializer)
    }
}

impl<'a, T: Stored> Deserialize<'a> for Page<T> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        Ok(match Serialized::deserialize(deserializer)? {
            Serialized::Items(items) => Self::Changed(items),
            Serialized::Stored(summary) => Self::Stored(StoredPage::new(summary, OnceCell::new())),
        })
    }
}
