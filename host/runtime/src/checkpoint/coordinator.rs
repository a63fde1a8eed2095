//! Puts the workers' parts together, makes them durable, and then lets the sinks publish. It has a
//! thread of its own, so the workers wait for none of that.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use plimsoll_batch::groups_of_worker;
use plimsoll_connectors::input::Position;
use plimsoll_connectors::paths;
use plimsoll_plan::{Clock, Feed, Location, Shape, Step};
use plimsoll_shares::lock;
use plimsoll_time::Timestamp;

use crate::Hosting;
use crate::checkpoint::savepoint::Savepoint;
use crate::checkpoint::storage::KEPT;
use crate::checkpoint::thinning::Retention;
use crate::checkpoint::{
    CheckpointManifest, CheckpointStorage, Committable, Component, CoordinatorHandle, Handover,
    Hosted, Manifest, OtherOutbox, Outboxes, Outline, PartitionState, PendingCheckpoint, Section,
    SinkState, StepState, WorkerSnapshot,
};
use crate::clock::WallClock;
use crate::cluster::LeaderMessage;
use crate::context::Context;
use crate::monitor::CheckpointStats;
use crate::shadow::ShadowMark;

const EARLIER_ARE_WHOLE: &str =
    "the checkpoints before it are whole; mend that, and run the job again to resume";

/// `retain` leaves this part of a tenant's disk free, which is more than posts must leave.
const FREE_PART: u64 = 3;

pub(crate) struct CheckpointCoordinator {
    storage: Option<CheckpointStorage>,
    next_number: u64,
    receivers: Vec<Receiver<WorkerSnapshot>>,
    /// The last that it has made durable.
    newest: Option<u64>,
    has_warned_of_disk: bool,
}

impl CheckpointCoordinator {
    pub fn new(
        storage: Option<CheckpointStorage>,
        next_number: u64,
        every: Duration,
        workers: usize,
    ) -> (Self, CoordinatorHandle) {
        let (handle, receivers) = CoordinatorHandle::new(every, storage.is_some(), workers);
        (Self { storage, next_number, receivers, newest: None, has_warned_of_disk: false }, handle)
    }

    /// For a process that only passes its workers' parts on.
    pub fn into_receivers(self) -> Vec<Receiver<WorkerSnapshot>> {
        self.receivers
    }

    /// Returns the number of the last checkpoint that it stored.
    pub fn run(mut self, context: &Context, handle: &CoordinatorHandle) -> Option<u64> {
        while let Ok(parts) =
            self.receivers.iter().map(Receiver::recv).collect::<Result<Vec<_>, _>>()
        {
            self.next_number =
                self.next_number.max(handle.highest_sent.load(Ordering::Relaxed) + 1);
            let (started, upload_time) =
                (Instant::now(), parts.iter().map(|part| part.upload_time).max());
            // With the lease lost, that is the cause of whatever has failed.
            let failure = self.complete(context, parts).err();
            let failure = failure.map(|failure| {
                context
                    .fence()
                    .check()
                    .map_or_else(|lost| lost.to_string(), |()| failure.to_string())
            });
            if failure.is_some() {
                // Otherwise each restart would find the disk as full.
                self.make_room(context, None);
            }
            handle.note_done(started.elapsed() + upload_time.unwrap_or_default(), failure);
            if handle.failure().is_some() {
                break;
            }
        }
        self.newest
    }

