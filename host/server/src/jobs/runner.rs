//! The thread that runs one version of a job, and runs it again if it fails.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use plimsoll_plan::Location;
use plimsoll_runtime::{
    CheckpointManifest, CheckpointOptions, Control, Ending, Findings, Handover, Hosting, Job,
    Options,
};
use plimsoll_shares::lock;
use tracing::{error, info};

use crate::error::Error;
use crate::jobs::record::{DesiredState, LastFailure, ResumeFlags, Version};
use crate::jobs::{HostedJob, load};
use crate::log::{JobLog, OPERATOR};
use crate::wire::JobState;

/// Less than a job has on its own, as the records of a round count towards their tenant's memory.
pub(super) const ROUND_BYTES: usize = 256 << 10;

/// The pause before each restart. After the last, the job counts as failed.
const PAUSES: [Duration; 3] =
    [Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(4)];

/// Between the tries of a job that has failed for a cause outside it, such as a full disk.
const RETRY_PAUSE: Duration = Duration::from_secs(10);

/// A run that lasts this long wipes out the failures before it.
const HEALTHY_TIME: Duration = Duration::from_secs(600);

pub(crate) struct Runner {
    control: Arc<Control>,
    thread: JoinHandle<Option<Handover>>,
}

pub(super) struct Launch {
    pub version: Arc<Version>,
    /// It is loaded anew if this is `None`, and for each restart.
    pub job: Option<Arc<Job>>,
    pub handover: Option<Handover>,
    pub flags: ResumeFlags,
    pub skips: Vec<String>,
    pub drains: bool,
}

/// A launch that somebody waits for. It has worked with its first checkpoint, and is not tried again.
struct AwaitedStart {
    on_success: Box<dyn FnOnce() + Send>,
    verdict: Sender<Result<(), LastFailure>>,
}

impl Runner {
    /// Returns at once.
    pub(super) fn start(job: &Arc<HostedJob>, launch: Launch) -> Result<Self, Error> {
        Self::spawn(job, launch, None)
    }

    /// Returns once the first checkpoint is durable and `on_success` has run.
    pub(super) fn start_and_wait(
        job: &Arc<HostedJob>,
        launch: Launch,
        on_success: impl FnOnce() + Send + 'static,
    ) -> Result<Self, LastFailure> {
        let failure = |error: Error| LastFailure { message: error.in_words(), culprit: None };
        let (verdict, awaited) = channel();
        let runner = Self::spawn(
            job,
            launch,
            Some(AwaitedStart { on_success: Box::new(on_success), verdict }),
        )
        .map_err(failure)?;
        match awaited.recv().unwrap_or_else(|_| Err(failure(Error::bug()))) {
            Ok(()) => Ok(runner),
            Err(failure) => {
                runner.stop();
                Err(failure)
            }
        }
    }

    fn spawn(
        job: &Arc<HostedJob>,
        launch: Launch,
        awaited_start: Option<AwaitedStart>,
    ) -> Result<Self, Error> {
        let control = Arc::<Control>::default();
        job.shadow_log(launch.version.number).into_iter().for_each(|log| control.record_in(log));
        job.state().control = Some(control.clone());
        let supervisor = Supervisor {
            job: job.clone(),
            control: control.clone(),
            launch,
            awaited_start: Arc::new(Mutex::new(awaited_start)),
            would_fail_again: false,
        };
        let thread = std::thread::Builder::new().name("job".into()).spawn(|| supervisor.run());
        let thread = thread
            .map_err(|error| Error::busy(format!("the host cannot start a thread: {error}")))?;
        Ok(Self { control, thread })
    }

    pub(super) fn is_alive(&self) -> bool {
        !self.thread.is_finished()
    }

    /// Stops the job with a checkpoint, and waits for that.
    pub(super) fn stop(self) {
        self.control.stop();
        let _ = self.thread.join();
    }

    /// `None` if the job could not; its newest checkpoint then has all that counts.
    pub(super) fn hand_over(self) -> Option<Handover> {
        self.control.hand_over();
        self.thread.join().ok().flatten()
    }
}

struct Supervisor {
    job: Arc<HostedJob>,
    control: Arc<Control>,
    launch: Launch,
    awaited_start: Arc<Mutex<Option<AwaitedStart>>>,
    /// Whether the last run failed for a cause that a restart cannot remove.
    would_fail_again: bool,
}

