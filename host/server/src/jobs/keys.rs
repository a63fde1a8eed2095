//! Looks a key up in the job's run, or failing that in its newest checkpoint.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use plimsoll_plan::Location;
use plimsoll_runtime::{FoundKey, KeyLookup, LookupError, Secrets};

use crate::error::{Error, Result};
use crate::jobs::key_json::key_state;
use crate::jobs::record::DesiredState;
use crate::jobs::{HostedJob, load};
use crate::log::JobLog;
use crate::wire::{JobState, KeyState};

/// How long the workers get to answer. They may be waiting for a sink.
const PATIENCE: Duration = Duration::from_secs(5);

/// Between looks at a job that is starting, or being upgraded.
const PAUSE: Duration = Duration::from_millis(5);

impl HostedJob {
    /// The thread must hold a CPU permit.
    pub fn get(&self, lookup: &KeyLookup) -> Result<KeyState> {
        self.current()?;
        let found = self.in_run(lookup).transpose().unwrap_or_else(|| {
            // A checkpoint can be deleted between its listing and its reading.
            self.in_checkpoint(lookup).or_else(|_| self.in_checkpoint(lookup))
        });
        let found = found.map_err(|error| match error {
            LookupError::NoSuchStep(problem) => Error::missing(problem.cause, problem.remedy),
            LookupError::Unreadable(cause) => Error::new(
                StatusCode::CONFLICT,
                self.hide(&format!("{cause:#}")),
                "try again, or see the job's status",
            ),
        })?;
        // State outlasts the version that stored it.
        let record = self.record();
        let names: BTreeSet<_> = record.specs().flat_map(|spec| &spec.secrets).collect();
        let values = self.tenant.secrets.recent_values(names.iter().copied());
        let secrets = Secrets::whole(values.iter().map(|(name, value)| (name, value)));
        Ok(key_state(&self.name, lookup.step, found, &secrets))
    }

    fn in_run(&self, lookup: &KeyLookup) -> Result<Option<FoundKey>, LookupError> {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline && !self.is_retired() {
            let state = self.state();
            let (run, record, phase) = (state.run.clone(), state.record.clone(), state.phase);
            drop(state);
            if !matches!(record.wanted, DesiredState::Running | DesiredState::Draining)
                || (run.is_none() && !matches!(phase, JobState::Starting | JobState::Running))
            {
                break;
            }
            if let Some((job, hosting)) = run
                && let Some(version) =
                    record.active_versions().find(|own| own.number == hosting.version)
                && let Some(found) =
                    lookup.in_run((&job.plan, &hosting, version.workers), deadline)?
            {
                return Ok(Some(found));
            }
            plimsoll_shares::aside(|| std::thread::sleep(PAUSE));
        }
        Ok(None)
    }

    fn in_checkpoint(&self, lookup: &KeyLookup) -> Result<FoundKey, LookupError> {
        let plan = || {
            let version = self.current().ok()?;
            // Loading takes a permit of its own.
            let loaded =
                plimsoll_shares::aside(|| load::load(&self.tenant, &self.name, &version.spec));
            Some(loaded.ok()?.job.plan.clone())
        };
        lookup.in_checkpoint(&Location::Folder(self.checkpoints()), &self.tenant.quotas, plan)
    }
}
