//! All that happens before the workers start: finding the checkpoint, the topics and the partitions.

mod from_savepoint;
mod needs;
mod partitions;
mod resuming;
mod shadow;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use plimsoll_connectors::Patience;
use plimsoll_connectors::store::{self, Fence, Objects};
use plimsoll_connectors::{Root, Warn};
use plimsoll_plan::{Feed, Guest, Kind, Location, Partition, PartitionRegistry, Plan, Source};
use plimsoll_sandbox::Placing;
use plimsoll_shares::lock;

use self::needs::{USUAL_PERIOD, go_without_checkpoints, period};
use self::partitions::{Watches, find_partitions};
use self::resuming::find_checkpoint;
pub(crate) use self::shadow::prepare_shadow;
use crate::checkpoint::{
    Checkpoint, CheckpointCoordinator, CheckpointStorage, CoordinatorHandle, Handover, Redaction,
    Resume, check_new_slots, new_identity,
};
use crate::cluster::{RelayedObjects, Requests, RunSettings};
use crate::connections::Connections;
use crate::context::Shared;
use crate::log::{Bucket, LogLine, StepLog, printable};
use crate::set_aside::{DeadLetters, kept_outputs};
use crate::shadow::Recording;
use crate::state::{CheckpointFiles, StateResources};
use crate::stream::Wiring;
use crate::{Ending, Job, Monitor, Options, Secrets};

/// A job that has run before has the right address, and its brokers may be restarting.
const FIRST_CONTACT: Duration = Duration::from_secs(10);
const LATER_CONTACT: Duration = Duration::from_secs(45);

pub(crate) struct Start {
    pub shared: Shared,
    pub resume: Option<Resume>,
    pub coordinator: Option<CheckpointCoordinator>,
    /// As [`RunSettings`] has it.
    pub store: Option<(Location, String)>,
}

/// In a cluster, the first process prepares as if it were alone, and tells the others what it has settled.
pub(crate) fn prepare(job: &Job, mut options: Options) -> Result<Start, Ending> {
    let plan = job.plan.clone();
    refuse_posts(&plan, &options)?;
    let warn = warner(&options);
    let location = options.checkpoints.dir.clone().or(plan.checkpoint.dir.clone());
    let location = location.as_ref();
    if location.is_none() {
        go_without_checkpoints(&plan, &options, &warn)?;
    }
    let (mut storage, handed, corrections) =
        match options.hosting.as_ref().and_then(|hosting| lock(&hosting.handover).take()) {
            Some(Handover { storage, checkpoint, keys, corrections }) => {
                (Some(storage), Some((checkpoint, keys)), corrections)
            }
            None => (location.map(CheckpointStorage::hold).transpose()?, None, Default::default()),
        };
    let fence = storage.as_ref().map(CheckpointStorage::fence).unwrap_or_default();
    let hosted = options.hosting.as_ref().map(|hosting| &hosting.set_aside);
    let set_aside = DeadLetters::open(&plan, hosted, location, &fence, &options.log)?;
    let from = options.checkpoints.from.clone().map(|from| {
        let patience = patience(&options, false);
        from_savepoint::go_back(job, &from, storage.as_mut(), &mut options, &patience)
    });
    let (unstored, files_to_read) = from.transpose()?.flatten().unzip();
    let next_number = storage.as_ref().map_or(1, CheckpointStorage::next_number);
    let (resume, identity) = match &mut storage {
        Some(storage) => find_checkpoint(job, storage, handed, &mut options, &warn)?,
        None => (unstored, None),
    };
    let resume = resume.map(|resume| resume.with_corrections(corrections));
    let patience = patience(&options, resume.is_some());
    // A job that has run before has the right addresses, and waits for its servers. A deploy has tried them.
    if resume.is_none() && options.hosting.is_none() {
        job.probe(&patience).map_err(anyhow::Error::from)?;
    }
    storage.iter_mut().for_each(|storage| storage.wait_with(&patience));
    check_new_slots(job, resume.as_ref(), storage.as_mut(), &patience)
        .map_err(anyhow::Error::from)?;
    let (partitions, watches) = match &resume {
        Some(resume) if resume.manifest().is_finished => Default::default(),
        resume => find_partitions(&plan, resume.as_ref(), &options, &patience, &[])?,
    };
    if let Some(storage) = storage.as_mut().filter(|_| options.checkpoints.fresh) {
        match options.hosting {
            // Until a new one is durable, the host may have to go back to the old version.
            Some(_) => storage.obsolete_before = next_number,
            None => storage.clear()?,
        }
    }
    let every = period(&plan, &options, storage.is_some());
    let hosted =
        options.hosting.as_ref().map(|hosting| (&hosting.resources, &hosting.checkpoint_space));
    let (location, files) =
        storage.as_ref().map(|storage| (storage.location.clone(), storage.files.clone())).unzip();
    let state = StateResources::new(&plan, (location.as_ref(), files.or(files_to_read)), hosted)
        .map_err(anyhow::Error::from)?;
    let goes_on = resume.as_ref().is_none_or(|resume| !resume.manifest().is_finished);
    let marking = storage.as_mut().filter(|_| goes_on && options.all_workers() > options.workers);
    let store = location.zip(marking.map(CheckpointStorage::leave_mark).transpose()?);
    let coordinator = (storage.is_some() || !watches.is_empty() || plan.needs_cuts())
        .then(|| CheckpointCoordinator::new(storage, next_number, every, options.all_workers()));
    let found = Found {
        resume,
        identity,
        patience,
        partitions,
        watches,
        coordinator,
        state,
        fence,
        set_aside,
    };
    Ok(Start { store, ..set_up(job, options, found)? })
}

