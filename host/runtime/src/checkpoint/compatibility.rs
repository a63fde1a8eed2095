//! Whether a job, as it is now, can go on from a checkpoint.

use std::collections::HashMap;

use anyhow::{Result, anyhow};
use plimsoll_connectors::Root;
use plimsoll_connectors::input::Position;
use plimsoll_operators::sql::filed_version;
use plimsoll_plan::{AggregateEdit, Clock, Feed, FunctionName, Plan, Step, suggest};

use crate::Job;
use crate::checkpoint::{
    Block, CheckpointOptions, Manifest, PartitionState, SinkState, StepState, redaction,
    sink_formats,
};

/// Takes out the state that is to be dropped. The error says what about the job does not fit.
pub(super) fn adapt(
    manifest: &mut Manifest,
    published: u64,
    job: &Job,
    options: &CheckpointOptions,
) -> Result<()> {
    redaction::undo(manifest, job);
    let mut misfits = unknown_names(manifest, &job.plan, &options.drop_state);
    options.drop_state.iter().for_each(|name| drop_state(manifest, name));
    if manifest.replay_clock.is_some() != (job.plan.clock == Clock::Replay) {
        misfits.push("only one of the two is a replay\n    put `arrival` back as it was".into());
    }
    let spoilt = spoilt_by_nulls(manifest, &job.plan, &options.drop_state);
    for saved in manifest.steps.iter().filter(|step| !options.drop_state.contains(&step.name)) {
        let name = &saved.name;
        let own = || Some(format!("{}\n    change it back", misfit(saved, manifest, job)?));
        misfits.extend(spoilt.get(name).cloned().or_else(own).map(|misfit| {
            format!("step `{name}` {misfit}, or give up its state with --drop-state {name}")
        }));
    }
    let is_unsent = |sink: &&SinkState| {
        let (is_open, is_closed) = sink
            .staged
            .as_ref()
            .map(|own| (!own.open.is_empty(), own.closed.is_some()))
            .unwrap_or_default();
        is_open || ((is_closed || sink.has_outbox()) && published < manifest.number)
    };
    for SinkState { name, target, .. } in manifest.sinks.iter().filter(is_unsent) {
        if !job.plan.sinks.iter().any(|sink| sink.name == *name && sink.destination() == *target) {
            misfits.push(format!(
                    "sink `{name}` may still owe results to {target}\n    put it back for one run, or give them up with --drop-state sinks.{name}"
                ));
        }
    }
    misfits.extend(files_at_risk(manifest, job, options));
    misfits.extend(sink_formats::adapt(manifest, job));
    if misfits.is_empty() {
        return Ok(());
    }
    Err(anyhow!(
        "the job does not fit checkpoint {}, which is left as it is; a plain run or deploy with --fresh would start over, with no state\n  {}",
        manifest.number,
        misfits.join("\n  ")
    ))
}

/// Whether a file or an object still has what was read of it. The error follows its name.
pub(super) fn check_file(root: &Root, feed: &Feed, position: &Position) -> Result<()> {
    match (feed, position) {
        (Feed::File(path), Position::File(position)) => position.check(root, path),
        (Feed::File(path), Position::Parquet(position)) => position.check(root, path),
        (Feed::Object(object), Position::File(position)) => position.check_object(object),
        _ => Ok(()),
    }
}

/// Whether the files that are still to be read are those that were being read.
pub(crate) fn check_inputs(manifest: &Manifest, Job { plan, root, .. }: &Job) -> Result<()> {
    let feeds = plan.partitions.iter();
    let feeds: HashMap<_, _> =
        feeds.map(|each| ((&plan.steps[each.source].name, &each.name), &each.feed)).collect();
    for PartitionState { source, name, position, has_ended, unmerged_from, .. } in
        &manifest.partitions
    {
        let checked = match (feeds.get(&(source, name)), position) {
            (Some(Feed::File(_) | Feed::Object(_)), _) if *has_ended => Ok(()),
            (Some(feed), Some(position)) => check_file(root, feed, position),
            (None, Some(Position::File(_) | Position::Parquet(_)))
                if !has_ended || unmerged_from.is_some() =>
            {
                Err(anyhow!("is no longer among its source's files, and was not read to its end"))
            }
            _ => Ok(()),
        };
        checked.map_err(|what| {
                anyhow!(
                    "since checkpoint {}, {} {what}\n  put the file back, start over with --fresh, or read only this source anew with --drop-state {source}",
                    manifest.number,
                    crate::log::printable(name)
                )
            })?;
    }
    Ok(())
}

fn unknown_names(manifest: &Manifest, plan: &Plan, dropped: &[String]) -> Vec<String> {
    let steps = manifest.steps.iter().map(|step| step.name.clone());
    let sinks = manifest
        .sinks
        .iter()
        .map(|sink| &sink.name)
        .chain(plan.sinks.iter().map(|sink| &sink.name));
    let mut names: Vec<_> = steps
        .chain(plan.steps.iter().map(Step::filed_name))
        .chain(sinks.map(|name| format!("sinks.{name}")))
        .collect();
    names.sort();
    names.dedup();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let unknown = dropped.iter().filter(|name| !names.contains(&name.as_str()));
    let explain = |name: &String| {
        format!(
            "--drop-state names `{name}`, which is in neither the job nor its checkpoint\n    {}",
            suggest(name, &names, "they have")
        )
    };
    unknown.map(explain).collect()
}

