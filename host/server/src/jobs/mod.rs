//! One job in a host.
//!
//! Commands run one at a time. Between them, only the job's [runner] changes anything.

mod checks;
mod commands;
mod dry_run;
mod going_back;
mod key_json;
mod keys;
mod load;
mod notices;
mod outputs;
mod past;
mod record;
mod rewind;
mod runner;
mod secrets;
mod shadow;
mod slots;
mod status;
mod stores;
mod trial;
mod trial_watch;
mod upgrade;
mod usage;

use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Weak};

use plimsoll_connectors::queue::Queue;
use plimsoll_connectors::spool::Spool;
use plimsoll_connectors::{Waker, paths};
use plimsoll_plan::{Location, Size, suggest};
use plimsoll_runtime::{
    CheckpointManifest, Control, Figures, Hosting, Job, Monitor, Resources, Secrets,
};
use plimsoll_shares::{Claim, lock};
use tokio::sync::watch;
use tracing::{Span, info};

pub(crate) use self::checks::Change;
use self::notices::StoredNotices;
pub(crate) use self::outputs::Committed;
use self::past::Past;
use self::record::{DesiredState, JobRecord, Version, secrets_of};
pub(crate) use self::record::{ResumeFlags, Spec, StartingPoint};
use self::runner::Runner;
pub(crate) use self::shadow::Promotion;
use self::shadow::Shadow;
use self::stores::Stores;
pub(crate) use self::trial::parse_trial;
use crate::error::{Error, Result};
use crate::log::{self, JobLog, OPERATOR};
use crate::resources::{Digest, TenantResources};
use crate::wire::{JobState, LogLine};
use crate::{Name, data, now};

const RECORD: &str = "job.json";

/// The job's runner, if it has one. A command holds the lock on this slot while it runs.
pub(crate) type RunnerSlot = Option<Runner>;

pub(crate) struct HostedJob {
    pub name: Name,
    tenant: Arc<TenantResources>,
    /// The tenant's, metered for this job.
    quotas: Resources,
    /// Events in this span go to the job's log.
    span: Span,
    folder: PathBuf,
    pub slot: Mutex<RunnerSlot>,
    /// Never held while the disk is waited for.
    state: Mutex<State>,
    checkpointed: Condvar,
    /// Held while the record is rewritten.
    saving: Mutex<()>,
    /// Signals each new result, log line and change of state.
    pub changed: watch::Sender<()>,
    checkpoint_space: Arc<Mutex<Claim>>,
    notices: StoredNotices,
    past: Past,
}

struct State {
    record: Arc<JobRecord>,
    secrets: Arc<Secrets>,
    stores: Stores,
    /// Starting, running or restarting, while the desired state is `Running`.
    phase: JobState,
    restarts: u32,
    control: Option<Arc<Control>>,
    run: Option<(Arc<Job>, Arc<Hosting>)>,
    shadow: Option<Arc<Shadow>>,
    /// The monitor of the present run, or of the last.
    monitor: Option<Arc<Monitor>>,
    /// Of the newest checkpoint.
    manifest: Option<CheckpointManifest>,
    /// The counters as the last run left them.
    figures: Figures,
    /// It has been removed, and another may have its name.
    is_retired: bool,
}

impl HostedJob {
    pub fn new(tenant: &Arc<TenantResources>, name: &Name) -> Arc<Self> {
        let state = State {
            record: Arc::default(),
            secrets: Arc::default(),
            stores: Stores::default(),
            phase: JobState::Starting,
            restarts: 0,
            control: None,
            run: None,
            shadow: None,
            monitor: None,
            manifest: None,
            figures: Figures::default(),
            is_retired: false,
        };
        let folder = tenant.jobs_folder().join(name.as_str());
        let quotas = tenant.usage.resources_of(name);
        Arc::new_cyclic(|this: &Weak<Self>| Self {
            span: log::job_span(tenant.name.as_str(), name.as_str(), this.clone()),
            name: name.clone(),
            tenant: tenant.clone(),
            notices: StoredNotices::open(&folder),
            past: Past::new(&quotas.disk),
            folder,
            slot: Mutex::default(),
            state: Mutex::new(state),
            checkpointed: Condvar::new(),
            saving: Mutex::default(),
            changed: watch::Sender::new(()),
            checkpoint_space: Arc::new(Mutex::new(quotas.disk.claim())),
            quotas,
        })
    }

    /// `None` if a crash came before it had a record.
    pub fn open(tenant: &Arc<TenantResources>, name: &Name) -> anyhow::Result<Option<Arc<Self>>> {
        let this = Self::new(tenant, name);
        let Some(record) = data::read_json::<JobRecord>(&this.folder.join(RECORD))? else {
            return Ok(None);
        };
        record
            .active_versions()
            .try_for_each(|version| this.open_stores(version))
            .map_err(|error| anyhow::anyhow!(error.failure.cause))?;
        lock(&this.checkpoint_space).set(paths::folder_bytes(&this.checkpoints()));
        let manifest = CheckpointManifest::of_newest(&Location::Folder(this.checkpoints()));
        let mut state = this.state();
        for (source, place) in manifest.iter().flat_map(CheckpointManifest::places) {
            state.stores.queues.get(source).inspect(|queue| queue.rewind(place));
        }
        state.figures =
            manifest.as_ref().and_then(CheckpointManifest::figures).cloned().unwrap_or_default();
        state.manifest = manifest;
        drop(state);
        this.adopt(record);
        this.tidy_past();
        // A crash may have come between its last checkpoint and the day's file.
        this.count_records();
        Ok(Some(this))
    }

