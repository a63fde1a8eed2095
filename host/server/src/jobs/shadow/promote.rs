//! A promotion: an upgrade whose state comes from the shadow.
//!
//! Its commit is the new version's first checkpoint, as for any upgrade. Until then the shadow's state is only in memory, so after
//! a crash the old version and its shadow both go on as they were.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use plimsoll_json::excerpt;
use plimsoll_plan::{Location, Plan, Size};
use plimsoll_runtime::{Handover, Job, ShadowLog};

use crate::audit::Actor;
use crate::error::{Error, Result};
use crate::jobs::checks::{AllJobs, Change, Checked, UNTOUCHED};
use crate::jobs::record::{Pending, ResumeFlags};
use crate::jobs::runner::Runner;
use crate::jobs::shadow::run::{CATCH_UP_WAIT, Outcome, Shadow};
use crate::jobs::{HostedJob, RunnerSlot, load};

/// The live job pauses while the shadow does its last rounds. So the shadow first catches up until that takes no longer than this.
const SHORT_LAG: Duration = Duration::from_millis(50);
const MOST_CATCH_UPS: usize = 5;

pub(crate) struct Promotion {
    pub actor: Actor,
    /// The shadow that the user means.
    pub id: Option<u64>,
    /// Whether windows that the old version has closed, and the shadow has not, fire again.
    pub allow_repeats: bool,
    pub trial: Option<plimsoll_runtime::Duration>,
    /// Sinks that start anew, as `sinks.NAME`.
    pub drop_state: Vec<String>,
}

impl HostedJob {
    /// Returns notes for the user.
    pub fn promote(
        self: &Arc<Self>,
        slot: &mut RunnerSlot,
        all_jobs: AllJobs,
        Promotion { actor, id, allow_repeats, trial, drop_state }: Promotion,
    ) -> Result<Vec<String>> {
        let record = self.record().shadow.clone().ok_or_else(|| self.no_shadow())?;
        let closes_windows = !allow_repeats && !record.flags.reset_watermarks;
        let mut flags = ResumeFlags { is_promotion: true, trial, ..record.flags };
        flags.drop_state.extend(drop_state.iter().cloned());
        let change = Change::new(record.version.spec.clone(), flags, actor);
        self.audited("promote", change, |change| {
            if id.is_some_and(|id| id != record.id) {
                let cause = format!("job `{}` has another shadow by now", self.name);
                return Err(Error::conflict(cause, "nothing was changed; look at its diff again"));
            }
            if let Some(step) = drop_state.iter().find(|name| !name.starts_with("sinks.")) {
                return Err(Error::refused(
                    format!(
                        "a promotion keeps the shadow's state, so it cannot drop `{}`",
                        excerpt(step.as_bytes())
                    ),
                    "name a sink as sinks.NAME, or deploy the shadow again with --drop-state",
                ));
            }
            let shadow = self.state().shadow.clone().filter(|_| record.failure.is_none());
            let shadow =
                shadow.ok_or_else(|| self.has_failed(record.failure.unwrap_or_default()))?;
            let checked = self.check(change, true);
            let checked = checked
                .map_err(|error| error.and("to edit the new version, deploy the shadow again"));
            let Checked { version, flags: as_upgrade, job, root, mut notes, .. } = checked?;
            // The shadow has done the rest at its start.
            let mut flags = ResumeFlags { reset_watermarks: false, ..as_upgrade.clone() };
            flags.drop_state.retain(|name| name.starts_with("sinks."));
            // The promotion may become an upgrade, whose handover in memory needs the same parallelism.
            let has_same_workers = self.current()?.workers == version.workers;
            let running = self.state().run.as_ref().map(|(old, _)| old.clone());
            let old = match running {
                Some(running) => running,
                None => load::load(&self.tenant, &self.name, &self.current()?.spec)?.job,
            };
            self.catch_up(&shadow)?;
            let pending = Pending { version, flags };
            self.admit(all_jobs, pending.clone(), &job, &root)?;
            // A trial goes back to before the old version's watermarks are moved.
            let handover = self.keep_state_before(&pending).and_then(|()| {
                let cannot = |cause| {
                    Error::refused(format!("the shadow cannot take over: {cause}"), UNTOUCHED)
                };
                let in_memory = has_same_workers && Handover::is_possible(&old.plan, &job.plan);
                let live = stop_live_version(slot, &shadow, in_memory, &self.checkpoints());
                let live = live.map_err(cannot)?;
                let theirs = stop_shadow_with(&shadow, (&live, &old.plan), closes_windows);
                let theirs = theirs.map_err(cannot)?;
                match live.diverged_step(&theirs, &as_upgrade.drop_state) {
                    Some(step) => self.upgrade_instead(&step, &job, as_upgrade).map(|more| {
                        notes.extend(more);
                        live
                    }),
                    None => {
                        shadow.log.promote((live, &old.plan), (theirs, &job.plan)).map_err(cannot)
                    }
                }
            });
            shadow.stop();
            shadow.log.cancel_promotion();
            if handover.is_err() {
                self.give_up_pending();
                slot.is_none().then(|| self.resume(slot, None));
            }
            let applied =
                handover.and_then(|handover| self.apply_pending(slot, Some(job), Some(handover)));
            self.settle_shadow();
            applied.map(|()| notes)
        })
    }

