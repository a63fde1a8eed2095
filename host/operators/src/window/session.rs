//! Session windows. Each session is one pane, numbered by its start.

use std::ops::Range;

use plimsoll_time::{Duration, Timestamp, Watermark, Window};

use crate::window::assigner::{PaneIndex, Placement, WindowAssigner};
use crate::window::pane::{Pane, Panes, Span};

#[derive(Clone, Copy, Debug)]
pub struct SessionWindows {
    pub gap: Duration,
}

#[inline]
fn bounds<C>(pane: &Pane<C>) -> Window {
    Window { start: Timestamp(pane.span.first), end: pane.span.last_max + Duration::MILLISECOND }
}

impl WindowAssigner for SessionWindows {
    const FOLLOWS_RECORDS: bool = true;

    #[inline]
    fn assign<C>(
        &mut self,
        panes: &Panes<C>,
        time: Timestamp,
        is_late: impl Fn(Timestamp) -> bool,
    ) -> Placement {
        let mut session = Window { start: time, end: time + self.gap };
        // Sessions that only touch are merged too.
        let from = panes.partition_point(|pane| bounds(pane).end < session.start);
        let touched = panes
            .range(from..panes.len())
            .take_while(|pane| bounds(pane).start <= session.end)
            .count();
        if touched > 0 {
            session.start = session.start.min(bounds(&panes[from]).start);
            session.end = session.end.max(bounds(&panes[from + touched - 1]).end);
        }
        // A record that would be late alone is not, if it joins a session that is still kept.
        let (start, max) = (session.start.0, session.max_timestamp());
        if is_late(max) {
            return Placement::Late;
        }
        let span = Span { first: start, last: start, first_max: max, last_max: max };
        Placement::Pane(PaneIndex { span, replaces: from..from + touched })
    }

    #[inline(always)]
    fn belongs_in(&mut self, newest: &Span, time: Timestamp) -> bool {
        (Timestamp(newest.first)..=newest.last_max + Duration::MILLISECOND).contains(&time)
    }

    #[inline(always)]
    fn extend(&self, newest: &mut Span, time: Timestamp) {
        let end = (newest.last_max + Duration::MILLISECOND).max(time + self.gap);
        let max = end - Duration::MILLISECOND;
        (newest.first_max, newest.last_max) = (max, max);
    }

    fn open_windows<C>(
        &self,
        panes: &Panes<C>,
        progress: Watermark,
    ) -> impl Iterator<Item = (Window, Range<usize>)> {
        let from = panes.partition_point(|pane| progress.has_reached(pane.span.last_max));
        (from..panes.len()).map(|index| (bounds(&panes[index]), index..index + 1))
    }

    fn reached_windows<C>(
        &self,
        panes: &Panes<C>,
        pane: usize,
        progress: Watermark,
    ) -> impl Iterator<Item = (Window, Range<usize>)> {
        let reached = progress.has_reached(panes[pane].span.last_max);
        reached.then(|| (bounds(&panes[pane]), pane..pane + 1)).into_iter()
    }
}
