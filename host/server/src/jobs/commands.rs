//! Starting, stopping and removing a job.

use std::sync::Arc;

use plimsoll_runtime::{Handover, Job};
use plimsoll_shares::lock;

use crate::error::{Error, Result};
use crate::jobs::record::{Flags, KEPT_SKIPS, LastFailure, Record, Wanted};
use crate::jobs::runner::{Launch, Runner};
use crate::jobs::stores::Stores;
use crate::jobs::{HostedJob, Turn};
use crate::wire::JobState;

/// Returns whether there was one.
fn stop_runner(turn: &mut Turn) -> bool {
    turn.take().map(Runner::stop).is_some()
}

impl HostedJob {
    /// When the host starts, before it takes requests.
    pub fn bring_back(self: Arc<Self>) {
        if self.commit_if_checkpointed() || self.record().pending.is_none() {
            return self.resume(&mut lock(&self.turn), None);
        }
        let (has_turn, awaited) = std::sync::mpsc::channel();
        let finish_upgrade = move || {
            let mut turn = lock(&self.turn);
            let _ = has_turn.send(());
            if let Err(error) = self.carry_out(&mut turn, None, None) {
                self.report(&format!(
                    "the deploy that the host was at when it stopped has failed: {}",
                    error.failure.cause
                ));
            }
        };
        let _ = std::thread::Builder::new().name("job".into()).spawn(finish_upgrade);
        let _ = awaited.recv();
    }

    /// Runs the job's version if it is wanted running, and waits for nothing.
    pub(super) fn resume(self: &Arc<Self>, turn: &mut Turn, handed: Option<(Arc<Job>, Handover)>) {
        let record = self.record();
        let (Some(version), Wanted::Running | Wanted::Draining) =
            (record.current().cloned(), record.wanted)
        else {
            return;
        };
        let ((job, handover), drains) = (handed.unzip(), record.wanted == Wanted::Draining);
        match Runner::start(
            self,
            Launch {
                version,
                job,
                handover,
                flags: Flags::default(),
                skips: record.skips.clone(),
                drains,
            },
        ) {
            Ok(runner) => *turn = Some(runner),
            Err(error) => self.fail(LastFailure { message: error.in_words(), culprit: None }),
        }
    }

    fn fail(&self, failure: LastFailure) {
        self.report(&format!("error: {}", failure.message));
        self.note(|record| (record.wanted, record.failure) = (Wanted::Failed, Some(failure)));
    }

    /// Returns notes for the user.
    pub fn start(self: &Arc<Self>, turn: &mut Turn, skips_record: bool) -> Result<Vec<String>> {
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
            record.wanted == Wanted::Running && self.state().phase == JobState::Running;
        if is_running && !skips_record && turn.as_ref().is_some_and(Runner::is_alive) {
            return Ok(vec!["it was running already".into()]);
        }
        stop_runner(turn);
        let mut skips = record.skips.clone();
        skips.extend(culprit);
        skips.drain(..skips.len().saturating_sub(KEPT_SKIPS));
        let launch = Launch {
            version,
            job: None,
            handover: None,
            flags: Flags::default(),
            skips: skips.clone(),
            drains: false,
        };
        let this = self.clone();
        let on_success = move || {
            this.state().restarts = 0;
            this.note(|record| {
                (record.wanted, record.failure, record.skips) = (Wanted::Running, None, skips)
            });
            this.log("started");
        };
        *turn = Some(Runner::try_out(self, launch, on_success).map_err(|failure| {
            let error = Error::conflict(
                &failure.message,
                "mend that and start it again, or deploy another version",
            );
            self.fail(failure);
            error
        })?);
        let note = "it had finished, so it goes on from there with watermarks started over; `deploy --fresh` would run it from the start";
        Ok(Vec::from_iter((record.wanted == Wanted::Finished).then(|| note.into())))
    }

    pub fn stop(&self, turn: &mut Turn) -> Result<()> {
        stop_runner(turn);
        if self.has_finished() {
            return Ok(());
        }
        self.log("stopped");
        self.rewrite(|record| record.wanted = Wanted::Stopped, true)
    }

    /// The drain goes on after this returns.
    pub fn drain(self: &Arc<Self>, turn: &mut Turn) -> Result<()> {
        let running = self.state().run.as_ref().map(|(job, _)| job.clone());
        let handover = turn.take().and_then(Runner::hand_over);
        if self.has_finished() {
            return Ok(());
        }
        self.log("draining");
        let saved = self.save(|record| record.wanted = Wanted::Draining);
        self.resume(turn, running.zip(handover));
        saved
    }

    /// Checks a job that runs against its tenant's settings.
    pub fn reload(self: &Arc<Self>) {
        let mut turn = lock(&self.turn);
        if stop_runner(&mut turn) && !self.estate.commons.is_closing() {
            self.resume(&mut turn, None);
        }
    }

    /// So that many jobs stop side by side.
    pub fn begin_to_close(&self) {
        self.state().control.iter().for_each(|control| control.stop());
    }

    /// Stops it, and leaves it wanted as it is.
    pub fn close(&self) {
        stop_runner(&mut lock(&self.turn));
    }

    /// It takes no more commands, and its files stay.
    pub fn retire(&self, turn: &mut Turn) {
        self.state().is_retired = true;
        stop_runner(turn);
        let queues = self.state().stores.queues.clone();
        queues.values().for_each(|queue| queue.close());
        self.news.send_replace(());
    }

    /// Deletes all that it has stored.
    pub fn wipe(&self) -> Result<()> {
        self.adopt(Record::default());
        let mut state = self.state();
        (state.stores, state.outline) = (Stores::default(), None);
        drop(state);
        lock(&self.checkpoint_space).set(0);
        if self.folder.exists() {
            self.estate.commons.data.discard(&self.folder).map_err(Error::disk)
        } else {
            Ok(())
        }
    }
}
