//! Records and watermarks in flat batches: one byte buffer, and a row for each.

use std::sync::Arc;

use plimsoll_connectors::input::Envelope;
use plimsoll_core::watermark::Signal;
use plimsoll_core::{Record, Side, Timestamp, Watermark, append};
use plimsoll_shares::Claim;
use serde::{Deserialize, Serialize};

use crate::stream::{Label, Moment};

/// Rows in the order of their labels.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Batch {
    pub rows: Vec<Row>,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// A full one counts towards its tenant's memory for as long as it lives.
    #[serde(skip)]
    pub claim: Option<Claim>,
}

/// A batch on its way to one input of one step.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Parcel {
    /// An index in the plan's steps. The one after the last stands for all sinks.
    pub node: usize,
    pub input: usize,
    pub batch: Arc<Batch>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Kind {
    Stamped,
    Unstamped,
    Watermark,
    Idle,
    Active,
    End,
    Quiet,
    Busy,
}

/// In the buffer lie the row's path, group, values, key and record, end to end.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Row {
    pub moment: Moment,
    /// The timestamp or the watermark.
    time: i64,
    /// The line that it came from, or 0. For `Quiet`, since when.
    position: u64,
    /// Where each part starts, and where the last ends.
    bounds: [u32; 6],
    kind: Kind,
    /// The step cannot read the record, and `values` holds the reason.
    unreadable: bool,
}

/// A head up to this size is copied in one go.
pub(super) const HEAD_BYTES: usize = 32;

/// A row's path, group and values, at the start of `bytes`.
pub(super) struct Head<'a> {
    pub bytes: &'a [u8],
    pub ends: [u32; 3],
}

