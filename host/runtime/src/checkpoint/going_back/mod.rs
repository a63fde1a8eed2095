//! Going back to a savepoint.
//!
//! The savepoint is stored as the job's newest checkpoint, with its [sources] and [sinks] fitted to the present.
//! The job then resumes as after any stop. That checkpoint has a new number, so the numbers that topics, tables and
//! webhooks have noted hold no later result back.

mod sinks;
mod sources;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use anyhow::{Result, bail};
use plimsoll_connectors::queue::Queue;
use plimsoll_connectors::{Patience, Warn};
use plimsoll_plan::Location;

pub use self::sinks::{Effect, SinkEffect};
use crate::checkpoint::format::{Checkpoint, Hosted, Manifest, Unusable, WentBack};
use crate::checkpoint::redaction::{self, Redaction};
use crate::checkpoint::savepoint::Savepoint;
use crate::checkpoint::storage::CheckpointStorage;
use crate::checkpoint::{CheckpointOptions, compatibility};
use crate::clock::WallClock;
use crate::state::CheckpointFiles;
use crate::{Figures, Job};

pub struct GoingBack<'a> {
    pub job: &'a Job,
    pub savepoint: &'a Savepoint,
    /// With `fresh`, another job's savepoint may empty this job's own files.
    pub options: &'a CheckpointOptions,
    /// By `http` source. `None` unless the job is hosted.
    pub queues: Option<&'a BTreeMap<String, Arc<Queue>>>,
    /// Whether the job has yet to be stopped.
    pub is_running: bool,
    pub patience: &'a Patience,
}

/// What going back does.
pub struct Forecast {
    /// Whether the savepoint is the job's own. Any other gives the job only state and its sources' positions.
    pub is_rewind: bool,
    pub sinks: Vec<SinkEffect>,
    pub notes: Vec<String>,
}

/// The job's newest checkpoint.
struct Present {
    manifest: Manifest,
    /// Whether its sinks may still owe results.
    is_unpublished: bool,
}

impl Present {
    fn of(storage: &mut CheckpointStorage, job: &Job) -> Option<Self> {
        let silent: Warn = Arc::new(|_| {});
        let mut manifest = storage.newest_whole(&silent, None).ok()??.manifest;
        redaction::undo(&mut manifest, job);
        Some(Self { is_unpublished: storage.published < manifest.number, manifest })
    }
}

