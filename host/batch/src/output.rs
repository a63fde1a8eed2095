//! Collects what one step emits on one worker into batches, and labels it.

use std::sync::Arc;

use foldhash::HashMap;
use plimsoll_time::Timestamp;
use plimsoll_time::watermark::Signal;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::batch::{Batch, Element, Row};
use crate::buffers::Binary;
use crate::column::{Cell, Column, Values};
use crate::datum::Datum;
use crate::label::{Label, Moment};
use crate::merged::{Merged, Pick};
use crate::record::Record;
use crate::records::Records;
use crate::row_kind::RowKind;
use crate::schema::{Field, Schema};
use crate::short::same_bytes;

/// A batch is finished at this size, which keeps its offsets within 32 bits.
const FULL_BATCH_BYTES: usize = 1 << 20;

/// One of a step's outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Port(pub usize);

impl Port {
    pub const MAIN: Self = Self(0);
    pub const ERRORS: Self = Self(1);
    pub const LATE: Self = Self(2);
    pub const UNMATCHED_LEFT: Self = Self(3);
    pub const UNMATCHED_RIGHT: Self = Self(4);
    /// Records in a gap between sliding windows. They are counted, and no step can read them.
    pub const BETWEEN_WINDOWS: Self = Self(5);

    /// The side output at this index of a process step's `outputs`.
    pub const fn tagged(index: usize) -> Self {
        Self(6 + index)
    }
}

/// What becomes of a port's records.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum PortUse {
    /// They are only counted.
    #[default]
    Unread,
    /// They are set aside, which needs no signals.
    Kept,
    /// A step or a sink reads them.
    Read,
}

pub struct Output {
    /// The label of what is being handled. What that emits is numbered under it.
    pub cause: Label,
    /// The kind of what is emitted. It is the cause's, until an operator sets another.
    pub row_kind: RowKind,
    /// A digest of all that [`note_window_end`](Self::note_window_end) and [`note_last_row`](Self::note_last_row) have been told.
    pub window_ends: u64,
    emitted: u64,
    /// The line that the cause came from, or 0.
    position: u64,
    ports: Vec<PortBuffer>,
    finished: Vec<(Port, Batch)>,
    bytes: usize,
    /// Beyond this, what is emitted is dropped, and the job must fail.
    most_bytes: usize,
}

/// A batch points into one set of records. So a port has a batch open for each set that its records are from.
#[derive(Default)]
struct PortBuffer {
    usage: PortUse,
    records: u64,
    open: Vec<OpenBatch>,
    by_source: HashMap<usize, usize>,
    /// The index of the one that was used last.
    current: usize,
    /// The length of the last batch, as the next will be much the same.
    usual_length: usize,
    /// The same for the rows of the last batch of new columns.
    usual_rows: usize,
}

struct OpenBatch {
    /// The address of its shared records or of its schema, or 0 for new encoded records.
    source: usize,
    elements: Vec<Element>,
    paths: Binary,
    contents: Contents,
    size: usize,
}

enum Contents {
    /// It has only signals so far.
    Undecided,
    /// With the mean size of those records.
    Shared(Arc<Records>, usize),
    Encoded(Records),
    /// With the number of rows.
    Columns(Arc<Schema>, Vec<Column>, usize),
}

/// Takes one row's cells, in the order of its schema's columns.
pub struct RowWriter<'a> {
    columns: std::iter::Zip<std::slice::IterMut<'a, Column>, std::slice::Iter<'a, Field>>,
    size: usize,
}

impl<'a> RowWriter<'a> {
    /// Adds a row to `columns`, which are those of `schema`.
    #[inline(always)]
    pub fn new(schema: &'a Schema, columns: &'a mut [Column]) -> Self {
        Self { columns: columns.iter_mut().zip(&schema.fields), size: 0 }
    }

    #[inline(always)]
    pub fn push(&mut self, cell: &Cell) {
        if let Some((column, field)) = self.columns.next() {
            match (&mut column.values, cell) {
                (Values::Json(values), Cell::Json(json @ [_, ..])) => values.push(json),
                (Values::Integer(values), Cell::Typed(Datum::Integer(value)))
                | (Values::Time(values), Cell::Typed(Datum::Time(value))) => values.push(*value),
                _ => column.push_cell(cell, &field.ty, field.times),
            }
            self.size += 8 + match cell {
                Cell::Json(json) => json.len(),
                Cell::Typed(datum) => datum.text_bytes(),
            };
        }
    }
}

