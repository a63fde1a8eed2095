//! Finds the checkpoint that a run goes on from.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use plimsoll_connectors::Warn;
use plimsoll_shares::lock;

use crate::checkpoint::{Checkpoint, CheckpointStorage, HandedKeys, Resume};
use crate::{Ending, Job, LogLine, Options};

/// What to resume from, and the identity that the job has had.
pub(super) fn find_checkpoint(
    job: &Job,
    storage: &mut CheckpointStorage,
    handed: Option<(Checkpoint, HandedKeys)>,
    options: &mut Options,
    warn: &Warn,
) -> Result<(Option<Resume>, Option<String>), Ending> {
    let (checkpoint, keys) = match handed {
        Some((checkpoint, keys)) => (Some(checkpoint), Some(keys)),
        None if options.checkpoints.fresh => {
            (storage.newest_whole(&(Arc::new(|_: &str| {}) as Warn), None).ok().flatten(), None)
        }
        None => (storage.newest_whole(warn, Some(&options.checkpoints.drop_state))?, None),
    };
    let Some(mut checkpoint) = checkpoint else {
        let has_run = options.hosting.as_ref().is_some_and(|hosting| hosting.has_run);
        if has_run && !options.checkpoints.fresh {
            return Err(Ending::Failed(format!(
                "the job's checkpoints are missing from {}, and its sinks are left as they are\n  put back a copy of that folder, or start over with `deploy --fresh`, which empties the sinks' files",
                storage.location
            )));
        }
        return Ok((None, None));
    };
    tell_host(&mut checkpoint, options);
    // Under its old identity, even a job that starts over ends any transaction that it left open.
    let identity = Some(checkpoint.manifest.identity.clone());
    if options.checkpoints.fresh {
        return Ok((None, identity));
    }
    let resume = Resume::new(checkpoint, keys, storage.published, job, &options.checkpoints)?;
    let manifest = resume.manifest();
    if !manifest.is_finished && !resume.is_handover() {
        (options.log)(LogLine::Info(&format!(
            "resuming from checkpoint {}, taken at {}",
            manifest.number, manifest.taken_at
        )));
    }
    for note in resume.edit_notes(&job.plan).iter().filter(|_| !manifest.is_finished) {
        warn(note);
    }
    for name in options.checkpoints.drop_state.iter().filter(|_| !manifest.is_finished) {
        warn(&format!("the state of `{name}` is dropped"));
    }
    if !manifest.is_finished && options.checkpoints.reset_watermarks {
        warn("watermarks start over, so windows that have fired may fire again");
    }
    Ok((Some(resume), identity))
}

/// Takes up where a hosted job's queues and counters stood, and reopens it if it is to go on.
fn tell_host(Checkpoint { manifest, .. }: &mut Checkpoint, options: &mut Options) {
    let (Some(hosting), Some(hosted)) = (&options.hosting, &manifest.hosted) else { return };
    for (source, place) in manifest.places() {
        hosting.queues.get(source).inspect(|queue| queue.rewind(place));
    }
    if !options.checkpoints.fresh {
        *lock(&hosting.findings.before) = hosted.figures.clone();
        hosting.findings.was_drained.store(hosted.is_drained && hosting.drains, Ordering::Relaxed);
    }
    if (manifest.is_finished && hosting.reopens) || (hosted.is_drained && !hosting.drains) {
        (manifest.is_finished, options.checkpoints.reset_watermarks) = (false, true);
    }
}
