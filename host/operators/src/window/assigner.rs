//! Which windows a record belongs to, and which panes a window covers.

use std::ops::Range;

use plimsoll_time::{Timestamp, Watermark, Window};

use crate::window::pane::{Panes, Span};

/// The pane that a record is to be in.
pub struct PaneIndex {
    pub(super) span: Span,
    /// The panes whose place it takes: none, one, or two sessions that the record joins.
    pub(super) replaces: Range<usize>,
}

/// Where a record goes.
pub enum Placement {
    Pane(PaneIndex),
    /// The latest first.
    Panes(Vec<PaneIndex>),
    Late,
    BetweenWindows,
}

pub trait WindowAssigner {
    /// Finds the place of a record at `time`. `is_late` is asked about a window's last instant.
    fn assign<C>(
        &mut self,
        panes: &Panes<C>,
        time: Timestamp,
        is_late: impl Fn(Timestamp) -> bool,
    ) -> Placement;

    /// Whether a record at `time` belongs in the key's newest pane and in no other, as most do.
    fn belongs_in(&mut self, newest: &Span, time: Timestamp) -> bool;

    /// Extends the span of a pane that the record [belongs in](Self::belongs_in), as [`assign`](Self::assign) would.
    #[inline(always)]
    fn extend(&self, _newest: &mut Span, _time: Timestamp) {}

    /// The windows that hold records and that `progress` has not reached, earliest first, each with
    /// the panes that it covers.
    fn open_windows<C>(
        &self,
        panes: &Panes<C>,
        progress: Watermark,
    ) -> impl Iterator<Item = (Window, Range<usize>)>;

    /// The windows of one pane that `progress` has reached, latest first.
    fn reached_windows<C>(
        &self,
        panes: &Panes<C>,
        pane: usize,
        progress: Watermark,
    ) -> impl Iterator<Item = (Window, Range<usize>)>;
}
