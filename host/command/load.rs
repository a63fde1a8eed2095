//! Loads a job file, and reports its faults.

use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use plimsoll_plan::Problem;
use plimsoll_runtime::{Job, LoadError, Patience, Sandbox, harmless};
use plimsoll_server::log;

use crate::{FAILED, Status, WRONG_INPUT, cache_dir, fail};

/// `--watch` sets this variable for the runs that it starts.
pub const WATCHED: &str = "PLIMSOLL_WATCHED";

pub fn load(path: &Path) -> Result<Job, Status> {
    let sandbox = if std::env::var_os(WATCHED).is_some() { Sandbox::quick } else { Sandbox::new };
    Job::load(path, Arc::new(sandbox(cache_dir()))).map_err(refuse)
}

/// Tries each server once. A topic only gets a warning, as a job may be checked where its brokers are out of reach.
pub fn probe(job: &Job) -> Result<(), Status> {
    let patience = Patience {
        at_start: Duration::ZERO,
        is_stopping: Arc::new(|| false),
        warn: Arc::new(|_| {}),
    };
    let shown = |problem: Problem| harmless(&job.secrets().hide(&problem.to_string()));
    job.probe(&patience).map_err(|problem| fail(FAILED, shown(problem)))?;
    if let Err(problem) = job.probe_topics(false, &patience) {
        tracing::warn!("{}", shown(problem));
    }
    Ok(())
}

pub fn refuse(error: LoadError) -> Status {
    let LoadError::Faults { path, text, faults } = error else { return fail(WRONG_INPUT, error) };
    let colour = std::io::stderr().is_terminal()
        && std::env::var_os("NO_COLOR").is_none()
        && !log::is_json();
    log::faults(&plimsoll_plan::render(&faults, &path.to_string_lossy(), &text, colour));
    WRONG_INPUT
}
