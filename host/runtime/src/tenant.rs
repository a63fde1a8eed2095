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
    /// It has no limit, and only counts one job's part of `state_memory`.
    pub state_meter: Option<Arc<MemoryPool>>,
    pub state_folder: PathBuf,
    /// It counts open files, which the whole host has only so many of.
    pub state_files: Quota,
    pub disk: Quota,
}

impl Resources {
    /// For one job. It draws on the same share and quotas, and keeps count of its own part.
    pub fn metered(&self) -> Self {
        let (cpu, memory, disk) = (self.cpu.metered(), self.memory.metered(), self.disk.metered());
        Self { cpu, memory, disk, state_meter: Some(MemoryPool::new(usize::MAX)), ..self.clone() }
    }

    /// What state takes of memory now. If this is [metered](Self::metered), that is the job's own part.
    pub fn state_memory_used(&self) -> u64 {
        self.state_meter.as_ref().unwrap_or(&self.state_memory).used() as u64
    }

    /// For work that must never make the tenant's other jobs fail or wait. Its `state_memory` starts with no room.
    pub fn spare(&self) -> Self {
        Self {
            cpu: self.cpu.in_background(),
            memory: self.memory.spare(),
            state: self.state.spare(),
            state_memory: MemoryPool::new(0),
            state_meter: None,
            state_folder: self.state_folder.clone(),
            state_files: self.state_files.spare(),
            disk: self.disk.spare(),
        }
    }
}