/// A sink that the checkpoint does not know starts in an empty file, which may be one that the job has written.
fn files_at_risk(manifest: &Manifest, job: &Job, options: &CheckpointOptions) -> Vec<String> {
    let at_risk = job.plan.sinks.iter().filter(|_| !manifest.is_finished).filter_map(|sink| {
        let (name, path, target) = (format!("sinks.{}", sink.name), sink.path()?, sink.destination());
        let is_known = manifest.sinks.iter().any(|saved| saved.name == sink.name && saved.target == target);
        let has_lines = job.root.is_file(path) && job.root.length(path) > Some(0);
        (has_lines && !is_known && !options.drop_state.contains(&name)).then(|| {
            format!(
                "sink `{}` is new or has a new path, and would empty {}\n    change it back, move the file away, or give the file up with --drop-state {name}",
                sink.name,
                path.display()
            )
        })
    });
    at_risk.collect()
}

/// The steps that keep their state though their aggregates have changed, each with its index in the plan.
fn edits<'a>(
    manifest: &'a Manifest,
    plan: &'a Plan,
    dropped: &'a [String],
) -> impl Iterator<Item = (usize, AggregateEdit)> + 'a {
    let kept = manifest.steps.iter().filter(|saved| !dropped.contains(&saved.name));
    kept.filter_map(|saved| {
        let step = plan.steps.iter().position(|step| step.filed_name() == saved.name)?;
        Some((step, AggregateEdit::between(&saved.shape, &plan.steps[step].kind).ok()??))
    })
}

/// What becomes of each aggregate that has been added, changed, renamed or removed.
pub(crate) fn notes(manifest: &Manifest, plan: &Plan, dropped: &[String]) -> Vec<String> {
    edits(manifest, plan, dropped).flat_map(|(step, edit)| edit.notes(plan, step)).collect()
}

/// By name, the steps whose state would go wrong on the nulls of a new aggregate before them, with cause and remedy.
fn spoilt_by_nulls(
    manifest: &Manifest,
    plan: &Plan,
    dropped: &[String],
) -> HashMap<String, String> {
    edits(manifest, plan, dropped).flat_map(|(step, edit)| edit.spoilt_steps(plan, step)).collect()
}

/// Words that follow the step's name.
fn misfit(saved: &StepState, manifest: &Manifest, job: &Job) -> Option<String> {
    if saved.shape.is_stateless() {
        return None;
    }
    let Some(step) = job.plan.steps.iter().find(|step| step.filed_name() == saved.name) else {
        return match saved.histories.is_empty() {
            true => Some("is gone".into()),
            false if manifest.is_done_with(saved) => None,
            false => Some("is gone, and its history has not been read to its end".into()),
        };
    };
    let versions = saved.versions.iter().copied();
    let mut unread: Vec<u32> = match AggregateEdit::between(&saved.shape, &step.kind) {
        Ok(None) => versions.collect(),
        Ok(Some(edit)) => versions.filter_map(|filed| edit.refiled(filed)).collect(),
        Err(change) => return Some(change),
    };
    unread.first()?;
    let mut readers = Vec::new();
    for (place, guest) in job.plan.storing_guests(step).enumerate() {
        let readable = match job.sandbox.readable_versions(guest, &job.plan.limits) {
            Ok(readable) => readable,
            Err(problem) => return Some(format!("cannot be opened: {}", problem.cause)),
        };
        unread.retain(|&filed| !readable.contains(&filed_version(place, filed)));
        readers.push((place, guest, readable));
    }
    let filed = *unread.first()?;
    // Versions are small numbers, so the guest that stored it is the one for which it is the smallest.
    let owner = readers.into_iter().min_by_key(|(place, ..)| filed_version(*place, filed));
    let Some((place, guest, readable)) = owner else {
        return Some("has no component to read what its extractor stored".into());
    };
    let name = if let FunctionName::Declared(name) = &guest.function { name } else { &guest.name };
    let version = filed_version(place, filed);
    Some(format!("has state of version {version}, and `{name}` reads only {readable:?}"))
}

/// A step keeps its watermark, so that windows which have closed stay closed.
fn drop_state(manifest: &mut Manifest, name: &str) {
    manifest.sinks.retain(|sink| name.strip_prefix("sinks.") != Some(&sink.name));
    // Posts that have been handled cannot be read anew, so an `http` source keeps its place.
    let is_posted =
        |partition: &PartitionState| matches!(partition.position, Some(Position::Posted(_)));
    manifest.partitions.retain(|partition| partition.source != name || is_posted(partition));
    for step in manifest.steps.iter_mut().filter(|step| step.name == name) {
        (step.block, step.files, step.types) = (Block::default(), None, None);
        step.sections.clear();
    }
    for input in manifest.times().flat_map(|time| &mut time.inputs) {
        input.partitions.retain(|(source, ..)| source != name);
        input.ended.remove(name);
    }
}
