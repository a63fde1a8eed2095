//! Starting, stopping and removing a job.

use std::sync::Arc;

use plimsoll_runtime::{Handover, Job};
use plimsoll_shares::lock;
use tracing::{error, info};

use crate::error::{Error, Result};
use crate::jobs::record::{DesiredState, JobRecord, KEPT_SKIPS, LastFailure, ResumeFlags};
use crate::jobs::runner::{Launch, Runner};
use crate::jobs::stores::Stores;
use crate::jobs::{HostedJob, RunnerSlot};
use crate::log::OPERATOR;
use crate::wire::JobState;

/// Returns whether there was one.
fn stop_runner(slot: &mut RunnerSlot) -> bool {
    slot.take().map(Runner::stop).is_some()
}

impl HostedJob {
    /// Resumes the job, or finishes its interrupted upgrade. Called before the host takes requests.
    pub fn recover(self: Arc<Self>) {
        let is_promoting =
            |record: &JobRecord| record.pending.iter().any(|own| own.flags.is_promotion);
        if !self.commit_if_checkpointed() && is_promoting(&self.record()) {
            self.give_up_pending();
        }
        self.settle_shadow();
        if self.record().pending.is_none() {
            let mut slot = lock(&self.slot);
            self.watch_trials();
            return self.resume(&mut slot, None);
        }
        let (has_slot, awaited) = std::sync::mpsc::channel();
        let finish_upgrade = move || {
            let mut slot = lock(&self.slot);
            let _ = has_slot.send(());
            if let Err(error) = self.apply_pending(&mut slot, None, None) {
                info!(target: OPERATOR, parent: &self.span, "the deploy that the host was at when it stopped has failed: {}",
                    error.failure.cause);
            }
        };
        let _ = std::thread::Builder::new().name("job".into()).spawn(finish_upgrade);
        let _ = awaited.recv();
    }

    /// Runs the job's version if it is wanted running, and waits for nothing.
    pub(super) fn resume(
        self: &Arc<Self>,
        slot: &mut RunnerSlot,
        handed: Option<(Arc<Job>, Handover)>,
    ) {
        let record = self.record();
        let (Some(version), DesiredState::Running | DesiredState::Draining) =
            (record.current().cloned(), record.wanted)
        else {
            return;
        };
        let ((job, handover), drains) = (handed.unzip(), record.wanted == DesiredState::Draining);
        match Runner::start(
            self,
            Launch {
                version,
                job,
                handover,
                flags: ResumeFlags::default(),
                skips: record.skips.clone(),
                drains,
            },
        ) {
            Ok(runner) => *slot = Some(runner),
            Err(error) => self.fail(LastFailure { message: error.in_words(), culprit: None }),
        }
    }

    pub(super) fn fail(&self, failure: LastFailure) {
        error!(target: OPERATOR, parent: &self.span, "{}", failure.message);
        self.note(|record| (record.wanted, record.failure) = (DesiredState::Failed, Some(failure)));
    }

    /// Returns notes for the user.
    pub fn start(
        self: &Arc<Self>,
        slot: &mut RunnerSlot,
        skips_record: bool,
    ) -> Result<Vec<String>> {
        let (version, record) = (self.current()?, self.record());
        let culprit = record
            .failure
            .as_ref()
            .and_then(|failure| failure.culprit.clone())
            .filter(|_| skips_record);
        if skips_record && culprit.is_none() {
            let cause = format!(
                "job `{}` has not failed on a record, timer or window that could be set aside",
                self.name
            );
            return Err(Error::conflict(cause, "start it without --skip-record"));
        }
        let is_running =
            record.wanted == DesiredState::Running && self.state().phase == JobState::Running;
        if is_running && !skips_record && slot.as_ref().is_some_and(Runner::is_alive) {
            return Ok(vec!["it was running already".into()]);
        }
        stop_runner(slot);
        let mut skips = record.skips.clone();
        skips.extend(culprit);
        skips.drain(..skips.len().saturating_sub(KEPT_SKIPS));
        let launch = Launch {
            version,
            job: None,
            handover: None,
            flags: ResumeFlags::default(),
            skips: skips.clone(),
            drains: false,
        };
        let this = self.clone();
        let on_success = move || {
            this.state().restarts = 0;
            this.note(|record| {
                (record.wanted, record.failure, record.skips) = (DesiredState::Running, None, skips)
            });
            info!(parent: &this.span, "started");
        };
        *slot = Some(Runner::start_and_wait(self, launch, on_success).map_err(|failure| {
            let error = Error::conflict(
                &failure.message,
                "mend that and start it again, or deploy another version",
            );
            self.fail(failure);
            error
        })?);
        let note = "it had finished, so it goes on from there with watermarks started over; `deploy --fresh` would run it from the start";
        Ok(Vec::from_iter((record.wanted == DesiredState::Finished).then(|| note.into())))
    }

    pub fn stop(&self, slot: &mut RunnerSlot) -> Result<()> {
        stop_runner(slot);
        if self.has_finished() {
            return Ok(());
        }
        info!(parent: &self.span, "stopped");
        self.rewrite(|record| record.wanted = DesiredState::Stopped, true)?;
        self.cancel_trial();
        Ok(())
    }

    /// The drain goes on after this returns.
    pub fn drain(self: &Arc<Self>, slot: &mut RunnerSlot) -> Result<()> {
        let running = self.state().run.as_ref().map(|(job, _)| job.clone());
        let handover = slot.take().and_then(Runner::hand_over);
        if self.has_finished() {
            return Ok(());
        }
        info!(parent: &self.span, "draining");
        let saved = self.save(|record| record.wanted = DesiredState::Draining);
        self.cancel_trial();
        self.resume(slot, running.zip(handover));
        saved
    }

    /// Checks a job that runs against its tenant's settings.
    pub fn reload(self: &Arc<Self>) {
        let mut slot = lock(&self.slot);
        if stop_runner(&mut slot) && !self.tenant.shared.is_closing() {
            self.resume(&mut slot, None);
        }
        self.stop_shadow();
        self.settle_shadow();
    }

    /// Asks the job to stop and does not wait, so that many jobs can stop at once.
    pub fn begin_to_close(&self) {
        self.state().control.iter().for_each(|control| control.stop());
    }

    /// Stops the job without changing its desired state, so that it runs again with the host.
    pub fn close(&self) {
        stop_runner(&mut lock(&self.slot));
        self.stop_shadow();
    }

    /// It takes no more commands, and its files stay.
    pub fn retire(&self, slot: &mut RunnerSlot) {
        self.state().is_retired = true;
        stop_runner(slot);
        self.stop_shadow();
        let queues = self.state().stores.queues.clone();
        queues.values().for_each(|queue| queue.close());
        self.changed.send_replace(());
    }

    /// Deletes all that it has stored.
    pub fn wipe(&self) -> Result<()> {
        self.adopt(JobRecord::default());
        let mut state = self.state();
        (state.stores, state.manifest, state.shadow) = (Stores::default(), None, None);
        drop(state);
        lock(&self.checkpoint_space).set(0);
        self.tidy_past();
        if self.folder.exists() {
            self.tenant.shared.data.discard(&self.folder).map_err(Error::disk)
        } else {
            Ok(())
        }
    }
}
