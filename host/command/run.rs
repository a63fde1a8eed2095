//! Loads a job, and runs it once.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use plimsoll_plan::Sink;
use plimsoll_runtime::{Checkpoints, Ending, Job, LoadError, Options, Sandbox};
use plimsoll_server::log;
use serde_json::json;

use crate::cluster::ClusterFlags;
use crate::progress::Display;
use crate::watching::{Watching, WatchingFlags};
use crate::{FAILED, Status, WRONG_INPUT, cache_dir, fail, report, say, signals};

pub fn load(path: &Path) -> Result<Job, Status> {
    Job::load(path, Arc::new(Sandbox::new(cache_dir()))).map_err(refuse)
}

pub fn refuse(error: LoadError) -> Status {
    let LoadError::Faults { path, text, faults } = error else { return fail(WRONG_INPUT, error) };
    let colour = std::io::stderr().is_terminal()
        && std::env::var_os("NO_COLOR").is_none()
        && !log::is_json();
    say(&plimsoll_plan::render(&faults, &path.to_string_lossy(), &text, colour));
    WRONG_INPUT
}

/// What the command line says of how to run a job.
#[derive(Default)]
pub struct Manner {
    pub parallelism: Option<u16>,
    pub checkpoints: Checkpoints,
    pub watching: WatchingFlags,
    pub cluster: ClusterFlags,
    /// Of the job file, which only a cluster needs.
    pub path: PathBuf,
}

pub fn run(job: &Job, manner: Manner) -> Result<(), Status> {
    run_then(job, manner, || {})
}

/// `before_summary` is called as soon as the job has ended.
pub fn run_then(
    job: &Job,
    Manner { parallelism, checkpoints, watching, cluster, path }: Manner,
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
    let watching = if is_follower { Watching::none() } else { watching.begin(job, workers)? };
    let peers = cluster.join(job, &path, workers)?;
    let options = Options { workers, checkpoints, peers: peers.clone(), ..Options::default() };
    // Any other job is incomplete if it is stopped, and its exit status should say so.
    let can_stop = |has_checkpoints: bool| has_checkpoints || plan.is_live;
    if can_stop(can_resume) || is_follower || watching.has_report() {
        signals::forward_to(options.control.clone());
    }

    let started = Instant::now();
    let display = Display::start(plan, options.progress.clone(), peers.is_none());
    let (print, monitor) = (display.log(), watching.monitor.clone());
    let log = Arc::new(move |line: &str| {
        monitor.iter().for_each(|monitor| monitor.note_log(line));
        print(line);
    });
    let summary = job.run(Options { log, monitor: watching.monitor.clone(), ..options });
    let elapsed = started.elapsed();
    display.finish();
    before_summary();
    let reported = watching.end(&summary.ending);
    match &summary.ending {
        Ending::Finished | Ending::Stopped | Ending::Interrupted => {
            let mut facts = json!({
                "read": summary.read(plan), "written": summary.written, "late": summary.late(), "bad": summary.bad(),
                "seconds": elapsed.as_secs_f64(),
            });
            peers.inspect(|peers| facts["bytes_sent"] = peers.bytes_sent().into());
            log::say_with("", &report::summary(plan, &summary, elapsed), facts)
        }
        Ending::AlreadyFinished => say(&format!(
            "{}: finished in an earlier run, so there is nothing to do; --fresh starts over",
            plan.name.escape_debug()
        )),
        Ending::OutputClosed => {
            for path in plan.sinks.iter().filter_map(Sink::path).filter(|path| path.is_file()) {
                let path = path.display();
                say(&format!("warning: the output's pipe was closed, so {path} is not complete"));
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
