//! A job's shadow: starting it, and keeping it as the job's record says.

mod diff;
mod promote;
mod run;
mod secrets;

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use plimsoll_runtime::ShadowLog;
use serde_json::json;
use tracing::info;

pub(crate) use self::promote::Promotion;
pub(super) use self::run::Shadow;
use self::secrets::digest_of_secrets;
use crate::audit::Actor;
use crate::data;
use crate::error::{Error, Result};
use crate::jobs::checks::{AllJobs, Change, Checked};
use crate::jobs::record::{DesiredState, ShadowRecord};
use crate::jobs::{HostedJob, RunnerSlot};
use crate::log::OPERATOR;

/// For the checkpoint that a shadow starts from, and then for the shadow's own first.
const START_WAIT: Duration = Duration::from_secs(300);

/// So that JavaScript reads an id exactly.
const ID_BITS: u32 = 48;

impl HostedJob {
    fn shadow_folder(&self) -> PathBuf {
        self.folder.join("shadow")
    }

    fn no_shadow(&self) -> Error {
        Error::missing(
            format!("job `{}` has no shadow", self.name),
            "start one with `plimsoll deploy JOB --shadow`",
        )
    }

    /// Returns notes for the user.
    pub fn deploy_shadow(
        self: &Arc<Self>,
        _: &mut RunnerSlot,
        all_jobs: AllJobs,
        change: Change,
    ) -> Result<Vec<String>> {
        self.audited("shadow", change, |change| {
            if change.flags.from.is_some() || change.flags.trial.is_some() {
                return Err(Error::refused(
                    "a shadow starts from the live state, and needs no trial",
                    "leave out --from, and give --trial to `promote`",
                ));
            }
            let running = self.state().run.as_ref().map(|(job, _)| job.plan.clone());
            let live = running.filter(|_| self.record().wanted == DesiredState::Running);
            let live = live.ok_or_else(|| {
                let cause = format!("job `{}` is not running, so a shadow would get no records", self.name);
                Error::conflict(cause, "start it first")
            })?;
            let Checked { version, flags, job, root, mut notes, .. } = self.check(change, false)?;
            notes.extend(job.check_as_shadow(&live)?);
            let is_read_again = |name: &String| live.sources().any(|(own, _)| own == name);
            if flags.fresh || flags.drop_state.iter().any(is_read_again) {
                return Err(Error::refused(
                    "a shadow gets the records that the live version reads, so it cannot read a source again",
                    "to try a step with no state, name that step with --drop-state",
                ));
            }
            let admitting = plimsoll_shares::lock(&self.tenant.admitting);
            let beside = self.current()?.workers;
            self.check_room(all_jobs, (&version, beside), &job, &root, &flags)?;
            let replaces = self.record().shadow.is_some();
            if replaces {
                notes.push("it replaces the shadow that the job had".into());
            }
            let id = RandomState::new().hash_one(0) >> (u64::BITS - ID_BITS);
            let facts = self.facts_of(&version, &flags);
            let actor = version.deployed.clone();
            let secrets = digest_of_secrets(id, job.variables());
            let record = ShadowRecord { id, version, flags, has_started: false, secrets, failure: None };
            self.save(|own| own.shadow = Some(record.clone()))?;
            drop(admitting);
            let started = self.start_shadow(record);
            let started = started.and_then(|()| {
                self.save(|own| own.shadow.iter_mut().for_each(|shadow| shadow.has_started = true))
            });
            if started.is_err() {
                self.note(|own| own.shadow = None);
                self.settle_shadow();
            }
            started.map_err(|error| {
                if replaces { error.and("the job's earlier shadow is gone") } else { error }
            })?;
            self.tenant.audit(&actor, "shadow", facts);
            info!(parent: &self.span, "a shadow runs, deployed by {}", actor.by);
            Ok(notes)
        })
    }