impl GoingBack<'_> {
    /// Changes nothing, so the job may be running. The error says why the job cannot go back.
    pub fn forecast(&self, checkpoints: &Location) -> Result<Forecast> {
        let mut storage = CheckpointStorage::look_into(checkpoints).ok();
        let present = storage.as_mut().and_then(|storage| Present::of(storage, self.job));
        self.fit(present.as_ref()).map(|(_, forecast)| forecast)
    }

    /// The job must have stopped. A second call, as after a crash, does nothing.
    pub fn carry_out(&self, checkpoints: &Location) -> Result<()> {
        self.store_in(&mut CheckpointStorage::hold(checkpoints)?).map(drop)
    }

    /// `None` if the savepoint's copy is the newest checkpoint already.
    fn store_in(&self, storage: &mut CheckpointStorage) -> Result<Option<Forecast>> {
        let (present, fingerprint) = (Present::of(storage, self.job), self.savepoint.fingerprint());
        let went_back = present.as_ref().and_then(|present| present.manifest.went_back.as_ref());
        if went_back.is_some_and(|went_back| went_back.savepoint == fingerprint) {
            return Ok(None);
        }
        let (mut manifest, forecast) = self.fit(present.as_ref())?;
        for step in
            manifest.steps.iter_mut().filter(|step| self.options.drop_state.contains(&step.name))
        {
            step.forget_keys();
        }
        self.savepoint.copy_files(&mut manifest, storage)?;
        let to = if forecast.is_rewind { manifest.number } else { 0 };
        manifest.went_back = Some(WentBack { savepoint: fingerprint, to });
        (manifest.number, manifest.taken_at) = (storage.next_number(), WallClock::default().now());
        let former = manifest.steps.iter().flat_map(|step| &step.former_files);
        let hidden = Redaction::new(self.job, &manifest.identity, former).apply(&manifest);
        let pieces =
            self.savepoint.checkpoint.with_manifest(hidden.as_ref().unwrap_or(&manifest))?;
        storage.add(&manifest, pieces)?;
        Ok(Some(forecast))
    }

    /// The savepoint's manifest as the job is to resume from it.
    fn fit(&self, present: Option<&Present>) -> Result<(Manifest, Forecast)> {
        let mut manifest = self.savepoint.checkpoint.manifest.clone();
        redaction::undo(&mut manifest, self.job);
        // The identity names the job's transactions and slots, so it is never taken from the savepoint.
        let own = present.map(|present| present.manifest.identity.clone());
        let is_rewind = own.as_ref() == Some(&manifest.identity);
        manifest.identity = own.unwrap_or_else(new_identity);
        if !is_rewind {
            manifest.steps.iter_mut().for_each(|step| step.former_files.clear());
        }
        manifest.job = self.job.plan.name.clone();
        manifest.set_aside = present.map(|own| own.manifest.set_aside.clone()).unwrap_or_default();
        let saved = manifest.hosted.take();
        // No version has the number 0, so this checkpoint commits no deploy.
        manifest.hosted = self.queues.map(|_| Hosted {
            shadow: None,
            comparison: None,
            version: 0,
            is_drained: saved.as_ref().is_some_and(|saved| saved.is_drained),
            figures: saved
                .filter(|_| is_rewind)
                .map_or_else(Figures::default, |saved| saved.figures),
        });
        manifest.is_finished &= self.queues.is_some();
        let sinks = sinks::fit(self, &mut manifest, present, is_rewind)?;
        let notes = sources::fit(self, &mut manifest, present.map(|own| &own.manifest), is_rewind);

        let mut adapted = Manifest { is_finished: false, ..manifest.clone() };
        compatibility::adapt(&mut adapted, u64::MAX, self.job, self.options)?;
        sources::check(self, &adapted, present.map(|own| &own.manifest), is_rewind)?;
        if let Some(Present { manifest: present, .. }) = present.filter(|_| is_rewind) {
            let sources = self.job.plan.sources();
            sources.for_each(|(name, _)| manifest.reopen_reused_names(self.job, name, present));
        }
        Ok((manifest, Forecast { is_rewind, sinks, notes }))
    }

    /// For a run outside a host. `None` if the job has started from this savepoint before, and is to go on.
    pub(crate) fn once_in(&self, storage: &mut CheckpointStorage) -> Result<Option<Forecast>> {
        let (fingerprint, present) = (self.savepoint.fingerprint(), Present::of(storage, self.job));
        if let Some(Present { manifest, .. }) = present.filter(|_| !self.options.fresh) {
            if manifest.went_back.is_none() && storage.started_from()? == Some(fingerprint.clone())
            {
                return Ok(None);
            }
            if manifest.went_back.is_none()
                && manifest.identity != self.savepoint.checkpoint.manifest.identity
            {
                bail!(
                    "{} has the checkpoints of another job than the savepoint's\n  name an empty folder with --checkpoint-dir, or give that job's state up with --fresh",
                    storage.location
                );
            }
        }
        self.savepoint.verify(&self.options.drop_state)?;
        let forecast = self.store_in(storage)?;
        storage.note_started_from(Some(&fingerprint))?;
        Ok(Some(forecast.unwrap_or(Forecast {
            is_rewind: false,
            sinks: Vec::new(),
            notes: Vec::new(),
        })))
    }

    /// For a run that keeps no checkpoints.
    pub(crate) fn in_memory(&self) -> Result<(Checkpoint, Arc<CheckpointFiles>, Forecast)> {
        self.savepoint.verify(&self.options.drop_state)?;
        let (manifest, forecast) = self.fit(None)?;
        match Checkpoint::parse(self.savepoint.checkpoint.with_manifest(&manifest)?.concat()) {
            Ok(checkpoint) => Ok((checkpoint, self.savepoint.files_to_read(), forecast)),
            Err(Unusable::Damaged(_) | Unusable::Newer(_)) => bail!("the savepoint is damaged"),
        }
    }
}

pub(crate) fn new_identity() -> String {
    format!("{:016x}", RandomState::new().hash_one(0))
}

impl Job {
    /// For a job that has gone back, and then failed to start. Returns whether it is as it was before, which it
    /// cannot be once a sink's file has been cut.
    pub fn undo_going_back(&self, checkpoints: &Location) -> Result<bool> {
        let mut storage = CheckpointStorage::hold(checkpoints)?;
        let newest = Present::of(&mut storage, self).map(|present| present.manifest);
        let Some(copy) = newest.filter(|newest| newest.went_back.is_some()) else {
            return Ok(true);
        };
        let before = storage.numbers().iter().rev().find(|&&number| number < copy.number);
        let before = before.map(|&number| storage.read(number)).transpose()?.flatten();
        if let Some(Ok(Checkpoint { manifest, .. })) = before.map(Checkpoint::parse)
            && sinks::has_cut_files(self, &manifest, &copy)
        {
            return Ok(false);
        }
        storage.note_started_from(None)?;
        storage.remove(copy.number).map(|()| true)
    }
}
