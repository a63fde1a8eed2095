//! Cumulating windows: those of one period share its start, and each is a step longer than the last.
//! A window is numbered by its end.

use std::ops::Range;

use plimsoll_time::{Duration, Timestamp, Watermark, Window};

use crate::window::assigner::{PaneIndex, Placement, WindowAssigner, panes_in};
use crate::window::pane::{Panes, Span};
use crate::window::sliding::SlidingWindows;

#[derive(Clone, Debug)]
pub struct CumulatingWindows {
    pub periods: SlidingWindows,
    pub step: Duration,
    /// Tumbling windows of one step, on the periods' own clock.
    steps: Box<SlidingWindows>,
    shares_panes: bool,
    /// The times of the last step used, and its windows.
    recent: (Range<Timestamp>, Span),
}

fn span_of(first_end: Timestamp, last_end: Timestamp) -> Span {
    let [first_max, last_max] = [first_end, last_end].map(|end| end - Duration::MILLISECOND);
    Span { first: first_end.0, last: last_end.0, first_max, last_max }
}

impl CumulatingWindows {
    /// `periods` must be tumbling. Their length must be a multiple of `step`.
    pub fn new(periods: SlidingWindows, step: Duration) -> Self {
        let ([.., offset], zone) = periods.measures();
        let steps = SlidingWindows::new(step, step, offset, zone.cloned()).into();
        Self { periods, step, steps, shares_panes: true, recent: Default::default() }
    }

    pub fn shares_panes(&self) -> bool {
        self.shares_panes
    }

    /// Gives each window a pane of its own, for a function that cannot merge panes.
    pub fn with_separate_panes(self) -> Self {
        Self { shares_panes: false, ..self }
    }

    /// For each window that has any of `panes`, the span of a pane of its own and the panes that it covers.
    pub(super) fn separate_spans<C>(&self, panes: &Panes<C>) -> Vec<(Span, Range<usize>)> {
        let windows = self.open_windows(panes, Watermark::NONE);
        windows.map(|(Window { end, .. }, covered)| (span_of(end, end), covered)).collect()
    }

    /// The step that holds `time`, and its period.
    fn step_at(&self, time: Timestamp) -> (Range<Timestamp>, Window) {
        let period = self.periods.latest_window_by(time);
        let step = self.steps.latest_window_by(time);
        (step.start.max(period.start)..step.end.min(period.end), period)
    }

    #[inline(always)]
    fn span_at(&mut self, time: Timestamp) -> Span {
        if !self.recent.0.contains(&time) {
            let (step, period) = self.step_at(time);
            self.recent = (step.clone(), span_of(step.end, period.end));
        }
        self.recent.1
    }

    /// The windows of `span` that end by `end`, latest first.
    fn windows_by(&self, span: Span, end: Timestamp) -> impl Iterator<Item = Window> {
        let start = self.periods.latest_window_by(span.last_max).start;
        let last =
            if end.0 >= span.last { Timestamp(span.last) } else { self.step_at(end).0.start };
        let earlier = |end: &Timestamp| {
            Some(self.step_at(*end - Duration::MILLISECOND).0.start).filter(|earlier| earlier < end)
        };
        let ends = std::iter::successors(Some(last), earlier);
        ends.take_while(move |end| end.0 >= span.first).map(move |end| Window { start, end })
    }

    /// The windows that hold `time`, latest first.
    pub(super) fn windows_over(&mut self, time: Timestamp) -> impl Iterator<Item = Window> {
        let span = self.span_at(time);
        self.windows_by(span, Timestamp::MAX)
    }
}

impl WindowAssigner for CumulatingWindows {
    fn assign<C>(
        &mut self,
        panes: &Panes<C>,
        time: Timestamp,
        is_late: impl Fn(Timestamp) -> bool,
    ) -> Placement {
        let span = self.span_at(time);
        if is_late(span.last_max) {
            Placement::Late
        } else if self.shares_panes {
            Placement::Pane(PaneIndex::find(panes, span))
        } else {
            let open =
                self.windows_over(time).take_while(|window| !is_late(window.max_timestamp()));
            Placement::Panes(
                open.map(|Window { end, .. }| PaneIndex::find(panes, span_of(end, end))).collect(),
            )
        }
    }

    #[inline(always)]
    fn belongs_in(&mut self, newest: &Span, time: Timestamp) -> bool {
        let span = self.span_at(time);
        span.first == newest.first && span.last == newest.last
    }

    /// Without this, each firing would add up all the steps so far again.
    fn first_two_are_alike<C>(
        &self,
        panes: &Panes<C>,
        is_dropped: impl Fn(Timestamp) -> bool,
    ) -> bool {
        panes.get(0).zip(panes.get(1)).is_some_and(|(first, second)| {
            first.span.last == second.span.last
                && is_dropped(self.step_at(second.span.first_max).0.start - Duration::MILLISECOND)
        })
    }

    fn open_windows<C>(
        &self,
        panes: &Panes<C>,
        progress: Watermark,
    ) -> impl Iterator<Item = (Window, Range<usize>)> {
        let mut from = progress.time().map_or(Timestamp::MIN, |time| time + Duration::MILLISECOND);
        std::iter::from_fn(move || {
            let pane = panes.get(panes.partition_point(|pane| pane.span.last_max < from))?;
            let (step, period) = self.step_at(from.max(pane.span.first_max));
            // Windows that would end past the last instant are cut there.
            from = step.end.max(from + Duration::MILLISECOND);
            Some((Window { start: period.start, end: step.end }, panes_in(panes, step.end.0)))
        })
    }

    fn reached_windows<C>(
        &self,
        panes: &Panes<C>,
        pane: usize,
        progress: Watermark,
    ) -> impl Iterator<Item = (Window, Range<usize>)> {
        let reached =
            self.windows_by(panes[pane].span, Timestamp(progress.0) + Duration::MILLISECOND);
        reached.map(|window| (window, panes_in(panes, window.end.0)))
    }
}
