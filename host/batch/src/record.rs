//! One record as bytes, for guests, sinks and messages.

use plimsoll_time::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default)]
pub struct Record<'a> {
    pub bytes: &'a [u8],
    pub timestamp: Option<Timestamp>,
    /// The record's own key, as canonical JSON.
    pub key: Option<&'a [u8]>,
    /// The key that the step groups by, as canonical JSON.
    pub group: &'a [u8],
    /// Those of the message that it came in. See [`headers`](crate::headers).
    pub headers: &'a [u8],
    pub side: Side,
    /// `None` for what a timer or a window made.
    pub origin: Option<Origin>,
}

/// Which input of an operator. A single input is the left one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Side {
    #[default]
    Left,
    Right,
    /// Its records go to every worker, with [`BROADCAST_KEY`](crate::BROADCAST_KEY) as their key.
    Broadcast,
}

/// Where a record, or the record that caused it, was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    /// An index among all of the job's partitions.
    pub partition: u32,
    /// In a file, the line, counted from 1.
    pub position: u64,
}
