//! What a new version is checked for while the old one runs on.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use plimsoll_connectors::Root;
use plimsoll_plan::{Plan, SECRET_PREFIX, Sink};
use plimsoll_runtime::{CheckpointManifest, CheckpointOptions, Handover, Job};

use crate::audit::Actor;
use crate::error::{Error, Result};
use crate::jobs::HostedJob;
use crate::jobs::load::{self, Loaded};
use crate::jobs::record::{DesiredState, ResumeFlags, Spec, Version, WrittenFile};
use crate::now;

pub(super) const UNTOUCHED: &str = "the job is as it was before";

/// How long a check waits for a checkpoint that it has asked for.
const CHECKPOINT_WAIT: Duration = Duration::from_secs(5);

/// Lists the tenant's jobs, which share its ceilings and must not share output files.
pub(super) type AllJobs<'a> = &'a dyn Fn() -> Vec<Arc<HostedJob>>;

pub(crate) struct Change {
    pub spec: Spec,
    pub flags: ResumeFlags,
    pub actor: Actor,
    pub restores: Option<u64>,
    /// The version that the user means to replace, or in a rollback to restore.
    pub expected: Option<u64>,
}

impl Change {
    pub fn new(spec: Spec, flags: ResumeFlags, actor: Actor) -> Self {
        Self { spec, flags, actor, restores: None, expected: None }
    }
}

/// A version that has passed the checks of its own, and fits the job's state.
pub(super) struct Checked {
    pub version: Arc<Version>,
    pub flags: ResumeFlags,
    pub job: Arc<Job>,
    pub root: Root,
    /// For the user.
    pub notes: Vec<String>,
    pub can_hand_over: bool,
}

/// The resolved paths of the files that its sinks replace.
fn replaced_files(plan: &Plan, root: &Root) -> impl Iterator<Item = PathBuf> {
    let paths = plan.sinks.iter().filter_map(Sink::replaced_path);
    paths.filter(|path| !path.starts_with("/dev")).map(|path| root.resolved(&path))
}

impl HostedJob {
    /// It changes nothing of the job. Only if the version `will_write` are its sinks' topics created.
    pub(super) fn check(
        &self,
        Change { mut spec, mut flags, actor, restores, expected }: Change,
        will_write: bool,
    ) -> Result<Checked> {
        if self.tenant.is_admin() && spec.folder.as_os_str().is_empty() {
            spec.folder = match self.current() {
                Ok(current) => current.spec.folder.clone(),
                Err(_) => std::env::current_dir().map_err(|error| {
                    Error::refused(
                        format!("the host has no folder of its own: {error}"),
                        "give `folder`",
                    )
                })?,
            };
        }
        expected.map_or(Ok(()), |expected| self.check_version(expected, restores))?;
        let Loaded { job, root, mut notes } = load::load(&self.tenant, &self.name, &spec)?;
        notes.extend(load::check_servers(&self.tenant, &job, will_write)?);
        let (plan, record) = (&job.plan, self.record());
        let files = replaced_files(plan, &root).map(|path| WrittenFile::new(path, &spec));
        let files_written = files.collect();
        let version = Arc::new(Version {
            number: record.current().map_or(1, |current| current.number + 1),
            deployed_at: now(),
            deployed: actor,
            restores,
            spec,
            workers: plan.parallelism.unwrap_or(1),
            http_sources: plan.posted_sources().map(String::from).collect(),
            sinks: plan.sinks.iter().map(|sink| sink.name.clone()).collect(),
            files_written,
            max_record: plan.limits.record.0,
        });
        if let Some(earlier) = restores {
            notes.push(format!("it runs what version {earlier} ran"));
            notes.extend(self.check_returning_sources(plan, &flags)?);
            notes.extend(self.drop_later_steps(&job, &mut flags));
        }
        notes.extend(self.check_unread_posts(&version, &flags)?);
        if record.wanted == DesiredState::Finished && !flags.fresh && flags.from.is_none() {
            notes.push("it had finished, so it goes on from there with watermarks started over; --fresh would run it from the start".into());
        }
        self.check_trial(&job, &flags)?;
        notes.extend(self.prepare_going_back(&job, &mut flags)?);
        // A trial needs a checkpoint of the state at the swap.
        let can_hand_over = flags.from.is_none()
            && self.check_fit(&job, &flags)?
            && flags.trial.is_none()
            && record.current().is_some_and(|old| old.workers == version.workers);
        let manifest =
            self.state().manifest.clone().filter(|_| !flags.fresh && !flags.is_promotion);
        notes.extend(manifest.iter().flat_map(|own| own.edit_notes(&job, &flags.drop_state)));
        Ok(Checked { version, flags, job, root, notes, can_hand_over })
    }

    /// Another deploy may have landed since the user looked at the job.
    fn check_version(&self, expected: u64, restores: Option<u64>) -> Result<()> {
        let (name, current) = (&self.name, self.record().current().map_or(0, |own| own.number));
        let cause = match restores {
            _ if expected == restores.unwrap_or(current) => return Ok(()),
            Some(earlier) => format!(
                "job `{name}` is at version {current}, so a rollback would go to version {earlier} and not to version {expected}"
            ),
            None if expected == 0 => {
                format!("there is a job `{name}` already, at version {current}")
            }
            None if current == 0 => format!("there is no job `{name}` to replace"),
            None => format!("job `{name}` is at version {current}, and not at version {expected}"),
        };
        Err(Error::conflict(cause, "nothing was changed; look at the job again before you go on"))
    }

