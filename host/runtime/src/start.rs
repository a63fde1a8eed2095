//! All that happens before the workers start: finding the checkpoint, the topics and the partitions.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use plimsoll_connectors::input::Position;
use plimsoll_connectors::kafka::{Patience, Watch};
use plimsoll_connectors::{Root, Warn, lock};
use plimsoll_plan::{Delivery, Feed, Guest, Kind, Partition, Plan, Roster, Source, Target};
use plimsoll_sandbox::Placing;

use crate::checkpoint::{Archive, Checkpoint, HandedKeys, Handover, Keeper, Link, Resume};
use crate::cluster::Briefing;
use crate::context::Shared;
use crate::log::{StepLog, printable};
use crate::stream::Wiring;
use crate::{Ending, Job, Monitor, Options};

const USUAL_PERIOD: Duration = Duration::from_secs(10);

/// Readers of a topic wait for each checkpoint, and lag monitors for each commit.
const KAFKA_PERIOD: Duration = Duration::from_secs(1);

/// A job that has run before has the right address, and its brokers may be restarting.
const FIRST_CONTACT: Duration = Duration::from_secs(10);
const LATER_CONTACT: Duration = Duration::from_secs(45);

pub(crate) struct Start {
    pub shared: Shared,
    pub resume: Option<Resume>,
    pub keeper: Option<Keeper>,
}

/// In a cluster, the first process prepares as if it were alone, and briefs the others.
pub(crate) fn prepare(job: &Job, mut options: Options) -> Result<Start, Ending> {
    let plan = job.plan.clone();
    refuse_posts(&plan, &options)?;
    let warn = warner(&options);
    let location = options.checkpoints.dir.as_ref().or(plan.checkpoint.dir.as_ref());
    if location.is_none() {
        go_without_checkpoints(&plan, &options, &warn)?;
    }
    let (mut archive, handed) =
        match options.hosting.as_ref().and_then(|hosting| lock(&hosting.handover).take()) {
            Some(Handover { archive, checkpoint, keys }) => {
                (Some(archive), Some((checkpoint, keys)))
            }
            None => (location.map(Archive::hold).transpose().map_err(Ending::Failed)?, None),
        };
    let next_number = archive.as_ref().map_or(1, Archive::next_number);
    let (resume, identity) = match &mut archive {
        Some(archive) => look_back(job, archive, handed, &mut options, &warn)?,
        None => (None, None),
    };
    let patience = patience(&options, resume.is_some());
    let (partitions, watches) = match &resume {
        Some(resume) if resume.manifest().is_finished => Default::default(),
        resume => find_partitions(&plan, resume.as_ref(), &options, &patience, &[])
            .map_err(Ending::Failed)?,
    };
    if let Some(archive) = archive.as_mut().filter(|_| options.checkpoints.fresh) {
        match options.hosting {
            // Until a new one is durable, the host may have to go back to the old version.
            Some(_) => archive.obsolete_before = next_number,
            None => archive.clear().map_err(Ending::Failed)?,
        }
    }
    let every = period(&plan, &options, archive.is_some());
    let keeper = (archive.is_some() || !watches.is_empty())
        .then(|| Keeper::new(archive, next_number, every, options.all_workers()));
    set_up(job, options, Found { resume, identity, patience, partitions, watches, keeper })
}

impl Start {
    pub fn briefing(&self) -> Briefing {
        let Shared { options, keeper, watches, .. } = &self.shared;
        Briefing {
            checkpoint: self.resume.as_ref().map(|resume| resume.checkpoint.stored().into()),
            published: self.resume.as_ref().map_or(0, |resume| resume.published),
            flags: options.checkpoints.clone(),
            stores_checkpoints: keeper.as_ref().is_some_and(|keeper| keeper.is_storing),
            topic_sizes: watches.iter().map(|(_, watch)| watch.starts.len()).collect(),
            is_watched: options.monitor.is_some(),
        }
    }
}

pub(crate) fn prepare_as_briefed(
    job: &Job,
    mut options: Options,
    briefing: Briefing,
) -> Result<Start, Ending> {
    let Briefing { checkpoint, published, flags, stores_checkpoints, topic_sizes, is_watched } =
        briefing;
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
        find_partitions(&job.plan, resume.as_ref(), &options, &patience, &topic_sizes)
            .map_err(Ending::Failed)?;
    let keeper = (stores_checkpoints || !watches.is_empty()).then(|| {
        let (keeper, mut link) = Keeper::new(None, 0, USUAL_PERIOD, options.all_workers());
        link.is_storing = stores_checkpoints;
        (keeper, link)
    });
    set_up(job, options, Found { resume, identity: None, patience, partitions, watches, keeper })
}

fn warner(options: &Options) -> Warn {
    let print = options.log.clone();
    Arc::new(move |message| {
        print(&format!("warning: {}", printable(message).replace("\n    ", "\n  ")))
    })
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
    keeper: Option<(Keeper, Link)>,
}