impl OpenBatch {
    /// The index of this path, which is often that of the element before.
    #[inline(always)]
    fn path(&mut self, path: &[u8]) -> u32 {
        let count = self.paths.len();
        if count > 0 && same_bytes(self.paths.get(count - 1), path) {
            return count as u32 - 1;
        }
        self.paths.push(path);
        self.size += path.len();
        count as u32
    }

    fn finish(self) -> Batch {
        let records = match self.contents {
            Contents::Undecided => Arc::default(),
            Contents::Shared(records, _) => records,
            Contents::Encoded(records) => records.into(),
            Contents::Columns(schema, columns, len) => {
                Records::of_columns(schema, columns.into_iter().map(Arc::new).collect(), len).into()
            }
        };
        Batch { elements: self.elements, paths: self.paths.into(), records, ..Batch::default() }
    }
}

impl PortBuffer {
    #[inline(always)]
    fn open_for(&mut self, source: usize, contents: impl FnOnce() -> Contents) -> &mut OpenBatch {
        if self.open.get(self.current).is_none_or(|open| open.source != source) {
            self.switch_to(source, contents);
        }
        &mut self.open[self.current]
    }

    #[inline(never)]
    fn switch_to(&mut self, source: usize, contents: impl FnOnce() -> Contents) {
        if let Some(&known) = self.by_source.get(&source) {
            return self.current = known;
        }
        if self
            .open
            .get(self.current)
            .is_none_or(|open| !matches!(open.contents, Contents::Undecided))
        {
            self.begin_batch();
        }
        let open = &mut self.open[self.current];
        (open.source, open.contents) = (source, contents());
        self.by_source.insert(source, self.current);
    }

    fn begin_batch(&mut self) {
        self.current = self.open.len();
        // Only the first: where there are several, the others are likely to be short.
        let length = std::mem::take(&mut self.usual_length);
        self.open.push(OpenBatch {
            source: usize::MAX,
            elements: Vec::with_capacity(length + length / 8),
            paths: Binary::default(),
            contents: Contents::Undecided,
            size: 0,
        });
    }

    fn finish(&mut self, port: Port, finished: &mut Vec<(Port, Batch)>) {
        self.by_source.clear();
        for mut open in self.open.drain(..) {
            // With thousands of partitions, as many short batches can be waiting.
            if open.elements.len() < open.elements.capacity() / 4 {
                open.elements.shrink_to_fit();
            }
            self.usual_length = self.usual_length.max(open.elements.len());
            if let Contents::Columns(_, _, rows) = open.contents {
                self.usual_rows = rows;
            }
            finished.push((port, open.finish()));
        }
    }
}

#[inline(always)]
fn shared(records: &Arc<Records>) -> (usize, impl FnOnce() -> Contents) {
    let contents = || Contents::Shared(records.clone(), records.size() / records.len().max(1));
    (Arc::as_ptr(records).addr(), contents)
}

impl Output {
    pub fn new(ports: impl IntoIterator<Item = PortUse>, most_bytes: usize) -> Self {
        let ports = ports.into_iter().map(|usage| PortBuffer { usage, ..PortBuffer::default() });
        Self {
            cause: Label::at(Moment::FIRST),
            row_kind: RowKind::Insert,
            window_ends: 0,
            emitted: 0,
            position: 0,
            ports: ports.collect(),
            finished: Vec::new(),
            bytes: 0,
            most_bytes,
        }
    }

    /// Call this after setting `cause`.
    #[inline]
    pub fn begin(&mut self) {
        (self.emitted, self.position, self.row_kind) = (0, 0, RowKind::Insert);
    }

    /// Makes an element of the step's input the cause.
    #[inline(always)]
    pub fn begin_with(&mut self, merged: &Merged, pick: Pick) {
        merged.copy_label(pick, &mut self.cause);
        let element = merged.element(pick);
        self.row_kind = element.row_kind;
        (self.emitted, self.position) =
            (0, if element.is_signal() { 0 } else { element.position() });
    }

