//! A step's outputs on one worker: labels what the step emits, and sends it along each edge.

use plimsoll_connectors::input::Chunk;
use plimsoll_core::watermark::Signal;
use plimsoll_core::{Output, Port, Record, Timestamp};
use plimsoll_json::Scanner;
use plimsoll_plan::Kind;

use crate::StepCounts;
use crate::context::Context;
use crate::log::StepLog;
use crate::stream::digest::Brief;
use crate::stream::edge::{Edge, FULL_BATCH_BYTES, Packing};
use crate::stream::projection::Projection;
use crate::stream::{Batch, Digest, Label, Moment, Packed, Row};

pub(crate) struct Outlets {
    /// The label of what is being handled. What it emits is numbered under this.
    pub cause: Label,
    emitted: u64,
    /// The line that the cause came from, or 0.
    position: u64,
    /// Whether records go on whole, even to a step that needs only a part. One that may be late can then be shown.
    pub sends_whole: bool,
    ports: Vec<Outlet>,
    packing: Packing,
    context: Context,
    step: usize,
}

#[derive(Default)]
struct Outlet {
    /// Finds the fields of all readers in one pass.
    scanner: Scanner,
    is_scanned: bool,
    /// Whether a step or a sink reads it.
    is_read: bool,
    edges: Vec<Edge>,
    records: u64,
}

impl Outlets {
    pub fn new(context: &Context, step: usize) -> Self {
        let plan = context.plan();
        let tags = match &plan.steps[step].kind {
            Kind::Process(process) => process.guest.role.outputs().len(),
            _ => 0,
        };
        let mut ports: Vec<_> =
            std::iter::repeat_with(Outlet::default).take(Port::tagged(tags).0).collect();
        for &reader in
            context.wiring().readers(step).iter().filter(|reader| !reader.shares_chunks(plan))
        {
            let outlet = &mut ports[reader.reads.port.0];
            let edge = Edge::new(context, step, reader, &mut outlet.scanner);
            outlet.is_scanned |= edge.projection.as_ref().is_some_and(Projection::reads_fields);
            outlet.is_read |= !reader.is_keeping(plan);
            outlet.edges.push(edge);
        }
        let cause = Label::at(Moment::FIRST);
        Self {
            cause,
            emitted: 0,
            position: 0,
            sends_whole: false,
            ports,
            packing: Packing::default(),
            context: context.clone(),
            step,
        }
    }

    pub fn step(&self) -> (&Context, usize) {
        (&self.context, self.step)
    }

    pub fn step_log(&self) -> &StepLog {
        self.context.log(self.step)
    }

    /// Call this after setting `cause`.
    #[inline]
    pub fn begin(&mut self) {
        (self.emitted, self.position) = (0, 0);
    }

    /// Says which record the next outputs come from.
    #[inline]
    pub fn attribute_to(&mut self, record: &Record) {
        self.position = record.origin.map_or(0, |origin| origin.position);
    }

    /// All that has been emitted comes before this label, and nothing that is still to come does.
    pub fn next_label(&self) -> Label {
        self.cause.clone().with_number(self.emitted)
    }

    /// The main output's scanner, for a step that reads fields of the records that it passes on.
    #[inline]
    pub fn main_scanner(&mut self) -> &mut Scanner {
        &mut self.ports[Port::MAIN.0].scanner
    }

    /// Emits a record. With `is_scanned`, the port's scanner has just read it without fault.
    #[inline(always)]
    pub fn emit_record(&mut self, port: Port, record: &Record, is_scanned: bool) {
        let cause_length = self.cause.path.len();
        self.cause.push_number(self.emitted);
        self.emitted += 1;
        self.send(port, record, is_scanned);
        self.cause.path.truncate(cause_length);
    }

    /// Sends a record under the cause's own label.
    #[inline(always)]
    pub fn send(&mut self, port: Port, record: &Record, is_scanned: bool) {
        let outlet = &mut self.ports[port.0];
        outlet.records += 1;
        let scan = if outlet.is_scanned && !is_scanned {
            outlet.scanner.scan(record.bytes)
        } else {
            Ok(())
        };
        for edge in &mut outlet.edges {
            edge.send(
                &self.cause,
                record,
                (&outlet.scanner, scan),
                self.sends_whole,
                &mut self.packing,
                &self.context,
            );
        }
    }

    /// `None` unless the main output has one reader, which has a key or a filter. The rest is as for [`Digest::of`].
    #[inline(always)]
    pub fn digest(
        &mut self,
        chunk: &Chunk,
        path: &[u8],
        stamp: impl FnMut(&[u8], &Scanner) -> Option<Option<Timestamp>>,
    ) -> Option<Digest> {
        let Outlet { scanner, edges, .. } = &mut self.ports[Port::MAIN.0];
        let is_bare = chunk.envelopes.is_empty();
        match &mut edges[..] {
            [Edge { projection: Some(projection), open, sends_whole, .. }]
                if is_bare || projection.ignores_envelopes() =>
            {
                let means = (scanner, open.len(), projection.needs_bytes() || *sends_whole);
                Some(Digest::of(
                    chunk,
                    path,
                    means,
                    stamp,
                    #[inline(always)]
                    |bytes, time, scanner, out| projection.abridge(bytes, time, scanner, out),
                ))
            }
            [Edge { sieve: Some(sieve), open, .. }] if is_bare && sieve.pays() => Some(Digest::of(
                chunk,
                path,
                (scanner, open.len(), true),
                stamp,
                |bytes, time, scanner, _| sieve.sift(bytes, time, scanner),
            )),
            _ => None,
        }
    }

