//! Brings a secret's new value to a job that runs. The swap is an upgrade's, under the same version.
//!
//! Nothing is noted on disk: after a crash the job is loaded anew, and so has the new value.

use std::sync::Arc;

use plimsoll_plan::Plan;
use plimsoll_runtime::Job;
use plimsoll_shares::lock;
use tracing::{info, warn};

use crate::error::{Error, Result};
use crate::jobs::record::{DesiredState, LastFailure, ResumeFlags, Version, secrets_of};
use crate::jobs::runner::{Launch, Runner};
use crate::jobs::{HostedJob, RunnerSlot, load};
use crate::log::{JobLog, OPERATOR};
use crate::wire::{SecretUptake, Uptake};

/// How the job's last error starts while it has an old value.
const STALE: &str =
    "it still has the old value of a secret, and may fail on the new one when it is next started";

impl LastFailure {
    /// Whether it only says that the job runs on with an old value.
    pub fn is_of_stale_secret(&self) -> bool {
        self.message.starts_with(STALE)
    }
}

/// What the host has admitted a version with.
fn is_as_admitted(old: &Plan, new: &Plan) -> bool {
    let facts = |plan: &Plan| {
        let files: Vec<_> = plan.sinks.iter().map(|sink| sink.replaced_path()).collect();
        let posted: Vec<_> = plan.posted_sources().map(String::from).collect();
        (files, posted, plan.parallelism, plan.limits.record)
    };
    facts(old) == facts(new)
}

impl HostedJob {
    /// Whether its present version does, or its shadow, or one that is being deployed.
    pub fn uses_secret(&self, name: &str) -> bool {
        let record = self.record();
        let shadow = record.shadow.iter().map(|shadow| &shadow.version);
        record.active_versions().chain(shadow).any(|version| version.spec.secrets.contains(name))
    }

    /// Call this as soon as a secret has changed.
    pub fn hide_new_secrets(&self) {
        let _saving = lock(&self.saving);
        let secrets = Arc::new(secrets_of(&self.tenant, self.record().specs()));
        self.state().secrets = secrets;
    }

    /// `None` if the job does not use that secret. It waits for any other command, which may have read the old value.
    pub fn take_secret(self: &Arc<Self>, name: &str) -> Option<SecretUptake> {
        let mut slot = lock(&self.slot);
        self.uses_secret(name).then_some(())?;
        let uptake = self.with_shadow_taking_secrets(|| self.swap_for(&mut slot, name))?;
        drop(slot);
        if uptake.outcome == Uptake::AtNextStart {
            // One that waits to be tried again may have failed for want of this value.
            self.reload();
        }
        Some(uptake)
    }

    fn swap_for(self: &Arc<Self>, slot: &mut RunnerSlot, name: &str) -> Option<SecretUptake> {
        let version = self.current().ok().filter(|own| own.spec.secrets.contains(name))?;
        let uptake = |outcome, error| Some(SecretUptake { job: self.name.clone(), outcome, error });
        let Some(old) = self.running_job().filter(|_| !self.tenant.shared.is_closing()) else {
            return uptake(Uptake::AtNextStart, None);
        };
        let has_all = self.has_present_values(&old, &version);
        match if has_all { Ok(()) } else { self.swap(slot, &version, &old) } {
            Ok(()) => {
                self.clear_stale_warning();
                self.tenant.secrets.keep_hiding(&self.name, None);
                info!(parent: &self.span, "it has the new value of the secret `{name}`");
                uptake(Uptake::Swapped, None)
            }
            Err(error) => {
                self.tenant.secrets.keep_hiding(&self.name, Some(old.variables()));
                let cause =
                    self.hide(&format!("{}\n  {}", error.failure.cause, error.failure.remedy));
                let message = format!("{STALE}: {cause}");
                warn!(target: OPERATOR, parent: &self.span, "{message}");
                self.note(|record| record.failure = Some(LastFailure { message, culprit: None }));
                uptake(Uptake::Refused, Some(cause))
            }
        }
    }

    fn has_present_values(&self, job: &Job, version: &Version) -> bool {
        let values = self.tenant.secrets.variables(&version.spec.secrets);
        values.iter().all(|(name, value)| job.variables().get(name) == Some(value))
    }

    /// Takes back the warning of an old value, once the job runs with the present ones.
    pub(super) fn clear_stale_warning(&self) {
        if self.record().failure.as_ref().is_some_and(LastFailure::is_of_stale_secret)
            && let Some(job) = self.running_job()
            && self.current().is_ok_and(|version| self.has_present_values(&job, &version))
        {
            self.note(|record| drop(record.failure.take_if(|own| own.is_of_stale_secret())));
        }
    }

    fn running_job(&self) -> Option<Arc<Job>> {
        self.state().run.as_ref().map(|(job, _)| job.clone())
    }

    /// If this fails, `old` runs on.
    fn swap(
        self: &Arc<Self>,
        slot: &mut RunnerSlot,
        version: &Arc<Version>,
        old: &Arc<Job>,
    ) -> Result<()> {
        let job = load::load(&self.tenant, &self.name, &version.spec)?.job;
        if !is_as_admitted(&old.plan, &job.plan) {
            return Err(Error::refused(
                "the new value changes the job's workers, its limits or the files that it writes",
                "deploy the job again",
            ));
        }
        load::check_servers(&self.tenant, &job, true)?;
        let can_hand_over = self.check_fit(&job, &ResumeFlags::default())?;
        let handover = match slot.take() {
            Some(runner) if can_hand_over => runner.hand_over(),
            runner => runner.map(Runner::stop).and(None),
        };
        let record = self.record();
        if record.wanted != DesiredState::Running {
            self.resume(slot, handover.map(|handover| (job, handover)));
            return Ok(());
        }
        let launch = |job, handover| Launch {
            version: version.clone(),
            job: Some(job),
            handover,
            flags: ResumeFlags::default(),
            skips: record.skips.clone(),
            drains: false,
        };
        match Runner::start_and_wait(self, launch(job, handover), || {}) {
            Ok(runner) => *slot = Some(runner),
            Err(failure) => {
                match Runner::start(self, launch(old.clone(), None)) {
                    Ok(runner) => *slot = Some(runner),
                    Err(error) => {
                        self.fail(LastFailure { message: error.in_words(), culprit: None })
                    }
                }
                return Err(Error::refused(failure.message, "set a value that the job can use"));
            }
        }
        Ok(())
    }
}
