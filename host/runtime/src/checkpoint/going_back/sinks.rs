//! What going back does to each sink. A file is cut back. Whatever has been published stays, and comes again.

use anyhow::{Result, anyhow, bail};
use plimsoll_connectors::output::parts::{self, FileEnd};
use plimsoll_plan::{Sink, Target};

use crate::Job;
use crate::checkpoint::format::{Manifest, SinkState, Staged};
use crate::checkpoint::going_back::{GoingBack, Present};

pub struct SinkEffect {
    pub sink: String,
    pub effect: Effect,
    pub words: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// The results since the savepoint are taken back.
    CutBack,
    /// Its readers get the results since the savepoint a second time.
    Repeats,
    /// It has only the results after the savepoint.
    StartsAnew,
}

/// Replaces the manifest's sinks by those that the job is to resume with.
pub(super) fn fit(
    GoingBack { job, options, is_running, .. }: &GoingBack,
    manifest: &mut Manifest,
    present: Option<&Present>,
    is_rewind: bool,
) -> Result<Vec<SinkEffect>> {
    let (all_saved, mut effects) = (std::mem::take(&mut manifest.sinks), Vec::new());
    let all_now = present.map_or(&[][..], |present| &present.manifest.sinks);
    let is_unpublished = present.is_some_and(|present| present.is_unpublished);
    // An outbox of any older checkpoint has been sent, or belongs to another job.
    let owes_outbox =
        is_unpublished && present.is_some_and(|own| own.manifest.number == manifest.number);
    for sink in &job.plan.sinks {
        let target = sink.destination();
        let is_this = |state: &&SinkState| state.name == sink.name && state.target == target;
        let (saved, now) =
            (all_saved.iter().find(is_this).filter(|_| is_rewind), all_now.iter().find(is_this));
        let is_dropped = options.drop_state.contains(&format!("sinks.{}", sink.name));
        let is_own = saved.is_some() || (now.is_some() && (is_rewind || options.fresh));
        let (effect, words) = if is_own && !is_dropped {
            // A sink that was added since had written nothing by then.
            let mut state = saved.cloned().unwrap_or_else(|| SinkState {
                name: sink.name.clone(),
                target: target.clone(),
                ..SinkState::default()
            });
            state.other_outboxes.clear();
            state.outbox = state.outbox.filter(|_| owes_outbox);
            state.spooled =
                all_now.iter().find(|now| now.name == sink.name).and_then(|now| now.spooled);
            let effect = rewind(job, sink, &mut state, now, is_unpublished)?;
            manifest.sinks.push(state);
            // A live job publishes its open part as it stops.
            if *is_running && job.plan.is_live && sink.roll_of_parts().is_some() {
                in_new_parts(sink)
            } else {
                effect
            }
        } else {
            refuse_emptying(job, sink, is_dropped)?;
            let target = sink.roll_of_parts().map_or(&*target, |_| "its folder");
            (Effect::StartsAnew, format!("{target} gets the results from that point on"))
        };
        effects.push(SinkEffect { sink: sink.name.clone(), effect, words });
    }
    Ok(effects)
}

/// The file may well be that of the job whose savepoint it is.
fn refuse_emptying(job: &Job, sink: &Sink, is_dropped: bool) -> Result<()> {
    let has_lines =
        |path: &std::path::PathBuf| job.root.is_file(path) && job.root.length(path) > Some(0);
    match [sink.replaced_path(), sink.path().map(Into::into)].into_iter().flatten().find(has_lines)
    {
        Some(path) if !is_dropped => bail!(
            "sink `{0}` starts anew, and would empty {1}\n  write to another file, move that one away, or give it up with --drop-state sinks.{0}",
            sink.name,
            path.display()
        ),
        _ => Ok(()),
    }
}

