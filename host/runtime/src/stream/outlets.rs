//! A step's outputs on one worker: labels what the step emits, and packs it for those who read it.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;

use foldhash::quality::FixedState;
use plimsoll_connectors::input::Chunk;
use plimsoll_core::watermark::Signal;
use plimsoll_core::{Output, Port, Record, Timestamp};
use plimsoll_json::{Scanner, SyntaxError};
use plimsoll_plan::{Kind, SinkFormat};

use crate::StepCounts;
use crate::context::Context;
use crate::log::StepLog;
use crate::stream::digest::Brief;
use crate::stream::projection::Projection;
use crate::stream::sieve::Sieve;
use crate::stream::wiring::Reader;
use crate::stream::{Batch, Digest, Label, Moment, Row};

/// A batch is sealed at this size, which keeps its offsets within 32 bits.
const FULL_BATCH_BYTES: usize = 1 << 20;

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
    edges: Vec<Edge>,
    records: u64,
}

/// The way to one reader.
struct Edge {
    reader: Reader,
    projection: Option<Projection>,
    sieve: Option<Sieve>,
    /// How many records were not sent, as the reader would leave them out.
    left_out: u64,
    /// Where records go if there is no key to say.
    worker: usize,
    signal_workers: Range<usize>,
    /// One for each worker.
    open: Vec<Batch>,
}

#[derive(Default)]
struct Packing {
    sealed: Vec<Packed>,
    bytes: usize,
}

/// A finished batch, and where it is going.
pub(crate) struct Packed {
    pub worker: usize,
    pub node: usize,
    pub input: usize,
    pub batch: Batch,
}

impl Edge {
    fn new(context: &Context, step: usize, reader: Reader, scanner: &mut Scanner) -> Self {
        let (plan, own) = (context.plan(), context.worker);
        let sender_is_partitioned = plan.steps[step].per_partition;
        let (projection, worker, signal_workers) = match plan.steps.get(reader.node) {
            // Every worker derives a merged step's watermarks for itself, so those stay at home.
            Some(step) => {
                let to_all = sender_is_partitioned && !step.per_partition;
                let signal_workers = if to_all { 0..context.workers() } else { own..own + 1 };
                (
                    Projection::new(context, reader.node, reader.reads.side, scanner),
                    own,
                    signal_workers,
                )
            }
            None => {
                let is_shown = plan.sinks[reader.sink].format == SinkFormat::Trace;
                (None, 0, 0..usize::from(is_shown && (sender_is_partitioned || own == 0)))
            }
        };
        let open = std::iter::repeat_with(Batch::default).take(context.workers()).collect();
        let sieve = match (&plan.steps[step].kind, plan.steps.get(reader.node)) {
            (Kind::Timestamps(_), Some(reader)) => Sieve::new(&reader.kind, scanner),
            _ => None,
        };
        Self { reader, projection, sieve, left_out: 0, worker, signal_workers, open }
    }

    #[inline(always)]
    fn send(
        &mut self,
        label: &Label,
        record: &Record,
        scan: (&Scanner, Result<(), SyntaxError>),
        whole: bool,
        packing: &mut Packing,
        context: &Context,
    ) {
        let (worker, projected) = match (&mut self.projection, scan) {
            (None, _) => (self.worker, *record),
            (Some(projection), (_, Err(error))) if projection.reads_fields() => {
                return self.send_unreadable(
                    label,
                    *record,
                    format!("the record is {error}"),
                    packing,
                    context,
                );
            }
            (Some(projection), (scanner, _)) => match projection.apply(record, scanner, whole) {
                Ok(Some(record)) => (owner(record.group, self.open.len()), record),
                Ok(None) => return,
                Err(cause) => return self.send_unreadable(label, *record, cause, packing, context),
            },
        };
        packing.bytes += self.open[worker].push_record(label, &projected, false);
        if self.open[worker].size() >= FULL_BATCH_BYTES {
            self.seal_full(worker, packing, context);
        }
    }

    #[cold]
    fn send_unreadable(
        &mut self,
        label: &Label,
        record: Record,
        cause: String,
        packing: &mut Packing,
        context: &Context,
    ) {
        packing.bytes += self.open[self.worker].push_record(
            label,
            &Record { values: cause.as_bytes(), ..record },
            true,
        );
        if self.open[self.worker].size() >= FULL_BATCH_BYTES {
            self.seal_full(self.worker, packing, context);
        }
    }

    /// Few records can make very many, through guests or many readers, and a tenant's memory is limited.
    #[cold]
    fn seal_full(&mut self, worker: usize, packing: &mut Packing, context: &Context) {
        let open = &mut self.open[worker];
        if let Some(hosting) = context.hosting() {
            let size = open.size() as u64;
            if let Err(exceeded) = open.claim.insert(hosting.resources.memory.claim()).try_set(size)
            {
                context.shared.overflow.get_or_init(|| exceeded);
                *open = Batch::default();
            }
        }
        self.seal(worker, packing);
    }

    fn seal(&mut self, worker: usize, packing: &mut Packing) {
        let open = &mut self.open[worker];
        if open.rows.is_empty() {
            return;
        }
        // With thousands of partitions, as many small batches can be waiting.
        if open.rows.len() < open.rows.capacity() / 4 {
            open.rows.shrink_to_fit();
            open.bytes.shrink_to_fit();
        }
        // The next batch will be much the same size.
        let roomy = |used: usize| (used + used / 8).min(FULL_BATCH_BYTES * 2);
        let next = Batch {
            rows: Vec::with_capacity(roomy(open.rows.len())),
            bytes: Vec::with_capacity(roomy(open.bytes.len())),
            claim: None,
        };
        let Reader { node, input, .. } = self.reader;
        packing.sealed.push(Packed { worker, node, input, batch: std::mem::replace(open, next) });
    }
}

/// The worker that holds a key. No result depends on which it is.
#[inline(always)]
pub(crate) fn owner(key: &[u8], workers: usize) -> usize {
    if workers == 1 {
        return 0;
    }
    let mut hasher = FixedState::default().build_hasher();
    hasher.write(key);
    ((u128::from(hasher.finish()) * workers as u128) >> 64) as usize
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
            [Edge { projection: Some(projection), open, .. }]
                if is_bare || projection.ignores_envelopes() =>
            {
                let means = (scanner, open.len(), projection.needs_bytes());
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
            edge.left_out += 1;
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

    pub fn has_edges(&self, port: Port) -> bool {
        !self.ports[port.0].edges.is_empty()
    }

    /// Counts records that took another way.
    pub fn count(&mut self, port: Port, records: usize) {
        self.ports[port.0].records += records as u64;
    }

    /// Emits a signal on every output.
    pub fn signal(&mut self, signal: Signal) {
        let cause_length = self.cause.path.len();
        for port in (0..self.ports.len()).map(Port) {
            if self.has_edges(port) {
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
            outlet.edges.iter_mut().for_each(|edge| edge.left_out = 0);
        }
    }

    /// Each step with a sieve, and how many of its records that has taken.
    pub fn sifted(&self) -> impl Iterator<Item = (usize, u64)> {
        let edges = self.ports[Port::MAIN.0].edges.iter().filter(|edge| edge.sieve.is_some());
        edges.map(|edge| (edge.reader.node, edge.left_out))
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
