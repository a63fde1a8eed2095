//! Count windows: sliding windows over each key's count of records, in place of time.

use std::ops::Range;

use plimsoll_batch::{Failure, Row};
use plimsoll_state::{KeyedTable, PageVisitor, Stored};
use plimsoll_time::{Duration, Now, Timestamp, Timing, Watermark, Window};
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use crate::collector::Collector;
use crate::operator::{FailedEvent, Operator};
use crate::upcoming::{Upcoming, lookahead_for};
use crate::window::assigner::{PaneIndex, Placement, WindowAssigner};
use crate::window::contents::Contents;
use crate::window::function::{Arrival, Firing, WindowFunction};
use crate::window::pane::{KeyWindows, Pane};
use crate::window::sliding::SlidingWindows;
use crate::window::speculation::Guesses;

/// Every `slide` records, a window of the last `size`, or of as many as there have been.
#[derive(Clone, Debug)]
pub struct CountWindows(SlidingWindows);

impl CountWindows {
    /// Both must be positive.
    pub fn new(size: u32, slide: u32) -> Self {
        let [size, slide] = [size, slide].map(i64::from);
        let offset = Duration((-size).rem_euclid(slide));
        Self(SlidingWindows::new(Duration(size), Duration(slide), offset, None))
    }

    pub fn size_and_slide(&self) -> [u32; 2] {
        let ([size, slide, _], _) = self.0.measures();
        [size, slide].map(|count| count.0 as u32)
    }

    pub fn shares_panes(&self) -> bool {
        self.0.shares_panes()
    }

    /// Gives each window a pane of its own, for a function that cannot merge panes.
    pub fn with_separate_panes(self) -> Self {
        Self(self.0.with_separate_panes())
    }

    /// How many records the key's next window still lacks, and its panes if it has any yet.
    pub(super) fn next_window<C>(&self, counted: &Counted<C>) -> (i64, Option<Range<usize>>) {
        let slide = i64::from(self.size_and_slide()[1]);
        let counted_so_far = Watermark::at(Timestamp(counted.count - 1));
        let next = self.0.open_windows(&counted.windows.panes, counted_so_far).next();
        (slide - counted.count % slide, next.map(|(_, covered)| covered))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "C: Contents")]
pub struct Counted<C> {
    pub(super) count: i64,
    pub(super) windows: KeyWindows<C>,
}

impl<C> Default for Counted<C> {
    fn default() -> Self {
        Self { count: 0, windows: KeyWindows::default() }
    }
}

impl<C: Contents> Stored for Counted<C> {
    fn versions(&self, note: &mut impl FnMut(u32)) {
        self.windows.versions(note);
    }

    fn size(&self) -> usize {
        self.windows.size()
    }

    fn visit_pages(&mut self, visitor: &mut PageVisitor) {
        self.windows.visit_pages(visitor);
    }
}

pub struct CountOperator<F> {
    assigner: SlidingWindows,
    slide: i64,
    function: F,
}

impl<F: WindowFunction> CountOperator<F> {
    const PANE_BYTES: isize = size_of::<Pane<F::Contents>>() as isize;

    pub fn new(windows: CountWindows, function: F) -> Self {
        Self { slide: windows.size_and_slide()[1].into(), assigner: windows.0, function }
    }

    /// The record goes into all of its panes, or into none. Returns the change in their size.
    fn add(
        &mut self,
        counted: &mut Counted<F::Contents>,
        arrival: &Arrival,
    ) -> Result<isize, Failure> {
        let (panes, mut growth) = (&mut counted.windows.panes, 0);
        let places: SmallVec<[_; 1]> =
            match self.assigner.assign(panes, Timestamp(counted.count), |_| false) {
                Placement::Pane(place) => smallvec![place],
                Placement::Panes(places) => places.into(),
                Placement::Late | Placement::BetweenWindows => SmallVec::new(),
            };
        let prepared = places.iter().map(|place| {
            self.function
                .prepare(panes.range(place.replaces.clone()).map(|pane| &pane.contents), arrival)
        });
        let prepared = prepared.collect::<Result<SmallVec<[_; 1]>, _>>()?;
        for (PaneIndex { span, replaces }, prepared) in places.into_iter().zip(prepared) {
            if replaces.is_empty() {
                let contents = self.function.create();
                growth +=
                    contents.size() as isize + Self::PANE_BYTES * isize::from(!panes.is_empty());
                panes.insert(replaces.start, Pane { span, changed: true, contents });
            }
            growth += self.function.add(&mut panes[replaces.start].contents, arrival, prepared);
        }
        counted.count += 1;
        Ok(growth)
    }

