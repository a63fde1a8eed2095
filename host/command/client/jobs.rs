//! `jobs`, `status`, `why`, and the commands that change a job's state.

use std::fmt::Write;

use indicatif::HumanBytes;
use plimsoll_diagnosis::{Cause, Diagnosis, SetAside};
use plimsoll_runtime::{Timestamp, Watermark, harmless};
use plimsoll_server::Name;
use plimsoll_server::wire::{
    CheckpointCost, JobList, JobState, JobStatus, JobSummary, Removal, SavepointList, ShadowStatus,
    StepStatus, Storage, WaitingPosts,
};
use tracing::{info, warn};
use ureq::http::Method;

use crate::client::connection::{Call, Connection};
use crate::client::show::table;
use crate::client::{ClientFlags, JobFlags};
use crate::report::counted;
use crate::{Status, print, print_json};

pub fn list(client: &ClientFlags) -> Result<(), Status> {
    let list: JobList = client.connect()?.call(&Call::new(Method::GET, &["jobs"]))?;
    if client.json {
        return print_json(&list);
    }
    if list.jobs.is_empty() {
        info!("There are no jobs. `plimsoll deploy JOB.toml` starts one.");
        return Ok(());
    }
    let row =
        |JobSummary { name, state, version, read, written, late, bad, causes, waiting, .. }| {
            let causes = causes.iter().map(|cause| cause.to_string().replace('_', " "));
            let causes: Vec<_> = causes.chain(posts_waiting(waiting)).collect();
            [name.to_string(), state.to_string()]
                .into_iter()
                .chain([version, read, written, late, bad].map(|count| count.to_string()))
                .chain([causes.join(", ")])
                .collect()
        };
    print(
        table(
            &["job", "state", "version", "read", "written", "late", "bad", "trouble"],
            list.jobs.into_iter().map(row),
        )
        .as_bytes(),
    )
}

pub fn status(JobFlags { name, client }: &JobFlags) -> Result<(), Status> {
    let status: JobStatus =
        client.connect()?.call(&Call::new(Method::GET, &["jobs", name.as_str()]))?;
    if client.json { print_json(&status) } else { print(harmless(&in_words(status)).as_bytes()) }
}

pub fn why(JobFlags { name, client }: &JobFlags) -> Result<(), Status> {
    let diagnosis: Diagnosis =
        client.connect()?.call(&Call::new(Method::GET, &["jobs", name.as_str(), "why"]))?;
    if client.json {
        print_json(&diagnosis)
    } else {
        print(harmless(&(diagnosis.to_string() + &set_aside(name, &diagnosis))).as_bytes())
    }
}

fn posts_waiting(waiting: Option<WaitingPosts>) -> Option<String> {
    let posts = waiting.map(|waiting| waiting.posts).filter(|&posts| posts > 0)?;
    Some(counted(posts, "post") + " waiting")
}

/// A paragraph for the newest bad records, and one for the late.
fn set_aside(job: &Name, diagnosis: &Diagnosis) -> String {
    let mut text = String::new();
    for (kind, output, records) in
        [("bad", "errors", &diagnosis.bad), ("late", "late", &diagnosis.late)]
    {
        let Some(newest) = records.last() else { continue };
        let stream = format!("{}.{output}", newest.step);
        _ = writeln!(text, "\nThe newest {kind} records; `plimsoll tail {job} {stream}` has more:");
        for SetAside { step, at, cause, record } in records {
            let lines = format!("{at}, step `{step}`: {cause}\n{record}");
            _ = writeln!(text, "  {}", lines.trim_end().replace('\n', "\n    "));
        }
    }
    text
}

/// Warns if the job has failed or is stopped, and returns whether it did. A token that may not ask gets no warning.
pub fn warn_if_halted(host: &Connection, JobFlags { name, .. }: &JobFlags) -> bool {
    let status = host.attempt::<JobStatus>(&Call::new(Method::GET, &["jobs", name.as_str()]));
    match status.map(|status| status.summary.state) {
        Ok(JobState::Failed) => warn!(
            "job `{name}` has failed, so it reads nothing\n  `plimsoll why {name}` has the cause"
        ),
        Ok(JobState::Stopped) => warn!(
            "job `{name}` is stopped, so it reads nothing\n  `plimsoll start {name}` starts it"
        ),
        _ => return false,
    }
    true
}

fn headline(JobSummary { name, state, version, .. }: &JobSummary) -> String {
    format!("{name}: {state}, version {version}")
}

fn storage_in_words(storage: &Storage) -> String {
    let (memory, disk) = (HumanBytes(storage.memory_bytes), HumanBytes(storage.disk_bytes));
    let hits = storage.hit_rate.map(|rate| format!("; a hit rate of {:.1}%", rate * 100.0));
    format!("state takes {memory} of memory and {disk} of disk{}", hits.unwrap_or_default())
}

