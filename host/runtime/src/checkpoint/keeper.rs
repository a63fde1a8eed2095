//! Puts the workers' parts together, makes them durable, and then lets the sinks publish. It has a
//! thread of its own, so the workers wait for none of that.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use plimsoll_connectors::input::Position;
use plimsoll_connectors::{Waker, paths};
use plimsoll_core::Timestamp;
use plimsoll_plan::{Clock, Feed, Location, Shape, Step};
use plimsoll_shares::lock;

use crate::Hosting;
use crate::checkpoint::archive::KEPT;
use crate::checkpoint::{
    Archive, Component, Draft, Handover, Hosted, Manifest, Outline, Part, PartitionState,
    SinkState, StepState,
};
use crate::clock::WallClock;
use crate::context::Context;

/// What the workers see of the keeper.
pub(crate) struct KeeperHandle {
    pub every: Duration,
    /// Without a store, a cut only flushes the sinks and commits offsets.
    pub is_storing: bool,
    /// Cuts that it has not finished with.
    pending: AtomicUsize,
    /// A broker has seen this number, so the next checkpoint needs a higher one.
    pub highest_sent: AtomicU64,
    last_duration: Mutex<Duration>,
    failure: OnceLock<String>,
    pub waker: OnceLock<Waker>,
    senders: Mutex<Vec<Option<Sender<Part>>>>,
}

impl KeeperHandle {
    pub fn is_busy(&self) -> bool {
        self.pending.load(Ordering::Acquire) > 0
    }

    pub fn note_cut(&self) {
        self.pending.fetch_add(1, Ordering::AcqRel);
    }

    /// How long it worked on the last checkpoint.
    pub fn last_duration(&self) -> Duration {
        *lock(&self.last_duration)
    }

    pub fn failure(&self) -> Option<&String> {
        self.failure.get()
    }

    /// The keeper ends when a worker drops this.
    pub fn take_sender(&self, worker: usize) -> Option<Sender<Part>> {
        lock(&self.senders)[worker].take()
    }

    pub fn close(&self) {
        lock(&self.senders).clear();
    }
}

pub(crate) struct Keeper {
    archive: Option<Archive>,
    next_number: u64,
    receivers: Vec<Receiver<Part>>,
    /// The last that it has made durable.
    newest: Option<u64>,
}

impl Keeper {
    pub fn new(
        archive: Option<Archive>,
        next_number: u64,
        every: Duration,
        workers: usize,
    ) -> (Self, KeeperHandle) {
        let (senders, receivers): (Vec<_>, _) = (0..workers).map(|_| channel()).unzip();
        let handle = KeeperHandle {
            every,
            is_storing: archive.is_some(),
            pending: AtomicUsize::new(0),
            highest_sent: AtomicU64::new(0),
            last_duration: Mutex::default(),
            failure: OnceLock::new(),
            waker: OnceLock::new(),
            senders: Mutex::new(senders.into_iter().map(Some).collect()),
        };
        (Self { archive, next_number, receivers, newest: None }, handle)
    }

    /// For a process that only passes its workers' parts on.
    pub fn into_receivers(self) -> Vec<Receiver<Part>> {
        self.receivers
    }

    /// Returns the number of the last checkpoint that it stored.
    pub fn run(mut self, context: &Context, handle: &KeeperHandle) -> Option<u64> {
        while let Ok(parts) = self.receivers.iter().map(Receiver::recv).collect() {
            self.next_number =
                self.next_number.max(handle.highest_sent.load(Ordering::Relaxed) + 1);
            let started = Instant::now();
            // With the lease lost, that is the cause of whatever has failed.
            let kept = self.keep(context, parts).map_err(|failure| {
                handle.failure.set(context.fence().check().err().unwrap_or(failure))
            });
            *lock(&handle.last_duration) = started.elapsed();
            handle.pending.fetch_sub(1, Ordering::AcqRel);
            handle.waker.get().iter().for_each(|wake| wake());
            if kept.is_err() {
                break;
            }
        }
        self.newest
    }