    /// Makes the pending promotion an upgrade with those `flags`, as the two versions have ended the `step`'s windows differently.
    /// Returns notes.
    fn upgrade_instead(&self, step: &str, job: &Job, flags: ResumeFlags) -> Result<Vec<String>> {
        let mut notes = vec![format!(
            "it goes on from the old version's state, as after a deploy: the two have ended windows of step `{step}` at different records, so the shadow's state might lose or repeat some"
        )];
        let manifest = self.state().manifest.clone();
        notes.extend(manifest.iter().flat_map(|own| own.edit_notes(job, &flags.drop_state)));
        self.save(|record| record.pending.iter_mut().for_each(|own| own.flags = flags.clone()))?;
        Ok(notes)
    }

    fn has_failed(&self, cause: String) -> Error {
        Error::conflict(
            format!("the shadow of job `{}` has failed: {cause}", self.name),
            "the live job is as it was; mend the cause, and deploy the shadow again",
        )
    }

    fn catch_up(&self, shadow: &Shadow) -> Result<()> {
        let until = Instant::now() + CATCH_UP_WAIT;
        for _ in 0..MOST_CATCH_UPS {
            let started = Instant::now();
            if !self.await_shadow(&shadow.log, until) {
                let behind = || {
                    let backlog = Size(shadow.log.backlog() as usize);
                    Error::conflict(
                        format!(
                            "the shadow is {backlog} of records and results behind the live job"
                        ),
                        "try again when `plimsoll status` shows that it has caught up",
                    )
                };
                return Err(shadow
                    .log
                    .failure()
                    .map_or_else(behind, |cause| self.has_failed(cause)));
            }
            if started.elapsed() <= SHORT_LAG {
                break;
            }
        }
        Ok(())
    }
}

/// Returns the live version's state, which stays `in_memory` or else goes through its `checkpoints`.
fn stop_live_version(
    slot: &mut RunnerSlot,
    shadow: &Shadow,
    in_memory: bool,
    checkpoints: &Path,
) -> anyhow::Result<Handover> {
    shadow.log.announce_promotion();
    let handover = match slot.take() {
        Some(runner) if in_memory => runner.hand_over(),
        runner => runner.map(Runner::stop).and(None),
    };
    handover.map_or_else(|| Handover::of_stored(&Location::Folder(checkpoints.into())), Ok)
}

/// Stops the shadow at the cut at which the `live` version has stopped.
fn stop_shadow_with(
    shadow: &Shadow,
    live: (&Handover, &Plan),
    closes_windows: bool,
) -> anyhow::Result<Handover> {
    shadow.log.ask_for_state(live, closes_windows)?;
    let cause = || shadow.log.failure().unwrap_or_else(|| "it has not caught up in time".into());
    match shadow.finish(ShadowLog::LONGEST_PAUSE) {
        Some(Outcome::HandedOver(theirs)) => Ok(*theirs),
        _ => Err(anyhow!(cause())),
    }
}
