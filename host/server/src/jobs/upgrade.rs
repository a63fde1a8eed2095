//! Deploys and rollbacks: check, say what is about to happen, cut, start, commit.
//!
//! The commit is the new version's first checkpoint, which names that version. So after a crash the
//! newest checkpoint says which code its state belongs to, and an upgrade that had not got so far is
//! carried out from there.

use std::sync::Arc;

use plimsoll_connectors::Root;
use plimsoll_plan::Location;
use plimsoll_runtime::{CheckpointManifest, Handover, Job};
use plimsoll_shares::lock;
use serde_json::{Value, json};
use tracing::info;

use crate::audit::Actor;
use crate::error::{Error, Result};
use crate::jobs::checks::{AllJobs, Change, Checked, UNTOUCHED};
use crate::jobs::record::{
    DesiredState, KEPT_VERSIONS, Pending, ResumeFlags, StartingPoint, Version, secrets_of,
};
use crate::jobs::runner::{Launch, Runner};
use crate::jobs::{HostedJob, RunnerSlot};
use crate::log::JobLog;

/// What the audit log calls it.
fn action(restores: Option<u64>, flags: &ResumeFlags) -> &'static str {
    match restores {
        Some(_) => "rollback",
        None if flags.is_rewind => "rewind",
        None if flags.is_promotion => "promote",
        None => "deploy",
    }
}

impl HostedJob {
    /// Returns notes for the user.
    pub fn deploy(
        self: &Arc<Self>,
        slot: &mut RunnerSlot,
        all_jobs: AllJobs,
        change: Change,
    ) -> Result<Vec<String>> {
        let action = action(change.restores, &change.flags);
        self.audited(action, change, |change| self.upgrade(slot, all_jobs, change))
    }

    pub fn roll_back(
        self: &Arc<Self>,
        slot: &mut RunnerSlot,
        all_jobs: AllJobs,
        actor: Actor,
        drop_state: Vec<String>,
        to: Option<u64>,
    ) -> Result<Vec<String>> {
        let record = self.record();
        let [.., earlier, _] = &record.versions[..] else {
            return Err(Error::conflict(
                format!("job `{}` has had only one version", self.name),
                "deploy the one that you want",
            ));
        };
        let flags = ResumeFlags { drop_state, ..ResumeFlags::default() };
        let (spec, restores) = (earlier.spec.clone(), Some(earlier.number));
        self.deploy(
            slot,
            all_jobs,
            Change { restores, expected: to, ..Change::new(spec, flags, actor) },
        )
    }

    /// Goes back to the version and the state from before the current version's trial.
    pub(super) fn revert_trial(self: &Arc<Self>, slot: &mut RunnerSlot) -> Result<Vec<String>> {
        let record = self.record();
        let [.., earlier, tried] = &record.versions[..] else { return Err(Error::bug()) };
        let from = Some(StartingPoint::BeforeTrial(tried.number));
        // The earlier version has no use for the posts of the sources that this one has added.
        let flags =
            ResumeFlags { from, drop_state: tried.http_sources.clone(), ..ResumeFlags::default() };
        let (spec, actor, restores) =
            (earlier.spec.clone(), tried.deployed.clone(), Some(earlier.number));
        // Its workers and its files have been kept from other jobs.
        self.deploy(slot, &Vec::new, Change { spec, flags, actor, restores, expected: None })
    }

    /// Notes a refusal in the audit log, and keeps secrets out of it.
    pub(super) fn audited<T>(
        &self,
        action: &str,
        change: Change,
        work: impl FnOnce(Change) -> Result<T>,
    ) -> Result<T> {
        let (secrets, actor) = (
            secrets_of(&self.tenant, self.record().specs().chain([&change.spec])),
            change.actor.clone(),
        );
        work(change).map_err(|mut error| {
            self.tidy_past();
            let failure = &mut *error.failure;
            (failure.cause, failure.remedy) =
                (secrets.hide(&failure.cause), secrets.hide(&failure.remedy));
            let cause = plimsoll_json::excerpt(error.failure.cause.as_bytes());
            self.tenant.audit(&actor, action, json!({"job": self.name, "refused": cause}));
            error
        })
    }

    fn upgrade(
        self: &Arc<Self>,
        slot: &mut RunnerSlot,
        all_jobs: AllJobs,
        change: Change,
    ) -> Result<Vec<String>> {
        let Checked { version, flags, job, root, mut notes, can_hand_over } =
            self.check(change, true)?;
        self.admit(all_jobs, Pending { version, flags }, &job, &root)?;
        if self.record().shadow.is_some() {
            notes
                .push("its shadow is removed, as that was compared with the version before".into());
        }
        let handover = match slot.take() {
            Some(runner) if can_hand_over => runner.hand_over(),
            runner => runner.map(Runner::stop).and(None),
        };
        let (drop_old_slots, plan) = (self.slot_dropper(), job.plan.clone());
        self.apply_pending(slot, Some(job), handover)?;
        notes.extend(drop_old_slots(Some(&plan)));
        Ok(notes)
    }

