//! A [`Driver`](super::driver::Driver), whatever its operator is.

use std::time::Instant;

use plimsoll_batch::{Inbox, Label};
use plimsoll_shares::Exceeded;
use plimsoll_state::{KeyedState, StateError};
use plimsoll_time::watermark::WatermarkMerge;
use plimsoll_time::{Timestamp, Watermark};

use crate::control::Control;
use crate::fault::Fault;
use crate::monitor::StateStats;
use crate::stream::{Channels, StepOutput};
use crate::summary::StepCounts;

/// How far a stage may go in one run.
pub(crate) struct Bounds<'a> {
    /// Its input is complete before this label.
    pub until: &'a Label,
    /// It pauses once it has emitted this much.
    pub output_bytes: usize,
    /// It fails if its state grows past this, which is the tenant's ceiling if that comes with it.
    pub state_bytes: Option<(usize, Option<Exceeded>)>,
    /// It gives up if a stop is asked for, from that instant on.
    pub stop: Option<(&'a Control, Instant)>,
}

pub(crate) enum Stopped {
    /// It has done all that comes before `until`.
    Reached,
    /// Its output is complete before this label.
    Paused(Label),
    Failed(Box<Fault>),
    /// Its keys can no longer be read or written.
    Broken(StateError),
    Interrupted,
}

pub(crate) trait Stage {
    fn inbox(&mut self) -> &mut Inbox;

    fn output(&mut self) -> &mut StepOutput;

    fn channels(&mut self) -> &mut Channels;

    /// For a stage that runs per partition: borrows that partition's watermarks.
    fn begin_partition(&mut self, merge: &mut WatermarkMerge, wall_clock: Timestamp);

    /// Gives them back, and drops what a failure has left unhandled.
    fn end_partition(&mut self, merge: &mut WatermarkMerge);

    /// In a replay the labels tell the time, and `wall_clock` is not used.
    fn begin_round(&mut self, wall_clock: Timestamp);

    fn run(&mut self, bounds: &Bounds) -> Stopped;

    /// Keeps its keys within their memory. A stage that is running sees to that itself.
    fn maintain(&mut self) -> Result<(), StateError>;

    /// When the clock may next make something due.
    fn next_wake(&self) -> Option<Timestamp>;

    /// Moves its watermark up to `to` at that label, which must come after all its input in the round.
    fn raise_watermark(&mut self, at: Label, to: Watermark);

    fn state_bytes(&self) -> usize;

    /// Also hands its samples to the monitor.
    fn report(&mut self) -> StateStats;
    fn counts(&self) -> StepCounts;

    fn forget_counts(&mut self);

    /// `None` if it has no key.
    fn keys(&mut self) -> Option<&mut dyn KeyedState>;
}

impl Bounds<'_> {
    #[inline]
    pub fn most_state(&self) -> usize {
        self.state_bytes.map_or(usize::MAX, |(allowed, _)| allowed)
    }
}
