//! `run --from`.

use std::sync::Arc;

use plimsoll_connectors::Patience;
use plimsoll_plan::Location;

use crate::checkpoint::{CheckpointStorage, Forecast, GoingBack, Resume, Savepoint};
use crate::log::printable;
use crate::state::CheckpointFiles;
use crate::{CheckpointOptions, Ending, Job, LogLine, Options};

/// Makes the savepoint the newest checkpoint in `storage`. A run without one gets what it is to resume from.
pub(super) fn go_back(
    job: &Job,
    from: &Location,
    storage: Option<&mut CheckpointStorage>,
    options: &mut Options,
    patience: &Patience,
) -> Result<Option<(Resume, Arc<CheckpointFiles>)>, Ending> {
    let refused = |cause: anyhow::Error| {
        Ending::Refused(job.secrets().hide(&format!("cannot start from {from}: {cause}")))
    };
    let savepoint = Savepoint::open(from).map_err(refused)?;
    let flags = CheckpointOptions {
        reset_watermarks: options.checkpoints.reset_watermarks
            || savepoint.manifest().has_final_watermarks(),
        ..options.checkpoints.clone()
    };
    let going = GoingBack {
        job,
        savepoint: &savepoint,
        options: &flags,
        queues: None,
        is_running: false,
        patience,
    };
    let say = |text: &str| (options.log)(LogLine::Info(&job.secrets().hide(&printable(text))));
    let tell = |Forecast { sinks, notes, .. }| {
        say(&format!("starting from {from}, taken at {}", savepoint.outline().taken_at));
        sinks.iter().for_each(|each| say(&format!("  sink `{}`: {}", each.sink, each.words)));
        notes.iter().for_each(|note| say(&format!("  {note}")));
    };
    let Some(storage) = storage else {
        if options.peers.is_some() {
            let cause = "--from needs checkpoints in a job of several processes\n  add --checkpoint-dir DIR";
            return Err(Ending::Refused(cause.into()));
        }
        let (checkpoint, files, forecast) = going.in_memory().map_err(refused)?;
        tell(forecast);
        return Ok(Some((Resume::new(checkpoint, None, 0, job, &flags)?, files)));
    };
    match going.once_in(storage).map_err(refused)? {
        Some(forecast) => {
            tell(forecast);
            options.checkpoints = CheckpointOptions { fresh: false, ..flags };
        }
        None => {
            say(&format!(
                "the job has started from {from} before, so it goes on; add --fresh to go back again"
            ));
            // These were meant for the savepoint.
            (options.checkpoints.drop_state, options.checkpoints.reset_watermarks) =
                (Vec::new(), false);
        }
    }
    Ok(None)
}
