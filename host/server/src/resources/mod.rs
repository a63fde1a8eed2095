//! What a tenant's jobs may use: its settings, its quotas and its components.

mod ceilings;
mod compile;
mod components;
mod kafka;
mod settings;
mod shared;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use plimsoll_connectors::Root;
use plimsoll_plan::{Guest, Problem};
use plimsoll_runtime::{MemoryPool, Resources};
use plimsoll_sandbox::Tenancy;
use plimsoll_shares::{Quota, lock};

use self::ceilings::RefusedPost;
pub use self::compile::compile_if_child;
use self::components::Components;
pub(crate) use self::components::Digest;
pub(crate) use self::kafka::add_prefix;
pub(crate) use self::shared::SharedResources;
use crate::Name;
use crate::audit::Actor;
use crate::savepoints::Savepoints;
use crate::wire::Settings;

/// One tenant's state files get this part of the files that the host may have open.
const PART_FOR_STATE_FILES: usize = 8;

pub(crate) struct TenantResources {
    pub shared: Arc<SharedResources>,
    pub name: Name,
    pub folder: PathBuf,
    pub quotas: Resources,
    pub components: Components,
    pub savepoints: Savepoints,
    settings: Mutex<Arc<Settings>>,
    /// A tenant has one compiler at a time.
    compiling: Mutex<()>,
    pub is_removed: AtomicBool,
    /// Held while a version is checked against the ceilings, and while components are swept.
    pub admitting: Mutex<()>,
    refused_post: Mutex<Option<RefusedPost>>,
}

impl TenantResources {
    pub fn new(shared: Arc<SharedResources>, name: Name, settings: Settings) -> Self {
        let folder = shared.data.tenants().join(name.as_str());
        let [memory, state, state_files, disk] =
            ["memory", "state", "files", "disk"].map(Quota::unlimited);
        if name.as_str() != Name::admin().as_str() {
            state_files
                .set_limit((plimsoll_shares::descriptor_limit() / PART_FOR_STATE_FILES) as u64);
        }
        let (state_memory, state_folder) = (MemoryPool::new(0), shared.data.state());
        let this = Self {
            components: Components::open(folder.join("components"), &disk),
            savepoints: Savepoints::open(folder.join("savepoints"), &disk),
            quotas: Resources {
                cpu: shared.cores.share(),
                memory,
                state,
                state_memory,
                state_folder,
                state_files,
                disk,
            },
            settings: Mutex::default(),
            compiling: Mutex::default(),
            is_removed: false.into(),
            admitting: Mutex::default(),
            refused_post: Mutex::default(),
            shared,
            name,
            folder,
        };
        this.apply(settings);
        this
    }

    pub fn is_admin(&self) -> bool {
        self.name.as_str() == Name::admin().as_str()
    }

    /// Long work looks at this, so that it holds up neither a removal nor the host's stop.
    pub fn check_still_wanted(&self) -> Result<(), Problem> {
        if self.is_removed.load(Ordering::SeqCst) || self.shared.is_closing() {
            return Err(Problem::new(
                "the host is shutting down, or the tenant is being removed",
                "try again later",
            ));
        }
        Ok(())
    }

    pub fn audit(&self, actor: &Actor, action: &str, facts: serde_json::Value) {
        self.shared.audit.note(actor, action, &self.name, facts);
    }

    pub fn jobs_folder(&self) -> PathBuf {
        self.folder.join("jobs")
    }

    pub fn settings(&self) -> Arc<Settings> {
        lock(&self.settings).clone()
    }

    pub fn apply(&self, settings: Settings) {
        let Resources { cpu, memory, state, state_memory, disk, .. } = &self.quotas;
        cpu.set_weight(settings.cpu_share);
        memory.set_limit(settings.max_memory_bytes);
        state.set_limit(settings.max_state_bytes);
        state_memory.set_limit(settings.max_state_memory_bytes as usize);
        disk.set_limit(settings.max_disk_bytes);
        *lock(&self.settings) = Arc::new(settings);
    }

    pub fn open_root(&self, settings: &Settings) -> Result<Root, Problem> {
        let unusable = |error| {
            Problem::new(
                format!("the tenant's root cannot be opened: {error}"),
                "tell the administrator",
            )
        };
        match &settings.root {
            _ if self.is_admin() => Ok(Root::Anywhere),
            Some(root) => Root::beneath(Path::new(root)).map_err(unusable),
            None => Ok(Root::Nowhere),
        }
    }
}

impl Tenancy for TenantResources {
    fn memory(&self) -> &Quota {
        &self.quotas.memory
    }

    fn digest(&self, guest: &Guest) -> Result<String, Problem> {
        self.components.digest_at(&guest.path).map(String::from).ok_or_else(|| {
            Problem::new(
                format!("`{}` has not been uploaded", guest.name),
                "deploy it with `plimsoll deploy`, or upload it and give its SHA-256 under `components`",
            )
        })
    }

    fn precompile(&self, guest: &Guest) -> Result<Vec<u8>, Problem> {
        let _slots =
            plimsoll_shares::aside(|| (lock(&self.compiling), self.shared.compiler_slots.enter()));
        compile::in_child(guest, self)
            .or_else(|problem| self.check_still_wanted().and(Err(problem)))
    }
}
