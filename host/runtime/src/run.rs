//! Starts a job's workers, and gathers what they did.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use plimsoll_core::Port;
use plimsoll_peers::Link;
use plimsoll_sandbox::Calling;
use plimsoll_shares::lock;
use serde::{Deserialize, Serialize};

use crate::checkpoint::{Keeper, Resume};
use crate::cluster::{Note, Word, listen_to_followers, report_to_first};
use crate::context::Context;
use crate::log::Print;
use crate::start::{self, Start};
use crate::{
    Checkpoints, Control, Hosting, Job, Monitor, Observer, Peers, StepCounts, Summary, mesh, sinks,
    worker,
};

/// How to run a job. None of this changes its results.
#[derive(Clone)]
pub struct Options {
    /// In this process.
    pub workers: usize,
    pub peers: Option<Arc<Peers>>,
    /// About how much each worker reads in a round.
    pub round_bytes: usize,
    pub calling: Calling,
    /// Takes warnings and what guests print.
    pub log: Print,
    pub progress: Arc<Progress>,
    pub checkpoints: Checkpoints,
    pub control: Arc<Control>,
    pub hosting: Option<Arc<Hosting>>,
    pub observer: Option<Arc<dyn Observer>>,
    /// It must have been made for this plan and as many workers.
    pub monitor: Option<Arc<Monitor>>,
    /// Stops the job after the round in which it has read this many records.
    pub stop_after: Option<u64>,
}

/// Counters that another thread can watch.
#[derive(Default)]
pub struct Progress {
    /// Taken from files, before they are unpacked.
    pub bytes: Arc<AtomicU64>,
    pub records: AtomicU64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Finished,
    /// Its checkpoint says that an earlier run finished.
    AlreadyFinished,
    /// It was asked to, and has taken a checkpoint if it keeps any.
    Stopped,
    /// It was asked to stop in the middle of more work than is worth waiting for.
    Interrupted,
    /// Whoever was reading a sink's pipe has stopped.
    OutputClosed,
    /// It did not start, as the job or the options are wrong.
    Refused(String),
    Failed(String),
}

impl Default for Options {
    fn default() -> Self {
        Self {
            workers: 1,
            peers: None,
            round_bytes: 256 << 10,
            calling: Calling::USUAL,
            log: Arc::new(|_| {}),
            progress: Arc::default(),
            checkpoints: Checkpoints::default(),
            control: Arc::default(),
            hosting: None,
            observer: None,
            monitor: None,
            stop_after: None,
        }
    }
}

impl Options {
    pub(crate) fn all_workers(&self) -> usize {
        self.workers * self.peers.as_ref().map_or(1, |peers| peers.links.len())
    }
}

impl Job {
    /// Runs until the input ends, the output closes, it is stopped or something fails.
    pub fn run(&self, options: Options) -> Summary {
        let steps = vec![StepCounts::default(); self.plan.steps.len()];
        let mut summary = Summary {
            ending: Ending::Finished,
            steps,
            written: 0,
            guest_memory: 0,
            checkpoint: None,
        };
        let (monitor, peers) = (options.monitor.clone(), options.peers.clone());
        let ended = match peers.as_ref().and_then(|peers| peers.first()) {
            Some(first) => follow(self, options, first, &mut summary),
            None => start::prepare(self, options).and_then(|start| run_from(start, &mut summary)),
        };
        monitor.inspect(|monitor| monitor.end());
        summary.ending = ended.unwrap_or_else(|ending| ending);
        if let Some(peers) = peers {
            if peers.first().is_none() {
                peers.tell_all(&Word::End(summary.clone()));
            }
            peers.part();
        }
        summary
    }
}

/// Runs this process's workers as the first process says, and takes its word for how the job ended.
fn follow(
    job: &Job,
    options: Options,
    first: &Arc<Link>,
    summary: &mut Summary,
) -> Result<Ending, Ending> {
    while let Some(word) = first.next_note() {
        match word {
            Word::Start(settlement) => {
                let Start { shared, resume, keeper } =
                    start::prepare_as_settled(job, options.clone(), *settlement).inspect_err(
                        |ending| options.peers.iter().for_each(|peers| peers.give_up(ending)),
                    )?;
                let context = Context { worker: 0, shared: Arc::new(shared) };
                let parts = keeper.map(Keeper::into_receivers).unwrap_or_default();
                let ending = report_to_first(&context, first, parts, || {
                    run_workers(&context, resume, summary)
                });
                summary.ending = ending.unwrap_or_else(Ending::Failed);
                if context.control().has_abandoned_call() {
                    first.send_note(&Note::AbandonedCall);
                }
                first.send_note(&Note::Done(summary.clone()));
            }
            Word::End(whole) => {
                *summary = whole;
                return Ok(summary.ending.clone());
            }
        }
    }
    Err(Ending::Failed("process 0 has left without a word, which is a bug in Plimsoll".into()))
}

