//! What a tenant's jobs may use: its settings, its quotas, its components and its secrets.

mod ceilings;
mod compile;
mod components;
mod kafka;
mod library;
mod secrets;
mod settings;
mod shared;
mod stored_map;
mod usage;
mod usage_files;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use plimsoll_connectors::Root;
use plimsoll_plan::{Guest, LIBRARY_PREFIX, Problem, suggest};
use plimsoll_runtime::{MemoryPool, Resources};
use plimsoll_sandbox::{Sandbox, Tenancy};
use plimsoll_shares::{Quota, lock};

use self::ceilings::RefusedPost;
pub use self::compile::compile_if_child;
use self::components::Components;
pub(crate) use self::components::Digest;
pub(crate) use self::kafka::add_prefix;
use self::library::Library;
pub use self::secrets::MAX_SECRET;
use self::secrets::SecretStore;
pub(crate) use self::shared::SharedResources;
pub(crate) use self::usage::USAGE_PERIOD;
use self::usage::UsageLedger;
pub(crate) use self::usage_files::KEPT_DAYS;
use crate::Name;
use crate::audit::Actor;
use crate::savepoints::Savepoints;
use crate::wire::Settings;

/// One tenant's state files get this part of the files that the host may have open.
const PART_FOR_STATE_FILES: usize = 8;

/// Shadows get this part again of the memory for state, so that they push no live key to the disk.
const PART_FOR_SHADOWS: usize = 4;

pub(crate) struct TenantResources {
    pub shared: Arc<SharedResources>,
    pub name: Name,
    pub folder: PathBuf,
    pub quotas: Resources,
    /// For shadows: what the live jobs leave of those.
    spare: Resources,
    pub components: Components,
    pub savepoints: Savepoints,
    pub library: Arc<Library>,
    pub secrets: SecretStore,
    pub usage: UsageLedger,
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
        let cpu = shared.cores.share();
        let quotas = Resources {
            cpu,
            memory,
            state,
            state_memory,
            state_meter: None,
            state_folder,
            state_files,
            disk,
        };
        let spare = quotas.spare();
        let this = Self {
            savepoints: Savepoints::open(folder.join("savepoints"), &quotas.disk),
            components: Components::open(folder.join("components"), &quotas.disk),
            library: Arc::new(Library::open(&name, &folder, &quotas.disk)),
            secrets: SecretStore::open(&folder, &quotas.disk),
            usage: UsageLedger::open(&folder, &quotas, &spare),
            spare,
            quotas,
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
        if this.is_admin() {
            this.shared.library.get_or_init(|| this.library.clone());
        }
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

    /// Its own, and then the administrator's.
    pub fn libraries(&self) -> impl Iterator<Item = &Arc<Library>> {
        let open_to_all = self.shared.library.get().filter(|_| !self.is_admin());
        [&self.library].into_iter().chain(open_to_all)
    }

    fn not_published(&self, full_name: &str) -> Problem {
        const MOST_NAMED: usize = 20;
        let all: Vec<_> = self.libraries().flat_map(|library| library.full_names()).collect();
        let start = format!("{}@", full_name.split('@').next().unwrap_or_default());
        let versions = all.iter().rev().map(String::as_str).filter(|each| each.starts_with(&start));
        let remedy = match versions.take(MOST_NAMED).collect::<Vec<_>>() {
            versions if !versions.is_empty() => format!("it has `{}`", versions.join("`, `")),
            _ if (1..=MOST_NAMED).contains(&all.len()) => {
                suggest(full_name, &all.iter().map(String::as_str).collect::<Vec<_>>(), "it has")
            }
            _ => "write `library:NAME@VERSION`; `plimsoll library` lists those, and `plimsoll publish` adds one".into(),
        };
        Problem::new(format!("the library has no `{full_name}`"), remedy)
    }

    pub fn sandbox(self: &Arc<Self>, memory: &Quota) -> Sandbox {
        let tenancy = SandboxTenancy { tenant: self.clone(), memory: memory.clone() };
        Sandbox::for_tenant(self.shared.compiler.clone(), Arc::new(tenancy))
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
        self.spare.state_memory.set_limit(state_memory.limit() / PART_FOR_SHADOWS);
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

/// What a sandbox gets of its tenant. `memory` may be metered for one job.
struct SandboxTenancy {
    tenant: Arc<TenantResources>,
    memory: Quota,
}

impl Tenancy for SandboxTenancy {
    fn memory(&self) -> &Quota {
        &self.memory
    }

    fn digest(&self, guest: &Guest) -> Result<String, Problem> {
        let libraries = self.tenant.libraries().map(|library| &library.files);
        let mut stores = libraries.chain([&self.tenant.components]);
        stores.find_map(|store| store.digest_at(&guest.path)).map(String::from).ok_or_else(|| {
            if let Some(full_name) = guest.name.strip_prefix(LIBRARY_PREFIX) {
                return self.tenant.not_published(full_name);
            }
            Problem::new(
                format!("`{}` has not been uploaded", guest.name),
                "deploy it with `plimsoll deploy`, or upload it and give its SHA-256 under `components`",
            )
        })
    }

    fn precompile(&self, guest: &Guest) -> Result<Vec<u8>, Problem> {
        let tenant = &self.tenant;
        let _slots = plimsoll_shares::aside(|| {
            (lock(&tenant.compiling), tenant.shared.compiler_slots.enter())
        });
        compile::in_child(guest, tenant)
            .or_else(|problem| tenant.check_still_wanted().and(Err(problem)))
    }
}
