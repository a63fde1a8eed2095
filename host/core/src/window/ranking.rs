//! The window function that numbers a window's records in some order, and may keep only the first few.

use std::collections::VecDeque;
use std::sync::Arc;

use plimsoll_json::{write_embedded, write_integer};
use serde::{Deserialize, Serialize};

use crate::keyed::as_bytes;
use crate::window::{Arrival, Contents, FailedFiring, Firing, Window, WindowFunction};
use crate::{Failure, Holding, Output, Port, Stored, Timestamp};

#[derive(Clone, Serialize, Deserialize)]
pub struct Ranked {
    /// The record's `values`, which are compared as bytes. Ties stay in the order of the stream.
    #[serde(serialize_with = "as_bytes")]
    order: Arc<[u8]>,
    time: Timestamp,
    #[serde(serialize_with = "as_bytes")]
    bytes: Arc<[u8]>,
}

impl Stored for Vec<Ranked> {}

impl Contents for Vec<Ranked> {
    fn show(&self, holdings: &mut Vec<Holding>) {
        holdings.extend(self.iter().map(|Ranked { time, bytes, .. }| Holding::Record {
            side: None,
            timestamp: Some(*time),
            bytes: bytes.to_vec(),
        }));
    }
}

/// Each result is `{"row", "time", "window_start", "window_end", "rank"}`, with times in milliseconds.
pub struct Ranking {
    limit: usize,
    /// Whether the last to come wins a tie. Only a limit of 1 has this.
    keeps_last: bool,
    backlog: VecDeque<(Window, std::iter::Enumerate<std::vec::IntoIter<Ranked>>)>,
    result: Vec<u8>,
    bytes: usize,
}

impl Ranking {
    pub const ROW: &str = "row";
    pub const TIME: &str = "time";
    pub const RANK: &str = "rank";

    pub fn new(limit: Option<usize>, keeps_last: bool) -> Self {
        Self {
            limit: limit.unwrap_or(usize::MAX),
            keeps_last,
            backlog: VecDeque::new(),
            result: Vec::new(),
            bytes: 0,
        }
    }

    fn settle(&self, records: &mut Vec<Ranked>) -> Vec<Ranked> {
        records.sort_by(|a, b| a.order.cmp(&b.order));
        records.split_off(self.limit.min(records.len()))
    }
}

fn size(records: &[Ranked]) -> usize {
    records.iter().map(|each| size_of::<Ranked>() + each.order.len() + each.bytes.len()).sum()
}

impl WindowFunction for Ranking {
    type Contents = Vec<Ranked>;
    type Prepared = ();

    fn prepare<'a>(
        &mut self,
        _: impl Iterator<Item = &'a Vec<Ranked>>,
        _: &Arrival,
    ) -> Result<(), Failure> {
        Ok(())
    }

    fn create(&mut self) -> Vec<Ranked> {
        Vec::new()
    }

    /// Records are let in until there are twice too many, so that each costs little however large the limit is.
    fn add(&mut self, records: &mut Vec<Ranked>, Arrival { record, time, .. }: &Arrival, (): ()) {
        if self.keeps_last && records.first().is_some_and(|kept| *kept.order >= *record.values) {
            self.bytes -= size(records);
            records.clear();
        }
        let is_beaten = |first: &[Ranked]| {
            first.len() <= 16 && first.iter().all(|kept| *kept.order <= *record.values)
        };
        if records.get(..self.limit).is_some_and(is_beaten) {
            return;
        }
        records.push(Ranked {
            order: record.values.into(),
            time: *time,
            bytes: record.bytes.into(),
        });
        self.bytes += size(&records[records.len() - 1..]);
        if records.len() / 2 >= self.limit {
            self.bytes -= size(&self.settle(records));
        }
    }

    fn merge(&mut self, earlier: &mut Vec<Ranked>, later: Vec<Ranked>) {
        earlier.extend(later);
    }

    fn fire<'a>(
        &mut self,
        firing: &Firing,
        panes: impl Iterator<Item = &'a Vec<Ranked>>,
        _: &mut dyn Output,
    ) {
        let mut records = panes.flatten().cloned().collect();
        self.settle(&mut records);
        self.backlog.push_back((firing.window, records.into_iter().enumerate()));
    }

    fn expire(&mut self, records: Vec<Ranked>, _at: Timestamp) {
        self.bytes -= size(&records);
    }

    fn has_more(&self) -> bool {
        !self.backlog.is_empty()
    }

    fn emit_more(&mut self, out: &mut dyn Output) -> Result<bool, Box<FailedFiring>> {
        let Some((window, records)) = self.backlog.front_mut() else { return Ok(false) };
        let Some((index, record)) = records.next() else {
            self.backlog.pop_front();
            return Ok(true);
        };
        self.result.clear();
        self.result.extend_from_slice(b"{\"row\":");
        write_embedded(&mut self.result, &record.bytes);
        let numbers = [
            ("time", record.time.0),
            ("window_start", window.start.0),
            ("window_end", window.end.0),
            ("rank", index as i64 + 1),
        ];
        for (name, number) in numbers {
            self.result.extend([b",\"", name.as_bytes(), b"\":"].into_iter().flatten());
            write_integer(&mut self.result, number);
        }
        self.result.push(b'}');
        out.emit(Port::MAIN, Some(window.max_timestamp()), None, &self.result);
        Ok(true)
    }

    fn size(records: &Vec<Ranked>) -> usize {
        size(records)
    }

    fn adopt(&mut self, bytes: usize) {
        self.bytes += bytes;
    }

    fn bytes(&self) -> usize {
        self.bytes
    }
}