    fn complete(&mut self, context: &Context, mut parts: Vec<WorkerSnapshot>) -> Result<()> {
        if let Some(cause) = parts.iter().find_map(|part| part.failure.as_ref()) {
            self.storage.iter().for_each(|storage| settle_space(context, storage));
            bail!("{cause}\n  {EARLIER_ARE_WHOLE}");
        }
        let (number, is_last) = (self.next_number, parts[0].is_last);
        let pause = parts.iter().map(|part| part.pause).max().unwrap_or_default();
        self.next_number += 1;
        let (mut pending, mut sinks) =
            (PendingCheckpoint::new(), std::mem::take(&mut parts[0].sinks));
        let live_keys: Option<Vec<_>> =
            parts.iter_mut().map(|part| part.live_keys.take()).collect();
        let states = sinks.iter_mut().map(|sink| sink.flush(&mut pending, live_keys.is_none()));
        let mut states: Vec<_> = states.collect::<Result<_, _>>()?;
        let publishers = add_other_outboxes(context, &mut parts, &mut states);
        if live_keys.is_none() {
            sync_set_aside(context, &parts[0].set_aside)?;
        }
        let manifest = assemble(context, number, parts, states, &mut pending);
        if let Some((keys, hosting)) = live_keys.zip(context.hosting()) {
            let checkpoint = pending.into_checkpoint(manifest);
            *lock(&hosting.handover) = self.storage.take().map(|storage| Handover {
                storage,
                checkpoint,
                keys,
                corrections: Default::default(),
            });
            return Ok(());
        }
        let manifest = Arc::new(manifest);
        if let Some(storage) = &mut self.storage {
            let pieces = pending
                .finish(context.shared.redaction.apply(&manifest).as_ref().unwrap_or(&manifest))?;
            let own_bytes = pieces.iter().map(|piece| piece.len() as u64).sum();
            let stored =
                claim_space(context, own_bytes).and_then(|()| storage.add(&manifest, pieces));
            let new_bytes = stored
                .inspect_err(|_| settle_space(context, storage))
                .map_err(|cause| anyhow!("{cause}\n  {EARLIER_ARE_WHOLE}"))?;
            if let Some((monitor, handle)) = context.monitor().zip(context.coordinator()) {
                monitor.note_checkpoint(CheckpointStats {
                    bytes: own_bytes + manifest.file_bytes(),
                    written_bytes: own_bytes + new_bytes,
                    time: handle.time_since_cut(),
                    pause,
                });
            }
            self.newest = Some(number);
            if let Some(hosting) = context.hosting() {
                hosting.findings.discards.delete(context.root(), &context.shared.patience.warn);
                (hosting.on_checkpoint)(CheckpointManifest(manifest.clone()));
            }
            tell_shadow(context, storage, &manifest, is_last);
            if publish(context, number, sinks, &publishers)? {
                storage.mark_published(number)?;
            }
            let pruned = storage.prune(retention(context, manifest.taken_at));
            if let Err(cause) = &pruned {
                context.warn(&cause.to_string());
            }
            settle_space(context, storage);
            confirm_slots(context, &manifest);
            if let Some(hosting) = context.hosting().filter(|_| pruned.is_ok()) {
                release_posts(context, hosting, storage, &manifest);
                self.make_room(context, Some(&manifest));
            }
        }
        commit_offsets(context, &manifest, is_last);
        Ok(())
    }

    /// Gives up the oldest checkpoints that `retain` keeps while the tenant is short of disk, as a job must neither fail
    /// nor refuse posts for the sake of its past. With the `newest` checkpoint, their posts go too.
    fn make_room(&mut self, context: &Context, newest: Option<&Manifest>) {
        let Some((hosting, storage)) = context.hosting().zip(self.storage.as_mut()) else { return };
        let disk = &hosting.resources.disk;
        let for_posts = hosting.queues.values().map(|queue| queue.take_room_wanted());
        let wanted = for_posts.fold(disk.limit() / FREE_PART, u64::max);
        while context.plan().checkpoint.retain.is_some()
            && disk.room() < wanted
            && storage.give_up_oldest().unwrap_or(false)
        {
            settle_space(context, storage);
            newest.inspect(|newest| release_posts(context, hosting, storage, newest));
            if !std::mem::replace(&mut self.has_warned_of_disk, true) {
                context.warn(
                    "the tenant is short of disk, so `retain` gives up its oldest checkpoints",
                );
            }
        }
    }
}

/// Adds the other processes' unsent Kafka messages to the sinks' state. Returns the processes that have some.
fn add_other_outboxes(
    context: &Context,
    parts: &mut [WorkerSnapshot],
    sinks: &mut [SinkState],
) -> Vec<usize> {
    let firsts = parts.iter_mut().step_by(context.options().workers).enumerate();
    let stored = firsts.filter_map(|(process, part)| Some((process, part.outboxes.take()?)));
    let add = |(process, Outboxes { file, blocks })| {
        for (sink, block) in sinks.iter_mut().zip(blocks) {
            sink.other_outboxes.extend(block.map(|block| OtherOutbox {
                process,
                file: file.clone(),
                block,
            }));
        }
        process
    };
    stored.map(add).collect()
}

