//! A partition's block in a checkpoint. These types are part of the format.

use std::sync::Arc;

use plimsoll_connectors::input::{Chunk, Entry};
use plimsoll_core::process::KeyState;
use plimsoll_core::watermark::leap::Leaps;
use plimsoll_core::watermark::{AheadGuard, Progress, Signal};
use plimsoll_core::window::Versioned;
use plimsoll_core::{Record, Side, StreamOrder, Timestamp, Watermark, as_bytes};
use serde::{Deserialize, Serialize};

use crate::checkpoint::Place;
use crate::partitions::time_state::Held;
use crate::partitions::timestamps::Ticking;
use crate::partitions::work::{Turn, Unread, Work};
use crate::stream::{Batch, Content, Label, Moment};

#[derive(Serialize, Deserialize)]
pub(super) struct SavedPartition<'a> {
    /// These two are from before the turns.
    pub last: Place,
    pub steps: Vec<(String, SavedStep)>,
    #[serde(borrow)]
    pub turns: Vec<SavedTurn<'a>>,
    /// This is from after them.
    pub input: SavedInput<'a>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum SavedStep {
    Map(Watermark),
    /// Only version 1 has this.
    TimestampsV1(Box<SavedTime>),
    Timestamps(Box<SavedTime>, SavedHistory),
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct SavedHistory {
    pub leaps: Leaps,
    pub order: StreamOrder,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedTime {
    pub progress: Progress,
    pub guest_state: KeyState,
    pub guard: Option<AheadGuard<Held>>,
    pub released: Place,
}

#[derive(Serialize, Deserialize)]
pub(super) enum SavedInput<'a> {
    /// The manifest has its position.
    Reader,
    /// The latest arrival, and the records that have been read and whose time has not come.
    Recording(Timestamp, #[serde(borrow)] Vec<(Timestamp, SavedLine<'a>)>),
    Guest {
        position: Option<Versioned>,
        watermark: Watermark,
        has_ended: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedLine<'a> {
    line: u64,
    #[serde(serialize_with = "as_bytes")]
    bytes: &'a [u8],
    fault: Option<&'a str>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedTurn<'a> {
    #[serde(borrow)]
    work: SavedWork<'a>,
    now: Timestamp,
    last: Place,
}

#[derive(Serialize, Deserialize)]
enum SavedWork<'a> {
    /// In a replay, the clock moves to the turn's `now` after them.
    Rows(#[serde(borrow)] Vec<(Place, SavedRow<'a>)>),
    End(Place),
    Ticks,
}

#[derive(Serialize, Deserialize)]
enum SavedRow<'a> {
    Record {
        line: SavedLine<'a>,
        timestamp: Option<Timestamp>,
        key: Option<&'a [u8]>,
        headers: &'a [u8],
    },
    Watermark(Watermark),
}

impl<'a> SavedLine<'a> {
    pub fn of(entry: &'a Entry, bytes: &'a [u8]) -> Self {
        Self { line: entry.line, bytes: &bytes[entry.place.clone()], fault: entry.fault.as_deref() }
    }

    pub fn append_to(&self, chunk: &mut Chunk) {
        let place = chunk.bytes.len()..chunk.bytes.len() + self.bytes.len();
        chunk.bytes.extend_from_slice(self.bytes);
        chunk.entries.push(Entry { line: self.line, place, fault: self.fault.map(String::from) });
    }
}

impl<'a> SavedTurn<'a> {
    pub fn of(Turn { work, now, last, .. }: &'a Turn) -> Self {
        let work = match work {
            Work::Rows(batch, unread) => SavedWork::Rows(saved_rows(batch, unread)),
            Work::End(moment) => SavedWork::End(moment.place()),
            Work::Nothing => SavedWork::Ticks,
        };
        Self { work, now: *now, last: last.place() }
    }

    /// With only the rows that are `wanted`. `None` if it is no rows, and not wanted itself.
    pub fn turn(
        &self,
        partition: u32,
        is_replay: bool,
        wanted: impl Fn(Place) -> bool,
    ) -> Option<Turn> {
        let (now, last) = (self.now, Moment::at(self.last, partition));
        let mut ticking = if is_replay { Ticking::Replay { until: now } } else { Ticking::No };
        let work = match &self.work {
            SavedWork::Rows(rows) => {
                restored_rows(rows.iter().filter(|(place, _)| wanted(*place)), partition)
            }
            _ if !wanted(self.last) => return None,
            SavedWork::End(place) => {
                ticking = Ticking::No;
                Work::End(Moment::at(*place, partition))
            }
            SavedWork::Ticks => {
                if !is_replay {
                    // Its silence is not taken up again, as records may have come since.
                    ticking = Ticking::Wall { moment: last, is_quiet: false };
                }
                Work::Nothing
            }
        };
        Some(Turn { work, ticking, now, last })
    }
}

fn saved_rows<'a>(batch: &'a Batch, unread: &'a [Unread]) -> Vec<(Place, SavedRow<'a>)> {
    let read = batch.rows.iter().filter_map(|row| {
        let saved = match batch.content(row, Side::Left) {
            Content::Record(Record { bytes, timestamp, key, values, origin, .. }) => {
                let line = SavedLine { line: origin?.position, bytes, fault: None };
                SavedRow::Record { line, timestamp, key, headers: values }
            }
            Content::Signal(Signal::Watermark(watermark)) => SavedRow::Watermark(watermark),
            // A source gives no others.
            _ => return None,
        };
        Some((row.moment.place(), saved))
    });
    let unread = unread.iter().map(|Unread { moment, line, bytes, cause }| {
        let line = SavedLine { line: *line, bytes, fault: Some(cause) };
        (moment.place(), SavedRow::Record { line, timestamp: None, key: None, headers: &[] })
    });
    read.chain(unread).collect()
}

fn restored_rows<'a>(
    rows: impl Iterator<Item = &'a (Place, SavedRow<'a>)>,
    partition: u32,
) -> Work {
    let (mut batch, mut unread) = (Batch::default(), Vec::new());
    for (place, row) in rows {
        let moment = Moment::at(*place, partition);
        match *row {
            SavedRow::Watermark(watermark) => {
                batch.push_signal(&Label::at(moment), Signal::Watermark(watermark))
            }
            SavedRow::Record { line: SavedLine { line, bytes, fault: Some(cause) }, .. } => {
                unread.push(Unread { moment, line, bytes: bytes.into(), cause: cause.into() })
            }
            SavedRow::Record { line: SavedLine { line, bytes, .. }, timestamp, key, headers } => {
                let origin = moment.origin(line);
                let record =
                    Record { bytes, timestamp, key, values: headers, origin, ..Record::default() };
                batch.push_record(&Label::at(moment), &record, false);
            }
        }
    }
    Work::Rows(Arc::new(batch), unread)
}