    /// Fires the window that the last record has completed. Returns the change in the panes' size.
    fn fire(
        &mut self,
        counted: &mut Counted<F::Contents>,
        firing: &Firing,
        out: &mut Collector,
    ) -> isize {
        let (panes, last, mut freed) =
            (&mut counted.windows.panes, Timestamp(counted.count - 1), 0);
        let before = Watermark::at(last - Duration::MILLISECOND);
        if let Some((_, covered)) = self.assigner.open_windows(panes, before).next() {
            self.function.fire(firing, panes.range(covered).map(|pane| &pane.contents), out);
        }
        while let Some(pane) = panes.pop_front_if(|pane| pane.span.last_max <= last) {
            freed +=
                pane.contents.size() as isize + Self::PANE_BYTES * isize::from(!panes.is_empty());
        }
        -freed
    }
}

impl<F: WindowFunction> Operator for CountOperator<F> {
    type State = Counted<F::Contents>;

    fn lookahead(&self) -> usize {
        lookahead_for(self.function.add_speculation_size())
    }

    fn prepare(&mut self, keys: &mut KeyedTable<Self::State>, upcoming: &Upcoming) {
        let indices = 0..upcoming.len().min(self.function.add_speculation_size());
        if indices.is_empty() {
            return self.function.speculate_adds(&[]);
        }
        let slots = upcoming.existing_slots(keys, indices.clone());
        let (none, mut guesses) = (Counted::default(), Guesses::with_capacity(slots.len()));
        let mut counts = foldhash::HashMap::default();
        for (index, ((row, now), slot)) in upcoming.timed_rows(indices).zip(slots).enumerate() {
            let Counted { count, windows } = slot.map_or(&none, |slot| &keys[slot]);
            let count = counts.entry(row.key()).or_insert(*count);
            let placement = self.assigner.assign(&windows.panes, Timestamp(*count), |_| false);
            *count += 1;
            let arrival = Arrival { row, index, time: row.timestamp().unwrap_or(now.clock), now };
            guesses.add(arrival, &windows.panes, &placement);
        }
        self.function.speculate_adds(&guesses.adds);
    }

    fn process(
        &mut self,
        keys: &mut KeyedTable<Self::State>,
        (_, index, row): (&Upcoming, usize, Row),
        now: Now,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        let (slot, timestamp) = (keys.slot(index, row.key()), row.timestamp());
        let counted = &mut keys[slot];
        let mut growth =
            self.add(counted, &Arrival { row, index, time: timestamp.unwrap_or(now.clock), now });
        let is_between_slides = counted.count % self.slide == 0;
        if let (Ok(growth), true) = (&mut growth, is_between_slides) {
            let firing = Firing {
                key: row.key(),
                window: Window::GLOBAL,
                timing: Timing::OnTime,
                timestamp,
                now,
            };
            out.output().note_last_row(row);
            *growth += self.fire(counted, &firing, out);
        }
        if is_between_slides && counted.windows.panes.is_empty() {
            keys.remove(slot);
        }
        growth.map(|growth| keys.grow(growth))
    }

    fn has_more(&self) -> bool {
        self.function.has_more()
    }

    fn emit_more(&mut self, out: &mut Collector) -> Result<(), Box<FailedEvent>> {
        self.function.emit_more(out)
    }
}
