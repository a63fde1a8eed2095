//! The files that a job file names, whether or not it can run yet.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use plimsoll_connectors::{Root, paths, schemas};
use plimsoll_plan::{Feed, Guest, Language, Limits, Patterns, Problem, Surroundings};

use crate::{LoadError, read_job_file};

#[derive(Default)]
pub struct Survey {
    pub components: BTreeSet<PathBuf>,
    pub inputs: BTreeSet<PathBuf>,
    pub outputs: BTreeSet<PathBuf>,
    pub reads_stdin: bool,
    /// Whether it never ends, or goes on from where it was.
    pub runs_once: bool,
}

impl Survey {
    /// Faults are an error only if they hide every component.
    pub fn of(job_file: &Path) -> Result<Self, LoadError> {
        let (path, text) = (job_file.to_owned(), read_job_file(job_file)?);
        let folder = job_file.parent().unwrap_or(Path::new(""));
        let surveyor = Surveyor { folder, found: RefCell::default() };
        match (
            plimsoll_plan::load(&text, Language::of(job_file, &text), "", &surveyor),
            surveyor.found.take(),
        ) {
            (Err(faults), found) if found.components.is_empty() => {
                Err(LoadError::Faults { path, text, faults })
            }
            (plan, found) => {
                let mut partitions = plan.iter().flat_map(|plan| &plan.partitions);
                Ok(Self {
                    reads_stdin: partitions.any(|each| matches!(each.feed, Feed::Stdin)),
                    runs_once: plan
                        .iter()
                        .any(|plan| plan.is_live || plan.checkpoint.dir.is_some()),
                    ..found
                })
            }
        }
    }
}

/// Accepts every component and output, and takes note.
struct Surveyor<'a> {
    folder: &'a Path,
    found: RefCell<Survey>,
}

impl Surroundings for Surveyor<'_> {
    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(plimsoll_plan::environment_name(name)).ok()
    }

    fn resolve(&self, path: &str) -> PathBuf {
        self.folder.join(path)
    }

    fn is_folder(&self, path: &str) -> bool {
        self.resolve(path).is_dir()
    }

    fn find_inputs(&self, pattern: &str, follows: bool) -> Result<Vec<(String, PathBuf)>, Problem> {
        let inputs = paths::find_inputs(&Root::Anywhere, self.folder, pattern, follows)?;
        self.found.borrow_mut().inputs.extend(inputs.iter().map(|(_, path)| path.clone()));
        Ok(inputs)
    }

    fn would_follow(&self, _: &Patterns, _: &Path) -> bool {
        false
    }

    fn read_schema(&self, name: &str) -> Result<String, Problem> {
        self.found.borrow_mut().inputs.insert(self.resolve(name));
        schemas::read_local_schema(self.folder, name)
    }

    fn check_kafka_property(&self, _: &str, _: &str) -> Result<(), Problem> {
        Ok(())
    }

    fn check_output(&self, path: Option<&Path>, _: &[&Path]) -> Result<(), Problem> {
        self.found.borrow_mut().outputs.extend(path.map(Path::to_owned));
        Ok(())
    }

    fn guest_interfaces(&self, _: &Guest, _: &Limits) -> Result<Vec<&'static str>, Problem> {
        Ok(Vec::new())
    }

    fn check_guest(&self, guest: &Guest, _: &Limits) -> Result<(), Problem> {
        self.found.borrow_mut().components.insert(guest.path.clone());
        Ok(())
    }
}