fn set_up(
    job: &Job,
    options: Options,
    Found { resume, identity, patience, partitions, watches, keeper }: Found,
) -> Result<Start, Ending> {
    let (plan, (keeper, link)) = (job.plan.clone(), keeper.unzip());
    let is_pipe = |partition: &Partition| match &partition.feed {
        Feed::File(path) => matches!(job.root, Root::Anywhere) && !path.is_file(),
        feed => matches!(feed, Feed::Stdin),
    };
    let (first_partitions, reads_pipes) = (partitions.len() as u32, partitions.iter().any(is_pipe));
    let control = options.control.clone();
    let placing = Placing {
        plan: plan.clone(),
        roster: Arc::new(Roster::new(partitions)),
        abandons_calls: Arc::new(move || !reads_pipes && control.abandons_call()),
    };
    let logs: Vec<_> = plan
        .steps
        .iter()
        .map(|step| Arc::new(StepLog::new(&step.name, options.log.clone())))
        .collect();
    let set_up = |step: usize, guest: Option<&Guest>| {
        let log = logs[step].clone();
        let log = Arc::new(move |line: &[u8]| log.guest_line(line));
        let time = options.monitor.as_ref().map(|monitor| monitor.guest_time(step));
        let setup =
            guest.map(|guest| job.sandbox.set_up(&placing, guest, log, options.calling, time));
        setup.transpose().map_err(|problem| Ending::Failed(problem.cause))
    };
    let steps = || plan.steps.iter().map(|step| &step.kind).enumerate();
    let functions = steps().map(|(step, kind)| {
        let Kind::Select(select) = kind else { return Ok(Vec::new()) };
        let called: BTreeSet<_> = select.expressions().flat_map(|expr| expr.guests()).collect();
        let each = plan.functions.iter().enumerate();
        each.map(|(index, guest)| set_up(step, called.contains(&index).then_some(guest))).collect()
    });
    let shared = Shared {
        guests: steps().map(|(step, kind)| set_up(step, kind.guest())).collect::<Result<_, _>>()?,
        functions: functions.collect::<Result<_, _>>()?,
        wiring: Wiring::new(&plan),
        sandbox: job.sandbox.clone(),
        roster: placing.roster,
        identity: identity.unwrap_or_else(|| format!("{:016x}", RandomState::new().hash_one(0))),
        keeper: link,
        root: job.root.clone(),
        overflow: OnceLock::new(),
        board: Default::default(),
        plan,
        options,
        logs,
        first_partitions,
        reads_pipes,
        watches,
        patience,
    };
    Ok(Start { shared, resume, keeper })
}

fn refuse_posts(plan: &Plan, options: &Options) -> Result<(), Ending> {
    match plan.posted_sources().next().filter(|_| options.hosting.is_none()) {
        Some(name) => Err(Ending::Refused(format!(
            "source `{name}` takes posts, and only a host can receive them\n  start one with `plimsoll serve`, and use `plimsoll deploy`"
        ))),
        None => Ok(()),
    }
}

fn wants_transactions(plan: &Plan) -> impl Iterator<Item = &str> {
    plan.sinks.iter().filter_map(|sink| match &sink.target {
        Target::Kafka(kafka) if kafka.delivery != Some(Delivery::AtLeastOnce) => Some(&*sink.name),
        _ => None,
    })
}

fn period(plan: &Plan, options: &Options, is_storing: bool) -> Duration {
    match options.checkpoints.every.or(plan.checkpoint.every) {
        Some(every) => Duration::from_millis(every.0.unsigned_abs()),
        None if !is_storing || wants_transactions(plan).next().is_some() => KAFKA_PERIOD,
        None => USUAL_PERIOD,
    }
}

fn go_without_checkpoints(plan: &Plan, options: &Options, warn: &Warn) -> Result<(), Ending> {
    const REMEDY: &str = "add --checkpoint-dir DIR, or `dir` under [checkpoint]";
    let rolls =
        plan.sinks.iter().find(|sink| matches!(sink.target, Target::File { roll: Some(_), .. }));
    let flags = &options.checkpoints;
    let needs = [
        rolls.map(|sink| format!("`roll` of sink `{}`", sink.name)),
        flags.every.map(|_| "--checkpoint-every".into()),
        flags.reset_watermarks.then(|| "--reset-watermarks".into()),
        flags.allow_repeats.then(|| "--allow-repeats".into()),
        flags.drop_state.first().map(|_| "--drop-state".into()),
    ];
    if let Some(what) = needs.into_iter().flatten().next() {
        return Err(Ending::Refused(format!(
            "{what} needs checkpoints, and the job keeps none\n  {REMEDY}"
        )));
    }
    for sink in wants_transactions(plan) {
        warn(&format!(
            "sink `{sink}` delivers at least once, as the job keeps no checkpoints; for exactly once, {REMEDY}"
        ));
    }
    Ok(())
}

