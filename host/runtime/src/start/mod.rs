//! All that happens before the workers start: finding the checkpoint, the topics and the partitions.

mod needs;
mod partitions;
mod resuming;

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use plimsoll_connectors::kafka::Patience;
use plimsoll_connectors::store::Fence;
use plimsoll_connectors::{Root, Warn};
use plimsoll_plan::{Feed, Guest, Kind, Partition, Plan, Roster};
use plimsoll_sandbox::Placing;
use plimsoll_shares::lock;

use self::needs::{USUAL_PERIOD, go_without_checkpoints, period};
use self::partitions::{Watches, find_partitions};
use self::resuming::look_back;
use crate::checkpoint::{Archive, Checkpoint, Handover, Keeper, KeeperHandle, Redaction, Resume};
use crate::cluster::Settlement;
use crate::context::Shared;
use crate::log::{Bucket, StepLog, printable};
use crate::set_aside::{DeadLetters, kept_outputs};
use crate::stream::Wiring;
use crate::{Ending, Job, Monitor, Options, Secrets};

/// A job that has run before has the right address, and its brokers may be restarting.
const FIRST_CONTACT: Duration = Duration::from_secs(10);
const LATER_CONTACT: Duration = Duration::from_secs(45);

pub(crate) struct Start {
    pub shared: Shared,
    pub resume: Option<Resume>,
    pub keeper: Option<Keeper>,
}

/// In a cluster, the first process prepares as if it were alone, and tells the others what it has settled.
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
    let set_aside = DeadLetters::open(&plan, &options, location).map_err(Ending::Failed)?;
    let next_number = archive.as_ref().map_or(1, Archive::next_number);
    let (resume, identity) = match &mut archive {
        Some(archive) => look_back(job, archive, handed, &mut options, &warn)?,
        None => (None, None),
    };
    let patience = patience(&options, resume.is_some());
    archive.iter_mut().for_each(|archive| archive.wait_with(&patience));
    let fence = archive.as_ref().map(Archive::fence).unwrap_or_default();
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
    set_up(
        job,
        options,
        Found { resume, identity, patience, partitions, watches, keeper, fence, set_aside },
    )
}

impl Start {
    pub fn settlement(&self) -> Settlement {
        let Shared { options, keeper, watches, .. } = &self.shared;
        Settlement {
            checkpoint: self.resume.as_ref().map(|resume| resume.checkpoint.stored().into()),
            published: self.resume.as_ref().map_or(0, |resume| resume.published),
            flags: options.checkpoints.clone(),
            stores_checkpoints: keeper.as_ref().is_some_and(|keeper| keeper.is_storing),
            topic_sizes: watches.iter().map(|(_, watch)| watch.starts.len()).collect(),
            is_watched: options.monitor.is_some(),
        }
    }
}

pub(crate) fn prepare_as_settled(
    job: &Job,
    mut options: Options,
    settlement: Settlement,
) -> Result<Start, Ending> {
    let Settlement { checkpoint, published, flags, stores_checkpoints, topic_sizes, is_watched } =
        settlement;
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
        let (keeper, mut handle) = Keeper::new(None, 0, USUAL_PERIOD, options.all_workers());
        handle.is_storing = stores_checkpoints;
        (keeper, handle)
    });
    // Only the first process writes anything.
    let (fence, set_aside) = (Fence::default(), DeadLetters::in_log(&job.plan));
    set_up(
        job,
        options,
        Found { resume, identity: None, patience, partitions, watches, keeper, fence, set_aside },
    )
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
    keeper: Option<(Keeper, KeeperHandle)>,
    fence: Fence,
    set_aside: DeadLetters,
}

fn set_up(
    job: &Job,
    options: Options,
    Found { resume, identity, patience, partitions, watches, keeper, fence, set_aside }: Found,
) -> Result<Start, Ending> {
    let (plan, (keeper, handle)) = (job.plan.clone(), keeper.unzip());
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
        resumes: resume.is_some(),
    };
    let logs: Vec<_> = plan
        .steps
        .iter()
        .map(|step| Arc::new(StepLog::new(&step.name, options.log.clone())))
        .collect();
    let set_up = |step: usize, guest: Option<(usize, &Guest)>| {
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
        each.map(|(index, guest)| set_up(step, called.contains(&index).then_some((index, guest))))
            .collect()
    });
    // Otherwise the input is still there, and the job can simply be run again.
    let keeps =
        plan.is_live || reads_pipes || handle.as_ref().is_some_and(|keeper| keeper.is_storing);
    let kept = if keeps { kept_outputs(&plan, options.hosting.is_some()) } else { Vec::new() };
    let identity = identity.unwrap_or_else(|| format!("{:016x}", RandomState::new().hash_one(0)));
    let shared = Shared {
        guests: steps()
            .map(|(step, kind)| set_up(step, kind.guest().map(|guest| (0, guest))))
            .collect::<Result<_, _>>()?,
        functions: functions.collect::<Result<_, _>>()?,
        wiring: Wiring::new(&plan, kept),
        sandbox: job.sandbox.clone(),
        roster: placing.roster,
        refusal_warnings: Bucket::new(10.0),
        secrets: Secrets::new(&job.variables),
        redaction: Redaction::new(job, &identity),
        identity,
        fence,
        set_aside,
        keeper: handle,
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
