//! The thread that judges a version on trial, and takes the job back if it fails.

use std::sync::{Arc, Weak};
use std::time::Duration;

use plimsoll_shares::lock;
use serde_json::json;
use tracing::{info, warn};

use crate::jobs::record::{Counts, DesiredState, JobRecord, Trial};
use crate::jobs::{HostedJob, RunnerSlot};
use crate::log::OPERATOR;
use crate::wire::{TrialState, TrialStatus};

const PERIOD: Duration = Duration::from_millis(100);

/// Fewer bad records than this may be chance.
const LEAST_BAD: u64 = 10;

/// A quiet job may never have that many. So when the time is over, these are enough if most of its records were bad.
const LEAST_BAD_AT_END: u64 = 3;

/// Whether the share of bad records is more than twice the old version's, and a percentage point.
fn has_jumped(before: Counts, now: Counts, is_over: bool) -> bool {
    let least = if is_over && now.bad_share() > 0.5 { LEAST_BAD_AT_END } else { LEAST_BAD };
    now.bad >= least && now.bad_share() > 2.0 * before.bad_share() + 0.01
}

impl HostedJob {
    /// Starts a thread for each version that is on trial, or is about to be. Call this with the slot held.
    pub fn watch_trials(self: &Arc<Self>) {
        for version in self.record().versions_on_trial() {
            let job = Arc::downgrade(self);
            let thread = std::thread::Builder::new()
                .name("trial".into())
                .spawn(move || watch(&job, version));
            if let Err(error) = thread {
                warn!(target: OPERATOR, parent: &self.span, "nothing watches the trial: cannot start a thread: {error}");
            }
        }
    }

    /// The state that the trial of `version` is to have now, and why. `None` if it goes on.
    fn judge(&self, version: u64) -> Option<(TrialState, Option<String>)> {
        let record = self.record();
        let Trial { status, before } =
            record.trial.as_ref().filter(|own| own.is_open() && own.status.version == version)?;
        let counts = self.counts(true).since(record.counts_at_start);
        let is_over = !status.ends_at.parse().is_ok_and(|end| jiff::Timestamp::now() < end);
        let (state, reason) = match (&record.failure, record.wanted) {
            _ if status.state == TrialState::Reverting => {
                return Some((status.state, status.reason.clone()));
            }
            (_, DesiredState::Stopped | DesiredState::Draining) => {
                (TrialState::Cancelled, "the job was stopped".into())
            }
            (Some(failure), _) if !failure.is_of_stale_secret() => {
                (TrialState::Reverting, failure.message.lines().next().unwrap_or_default().into())
            }
            _ if has_jumped(*before, counts, is_over) => {
                let Counts { bad, read } = counts;
                let share = before.bad_share() * 100.0;
                (
                    TrialState::Reverting,
                    format!(
                        "it had {bad} bad records for {read} read, and the version before had {share:.1}%"
                    ),
                )
            }
            _ => return is_over.then_some((TrialState::Passed, None)),
        };
        Some((state, Some(reason)))
    }

    fn set_trial(&self, state: TrialState, reason: Option<String>) {
        self.note(|record: &mut JobRecord| {
            if let Some(Trial { status, .. }) = &mut record.trial {
                (status.state, status.reason) = (state, reason);
            }
        });
        let record = self.record();
        record.trial.iter().for_each(|trial| self.report_trial(&trial.status));
        self.tidy_past();
    }

    /// Writes to the job's log, and for a trial that is over to the audit log.
    pub(super) fn report_trial(&self, status: &TrialStatus) {
        match status.state {
            TrialState::Reverting | TrialState::Failed => {
                warn!(target: OPERATOR, parent: &self.span, "{status}")
            }
            _ => info!(parent: &self.span, "{status}"),
        }
        let record = self.record();
        let tried = record.versions.iter().rfind(|version| version.number >= status.version);
        let tried =
            record.versions.iter().find(|version| version.number == status.version).or(tried);
        if let Some(version) =
            tried.filter(|_| !matches!(status.state, TrialState::Running | TrialState::Reverting))
        {
            let facts = json!({"job": self.name, "version": status.version, "outcome": status.state, "reason": status.reason});
            self.tenant.audit(&version.deployed, "trial", facts);
        }
    }

    /// Call this with the slot held, once the job is to stop. Its watcher would notice only later.
    pub(super) fn cancel_trial(&self) {
        let version = self.record().trial.as_ref().map(|trial| trial.status.version);
        if let Some((state @ TrialState::Cancelled, reason)) =
            version.and_then(|own| self.judge(own))
        {
            self.set_trial(state, reason);
        }
    }

    fn end_trial(self: &Arc<Self>, slot: &mut RunnerSlot, version: u64) {
        let Some((state, reason)) = self.judge(version) else { return };
        self.set_trial(state, reason.clone());
        if state == TrialState::Reverting
            && let Err(error) = self.revert_trial(slot)
            // The next start of the host tries again.
            && !self.tenant.shared.is_closing()
        {
            let cause = error.failure.cause.lines().next().unwrap_or_default();
            self.set_trial(
                TrialState::Failed,
                Some(format!("{}; and then: {cause}", reason.unwrap_or_default())),
            );
        }
    }
}

fn watch(job: &Weak<HostedJob>, version: u64) {
    let is_wanted = |job: &Arc<HostedJob>| {
        let is_on_trial = job.record().versions_on_trial().any(|own| own == version);
        is_on_trial && !job.is_retired() && !job.tenant.shared.is_closing()
    };
    while let Some(job) = job.upgrade().filter(is_wanted) {
        if job.judge(version).is_some() {
            let mut slot = lock(&job.slot);
            if is_wanted(&job) {
                job.end_trial(&mut slot, version);
            }
        }
        drop(job);
        std::thread::sleep(PERIOD);
    }
}