impl Supervisor {
    fn run(mut self) -> Option<Handover> {
        let mut pauses = PAUSES.iter();
        loop {
            let started = Instant::now();
            let ran = catch_unwind(AssertUnwindSafe(|| self.run_once()));
            let ran = ran.unwrap_or_else(|_| {
                Err(LastFailure {
                    message: "the engine crashed, which is a bug in Plimsoll".into(),
                    culprit: None,
                })
            });
            let awaited_start = lock(&self.awaited_start).take();
            let failure = match (ran, awaited_start) {
                (ran, Some(awaited_start)) => {
                    let interrupted = LastFailure {
                        message: "it was stopped while it was starting".into(),
                        culprit: None,
                    };
                    let _ = awaited_start.verdict.send(Err(ran.err().unwrap_or(interrupted)));
                    return None;
                }
                (Ok(handover), None) => return handover,
                (Err(failure), None) => failure,
            };
            let (message, span) = (&failure.message, &self.job.span);
            match &self.job.record().failure {
                // The operator has seen this one, and the retries never end.
                Some(last) if last.message == *message && pauses.len() == 0 => {
                    error!(parent: span, "{message}")
                }
                _ => error!(target: OPERATOR, parent: span, "{message}"),
            }
            if self.control.is_stopping() {
                self.job.note(|record| record.failure = Some(failure));
                return None;
            }
            if started.elapsed() > HEALTHY_TIME {
                pauses = PAUSES.iter();
            }
            let pause = pauses.next().copied();
            // A record fails the same way each time. Any other cause may go by itself.
            let gives_up = pause.is_none() && (self.would_fail_again || self.launch.drains);
            self.job.note(|record| {
                record.failure = Some(failure);
                record.wanted = if gives_up { DesiredState::Failed } else { record.wanted };
            });
            self.job.state().phase = pause.map_or(JobState::Failed, |_| JobState::Restarting);
            if gives_up {
                info!(target: OPERATOR, parent: &self.job.span, "gave up after {} restarts; it now takes `deploy` or `start`",
                    PAUSES.len());
                return None;
            }
            let pause = pause.unwrap_or(RETRY_PAUSE);
            info!(parent: &self.job.span, "restarting in {}s", pause.as_secs());
            if !self.control.pause(pause) {
                return None;
            }
            self.job.state().restarts += 1;
        }
    }

    fn run_once(&mut self) -> Result<Option<Handover>, LastFailure> {
        self.would_fail_again = false;
        let (job, launch) = (self.job.clone(), &mut self.launch);
        let failure = |message: &str, culprit| LastFailure { message: job.hide(message), culprit };
        let loaded = match launch.job.take() {
            Some(loaded) => loaded,
            None => {
                load::load(&job.tenant, &job.name, &launch.version.spec)
                    .map_err(|error| failure(&error.in_words(), None))?
                    .job
            }
        };
        let monitor = job.start_monitor(&loaded.plan, launch.version.workers, &launch.flags);
        let ResumeFlags { drop_state, reset_watermarks, allow_repeats, fresh, .. } =
            std::mem::take(&mut launch.flags);
        let dir = Some(Location::Folder(job.checkpoints()));
        let hosting = self.hosting().map_err(|error| failure(&error.in_words(), None))?;
        let logged = job.clone();
        let mut state = job.state();
        (state.run, state.monitor) =
            (Some((loaded.clone(), hosting.clone())), Some(monitor.clone()));
        drop(state);
        let summary = loaded.run(Options {
            workers: self.launch.version.workers,
            round_bytes: ROUND_BYTES,
            log: Arc::new(move |line| logged.append(&line.to_string())),
            checkpoints: CheckpointOptions {
                dir,
                every: None,
                from: None,
                fresh,
                reset_watermarks,
                allow_repeats,
                drop_state,
            },
            control: self.control.clone(),
            hosting: Some(hosting.clone()),
            monitor: Some(monitor.clone()),
            ..Options::default()
        });
        job.finish_monitor(monitor, &summary.ending);
        let mut state = job.state();
        state.run = None;
        hosting.figures(&loaded.plan).into_iter().for_each(|figures| state.figures = figures);
        drop(state);
        self.would_fail_again =
            hosting.would_fail_again() || matches!(summary.ending, Ending::Refused(_));
        match summary.ending {
            Ending::Finished | Ending::AlreadyFinished => {
                info!(parent: &job.span, "finished");
                job.note(|record| record.wanted = DesiredState::Finished);
                Ok(None)
            }
            Ending::Stopped => Ok(lock(&hosting.handover).take()),
            Ending::Interrupted => {
                info!(parent: &job.span, "stopped in the middle of long work, which will be done again from the last checkpoint");
                Ok(None)
            }
            Ending::OutputClosed => {
                Err(failure("a sink's file has become a pipe, and that was closed", None))
            }
            Ending::Refused(message) | Ending::Failed(message) => {
                Err(failure(&message, hosting.culprit()))
            }
        }
    }

    fn hosting(&mut self) -> Result<Arc<Hosting>, Error> {
        let (job, awaited_start, stores) =
            (self.job.clone(), self.awaited_start.clone(), self.job.state().stores.clone());
        let on_checkpoint = move |manifest: CheckpointManifest| {
            let mut state = job.state();
            (state.manifest, state.phase) = (Some(manifest), JobState::Running);
            drop(state);
            job.checkpointed.notify_all();
            job.changed.send_replace(());
            job.store_notices();
            job.note_checkpoint_usage();
            job.clear_stale_warning();
            if let Some(AwaitedStart { on_success, verdict }) = lock(&awaited_start).take() {
                on_success();
                let _ = verdict.send(Ok(()));
            }
        };
        let is_admin = self.job.tenant.is_admin();
        Ok(Arc::new(Hosting {
            version: self.launch.version.number,
            resources: self.job.quotas.clone(),
            checkpoint_space: self.job.checkpoint_space.clone(),
            queues: stores.queues,
            spools: stores.spools,
            set_aside: stores.set_aside.ok_or_else(Error::bug)?,
            holds: self.job.past.holds.clone(),
            shortest_period: Duration::from_millis(if is_admin {
                0
            } else {
                load::SHORTEST_PERIOD.0.unsigned_abs()
            }),
            has_run: self.job.exists(),
            skips: self.launch.skips.clone(),
            drains: self.launch.drains,
            reopens: lock(&self.awaited_start).is_some(),
            on_checkpoint: Box::new(on_checkpoint),
            handover: Mutex::new(self.launch.handover.take()),
            findings: Findings::default(),
        }))
    }
}
