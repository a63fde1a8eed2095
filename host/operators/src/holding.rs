//! What a stored key holds, in a form that can be shown without the step's guest.

use plimsoll_batch::Side;
use plimsoll_time::{Domain, Timestamp, Window};

/// No more than this is read of any one list or map, which may be larger than memory.
pub const MOST_SHOWN: usize = 10_000;

/// Nor is any more read of it once this much has been.
const MOST_BYTES_SHOWN: usize = 16 << 20;

pub enum Holding {
    /// One entry of a guest's keyed state.
    State {
        name: Vec<u8>,
        value: Vec<u8>,
        version: u32,
    },
    /// When `state_ttl` drops the state.
    Expiry(Timestamp),
    Timer(Domain, Timestamp),
    /// A count window fires after this many more records.
    Countdown(i64),
    /// The time of a record that a `dedupe` step has passed, or of the last row that a sort has.
    Passed(Timestamp),
    /// What follows, up to the next one, is in this window.
    Window(Window),
    /// How many rows some of SQL's aggregates are of.
    Rows(i64),
    /// What a window of built-in aggregates would give now.
    Result(Vec<u8>),
    /// The name of an aggregate that the result leaves out, as its value cannot be had.
    NotShown(String),
    Accumulator {
        data: Vec<u8>,
        version: u32,
    },
    Record {
        side: Option<Side>,
        timestamp: Option<Timestamp>,
        bytes: Vec<u8>,
    },
    /// The key holds more than is shown.
    More,
}

impl Holding {
    /// Of the data that it carries.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::State { name, value, .. } => name.len() + value.len(),
            Self::Result(data) | Self::Accumulator { data, .. } => data.len(),
            Self::Record { bytes, .. } => bytes.len(),
            _ => 0,
        }
    }
}

pub(crate) fn is_enough(count: usize, bytes: usize) -> bool {
    count >= MOST_SHOWN || bytes >= MOST_BYTES_SHOWN
}

/// The first of them, and then [`Holding::More`] if there are others.
pub(crate) fn first_shown(all: impl Iterator<Item = Holding>) -> impl Iterator<Item = Holding> {
    all.enumerate().scan(Some(0), |bytes, (count, holding)| {
        let before = bytes.take()?;
        *bytes = (!is_enough(count, before)).then(|| before + holding.bytes());
        Some(if bytes.is_some() { holding } else { Holding::More })
    })
}
