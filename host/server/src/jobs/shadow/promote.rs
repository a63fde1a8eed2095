//! A promotion: an upgrade whose state comes from the shadow.
//!
//! Its commit is the new version's first checkpoint, as for any upgrade. Until then the shadow's state is only in memory, so after
//! a crash the old version and its shadow both go on as they were.

use std::sync::Arc;
use std::time::{Duration, Instant};

use plimsoll_plan::{Location, Size};
use plimsoll_runtime::{Handover, Job};

use crate::audit::Actor;
use crate::error::{Error, Result};
use crate::jobs::record::{Pending, ResumeFlags};
use crate::jobs::runner::Runner;
use crate::jobs::shadow::Shadow;
use crate::jobs::upgrade::{AllJobs, Change, Checked, UNTOUCHED};
use crate::jobs::{HostedJob, RunnerSlot};

const CATCH_UP_WAIT: Duration = Duration::from_secs(60);

/// The live job pauses while the shadow does its last rounds. So the shadow first catches up until that takes no longer than this.
const SHORT_LAG: Duration = Duration::from_millis(50);
const MOST_CATCH_UPS: usize = 5;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(crate) struct Promotion {
    pub actor: Actor,
    /// The shadow that the user means.
    pub id: Option<u64>,
    /// Whether windows that the old version has closed, and the shadow has not, fire again.
    pub allow_repeats: bool,
    pub trial: Option<plimsoll_runtime::Duration>,
}

impl HostedJob {
    /// Returns notes for the user.
    pub fn promote(
        self: &Arc<Self>,
        slot: &mut RunnerSlot,
        all_jobs: AllJobs,
        Promotion { actor, id, allow_repeats, trial }: Promotion,
    ) -> Result<Vec<String>> {
        let record = self.record().shadow.clone().ok_or_else(|| self.no_shadow())?;
        let closes_windows = !allow_repeats && !record.flags.reset_watermarks;
        let flags = ResumeFlags { is_promotion: true, trial, ..record.flags };
        let change = Change::new(record.version.spec.clone(), flags, actor);
        self.audited("promote", change, |change| {
            if id.is_some_and(|id| id != record.id) {
                let cause = format!("job `{}` has another shadow by now", self.name);
                return Err(Error::conflict(cause, "nothing was changed; look at its diff again"));
            }
            let shadow = self.state().shadow.clone().filter(|_| record.failure.is_none());
            let shadow =
                shadow.ok_or_else(|| self.has_failed(record.failure.unwrap_or_default()))?;
            let Checked { version, mut flags, job, root, notes, .. } = self.check(change, true)?;
            // The shadow has done the rest at its start.
            flags.drop_state.retain(|name| name.starts_with("sinks."));
            let flags = ResumeFlags { reset_watermarks: false, ..flags };
            self.catch_up(&shadow)?;
            self.admit(all_jobs, Pending { version, flags }, &job, &root)?;
            let handover =
                self.take_shadows_state(slot, &shadow, &job, (closes_windows, trial.is_some()));
            let applied =
                handover.and_then(|handover| self.apply_pending(slot, Some(job), Some(handover)));
            shadow.stop();
            shadow.log.cancel_promotion();
            self.settle_shadow();
            applied.map(|()| notes)
        })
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

    /// Stops the live version, and the shadow at the same cut. If that fails, the live version runs again.
    fn take_shadows_state(
        self: &Arc<Self>,
        slot: &mut RunnerSlot,
        shadow: &Shadow,
        job: &Job,
        (closes_windows, is_on_trial): (bool, bool),
    ) -> Result<Handover> {
        let running = self.state().run.as_ref().map(|(old, _)| old.clone());
        let can_hand_over =
            running.as_ref().is_some_and(|old| Handover::is_possible(&old.plan, &job.plan));
        let in_memory = match slot.take() {
            // A trial needs a checkpoint of the state at the swap.
            Some(runner) if can_hand_over && !is_on_trial => runner.hand_over(),
            runner => runner.map(Runner::stop).and(None),
        };
        let running = running.filter(|_| in_memory.is_some());
        let stored = || Handover::of_stored(&Location::Folder(self.checkpoints()));
        let (cause, live) = match in_memory.map_or_else(stored, Ok) {
            Err(cause) => (cause, None),
            Ok(mut live) => {
                let promoted = shadow.log.begin_promotion(&live, closes_windows).and_then(|()| {
                    let late = || "it has not caught up in time".into();
                    let theirs = shadow.finish(LONGEST_PAUSE);
                    let theirs = theirs.ok_or_else(|| shadow.log.failure().unwrap_or_else(late));
                    shadow.log.promote(&mut live, theirs.map_err(anyhow::Error::msg)?, &job.plan)
                });
                match promoted {
                    Ok(()) => return Ok(live),
                    Err(cause) => (cause, Some(live)),
                }
            }
        };
        self.give_up_pending();
        self.resume(slot, running.zip(live));
        Err(Error::refused(format!("the shadow cannot take over: {cause}"), UNTOUCHED))
    }
}
