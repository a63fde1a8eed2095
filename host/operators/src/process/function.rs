//! The user's side of a process step.

use plimsoll_batch::{Failure, Record, Records, Side};
use plimsoll_time::{Domain, Now, Timestamp};

use crate::process::effects::{Effects, Speculation};
use crate::process::state::KeyState;

/// What a process function is called for.
pub enum Event<'a> {
    Record(&'a Record<'a>),
    /// A replica's call is only for its state: it logs and reports nothing.
    Broadcast {
        record: &'a Record<'a>,
        is_replica: bool,
    },
    Timer {
        key: &'a [u8],
        time: Timestamp,
        domain: Domain,
    },
}

/// A record that is about to be handled.
pub struct UpcomingRecord<'a> {
    pub bytes: &'a [u8],
    /// The records that it is among and its index there, unless it has been held.
    pub among: Option<(&'a Records, usize)>,
    pub timestamp: Option<Timestamp>,
    pub side: Side,
    pub now: Now,
    /// Keys are numbered from 0 in the order in which they first appear.
    pub key_number: u32,
    /// The key and its state, given with its first record.
    pub first: Option<(&'a [u8], &'a KeyState)>,
}

/// A timer that is about to fire. No two in one batch have the same key.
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

    /// Exchanges the broadcast state that calls and batches read.
    fn swap_broadcast_state(&mut self, state: &mut KeyState);

    /// How many records [`speculate`](Self::speculate) would like; 0 if it has no use.
    fn speculation_size(&self) -> usize;

    /// Works out what `records` would do if no timer fired between them, without doing it. `wasted`
    /// counts the outcomes of the last batch that could not be used.
    fn speculate<'a>(
        &mut self,
        records: impl Iterator<Item = UpcomingRecord<'a>>,
        wasted: usize,
        speculation: &mut Speculation,
    );

    /// As [`speculation_size`](Self::speculation_size), for timers.
    fn timer_speculation_size(&self) -> usize;

    /// As [`speculate`](Self::speculate), for timers that fire together.
    fn speculate_timers<'a>(
        &mut self,
        timers: impl Iterator<Item = UpcomingTimer<'a>>,
        when: (Domain, Now),
        wasted: usize,
        speculation: &mut Speculation,
    );
}