    fn keep(&mut self, context: &Context, mut parts: Vec<Part>) -> Result<(), String> {
        let (number, is_last) = (self.next_number, parts[0].is_last);
        self.next_number += 1;
        let (mut draft, mut sinks) = (Draft::new(), std::mem::take(&mut parts[0].sinks));
        let live_keys: Option<Vec<_>> =
            parts.iter_mut().map(|part| part.live_keys.take()).collect();
        let states = sinks.iter_mut().map(|sink| sink.flush(&mut draft, live_keys.is_none()));
        let states = states.collect::<Result<_, _>>()?;
        if live_keys.is_none() {
            sync_set_aside(context, &parts[0].set_aside)?;
        }
        let manifest = assemble(context, number, parts, states, &mut draft);
        if let Some((keys, hosting)) = live_keys.zip(context.hosting()) {
            let checkpoint = draft.into_checkpoint(manifest);
            *lock(&hosting.handover) =
                self.archive.take().map(|archive| Handover { archive, checkpoint, keys });
            return Ok(());
        }
        let manifest = Arc::new(manifest);
        if let Some(archive) = &mut self.archive {
            let pieces = draft
                .finish(context.shared.redaction.apply(&manifest).as_ref().unwrap_or(&manifest))?;
            let stored = claim_space(context, &pieces).and_then(|()| archive.add(number, pieces));
            stored.inspect_err(|_| settle_space(context, archive)).map_err(|cause| {
                format!("{cause}\n  the checkpoints before it are whole; mend that, and run the job again to resume")
            })?;
            self.newest = Some(number);
            if let Some(hosting) = context.hosting() {
                hosting.findings.discards.delete(context);
                (hosting.on_checkpoint)(Outline(manifest.clone()));
            }
            let mut has_published = false;
            for sink in sinks {
                has_published |= sink.publish(number)?;
            }
            if has_published {
                archive.mark_published(number)?;
            }
            if let Err(cause) = archive.prune() {
                context.warn(&cause);
            }
            settle_space(context, archive);
            context.hosting().inspect(|hosting| release_posts(context, hosting, &manifest));
        }
        commit_offsets(context, &manifest, is_last);
        Ok(())
    }
}

fn sync_set_aside(context: &Context, positions: &BTreeMap<String, u64>) -> Result<(), String> {
    let spools = context.shared.set_aside.spools();
    let mut spools = spools.iter().filter(|(name, _)| positions.contains_key(*name));
    spools.try_for_each(|(name, spool)| {
        spool.sync().map_err(|error| format!("cannot keep the records of `{name}`: {error}"))
    })
}

fn claim_space(context: &Context, pieces: &[Vec<u8>]) -> Result<(), String> {
    let Some(hosting) = context.hosting() else { return Ok(()) };
    let mut claim = lock(&hosting.checkpoint_space);
    let bytes = claim.held() + pieces.iter().map(|piece| piece.len() as u64).sum::<u64>();
    claim
        .try_set(bytes)
        .map_err(|exceeded| format!("cannot write a checkpoint: {}", exceeded.advice()))
}

fn settle_space(context: &Context, archive: &Archive) {
    if let (Some(hosting), Location::Folder(folder)) = (context.hosting(), &archive.location) {
        lock(&hosting.checkpoint_space).set(paths::folder_bytes(folder));
    }
}

fn release_posts(context: &Context, hosting: &Hosting, manifest: &Manifest) {
    for (source, place) in manifest.places() {
        if let Some(Err(error)) =
            hosting.queues.get(source).map(|queue| queue.note_checkpoint(place, KEPT))
        {
            context.warn(&format!("cannot delete old posts of source `{source}`: {error}"));
        }
    }
}

