//! A partition with `arrival`: a recording, whose records say what time it is.

use std::collections::VecDeque;

use jiff::tz::TimeZone;
use plimsoll_batch::{Moment, Phase};
use plimsoll_connectors::input::{Chunk, Entry};
use plimsoll_json::{FieldId, Scanner};
use plimsoll_time::{TimeReader, Timestamp};

use crate::partitions::saved::{SavedInput, SavedLine};

/// What a worker knows of all recordings.
pub(super) struct Replay {
    /// It starts at the earliest arrival, which is known once each has been looked at.
    pub clock: Timestamp,
    /// The latest arrival that any worker is known to have read.
    pub horizon: Timestamp,
    pub all_read: bool,
}

impl Replay {
    pub fn new(clock: Option<Timestamp>) -> Self {
        Self { clock: clock.unwrap_or(Timestamp::MIN), horizon: Timestamp::MIN, all_read: false }
    }

    pub fn has_started(&self) -> bool {
        self.clock > Timestamp::MIN
    }

    /// Where the recordings would end if there were no more records.
    pub fn end(&self) -> Moment {
        Moment::new(self.horizon.0, Phase::End, 0, 0)
    }
}

/// The records that have been read and whose time has not come.
pub(super) struct Recording {
    field: (String, FieldId),
    scanner: Scanner,
    reader: TimeReader,
    /// The latest arrival so far. A record with no good arrival of its own gets this one.
    pub latest: Timestamp,
    bytes: Vec<u8>,
    waiting: VecDeque<(Timestamp, Entry)>,
}

impl Recording {
    pub fn new(field: &str) -> Self {
        let mut scanner = Scanner::default();
        Self {
            field: (field.into(), scanner.want(field)),
            scanner,
            reader: TimeReader::Usual(TimeZone::UTC),
            latest: Timestamp::MIN,
            bytes: Vec::new(),
            waiting: VecDeque::new(),
        }
    }

    /// The arrival and line of the next record.
    pub fn next(&self) -> Option<(Timestamp, u64)> {
        self.waiting.front().map(|(arrival, entry)| (*arrival, entry.line))
    }

    /// Call this only when no record is waiting.
    pub fn load(&mut self, Chunk { bytes, entries, .. }: Chunk) {
        for mut entry in entries {
            if entry.fault.is_none() {
                entry.fault = self.read_arrival(&bytes[entry.place.clone()]).err();
            }
            self.waiting.push_back((self.latest, entry));
        }
        self.bytes = bytes;
    }

    pub fn save(&self) -> SavedInput<'_> {
        let waiting = self
            .waiting
            .iter()
            .map(|(arrival, entry)| (*arrival, SavedLine::of(entry, &self.bytes)));
        SavedInput::Recording(self.latest, waiting.collect())
    }

    pub fn restore(&mut self, latest: Timestamp, waiting: &[(Timestamp, SavedLine)]) {
        let mut chunk = Chunk::default();
        waiting.iter().for_each(|(_, line)| line.append_to(&mut chunk));
        self.waiting = waiting.iter().map(|(arrival, _)| *arrival).zip(chunk.entries).collect();
        (self.latest, self.bytes) = (latest, chunk.bytes);
    }

    fn read_arrival(&mut self, record: &[u8]) -> Result<(), String> {
        let (name, field) = &self.field;
        self.scanner.scan(record).map_err(|error| format!("the record is {error}"))?;
        let arrival = self.reader.read(name, self.scanner.get(record, *field))?;
        if arrival < self.latest {
            return Err(format!(
                "it arrived at {arrival}, before an earlier line at {}; sort the recording by `{name}`",
                self.latest
            ));
        }
        self.latest = arrival;
        Ok(())
    }

    /// Removes the records that have arrived by `time`, and returns them with their arrivals.
    pub fn take(&mut self, time: Timestamp) -> (Chunk, Vec<i64>) {
        let count = self.waiting.partition_point(|(arrival, _)| *arrival <= time);
        let (arrivals, mut entries): (Vec<_>, Vec<_>) =
            self.waiting.drain(..count).map(|(arrival, entry)| (arrival.0, entry)).unzip();
        let start = entries.first().map_or(0, |entry| entry.place.start);
        let end = entries.last().map_or(0, |entry| entry.place.end);
        if start == 0 && self.waiting.is_empty() {
            return (
                Chunk { bytes: std::mem::take(&mut self.bytes), entries, ..Chunk::default() },
                arrivals,
            );
        }
        entries
            .iter_mut()
            .for_each(|entry| entry.place = entry.place.start - start..entry.place.end - start);
        (Chunk { bytes: self.bytes[start..end].to_vec(), entries, ..Chunk::default() }, arrivals)
    }
}
