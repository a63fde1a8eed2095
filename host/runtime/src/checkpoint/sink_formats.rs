//! Whether a sink, as it is now, can go on in the file or part that it had open.

use anyhow::{Result, anyhow};
use plimsoll_connectors::output::Encoder;
use plimsoll_plan::{Plan, Sink, SinkFormat, Target};

use crate::Job;
use crate::checkpoint::{Manifest, SinkState};

/// A cause and a remedy for each sink that cannot go on. One that starts a new file may get a new header.
pub(super) fn adapt(manifest: &mut Manifest, job: &Job) -> Vec<String> {
    let mut misfits = Vec::new();
    for (sink, saved) in kept_sinks(manifest, &job.plan) {
        let SinkState { name, target, .. } = &*saved;
        let added = fields_outside_header(&job.plan, sink, saved);
        if !has_lines(sink, saved) {
            saved.columns.take_if(|_| !added.is_empty());
        } else if !has_same_format(job, sink, saved) {
            misfits.push(format!(
                "sink `{name}` would go on in {target} with another format, delimiter or columns\n    set them as they were, write elsewhere, or start the sink anew with --drop-state sinks.{name}"
            ));
        } else if !added.is_empty() {
            misfits.push(format!(
                "sink `{name}` would go on in {target}, whose CSV header has no column for `{}`\n    write elsewhere, list the header's fields as the sink's `columns` to leave the rest out, or start the sink anew with --drop-state sinks.{name}",
                added.join("` or `")
            ));
        }
    }
    misfits
}

/// Whether an edit changes what a CSV sink writes. Whether that fits then depends on how far the sink has got.
pub(super) fn edits_csv(old: &Plan, new: &Plan) -> bool {
    let is_csv = |sink: &Sink| matches!(sink.format, SinkFormat::Csv { .. });
    let mut pairs = new.sinks.iter().filter_map(|sink| {
        let is_same =
            |own: &&Sink| own.name == sink.name && own.destination() == sink.destination();
        Some((old.sinks.iter().find(is_same)?, sink))
    });
    pairs.any(|(before, now)| {
        (is_csv(before) || is_csv(now))
            && (before.format != now.format || old.sure_fields(before) != new.sure_fields(now))
    })
}

/// Makes the sinks look as they will after a stop, at which a live job closes its parts.
pub(super) fn close_parts(manifest: &mut Manifest, plan: &Plan) {
    for (sink, saved) in kept_sinks(manifest, plan) {
        if plan.is_live && sink.roll_of_parts().is_some() {
            saved.file = None;
            saved.staged.iter_mut().for_each(|staged| staged.open.clear());
        }
    }
}

/// Whether the files are as the checkpoint left them. Those that roll may have been closed since, so are left to the start.
pub(super) fn check_files(manifest: &mut Manifest, Job { plan, root, .. }: &Job) -> Result<()> {
    let number = manifest.number;
    kept_sinks(manifest, plan).try_for_each(|(sink, saved)| match (&sink.target, saved.file) {
        (Target::File { path, roll: None }, Some(end)) => {
            let checked = end.or_restart(root, path).check(root, path);
            checked.map_err(|what| changed_file(number, sink, &what))
        }
        _ => Ok(()),
    })
}

/// `what` has happened to the sink's file since the checkpoint with this number.
pub(crate) fn changed_file(number: u64, sink: &Sink, what: &anyhow::Error) -> anyhow::Error {
    anyhow!(
        "since checkpoint {number}, {} {what}\n  put the file back, start over with --fresh, or go on in an empty file with --drop-state sinks.{}",
        sink.path().unwrap_or("its file".as_ref()).display(),
        sink.name
    )
}

fn kept_sinks<'a>(
    manifest: &'a mut Manifest,
    plan: &'a Plan,
) -> impl Iterator<Item = (&'a Sink, &'a mut SinkState)> {
    manifest.sinks.iter_mut().filter_map(|saved| {
        let is_it = |sink: &&Sink| sink.name == saved.name && sink.destination() == saved.target;
        Some((plan.sinks.iter().find(is_it)?, saved))
    })
}

fn has_lines(sink: &Sink, saved: &SinkState) -> bool {
    match sink.target {
        Target::File { .. } => saved.file.is_some_and(|end| end.length > 0),
        Target::Bucket { .. } => saved.staged.as_ref().is_some_and(|own| !own.open.is_empty()),
        _ => false,
    }
}

/// The fields on which a sink would fail whose header came from its first record.
fn fields_outside_header(plan: &Plan, sink: &Sink, saved: &SinkState) -> Vec<String> {
    let (SinkFormat::Csv { columns: None, .. }, Some(header)) = (&sink.format, &saved.columns)
    else {
        return Vec::new();
    };
    plan.sure_fields(sink).into_iter().filter(|field| !header.contains(field)).collect()
}

/// Only CSV has columns, and its header shows the rest.
fn has_same_format(Job { root, .. }: &Job, sink: &Sink, saved: &SinkState) -> bool {
    let encoder = Encoder::new(&sink.format, &sink.layout, saved.columns.as_deref());
    let mut header = Vec::new();
    encoder.begin_file(&mut header);
    // A file that has been rotated, or changed by someone else, may start with anything.
    let intact = sink.path().zip(saved.file).filter(|(path, end)| {
        end.or_restart(root, path).restarts == 0 && end.check(root, path).is_ok()
    });
    // A file that has just been closed as a part is not at this path.
    let start =
        intact.and_then(|(path, _)| root.ends(path, header.len() as u64).ok()).unwrap_or_default();
    matches!(sink.format, SinkFormat::Csv { .. }) == saved.columns.is_some()
        && encoder.columns() == saved.columns
        && (start.is_empty() || start.starts_with(&header))
}
