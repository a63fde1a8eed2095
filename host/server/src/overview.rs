//! One job as it is now, whether a host or `run` has it. Status, the console and metrics all start from this.

use std::sync::Arc;

use plimsoll_diagnosis::{Audience, Cause, Diagnosis, Finding, count, diagnose};
use plimsoll_runtime::{Figures, Monitor, Snapshot, StepFigures};

use crate::wire::{JobState, WaitingPosts};

pub(crate) struct JobOverview {
    pub name: String,
    pub state: JobState,
    pub figures: Figures,
    /// Of its present run, or its last. `None` if it has not run since the host started.
    pub run: Option<(Arc<Monitor>, Snapshot)>,
    pub diagnosis: Diagnosis,
}

/// What is known of a job without looking at its run.
pub(crate) struct JobFacts<'a> {
    pub name: &'a str,
    pub state: JobState,
    pub error: Option<&'a str>,
    /// `None` under `run`.
    pub hosted: Option<HostedFacts>,
}

/// What only a host knows of a job.
#[derive(Default)]
pub(crate) struct HostedFacts {
    /// The counters since the job's first version, not only of this run.
    pub figures: Figures,
    /// Whether it failed on something that can be set aside.
    pub can_skip: bool,
    /// Whether the host keeps trying, as the cause of its failure may go by itself.
    pub is_retried: bool,
    pub waiting: Option<WaitingPosts>,
    /// What is wrong with its tenant.
    pub findings: Vec<Finding>,
}

/// Where a diagnosis is shown, which its remedies must suit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Medium {
    Terminal,
    Page,
}

impl JobOverview {
    pub fn new(
        JobFacts { name, state, error, hosted }: JobFacts,
        monitor: Option<Arc<Monitor>>,
        medium: Medium,
    ) -> Self {
        let run = monitor.map(|monitor| (monitor.clone(), monitor.snapshot()));
        let snapshot = run.as_ref().map(|(_, snapshot)| snapshot);
        let audience = Audience { is_hosted: hosted.is_some(), is_page: medium == Medium::Page };
        let HostedFacts { figures, can_skip, is_retried, waiting, findings } = hosted
            .unwrap_or_else(|| HostedFacts {
                figures: snapshot.map(|run| run.figures.clone()).unwrap_or_default(),
                ..HostedFacts::default()
            });
        let diagnosis = match snapshot {
            Some(run) if state == JobState::Finished => diagnose(run, audience, Vec::new()),
            Some(run) if !run.has_ended && !state.is_halted() => diagnose(run, audience, findings),
            _ => {
                let (summary, remedy) =
                    describe_halted(name, state, (can_skip, is_retried), audience);
                let error = error.unwrap_or_default();
                let failure =
                    remedy.map(|remedy| Finding::new(Cause::Failed, error.into(), remedy));
                Diagnosis {
                    summary: summary + &waiting.map(waiting_in_words).unwrap_or_default(),
                    findings: failure.into_iter().chain(findings).collect(),
                    ..Diagnosis::default()
                }
            }
        };
        // A host hides the secrets of all of a job's versions, and for a job that has no run too.
        let diagnosis = match &run {
            Some((monitor, _)) if !audience.is_hosted => {
                diagnosis.reworded(|text| monitor.hide(text))
            }
            _ => diagnosis,
        };
        Self { name: name.into(), state, figures, run, diagnosis }
    }

    /// `None` unless it is running.
    pub fn live(&self) -> Option<&Snapshot> {
        self.run.as_ref().map(|(_, snapshot)| snapshot).filter(|snapshot| !snapshot.has_ended)
    }

    /// Read, late and bad.
    pub fn totals(&self) -> [u64; 3] {
        let total = |count: fn(&StepFigures) -> u64| self.figures.steps.iter().map(count).sum();
        [self.figures.read(), total(|step| step.counts.late), total(|step| step.counts.bad)]
    }
}

/// A summary for a job that is not running, and the remedy if it has failed.
fn describe_halted(
    name: &str,
    state: JobState,
    (can_skip, is_retried): (bool, bool),
    audience: Audience,
) -> (String, Option<String>) {
    let (deploy, start, skip) = match audience.has_buttons() {
        true => (
            "press “Deploy a new version”",
            "press “Start”".into(),
            "tick “Skip the record that failed it” there",
        ),
        false => {
            ("deploy a new version", format!("run `plimsoll start {name}`"), "add `--skip-record`")
        }
    };
    let (summary, remedy) = match state {
        JobState::Failed if is_retried => (
            "The job has failed, and the host keeps trying.",
            Some(format!(
                "It goes on by itself once the cause has gone. If the job is at fault, {deploy}."
            )),
        ),
        JobState::Failed if audience.is_hosted => {
            let mut remedy = format!(
                "If the job is at fault, {deploy}. If the cause lay elsewhere and is gone, {start}."
            );
            remedy.extend(can_skip.then(|| format!(" To go on without that record, {skip}.")));
            ("The job has failed, and the host has given up.", Some(remedy))
        }
        JobState::Failed => ("The job has failed.", Some("Mend this, and run it again.".into())),
        JobState::Restarting => (
            "The job has failed, and the host will try again.",
            Some(format!("If this comes back, {deploy} to mend it.")),
        ),
        JobState::Stopped if audience.is_hosted => {
            return (format!("The job is stopped, so nothing fires. To go on, {start}."), None);
        }
        JobState::Stopped => ("The job was stopped before its input ended.", None),
        JobState::Finished => ("The job has finished.", None),
        _ => ("The job is starting.", None),
    };
    (summary.into(), remedy)
}

fn waiting_in_words(WaitingPosts { posts, records }: WaitingPosts) -> String {
    let records = format!("{} record{}", count(records), if records == 1 { "" } else { "s" });
    match posts {
        0 => String::new(),
        1 => format!(" 1 post with {records} is waiting."),
        _ => format!(" {} posts with {records} are waiting.", count(posts)),
    }
}
