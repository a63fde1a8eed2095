//! Loads a job, and runs it once.

use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use plimsoll_plan::Sink;
use plimsoll_runtime::{Checkpoints, Ending, Job, LoadError, Options, Sandbox};

use crate::progress::Display;
use crate::{FAILED, Status, WRONG_INPUT, cache_dir, fail, report, say, signals};

pub fn load(path: &Path) -> Result<Job, Status> {
    Job::load(path, Arc::new(Sandbox::new(cache_dir()))).map_err(refuse)
}

pub fn refuse(error: LoadError) -> Status {
    let LoadError::Faults { path, text, faults } = error else { return fail(WRONG_INPUT, error) };
    let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    say(&plimsoll_plan::render(&faults, &path.to_string_lossy(), &text, colour));
    WRONG_INPUT
}

pub fn run(job: &Job, parallelism: Option<u16>, checkpoints: Checkpoints) -> Result<(), Status> {
    run_then(job, parallelism, checkpoints, || {})
}

/// `before_summary` is called as soon as the job has ended.
pub fn run_then(
    job: &Job,
    parallelism: Option<u16>,
    checkpoints: Checkpoints,
    before_summary: impl FnOnce(),
) -> Result<(), Status> {
    const MOST_BY_DEFAULT: usize = 4;
    let plan = &job.plan;
    let cores =
        || std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_BY_DEFAULT));
    let can_resume = checkpoints.dir.is_some() || plan.checkpoint.dir.is_some();
    let options = Options {
        workers: parallelism.map(usize::from).or(plan.parallelism).unwrap_or_else(cores),
        checkpoints,
        ..Options::default()
    };
    // Any other job is incomplete if it is stopped, and its exit status should say so.
    if can_resume || plan.is_live {
        signals::forward_to(options.control.clone());
    }
    let started = Instant::now();
    let display = Display::start(plan, options.progress.clone());
    let summary = job.run(Options { log: display.log(), ..options });
    display.finish();
    before_summary();
    match &summary.ending {
        Ending::Finished | Ending::Stopped | Ending::Interrupted => {
            say(&report::summary(plan, &summary, started.elapsed()))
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
    Ok(())
}
