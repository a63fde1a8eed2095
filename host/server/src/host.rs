//! All tenants, and which token is whose.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex};

use plimsoll_runtime::sha256;
use plimsoll_shares::lock;
use tracing::warn;

use crate::Name;
use crate::data::{self, DataFolder};
use crate::error::{Error, Result};
use crate::resources::SharedResources;
use crate::tenants::{Tenant, admin_token, no_tenant};
use crate::wire::{NewToken, Scope, Settings};

/// What a token allows.
#[derive(Clone)]
pub(crate) struct Grant {
    pub id: String,
    pub tenant: Arc<Tenant>,
    pub scope: Scope,
}

pub(crate) struct Host {
    pub shared: Arc<SharedResources>,
    tenants: Mutex<BTreeMap<Name, Arc<Tenant>>>,
    /// What each token allows, by the token's SHA-256.
    grants: Mutex<HashMap<String, Grant>>,
    /// Held while a tenant or a token is changed.
    administering: Mutex<()>,
}

impl Host {
    /// No job runs yet.
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let shared = Arc::new(SharedResources::new(DataFolder::hold(folder)?));
        let admin = Tenant::open_admin(&shared)?;
        let grant =
            Grant { id: Name::admin().to_string(), tenant: admin.clone(), scope: Scope::Deploy };
        let this = Self {
            grants: Mutex::new(
                [(sha256(admin_token(&shared.data.path)?.as_bytes()), grant)].into(),
            ),
            tenants: Mutex::new([(Name::admin(), admin)].into()),
            administering: Mutex::default(),
            shared,
        };
        for name in data::names_in(&this.shared.data.tenants())?
            .into_iter()
            .filter(|name| *name != Name::admin())
        {
            // One damaged file must not keep all other tenants down.
            match Tenant::open(&this.shared, &name) {
                Ok(tenant) => tenant.into_iter().for_each(|tenant| this.register(&tenant)),
                Err(cause) => warn!("tenant `{name}` is left out: {cause:#}"),
            }
        }
        Ok(this)
    }

    fn register(&self, tenant: &Arc<Tenant>) {
        lock(&self.tenants).insert(tenant.name.clone(), tenant.clone());
        let mut grants = lock(&self.grants);
        grants.retain(|_, grant| grant.tenant.name != tenant.name);
        for token in tenant.tokens() {
            let grant =
                Grant { id: token.info.id, tenant: tenant.clone(), scope: token.info.scope };
            grants.insert(token.sha256, grant);
        }
    }

    /// Only hashes are compared, so the time that this takes says nothing of any token.
    pub fn grant(&self, token: &[u8]) -> Option<Grant> {
        lock(&self.grants).get(&sha256(token)).cloned()
    }

    pub fn tenant(&self, name: &Name) -> Result<Arc<Tenant>> {
        lock(&self.tenants).get(name).cloned().ok_or_else(|| no_tenant(name))
    }

    /// All tenants, including the administrator's own.
    pub fn tenants(&self) -> Vec<Arc<Tenant>> {
        lock(&self.tenants).values().cloned().collect()
    }

    pub fn add_tenant(&self, name: &Name, settings: Settings) -> Result<NewToken> {
        let _administering = lock(&self.administering);
        if self.tenant(name).is_ok() {
            return Err(Error::conflict(
                format!("the name `{name}` is taken"),
                "choose another, or change that tenant with `tenant set`",
            ));
        }
        let (tenant, token) = Tenant::create(&self.shared, name, settings)?;
        self.register(&tenant);
        Ok(token)
    }

    /// For the tenants that the administrator has added. `change` must not wait for a job.
    pub fn change_tenant<T>(
        &self,
        name: &Name,
        change: impl FnOnce(&Arc<Tenant>) -> Result<T>,
    ) -> Result<T> {
        let _administering = lock(&self.administering);
        let tenant = self.tenant(name)?;
        if tenant.is_removed() {
            return Err(no_tenant(name));
        }
        if tenant.is_admin() {
            return Err(Error::refused(
                "`admin` stands for the administrator's own jobs, and has no settings or further tokens",
                "add a tenant",
            ));
        }
        let changed = change(&tenant);
        self.register(&tenant);
        changed
    }

    /// Its jobs are waited for under no lock, so they cannot hold up the administrator.
    pub fn remove_tenant(&self, name: &Name) -> Result<()> {
        let wiped =
            self.change_tenant(name, |tenant| tenant.disable().map(|()| tenant.clone()))?.wipe();
        lock(&self.tenants).remove(name);
        wiped
    }

    /// Stops every job with a checkpoint. They run again when the host does.
    pub fn close(&self) {
        self.shared.begin_closing();
        let jobs: Vec<_> = self.tenants().iter().flat_map(|tenant| tenant.jobs()).collect();
        jobs.iter().for_each(|job| job.begin_to_close());
        jobs.iter().for_each(|job| job.close());
        self.save_usage();
    }

    pub fn save_usage(&self) {
        self.tenants().iter().for_each(|tenant| tenant.save_usage());
    }
}