    fn start_shadow(self: &Arc<Self>, record: ShadowRecord) -> Result<()> {
        self.discard_shadow();
        let shadow = self.open_shadow(&record).map_err(Error::disk)?;
        let control = self.state().control.clone();
        control.inspect(|control| control.record_in(shadow.log.clone()));
        let is_running = || self.state().run.is_some() && !self.tenant.shared.is_closing();
        let pause = Duration::from_millis(100);
        let wait = |is_met: &dyn Fn() -> bool| {
            let goes_on = |_: &u128| is_running() && shadow.log.failure().is_none();
            (0..START_WAIT.as_millis() / pause.as_millis()).take_while(goes_on).any(|_| is_met())
        };
        let has_started = wait(&|| shadow.log.await_commit(0, pause)) && {
            self.run_shadow(&shadow, record);
            wait(&|| shadow.log.await_comparison(0, pause))
        };
        let cause = || {
            let cause = shadow.log.failure();
            cause
                .unwrap_or_else(|| "the live job has not taken the checkpoint to start from".into())
        };
        let refusal = || {
            Error::refused(
                format!("the shadow cannot start: {}", cause()),
                "the live job is as it was",
            )
        };
        has_started.then_some(()).ok_or_else(refusal)
    }

    fn open_shadow(&self, record: &ShadowRecord) -> std::io::Result<Arc<Shadow>> {
        let folder = self.shadow_folder();
        data::create_folder(&folder)?;
        let log =
            ShadowLog::open(&folder, record.id, &self.tenant.usage.spare_of(&self.name).disk)?;
        data::create_folder(&log.checkpoints())?;
        let shadow = Arc::new(Shadow::new(log));
        self.state().shadow = Some(shadow.clone());
        Ok(shadow)
    }

    pub fn remove_shadow(self: &Arc<Self>, _: &mut RunnerSlot, actor: &Actor) -> Result<()> {
        self.record().shadow.as_ref().ok_or_else(|| self.no_shadow())?;
        self.save(|record| record.shadow = None)?;
        self.tenant.audit(actor, "remove_shadow", json!({"job": self.name}));
        self.settle_shadow();
        Ok(())
    }

    /// Deletes a shadow that the record no longer has, and starts one that it has if that is not running.
    pub(super) fn settle_shadow(self: &Arc<Self>) {
        if self.record().shadow.as_ref().is_some_and(|own| !own.has_started) {
            self.note(|record| record.shadow = None);
        }
        let Some(record) = self.record().shadow.clone() else { return self.discard_shadow() };
        if record.failure.is_some() || self.tenant.shared.is_closing() {
            return;
        }
        let known = self.state().shadow.clone();
        let shadow = known.map(Ok).unwrap_or_else(|| {
            let manifest = self.state().manifest.clone();
            self.open_shadow(&record).inspect(|shadow| shadow.log.resume(manifest.as_ref()))
        });
        match shadow {
            Ok(shadow) => self.run_shadow(&shadow, record),
            Err(error) => {
                self.fail_shadow(record.id, &format!("its files cannot be opened: {error}"))
            }
        }
    }

    /// The live job goes on recording for it.
    pub(super) fn stop_shadow(&self) {
        let shadow = self.state().shadow.clone();
        shadow.inspect(|shadow| shadow.stop());
    }

    fn discard_shadow(&self) {
        self.stop_shadow();
        let shadow = self.state().shadow.take();
        if let Some(shadow) = shadow {
            shadow.log.close("it was removed");
            shadow.log.delete_files();
        }
        if self.shadow_folder().exists()
            && let Err(error) = self.tenant.shared.data.discard(&self.shadow_folder())
        {
            info!(target: OPERATOR, parent: &self.span, "cannot delete its shadow's files: {error}");
        }
    }

    /// The log that a run of this version records in.
    pub(super) fn shadow_log(&self, version: u64) -> Option<Arc<ShadowLog>> {
        let state = self.state();
        let is_live = state.record.current().is_some_and(|own| own.number == version);
        state.shadow.as_ref().filter(|_| is_live).map(|shadow| shadow.log.clone())
    }
}