    /// Sends a usual record of a chunk that these outlets have digested, or the same step's on another worker.
    #[inline(always)]
    pub fn send_brief(
        &mut self,
        digest: &Digest,
        brief: &Brief,
        (chunk, row): (&Batch, &Row),
        time: Timestamp,
    ) {
        let outlet = &mut self.ports[Port::MAIN.0];
        let (edge, worker) = (&mut outlet.edges[0], brief.worker as usize);
        outlet.records += 1;
        let Some(open) = edge.open.get_mut(worker) else {
            edge.sieve.iter_mut().for_each(|sieve| sieve.left_out += 1);
            return;
        };
        let record = if digest.needs_bytes { chunk.record(row) } else { &[] };
        self.packing.bytes += open.push_abridged(row, time, digest.head(brief), record);
        if open.size() >= FULL_BATCH_BYTES {
            edge.seal_full(worker, &mut self.packing, &self.context);
        }
    }

    /// As [`begin`](Self::begin), for a cause whose first output was sent as a brief.
    pub fn begin_after_brief(&mut self, moment: Moment, path: &[u8]) {
        self.cause.moment = moment;
        path.clone_into(&mut self.cause.path);
        (self.emitted, self.position) = (1, 0);
    }

    /// Since the last call of [`begin`](Self::begin).
    #[inline]
    pub fn emitted(&self) -> u64 {
        self.emitted
    }

    #[inline]
    pub fn late(&self) -> u64 {
        self.ports[Port::LATE.0].records
    }

    pub fn is_read(&self, port: Port) -> bool {
        self.ports[port.0].is_read
    }

    /// Counts records that took another way.
    pub fn count(&mut self, port: Port, records: usize) {
        self.ports[port.0].records += records as u64;
    }

    /// Emits a signal on every output.
    pub fn signal(&mut self, signal: Signal) {
        let cause_length = self.cause.path.len();
        for port in (0..self.ports.len()).map(Port) {
            if self.is_read(port) {
                self.cause.push_number(self.emitted);
                self.emitted += 1;
                self.send_signal(port, signal);
                self.cause.path.truncate(cause_length);
            }
        }
    }

    /// Sends a signal on one output, under the cause's own label.
    pub fn send_signal(&mut self, port: Port, signal: Signal) {
        for edge in &mut self.ports[port.0].edges {
            for batch in &mut edge.open[edge.signal_workers.clone()] {
                let size_before = batch.size();
                batch.push_signal(&self.cause, signal);
                self.packing.bytes += batch.size() - size_before;
            }
        }
    }

    /// How much has been packed since the last [`take`](Self::take).
    #[inline]
    pub fn bytes(&self) -> usize {
        self.packing.bytes
    }

    pub fn take(&mut self) -> Vec<Packed> {
        for edge in self.ports.iter_mut().flat_map(|outlet| &mut outlet.edges) {
            (0..edge.open.len()).for_each(|worker| edge.seal(worker, &mut self.packing));
        }
        std::mem::take(&mut self.packing).sealed
    }

    pub fn forget_counts(&mut self) {
        for outlet in &mut self.ports {
            outlet.records = 0;
            let sieves = outlet.edges.iter_mut().flat_map(|edge| &mut edge.sieve);
            sieves.for_each(|sieve| sieve.left_out = 0);
        }
    }

    /// Each step with a sieve, and how many of its records that has taken.
    pub fn sifted(&self) -> impl Iterator<Item = (usize, u64)> {
        let edges = self.ports[Port::MAIN.0].edges.iter();
        edges.filter_map(|edge| Some((edge.reader.node, edge.sieve.as_ref()?.left_out)))
    }

    /// `taken` is how many records came in.
    pub fn counts(&self, taken: u64) -> StepCounts {
        let count = |port: Port| self.ports[port.0].records;
        let tagged = self.ports[Port::tagged(0).0..].iter().map(|outlet| outlet.records);
        StepCounts {
            taken,
            emitted: count(Port::MAIN) + tagged.sum::<u64>(),
            late: count(Port::LATE),
            bad: count(Port::ERRORS),
            unmatched: count(Port::UNMATCHED_LEFT) + count(Port::UNMATCHED_RIGHT),
            between_windows: count(Port::BETWEEN_WINDOWS),
            tombstones: 0,
        }
    }
}

impl Output for Outlets {
    fn emit(&mut self, port: Port, timestamp: Option<Timestamp>, key: Option<&[u8]>, bytes: &[u8]) {
        let origin = self.cause.moment.origin(self.position);
        self.emit_record(
            port,
            &Record { bytes, timestamp, key, origin, ..Record::default() },
            false,
        );
    }

    fn warn(&mut self, message: &str) {
        self.step_log().warn(message);
    }

    fn log(&mut self, message: &[u8]) {
        self.step_log().guest_line(message);
    }
}
