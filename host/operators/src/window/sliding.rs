//! Tumbling and sliding windows. Window number `n` starts at `offset + n * slide`.

use std::ops::Range;

use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use plimsoll_time::{Duration, Timestamp, Watermark, Window};

use crate::window::assigner::{PaneIndex, Placement, WindowAssigner, panes_in};
use crate::window::pane::{Panes, Span};

#[derive(Clone, Debug)]
pub struct SlidingWindows {
    size: Duration,
    slide: Duration,
    offset: Duration,
    /// With a zone, the three lengths above are measured on its wall clock.
    zone: Option<TimeZone>,
    shares_panes: bool,
    /// The last two slices used, as records cross a boundary to and fro.
    recent: [Slice; 2],
}

/// A stretch of time in which no window starts or ends.
#[derive(Clone, Debug, Default)]
struct Slice {
    times: Range<Timestamp>,
    /// `first > last` in a gap between windows.
    span: Span,
}

impl SlidingWindows {
    /// `size` and `slide` must be positive.
    pub fn new(size: Duration, slide: Duration, offset: Duration, zone: Option<TimeZone>) -> Self {
        Self { size, slide, offset, zone, shares_panes: true, recent: Default::default() }
    }

    /// Its size, slide and offset, and its zone.
    pub fn measures(&self) -> ([Duration; 3], Option<&TimeZone>) {
        ([self.size, self.slide, self.offset], self.zone.as_ref())
    }

    pub fn shares_panes(&self) -> bool {
        self.shares_panes
    }

    /// Gives each window a pane of its own, for a function that cannot merge panes.
    pub fn with_separate_panes(self) -> Self {
        Self { shares_panes: self.size <= self.slide, ..self }
    }

    /// The windows that hold `time`, earliest first.
    pub fn windows_over(&mut self, time: Timestamp) -> smallvec::SmallVec<[Window; 8]> {
        let Span { first, last, .. } = self.slice(time).span;
        (first..=last).map(|number| self.window(number)).collect()
    }

    /// The last one that starts at or before `time`.
    pub fn latest_window_by(&self, time: Timestamp) -> Window {
        self.window(self.last_edge_by(time, Duration::ZERO))
    }

    /// For each window that has any of `panes`, the span of a pane of its own and the panes that it covers.
    pub(super) fn separate_spans<C>(&self, panes: &Panes<C>) -> Vec<(Span, Range<usize>)> {
        let (mut spans, mut next) = (Vec::new(), i64::MIN);
        for pane in panes.iter() {
            let numbers = next.max(pane.span.first)..=pane.span.last;
            spans.extend(numbers.map(|number| (self.own_span(number), panes_in(panes, number))));
            next = next.max(pane.span.last + 1);
        }
        spans
    }

    fn own_span(&self, number: i64) -> Span {
        let max = self.window(number).max_timestamp();
        Span { first: number, last: number, first_max: max, last_max: max }
    }

    fn separate_places<C>(
        &self,
        panes: &Panes<C>,
        span: Span,
        is_late: impl Fn(Timestamp) -> bool,
    ) -> Vec<PaneIndex> {
        let own_spans = (span.first..=span.last).rev().map(|number| self.own_span(number));
        own_spans
            .take_while(|own| !is_late(own.last_max))
            .map(|own| PaneIndex::find(panes, own))
            .collect()
    }

    #[inline]
    fn window(&self, number: i64) -> Window {
        Window { start: self.edge(number, Duration::ZERO), end: self.edge(number, self.size) }
    }

    /// The instant that is `into` past the start of a window.
    #[inline(always)]
    fn edge(&self, number: i64, into: Duration) -> Timestamp {
        let start = i128::from(self.offset.0) + i128::from(number) * i128::from(self.slide.0);
        let local = Timestamp::clamped(start + i128::from(into.0));
        self.zone.as_ref().and_then(|zone| instant_of(local, zone, self.slide)).unwrap_or(local)
    }

    /// The last window whose edge, `into` past its start, is at or before `time`.
    fn last_edge_by(&self, time: Timestamp, into: Duration) -> i64 {
        let from_origin = i128::from(time.0) - i128::from(self.offset.0) - i128::from(into.0);
        // Dividing 128 bits is a slow call.
        let exact = match i64::try_from(from_origin) {
            Ok(from_origin) => from_origin.div_euclid(self.slide.0).into(),
            Err(_) => from_origin.div_euclid(self.slide.0.into()),
        };
        // Room is left at both ends for the neighbours that callers ask about.
        let number = exact.clamp((i64::MIN + 2).into(), (i64::MAX - 2).into()) as i64;
        if self.zone.is_none() {
            return number;
        }
        // A zone is less than a day from UTC.
        let reach = (Duration::DAY.0 - 1) / self.slide.0 + 1;
        let (mut lowest, mut highest) = (
            number.saturating_sub(reach).max(i64::MIN + 1),
            number.saturating_add(reach).min(i64::MAX - 1),
        );
        while lowest < highest {
            let middle = highest - (highest - lowest) / 2;
            (lowest, highest) = if self.edge(middle, into) <= time {
                (middle, highest)
            } else {
                (lowest, middle - 1)
            };
        }
        lowest
    }

