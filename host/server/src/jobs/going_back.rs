//! A version that starts from a savepoint.
//!
//! The savepoint is linked into the job's folder while the old version runs, so a crash finds it beside the pending
//! version. Once the old version has stopped, it becomes the job's newest checkpoint.

use std::sync::Arc;

use plimsoll_connectors::paths;
use plimsoll_plan::Location;
use plimsoll_runtime::{
    CheckpointManifest, CheckpointOptions, Forecast, GoingBack, Job, Savepoint,
};
use plimsoll_shares::lock;

use crate::error::{Error, Result};
use crate::jobs::past::GOING_BACK;
use crate::jobs::record::{Pending, ResumeFlags, StartingPoint};
use crate::jobs::{HostedJob, load};
use crate::savepoints::{keep, linked};

const UNTOUCHED: &str = "nothing was changed";

fn refusal(cause: anyhow::Error) -> Error {
    Error::refused(cause.to_string(), UNTOUCHED)
}

impl HostedJob {
    /// Finds a point that the host has.
    pub(super) fn find_point(&self, point: &StartingPoint) -> Result<Savepoint> {
        let savepoints = &self.tenant.savepoints;
        match point {
            StartingPoint::Savepoint { job: Some(job), name } => savepoints.get(job, name),
            StartingPoint::Savepoint { job: None, name } => {
                savepoints.get(&savepoints.owner(&self.name, name)?, name)
            }
            StartingPoint::Checkpoint(number) => Savepoint::numbered(&self.checkpoints(), *number)
                .map_err(|_| {
                    let cause = format!(
                        "job `{}` has no whole checkpoint {number}, or no longer",
                        self.name
                    );
                    Error::conflict(
                        cause,
                        "choose a time or a savepoint; `retain` under [checkpoint] keeps more",
                    )
                }),
            StartingPoint::BeforeTrial(version) => {
                Savepoint::open(&Location::Folder(self.before_trial(*version))).map_err(refusal)
            }
            StartingPoint::Upload(_) => Err(Error::bug()),
        }
    }

    fn with_going_back<T>(
        &self,
        (job, savepoint): (&Job, &Savepoint),
        flags: &ResumeFlags,
        work: impl FnOnce(&GoingBack, &Location) -> anyhow::Result<T>,
    ) -> Result<T> {
        let (queues, patience) = (self.state().stores.queues.clone(), load::patience(&self.tenant));
        let options = CheckpointOptions {
            drop_state: flags.drop_state.clone(),
            ..CheckpointOptions::default()
        };
        let going = GoingBack {
            job,
            savepoint,
            options: &options,
            queues: Some(&queues),
            is_running: self.state().run.is_some(),
            patience: &patience,
        };
        work(&going, &Location::Folder(self.checkpoints()))
            .map_err(|cause| Error::refused(job.secrets().hide(&cause.to_string()), UNTOUCHED))
    }

    /// Says what going back would do, or why it cannot be done. A rewind gives up the steps that are gone.
    pub(super) fn forecast(
        &self,
        job: &Job,
        savepoint: &Savepoint,
        flags: &mut ResumeFlags,
    ) -> Result<Forecast> {
        let mut gone = savepoint.manifest().steps_missing_from(job);
        gone.retain(|step| flags.is_rewind && !flags.drop_state.contains(step));
        flags.drop_state.extend(gone.iter().cloned());
        let mut forecast =
            self.with_going_back((job, savepoint), flags, |going, at| going.forecast(at))?;
        forecast.notes.extend(gone.iter().map(|step| {
            format!("the state of step `{step}` is given up, as the job no longer has it")
        }));
        if forecast.is_rewind {
            forecast
                .notes
                .push("`tail` shows the results since then again, after those that it has".into());
        }
        let (words, secrets) =
            (forecast.sinks.iter_mut().map(|sink| &mut sink.words), job.secrets());
        words.chain(&mut forecast.notes).for_each(|text| *text = secrets.hide(text));
        Ok(forecast)
    }

