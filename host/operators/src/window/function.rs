//! What a window keeps, and what it makes of that.

use plimsoll_batch::{Failure, Row, Run};
use plimsoll_time::{Now, Timestamp, Timing, Window};

use crate::collector::Collector;
use crate::operator::FailedEvent;
use crate::window::contents::Contents;
use crate::window::pane::NewestPanes;

/// A record on its way into a window.
#[derive(Clone, Copy)]
pub struct Arrival<'a> {
    pub row: Row<'a>,
    /// Its place among the upcoming records.
    pub index: usize,
    /// Its timestamp, or the clock if the window does not go by that.
    pub time: Timestamp,
    pub now: Now,
}

/// A guess at the pane that an upcoming record will be added to.
pub struct UpcomingAdd<'a, C> {
    pub arrival: Arrival<'a>,
    /// Panes are numbered from 0 in the order in which they first appear.
    pub pane: usize,
    /// What the pane holds now, if it exists.
    pub contents: Option<&'a C>,
}

/// One result of one window.
pub struct Firing<'a> {
    pub key: &'a [u8],
    pub window: Window,
    pub timing: Timing,
    /// That of its results.
    pub timestamp: Option<Timestamp>,
    pub now: Now,
}

impl<'a> Firing<'a> {
    /// For a window with bounds, whose results have its last instant as their timestamp.
    #[inline(always)]
    pub(super) fn new(key: &'a [u8], window: Window, timing: Timing, now: Now) -> Self {
        Self { key, window, timing, timestamp: Some(window.max_timestamp()), now }
    }
}

pub trait WindowFunction {
    type Contents: Contents;

    /// What [`prepare`](Self::prepare) hands to [`add`](Self::add).
    type Prepared;

    /// Whether it has [`add_run`](Self::add_run).
    const ADDS_RUNS: bool = false;

    /// Whether [`merge`](Self::merge) works with no record to follow, and on panes whose times overlap.
    const MERGES_ANY_PANES: bool = false;

    /// How many records [`speculate_adds`](Self::speculate_adds) would like; 0 if it has no use.
    #[inline(always)]
    fn add_speculation_size(&self) -> usize {
        0
    }

    /// Works ahead on the upcoming records. Never changes a result, even if a guess is wrong.
    fn speculate_adds(&mut self, _adds: &[UpcomingAdd<Self::Contents>]) {}

    /// As [`add_speculation_size`](Self::add_speculation_size), for firings.
    #[inline(always)]
    fn firing_speculation_size(&self) -> usize {
        0
    }

    /// Works ahead on the next firings, in their order. Their panes do not change until then.
    fn speculate_firings<'a>(
        &mut self,
        _firings: impl Iterator<Item = (Firing<'a>, Vec<&'a Self::Contents>)>,
    ) {
    }

    /// Does whatever can fail about adding a record, before anything is changed. `panes` are those
    /// that will be merged to take it.
    fn prepare<'a>(
        &mut self,
        panes: impl Iterator<Item = &'a Self::Contents>,
        arrival: &Arrival,
    ) -> Result<Self::Prepared, Failure>;

    fn create(&mut self) -> Self::Contents;

    /// Returns the change in the contents' size.
    fn add(
        &mut self,
        contents: &mut Self::Contents,
        arrival: &Arrival,
        prepared: Self::Prepared,
    ) -> isize;

    /// As [`add`](Self::add) for each of the run's first records in event time, given the pane of each.
    fn add_run(&mut self, _run: Run, _panes: NewestPanes<Self::Contents>) -> isize {
        0
    }

    /// Joins two sessions, and returns the change in their total size. Every record of `later` has a later time
    /// than those of `earlier`.
    fn merge(&mut self, earlier: &mut Self::Contents, later: Self::Contents) -> isize;

    /// `panes` come oldest first.
    fn fire<'a>(
        &mut self,
        firing: &Firing,
        panes: impl Iterator<Item = &'a Self::Contents> + Clone,
        out: &mut Collector,
    );

    /// The last window over `contents` has stopped taking records.
    #[inline]
    fn expire(&mut self, _contents: Self::Contents, _at: Timestamp) {}

    /// These two are as an [`Operator`](crate::Operator)'s.
    fn has_more(&self) -> bool {
        false
    }

    fn emit_more(&mut self, _out: &mut Collector) -> Result<(), Box<FailedEvent>> {
        Ok(())
    }
}
