//! Loads a job file, and reports its faults.

use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;

use plimsoll_runtime::{Job, LoadError, Sandbox};
use plimsoll_server::log;

use crate::{Status, WRONG_INPUT, cache_dir, fail};

pub fn load(path: &Path) -> Result<Job, Status> {
    Job::load(path, Arc::new(Sandbox::new(cache_dir()))).map_err(refuse)
}

pub fn refuse(error: LoadError) -> Status {
    let LoadError::Faults { path, text, faults } = error else { return fail(WRONG_INPUT, error) };
    let colour = std::io::stderr().is_terminal()
        && std::env::var_os("NO_COLOR").is_none()
        && !log::is_json();
    log::faults(&plimsoll_plan::render(&faults, &path.to_string_lossy(), &text, colour));
    WRONG_INPUT
}