/// The other `processes` publish at the same time. Returns whether any did what cannot be taken back.
fn publish(
    context: &Context,
    number: u64,
    sinks: Vec<Box<dyn Committable>>,
    processes: &[usize],
) -> Result<bool> {
    let links = context
        .options()
        .peers
        .iter()
        .flat_map(|peers| processes.iter().flat_map(|&process| &peers.links[process]));
    links.for_each(|link| link.send_note(&LeaderMessage::Publish(number)));
    let mut has_published = !processes.is_empty();
    for sink in sinks {
        has_published |= sink.publish(number)?;
    }
    if let Some(handle) = context.coordinator() {
        processes
            .iter()
            .try_for_each(|_| handle.await_publication())
            .map_err(anyhow::Error::msg)?;
    }
    Ok(has_published)
}

/// A live job's checkpoint lets its shadow read on, and the shadow's own lets the log go.
fn tell_shadow(context: &Context, storage: &CheckpointStorage, manifest: &Manifest, is_last: bool) {
    let Some(mark) = manifest.shadow_mark() else { return };
    if let Some(replay) = context.replay() {
        replay.log.release(mark.position);
    } else if let Some(log) = context.control().shadow_log().filter(|log| log.id == mark.id) {
        if let (false, Location::Folder(folder)) = (log.has_begun(), &storage.location) {
            // The shadow starts from this one, and shares its files.
            let linked = Savepoint::numbered(folder, manifest.number)
                .and_then(|first| Ok(first.link_into(&log.checkpoints())?));
            if let Err(cause) = linked {
                return log.close(&format!("the live job's state cannot be copied: {cause}"));
            }
        }
        log.commit(mark.position);
        if is_last {
            // `commit` skips wake-ups that come close together, and no later commit will make up for this one.
            log.wake_shadow();
        }
    }
}

fn sync_set_aside(context: &Context, positions: &BTreeMap<String, u64>) -> Result<()> {
    let spools = context.shared.set_aside.spools();
    let mut spools = spools.iter().filter(|(name, _)| positions.contains_key(*name));
    spools.try_for_each(|(name, spool)| {
        spool.sync().map_err(|error| anyhow!("cannot keep the records of `{name}`: {error}"))
    })
}

fn claim_space(context: &Context, more: u64) -> Result<()> {
    let Some(hosting) = context.hosting() else { return Ok(()) };
    lock(&hosting.checkpoint_space)
        .try_add(more)
        .map_err(|exceeded| anyhow!("cannot write a checkpoint: {}", exceeded.advice()))
}

fn settle_space(context: &Context, storage: &CheckpointStorage) {
    if let (Some(hosting), Location::Folder(folder)) = (context.hosting(), &storage.location) {
        lock(&hosting.checkpoint_space).set(paths::folder_bytes(folder));
    }
}

fn retention(context: &Context, now: Timestamp) -> Option<Retention> {
    let period = context.plan().checkpoint.retain.filter(|_| context.replay().is_none())?;
    Some(Retention { period, now })
}

fn release_posts(
    context: &Context,
    hosting: &Hosting,
    storage: &CheckpointStorage,
    manifest: &Manifest,
) {
    for (source, place) in manifest.places() {
        let holds = lock(&hosting.holds);
        let place_in = |outline: &Outline| outline.places.get(source).copied();
        let needed: Vec<_> = storage.outlines().chain(&holds.trial).filter_map(place_in).collect();
        let own = holds.savepoints.iter().filter(|own| own.identity == manifest.identity);
        let wanted: Vec<_> = own.filter_map(place_in).collect();
        let queue = hosting.queues.get(source);
        if let Some(Err(error)) =
            queue.map(|queue| queue.note_checkpoint(place, KEPT, &needed, &wanted))
        {
            context.warn(&format!("cannot delete old posts of source `{source}`: {error}"));
        }
    }
}

