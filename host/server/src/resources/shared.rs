//! The data folder, the cores and the compiler, which all tenants share.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use plimsoll_sandbox::Compiler;
use plimsoll_shares::CpuScheduler;

use crate::audit::Audit;
use crate::data::DataFolder;
use crate::resources::compile::CompilerSlots;
use crate::resources::library::Library;

pub(crate) struct SharedResources {
    pub data: DataFolder,
    pub audit: Audit,
    pub cores: CpuScheduler,
    pub compiler: Arc<Compiler>,
    pub compiler_slots: CompilerSlots,
    /// The administrator's, which is open to all tenants.
    pub library: OnceLock<Arc<Library>>,
    is_closing: AtomicBool,
}

impl SharedResources {
    pub fn new(data: DataFolder) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            audit: Audit(data.path.join("audit.jsonl")),
            cores: CpuScheduler::new(cores),
            compiler: Arc::new(Compiler::new(Some(data.compiled()))),
            compiler_slots: CompilerSlots::new(cores.max(2)),
            library: OnceLock::new(),
            is_closing: false.into(),
            data,
        }
    }

    pub fn begin_closing(&self) {
        self.is_closing.store(true, Ordering::SeqCst);
    }

    pub fn is_closing(&self) -> bool {
        self.is_closing.load(Ordering::SeqCst)
    }
}