    /// Notes that a session or a pattern's match ends at `time`. Such boundaries depend on the records, so a promotion
    /// compares them between the two versions of the job.
    #[inline]
    pub fn note_window_end(&mut self, key: &[u8], time: Timestamp) {
        self.window_ends = self.window_ends.wrapping_add(xxh3_64_with_seed(key, time.0 as u64));
    }

    /// The same for a window that ends with `row`, such as a count window. `row` must be the cause.
    /// It is identified by the timer or the input record that has made it.
    pub fn note_last_row(&mut self, row: Row) {
        let (time, moment) = (row.timestamp(), self.cause.moment);
        let origin = match self.cause.timer_key(time).zip(time) {
            Some((key, time)) => xxh3_64_with_seed(key, time.0 as u64),
            None => moment.position ^ u64::from(moment.partition()) << 40,
        };
        self.window_ends = self.window_ends.wrapping_add(xxh3_64_with_seed(row.key(), origin));
    }

    /// Says which line the next records come from. 0 is none.
    #[inline]
    pub fn attribute_to(&mut self, position: u64) {
        self.position = position;
    }

    /// All that has been emitted comes before this label, and nothing that is still to come does.
    pub fn next_label(&self) -> Label {
        self.cause.clone().with_number(self.emitted)
    }

    /// How much has been emitted since the last [`begin`](Self::begin).
    #[inline]
    pub fn emitted(&self) -> u64 {
        self.emitted
    }

    /// Adds the element that `make` gives, with the size of what it points to, under the cause's next label.
    #[inline(always)]
    fn push(
        &mut self,
        port: Port,
        (source, contents): (usize, impl FnOnce() -> Contents),
        make: impl FnOnce(&mut Contents, Moment, u64) -> (Element, usize),
    ) {
        let (buffer, number) = (&mut self.ports[port.0], self.emitted);
        (buffer.records, self.emitted) = (buffer.records + 1, number + 1);
        if buffer.usage == PortUse::Unread || self.bytes > self.most_bytes {
            return;
        }
        let (open, cause_length) = (buffer.open_for(source, contents), self.cause.path.len());
        let size_before = open.size;
        self.cause.push_number(number);
        let path = open.path(&self.cause.path);
        self.cause.path.truncate(cause_length);
        let (mut element, size) = make(&mut open.contents, self.cause.moment, self.position);
        (element.path, element.row_kind) = (path, self.row_kind);
        open.elements.push(element);
        open.size += size + size_of::<Element>();
        self.bytes += open.size - size_before;
        if open.size >= FULL_BATCH_BYTES {
            buffer.finish(port, &mut self.finished);
        }
    }

    /// Emits a copy of the record's bytes, with its timestamp, its key and its headers.
    #[inline]
    pub fn emit(&mut self, port: Port, record: &Record) {
        let &Record { bytes, key, headers, timestamp, .. } = record;
        self.push(port, (0, || Contents::Encoded(Records::default())), |contents, moment, line| {
            let index = match contents {
                Contents::Encoded(records) => records.push(bytes, key, headers),
                _ => 0,
            };
            let size = bytes.len() + key.map_or(0, <[u8]>::len) + headers.len();
            (Element::of_record(moment, line, timestamp, index), size)
        });
    }

    /// Emits record `index` of `records`, without copying it.
    #[inline(always)]
    pub fn emit_shared(
        &mut self,
        port: Port,
        (records, index): (&Arc<Records>, u32),
        timestamp: Option<Timestamp>,
        has_headers: bool,
    ) {
        self.push(port, shared(records), |contents, moment, line| {
            let mut element = Element::of_record(moment, line, timestamp, index);
            element.has_headers = has_headers;
            (element, if let Contents::Shared(_, size) = contents { *size } else { 0 })
        });
    }