/// What to resume from, and the identity that the job has had.
fn look_back(
    job: &Job,
    archive: &mut Archive,
    handed: Option<(Checkpoint, HandedKeys)>,
    options: &mut Options,
    warn: &Warn,
) -> Result<(Option<Resume>, Option<String>), Ending> {
    let (checkpoint, keys) = match handed {
        Some((checkpoint, keys)) => (Some(checkpoint), Some(keys)),
        None if options.checkpoints.fresh => {
            (archive.newest_whole(&(Arc::new(|_: &str| {}) as Warn)).ok().flatten(), None)
        }
        None => (archive.newest_whole(warn).map_err(Ending::Failed)?, None),
    };
    let Some(mut checkpoint) = checkpoint else { return Ok((None, None)) };
    tell_host(&mut checkpoint, options);
    // Under its old identity, even a job that starts over ends any transaction that it left open.
    let identity = Some(checkpoint.manifest.identity.clone());
    if options.checkpoints.fresh {
        return Ok((None, identity));
    }
    let resume = Resume::new(checkpoint, keys, archive.published, job, &options.checkpoints)?;
    let manifest = resume.manifest();
    if !manifest.is_finished && !resume.is_handover() {
        (options.log)(&format!(
            "resuming from checkpoint {}, taken at {}",
            manifest.number, manifest.taken_at
        ));
    }
    for name in options.checkpoints.drop_state.iter().filter(|_| !manifest.is_finished) {
        warn(&format!("the state of `{name}` is dropped"));
    }
    if !manifest.is_finished && options.checkpoints.reset_watermarks {
        warn("watermarks start over, so windows that have fired may fire again");
    }
    Ok((Some(resume), identity))
}

/// Takes up where a hosted job's queues and counters stood, and reopens it if it is to go on.
fn tell_host(Checkpoint { manifest, .. }: &mut Checkpoint, options: &mut Options) {
    let (Some(hosting), Some(hosted)) = (&options.hosting, &manifest.hosted) else { return };
    for (source, place) in manifest.places() {
        hosting.queues.get(source).inspect(|queue| queue.rewind(place));
    }
    if !options.checkpoints.fresh {
        *lock(&hosting.findings.before) = hosted.figures.clone();
        hosting.findings.was_drained.store(hosted.is_drained && hosting.drains, Ordering::Relaxed);
    }
    if (manifest.is_finished && hosting.reopens) || (hosted.is_drained && !hosting.drains) {
        (manifest.is_finished, options.checkpoints.reset_watermarks) = (false, true);
    }
}

type Watches = Vec<(usize, Watch)>;

/// The plan's, those of the topics, and the followed files that a checkpoint knows of.
fn find_partitions(
    plan: &Plan,
    resume: Option<&Resume>,
    options: &Options,
    patience: &Patience,
    topic_sizes: &[usize],
) -> Result<(Vec<Partition>, Watches), String> {
    let (mut partitions, mut watches) = (plan.partitions.clone(), Vec::new());
    for (source, step) in plan.steps.iter().enumerate() {
        let saved = resume.into_iter().flat_map(|resume| resume.partitions_of(step));
        match &step.kind {
            Kind::Source(Source::Followed(..)) => {
                let mut names: Vec<_> = saved.map(|saved| saved.name.clone()).collect();
                if names.is_empty()
                    && options.hosting.as_ref().is_some_and(|hosting| hosting.drains)
                {
                    // Only a partition's end brings the final watermark, so a nameless one stands in.
                    names.push(String::new());
                }
                partitions.extend(names.into_iter().map(|name| Partition {
                    source,
                    name,
                    feed: Feed::Followed,
                }));
            }
            Kind::Source(Source::Kafka(kafka)) => {
                let offsets = saved.filter_map(|saved| match saved.position {
                    Some(Position::Kafka(offsets)) => Some((saved.index?, offsets)),
                    _ => None,
                });
                let offsets =
                    Some(offsets.collect::<Vec<_>>()).filter(|offsets| !offsets.is_empty());
                let flags = &options.checkpoints;
                let starts_over = flags.fresh || flags.drop_state.contains(&step.name);
                let watch = Watch::open(kafka, offsets.as_deref(), starts_over, patience)
                    .map_err(|cause| format!("source `{}`: {cause}", step.name))?;
                let size = topic_sizes.get(watches.len()).copied().unwrap_or(watch.starts.len());
                partitions.extend((0..size as i32).map(|index| kafka.partition(source, index)));
                watches.push((source, watch));
            }
            _ => {}
        }
    }
    partitions.sort_by_key(|partition| &plan.steps[partition.source].name);
    Ok((partitions, watches))
}