    /// A rollback brings back the sources that have been removed since, but not their offsets. Returns notes.
    fn check_returning_sources(&self, plan: &Plan, flags: &ResumeFlags) -> Result<Vec<String>> {
        let manifest = self.state().manifest.clone().filter(|_| flags.from.is_none());
        let weigh = |step: usize| {
            let name = &plan.steps[step].name;
            if plan.is_history(step) && !flags.drop_state.contains(name) {
                return Err(Error::refused(
                    format!(
                        "that version has the history `{name}`, which would be read and counted a second time"
                    ),
                    format!(
                        "deploy that version's text without the history, or read it again with --drop-state {name}"
                    ),
                ));
            }
            Ok(format!("source `{name}` starts anew, as the job has not had it since"))
        };
        manifest.iter().flat_map(|own| own.sources_new_in(plan)).map(weigh).collect()
    }

    /// A rollback gives up the steps that came later, unless one holds posts that were accepted.
    fn drop_later_steps(&self, job: &Job, flags: &mut ResumeFlags) -> Vec<String> {
        let state = self.state();
        let mut later = state
            .manifest
            .as_ref()
            .map(|manifest| manifest.steps_missing_from(job))
            .unwrap_or_default();
        later.retain(|step| {
            !state.stores.queues.contains_key(step) && !flags.drop_state.contains(step)
        });
        flags.drop_state.extend(later.iter().cloned());
        later
            .iter()
            .map(|step| {
                format!("the state of step `{step}` is gone, as that version has no such step")
            })
            .collect()
    }

    /// Posts that were accepted go with their source only if that is named. Returns notes.
    fn check_unread_posts(&self, version: &Version, flags: &ResumeFlags) -> Result<Vec<String>> {
        let queues = self.state().stores.queues.clone();
        let going = queues.iter().filter(|(name, _)| !version.http_sources.contains(name));
        let unread =
            going.map(|(name, queue)| (name, queue.backlog())).filter(|(_, bytes)| *bytes > 0);
        let weigh = |(name, bytes): (&String, u64)| {
            let posts = format!("{bytes} bytes of posts that were accepted and not read");
            match flags.drop_state.contains(name) {
                true => Ok(format!("source `{name}` is gone, with {posts}")),
                false => Err(Error::refused(
                    format!("source `{name}` would go, with {posts}"),
                    format!(
                        "let the job read them first, or give them up with --drop-state {name}"
                    ),
                )),
            }
        };
        unread.map(weigh).collect()
    }

    /// Refuses what it can while the old version runs on. Returns whether the new one is sure to fit
    /// whatever that has done by the cut, and so can take its state as it is.
    pub(super) fn check_fit(&self, job: &Job, flags: &ResumeFlags) -> Result<bool> {
        let state = self.state();
        let (Some((old, hosting)), Some(manifest), false) =
            (state.run.clone(), state.manifest.clone(), flags.fresh)
        else {
            return Ok(false);
        };
        drop(state);
        let options = CheckpointOptions {
            drop_state: flags.drop_state.clone(),
            ..CheckpointOptions::default()
        };
        let admits = |manifest: &CheckpointManifest, running| {
            let _permit = self.tenant.quotas.cpu.take_seat();
            manifest.admits(job, &options, running)
        };
        if manifest.version() == Some(hosting.version) && admits(&manifest, Some(&old)).is_ok() {
            return Ok(Handover::is_possible(&old.plan, &job.plan));
        }
        // What the old version could have stored, it may not have; and old state may have expired.
        self.checkpoint_now();
        let is_old = |state: &mut super::State| {
            state.manifest.as_ref().is_some_and(|newest| newest.number() == manifest.number())
        };
        drop(self.checkpointed.wait_timeout_while(self.state(), CHECKPOINT_WAIT, is_old));
        let newest = self.state().manifest.clone().unwrap_or(manifest);
        admits(&newest, None)
            .map(|()| false)
            .map_err(|cause| Error::refused(cause.to_string(), UNTOUCHED))
    }

    /// Holds the version to the tenant's ceilings and to its own files. The job keeps `beside` workers beside it.
    pub(super) fn check_room(
        &self,
        all_jobs: AllJobs,
        (version, beside): (&Version, usize),
        job: &Job,
        root: &Root,
        flags: &ResumeFlags,
    ) -> Result<()> {
        let (settings, mut others) = (self.tenant.settings(), all_jobs());
        others.retain(|other| other.name != self.name && other.workers() > 0);
        let ceiling = |name: &str, most: u32| {
            Error::refused(
                format!("that would pass the tenant's `{name}` ceiling of {most}"),
                plimsoll_shares::Exceeded::REMEDY,
            )
        };
        if !self.exists() && others.len() >= settings.max_jobs as usize {
            return Err(ceiling("jobs", settings.max_jobs));
        }
        let own = version.workers + beside;
        let workers = own + others.iter().map(|other| other.workers()).sum::<usize>();
        if workers > settings.max_workers as usize && own > self.workers() {
            return Err(ceiling("workers", settings.max_workers));
        }
        let files: Vec<_> = replaced_files(&job.plan, root).collect();
        for other in others {
            let record = other.record();
            let is_taken = |path: &&PathBuf| record.active_versions().any(|own| own.writes(path));
            if let Some(path) = files.iter().find(is_taken) {
                let cause = format!("job `{}` writes to `{}` already", other.name, path.display());
                return Err(Error::refused(cause, "write to another file, or remove that job"));
            }
        }
        self.check_files(job, root, flags)?;
        let secrets = self.tenant.secrets.variables(&version.spec.secrets);
        let gone = job.variables().keys().filter(|variable| !secrets.contains_key(*variable));
        if let Some(name) = gone.filter_map(|variable| variable.strip_prefix(SECRET_PREFIX)).next()
        {
            return Err(Error::conflict(
                format!("the secret `{name}` has just been removed"),
                "set it, and deploy again",
            ));
        }
        if self.tenant.shared.is_closing() { Err(Error::closing()) } else { Ok(()) }
    }
}
