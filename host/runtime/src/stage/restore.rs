//! Gives a stage its keys from the run before.

use plimsoll_batch::{BROADCAST_KEY, groups_of_worker, key_group};
use plimsoll_plan::{AggregateEdit, Step};
use plimsoll_state::{StateError, StoredKey};

use crate::checkpoint::{Resume, SavedKeys, StepState};
use crate::context::Context;
use crate::stage::interface::Stage;

const KEYS_BETWEEN_SPILLS: usize = 1024;

pub(super) fn restore(
    stage: &mut dyn Stage,
    step: usize,
    context: &Context,
    resume: &Resume,
) -> Result<(), StateError> {
    let planned = &context.plan().steps[step];
    // A checkpoint adds up the workers' digests.
    let window_ends =
        resume.step(planned).filter(|_| context.worker == 0).and_then(|own| own.window_ends);
    stage.output().output.window_ends = window_ends.map_or(0, u64::from);
    if let Some(saved) = resume.step(planned)
        && let Ok(Some(edit)) = AggregateEdit::between(&saved.shape, &planned.kind)
    {
        return restore_edited(stage, (planned, saved), &edit, context, resume);
    }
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

/// Writes each key anew, with the aggregates that the step has now. So operators never meet an older layout.
fn restore_edited(
    stage: &mut dyn Stage,
    (step, saved): (&Step, &StepState),
    edit: &AggregateEdit,
    context: &Context,
    resume: &Resume,
) -> Result<(), StateError> {
    let rewrite = edit.rewrite(&step.kind).ok_or(StateError::Unreadable)?;
    let saved = SavedKeys {
        checkpoint: &resume.checkpoint,
        step: saved,
        open: &|name| context.state().open(name),
    };
    let (owned, mut count) = (groups_of_worker(context.worker, context.workers()), 0_usize);
    let mut take = |stored: &StoredKey| {
        stage.keys().map_or(Ok(()), |keys| keys.restore(stored))?;
        count += 1;
        if count.is_multiple_of(KEYS_BETWEEN_SPILLS) {
            plimsoll_shares::give_way();
        }
        // One key can be as large as many others.
        stage.maintain()
    };
    let snapshot = match resume.take_keys(context.worker, &step.name) {
        Some(live) => Some(live.into_snapshot()?),
        None => saved.snapshot(&owned)?,
    };
    match snapshot {
        Some(snapshot) => snapshot.for_each_key(|stored| rewrite.apply(stored, &mut take)),
        None => saved.listed(&owned).try_for_each(|stored| rewrite.apply(&stored?, &mut take)),
    }
}
