//! What a tenant's jobs see of it.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use plimsoll_connectors::Root;
use plimsoll_plan::{Guest, Problem};
use plimsoll_runtime::Resources;
use plimsoll_sandbox::Tenancy;
use plimsoll_shares::{Quota, lock};

use crate::Name;
use crate::host::Commons;
use crate::tenants::ceilings::RefusedPost;
use crate::tenants::compile;
use crate::tenants::components::Components;
use crate::wire::Settings;

pub(crate) struct Estate {
    pub commons: Arc<Commons>,
    pub name: Name,
    pub folder: PathBuf,
    pub resources: Resources,
    pub components: Components,
    settings: Mutex<Arc<Settings>>,
    /// A tenant has one compiler at a time.
    compiling: Mutex<()>,
    pub(super) is_removed: AtomicBool,
    pub(super) refused_post: Mutex<Option<RefusedPost>>,
}

impl Estate {
    pub fn new(commons: Arc<Commons>, name: Name, settings: Settings) -> Self {
        let folder = commons.data.tenants().join(name.as_str());
        let [memory, state, disk] = ["memory", "state", "disk"].map(Quota::unlimited);
        let this = Self {
            components: Components::open(folder.join("components"), &disk),
            resources: Resources { cpu: commons.cores.share(), memory, state, disk },
            settings: Mutex::default(),
            compiling: Mutex::default(),
            is_removed: false.into(),
            refused_post: Mutex::default(),
            commons,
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
        if self.is_removed.load(Ordering::SeqCst) || self.commons.is_closing() {
            return Err(Problem::new(
                "the host is shutting down, or the tenant is being removed",
                "try again later",
            ));
        }
        Ok(())
    }

    pub fn jobs_folder(&self) -> PathBuf {
        self.folder.join("jobs")
    }

    pub fn settings(&self) -> Arc<Settings> {
        lock(&self.settings).clone()
    }

    pub(super) fn apply(&self, settings: Settings) {
        let Resources { cpu, memory, state, disk } = &self.resources;
        cpu.set_weight(settings.cpu_share);
        memory.set_limit(settings.max_memory_bytes);
        state.set_limit(settings.max_state_bytes);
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

impl Tenancy for Estate {
    fn memory(&self) -> &Quota {
        &self.resources.memory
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
        let _turns =
            plimsoll_shares::aside(|| (lock(&self.compiling), self.commons.compilations.enter()));
        compile::in_child(guest, self)
            .or_else(|problem| self.check_still_wanted().and(Err(problem)))
    }
}
