//! What a job keeps of its past in order to go back: savepoints, retained checkpoints, and the state before a trial.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use plimsoll_plan::Location;
use plimsoll_runtime::{Holds, Outline, Savepoint};
use plimsoll_shares::{Claim, Quota, lock};
use tempfile::TempDir;

use crate::Name;
use crate::error::{Error, Result};
use crate::jobs::{HostedJob, State};
use crate::savepoints::linked;
use crate::wire::SavepointInfo;

/// In the job's folder: the savepoint that the pending version starts from, and the state before a trial.
pub(super) const GOING_BACK: &str = "going-back";
const BEFORE_TRIAL: &str = "before-trial-";

/// How long a savepoint waits for the job to read the posts that it has accepted, and for a checkpoint.
const POSTS_WAIT: Duration = Duration::from_secs(1);
const CHECKPOINT_WAIT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(5);

pub(super) struct Past {
    pub holds: Arc<Mutex<Holds>>,
    /// For another job's savepoint until it is a checkpoint, and for the state before a trial.
    pub incoming_space: Mutex<Option<Claim>>,
    trial_space: Mutex<Claim>,
    /// By number, so that each checkpoint is read once.
    outlines: Mutex<BTreeMap<u64, Outline>>,
}

impl Past {
    pub fn new(disk: &Quota) -> Self {
        Self {
            holds: Arc::default(),
            incoming_space: Mutex::default(),
            trial_space: Mutex::new(disk.claim()),
            outlines: Mutex::default(),
        }
    }
}

impl HostedJob {
    pub(super) fn before_trial(&self, version: u64) -> PathBuf {
        self.folder.join(format!("{BEFORE_TRIAL}{version}"))
    }

    /// The checkpoints that the job has kept, oldest first.
    pub fn retained(&self) -> Vec<Outline> {
        let (folder, mut outlines) = (self.checkpoints(), lock(&self.past.outlines));
        let numbers = Savepoint::numbers_in(&folder);
        outlines.retain(|number, _| numbers.contains(number));
        for number in numbers {
            if !outlines.contains_key(&number)
                && let Ok(outline) = Savepoint::numbered(&folder, number).map(|own| own.outline())
                && outline.went_back_to.is_none()
            {
                outlines.insert(number, outline);
            }
        }
        outlines.values().cloned().collect()
    }

    /// Links the newest checkpoint, which a running job may delete at any moment.
    pub(super) fn link_newest(&self) -> Result<(TempDir, Outline)> {
        const TRIES: usize = 20;
        let link = || {
            let number = self.state().manifest.as_ref().map(|newest| newest.number());
            let number = number.ok_or_else(|| anyhow::anyhow!("the job has none"))?;
            let newest = Savepoint::numbered(&self.checkpoints(), number)?;
            anyhow::Ok((linked(&newest, &self.tenant.shared.data)?, newest.outline()))
        };
        (1..TRIES).find_map(|_| link().ok()).map_or_else(link, Ok).map_err(|cause| {
            Error::conflict(
                format!("cannot keep the newest checkpoint: {cause}"),
                "the job's status says more",
            )
        })
    }

    /// Waits for a checkpoint that is cut after this call. `false` if none came within `most`.
    pub(super) fn await_fresh_checkpoint(&self, most: Duration) -> bool {
        let (queues, started) = (self.state().stores.queues.clone(), Instant::now());
        while self.state().run.is_some()
            && queues.values().any(|queue| queue.backlog() > 0)
            && started.elapsed() < POSTS_WAIT
        {
            std::thread::sleep(POLL);
        }
        let newest = |state: &State| state.manifest.as_ref().map(|manifest| manifest.number());
        // The first may have been cut already.
        (0..2).all(|_| {
            let before = newest(&self.state());
            self.checkpoint_now();
            loop {
                let state = self.state();
                if newest(&state) != before || state.run.is_none() || started.elapsed() > most {
                    return newest(&state) != before;
                }
                drop(self.checkpointed.wait_timeout(state, 10 * POLL));
            }
        })
    }

    /// The job runs on meanwhile, and takes other commands.
    pub fn take_savepoint(&self, name: &Name) -> Result<SavepointInfo> {
        let savepoints = &self.tenant.savepoints;
        savepoints.check_room_for(&self.name, name)?;
        let is_fresh = self.await_fresh_checkpoint(CHECKPOINT_WAIT);
        let _slot = lock(&self.slot);
        self.current()?;
        // No post may be deleted between the link and the hold.
        let mut holds = lock(&self.past.holds);
        let (folder, outline) = self.link_newest()?;
        holds.savepoints.push(outline.clone());
        drop(holds);
        let checkpoint = (&outline).into();
        let added = savepoints.add(&self.name, name, folder, outline);
        self.update_holds();
        let note = "the job has taken no new checkpoint, so this is its newest";
        let notes = Vec::from_iter((!is_fresh).then(|| note.into()));
        added.map(|()| SavepointInfo {
            job: self.name.clone(),
            name: name.clone(),
            checkpoint,
            notes,
        })
    }

    /// Tells the job's runs which input to keep. Call this when a savepoint or a trial comes or goes.
    pub fn update_holds(&self) {
        let (mut holds, record) = (lock(&self.past.holds), self.record());
        let savepoints = self.tenant.savepoints.list(Some(&self.name)).into_iter();
        holds.savepoints = savepoints.map(|(.., outline)| outline).collect();
        let before =
            record.versions_on_trial().map(|version| Location::Folder(self.before_trial(version)));
        let before: Vec<_> =
            before.filter_map(|own| Some(Savepoint::open(&own).ok()?.outline())).collect();
        lock(&self.past.trial_space).set(before.iter().map(|outline| outline.bytes).sum());
        holds.trial = before.into_iter().next();
    }

    /// Deletes what neither a trial nor the pending version needs.
    pub(super) fn tidy_past(&self) {
        let record = self.record();
        let is_going_back =
            record.pending.as_ref().is_some_and(|pending| pending.flags.from.is_some());
        let is_spare = |path: &Path| match path.file_name().and_then(|name| name.to_str()) {
            Some(GOING_BACK) => !is_going_back,
            Some(name) if name.starts_with(BEFORE_TRIAL) => {
                record.versions_on_trial().all(|version| self.before_trial(version) != path)
            }
            _ => false,
        };
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        for path in entries.map(|entry| entry.path()).filter(|path| is_spare(path)) {
            let _ = self.tenant.shared.data.discard(&path);
        }
        // A first deploy that is refused leaves the folder empty.
        let _ = std::fs::remove_dir(&self.folder);
        lock(&self.past.incoming_space).take_if(|_| !is_going_back);
        self.update_holds();
    }
}
