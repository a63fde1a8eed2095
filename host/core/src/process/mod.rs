//! Process functions: keyed state and timers around a function that the user wrote.

mod effects;
mod entry;
mod operator;
mod state;

pub use effects::{Effect, Effects, Forecast, Outcome};
pub use entry::{MAX_TIMER_CHAIN, show};
pub use operator::Process;
pub use state::KeyState;

use crate::{Domain, Failure, Now, Record, Timestamp};

/// What a process function is called for.
pub enum Event<'a> {
    Record(&'a Record<'a>),
    Timer { key: &'a [u8], time: Timestamp, domain: Domain },
}

/// A record that is about to be handled.
pub struct Upcoming<'a> {
    pub record: &'a Record<'a>,
    pub now: Now,
    /// Keys are numbered from 0 in the order in which they first appear.
    pub key_number: u32,
    /// The key's state, given with its first record.
    pub state: Option<&'a KeyState>,
}

/// A timer that is about to fire. No two in one forecast have the same key.
pub struct UpcomingTimer<'a> {
    pub key: &'a [u8],
    pub time: Timestamp,
    pub state: &'a KeyState,
}

pub trait ProcessFunction {
    /// Handles one event. It writes to `state` itself, and lists the rest in `effects`. On a
    /// failure it leaves `state` as it found it.
    fn call(
        &mut self,
        event: Event,
        now: Now,
        state: &mut KeyState,
        effects: &mut Effects,
    ) -> Result<(), Failure>;

    /// How many records [`forecast`](Self::forecast) would like; 0 if it has no use.
    fn foresight(&self) -> usize;

    /// Works out what `records` would do if no timer fired between them, without doing it. `wasted`
    /// counts the outcomes of the last forecast that could not be used.
    fn forecast<'a>(
        &mut self,
        records: &mut dyn Iterator<Item = Upcoming<'a>>,
        wasted: usize,
        forecast: &mut Forecast,
    );

    /// As [`foresight`](Self::foresight), for timers.
    fn timer_foresight(&self) -> usize;

    /// As [`forecast`](Self::forecast), for timers that fire together.
    fn forecast_timers<'a>(
        &mut self,
        timers: &mut dyn Iterator<Item = UpcomingTimer<'a>>,
        when: (Domain, Now),
        wasted: usize,
        forecast: &mut Forecast,
    );
}
