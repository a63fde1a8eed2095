//! Sources that give no records.

use plimsoll_plan::{Kind, Source};
use plimsoll_runtime::{PartitionStatus, Snapshot};
use plimsoll_time::Duration;

use crate::words::span;
use crate::{Audience, Cause, Finding};

/// A rotation leaves a path without a file for less than this.
const LONG_ABSENCE: Duration = Duration(2000);

/// The source that is being read while this one waits for it.
fn awaited(job: &Snapshot, source: usize) -> Option<usize> {
    let open = || job.partitions.iter().filter(|each| each.status != PartitionStatus::Ended);
    let is_open =
        |&earlier: &usize| open().any(|each| job.registry.get(each.number).source == earlier);
    job.plan.predecessors(source).filter(is_open).last()
}

/// A sentence on each source that has not started.
pub(crate) fn waiting(job: &Snapshot) -> impl Iterator<Item = String> {
    (0..job.plan.steps.len()).filter(|_| !job.has_ended).filter_map(|source| {
        let [own, after, read] = [source, job.plan.after[source]?, awaited(job, source)?]
            .map(|step| &job.plan.steps[step].name);
        Some(match after == read {
            true => {
                format!(" Source `{own}` starts when `{after}` has ended, which is being read.")
            }
            false => format!(" Source `{own}` starts when `{after}` has ended."),
        })
    })
}

/// Followed sources whose path matches no file.
pub(crate) fn without_files(job: &Snapshot, audience: Audience) -> Vec<Finding> {
    let steps = job.plan.steps.iter().zip(&job.steps).enumerate();
    let findings = steps.filter_map(|(index, (step, stats))| {
        let since = stats.files.absent_since.filter(|&since| job.now - since >= LONG_ABSENCE)?;
        let Kind::Source(Source::Followed(patterns, _)) = &step.kind else { return None };
        if awaited(job, index).is_some() {
            return None;
        }
        let globs: Vec<_> = patterns.globs.iter().map(|glob| format!("`{glob}`")).collect();
        let is_relative = patterns.globs.iter().any(|glob| !glob.starts_with('/'));
        let folder = match is_relative && patterns.folder.is_absolute() {
            true => format!(" in `{}`", patterns.folder.display()),
            false => String::new(),
        };
        let text = format!(
            "No file matches {}{folder}, so source `{}` has had nothing to read for {}.",
            globs.join(" or "),
            step.name,
            span(job.now - since)
        );
        let remedy = format!(
            "A file is read as soon as it appears there. If the files are elsewhere, {}.",
            audience.edit("correct the source's `path`")
        );
        Some(Finding::new(Cause::NoFile, text, remedy).in_step(job, index).since(since))
    });
    findings.collect()
}

/// Followed sources with a file or a folder that cannot be read.
pub(crate) fn unreadable(job: &Snapshot) -> Vec<Finding> {
    let findings = job.steps.iter().enumerate().filter_map(|(index, stats)| {
        let (since, what) = stats.files.unreadable.as_ref()?;
        (job.now - *since >= LONG_ABSENCE).then(|| {
            let name = &job.plan.steps[index].name;
            let text = format!("Source `{name}` cannot read {what}. The watermark waits, so that no record is lost.");
            let remedy = "Mend that cause, or move the file away. The job keeps trying, and goes on by itself.";
            Finding::new(Cause::UnreadableFile, text, remedy.into()).in_step(job, index).since(*since)
        })
    });
    findings.collect()
}

/// How records would get into the job. It is empty if each source is [without files](without_files).
pub(crate) fn how_to_feed(job: &Snapshot, audience: Audience) -> String {
    let steps = job.plan.steps.iter().zip(&job.steps);
    let remedies = steps.filter_map(|(step, stats)| {
        let (Kind::Source(source), name) = (&step.kind, &step.name) else { return None };
        Some(match source {
            Source::Posted if audience.has_buttons() => {
                format!("Check what feeds source `{name}`, or try it with “Post records”.")
            }
            Source::Posted => format!("Post records to source `{name}`, as with `plimsoll send`."),
            Source::Followed(..) if stats.files.absent_since.is_some() => return None,
            Source::Kafka(_) => {
                format!("Check the topic of source `{name}`, and where the source starts in it.")
            }
            _ => format!("Check what feeds source `{name}`."),
        })
    });
    remedies.collect::<Vec<_>>().join(" ")
}
