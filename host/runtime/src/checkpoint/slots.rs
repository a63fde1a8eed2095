//! Tells a job's own replication slots from other jobs' of the same name. The server keeps no owner, so the checkpoints say.

use std::sync::Arc;

use plimsoll_connectors::{Patience, Warn};
use plimsoll_plan::{Kind, Problem, Source, Step};

use crate::Job;
use crate::checkpoint::{CheckpointStorage, Resume, redaction};

/// Refuses a job that would drop another's slot. It must run before the first checkpoint, which would name that slot.
pub(crate) fn check_new_slots(
    job: &Job,
    resume: Option<&Resume>,
    storage: Option<&mut CheckpointStorage>,
    patience: &Patience,
) -> Result<(), Problem> {
    let goes_on = |step: &Step| resume.is_some_and(|own| own.partitions_of(step).next().is_some());
    let starting = job.plan.steps.iter().filter_map(|step| match &step.kind {
        Kind::Source(Source::Postgres(source, _)) if !goes_on(step) => {
            Some((step, source, source.slot_to_make()?))
        }
        _ => None,
    });
    let starting: Vec<_> = starting.collect();
    if starting.is_empty() {
        return Ok(());
    }
    // `resume` lacks the sources that start over.
    let earlier = storage.map(|storage| earlier_reads(job, storage)).unwrap_or_default();
    starting
        .into_iter()
        .filter(|(_, source, _)| !earlier.iter().any(|reads| source.shares_slot_with(reads)))
        .try_for_each(|(step, source, slot)| job.check_slot_is_free(step, source, slot, patience))
}

/// What each source of the newest checkpoint has read.
fn earlier_reads(job: &Job, storage: &mut CheckpointStorage) -> Vec<String> {
    let silent: Warn = Arc::new(|_| {});
    let Ok(Some(mut checkpoint)) = storage.newest_whole(&silent, None) else { return Vec::new() };
    redaction::undo(&mut checkpoint.manifest, job);
    checkpoint.manifest.steps.into_iter().filter_map(|step| step.shape.reads).collect()
}
