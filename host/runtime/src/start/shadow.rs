//! Starts a run of a shadow. It has the live run's partitions under the same numbers, and opens none of them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::anyhow;
use plimsoll_connectors::store::Fence;
use plimsoll_plan::{Feed, Location, Partition, Plan};

use crate::checkpoint::{CheckpointCoordinator, CheckpointOptions, CheckpointStorage, Resume};
use crate::set_aside::DeadLetters;
use crate::shadow::{
    NamedPartition, Replay, ShadowLog, ShadowMark, has_same_wiring, same_lookups, source_of,
};
use crate::start::needs::USUAL_PERIOD;
use crate::start::{Found, Start, patience, set_up, warner};
use crate::state::StateResources;
use crate::{Ending, Job, Options};

/// `options.checkpoints` has the flags for the shadow's first start.
pub(crate) fn prepare_shadow(
    job: &Job,
    (live, log): (&Arc<Plan>, &Arc<ShadowLog>),
    mut options: Options,
) -> Result<Start, Ending> {
    let (plan, location) = (&job.plan, Location::Folder(log.checkpoints()));
    let lost = || anyhow!("its checkpoints are missing from {location}");
    let mut storage = CheckpointStorage::hold(&location)?;
    let mut checkpoint = storage.newest_whole(&warner(&options), Some(&[]))?.ok_or_else(lost)?;
    let mut mark = checkpoint.manifest.shadow_mark().cloned().ok_or_else(lost)?;
    let saved = checkpoint.manifest.hosted.as_ref().and_then(|hosted| hosted.comparison);
    let comparison = saved.and_then(|block| block.of(checkpoint.stored())).map(Vec::from);
    if comparison.is_some() {
        options.checkpoints = CheckpointOptions::default();
    }
    let is_history = |name: &str| {
        plan.steps
            .iter()
            .position(|step| step.name == name)
            .is_some_and(|step| plan.is_history(step))
    };
    let mut unread = checkpoint.manifest.partitions.iter().filter(|own| is_history(&own.source));
    if let Some(own) = unread.find(|own| !own.has_ended || own.unmerged_from.is_some()) {
        return Err(Ending::Refused(format!(
            "the live job is still reading source `{}`, which another comes after\n  try again when that has ended",
            own.source
        )));
    }
    let (manifest, flags) = (&mut checkpoint.manifest, &mut options.checkpoints);
    // Sources and sinks stay the live job's.
    (manifest.is_finished, manifest.sinks) = (false, Vec::new());
    manifest.partitions.iter_mut().for_each(|partition| partition.position = None);
    flags.drop_state.retain(|name| !name.starts_with("sinks."));
    // A step that is new or has lost its state has not heard which partitions are idle.
    let is_seamless =
        comparison.is_some() || (has_same_wiring(plan, live) && flags.drop_state.is_empty());
    flags.drop_state.extend(plan.sinks.iter().map(|sink| format!("sinks.{}", sink.name)));
    let begin = log.begin_at(mark.position)?;
    flags.reset_watermarks |= begin.as_ref().is_some_and(|(begin, _)| begin.resets_watermarks);
    let identity = Some(manifest.identity.clone());
    let (resume, named) = match begin {
        Some((begin, position)) => {
            mark =
                ShadowMark { position, clock: begin.clock, rank: 0, drains: begin.drains, ..mark };
            let in_plan = |own: NamedPartition| {
                Some(NamedPartition { source: source_of(plan, live, own.source)?, ..own })
            };
            let named = begin.partitions.into_iter().map(in_plan).collect();
            (Resume::new(checkpoint, None, u64::MAX, job, flags)?, named)
        }
        None => {
            let resume = match is_seamless {
                true => Resume::seamless(checkpoint, job, flags)?,
                false => Resume::new(checkpoint, None, u64::MAX, job, flags)?,
            };
            let named = saved_partitions(plan, &resume, &mark);
            (resume, named)
        }
    };
    let (partitions, gone) = number_partitions(plan, named);
    let hosted =
        options.hosting.as_ref().map(|hosting| (&hosting.resources, &hosting.checkpoint_space));
    let state = StateResources::new(plan, (Some(&location), Some(storage.files.clone())), hosted)
        .map_err(anyhow::Error::from)?;
    storage.files.store_nothing_ahead();
    let next_number = storage.next_number();
    storage.obsolete_before = next_number;
    let found = Found {
        resume: Some(resume),
        identity,
        patience: patience(&options, true),
        partitions,
        watches: Vec::new(),
        coordinator: Some(CheckpointCoordinator::new(
            Some(storage),
            next_number,
            USUAL_PERIOD,
            options.workers,
        )),
        state,
        fence: Fence::default(),
        set_aside: DeadLetters::in_log(plan, &options.log),
    };
    let mut start = set_up(job, options, found)?;
    start.shared.started_at = mark.clock.into();
    start.shared.replay = Some(Arc::new(Replay {
        log: log.clone(),
        live: live.clone(),
        mark,
        comparison: comparison.unwrap_or_default(),
        gone,
        lookups: same_lookups(plan, live),
        answers: Default::default(),
    }));
    Ok(start)
}

/// By number.
fn saved_partitions(
    plan: &Plan,
    resume: &Resume,
    mark: &ShadowMark,
) -> Vec<Option<NamedPartition>> {
    let saved: HashMap<_, _> = mark.numbers.iter().zip(&resume.manifest().partitions).collect();
    let named = |number| {
        let own = saved.get(&number)?;
        let source = plan.steps.iter().position(|step| step.name == own.source)?;
        Some(NamedPartition { source, name: own.name.clone(), index: own.index })
    };
    (0..mark.registered).map(named).collect()
}

/// Also returns the numbers that only keep a place.
fn number_partitions(
    plan: &Plan,
    named: Vec<Option<NamedPartition>>,
) -> (Vec<Partition>, BTreeSet<u32>) {
    let planned = plan.partitions.iter().map(|each| ((each.source, &*each.name), &each.feed));
    let planned: HashMap<_, _> = planned.collect();
    let gone =
        (0..).zip(&named).filter(|(_, own)| own.is_none()).map(|(number, _)| number).collect();
    let partitions = named.into_iter().map(|own| {
        let NamedPartition { source, name, index } = own.unwrap_or_default();
        let feed = planned.get(&(source, &*name)).map(|&feed| feed.clone());
        let feed = feed.or(index.map(|index| Feed::Kafka { index })).unwrap_or(Feed::Followed);
        Partition { source, name, feed }
    });
    (partitions.collect(), gone)
}