impl Start {
    pub fn settings(&self) -> RunSettings {
        let Shared { options, watches, identity, .. } = &self.shared;
        RunSettings {
            checkpoint: self.resume.as_ref().map(|resume| resume.checkpoint.stored().into()),
            identity: identity.clone(),
            published: self.resume.as_ref().map_or(0, |resume| resume.published),
            flags: options.checkpoints.clone(),
            store: self.store.clone(),
            topic_sizes: watches.iter().map(|(_, watch)| watch.starts.len()).collect(),
            spread_topics: Vec::new(),
            is_watched: options.monitor.is_some(),
        }
    }
}

pub(crate) fn prepare_follower(
    job: &Job,
    mut options: Options,
    settings: RunSettings,
    first: &Arc<Requests>,
) -> Result<Start, Ending> {
    let RunSettings {
        checkpoint,
        identity,
        published,
        flags,
        store,
        topic_sizes,
        spread_topics,
        is_watched,
    } = settings;
    let stores_checkpoints = store.is_some();
    let resume = checkpoint.map(|stored| {
        let checkpoint = Checkpoint::parse(stored)
            .map_err(|_| Ending::Failed("the checkpoint was damaged on its way here".into()))?;
        Resume::new(checkpoint, None, published, job, &flags)
    });
    let resume = resume.transpose()?;
    (options.checkpoints, options.monitor) =
        (flags, is_watched.then(|| Arc::new(Monitor::new(&job.plan, options.workers))));
    let patience = patience(&options, resume.is_some());
    let (partitions, watches) =
        find_partitions(&job.plan, resume.as_ref(), &options, &patience, &topic_sizes)?;
    let coordinator =
        (stores_checkpoints || !watches.is_empty() || job.plan.needs_cuts()).then(|| {
            let (coordinator, mut handle) =
                CheckpointCoordinator::new(None, 0, USUAL_PERIOD, options.all_workers());
            handle.is_storing = stores_checkpoints;
            (coordinator, handle)
        });
    let files = store.as_ref().map(|(location, mark)| {
        let objects = same_store(location, mark, &patience).unwrap_or_else(|| {
            (options.log)(LogLine::Info(&format!(
                "this process cannot use {location}, so its state files go through process 0"
            )));
            Arc::new(RelayedObjects(first.clone()))
        });
        CheckpointFiles::new(objects, &location.to_string())
    });
    let state = StateResources::new(&job.plan, (None, files), None).map_err(anyhow::Error::from)?;
    // Only the first process holds the lease, and keeps what is set aside.
    let (fence, set_aside) = (Fence::default(), DeadLetters::in_log(&job.plan, &options.log));
    let mut start = set_up(
        job,
        options,
        Found {
            resume,
            identity: Some(identity),
            patience,
            partitions,
            watches,
            coordinator,
            state,
            fence,
            set_aside,
        },
    )?;
    (start.shared.first_process, start.shared.spread_topics) =
        (Some(first.clone()), spread_topics.into());
    Ok(start)
}

/// `None` unless this process finds the first one's `mark` at that location, and can write there.
fn same_store(location: &Location, mark: &str, patience: &Patience) -> Option<Arc<dyn Objects>> {
    let mut store = store::look_into(location).ok()?;
    let objects = store.objects();
    objects.length(mark).ok()??;
    let own = CheckpointFiles::new(objects.clone(), "").new_name();
    objects
        .put(&own, 0, &|| Box::new(std::io::empty()))
        .and_then(|()| objects.discard(&own))
        .ok()?;
    store.wait_with(patience);
    Some(objects)
}

fn warner(options: &Options) -> Warn {
    let print = options.log.clone();
    Arc::new(move |message| print(LogLine::Warning(&printable(message).replace("\n    ", "\n  "))))
}

fn patience(options: &Options, has_run_before: bool) -> Patience {
    let (at_start, control) =
        (if has_run_before { LATER_CONTACT } else { FIRST_CONTACT }, options.control.clone());
    Patience {
        at_start,
        is_stopping: Arc::new(move || control.is_stopping()),
        warn: warner(options),
    }
}

/// What a run starts from.
struct Found {
    resume: Option<Resume>,
    identity: Option<String>,
    patience: Patience,
    partitions: Vec<Partition>,
    watches: Watches,
    coordinator: Option<(CheckpointCoordinator, CoordinatorHandle)>,
    state: StateResources,
    fence: Fence,
    set_aside: DeadLetters,
}

