//! What a job has made: how much of it readers may see, and which files are its own.

use std::sync::Arc;

use plimsoll_connectors::Root;
use plimsoll_connectors::spool::{Spool, SpoolFolder};
use plimsoll_runtime::Job;

use crate::error::{Error, Result};
use crate::jobs::{HostedJob, ResumeFlags};

/// A spool, and how far a checkpoint has passed it. What lies beyond may be made otherwise after a crash.
pub(crate) struct Committed {
    pub spool: Arc<Spool>,
    pub end: u64,
}

impl Committed {
    /// All of a spool whose lines are never taken back, such as a log.
    pub fn whole(spool: Arc<Spool>) -> Self {
        Self { spool, end: u64::MAX }
    }
}

impl HostedJob {
    /// The results of a sink, or of a side output such as `stats.late`.
    pub fn results(&self, name: &str) -> Result<Committed> {
        let (version, state) = (self.current()?, self.state());
        let (manifest, stores) = (state.manifest.clone(), state.stores.clone());
        drop(state);
        let is_sink = |name: &str| version.sinks.iter().any(|own| own == name);
        if let Some(spool) = stores.spools.get(name).filter(|_| is_sink(name)) {
            let end = manifest.map_or(0, |manifest| manifest.spooled(name));
            return Ok(Committed { spool: spool.clone(), end });
        }
        let figures = manifest.as_ref().and_then(|manifest| manifest.figures());
        let steps = figures.iter().flat_map(|figures| &figures.steps);
        let outputs = steps.flat_map(|step| {
            let has_late = matches!(&*step.type_name, "timestamps" | "window" | "join");
            let late = has_late.then(|| format!("{}.late", step.name));
            late.into_iter().chain([format!("{}.errors", step.name)])
        });
        let names: Vec<_> = version.sinks.iter().cloned().chain(outputs).collect();
        let of_sink = name.strip_prefix("sinks.").and_then(|rest| rest.strip_suffix(".errors"));
        let is_known = |spools: &&Arc<SpoolFolder>| {
            names.iter().any(|own| own == name)
                || of_sink.is_some_and(is_sink)
                || spools.all().contains_key(name)
        };
        let Some(spools) = stores.set_aside.as_ref().filter(is_known) else {
            return Err(self.lacks("sink", name, &names));
        };
        let end = manifest.as_ref().map_or(0, |manifest| manifest.set_aside(name));
        Ok(Committed { spool: spools.get(name).map_err(Error::disk)?, end })
    }

    /// For a reader who waits for results to be committed. `false` if the job does not run.
    pub fn checkpoint_soon(&self) -> bool {
        let state = self.state();
        let control = state.control.as_ref().filter(|_| state.run.is_some());
        control.inspect(|control| control.checkpoint_soon()).is_some()
    }

    /// Refuses a version whose sink would empty a file that this job has not written.
    pub(super) fn check_files(&self, job: &Job, root: &Root, flags: &ResumeFlags) -> Result<()> {
        let (record, manifest) = (self.record(), self.state().manifest.clone());
        for sink in &job.plan.sinks {
            let Some(path) = sink.replaced_path().filter(|path| root.is_file(path)) else {
                continue;
            };
            let (resolved, name) = (root.resolved(&path), format!("sinks.{}", sink.name));
            // Without `fresh`, a file that an earlier version wrote would be taken for the present one.
            let versions = record
                .versions
                .iter()
                .rev()
                .take(if flags.fresh || flags.from.is_some() { usize::MAX } else { 1 });
            let is_own = { versions }.any(|version| version.writes(&resolved))
                || manifest.as_ref().is_some_and(|manifest| manifest.has_written(job, sink));
            if root.length(&path) > Some(0) && !is_own && !flags.drop_state.contains(&name) {
                return Err(Error::refused(
                    format!(
                        "sink `{}` would empty {}, which is not the file that it has been writing",
                        sink.name,
                        resolved.display()
                    ),
                    format!(
                        "move the file away, write to another, or give it up with --drop-state {name}"
                    ),
                ));
            }
        }
        Ok(())
    }
}
