//! What the host keeps in a pane for a guest's function.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::keyed::as_bytes;
use crate::window::Tally;
use crate::{Holding, Stored, Timestamp};

/// What a window keeps for the records of one pane.
pub trait Contents: Stored {
    /// Adds what it holds, unless that means nothing without its function.
    fn show(&self, _holdings: &mut Vec<Holding>) {}

    fn add_tally(&mut self, _tally: Tally) {}
}

/// Bytes that a guest returned, and the state version that it had.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Versioned {
    #[serde(serialize_with = "as_bytes")]
    pub data: Arc<[u8]>,
    pub version: u32,
}

impl Stored for Versioned {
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

impl Stored for Vec<Kept> {}

impl Contents for Vec<Kept> {
    fn show(&self, holdings: &mut Vec<Holding>) {
        holdings.extend(self.iter().map(|Kept { time, bytes }| Holding::Record {
            side: None,
            timestamp: Some(*time),
            bytes: bytes.to_vec(),
        }));
    }
}
