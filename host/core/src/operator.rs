//! What every operator takes in and gives out.

use serde::{Deserialize, Serialize};

use crate::window::FailedFiring;
use crate::{Capture, Domain, Duration, LiveKeys, StoredKey, Timestamp, Unreadable, Watermark};

/// One record, as an operator sees it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Record<'a> {
    /// Empty if the plan shows that the operator needs only `group` and `values`.
    pub bytes: &'a [u8],
    pub timestamp: Option<Timestamp>,
    /// The record's own key, as canonical JSON.
    pub key: Option<&'a [u8]>,
    /// The key that this operator groups by, as canonical JSON.
    pub group: &'a [u8],
    /// What the operator asked to have read from the record, in its own encoding. For a step
    /// with a guest, the headers of the record's message.
    pub values: &'a [u8],
    pub side: Side,
    /// `None` for what a timer or a window made.
    pub origin: Option<Origin>,
}

/// Which input of a two-input operator. A single input is the left one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Side {
    #[default]
    Left,
    Right,
}

/// Where a record, or the record that caused it, was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    /// An index among all of the job's partitions.
    pub partition: u32,
    /// In a file, the line, counted from 1.
    pub position: u64,
}

/// The time at which something happens, in both domains.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub watermark: Watermark,
    pub clock: Timestamp,
    /// Whether timers are firing only because the input has ended.
    pub input_ended: bool,
}

/// A window or timer that has yet to fire.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pending {
    pub domain: Domain,
    /// How far that domain's time must get.
    pub time: Timestamp,
    /// Cut to length.
    pub key: String,
    /// Its start and end, if it is a window.
    pub window: Option<(Timestamp, Timestamp)>,
}

/// One of a step's outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Port(pub usize);

impl Port {
    pub const MAIN: Self = Self(0);
    pub const ERRORS: Self = Self(1);
    pub const LATE: Self = Self(2);
    pub const UNMATCHED_LEFT: Self = Self(3);
    pub const UNMATCHED_RIGHT: Self = Self(4);
    /// Records in a gap between sliding windows. They are counted, and no step can read them.
    pub const BETWEEN_WINDOWS: Self = Self(5);

    /// The side output at this index of a process step's `outputs`.
    pub const fn tagged(index: usize) -> Self {
        Self(6 + index)
    }
}

pub trait Output {
    fn emit(&mut self, port: Port, timestamp: Option<Timestamp>, key: Option<&[u8]>, bytes: &[u8]);

    /// Tells the user of something that does not stop the job.
    fn warn(&mut self, message: &str);

    /// Passes on what a guest logged.
    fn log(&mut self, message: &[u8]);

    /// Sends a record on unchanged.
    fn forward(&mut self, port: Port, record: &Record) {
        self.emit(port, record.timestamp, record.key, record.bytes);
    }
}

/// Why a record or timer was not handled. Either way it has had no effects.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The step's `on_error` decides whether the job goes on.
    Bad(String),
    /// The job cannot go on.
    Fatal(String),
}

impl Failure {
    pub fn no_timestamp() -> Self {
        Self::Bad(
            "the record has no timestamp, which event time needs; \
             what a processing-time timer emits has none"
                .into(),
        )
    }
}

/// A step's logic for the keys that one worker holds.
///
/// The caller hands it records in stream order. Whenever time moves, the caller alternates
/// [`next_due`](Self::next_due) and [`fire`](Self::fire) until nothing is due, and only then sends
/// the next record. After each record or firing it calls [`emit_more`](Self::emit_more) until that
/// returns `false`. Each of these calls does a bounded amount of work, so the caller can pause.
pub trait Operator {
    /// How many records [`foresee`](Self::foresee) would like to be shown; 0 if it has no use.
    fn foresight(&self) -> usize {
        0
    }

    /// Shows the records that come next, so that they can be worked on together. Never changes a
    /// result.
    fn foresee(&mut self, _records: &[(Record, Now)]) {}

    /// Shows the keys that come next, so that their state can be drawn into the processor's cache.
    fn warm<'a>(&mut self, _groups: impl Iterator<Item = &'a [u8]>) {}

    /// A shortcut for [`handle_record`](Self::handle_record), for a record that only changes a value in state
    /// that is there. `None` leaves the record unhandled. `index` is its place among those last warmed.
    fn absorb(&mut self, _index: usize, _record: &Record, _watermark: Watermark) -> Option<()> {
        None
    }

    fn handle_record(
        &mut self,
        record: &Record,
        now: Now,
        out: &mut dyn Output,
    ) -> Result<(), Failure>;

    /// Nothing is due before this time.
    fn next_wake(&self, _domain: Domain) -> Option<Timestamp> {
        None
    }

    /// What fires next, for people to read. With many keys it may be one that fires a little later.
    fn pending(&self, _now: Now) -> Option<Pending> {
        None
    }

    /// The time and key of what is due first, at or before `limit`.
    fn next_due(&mut self, _domain: Domain, _limit: Timestamp) -> Option<(Timestamp, &[u8])> {
        None
    }

    /// Does some of the work for what `next_due` returned last.
    fn fire(&mut self, _domain: Domain, _now: Now, _out: &mut dyn Output) -> Result<(), Failure> {
        Ok(())
    }

    /// Emits some of what the last record or firing left to do. `false` if there was nothing.
    fn emit_more(&mut self, _out: &mut dyn Output) -> Result<bool, Box<FailedFiring>> {
        Ok(false)
    }

    /// Whether `emit_more` has anything to do.
    fn has_more(&self) -> bool {
        false
    }

    /// How far the watermark that it passes on is behind its own.
    fn watermark_lag(&self) -> Duration {
        Duration::ZERO
    }

    /// An estimate of the memory that state, windows and timers hold.
    fn state_bytes(&self) -> usize {
        0
    }

    /// `None` if it has no state. Begin a capture only when nothing is due or foreseen.
    fn keys(&mut self) -> Option<&mut dyn Capture> {
        None
    }

    /// Takes in one key that a capture wrote.
    fn restore(&mut self, _stored: &StoredKey) -> Result<(), Unreadable> {
        Err(Unreadable)
    }

    /// Gives all keys up, at a moment when a capture could begin. `None` if it has no state.
    fn hand_over(&mut self) -> Option<LiveKeys> {
        None
    }

    /// Takes what an operator of the same shape has handed over, in place of its own keys.
    fn take_over(&mut self, _keys: LiveKeys) -> Result<(), Unreadable> {
        Err(Unreadable)
    }
}
