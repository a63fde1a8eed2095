//! Loads a job, and runs it once.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use plimsoll_plan::Sink;
use plimsoll_runtime::{CheckpointOptions, Ending, Job, Options};
use plimsoll_server::log;
use tracing::{info, info_span, warn};

use crate::cluster::ClusterFlags;
use crate::monitoring::{Monitoring, MonitoringFlags};
use crate::progress::ProgressDisplay;
use crate::{FAILED, Status, WRONG_INPUT, fail, report, signals};

/// What the command line says of how to run a job.
#[derive(Default)]
pub struct RunOptions {
    pub parallelism: Option<u16>,
    pub checkpoints: CheckpointOptions,
    pub monitoring: MonitoringFlags,
    pub cluster: ClusterFlags,
    /// The job file's path, which only a cluster needs.
    pub path: PathBuf,
}

pub fn run(job: &Job, options: RunOptions) -> Result<(), Status> {
    run_then(job, options, || {})
}

/// `before_summary` is called as soon as the job has ended.
pub fn run_then(
    job: &Job,
    RunOptions { parallelism, checkpoints, monitoring, cluster, path }: RunOptions,
    before_summary: impl FnOnce(),
) -> Result<(), Status> {
    const MOST_BY_DEFAULT: usize = 4;
    let plan = &job.plan;
    log::set_job(&plan.name);
    let cores =
        || std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_BY_DEFAULT));
    let can_resume = checkpoints.dir.is_some() || plan.checkpoint.dir.is_some();
    let workers = parallelism.map(usize::from).or(plan.parallelism).unwrap_or_else(cores);
    let is_follower = cluster.is_follower();
    let monitoring =
        if is_follower { Monitoring::none() } else { monitoring.begin(job, workers)? };
    let peers = cluster.join(job, &path, workers)?;
    plimsoll_runtime::raise_descriptor_limit();
    let options = Options { workers, checkpoints, peers: peers.clone(), ..Options::default() };
    // Any other job is incomplete if it is stopped, and its exit status should say so.
    let can_stop = |has_checkpoints: bool| has_checkpoints || plan.is_live;
    if can_stop(can_resume) || is_follower || monitoring.has_report() {
        signals::forward_to(options.control.clone());
    }

    let started = Instant::now();
    let display = ProgressDisplay::start(plan, options.progress.clone(), peers.is_none());
    let (print, monitor) = (display.log(), monitoring.monitor.clone());
    let log: plimsoll_runtime::Print = Arc::new(move |line| {
        monitor.iter().for_each(|monitor| monitor.note_log(line));
        print(line);
    });
    let summary = job.run(Options { log, monitor: monitoring.monitor.clone(), ..options });
    let elapsed = started.elapsed();
    display.finish();
    before_summary();
    let reported = monitoring.end(&summary.ending);
    match &summary.ending {
        Ending::Finished | Ending::Stopped | Ending::Interrupted => {
            let _cluster =
                peers.map(|peers| info_span!("cluster", bytes_sent = peers.bytes_sent()).entered());
            let (read, written, late, bad) =
                (summary.read(plan), summary.written, summary.late(), summary.bad());
            let text = report::summary(plan, &summary, elapsed);
            info!(read, written, late, bad, seconds = elapsed.as_secs_f64(), "{text}");
        }
        Ending::AlreadyFinished => info!(
            "{}: finished in an earlier run, so there is nothing to do; --fresh starts over",
            plan.name.escape_debug()
        ),
        Ending::OutputClosed => {
            for path in plan.sinks.iter().filter_map(Sink::path).filter(|path| path.is_file()) {
                let path = path.display();
                warn!("the output's pipe was closed, so {path} is not complete");
            }
        }
        Ending::Refused(message) => return Err(fail(WRONG_INPUT, message)),
        Ending::Failed(message) => return Err(fail(FAILED, message)),
    }
    // Whether there are checkpoints is up to the first process.
    let has_checkpoints = if is_follower { summary.checkpoint.is_some() } else { can_resume };
    if !can_stop(has_checkpoints) && matches!(summary.ending, Ending::Stopped | Ending::Interrupted)
    {
        return Err(fail(FAILED, "the job was stopped before its input ended"));
    }
    reported
}
