//! What a `timestamps` step and the one keyed step or filter behind it need of a chunk's records.
//!
//! It depends on no state, so any worker can make it ahead of time. It only ever saves work: a record that is
//! at all unusual is left out of it, and takes the general way.

use plimsoll_connectors::input::Chunk;
use plimsoll_core::{Timestamp, append};
use plimsoll_json::Scanner;

use crate::stream::batch::{HEAD_BYTES, Head};
use crate::stream::owner;
use crate::stream::projection::Abridged;

const UNUSUAL: u32 = u32::MAX;
const FILTERED_OUT: u32 = u32::MAX - 1;

pub(crate) struct Digest {
    /// One for each record that the source could read.
    pub briefs: Vec<Brief>,
    /// Each one's path, group and values, end to end.
    heads: Vec<u8>,
    path_length: u32,
    pub(super) needs_bytes: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Brief {
    /// It means nothing if a guest gives the timestamps.
    pub timestamp: Timestamp,
    /// The one that holds its key.
    pub(super) worker: u32,
    start: u32,
    group_end: u32,
    end: u32,
}

impl Brief {
    const UNUSUAL: Self =
        Self { timestamp: Timestamp(0), worker: UNUSUAL, start: 0, group_end: 0, end: 0 };

    #[inline(always)]
    pub fn is_unusual(&self) -> bool {
        self.worker == UNUSUAL
    }
}

impl Digest {
    /// `path` is that of each record's label. `stamp` gives `None` for a bad record, and `Some(None)` if it cannot tell.
    #[inline(always)]
    pub(super) fn of(
        chunk: &Chunk,
        path: &[u8],
        (scanner, workers, needs_bytes): (&mut Scanner, usize, bool),
        mut stamp: impl FnMut(&[u8], &Scanner) -> Option<Option<Timestamp>>,
        mut abridge: impl FnMut(&[u8], Option<Timestamp>, &Scanner, &mut Vec<u8>) -> Abridged,
    ) -> Self {
        let mut briefs = Vec::with_capacity(chunk.entries.len());
        let mut heads = Vec::with_capacity((chunk.entries.len() + 1) * HEAD_BYTES);
        for entry in chunk.entries.iter().filter(|entry| entry.fault.is_none()) {
            let record = &chunk.bytes[entry.place.clone()];
            let scanned = scanner.scan_within(&chunk.bytes, entry.place.clone()).ok();
            let Some(time) = scanned.and_then(|()| stamp(record, scanner)) else {
                briefs.push(Brief::UNUSUAL);
                continue;
            };
            let (start, group_start) = (heads.len() as u32, append(&mut heads, path));
            let (worker, group_end) = match abridge(record, time, scanner, &mut heads) {
                Abridged::To(end) => {
                    (owner(&heads[group_start as usize..end as usize], workers) as u32, end)
                }
                Abridged::Away => (FILTERED_OUT, group_start),
                Abridged::Not => (UNUSUAL, group_start),
            };
            briefs.push(Brief {
                timestamp: time.unwrap_or_default(),
                worker,
                start,
                group_end,
                end: heads.len() as u32,
            });
        }
        heads.extend_from_slice(&[0; HEAD_BYTES]);
        Self { briefs, heads, path_length: path.len() as u32, needs_bytes }
    }

    #[inline(always)]
    pub(super) fn head(&self, brief: &Brief) -> Head<'_> {
        Head {
            bytes: &self.heads[brief.start as usize..],
            ends: [self.path_length, brief.group_end - brief.start, brief.end - brief.start],
        }
    }
}
