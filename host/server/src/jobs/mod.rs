//! One job in a host.
//!
//! Commands take turns. Between them, the job's [runner] is the only one to change anything.

mod commands;
mod load;
mod notices;
mod outputs;
mod record;
mod runner;
mod secrets;
mod status;
mod stores;
mod upgrade;

use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use plimsoll_connectors::queue::Queue;
use plimsoll_connectors::spool::Spool;
use plimsoll_connectors::{Waker, paths};
use plimsoll_plan::{Location, Size, suggest};
use plimsoll_runtime::{Control, Figures, Hosting, Job, Monitor, Outline};
use plimsoll_shares::{Claim, lock};
use serde_json::json;
use tokio::sync::watch;

use self::notices::KeptNotices;
pub(crate) use self::outputs::Committed;
pub(crate) use self::record::{Flags, Spec};
use self::record::{Record, Version, Wanted};
use self::runner::Runner;
use self::secrets::Secrets;
use self::stores::Stores;
use crate::error::{Error, Result};
use crate::tenants::{Digest, Estate};
use crate::wire::{JobState, LogLine};
use crate::{Name, data, log, now};

const RECORD: &str = "job.json";

/// Whoever holds it may give the job a command.
pub(crate) type Turn = Option<Runner>;

pub(crate) struct HostedJob {
    pub name: Name,
    estate: Arc<Estate>,
    folder: PathBuf,
    pub turn: Mutex<Turn>,
    /// Never held while the disk is waited for.
    state: Mutex<State>,
    checkpointed: Condvar,
    /// Held while the record is rewritten.
    saving: Mutex<()>,
    /// Of results, log lines and changes of state.
    pub news: watch::Sender<()>,
    checkpoint_space: Arc<Mutex<Claim>>,
    notices: KeptNotices,
}

struct State {
    record: Arc<Record>,
    secrets: Arc<Secrets>,
    stores: Stores,
    /// What it is at, while it is wanted running.
    phase: JobState,
    restarts: u32,
    control: Option<Arc<Control>>,
    run: Option<(Arc<Job>, Arc<Hosting>)>,
    /// Of its present run, or its last.
    monitor: Option<Arc<Monitor>>,
    /// Of the newest checkpoint.
    outline: Option<Outline>,
    /// As the last run left them.
    figures: Figures,
    /// It has been removed, and another may have its name.
    is_retired: bool,
}

impl HostedJob {
    pub fn new(estate: &Arc<Estate>, name: &Name) -> Arc<Self> {
        let state = State {
            record: Arc::default(),
            secrets: Arc::default(),
            stores: Stores::default(),
            phase: JobState::Starting,
            restarts: 0,
            control: None,
            run: None,
            monitor: None,
            outline: None,
            figures: Figures::default(),
            is_retired: false,
        };
        let folder = estate.jobs_folder().join(name.as_str());
        Arc::new(Self {
            name: name.clone(),
            estate: estate.clone(),
            notices: KeptNotices::open(&folder),
            folder,
            turn: Mutex::default(),
            state: Mutex::new(state),
            checkpointed: Condvar::new(),
            saving: Mutex::default(),
            news: watch::Sender::new(()),
            checkpoint_space: Arc::new(Mutex::new(estate.resources.disk.claim())),
        })
    }

    /// `None` if a crash came before it had a record.
    pub fn open(estate: &Arc<Estate>, name: &Name) -> Result<Option<Arc<Self>>, String> {
        let this = Self::new(estate, name);
        let Some(record) = data::read_json::<Record>(&this.folder.join(RECORD))? else {
            return Ok(None);
        };
        record
            .in_play()
            .try_for_each(|version| this.open_stores(version))
            .map_err(|error| error.failure.cause)?;
        lock(&this.checkpoint_space).set(paths::folder_bytes(&this.checkpoints()));
        let outline = Outline::of_newest(&Location::Folder(this.checkpoints()));
        let mut state = this.state();
        for (source, place) in outline.iter().flat_map(Outline::places) {
            state.stores.queues.get(source).inspect(|queue| queue.rewind(place));
        }
        state.figures = outline.as_ref().and_then(Outline::figures).cloned().unwrap_or_default();
        state.outline = outline;
        drop(state);
        this.adopt(record);
        Ok(Some(this))
    }