fn run_from(start: Start, summary: &mut Summary) -> Result<Ending, Ending> {
    let is_finished = start.resume.as_ref().is_some_and(|resume| resume.manifest().is_finished);
    if let Some(peers) = start.shared.options.peers.as_ref().filter(|_| !is_finished) {
        peers.tell_all(&Word::Start(start.settlement().into()));
    }
    let Start { shared, resume, keeper } = start;
    let context = Context { worker: 0, shared: Arc::new(shared) };
    summary.checkpoint = resume.as_ref().map(|resume| resume.manifest().number);
    if let Some(resume) = resume.as_ref().filter(|_| is_finished) {
        return sinks::publish_what_is_owed(&context, resume).map(|()| Ending::AlreadyFinished);
    }
    let ending = std::thread::scope(|scope| {
        let keeping = keeper.zip(context.keeper()).map(|(keeper, link)| {
            let thread = std::thread::Builder::new().name("keeper".into());
            thread.spawn_scoped(scope, || keeper.run(&context, link))
        });
        let keeping =
            keeping.transpose().map_err(|error| format!("cannot start a thread: {error}"))?;
        let followers = context
            .options()
            .peers
            .as_ref()
            .map(|peers| listen_to_followers(scope, &context, peers));
        let ending = run_workers(&context, resume, summary);
        followers.into_iter().flat_map(|wait| wait()).for_each(|theirs| summary.add(&theirs));
        context.keeper().iter().for_each(|link| link.close());
        if let Some(keeping) = keeping {
            let newest =
                keeping.join().map_err(|_| "checkpoints failed, which is a bug in Plimsoll")?;
            summary.checkpoint = newest.or(summary.checkpoint);
        }
        context.hosting().inspect(|hosting| hosting.findings.discards.put_back(&context));
        ending
    });
    let ending = match ending.map_err(Ending::Failed)? {
        Ending::Failed(_) if context.control().has_abandoned_call() => Ending::Interrupted,
        ending => ending,
    };
    match (ending, context.keeper().and_then(|link| link.failure())) {
        (Ending::Finished | Ending::Stopped | Ending::Interrupted, Some(failure)) => {
            Err(Ending::Failed(failure.clone()))
        }
        // A keeper that fails gives its lease back, which the sinks may have noticed first.
        (Ending::Failed(_), Some(failure)) if context.fence().check().is_err() => {
            Err(Ending::Failed(failure.clone()))
        }
        (ending, _) => Ok(ending),
    }
}

fn run_workers(
    context: &Context,
    resume: Option<Resume>,
    summary: &mut Summary,
) -> Result<Ending, String> {
    let shared = context.shared.clone();
    context.monitor().inspect(|monitor| monitor.begin(&shared.roster));
    // Each worker takes its own, so the checkpoint is freed when the last has restored its keys.
    let resumes = Mutex::new(vec![resume.map(Arc::new); context.options().workers]);
    let reports =
        mesh::run(context.options().workers, context.options().peers.as_deref(), move |mesh| {
            let resume = lock(&resumes).pop().flatten();
            worker::run(&Context { worker: mesh.index(), shared: shared.clone() }, resume, mesh)
        })?;
    for (step, log) in context.shared.logs.iter().enumerate() {
        log.close(context.wiring().kept().contains(&(step, Port::ERRORS)));
    }
    context.shared.set_aside.close(context);
    let guests =
        context.shared.guests.iter().chain(context.shared.functions.iter().flatten()).flatten();
    summary.guest_memory = guests.map(|setup| setup.peak_memory()).max().unwrap_or(0);
    let mut endings = Vec::new();
    for report in reports {
        let report = report.ok_or("a worker crashed, which is a bug in Plimsoll")?;
        report.steps.into_iter().for_each(|(step, counts)| summary.steps[step] += counts);
        summary.written += report.written;
        endings.push(report.ending);
    }
    // The first worker has the sinks, so it knows of whatever stopped the job.
    Ok(endings.swap_remove(0))
}
