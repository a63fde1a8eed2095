//! What a pane holds. Its serialized form is part of the checkpoint format.

use std::sync::Arc;

use plimsoll_batch::as_bytes;
use plimsoll_time::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::holding::Holding;

pub trait Contents: Serialize + DeserializeOwned + Send + 'static {
    /// An estimate of the memory that it points to.
    fn size(&self) -> usize;

    /// The state version of the guest that wrote it.
    fn version(&self) -> Option<u32> {
        None
    }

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

impl Contents for Versioned {
    fn size(&self) -> usize {
        self.data.len()
    }

    fn version(&self) -> Option<u32> {
        Some(self.version)
    }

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

impl Kept {
    pub fn size(&self) -> usize {
        size_of::<Self>() + 2 * size_of::<usize>() + self.bytes.len()
    }
}

impl Contents for Vec<Kept> {
    fn size(&self) -> usize {
        self.iter().map(Kept::size).sum()
    }

    fn show(&self, holdings: &mut Vec<Holding>) {
        holdings.extend(self.iter().map(|Kept { time, bytes }| Holding::Record {
            side: None,
            timestamp: Some(*time),
            bytes: bytes.to_vec(),
        }));
    }
}
