//! The two kinds of function for a `window` step.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::context::read_key;
use crate::host::{Destination, Host};
use crate::link::{Link, has_host};
use crate::{FromRecord, Guest, IntoRecord, Result, Timestamp};

/// Folds a window's records into an accumulator, which the host keeps.
pub trait Aggregate: Guest {
    /// What each record is read as.
    type Record: FromRecord;
    /// A window starts with the default. It is kept as JSON, which has no NaN or infinity.
    type Accumulator: FromRecord + IntoRecord + Default;
    /// An object's members join the key and the bounds in the window's result.
    type Output: IntoRecord;

    /// In processing time, `timestamp` is the clock.
    fn add(
        &self,
        accumulator: &mut Self::Accumulator,
        record: Self::Record,
        timestamp: Timestamp,
    ) -> Result;

    /// Called each time that the window fires.
    fn result(&self, accumulator: Self::Accumulator, window: &Window) -> Result<Self::Output>;
}

/// Joins two accumulators. Sessions need it, and it makes sliding windows cheaper.
pub trait Merge: Aggregate {
    /// The records of `later` have the later timestamps.
    fn merge(&self, earlier: &mut Self::Accumulator, later: Self::Accumulator) -> Result;
}

/// Turns all of a window's records into any number of records.
pub trait WindowFunction: Guest {
    /// What each record is read as.
    type Record: FromRecord;

    /// `records` are in order of timestamp, and there is at least one.
    fn apply(&self, records: Vec<Self::Record>, context: &mut WindowContext) -> Result;
}

/// Why a window fired. It is written as the `timing` aggregate is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// On the clock, before its end.
    Early,
    /// When the watermark reached its end.
    OnTime,
    /// Again, for a record within the allowed lateness.
    Late,
}

impl Serialize for Timing {
    fn serialize<S: serde::Serializer>(
        &self,
        serializer: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        serializer.serialize_str(match self {
            Self::Early => "early",
            Self::OnTime => "on_time",
            Self::Late => "late",
        })
    }
}

/// A window that is firing. A count window or a global one runs over all time.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    /// Its first instant.
    pub start: Timestamp,
    /// The first instant after it.
    pub end: Timestamp,
    /// Why it fired.
    pub timing: Timing,
    pub(crate) key: &'a [u8],
}

impl<'a> Window<'a> {
    /// The key, as any `Deserialize` type. A key of several fields is a tuple.
    pub fn key<K: Deserialize<'a>>(&self) -> Result<K> {
        read_key(self.key)
    }
}

/// A window function's view of its window.
pub struct WindowContext<'a> {
    /// The key and the bounds.
    pub window: Window<'a>,
    /// The timestamp of each record.
    pub timestamps: Vec<Timestamp>,
    pub(crate) host: Link<'a>,
}

has_host!(WindowContext);

impl WindowContext<'_> {
    /// Emits a record, which has the timestamp of the window's last instant.
    pub fn emit(&mut self, record: &(impl IntoRecord + ?Sized)) -> Result {
        self.host.emit_record(Destination::Main, record)
    }

    /// The job's clock: the wall clock, or the arrival time in a replay.
    pub fn now(&self) -> Timestamp {
        self.host.now()
    }

    /// Writes a line to the job's log.
    pub fn log(&mut self, message: impl Display) {
        self.host.log(&message.to_string());
    }
}
