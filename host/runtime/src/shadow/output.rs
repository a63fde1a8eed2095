//! A result on its way to a sink, with what has caused it.

use std::collections::BTreeMap;

use plimsoll_batch::{Label, Record, RowKind};
use plimsoll_time::Timestamp;
use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};

/// By the name of a sink, rows to delete and to insert.
pub(crate) type SinkChanges = BTreeMap<String, Vec<(RowKind, ByteBuf)>>;

/// It is the same in two versions of a job, whichever steps they have and whenever their watermarks come.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Cause<B = ByteBuf> {
    Record {
        partition: u32,
        position: u64,
    },
    /// A window's last instant or a timer's time, and the key.
    Timer(Option<Timestamp>, B),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Output<B = ByteBuf> {
    pub cause: Cause<B>,
    pub kind: RowKind,
    pub timestamp: Option<Timestamp>,
    pub bytes: B,
}

impl<'a> Output<&'a Bytes> {
    pub fn new(label: &'a Label, record: &Record<'a>, kind: RowKind) -> Self {
        let (moment, timestamp) = (label.moment, record.timestamp);
        // A watermark may have its record's moment, and then so do the timers that it fires.
        let is_of_record = record.origin.is_some() && moment.beat == 0;
        let cause = match label.timer_key(timestamp) {
            None if is_of_record => {
                Cause::Record { partition: moment.partition(), position: moment.position }
            }
            key => Cause::Timer(timestamp, key.or(record.key).unwrap_or_default().into()),
        };
        Self { cause, kind, timestamp, bytes: record.bytes.into() }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        (&self.cause, self.kind, self.bytes) == (&other.cause, other.kind, other.bytes)
    }

    pub fn to_owned(&self) -> Output {
        let own = |bytes: &Bytes| ByteBuf::from(bytes.to_vec());
        Output {
            cause: match self.cause {
                Cause::Record { partition, position } => Cause::Record { partition, position },
                Cause::Timer(time, key) => Cause::Timer(time, own(key)),
            },
            kind: self.kind,
            timestamp: self.timestamp,
            bytes: own(self.bytes),
        }
    }
}

impl Output {
    /// In memory, with the entries that hold it.
    pub fn size(&self) -> usize {
        6 * size_of::<Self>() + self.bytes.len()
    }
}
