//! What all of one tenant's jobs draw on.

use std::path::PathBuf;
use std::sync::Arc;

use plimsoll_shares::{Quota, Share};
use plimsoll_state::MemoryPool;

#[derive(Clone)]
pub struct Resources {
    pub cpu: Share,
    /// For guests, and for large batches of records on their way.
    pub memory: Quota,
    /// For all state, wherever it is.
    pub state: Quota,
    /// For the state that stays in memory. The rest goes to the folder.
    pub state_memory: Arc<MemoryPool>,
    pub state_folder: PathBuf,
    /// It counts open files, which the whole host has only so many of.
    pub state_files: Quota,
    pub disk: Quota,
}

impl Resources {
    /// For one job. It draws on the same share and quotas, and keeps count of its own part.
    pub fn metered(&self) -> Self {
        let (cpu, memory, disk) = (self.cpu.metered(), self.memory.metered(), self.disk.metered());
        Self { cpu, memory, disk, ..self.clone() }
    }
}
