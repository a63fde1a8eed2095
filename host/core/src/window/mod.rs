//! Windows: which ones a record belongs to, when they fire, and what they compute.
//!
//! A key's records are kept in *panes*. A pane holds records that belong to exactly the same
//! windows, so a record is stored once however many sliding windows overlap it.

mod accumulator;
mod aggregate;
mod contents;
mod grid;
mod operator;
mod panes;
mod ranking;
mod result;
mod rules;
mod session;
mod stored;
mod tally;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use accumulator::Input;
pub use aggregate::{Aggregate, Aggregates, Function};
pub use contents::{Contents, Kept, Versioned};
pub use grid::Grid;
pub use operator::Windows;
pub use panes::Panes;
pub use ranking::{Ranked, Ranking};
pub use result::{BOUND_NAMES, ResultShape, ResultWriter};
pub use rules::{Rules, Timing, Window};
pub use session::Sessions;
pub use stored::{show_contents, show_results};
pub use tally::Tally;

use crate::{Failure, Now, Output, Record, Timestamp, Watermark};

/// The first and the last of some windows, numbered as the layout likes, and their last instants.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Span {
    first: i64,
    last: i64,
    first_max: Timestamp,
    last_max: Timestamp,
}

/// Records that share their windows.
#[derive(Serialize, Deserialize)]
pub struct Pane<C> {
    span: Span,
    /// Whether a record has come since the last early result.
    changed: bool,
    contents: C,
}

/// The pane that a record is to be in.
pub struct Spot {
    span: Span,
    /// The panes whose place it takes: none, one, or two sessions that the record joins.
    replaces: Range<usize>,
}

/// Where a record goes.
pub enum Placement {
    Pane(Spot),
    /// The latest first.
    Panes(Vec<Spot>),
    Late,
    BetweenWindows,
}

/// A shape of windows.
pub trait Layout {
    /// Finds the place of a record at `time`. `is_late` is asked about a window's last instant.
    fn place<C>(
        &mut self,
        panes: &Panes<C>,
        time: Timestamp,
        is_late: impl Fn(Timestamp) -> bool,
    ) -> Placement;

    /// A shortcut for [`place`](Self::place), where one of the newest panes takes the record alone. It gives that
    /// pane, and its span afterwards.
    fn recent_pane<'a, C>(
        &mut self,
        panes: &'a mut Panes<C>,
        time: Timestamp,
    ) -> Option<(&'a mut Pane<C>, Span)>;

    /// The times that share a pane with `time`, if no record can change that.
    fn times_of_pane(&mut self, _time: Timestamp) -> Option<Range<Timestamp>> {
        None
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

/// One result of one window.
pub struct Firing<'a> {
    pub key: &'a [u8],
    pub window: Window,
    pub timing: Timing,
    pub now: Now,
}

/// A window whose result could not be made.
#[derive(Debug)]
pub struct FailedFiring {
    pub key: Vec<u8>,
    pub window: Window,
    pub failure: Failure,
}

/// A record on its way into a window.
pub struct Arrival<'a> {
    pub record: &'a Record<'a>,
    /// Its timestamp, or in processing time the clock.
    pub time: Timestamp,
    pub now: Now,
}

/// What a window keeps, and what it makes of that.
pub trait WindowFunction {
    type Contents: Contents;

    /// What [`prepare`](Self::prepare) hands to [`add`](Self::add).
    type Prepared;

    /// Does whatever can fail about adding a record, before anything is changed. `panes` are those
    /// that will be merged to take it.
    fn prepare<'a>(
        &mut self,
        panes: impl Iterator<Item = &'a Self::Contents>,
        arrival: &Arrival,
    ) -> Result<Self::Prepared, Failure>
    where
        Self::Contents: 'a;

    fn create(&mut self) -> Self::Contents;

    fn add(&mut self, contents: &mut Self::Contents, arrival: &Arrival, prepared: Self::Prepared);

    /// As `add`, if that needs only the record's `values`, cannot fail and takes no more memory. Otherwise `false`.
    fn absorb(&mut self, _contents: &mut Self::Contents, _values: &[u8], _time: Timestamp) -> bool {
        false
    }

    /// Whether its contents can take a [`Tally`].
    fn can_tally(&self) -> bool {
        false
    }

    /// Joins two sessions. Every record of `later` has a later time than those of `earlier`.
    fn merge(&mut self, earlier: &mut Self::Contents, later: Self::Contents);

    /// `panes` come oldest first.
    fn fire<'a>(
        &mut self,
        firing: &Firing,
        panes: impl Iterator<Item = &'a Self::Contents>,
        out: &mut dyn Output,
    ) where
        Self::Contents: 'a;

    /// The last window over `contents` has stopped taking records.
    fn expire(&mut self, contents: Self::Contents, at: Timestamp);

    /// As [`Operator::emit_more`](crate::Operator::emit_more).
    fn emit_more(&mut self, _out: &mut dyn Output) -> Result<bool, Box<FailedFiring>> {
        Ok(false)
    }

    fn has_more(&self) -> bool {
        false
    }

    /// What `contents` count for in [`bytes`](Self::bytes).
    fn size(contents: &Self::Contents) -> usize;

    /// Counts contents that it did not make towards [`bytes`](Self::bytes).
    fn adopt(&mut self, bytes: usize);

    /// An estimate of the memory that all contents hold.
    fn bytes(&self) -> usize;
}