    /// Makes the version the pending one, if there is room for it.
    pub(super) fn admit(
        &self,
        all_jobs: AllJobs,
        pending: Pending,
        job: &Job,
        root: &Root,
    ) -> Result<()> {
        let (_admitting, version) = (lock(&self.tenant.admitting), pending.version.clone());
        self.check_room(all_jobs, (&version, 0), job, root, &pending.flags)?;
        self.save(|record| record.pending = Some(pending))?;
        self.open_stores(&version).inspect_err(|_| self.give_up_pending())
    }

    /// Starts the pending version, or failing that goes back to how things were.
    pub(super) fn apply_pending(
        self: &Arc<Self>,
        slot: &mut RunnerSlot,
        job: Option<Arc<Job>>,
        handover: Option<Handover>,
    ) -> Result<()> {
        let record = self.record();
        let Some(pending) = record.pending.clone() else { return Ok(()) };
        self.watch_trials();
        if pending.flags.fresh || pending.flags.from.is_some() {
            // The new checkpoint will not have the counters from which a crash's loss is made good.
            self.tenant.usage.save();
        }
        let job = self.keep_state_before(&pending).and_then(|()| self.go_back(&pending, job));
        let job = job.inspect_err(|_| {
            self.give_up_pending();
            self.resume(slot, None);
        })?;
        let Pending { version, flags } = pending;
        let gone_back = job.clone().filter(|_| flags.from.is_some());
        let skips = if flags.fresh { Vec::new() } else { record.skips.clone() };
        let (launch, this) =
            (Launch { version, job, handover, flags, skips, drains: false }, self.clone());
        let failure = match Runner::start_and_wait(self, launch, move || this.commit()) {
            Ok(runner) => {
                *slot = Some(runner);
                self.settle_shadow();
                return Ok(());
            }
            Err(failure) => failure,
        };
        let is_untouched = gone_back.is_none_or(|job| self.undo_going_back(&job));
        // A checkpoint that was reported as failed may be there after all.
        self.state().manifest =
            CheckpointManifest::of_newest(&Location::Folder(self.checkpoints()));
        let has_committed = self.commit_if_checkpointed();
        if !has_committed {
            self.give_up_pending();
        }
        self.resume(slot, None);
        if has_committed {
            self.settle_shadow();
            Ok(())
        } else if !is_untouched && self.exists() {
            let remedy = "a sink's file had been cut back by then, so the job has gone back, with the code that it had";
            Err(Error::conflict(failure.message, remedy))
        } else {
            Err(Error::refused(
                failure.message,
                if self.exists() { UNTOUCHED } else { "nothing was deployed" },
            ))
        }
    }

    pub(super) fn commit_if_checkpointed(&self) -> bool {
        let newest = self.state().manifest.as_ref().and_then(CheckpointManifest::version);
        let has_committed = self
            .record()
            .pending
            .as_ref()
            .is_some_and(|pending| newest == Some(pending.version.number));
        has_committed.then(|| self.commit()).is_some()
    }

    /// What the audit log says of a version.
    pub(super) fn facts_of(
        &self,
        Version { number, spec, .. }: &Version,
        flags: &ResumeFlags,
    ) -> Value {
        json!({
            "job": self.name,
            "version": number,
            "job_file": plimsoll_runtime::sha256(spec.text.as_bytes()),
            "components": spec.components.iter().map(|(name, digest)| (self.hide(name), digest)).collect::<std::collections::BTreeMap<_, _>>(),
            "drop_state": flags.drop_state,
            "fresh": flags.fresh,
            "started_from": flags.from,
            "trial": flags.trial.map(|time| time.to_string()),
        })
    }

    fn commit(&self) {
        let Some(pending) = self.record().pending.clone() else { return };
        let Pending { version, flags } = &pending;
        let Version { number, deployed, restores, .. } = &**version;
        self.tenant.audit(deployed, action(*restores, flags), self.facts_of(version, flags));
        self.state().restarts = 0;
        let (before, start, mut ended) =
            (self.counts_before_trial(*number), self.counts(false), None);
        self.note(|record| {
            ended = record.swap_trials(&pending, before, start);
            // The same code takes one place, so that a rollback still leads to other code.
            record.versions.pop_if(|_| flags.is_rewind);
            record.versions.drain(..(record.versions.len() + 1).saturating_sub(KEPT_VERSIONS));
            record.versions.push(version.clone());
            record.skips.retain(|_| !flags.fresh);
            record.shadow = None;
            (record.wanted, record.pending, record.failure) = (DesiredState::Running, None, None);
        });
        self.tidy(version);
        info!(parent: &self.span, "version {number} runs, deployed by {}", deployed.by);
        let begun = self.record().trial.clone().filter(|_| flags.trial.is_some());
        ended
            .into_iter()
            .chain(begun.map(|trial| trial.status))
            .for_each(|own| self.report_trial(&own));
    }

    pub(super) fn give_up_pending(&self) {
        match self.current() {
            Ok(current) => {
                self.note(|record| record.pending = None);
                self.tidy(&current);
            }
            Err(_) => drop(self.wipe()),
        }
    }

    fn tidy(&self, version: &Version) {
        let mut stores = self.state().stores.clone();
        stores.keep_only(version, &self.folder);
        self.state().stores = stores;
        self.tidy_past();
    }
}
