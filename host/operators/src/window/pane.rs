//! One key's panes. Their serialized form is part of the checkpoint format.

use plimsoll_state::{KeyedTable, List, PageVisitor, Slot, Stored};
use plimsoll_time::Timestamp;
use serde::{Deserialize, Serialize};

use crate::window::contents::Contents;

/// The first and the last of some windows, numbered as the assigner likes, and their last instants.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Span {
    pub(super) first: i64,
    pub(super) last: i64,
    pub(super) first_max: Timestamp,
    pub(super) last_max: Timestamp,
}

/// Records that share their windows.
#[derive(Serialize, Deserialize)]
pub struct Pane<C> {
    pub(super) span: Span,
    /// Whether a record has come since the last early result.
    pub(super) changed: bool,
    pub(super) contents: C,
}

/// Oldest first.
pub type Panes<C> = List<Pane<C>>;

#[derive(Serialize, Deserialize)]
#[serde(bound = "C: Contents")]
pub struct KeyWindows<C> {
    pub(super) panes: Panes<C>,
    pub(super) early_at: Option<Timestamp>,
}

/// The newest panes of some keys, which may repeat.
pub struct NewestPanes<'a, C> {
    pub(super) keys: &'a mut KeyedTable<KeyWindows<C>>,
    pub(super) slots: &'a [Slot],
}

impl<C> NewestPanes<'_, C> {
    /// Calls `add` with each pane's contents and the item in the same place.
    #[inline(always)]
    pub fn zip<T>(&mut self, items: &[T], mut add: impl FnMut(&mut C, &T)) {
        for (&slot, item) in self.slots.iter().zip(items) {
            if let Some(pane) = self.keys[slot].panes.last_mut() {
                add(&mut pane.contents, item);
            }
        }
    }
}

impl<C> Default for KeyWindows<C> {
    fn default() -> Self {
        Self { panes: Panes::default(), early_at: None }
    }
}

impl<C: Contents> Stored for Pane<C> {
    const CHANGES_WHEN_READ: bool = C::CHANGES_WHEN_READ;

    fn versions(&self, note: &mut impl FnMut(u32)) {
        self.contents.versions(note);
    }

    #[inline]
    fn size(&self) -> usize {
        size_of::<Self>() + self.contents.size()
    }

    fn visit_pages(&mut self, visitor: &mut PageVisitor) {
        self.contents.visit_pages(visitor);
    }
}

impl<C: Contents> Stored for KeyWindows<C> {
    fn versions(&self, note: &mut impl FnMut(u32)) {
        self.panes.versions(note);
    }

    /// The last pane lies beside its key.
    fn size(&self) -> usize {
        self.panes.size().saturating_sub(size_of::<Pane<C>>())
    }

    fn visit_pages(&mut self, visitor: &mut PageVisitor) {
        self.panes.visit_pages(visitor);
    }

    #[inline]
    fn prefetch(&self, hops: usize) {
        self.panes.prefetch(hops);
    }
}