    /// Whether a job of this name has files that could not be opened when the host started.
    pub fn is_damaged(tenant: &TenantResources, name: &Name) -> bool {
        tenant.jobs_folder().join(name.as_str()).join(RECORD).exists()
    }

    pub fn missing(name: &Name) -> Error {
        Error::missing(format!("there is no job `{name}`"), "`plimsoll jobs` lists them")
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn record(&self) -> Arc<JobRecord> {
        self.state().record.clone()
    }

    fn checkpoints(&self) -> PathBuf {
        self.folder.join("checkpoints")
    }

    pub fn exists(&self) -> bool {
        self.current().is_ok()
    }

    pub fn is_retired(&self) -> bool {
        self.state().is_retired
    }

    pub fn has_finished(&self) -> bool {
        self.record().wanted == DesiredState::Finished
    }

    pub fn is_draining(&self) -> bool {
        self.record().wanted == DesiredState::Draining && self.exists()
    }

    fn current(&self) -> Result<Arc<Version>> {
        let state = self.state();
        state
            .record
            .current()
            .filter(|_| !state.is_retired)
            .cloned()
            .ok_or_else(|| Self::missing(&self.name))
    }

    /// Changes the record on disk, and only then in memory.
    fn save(&self, change: impl FnOnce(&mut JobRecord)) -> Result<()> {
        self.rewrite(change, false)
    }

    /// Changes the record in memory even if the disk fails, for something that has happened already.
    fn note(&self, change: impl FnOnce(&mut JobRecord)) {
        if let Err(error) = self.rewrite(change, true) {
            info!(target: OPERATOR, parent: &self.span, "{}", error.failure.cause);
        }
    }

    fn rewrite(&self, change: impl FnOnce(&mut JobRecord), has_happened: bool) -> Result<()> {
        let _saving = lock(&self.saving);
        let mut record = JobRecord::clone(&self.record());
        change(&mut record);
        let written = data::create_folder(&self.folder)
            .and_then(|()| data::write_json(&self.folder.join(RECORD), &record));
        if written.is_ok() || has_happened {
            self.adopt(record);
        }
        written.map_err(Error::disk)
    }

    fn adopt(&self, record: JobRecord) {
        let queues = self.state().stores.queues.clone();
        queues
            .values()
            .for_each(|queue| if record.takes_posts() { queue.reopen() } else { queue.close() });
        let secrets = Arc::new(secrets_of(&self.tenant, record.specs()));
        let mut state = self.state();
        (state.record, state.secrets) = (Arc::new(record), secrets);
        self.changed.send_replace(());
    }

    fn open_stores(&self, version: &Version) -> Result<()> {
        let (mut stores, changed) = (self.state().stores.clone(), self.changed.clone());
        let on_growth: Waker = Arc::new(move || changed.send_replace(()));
        stores.add(version, &self.folder, &self.quotas, &on_growth).map_err(Error::disk)?;
        self.state().stores = stores;
        Ok(())
    }

    pub fn log_spool(&self) -> Result<Arc<Spool>> {
        self.state().stores.log.clone().ok_or_else(|| Self::missing(&self.name))
    }

    /// The queue of an `http` source, and the longest record that it takes.
    pub fn queue(&self, source: &str) -> Result<(Arc<Queue>, Size)> {
        let version = self.current()?;
        let queue = self.state().stores.queues.get(source).cloned();
        let queue = queue.filter(|_| version.http_sources.iter().any(|own| own == source));
        Ok((
            queue.ok_or_else(|| self.lacks("`http` source", source, &version.http_sources))?,
            Size(version.max_record),
        ))
    }

    fn lacks(&self, what: &str, name: &str, own: &[String]) -> Error {
        let own: Vec<_> = own.iter().map(String::as_str).collect();
        let remedy = if own.is_empty() {
            "add one to the job file".into()
        } else {
            suggest(name, &own, "it has")
        };
        Error::missing(
            format!(
                "job `{}` has no {what} `{}`",
                self.name,
                plimsoll_json::excerpt(name.as_bytes())
            ),
            remedy,
        )
    }

    /// Posts that have been handled are deleted once the checkpoints have passed them, and an idle job
    /// takes none by itself.
    pub fn release_posts(&self) {
        let queues = self.state().stores.queues.clone();
        if queues.values().any(|queue| queue.has_read_posts()) {
            self.checkpoint_now();
        }
    }

    fn checkpoint_now(&self) {
        self.state().control.iter().for_each(|control| control.checkpoint_now());
    }

    /// The components of all versions that the job remembers.
    pub fn components(&self) -> Vec<Digest> {
        self.record().specs().flat_map(|spec| spec.components.values().cloned()).collect()
    }

    /// The workers that it may have; 0 if it has no version, and none is pending.
    pub fn workers(&self) -> usize {
        let record = self.record();
        let shadow = record.shadow.iter().filter(|shadow| shadow.failure.is_none());
        let own = record.active_versions().map(|version| version.workers).max().unwrap_or(0);
        own + shadow.map(|shadow| shadow.version.workers).sum::<usize>()
    }
}

impl JobLog for HostedJob {
    fn append(&self, text: &str) {
        let line = serde_json::to_string(&LogLine { time: now(), text: self.hide(text) });
        if let Some((log, line)) = self.log_spool().ok().zip(line.ok()) {
            // A job does not fail for want of room for its log.
            let _ = log.append((line + "\n").as_bytes());
        }
    }

    fn hide(&self, text: &str) -> String {
        let secrets = self.state().secrets.clone();
        secrets.hide(text)
    }
}
