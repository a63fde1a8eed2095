//! Joins of two streams by key and time.

mod interval;
mod window;

use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

pub use interval::IntervalJoin;
pub use window::{Sides, WindowJoin};

use crate::{Holding, Output, Port, Record, Side, Timestamp};

/// A join's `Record::values` when the key, or a part of it, is null.
pub const MATCHES_NOTHING: &[u8] = b"!";

/// A record that waits for partners.
#[derive(Serialize, Deserialize)]
pub struct Waiting {
    #[serde(serialize_with = "crate::as_bytes")]
    bytes: Box<[u8]>,
    key: Option<Box<[u8]>>,
    /// The record as it stands in a pair, where that is not `bytes`.
    embedded: Option<Box<[u8]>>,
    can_match: bool,
    /// Atomic only so that the record can be handed to another thread.
    matched: AtomicBool,
}

impl Waiting {
    fn new(record: &Record, scratch: &mut Vec<u8>) -> Self {
        scratch.clear();
        plimsoll_json::write_embedded(scratch, record.bytes);
        Self {
            bytes: record.bytes.into(),
            key: record.key.map(Box::from),
            embedded: (scratch != record.bytes).then(|| scratch[..].into()),
            can_match: record.values != MATCHES_NOTHING,
            matched: false.into(),
        }
    }

    fn size(&self) -> usize {
        let optional = [&self.key, &self.embedded].into_iter().flatten();
        size_of::<Self>() + self.bytes.len() + optional.map(|bytes| bytes.len()).sum::<usize>()
    }

    fn show(&self, side: Side, timestamp: Option<Timestamp>) -> Holding {
        Holding::Record { side: Some(side), timestamp, bytes: self.bytes.to_vec() }
    }
}

/// A condition on the two records of a pair.
pub trait Pairing {
    fn admits(&mut self, pair: &[u8]) -> bool;
}

/// What a join makes of partners, and of records that have found none.
#[derive(Default)]
pub struct Pairs {
    condition: Option<Box<dyn Pairing>>,
    /// For each side, whether a record with no partner is paired with null, as in an outer join.
    pads: [bool; 2],
    scratch: Vec<u8>,
}

impl Pairs {
    pub const SIDES: [&str; 2] = ["left", "right"];

    pub fn new(condition: Option<Box<dyn Pairing>>, pads: [bool; 2]) -> Self {
        Self { condition, pads, scratch: Vec::new() }
    }

    fn write(&mut self, pair: [Option<&Waiting>; 2]) {
        self.scratch.clear();
        for (label, record) in [&b"{\"left\":"[..], b",\"right\":"].into_iter().zip(pair) {
            self.scratch.extend_from_slice(label);
            self.scratch.extend_from_slice(
                record.map_or(b"null", |record| record.embedded.as_ref().unwrap_or(&record.bytes)),
            );
        }
        self.scratch.push(b'}');
    }

    fn emit(&mut self, pair: [&Waiting; 2], time: Timestamp, out: &mut dyn Output) {
        self.write(pair.map(Some));
        if self.condition.as_mut().is_none_or(|condition| condition.admits(&self.scratch)) {
            pair.iter().for_each(|record| record.matched.store(true, Ordering::Relaxed));
            out.emit(Port::MAIN, Some(time), None, &self.scratch);
        }
    }

    fn emit_if_unmatched(
        &mut self,
        record: &Waiting,
        side: Side,
        expiry: Timestamp,
        out: &mut dyn Output,
    ) {
        if record.matched.load(Ordering::Relaxed) {
            return;
        }
        if self.pads[side as usize] {
            self.write([Side::Left, Side::Right].map(|each| (each == side).then_some(record)));
            return out.emit(Port::MAIN, Some(expiry), None, &self.scratch);
        }
        let port = if side == Side::Left { Port::UNMATCHED_LEFT } else { Port::UNMATCHED_RIGHT };
        out.emit(port, Some(expiry), record.key.as_deref(), &record.bytes);
    }
}
