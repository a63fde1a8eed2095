//! Why a job is silent. `docs/reference/diagnosis.md` lists the causes, and when each is named.
//!
//! All of it follows from one snapshot of the job, so every place that shows it says the same.

mod answer;
mod audience;
mod pace;
mod servers;
mod silence;
mod sources;
mod timestamps;
mod waiting;
mod words;

use plimsoll_runtime::Snapshot;

pub use self::answer::{Cause, Diagnosis, Finding, SetAside, Waiting};
pub use self::audience::Audience;
pub use self::silence::LONG_SILENCE;
use self::waiting::Wait;
pub use self::words::{aligned_rows, count, span};

/// `findings` are what is known to be wrong around the job, such as with its tenant.
pub fn diagnose(job: &Snapshot, audience: Audience, mut findings: Vec<Finding>) -> Diagnosis {
    let waits = if job.has_ended { Vec::new() } else { Wait::all(job) };
    findings.extend(timestamps::findings(job, audience));
    if !job.has_ended {
        // More input would not help a job whose timestamps are wrong.
        let has_bad_times = findings
            .iter()
            .any(|each| matches!(each.cause, Cause::WrongUnit | Cause::FutureTimestamp));
        findings.extend(
            silence::findings(job, &waits, audience)
                .into_iter()
                .filter(|each| each.cause != Cause::AllQuiet || !has_bad_times),
        );
        findings.extend(sources::without_files(job, audience));
        findings.extend(sources::unreadable(job));
        findings.extend(pace::findings(job, audience));
        findings.extend(servers::findings(job, audience));
    }
    findings.sort_by_key(|finding| finding.cause);
    let mut summary: String = match (job.has_ended, findings.len()) {
        (true, 0) => "The job has finished.".into(),
        (true, _) => "The job has finished, but its results may not be what you expect.".into(),
        (false, 0) if waits.is_empty() && waiting::without_time(job).next().is_none() => {
            format!("Nothing is wrong, and no window or timer is waiting. {}", activity(job))
        }
        (false, 0) => format!("Nothing is wrong. {}", activity(job)),
        (false, 1) => "One thing is in the way.".into(),
        (false, many) => format!("{many} things are in the way."),
    };
    summary.extend(sources::waiting(job));
    summary += &leaps(job);
    summary.extend(waiting::without_time(job));
    let waiting = waits.iter().map(|wait| wait.described(job)).collect();
    Diagnosis { summary, waiting, findings, ..Diagnosis::default() }
}

/// Timestamps that leap are in nobody's way, but someone's clock is wrong.
fn leaps(job: &Snapshot) -> String {
    let partitions = || job.partitions.iter().filter(|each| each.signs.leaps > 0);
    let Some(example) = partitions().next().map(|each| each.signs.last_leap) else {
        return String::new();
    };
    match partitions().map(|each| each.signs.leaps).sum() {
        1 => format!(" One timestamp, {example}, was too far ahead to move the watermark."),
        many => format!(
            " {} timestamps, such as {example}, were too far ahead to move the watermark.",
            count(many)
        ),
    }
}

fn activity(job: &Snapshot) -> String {
    let heard = job.partitions.iter().filter(|each| each.heard.records > 0);
    let pace = match heard.map(|each| each.heard.last_at).max() {
        None => "No record has come since it started.".into(),
        Some(_) if job.read_rate() >= 2.0 => {
            format!("It reads {} records a second.", count(job.read_rate().round() as u64))
        }
        Some(last) => format!("Its last record came {} ago.", span(job.now - last)),
    };
    let total = |kind: usize| job.steps.iter().map(|step| step.recent[kind]).sum();
    match (total(1), total(2)) {
        (0, 0) => pace,
        (late, bad) => format!(
            "{pace} Lately it has set aside {} as late and {} as bad.",
            count(late),
            count(bad)
        ),
    }
}