    /// Refuses what it can while the old version runs on. Returns notes for the user.
    pub(super) fn prepare_going_back(
        &self,
        job: &Job,
        flags: &mut ResumeFlags,
    ) -> Result<Vec<String>> {
        let Some(point) = flags.from.clone() else { return Ok(Vec::new()) };
        if flags.fresh {
            return Err(Error::refused(
                "--fresh gives up all state, and --from brings some",
                "leave one out",
            ));
        }
        let mut memory = self.tenant.quotas.memory.claim();
        let (folder, upload_space) = match &point {
            StartingPoint::Upload(id) => {
                let upload = self.tenant.savepoints.uploads.take(id)?;
                memory.try_set(upload.memory_needed())?;
                (upload.folder, Some(upload.claim))
            }
            point => {
                let folder = linked(&self.find_point(point)?, &self.tenant.shared.data);
                let gone = |error| {
                    Error::conflict(format!("cannot keep that checkpoint: {error}"), "try again")
                };
                (folder.map_err(gone)?, None)
            }
        };
        if let StartingPoint::BeforeTrial(_) = point {
            // The version's own checkpoint has no step that it lacks.
            flags.drop_state.clear();
        }
        let hide_folder = |cause: anyhow::Error| {
            let cause = cause.to_string().replace(&format!("{}/", folder.path().display()), "");
            Error::refused(
                cause.replace(&folder.path().display().to_string(), "the savepoint"),
                UNTOUCHED,
            )
        };
        let permit = self.tenant.quotas.cpu.take_seat();
        let savepoint =
            Savepoint::open(&Location::Folder(folder.path().into())).map_err(hide_folder)?;
        plimsoll_shares::aside(|| savepoint.verify(&flags.drop_state)).map_err(hide_folder)?;
        drop(permit);
        let (Forecast { is_rewind, sinks, notes }, outline) =
            (self.forecast(job, &savepoint, flags)?, savepoint.outline());
        let space = match upload_space {
            None if !is_rewind => {
                let mut space = self.quotas.disk.claim();
                space.try_set(outline.bytes).map(|()| Some(space))?
            }
            space => space,
        };
        *lock(&self.past.incoming_space) = space;
        keep(folder, &self.folder.join(GOING_BACK)).map_err(Error::disk)?;
        let whose = if is_rewind {
            "it starts from its own state"
        } else {
            "it starts from another job's state, as"
        };
        let sinks = sinks.iter().map(|each| format!("sink `{}`: {}", each.sink, each.words));
        Ok([format!("{whose} of {}", outline.taken_at)]
            .into_iter()
            .chain(sinks)
            .chain(notes)
            .collect())
    }

    /// Call this once the old version has stopped. Returns the pending version's job.
    pub(super) fn go_back(
        &self,
        Pending { version, flags }: &Pending,
        job: Option<Arc<Job>>,
    ) -> Result<Option<Arc<Job>>> {
        if flags.from.is_none() {
            return Ok(job);
        }
        let load = || load::load(&self.tenant, &self.name, &version.spec).map(|loaded| loaded.job);
        let job = job.map_or_else(load, Ok).inspect_err(|_| {
            // Before a crash, the savepoint may have become the newest checkpoint already.
            let current =
                self.current().and_then(|own| load::load(&self.tenant, &self.name, &own.spec));
            current.iter().for_each(|loaded| _ = self.undo_going_back(&loaded.job));
        })?;
        let savepoint =
            Savepoint::open(&Location::Folder(self.folder.join(GOING_BACK))).map_err(refusal)?;
        self.with_going_back((&job, &savepoint), flags, |going, at| going.carry_out(at))?;
        lock(&self.past.incoming_space).take();
        lock(&self.checkpoint_space).set(paths::folder_bytes(&self.checkpoints()));
        Ok(Some(job))
    }

    /// For a pending version that has not started. Returns whether the job is as it was before.
    pub(super) fn undo_going_back(&self, job: &Job) -> bool {
        let is_undone = job.undo_going_back(&Location::Folder(self.checkpoints())).unwrap_or(false);
        lock(&self.checkpoint_space).set(paths::folder_bytes(&self.checkpoints()));
        let newest = CheckpointManifest::of_newest(&Location::Folder(self.checkpoints()));
        let mut state = self.state();
        state.manifest = newest.clone();
        for (source, place) in newest.iter().flat_map(CheckpointManifest::places) {
            state.stores.queues.get(source).inspect(|queue| queue.rewind(place));
        }
        is_undone
    }
}
