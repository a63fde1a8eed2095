//! One job as it is now, whether a host or `run` has it. Status, the console and metrics all start from this.

use std::sync::Arc;

use plimsoll_diagnosis::{Cause, Diagnosis, Finding, diagnose};
use plimsoll_runtime::{Figures, Monitor, Snapshot, StepFigures};

use crate::wire::JobState;

pub(crate) struct Sight {
    pub name: String,
    pub state: JobState,
    pub figures: Figures,
    /// Of its present run, or its last. `None` if it has not run since the host started.
    pub run: Option<(Arc<Monitor>, Snapshot)>,
    pub diagnosis: Diagnosis,
}

/// What is known of a job without looking at its run.
pub(crate) struct Standing<'a> {
    pub name: &'a str,
    pub state: JobState,
    pub error: Option<&'a str>,
    /// A host's, which go back further than a run's.
    pub figures: Option<Figures>,
}

impl Sight {
    pub fn new(
        Standing { name, state, error, figures }: Standing,
        monitor: Option<Arc<Monitor>>,
    ) -> Self {
        let run = monitor.map(|monitor| (monitor.clone(), monitor.snapshot()));
        let (snapshot, is_hosted) = (run.as_ref().map(|(_, snapshot)| snapshot), figures.is_some());
        let saying = |summary: &str| Diagnosis { summary: summary.into(), ..Diagnosis::default() };
        let failed = |summary, remedy: String| Diagnosis {
            findings: vec![Finding::new(Cause::Failed, error.unwrap_or_default().into(), remedy)],
            ..saying(summary)
        };
        let diagnosis = match (state, snapshot) {
            (JobState::Failed, _) if is_hosted => failed(
                "The job has failed, and the host has given up.",
                format!(
                    "Deploy a version that mends this, or run `plimsoll start {name}`, with `--skip-record` to set a bad record aside."
                ),
            ),
            (JobState::Failed, _) => {
                failed("The job has failed.", "Mend this, and run it again.".into())
            }
            (JobState::Restarting, _) => failed(
                "The job has failed, and the host will try again.",
                "If this comes back, deploy a version that mends it.".into(),
            ),
            (JobState::Stopped, _) if is_hosted => saying(&format!(
                "The job is stopped, so nothing fires. `plimsoll start {name}` starts it."
            )),
            (JobState::Stopped, _) => saying("The job was stopped before its input ended."),
            (JobState::Finished, None) => saying("The job has finished."),
            (JobState::Finished, Some(snapshot)) => diagnose(snapshot, is_hosted),
            (_, Some(snapshot)) if !snapshot.has_ended => diagnose(snapshot, is_hosted),
            _ => saying("The job is starting."),
        };
        let figures = figures.or_else(|| Some(snapshot?.figures.clone())).unwrap_or_default();
        Self { name: name.into(), state, figures, run, diagnosis }
    }

    /// `None` unless it is running.
    pub fn live(&self) -> Option<&Snapshot> {
        self.run.as_ref().map(|(_, snapshot)| snapshot).filter(|snapshot| !snapshot.has_ended)
    }

    /// Read, late and bad.
    pub fn totals(&self) -> [u64; 3] {
        let total = |count: fn(&StepFigures) -> u64| self.figures.steps.iter().map(count).sum();
        [
            total(|step| if step.is_source { step.counts.taken } else { 0 }),
            total(|step| step.counts.late),
            total(|step| step.counts.bad),
        ]
    }
}