fn commit_offsets(context: &Context, manifest: &Manifest, is_last: bool) {
    for (step, watch) in context.watches() {
        let source = &context.plan().steps[step].name;
        let offsets = manifest.partitions.iter().filter_map(|partition| match partition.position {
            Some(Position::Kafka(offsets)) if partition.source == *source => {
                Some((partition.index?, offsets.next))
            }
            _ => None,
        });
        watch.commit(offsets.collect(), is_last);
    }
}

fn assemble(
    context: &Context,
    number: u64,
    mut parts: Vec<Part>,
    sinks: Vec<SinkState>,
    draft: &mut Draft,
) -> Manifest {
    let plan = context.plan();
    let steps = plan.steps.iter().enumerate();
    let mut steps: Vec<_> =
        steps.map(|(index, step)| step_state(context, index, step, &mut parts, draft)).collect();
    let mut unmerged = HashMap::new();
    for (&number, &place) in parts.iter().flat_map(|part| &part.unmerged) {
        let first = unmerged.entry(number).or_insert(place);
        *first = place.min(*first);
    }
    let (rank, is_finished) = (parts[0].rank, parts[0].is_finished);
    let set_aside = std::mem::take(&mut parts[0].set_aside);
    let hosted = context.hosting().map(|hosting| Hosted {
        version: hosting.version,
        is_drained: hosting.findings.was_drained.load(Ordering::Relaxed)
            || parts.iter().any(|part| part.is_drained),
        figures: lock(&hosting.findings.before).plus(plan, parts.iter().map(|part| &part.totals)),
    });
    let mut partitions: Vec<_> = parts.into_iter().flat_map(|part| part.partitions).collect();
    partitions.sort_by_key(|partition| partition.number);
    let partitions = partitions.into_iter().map(|part| {
        for (step, version) in part.versions {
            steps[step].versions.insert(version);
        }
        let partition = context.roster().get(part.number);
        PartitionState {
            source: plan.steps[partition.source].name.clone(),
            name: partition.name.clone(),
            index: if let Feed::Kafka { index } = partition.feed { Some(index) } else { None },
            has_ended: part.has_ended,
            position: part.position,
            watermark: part.watermark,
            unmerged_from: unmerged.get(&part.number).copied(),
            block: draft.add([part.bytes]),
        }
    });
    Manifest {
        number,
        job: plan.name.clone(),
        identity: context.identity().into(),
        taken_at: WallClock::default().now(),
        is_finished,
        replay_clock: (plan.clock == Clock::Replay).then_some(Timestamp(rank)),
        partitions: partitions.collect(),
        steps,
        sinks,
        set_aside,
        hosted,
    }
}

fn step_state(
    context: &Context,
    index: usize,
    step: &Step,
    parts: &mut [Part],
    draft: &mut Draft,
) -> StepState {
    fn take<T>(by_step: &mut Vec<(usize, T)>, index: usize) -> Option<T> {
        Some(by_step.swap_remove(by_step.iter().position(|(step, _)| *step == index)?).1)
    }
    let (mut keys, mut versions, mut pieces) = (0, BTreeSet::new(), Vec::new());
    for captured in parts.iter_mut().filter_map(|part| take(&mut part.keys, index)) {
        keys += captured.keys;
        versions.extend(captured.versions);
        pieces.extend(captured.pieces);
    }
    let component = step.kind.guest().map(|guest| Component {
        name: guest.name.clone(),
        sha256: context.sandbox().digest(guest).unwrap_or_default(),
    });
    StepState {
        name: step.filed_name(),
        shape: Shape::of(&step.kind),
        component,
        versions,
        time: take(&mut parts[0].times, index),
        keys,
        block: draft.add(pieces),
        files: parts.iter_mut().find_map(|part| take(&mut part.files, index)),
        types: parts
            .iter_mut()
            .filter_map(|part| take(&mut part.types, index))
            .reduce(|all, own| all.with(own)),
    }
}
