//! What one run's keyed state may use in this process.

use std::sync::{Arc, Mutex};

use plimsoll_batch::groups_of_worker;
use plimsoll_connectors::Waker;
use plimsoll_plan::{Language, Location, Plan};
use plimsoll_shares::{Claim, Stopwatch, lock};
use plimsoll_state::{Environment, MemoryClaim, MemoryPool, StateError, StateFile};

use crate::state::disk::{RunDisk, StepDisk};
use crate::state::files::{CheckpointFiles, FileName};
use crate::state::local::{LocalFolder, xdg_folder};
use crate::state::memory::PROCESS_POOL;
use crate::tenant::Resources;

pub(crate) struct StateResources {
    pools: Vec<Arc<MemoryPool>>,
    disk: Arc<RunDisk>,
    /// With their workers.
    wakers: Arc<Mutex<Vec<(usize, Waker)>>>,
}

impl LocalFolder {
    /// For a job that names none. In a container, the checkpoints' folder may be all that can be written.
    pub fn usual(checkpoints: Option<&Location>, remedy: &'static str) -> Self {
        let cache = xdg_folder("XDG_CACHE_HOME", ".cache").map(|cache| cache.join("state"));
        let beside = checkpoints.and_then(|location| match location {
            Location::Folder(folder) => Some(folder.clone()),
            Location::Url(_) => None,
        });
        let choices = cache.into_iter().chain([std::env::temp_dir()]).chain(beside);
        Self::new(choices.collect(), Default::default(), remedy)
    }
}

impl StateResources {
    /// `hosted` is a tenant's resources, with what its job has claimed for checkpoints.
    pub fn new(
        plan: &Plan,
        (checkpoints, files): (Option<&Location>, Option<Arc<CheckpointFiles>>),
        hosted: Option<(&Resources, &Arc<Mutex<Claim>>)>,
    ) -> Result<Self, StateError> {
        let (tenant, checkpoint_space) = hosted.unzip();
        let remedy = match plan.language {
            Language::Toml => "make room there, or name another folder with `dir` under [state]",
            Language::Sql => "make room there, or name another folder with SET 'state.dir'",
        };
        let quota = tenant
            .map(|tenant| [tenant.disk.clone(), tenant.state_files.clone()])
            .unwrap_or_default();
        let folder = match (&plan.state.dir, tenant) {
            (Some(dir), _) => LocalFolder::new(vec![dir.clone()], quota, remedy),
            (None, Some(tenant)) => LocalFolder::new(
                vec![tenant.state_folder.clone()],
                quota,
                "ask the administrator to make room there",
            ),
            (None, None) => LocalFolder::usual(checkpoints, remedy),
        };
        plan.state.dir.iter().try_for_each(|_| folder.check())?;
        // A host empties its own folder when it starts.
        if tenant.is_none() || plan.state.dir.is_some() {
            folder.delete_leftovers();
        }
        let own = plan.state.memory.map(|limit| MemoryPool::new(limit.0));
        let of_process = (own.is_none() || tenant.is_some()).then(|| PROCESS_POOL.clone());
        let pools = own
            .into_iter()
            .chain(tenant.map(|tenant| tenant.state_memory.clone()))
            .chain(tenant.and_then(|tenant| tenant.state_meter.clone()))
            .chain(of_process);
        let disk = RunDisk {
            folder: folder.into(),
            files,
            cpu: tenant.map(|tenant| tenant.cpu.clone()),
            checkpoint_space: checkpoint_space.cloned(),
            threads: Mutex::default(),
        };
        Ok(Self { pools: pools.collect(), disk: disk.into(), wakers: Arc::default() })
    }

    /// Call this before the worker makes its stages.
    pub fn wake_with(&self, worker: usize, waker: Waker) {
        lock(&self.wakers).push((worker, waker));
    }

    pub fn environment(
        &self,
        (worker, workers): (usize, usize),
        waited: Arc<Stopwatch>,
    ) -> Environment {
        let wake = lock(&self.wakers)
            .iter()
            .find(|(each, _)| *each == worker)
            .map(|(_, wake)| wake.clone());
        let wake = wake.unwrap_or_else(|| Arc::new(|| {}));
        Environment {
            memory: MemoryClaim::new(self.pools.clone(), wake.clone()),
            disk: Arc::new(StepDisk { run: self.disk.clone(), wake, waited }),
            groups: groups_of_worker(worker, workers),
        }
    }

    /// The most that its state may take of this process's memory.
    pub fn memory_limit(&self) -> usize {
        self.pools.iter().map(|pool| pool.limit()).min().unwrap_or(usize::MAX)
    }

    pub fn folder(&self) -> &Arc<LocalFolder> {
        &self.disk.folder
    }

    /// `None` if the job stores no checkpoints.
    pub fn files(&self) -> Option<&Arc<CheckpointFiles>> {
        self.disk.files.as_ref()
    }

    /// Opens a checkpoint's file. The workers are woken if it turns out to be damaged.
    pub fn open(&self, name: &FileName) -> Result<Arc<StateFile>, StateError> {
        let wakers = self.wakers.clone();
        let wake_all = Box::new(move || lock(&wakers).iter().for_each(|(_, wake)| wake()));
        self.files().ok_or(StateError::Unreadable)?.open(name, self.folder(), Some(wake_all))
    }

    /// Waits until the files of tables that have been dropped are deleted.
    pub fn close(&self) {
        let threads = std::mem::take(&mut *lock(&self.disk.threads));
        threads.into_iter().for_each(|thread| _ = thread.join());
        self.files().inspect(|files| files.discard_unused());
    }
}