fn confirm_slots(context: &Context, manifest: &Manifest) {
    for (step, slot) in context.plan().steps.iter().zip(&context.shared.connections.slots) {
        let Some(slot) = slot else { continue };
        let own = manifest.partitions.iter().find(|partition| partition.source == step.name);
        if let Some(Position::Table(position)) = own.and_then(|own| own.position.as_ref()) {
            let on_trial = context.hosting().and_then(|hosting| {
                lock(&hosting.holds).trial.as_ref()?.lsns.get(&step.name).copied()
            });
            slot.confirm(on_trial.map_or(position.lsn, |held| held.min(position.lsn)));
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
    mut parts: Vec<WorkerSnapshot>,
    sinks: Vec<SinkState>,
    pending: &mut PendingCheckpoint,
) -> Manifest {
    let plan = context.plan();
    let steps = plan.steps.iter().enumerate();
    let mut steps: Vec<_> =
        steps.map(|(index, step)| step_state(context, index, step, &mut parts, pending)).collect();
    let mut unmerged = HashMap::new();
    for (&number, &place) in parts.iter().flat_map(|part| &part.unmerged) {
        let first = unmerged.entry(number).or_insert(place);
        *first = place.min(*first);
    }
    let (rank, is_finished) = (parts[0].rank, parts[0].is_finished);
    let set_aside = std::mem::take(&mut parts[0].set_aside);
    let mut numbers: Vec<_> =
        parts.iter().flat_map(|part| &part.partitions).map(|own| own.number).collect();
    numbers.sort_unstable();
    let shadow = parts[0].shadow.take().map(|mark| ShadowMark { numbers, ..mark });
    let comparison = parts[0].comparison.take().map(|bytes| pending.add([bytes]));
    let hosted = context.hosting().map(|hosting| Hosted {
        shadow,
        comparison,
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
        let partition = context.registry().get(part.number);
        PartitionState {
            source: plan.steps[partition.source].name.clone(),
            name: partition.name.clone(),
            index: if let Feed::Kafka { index } = partition.feed { Some(index) } else { None },
            has_ended: part.has_ended,
            position: part.position,
            watermark: part.watermark,
            unmerged_from: unmerged.get(&part.number).copied(),
            block: pending.add([part.bytes]),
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
        went_back: None,
    }
}

fn step_state(
    context: &Context,
    index: usize,
    step: &Step,
    parts: &mut [WorkerSnapshot],
    pending: &mut PendingCheckpoint,
) -> StepState {
    fn take<T>(by_step: &mut Vec<(usize, T)>, index: usize) -> Option<T> {
        Some(by_step.swap_remove(by_step.iter().position(|(step, _)| *step == index)?).1)
    }
    let (mut keys, mut versions, mut sections, start) =
        (0, BTreeSet::new(), Vec::new(), pending.add([]));
    for (worker, part) in parts.iter_mut().enumerate() {
        let Some(section) = take(&mut part.keys, index) else { continue };
        keys += section.keys;
        versions.extend(section.versions);
        let groups = groups_of_worker(worker, context.workers());
        sections.push(Section {
            groups,
            block: pending.add([section.block]),
            files: section.files,
        });
    }
    let component = step.kind.guest().map(|guest| Component {
        name: guest.name.clone(),
        sha256: context.sandbox().digest(guest).unwrap_or_default(),
    });
    let (plan, sources) = (context.plan(), context.wiring().sources(index));
    let is_history = sources.iter().all(|&source| plan.is_history(source));
    let histories = sources.iter().filter(|_| is_history).map(|&source| &plan.steps[source].name);
    let window_ends = parts.iter_mut().filter_map(|part| take(&mut part.window_ends, index));
    StepState {
        window_ends: NonZeroU64::new(window_ends.fold(0, u64::wrapping_add)),
        histories: histories.cloned().collect(),
        former_files: context.shared.former_files[index].clone(),
        name: step.filed_name(),
        shape: Shape::of(&step.kind),
        component,
        versions,
        time: take(&mut parts[0].times, index),
        keys,
        block: pending.since(start),
        sections,
        files: parts.iter_mut().find_map(|part| take(&mut part.files, index)),
        types: parts
            .iter_mut()
            .filter_map(|part| take(&mut part.types, index))
            .reduce(|all, own| all.with(own)),
    }
}