    /// Whether a job of this name has files that could not be opened when the host started.
    pub fn is_damaged(estate: &Estate, name: &Name) -> bool {
        estate.jobs_folder().join(name.as_str()).join(RECORD).exists()
    }

    pub fn missing(name: &Name) -> Error {
        Error::missing(format!("there is no job `{name}`"), "`plimsoll jobs` lists them")
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn record(&self) -> Arc<Record> {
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
        self.record().wanted == Wanted::Finished
    }

    pub fn is_draining(&self) -> bool {
        self.record().wanted == Wanted::Draining && self.exists()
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
    fn save(&self, change: impl FnOnce(&mut Record)) -> Result<()> {
        self.rewrite(change, false)
    }

    /// For what has happened, whether or not the disk takes it.
    fn note(&self, change: impl FnOnce(&mut Record)) {
        if let Err(error) = self.rewrite(change, true) {
            self.report(&error.failure.cause);
        }
    }

    fn rewrite(&self, change: impl FnOnce(&mut Record), has_happened: bool) -> Result<()> {
        let _saving = lock(&self.saving);
        let mut record = Record::clone(&self.record());
        change(&mut record);
        let written = data::create_folder(&self.folder)
            .and_then(|()| data::write_json(&self.folder.join(RECORD), &record));
        if written.is_ok() || has_happened {
            self.adopt(record);
        }
        written.map_err(Error::disk)
    }

    fn adopt(&self, record: Record) {
        let queues = self.state().stores.queues.clone();
        queues
            .values()
            .for_each(|queue| if record.takes_posts() { queue.reopen() } else { queue.close() });
        let secrets = Arc::new(Secrets::of(record.specs()));
        let mut state = self.state();
        (state.record, state.secrets) = (Arc::new(record), secrets);
        self.news.send_replace(());
    }

    fn open_stores(&self, version: &Version) -> Result<()> {
        let (mut stores, news) = (self.state().stores.clone(), self.news.clone());
        let on_growth: Waker = Arc::new(move || news.send_replace(()));
        stores
            .add(version, &self.folder, &self.estate.resources, &on_growth)
            .map_err(Error::disk)?;
        self.state().stores = stores;
        Ok(())
    }

    fn hide(&self, text: &str) -> String {
        let secrets = self.state().secrets.clone();
        secrets.hide(text)
    }

    fn log(&self, text: &str) {
        let line = serde_json::to_string(&LogLine { time: now(), text: self.hide(text) });
        if let Some((log, line)) = self.log_spool().ok().zip(line.ok()) {
            // A job does not fail for want of room for its log.
            let _ = log.append((line + "\n").as_bytes());
        }
    }

    /// The operator is told too, though only the first line, as records are quoted below that.
    fn report(&self, text: &str) {
        self.log(text);
        let first_line = text.lines().next().unwrap_or_default();
        let (tenant, job) = (&self.estate.name, &self.name);
        log::say_with(
            &format!("{tenant}/{job}: "),
            &self.hide(first_line),
            json!({"tenant": tenant, "job": job}),
        );
    }

    pub fn log_spool(&self) -> Result<Arc<Spool>> {
        self.state().stores.log.clone().ok_or_else(|| Self::missing(&self.name))
    }

    /// With the longest record that it takes.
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

    /// Of all versions that it remembers.
    pub fn components(&self) -> Vec<Digest> {
        self.record().specs().flat_map(|spec| spec.components.values().cloned()).collect()
    }

    /// The workers that it may have; 0 if it has no version, and none is pending.
    pub fn workers(&self) -> usize {
        self.record().in_play().map(|version| version.workers).max().unwrap_or(0)
    }
}
