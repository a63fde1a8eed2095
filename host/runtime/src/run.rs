//! Starts a job's workers, and gathers what they did.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow};
use plimsoll_batch::Port;
use plimsoll_peers::Link;
use plimsoll_plan::Plan;
use plimsoll_shares::lock;

use crate::checkpoint::{CheckpointCoordinator, Resume};
use crate::cluster::{
    FollowerMessage, LeaderMessage, Requests, RunSettings, follow_first, listen_to_followers,
};
use crate::context::{Context, OpenContext};
use crate::shadow::ShadowLog;
use crate::start::{self, Start};
use crate::{CheckpointOptions, Ending, Job, Options, StepCounts, Summary, mesh, sinks, worker};

impl Job {
    /// Runs until the input ends, the output closes, it is stopped or something fails.
    pub fn run(&self, options: Options) -> Summary {
        let mut summary = self.empty_summary();
        let (monitor, peers) = (options.monitor.clone(), options.peers.clone());
        let CheckpointOptions { dir, from, .. } = &options.checkpoints;
        let goes_back_in = from.as_ref().and(dir.clone().or(self.plan.checkpoint.dir.clone()));
        let ended = match peers.as_ref().and_then(|peers| peers.first()) {
            Some(first) => follow(self, options, first, &mut summary),
            None => start::prepare(self, options).and_then(|start| run_from(start, &mut summary)),
        };
        monitor.inspect(|monitor| monitor.end());
        summary.ending = ended.unwrap_or_else(|ending| ending);
        if let (Some(location), Ending::Refused(_) | Ending::Failed(_)) =
            (goes_back_in, &summary.ending)
            && peers.as_ref().is_none_or(|peers| peers.first().is_none())
        {
            // If this fails, the next run goes on from the savepoint.
            let _ = self.undo_going_back(&location);
        }
        if let Some(peers) = peers {
            if peers.first().is_none() {
                peers.tell_all(&LeaderMessage::End(summary.clone()));
            }
            peers.part();
        }
        summary
    }

    /// Runs as the shadow of the version whose plan is `live`, until it is stopped, fails, reaches a hold or has handed its state over.
    pub fn run_as_shadow(
        &self,
        live: &Arc<Plan>,
        log: &Arc<ShadowLog>,
        options: Options,
    ) -> Ending {
        let has_handed_over = || options.hosting.iter().any(|own| lock(&own.handover).is_some());
        loop {
            let start = start::prepare_shadow(self, (live, log), options.clone());
            match start.and_then(|start| run_from(start, &mut self.empty_summary())) {
                // Each run of the live job has one of the shadow's.
                Ok(Ending::Stopped) if !has_handed_over() && !log.has_reached_hold() => {}
                Ok(ending) | Err(ending) => return ending,
            }
        }
    }

    fn empty_summary(&self) -> Summary {
        Summary {
            ending: Ending::Finished,
            steps: vec![StepCounts::default(); self.plan.steps.len()],
            written: 0,
            refused: 0,
            guest_memory: 0,
            plain_calls: 0,
            checkpoint: None,
        }
    }
}

/// Runs this process's workers as the first process says, and takes its word for how the job ended.
fn follow(
    job: &Job,
    options: Options,
    first: &Arc<Link>,
    summary: &mut Summary,
) -> Result<Ending, Ending> {
    while let Some(message) = first.next_note() {
        match message {
            LeaderMessage::Start(settings) => {
                let (requests, answers) = Requests::new(first);
                let prepared = start::prepare_follower(job, options.clone(), *settings, &requests);
                let Start { shared, resume, coordinator, .. } = prepared.inspect_err(|ending| {
                    options.peers.iter().for_each(|peers| peers.give_up(ending))
                })?;
                let context = Context { worker: 0, shared: Arc::new(shared) };
                let parts =
                    coordinator.map(CheckpointCoordinator::into_receivers).unwrap_or_default();
                let ending = follow_first(&context, (first, answers), parts, || {
                    run_workers(&context, resume, summary)
                });
                requests.close();
                summary.ending = ending.unwrap_or_else(Ending::from);
                if context.control().has_abandoned_call() {
                    first.send_note(&FollowerMessage::AbandonedCall);
                }
                first.send_note(&FollowerMessage::Done(summary.clone()));
            }
            LeaderMessage::End(whole) => {
                *summary = whole;
                return Ok(summary.ending.clone());
            }
            _ => {}
        }
    }
    Err(Ending::Failed("process 0 has left without a word, which is a bug in Plimsoll".into()))
}