fn rewind(
    job: &Job,
    sink: &Sink,
    state: &mut SinkState,
    now: Option<&SinkState>,
    is_unpublished: bool,
) -> Result<(Effect, String)> {
    let (target, saved_part) = (sink.destination(), state.staged.take());
    let again =
        |more: &str| (Effect::Repeats, format!("{target} gets the results since then again{more}"));
    Ok(match &sink.target {
        Target::File { path, roll } => {
            let Some(end) = state.file.or(now.and_then(|now| now.file).map(emptied)) else {
                return Ok(again(""));
            };
            let now = now.and_then(|now| now.file).unwrap_or(end);
            let part = roll.map_or(0, |_| parts::next_part(&job.root, path)).max(now.part);
            if part > end.part {
                // The part that was open then has been published, with all that it had.
                (state.file, state.begun_at) = (Some(FileEnd { part, ..emptied(now) }), None);
                return Ok(in_new_parts(sink));
            }
            let (restarts, end) = (end.restarts, end.or_restart(&job.root, path));
            end.check(&job.root, path).map_err(|what| {
                anyhow!(
                    "since that point, {} {what}, so it cannot be cut back\n  put the file back, or go on in an empty file with --drop-state sinks.{}",
                    path.display(),
                    sink.name
                )
            })?;
            state.file = Some(end);
            let length = job.root.length(path).unwrap_or(0);
            let cut = match length == end.length {
                true => format!("keeps its {length} bytes, and is written on from there"),
                false => format!(
                    "is cut back from {length} to {} bytes, and written again from there",
                    end.length
                ),
            };
            match end.restarts > restarts {
                true => (
                    Effect::Repeats,
                    format!("{target} {cut}; the files that were rotated away keep their results"),
                ),
                false if sink.roll_of_parts().is_some() => in_open_part(),
                false => (Effect::CutBack, format!("{target} {cut}")),
            }
        }
        Target::Bucket { .. } => {
            let Some(now) = now.and_then(|now| now.staged.as_ref()) else {
                return Ok(in_new_parts(sink));
            };
            let open =
                saved_part.filter(|saved| (&saved.series, saved.part) == (&now.series, now.part));
            let effect = match open {
                Some(_) => in_open_part(),
                None => in_new_parts(sink),
            };
            state.begun_at = state.begun_at.filter(|_| open.is_some());
            let (open, closed) =
                (open.map(|saved| saved.open), now.closed.clone().filter(|_| is_unpublished));
            state.staged = Some(Staged { open: open.unwrap_or_default(), closed, ..now.clone() });
            effect
        }
        Target::Webhook(_) => again(", under new idempotency keys"),
        Target::Stdout => (Effect::Repeats, "it gets the results since then again".into()),
        Target::Kafka(_) | Target::Postgres(_) => again(""),
    })
}

fn in_open_part() -> (Effect, String) {
    (Effect::CutBack, "its open part is cut back, and it has published none since".into())
}

fn in_new_parts(sink: &Sink) -> (Effect, String) {
    let words =
        "gets the results since then again, in new parts; the parts that it has published stay";
    (
        Effect::Repeats,
        format!(
            "{} {words}",
            if sink.roll_of_parts().is_some() { "it".into() } else { sink.destination() }
        ),
    )
}

fn emptied(end: FileEnd) -> FileEnd {
    FileEnd { length: 0, checksum: 0, ..end }
}

/// Whether a run from the savepoint's `copy` has taken back lines that the checkpoint `before` it has.
pub(super) fn has_cut_files(job: &Job, before: &Manifest, copy: &Manifest) -> bool {
    job.plan.sinks.iter().any(|sink| {
        let end =
            |manifest: &Manifest| manifest.sinks.iter().find(|own| own.name == sink.name)?.file;
        let fits = |end: FileEnd| {
            sink.path()
                .is_some_and(|path| end.or_restart(&job.root, path).check(&job.root, path).is_ok())
        };
        end(copy).is_some_and(fits) && end(before).is_some_and(|end| !fits(end))
    })
}