fn set_up(
    job: &Job,
    options: Options,
    Found { resume, identity, patience, partitions, watches, coordinator, state, fence, set_aside }: Found,
) -> Result<Start, Ending> {
    let (plan, (coordinator, handle)) = (job.plan.clone(), coordinator.unzip());
    let is_pipe = |partition: &Partition| match &partition.feed {
        Feed::File(path) => matches!(job.root, Root::Anywhere) && !path.is_file(),
        feed => matches!(feed, Feed::Stdin),
    };
    let (first_partitions, reads_pipes) = (partitions.len() as u32, partitions.iter().any(is_pipe));
    let control = options.control.clone();
    let placing = Placing {
        plan: plan.clone(),
        registry: Arc::new(PartitionRegistry::new(partitions)),
        abandons_calls: Arc::new(move || !reads_pipes && control.abandons_call()),
        resumes: resume.is_some(),
    };
    let logs: Vec<_> = plan
        .steps
        .iter()
        .enumerate()
        .map(|(index, step)| {
            let metrics = options.monitor.as_ref().and_then(|monitor| monitor.guest_metrics(index));
            Arc::new(StepLog::new(&step.name, options.log.clone(), metrics))
        })
        .collect();
    let set_up = |step: usize, guest: Option<(usize, &Guest)>| {
        let log = logs[step].clone();
        let time = options.monitor.as_ref().map(|monitor| monitor.guest_time(step));
        let setup =
            guest.map(|guest| job.sandbox.set_up(&placing, guest, log, options.calling, time));
        setup.transpose().map_err(|problem| Ending::Failed(problem.cause))
    };
    let steps = || plan.steps.iter().map(|step| &step.kind).enumerate();
    let functions = steps().map(|(step, kind)| {
        let called: BTreeSet<_> = match kind {
            Kind::Select(select) => select.expressions().flat_map(|expr| expr.guests()).collect(),
            _ => kind.aggregate_functions().collect(),
        };
        let each = plan.functions.iter().enumerate().filter(|_| !called.is_empty());
        each.map(|(index, guest)| set_up(step, called.contains(&index).then_some((index, guest))))
            .collect()
    });
    let is_storing = handle.as_ref().is_some_and(|coordinator| coordinator.is_storing);
    // Otherwise the input is still there, and the job can simply be run again.
    let keeps = plan.is_live || reads_pipes || is_storing;
    let kept = if keeps { kept_outputs(&plan, options.hosting.is_some()) } else { Vec::new() };
    let identity = identity.unwrap_or_else(new_identity);
    let begun = options.control.shadow_log().filter(|log| log.is_open() && log.has_begun());
    let recording = begun.map(|log| {
        log.rewind(resume.as_ref().and_then(|resume| resume.manifest().shadow_mark()));
        Recording::new(log, options.workers)
    });
    let former_files = plan.steps.iter().map(|step| match (&step.kind, &resume) {
        (Kind::Source(Source::Bytes(_)), Some(resume)) => {
            resume.manifest().former_files_after(job, &step.name)
        }
        _ => Vec::new(),
    });
    let former_files: Vec<_> = former_files.collect();
    let shared = Shared {
        guests: steps()
            .map(|(step, kind)| set_up(step, kind.guest().map(|guest| (0, guest))))
            .collect::<Result<_, _>>()?,
        triggers: steps()
            .map(|(step, kind)| set_up(step, kind.trigger_function().map(|guest| (1, guest))))
            .collect::<Result<_, _>>()?,
        functions: functions.collect::<Result<_, _>>()?,
        connections: Connections::open(job, &options, &patience, &identity, is_storing)
            .map_err(anyhow::Error::from)?,
        refused: 0.into(),
        wiring: Wiring::new(&plan, kept),
        sandbox: job.sandbox.clone(),
        registry: placing.registry,
        refusal_warnings: Bucket::new(10.0),
        secrets: Secrets::new(&job.variables),
        redaction: Redaction::new(job, &identity, former_files.iter().flatten()),
        former_files,
        identity,
        first_process: None,
        spread_topics: OnceLock::new(),
        state,
        fence,
        set_aside,
        coordinator: handle,
        root: job.root.clone(),
        overflow: OnceLock::new(),
        started_at: OnceLock::new(),
        recording: recording.into(),
        replay: None,
        decode_queue: Default::default(),
        plan,
        options,
        logs,
        first_partitions,
        reads_pipes,
        watches,
        patience,
    };
    Ok(Start { shared, resume, coordinator, store: None })
}

fn refuse_posts(plan: &Plan, options: &Options) -> Result<(), Ending> {
    match plan.posted_sources().next().filter(|_| options.hosting.is_none()) {
        Some(name) => Err(Ending::Refused(format!(
            "source `{name}` takes posts, and only a host can receive them\n  start one with `plimsoll serve`, and use `plimsoll deploy`"
        ))),
        None => Ok(()),
    }
}