    /// Emits a new record of `schema`, whose cells `write` gives.
    #[inline(always)]
    pub fn emit_row(
        &mut self,
        port: Port,
        timestamp: Option<Timestamp>,
        schema: &Arc<Schema>,
        write: impl FnOnce(&mut RowWriter),
    ) {
        let empty =
            || Contents::Columns(schema.clone(), vec![Column::default(); schema.columns()], 0);
        let usual_rows = self.ports[port.0].usual_rows;
        self.push(port, (Arc::as_ptr(schema).addr(), empty), |contents, moment, line| {
            let (mut index, mut size) = (0, 0);
            if let Contents::Columns(_, columns, len) = contents {
                let mut writer = RowWriter::new(schema, columns);
                write(&mut writer);
                (index, size, *len) = (*len as u32, writer.size, *len + 1);
                if index == 0 {
                    let rows = (usual_rows + usual_rows / 8).min(FULL_BATCH_BYTES / size.max(1));
                    columns.iter_mut().for_each(|column| column.reserve(rows));
                }
            }
            (Element::of_record(moment, line, timestamp, index), size)
        });
    }

    /// Emits records of one batch on the main port with new timestamps, each as its own first result. All must
    /// have the path of `cause`. The last of them is the cause afterwards.
    pub fn emit_stamped(&mut self, batch: &Batch, records: &[Element], times: &[i64]) {
        let Some(last) = records.last() else { return };
        (self.cause.moment, self.emitted, self.position) = (last.moment, 1, last.position());
        let buffer = &mut self.ports[Port::MAIN.0];
        buffer.records += records.len() as u64;
        if buffer.usage == PortUse::Unread || self.bytes > self.most_bytes {
            return;
        }
        let (source, contents) = shared(&batch.records);
        let open = buffer.open_for(source, contents);
        self.cause.push_number(0);
        let path = open.path(&self.cause.path);
        self.cause.path.pop();
        open.elements.extend(records.iter().zip(times).map(|(element, &time)| {
            let mut element = element.stamped(Timestamp(time));
            element.path = path;
            element
        }));
        let each = if let Contents::Shared(_, size) = open.contents { size } else { 0 };
        let size = records.len() * (each + size_of::<Element>());
        (open.size, self.bytes) = (open.size + size, self.bytes + size);
    }

    /// Sends a record on unchanged.
    #[inline(always)]
    pub fn forward(&mut self, port: Port, row: Row) {
        self.emit_shared(port, (&row.batch.records, row.element.record), row.timestamp(), false);
    }

    /// Emits a signal on every port that is read.
    pub fn signal(&mut self, signal: Signal) {
        let cause_length = self.cause.path.len();
        for port in 0..self.ports.len() {
            if self.ports[port].usage == PortUse::Read {
                self.cause.push_number(self.emitted);
                self.emitted += 1;
                self.send_signal(Port(port), signal);
                self.cause.path.truncate(cause_length);
            }
        }
    }

    /// Sends a signal on one port, under the cause's own label.
    #[inline]
    pub fn send_signal(&mut self, port: Port, signal: Signal) {
        let buffer = &mut self.ports[port.0];
        if buffer.open.is_empty() {
            buffer.begin_batch();
        }
        let open = &mut buffer.open[buffer.current];
        let mut element = Element::of_signal(self.cause.moment, signal);
        element.path = open.path(&self.cause.path);
        open.elements.push(element);
        self.bytes += size_of::<Element>() + self.cause.path.len();
    }

    /// How much has been emitted since the last [`take`](Self::take).
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn most_bytes(&self) -> usize {
        self.most_bytes
    }

    /// Whether records have been dropped since the last [`take`](Self::take).
    pub fn has_overflowed(&self) -> bool {
        self.bytes > self.most_bytes
    }

    pub fn take(&mut self) -> Vec<(Port, Batch)> {
        for (port, buffer) in self.ports.iter_mut().enumerate() {
            buffer.finish(Port(port), &mut self.finished);
        }
        self.bytes = 0;
        std::mem::take(&mut self.finished)
    }

    /// Whether the port's records are more than counted.
    #[inline]
    pub fn is_used(&self, port: Port) -> bool {
        self.ports[port.0].usage != PortUse::Unread
    }

    pub fn ports(&self) -> usize {
        self.ports.len()
    }

    /// How many records have been emitted on the port.
    #[inline]
    pub fn count(&self, port: Port) -> u64 {
        self.ports[port.0].records
    }

    /// Counts records that a source has put in a batch itself.
    pub fn add_to_count(&mut self, port: Port, records: usize) {
        self.ports[port.0].records += records as u64;
    }

    pub fn forget_counts(&mut self) {
        self.ports.iter_mut().for_each(|buffer| buffer.records = 0);
    }
}
