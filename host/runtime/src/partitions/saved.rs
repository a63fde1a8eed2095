//! A partition's block in a checkpoint. These types are part of the format.

use std::ops::RangeInclusive;

use plimsoll_batch::{Batch, LocalMoment, Moment, Record, Row, RowKind, Side, as_bytes};
use plimsoll_connectors::input::{Chunk, Entry};
use plimsoll_operators::process::KeyState;
use plimsoll_operators::window::Versioned;
use plimsoll_time::watermark::leap::Leaps;
use plimsoll_time::watermark::{AheadGuard, Progress, Signal};
use plimsoll_time::{StreamOrder, Timestamp, Watermark};
use serde::{Deserialize, Serialize};

use crate::partitions::work::{BatchBuilder, Ticking, Unread, Work, WorkUnit};

#[derive(Serialize, Deserialize)]
pub(super) struct SavedPartition<'a> {
    /// These two are from before the units.
    pub last: LocalMoment,
    pub steps: Vec<(String, SavedStep)>,
    #[serde(borrow)]
    pub units: Vec<SavedUnit<'a>>,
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
    pub released: LocalMoment,
}

/// A record that `max_ahead` has not judged yet.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Held {
    pub bytes: Vec<u8>,
    pub key: Option<Vec<u8>>,
    pub headers: Vec<u8>,
    /// 0 for none.
    pub position: u64,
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
pub(super) struct SavedUnit<'a> {
    #[serde(borrow)]
    work: SavedWork<'a>,
    now: Timestamp,
    last: LocalMoment,
}

#[derive(Serialize, Deserialize)]
enum SavedWork<'a> {
    /// In a replay, the clock moves to the unit's `now` after them.
    Rows(#[serde(borrow)] Vec<(LocalMoment, SavedRow<'a>)>),
    End(LocalMoment),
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
    /// The kind of the record before it, which is otherwise an insert.
    Kind(RowKind),
}

impl<'a> SavedPartition<'a> {
    /// Those that the source could read.
    fn records(&mut self) -> impl Iterator<Item = &mut SavedLine<'a>> {
        let rows = self.units.iter_mut().flat_map(|unit| match &mut unit.work {
            SavedWork::Rows(rows) => &mut rows[..],
            SavedWork::End(_) | SavedWork::Ticks => &mut [],
        });
        rows.filter_map(|(_, row)| match row {
            SavedRow::Record { line, .. } if line.fault.is_none() => Some(line),
            _ => None,
        })
    }

    /// From the first of its units' records to the last.
    pub fn lines(&mut self) -> Option<RangeInclusive<u64>> {
        let lines: Vec<_> = self.records().map(|record| record.line).collect();
        Some(*lines.iter().min()?..=*lines.iter().max()?)
    }

    /// Takes the records from a chunk that has the same lines. Those that came as columns are saved with no bytes.
    pub fn replace_records(&mut self, chunk: &'a Chunk) {
        for record in self.records() {
            if let Ok(index) = chunk.entries.binary_search_by_key(&record.line, |entry| entry.line)
            {
                *record = SavedLine::of(&chunk.entries[index], &chunk.bytes);
            }
        }
    }
}

/// A partition's block, with the state of the steps from another block of that partition at the same cut.
pub(crate) fn with_steps_of(own: &[u8], other: &[u8]) -> Option<Vec<u8>> {
    let [own, other] = [own, other].map(|block| postcard::from_bytes::<SavedPartition>(block).ok());
    postcard::to_stdvec(&SavedPartition { input: own?.input, ..other? }).ok()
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

impl<'a> SavedUnit<'a> {
    pub fn of(WorkUnit { work, now, last, .. }: &'a WorkUnit) -> Self {
        let work = match work {
            Work::Rows(batch, unread) => SavedWork::Rows(saved_rows(batch, unread)),
            Work::End(moment) => SavedWork::End(moment.local()),
            Work::Nothing => SavedWork::Ticks,
        };
        Self { work, now: *now, last: last.local() }
    }

    /// With only the rows that are `wanted`. `None` if it is no rows, and not wanted itself.
    pub fn unit(
        &self,
        partition: u32,
        is_replay: bool,
        wanted: impl Fn(LocalMoment) -> bool,
    ) -> Option<WorkUnit> {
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
        Some(WorkUnit { work, ticking, now, last })
    }
}

fn saved_rows<'a>(batch: &'a Batch, unread: &'a [Unread]) -> Vec<(LocalMoment, SavedRow<'a>)> {
    let read = batch.elements.iter().filter_map(|element| {
        let saved = match element.signal() {
            None => {
                let Record { bytes, timestamp, key, headers, origin, .. } =
                    Row { batch, element, side: Side::Left }.record();
                let line = SavedLine { line: origin?.position, bytes, fault: None };
                SavedRow::Record { line, timestamp, key, headers }
            }
            Some(Signal::Watermark(watermark)) => SavedRow::Watermark(watermark),
            // A source gives no others.
            Some(_) => return None,
        };
        let kind =
            (element.row_kind != RowKind::Insert).then_some(SavedRow::Kind(element.row_kind));
        Some([saved].into_iter().chain(kind).map(|saved| (element.moment.local(), saved)))
    });
    let unread = unread.iter().map(|Unread { moment, line, bytes, cause }| {
        let line = SavedLine { line: *line, bytes, fault: Some(cause) };
        (moment.local(), SavedRow::Record { line, timestamp: None, key: None, headers: &[] })
    });
    read.flatten().chain(unread).collect()
}

fn restored_rows<'a>(
    rows: impl Iterator<Item = &'a (LocalMoment, SavedRow<'a>)>,
    partition: u32,
) -> Work {
    let (mut batch, mut unread) = (BatchBuilder::default(), Vec::new());
    for (place, row) in rows {
        let moment = Moment::at(*place, partition);
        match *row {
            SavedRow::Watermark(watermark) => batch.signal(moment, Signal::Watermark(watermark)),
            SavedRow::Kind(kind) => batch.set_kind(kind),
            SavedRow::Record { line: SavedLine { line, bytes, fault: Some(cause) }, .. } => {
                unread.push(Unread { moment, line, bytes: bytes.into(), cause: cause.into() })
            }
            SavedRow::Record { line: SavedLine { line, bytes, .. }, timestamp, key, headers } => {
                batch.record(
                    moment,
                    line,
                    &Record { bytes, timestamp, key, headers, ..Record::default() },
                )
            }
        }
    }
    Work::Rows(batch.finish(), unread)
}