fn cost_in_words(cost: &CheckpointCost) -> String {
    let (all, new) = (HumanBytes(cost.bytes), HumanBytes(cost.written_bytes));
    format!(": {all}, of which {new} were new, in {:.0}ms", cost.seconds * 1000.0)
}

fn shadow_in_words(JobStatus { shadow, summary, .. }: &JobStatus) -> Option<String> {
    let ShadowStatus { deployed_at, backlog_bytes, error, .. } = shadow.as_ref()?;
    let behind = format!(", and is {} behind", HumanBytes(*backlog_bytes));
    let behind = if *backlog_bytes > 1 << 20 { &behind } else { "" };
    Some(match error {
        Some(error) => format!("its shadow has failed: {}", error.replace('\n', "\n  ")),
        None => format!(
            "a shadow has run since {deployed_at}{behind}; `plimsoll diff {}` compares the two",
            summary.name
        ),
    })
}

fn in_words(mut status: JobStatus) -> String {
    // The error has a line of its own.
    status.diagnosis.findings.retain(|finding| finding.cause != Cause::Failed);
    let JobStatus { summary, deployed_at, deployed_by, workers, restarts, .. } = &status;
    let JobSummary { read, written, late, bad, .. } = summary;
    let (state, backlog) = (HumanBytes(status.state_bytes), HumanBytes(status.backlog_bytes));
    let lines = [
        Some(format!(
            "deployed at {deployed_at} by {deployed_by}, on {}",
            counted(*workers, "worker")
        )),
        status.folder.as_ref().map(|folder| format!("paths are relative to {folder}")),
        Some(format!("{read} read, {written} written, {late} late, {bad} bad; {state} of state")),
        (status.backlog_bytes > 0).then(|| format!("{backlog} of posts not yet read")),
        status.storage.as_ref().filter(|_| status.state_bytes > 0).map(storage_in_words),
        status.checkpoint_at.as_ref().map(|time| {
            let cost = status.storage.as_ref().and_then(|storage| storage.checkpoint.as_ref());
            format!("last checkpoint at {time}{}", cost.map(cost_in_words).unwrap_or_default())
        }),
        status.trial.as_ref().map(ToString::to_string),
        shadow_in_words(&status),
        (*restarts > 0).then(|| format!("restarted {}", counted(*restarts, "time"))),
        summary.error.as_ref().map(|error| format!("last error: {}", error.replace('\n', "\n  "))),
    ];
    let diagnosis =
        format!("\n{}{}", status.diagnosis, set_aside(&summary.name, &status.diagnosis));
    let mut text = headline(summary) + "\n";
    lines.into_iter().flatten().for_each(|line| _ = writeln!(text, "  {line}"));
    let row = |StepStatus { name, type_name, taken, emitted, late, bad, watermark }| {
        let watermark = match watermark {
            None => String::new(),
            Some(time) if Watermark(time) == Watermark::FINAL => "final".into(),
            Some(time) => Timestamp(time).to_string(),
        };
        [name, type_name]
            .into_iter()
            .chain([taken, emitted, late, bad].map(|count| count.to_string()))
            .chain([watermark])
            .collect()
    };
    text + "\n"
        + &table(
            &["step", "type", "in", "out", "late", "bad", "watermark"],
            status.steps.into_iter().map(row),
        )
        + &diagnosis
}

/// Says how a command has left the job.
pub fn confirm(client: &ClientFlags, status: &JobStatus) -> Result<(), Status> {
    if client.json {
        return print_json(status);
    }
    info!("{}", headline(&status.summary));
    let on_trial = status.trial.iter().filter(|trial| trial.version == status.summary.version);
    on_trial.for_each(|trial| info!("  {}", harmless(&trial.to_string())));
    let notes = shadow_in_words(status).into_iter().chain(status.notes.iter().cloned());
    notes.for_each(|note| info!("  {}", harmless(&note)));
    Ok(())
}

pub fn command(
    JobFlags { name, client }: &JobFlags,
    verb: &str,
    query: Vec<(&str, String)>,
) -> Result<(), Status> {
    confirm(
        client,
        &client
            .connect()?
            .call(&Call { query, ..Call::new(Method::POST, &["jobs", name.as_str(), verb]) })?,
    )
}

pub fn remove(JobFlags { name, client }: &JobFlags) -> Result<(), Status> {
    let left: Option<Removal> =
        client.connect()?.call(&Call::new(Method::DELETE, &["jobs", name.as_str()]))?;
    left.iter().flat_map(|left| &left.notes).for_each(|note| warn!("{}", harmless(note)));
    if client.json {
        return print_json(&serde_json::json!({"name": name, "state": "removed"}));
    }
    info!("{name}: removed");
    let kept = client
        .connect()?
        .attempt::<SavepointList>(&Call::new(Method::GET, &["jobs", name.as_str(), "savepoints"]));
    if kept.is_ok_and(|kept| !kept.savepoints.is_empty()) {
        info!("  its savepoints stay; `plimsoll savepoints {name}` lists them");
    }
    Ok(())
}
