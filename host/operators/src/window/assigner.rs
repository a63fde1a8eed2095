//! Which windows a record belongs to, and which panes a window covers.

use std::ops::Range;

use plimsoll_time::{Timestamp, Watermark, Window};

use crate::window::pane::{Pane, Panes, Span};

/// The pane that a record is to be in.
pub struct PaneIndex {
    pub(super) span: Span,
    /// The panes whose place it takes: none, one, or two sessions that the record joins.
    pub(super) replaces: Range<usize>,
}

impl PaneIndex {
    /// For panes that are in the order of their windows' numbers.
    #[inline]
    pub(super) fn find<C>(panes: &Panes<C>, span: Span) -> Self {
        let numbers = |span: &Span| (span.first, span.last);
        let is_its = |pane: &Pane<C>| numbers(&pane.span) == numbers(&span);
        let index = match panes.last() {
            Some(newest) if is_its(newest) => panes.len() - 1,
            _ => panes.partition_point(|pane| numbers(&pane.span) < numbers(&span)),
        };
        Self { span, replaces: index..index + usize::from(panes.get(index).is_some_and(is_its)) }
    }
}

/// Those of such panes that are in window `number`.
#[inline]
pub(super) fn panes_in<C>(panes: &Panes<C>, number: i64) -> Range<usize> {
    panes.partition_point(|pane| pane.span.last < number)
        ..panes.partition_point(|pane| pane.span.first <= number)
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
    /// Whether a window's bounds depend on which records it has.
    const FOLLOWS_RECORDS: bool = false;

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

    /// Whether the two oldest panes differ only in windows that have been dropped. `is_dropped` is asked about a
    /// window's last instant.
    #[inline(always)]
    fn first_two_are_alike<C>(
        &self,
        _: &Panes<C>,
        _is_dropped: impl Fn(Timestamp) -> bool,
    ) -> bool {
        false
    }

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
