//! What a pane holds. Its serialized form is part of the checkpoint format.

use std::sync::Arc;

use plimsoll_batch::as_bytes;
use plimsoll_state::{List, Stored};
use plimsoll_time::Timestamp;
use serde::{Deserialize, Serialize};

use crate::holding::{Holding, first_shown};

/// Its [size](Stored::size) is that of what it points to.
pub trait Contents: Stored {
    /// Adds what it holds, unless that means nothing without its function.
    fn show(&self, _holdings: &mut Vec<Holding>) {}
}

/// Bytes that a guest returned, and the state version that it had.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Versioned {
    #[serde(serialize_with = "as_bytes")]
    pub data: Arc<[u8]>,
    pub version: u32,
}

impl Stored for Versioned {
    fn size(&self) -> usize {
        self.data.len()
    }

    fn versions(&self, note: &mut impl FnMut(u32)) {
        note(self.version);
    }
}

impl Contents for Versioned {
    fn show(&self, holdings: &mut Vec<Holding>) {
        holdings.push(Holding::Accumulator { data: self.data.to_vec(), version: self.version });
    }
}

/// A record that waits for a window function.
#[derive(Clone, Serialize, Deserialize)]
pub struct Kept {
    pub time: Timestamp,
    #[serde(serialize_with = "as_bytes")]
    pub bytes: Arc<[u8]>,
}

impl Stored for Kept {
    fn size(&self) -> usize {
        size_of::<Self>() + 2 * size_of::<usize>() + self.bytes.len()
    }
}

/// A pane's records, in the order of the stream.
pub type KeptRecords = List<Kept>;

impl Contents for KeptRecords {
    fn show(&self, holdings: &mut Vec<Holding>) {
        holdings.extend(first_shown(self.iter().map(|Kept { time, bytes }| Holding::Record {
            side: None,
            timestamp: Some(*time),
            bytes: bytes.to_vec(),
        })));
    }
}