    /// The first window whose last instant `progress` has not reached.
    fn first_open(&self, progress: Watermark) -> i64 {
        match progress.time() {
            None => i64::MIN,
            // Windows that would end past the last instant are cut there.
            Some(time) if time + Duration::MILLISECOND == Timestamp::MAX => i64::MAX,
            Some(time) => self.last_edge_by(time + Duration::MILLISECOND, self.size) + 1,
        }
    }

    #[inline(always)]
    fn slice(&mut self, time: Timestamp) -> &Slice {
        let index = usize::from(!self.recent[0].times.contains(&time));
        if self.recent[index].times.contains(&time) {
            return &self.recent[index];
        }
        self.recent.swap(0, 1);
        self.recent[0] = self.cut_slice(time);
        &self.recent[0]
    }

    #[inline(never)]
    fn cut_slice(&self, time: Timestamp) -> Slice {
        let first = self.last_edge_by(time, self.size) + 1;
        let last = self.last_edge_by(time, Duration::ZERO);
        let (earliest, latest) = (self.window(first), self.window(last));
        let from = latest.start.max(self.window(first - 1).end);
        let until = earliest.end.min(self.window(last + 1).start);
        let (first_max, last_max) = (earliest.max_timestamp(), latest.max_timestamp());
        Slice { times: from..until, span: Span { first, last, first_max, last_max } }
    }

    fn covered<C>(&self, panes: &Panes<C>, number: i64) -> (Window, Range<usize>) {
        (self.window(number), panes_in(panes, number))
    }
}

/// When a zone's wall clock shows `local`: the earlier of two, or after the jump if it never does.
#[inline(never)]
fn instant_of(local: Timestamp, zone: &TimeZone, slide: Duration) -> Option<Timestamp> {
    let wall = Offset::UTC.to_datetime(jiff::Timestamp::from_millisecond(local.0).ok()?);
    let ambiguous = zone.to_ambiguous_timestamp(wall);
    let instant = match ambiguous.offset() {
        // Edges that are close together stay in order only if those in the gap are all at the jump.
        AmbiguousOffset::Gap { .. } if slide < Duration::DAY => {
            zone.following(ambiguous.earlier().ok()?).next()?.timestamp()
        }
        _ => ambiguous.compatible().ok()?,
    };
    Some(Timestamp(instant.as_millisecond()))
}

impl WindowAssigner for SlidingWindows {
    #[inline]
    fn assign<C>(
        &mut self,
        panes: &Panes<C>,
        time: Timestamp,
        is_late: impl Fn(Timestamp) -> bool,
    ) -> Placement {
        let span = self.slice(time).span;
        if span.first > span.last {
            if is_late(time) { Placement::Late } else { Placement::BetweenWindows }
        } else if is_late(span.last_max) {
            Placement::Late
        } else if self.shares_panes {
            Placement::Pane(PaneIndex::find(panes, span))
        } else {
            Placement::Panes(self.separate_places(panes, span, is_late))
        }
    }

    #[inline(always)]
    fn belongs_in(&mut self, newest: &Span, time: Timestamp) -> bool {
        let span = &self.slice(time).span;
        span.first == newest.first && span.last == newest.last
    }

    fn open_windows<C>(
        &self,
        panes: &Panes<C>,
        progress: Watermark,
    ) -> impl Iterator<Item = (Window, Range<usize>)> {
        let mut next = self.first_open(progress);
        std::iter::from_fn(move || {
            let pane = panes.get(panes.partition_point(|pane| pane.span.last < next))?;
            let number = next.max(pane.span.first);
            next = number + 1;
            Some(self.covered(panes, number))
        })
    }

    fn reached_windows<C>(
        &self,
        panes: &Panes<C>,
        pane: usize,
        progress: Watermark,
    ) -> impl Iterator<Item = (Window, Range<usize>)> {
        let until = self.first_open(progress).min(panes[pane].span.last + 1);
        (panes[pane].span.first..until).rev().map(move |number| self.covered(panes, number))
    }
}
