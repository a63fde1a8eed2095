//! The files and threads of one step's state on one worker.

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use plimsoll_connectors::Waker;
use plimsoll_shares::{Claim, Share, Stopwatch, lock};
use plimsoll_state::{Disk, File, FileWriter, StateError};

use crate::state::files::CheckpointFiles;
use crate::state::local::LocalFolder;

/// A compaction stores a file of this size itself, as copying it would hold a checkpoint up.
const STORED_AHEAD_BYTES: u64 = 64 << 20;

/// What all steps of a run share.
pub(super) struct RunDisk {
    pub folder: Arc<LocalFolder>,
    /// `None` if the job stores no checkpoints.
    pub files: Option<Arc<CheckpointFiles>>,
    /// These two are a tenant's.
    pub cpu: Option<Share>,
    pub checkpoint_space: Option<Arc<Mutex<Claim>>>,
    pub threads: Mutex<Vec<JoinHandle<()>>>,
}

pub(super) struct StepDisk {
    pub run: Arc<RunDisk>,
    pub wake: Waker,
    pub waited: Arc<Stopwatch>,
}

impl Disk for StepDisk {
    fn create(&self) -> Result<Box<dyn FileWriter>, StateError> {
        self.run.folder.create()
    }

    fn spawn(&self, work: Box<dyn FnOnce() + Send>) -> Result<(), StateError> {
        let (cpu, wake) = (self.run.cpu.clone(), self.wake.clone());
        let thread = std::thread::Builder::new().name("state".into()).spawn(move || {
            let _permit = cpu.as_ref().map(Share::take_seat);
            work();
            wake();
        });
        let mut threads = lock(&self.run.threads);
        threads.retain(|thread| !thread.is_finished());
        threads.push(
            thread.map_err(|error| StateError::Disk(format!("cannot start a thread: {error}")))?,
        );
        Ok(())
    }

    fn block_on(&self, wait: &mut dyn FnMut()) {
        self.waited.time(|| plimsoll_shares::aside(wait));
    }

    fn hold_up(&self, work: &mut dyn FnMut()) {
        self.waited.time(work);
    }

    fn give_way(&self) {
        plimsoll_shares::give_way();
    }

    fn compacted(&self, file: &Arc<dyn File>, checksum: u32) -> Result<(), StateError> {
        let files = self.run.files.as_ref();
        let files = files.filter(|own| own.stores_ahead() && file.length() >= STORED_AHEAD_BYTES);
        files.map_or(Ok(()), |files| {
            files.store(file, checksum, self.run.checkpoint_space.as_deref())
        })
    }
}