fn run_from(start: Start, summary: &mut Summary) -> Result<Ending, Ending> {
    let is_finished = start.resume.as_ref().is_some_and(|resume| resume.manifest().is_finished);
    let settings = start.shared.options.peers.is_some().then(|| start.settings());
    let Start { shared, resume, coordinator, .. } = start;
    let context = Context { worker: 0, shared: Arc::new(shared) };
    summary.checkpoint = resume.as_ref().map(|resume| resume.manifest().number);
    if let Some(resume) = resume.as_ref().filter(|_| is_finished) {
        return sinks::publish_what_is_owed(&context, resume).map(|()| Ending::AlreadyFinished);
    }
    let spread_topics = sinks::spread_topics(&context)?;
    context.shared.spread_topics.get_or_init(|| spread_topics.clone());
    sinks::settle_other_processes(OpenContext { context: &context, resume: resume.as_ref() })?;
    let ending = std::thread::scope(|scope| {
        let coordinating = coordinator.zip(context.coordinator()).map(|(coordinator, link)| {
            let thread = std::thread::Builder::new().name("keeper".into());
            thread.spawn_scoped(scope, || coordinator.run(&context, link))
        });
        let coordinating =
            coordinating.transpose().map_err(|error| anyhow!("cannot start a thread: {error}"))?;
        let followers = context.options().peers.as_ref().zip(settings).map(|(peers, settings)| {
            peers.tell_all(&LeaderMessage::Start(RunSettings { spread_topics, ..settings }.into()));
            listen_to_followers(scope, &context, peers)
        });
        let mut ending = run_workers(&context, resume, summary);
        context.coordinator().iter().for_each(|link| link.close());
        let coordinated = coordinating.map(|coordinating| coordinating.join());
        for theirs in followers.into_iter().flat_map(|close| close()) {
            summary.add(&theirs);
            // Only its own process knows why a sink has failed.
            if let (
                Ok(Ending::Finished | Ending::Stopped | Ending::Interrupted),
                Ending::Failed(_),
            ) = (&ending, &theirs.ending)
            {
                ending = Ok(theirs.ending);
            }
        }
        if let Some(coordinated) = coordinated {
            let newest = coordinated
                .map_err(|_| anyhow!("checkpoints failed, which is a bug in Plimsoll"))?;
            summary.checkpoint = newest.or(summary.checkpoint);
        }
        summary.refused = context.shared.refused.load(Ordering::Relaxed);
        summary.written = summary.written.saturating_sub(summary.refused);
        context.hosting().inspect(|hosting| {
            hosting.findings.discards.put_back(context.root(), &context.shared.patience.warn)
        });
        ending
    });
    let ending = match ending? {
        Ending::Failed(_) if context.control().has_abandoned_call() => Ending::Interrupted,
        ending => ending,
    };
    match (ending, context.coordinator().and_then(|link| link.failure())) {
        (Ending::Finished | Ending::Stopped | Ending::Interrupted, Some(failure)) => {
            Err(Ending::Failed(failure.clone()))
        }
        // A coordinator that fails gives its lease back, which the sinks may have noticed first.
        (Ending::Failed(_), Some(failure)) if context.fence().check().is_err() => {
            Err(Ending::Failed(failure.clone()))
        }
        (ending, _) => Ok(ending),
    }
}

fn run_workers(context: &Context, resume: Option<Resume>, summary: &mut Summary) -> Result<Ending> {
    let shared = context.shared.clone();
    context
        .monitor()
        .inspect(|monitor| monitor.begin(&shared.registry, shared.state.memory_limit()));
    // Each worker takes its own, so the checkpoint is freed when the last has restored its keys.
    let resumes = Mutex::new(vec![resume.map(Arc::new); context.options().workers]);
    let reports =
        mesh::run(context.options().workers, context.options().peers.as_deref(), move |mesh| {
            let resume = lock(&resumes).pop().flatten();
            worker::run(&Context { worker: mesh.index(), shared: shared.clone() }, resume, mesh)
        })?;
    // After a handover, compactions go on.
    if !context.control().is_handing_over() {
        context.state().close();
    }
    for (step, log) in context.shared.logs.iter().enumerate() {
        log.close(context.wiring().kept().contains(&(step, Port::ERRORS)));
    }
    context.shared.set_aside.close();
    let guests =
        context.shared.guests.iter().chain(context.shared.functions.iter().flatten()).flatten();
    summary.plain_calls = guests.clone().map(|setup| setup.plain_calls()).sum();
    summary.guest_memory = guests.map(|setup| setup.peak_memory()).max().unwrap_or(0);
    let mut endings = Vec::new();
    for report in reports {
        let report =
            report.ok_or_else(|| anyhow!("a worker crashed, which is a bug in Plimsoll"))?;
        report.steps.into_iter().for_each(|(step, counts)| summary.steps[step] += counts);
        summary.written += report.written;
        endings.push(report.ending);
    }
    // The first worker has the sinks, so it knows of whatever stopped the job.
    Ok(endings.swap_remove(0))
}
