//! The way from a step's output to one reader: finds each record's worker, and packs a batch for each.

use std::hash::{BuildHasher, Hasher};
use std::mem::MaybeUninit;
use std::ops::Range;

use foldhash::quality::FixedState;
use plimsoll_core::{Port, Record};
use plimsoll_json::{Scanner, SyntaxError};
use plimsoll_plan::{Kind, SinkFormat};

use crate::context::Context;
use crate::stream::projection::Projection;
use crate::stream::sieve::Sieve;
use crate::stream::wiring::Reader;
use crate::stream::{Batch, Label};

/// A batch is sealed at this size, which keeps its offsets within 32 bits.
pub(super) const FULL_BATCH_BYTES: usize = 1 << 20;

pub(super) struct Edge {
    pub reader: Reader,
    pub projection: Option<Projection>,
    pub sieve: Option<Sieve>,
    /// Whether the reader's late records are kept, so that it needs more than its projection.
    pub sends_whole: bool,
    /// Where records go if there is no key to say.
    worker: usize,
    pub signal_workers: Range<usize>,
    /// One for each worker.
    pub open: Vec<Batch>,
}

#[derive(Default)]
pub(super) struct Packing {
    pub sealed: Vec<Packed>,
    pub bytes: usize,
}

/// A finished batch, and where it is going.
pub(crate) struct Packed {
    pub worker: usize,
    pub node: usize,
    pub input: usize,
    pub batch: Batch,
}

impl Edge {
    pub fn new(context: &Context, step: usize, reader: Reader, scanner: &mut Scanner) -> Self {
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
                let sink = plan.sinks.get(reader.sink);
                let is_shown = sink.is_some_and(|sink| sink.format == SinkFormat::Trace);
                (None, 0, 0..usize::from(is_shown && (sender_is_partitioned || own == 0)))
            }
        };
        let open = std::iter::repeat_with(Batch::default).take(context.workers()).collect();
        let sieve = match (&plan.steps[step].kind, plan.steps.get(reader.node)) {
            (Kind::Timestamps(_), Some(_)) => Sieve::new(context, reader.node, scanner),
            _ => None,
        };
        let sends_whole = context.wiring().kept().contains(&(reader.node, Port::LATE));
        Self { reader, projection, sieve, sends_whole, worker, signal_workers, open }
    }

    #[inline(always)]
    pub fn send(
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
            (Some(projection), (scanner, _)) => {
                match projection.apply(record, scanner, whole || self.sends_whole) {
                    Ok(Some(record)) => (owner(record.group, self.open.len()), record),
                    Ok(None) => return,
                    Err(cause) => {
                        return self.send_unreadable(label, *record, cause, packing, context);
                    }
                }
            }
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
    pub fn seal_full(&mut self, worker: usize, packing: &mut Packing, context: &Context) {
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

    pub fn seal(&mut self, worker: usize, packing: &mut Packing) {
        let (is_shared, open) = (self.open.len() > 1, &mut self.open[worker]);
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
        let mut next = Batch {
            rows: Vec::with_capacity(roomy(open.rows.len())),
            bytes: Vec::with_capacity(roomy(open.bytes.len())),
            claim: None,
        };
        if is_shared {
            // Freed memory is often in another core's cache. One sweep fetches it far faster than rows would, a line at a time.
            next.rows.spare_capacity_mut().fill(MaybeUninit::zeroed());
        }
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