pub(crate) enum Content<'a> {
    Record(Record<'a>),
    Unreadable(Record<'a>),
    Signal(Signal),
}

impl Row {
    /// A record that already lies in the buffer, just as it was read.
    #[inline]
    pub fn as_read(
        moment: Moment,
        line: u64,
        place: std::ops::Range<usize>,
        envelope: Option<&Envelope>,
    ) -> Self {
        let bare = Envelope { timestamp: None, headers_start: place.start, key_start: place.start };
        let Envelope { timestamp, headers_start: start, key_start } =
            envelope.copied().unwrap_or(bare);
        Self {
            moment,
            time: timestamp.unwrap_or(0),
            position: line,
            bounds: [start, start, start, key_start, place.start, place.end].map(|at| at as u32),
            kind: if timestamp.is_some() { Kind::Stamped } else { Kind::Unstamped },
            unreadable: false,
        }
    }

    #[inline(always)]
    pub fn line(&self) -> u64 {
        self.position
    }

    /// Where the record starts and ends in the buffer, if it has no timestamp.
    #[inline(always)]
    pub fn unstamped_place(&self) -> Option<[u32; 2]> {
        (self.kind == Kind::Unstamped).then_some([self.bounds[4], self.bounds[5]])
    }

    #[inline(always)]
    pub fn is_signal(&self) -> bool {
        !matches!(self.kind, Kind::Stamped | Kind::Unstamped)
    }

    #[inline]
    pub fn signal(&self) -> Option<Signal> {
        match self.kind {
            Kind::Stamped | Kind::Unstamped => None,
            Kind::Watermark => Some(Signal::Watermark(Watermark(self.time))),
            Kind::Idle => Some(Signal::Idle),
            Kind::Active => Some(Signal::Active),
            Kind::End => Some(Signal::End),
            Kind::Quiet => Some(Signal::Quiet {
                since: Timestamp(self.position as i64),
                clock: Timestamp(self.time),
            }),
            Kind::Busy => Some(Signal::Busy),
        }
    }
}

impl Batch {
    #[inline]
    pub fn size(&self) -> usize {
        self.bytes.len() + self.rows.len() * size_of::<Row>()
    }

    #[inline(always)]
    fn part(&self, row: &Row, part: usize) -> &[u8] {
        &self.bytes[row.bounds[part] as usize..row.bounds[part + 1] as usize]
    }

    /// A record with a timestamp that the step can read, with only its group and its values.
    #[inline(always)]
    pub fn brief(&self, row: &Row) -> Option<Record<'_>> {
        (row.kind == Kind::Stamped && !row.unreadable).then(|| Record {
            group: self.group(row),
            values: self.part(row, 2),
            timestamp: Some(Timestamp(row.time)),
            ..Record::default()
        })
    }

    #[inline(always)]
    pub fn group(&self, row: &Row) -> &[u8] {
        self.part(row, 1)
    }

    #[inline(always)]
    pub fn record(&self, row: &Row) -> &[u8] {
        self.part(row, 4)
    }

    #[inline]
    pub fn path(&self, row: &Row) -> &[u8] {
        self.part(row, 0)
    }

    #[inline(always)]
    pub fn content(&self, row: &Row, side: Side) -> Content<'_> {
        if let Some(signal) = row.signal() {
            return Content::Signal(signal);
        }
        let record = Record {
            group: self.part(row, 1),
            values: self.part(row, 2),
            key: Some(self.part(row, 3)).filter(|key| !key.is_empty()),
            bytes: self.part(row, 4),
            timestamp: (row.kind == Kind::Stamped).then_some(Timestamp(row.time)),
            side,
            origin: row.moment.origin(row.position),
        };
        if row.unreadable { Content::Unreadable(record) } else { Content::Record(record) }
    }

    /// Returns how much that has added to its size.
    #[inline(always)]
    pub fn push_record(&mut self, label: &Label, record: &Record, unreadable: bool) -> usize {
        let bytes = &mut self.bytes;
        let bounds = [
            bytes.len() as u32,
            append(bytes, &label.path),
            append(bytes, record.group),
            append(bytes, record.values),
            append(bytes, record.key.unwrap_or_default()),
            append(bytes, record.bytes),
        ];
        self.rows.push(Row {
            moment: label.moment,
            time: record.timestamp.unwrap_or_default().0,
            position: record.origin.map_or(0, |origin| origin.position),
            bounds,
            kind: if record.timestamp.is_some() { Kind::Stamped } else { Kind::Unstamped },
            unreadable,
        });
        (bounds[5] - bounds[0]) as usize + size_of::<Row>()
    }

    /// As [`push_record`](Self::push_record), for what is left of a source's row.
    #[inline(always)]
    pub(super) fn push_abridged(
        &mut self,
        read: &Row,
        time: Timestamp,
        head: Head,
        record: &[u8],
    ) -> usize {
        let (start, [path, group, values]) = (self.bytes.len() as u32, head.ends);
        match head.bytes.first_chunk::<HEAD_BYTES>() {
            Some(all) if values as usize <= HEAD_BYTES => {
                self.bytes.extend_from_slice(all);
                self.bytes.truncate((start + values) as usize);
            }
            _ => self.bytes.extend_from_slice(&head.bytes[..values as usize]),
        }
        if !record.is_empty() {
            self.bytes.extend_from_slice(record);
        }
        let end = values + record.len() as u32;
        let bounds =
            [start, start + path, start + group, start + values, start + values, start + end];
        self.rows.push(Row {
            time: time.0,
            bounds,
            kind: Kind::Stamped,
            unreadable: false,
            ..*read
        });
        end as usize + size_of::<Row>()
    }

    #[inline]
    pub fn push_signal(&mut self, label: &Label, signal: Signal) {
        let start = self.bytes.len() as u32;
        append(&mut self.bytes, &label.path);
        let mut bounds = [self.bytes.len() as u32; 6];
        bounds[0] = start;
        let (kind, time, position) = match signal {
            Signal::Watermark(watermark) => (Kind::Watermark, watermark.0, 0),
            Signal::Idle => (Kind::Idle, 0, 0),
            Signal::Active => (Kind::Active, 0, 0),
            Signal::End => (Kind::End, 0, 0),
            Signal::Quiet { since, clock } => (Kind::Quiet, clock.0, since.0 as u64),
            Signal::Busy => (Kind::Busy, 0, 0),
        };
        self.rows.push(Row {
            moment: label.moment,
            time,
            position,
            bounds,
            kind,
            unreadable: false,
        });
    }
}
