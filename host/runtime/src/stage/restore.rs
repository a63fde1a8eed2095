//! Gives a stage its keys from the run before.

use plimsoll_batch::{BROADCAST_KEY, groups_of_worker, key_group};
use plimsoll_state::StateError;

use crate::checkpoint::{Resume, SavedKeys};
use crate::context::Context;
use crate::stage::interface::Stage;

const KEYS_BETWEEN_SPILLS: usize = 1024;

pub(super) fn restore(
    stage: &mut dyn Stage,
    step: usize,
    context: &Context,
    resume: &Resume,
) -> Result<(), StateError> {
    let (step, Some(keys)) = (&context.plan().steps[step], stage.keys()) else { return Ok(()) };
    if let Some(live) = resume.take_keys(context.worker, &step.name) {
        return keys.take_over(live);
    }
    let Some(saved) = resume.step(step) else { return Ok(()) };
    let saved = SavedKeys {
        checkpoint: &resume.checkpoint,
        step: saved,
        open: &|name| context.state().open(name),
    };
    let owned = groups_of_worker(context.worker, context.workers());
    let snapshot = saved.snapshot(&owned)?;
    let is_listed = snapshot.is_none();
    snapshot.map_or(Ok(()), |snapshot| keys.open(snapshot))?;
    if step.has_broadcast() && !owned.contains(&key_group(BROADCAST_KEY)) {
        saved.look_up(BROADCAST_KEY, |stored| keys.restore(stored))?;
    }
    for (count, stored) in is_listed.then(|| saved.listed(&owned)).into_iter().flatten().enumerate()
    {
        if count.is_multiple_of(KEYS_BETWEEN_SPILLS) {
            plimsoll_shares::give_way();
            stage.maintain()?;
        }
        stage.keys().map_or(Ok(()), |keys| keys.restore(&stored?))?;
    }
    Ok(())
}
