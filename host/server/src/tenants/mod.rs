//! One tenant: what it was given, and its jobs.

mod throttle;
mod tokens;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use plimsoll_shares::lock;
use serde::{Deserialize, Serialize};
use tracing::warn;

pub(crate) use self::throttle::Throttle;
use self::tokens::StoredToken;
pub(crate) use self::tokens::{admin_token, draw as draw_token};
use crate::error::{Error, Result};
use crate::jobs::HostedJob;
use crate::resources::{SharedResources, TenantResources};
use crate::wire::{Ceiling, DayUsage, NewToken, Scope, Settings, TenantStatus, Usage};
use crate::{Name, data};

const RECORD: &str = "tenant.json";
const MAX_TOKENS: usize = 1000;

/// Its serialized form is part of the data folder's format.
#[derive(Serialize, Deserialize)]
struct TenantRecord {
    settings: Settings,
    tokens: Vec<StoredToken>,
}

pub(crate) struct Tenant {
    pub name: Name,
    pub resources: Arc<TenantResources>,
    pub throttle: Throttle,
    tokens: Mutex<Vec<StoredToken>>,
    /// Includes jobs whose first version is still being checked.
    jobs: Mutex<BTreeMap<Name, Arc<HostedJob>>>,
}

pub(crate) fn no_tenant(name: &Name) -> Error {
    Error::missing(format!("there is no tenant `{name}`"), "check its name")
}

impl Tenant {
    pub fn open_admin(shared: &Arc<SharedResources>) -> anyhow::Result<Arc<Self>> {
        data::create_folder(&shared.data.tenants().join(Name::admin().as_str()))?;
        Self::with_jobs(
            shared,
            &Name::admin(),
            TenantRecord { settings: Settings::unlimited(), tokens: Vec::new() },
        )
    }

    /// `None` if a crash came before it was whole.
    pub fn open(shared: &Arc<SharedResources>, name: &Name) -> anyhow::Result<Option<Arc<Self>>> {
        let record = data::read_json(&shared.data.tenants().join(name.as_str()).join(RECORD))?;
        record.map(|record| Self::with_jobs(shared, name, record)).transpose()
    }

    pub fn create(
        shared: &Arc<SharedResources>,
        name: &Name,
        settings: Settings,
    ) -> Result<(Arc<Self>, NewToken)> {
        if name.as_str().contains('.') {
            return Err(Error::refused(
                "a tenant's name has no `.`, as that ends its prefix at a Kafka broker",
                "use `-` or `_`",
            ));
        }
        settings.check(&shared.data)?;
        if shared.data.tenants().join(name.as_str()).join(RECORD).exists() {
            return Err(Error::conflict(
                format!("there is a damaged tenant `{name}`"),
                "see what the host said when it started",
            ));
        }
        let tenant = Self::with_jobs(shared, name, TenantRecord { settings, tokens: Vec::new() })
            .map_err(Error::disk)?;
        let token = tenant.add_token(Scope::Deploy)?;
        Ok((tenant, token))
    }

    fn with_jobs(
        shared: &Arc<SharedResources>,
        name: &Name,
        TenantRecord { settings, tokens }: TenantRecord,
    ) -> anyhow::Result<Arc<Self>> {
        let resources = Arc::new(TenantResources::new(shared.clone(), name.clone(), settings));
        let mut jobs = BTreeMap::new();
        for job in data::names_in(&resources.jobs_folder())? {
            match HostedJob::open(&resources, &job) {
                Ok(opened) => jobs.extend(opened.map(|opened| (job, opened))),
                Err(cause) => {
                    warn!("job `{job}` of tenant `{name}` is left out: {cause:#}")
                }
            }
        }
        Ok(Arc::new(Self {
            name: name.clone(),
            resources,
            throttle: Throttle::default(),
            tokens: Mutex::new(tokens),
            jobs: Mutex::new(jobs),
        }))
    }

    pub fn is_admin(&self) -> bool {
        self.resources.is_admin()
    }

    pub fn is_removed(&self) -> bool {
        self.resources.is_removed.load(Ordering::SeqCst)
    }

    fn save(&self, settings: Settings, tokens: Vec<StoredToken>) -> Result<()> {
        let (folder, record) = (&self.resources.folder, TenantRecord { settings, tokens });
        data::create_folder(folder)
            .and_then(|()| data::write_json(&folder.join(RECORD), &record))
            .map_err(Error::disk)?;
        self.resources.apply(record.settings);
        *lock(&self.tokens) = record.tokens;
        Ok(())
    }

    /// Returns whether its jobs must be checked again.
    pub fn set(&self, settings: Settings) -> Result<bool> {
        settings.check(&self.resources.shared.data)?;
        let rechecks = !settings.allows_all_of(&self.resources.settings());
        self.save(settings, self.tokens()).map(|()| rechecks)
    }

    pub fn tokens(&self) -> Vec<StoredToken> {
        lock(&self.tokens).clone()
    }

    pub fn add_token(&self, scope: Scope) -> Result<NewToken> {
        let mut tokens = self.tokens();
        if tokens.len() >= MAX_TOKENS {
            return Err(Error::refused(
                format!("the tenant has {MAX_TOKENS} tokens, which is the most"),
                "revoke one",
            ));
        }
        let (token, stored) = StoredToken::draw(scope).map_err(|_| Error::bug())?;
        tokens.push(stored);
        self.save(Settings::clone(&self.resources.settings()), tokens).map(|()| token)
    }

    /// Revokes the token `id`, or all tokens.
    pub fn revoke(&self, id: Option<&str>) -> Result<()> {
        let mut tokens = self.tokens();
        let revoked =
            tokens.extract_if(.., |token| id.is_none_or(|id| token.info.id == id)).count();
        if id.is_some() && revoked == 0 {
            return Err(Error::missing(
                format!("tenant `{}` has no such token", self.name),
                "`tenant list` shows their ids",
            ));
        }
        self.save(Settings::clone(&self.resources.settings()), tokens)
    }

    /// Revokes all tokens and marks the tenant as removed.
    pub fn disable(&self) -> Result<()> {
        self.revoke(None).map(|()| self.resources.is_removed.store(true, Ordering::SeqCst))
    }

    /// Stops its jobs, and deletes all that it has stored.
    pub fn wipe(&self) -> Result<()> {
        let jobs = self.jobs();
        jobs.iter().for_each(|job| job.begin_to_close());
        jobs.iter().for_each(|job| job.retire(&mut lock(&job.slot)));
        jobs.iter().for_each(|job| drop(job.slot_dropper()(None)));
        self.resources.shared.data.discard(&self.resources.folder).map_err(Error::disk)
    }

    pub fn jobs(&self) -> Vec<Arc<HostedJob>> {
        lock(&self.jobs).values().cloned().collect()
    }

    pub fn job(&self, name: &Name) -> Result<Arc<HostedJob>> {
        let job = lock(&self.jobs).get(name).cloned();
        job.filter(|job| job.exists()).ok_or_else(|| HostedJob::missing(name))
    }

    /// A new one has no version, and must be [forgotten](Self::forget) unless it gets one.
    pub fn job_or_new(&self, name: &Name) -> Result<Arc<HostedJob>> {
        let mut jobs = lock(&self.jobs);
        if self.is_removed() {
            return Err(no_tenant(&self.name));
        }
        if !jobs.contains_key(name) && HostedJob::is_damaged(&self.resources, name) {
            return Err(Error::conflict(
                format!("there is a damaged job `{name}`"),
                "ask the administrator to mend or delete its folder",
            ));
        }
        Ok(jobs
            .entry(name.clone())
            .or_insert_with(|| HostedJob::new(&self.resources, name))
            .clone())
    }

    pub fn forget(&self, job: &Name) {
        self.resources.secrets.keep_hiding(job, None);
        self.resources.usage.forget(job);
        lock(&self.jobs).remove(job);
        self.save_usage();
    }

    pub fn save_usage(&self) {
        if !self.is_removed() {
            self.resources.usage.save();
        }
    }

    /// It is saved first, so that no crash takes back what has been shown.
    pub fn usage_by_day(&self, days: u16) -> Vec<DayUsage> {
        plimsoll_shares::aside(|| self.save_usage());
        let jobs = self.jobs().into_iter();
        let running = jobs.filter_map(|job| Some((job.name.clone(), job.running_counters()?)));
        self.resources.usage.report(&self.name, days, &running.collect::<Vec<_>>())
    }

    pub fn sweep_components(&self) {
        let _admitting = lock(&self.resources.admitting);
        self.resources
            .components
            .sweep(|| self.jobs().iter().flat_map(|job| job.components()).collect());
    }

    pub fn ceilings(&self) -> Vec<Ceiling> {
        if self.is_admin() {
            return Vec::new();
        }
        let (jobs, settings) = (self.jobs(), self.resources.settings());
        let counted = |resource: &str, used: usize, ceiling: u32| Ceiling {
            resource: resource.into(),
            used: used as u64,
            ceiling: ceiling.into(),
            trouble: (used >= ceiling as usize).then(|| "A further job is refused.".into()),
        };
        let counts = [
            counted("jobs", jobs.iter().filter(|job| job.exists()).count(), settings.max_jobs),
            counted("workers", jobs.iter().map(|job| job.workers()).sum(), settings.max_workers),
        ];
        // Reaching this ceiling only moves state to disk, so it is never reported as trouble.
        let used = self.resources.quotas.state_memory.used() as u64;
        let state_memory = Ceiling {
            resource: "state memory".into(),
            used,
            ceiling: settings.max_state_memory_bytes,
            trouble: None,
        };
        counts.into_iter().chain(self.resources.byte_ceilings(true)).chain([state_memory]).collect()
    }

    pub fn status(&self) -> TenantStatus {
        let (jobs, quotas) = (self.jobs(), &self.resources.quotas);
        TenantStatus {
            name: self.name.clone(),
            settings: Settings::clone(&self.resources.settings()),
            usage: Usage {
                jobs: jobs.iter().filter(|job| job.exists()).count(),
                workers: jobs.iter().map(|job| job.workers()).sum(),
                memory_bytes: quotas.memory.used(),
                state_bytes: quotas.state.used(),
                state_memory_bytes: quotas.state_memory.used() as u64,
                disk_bytes: quotas.disk.used(),
                cpu_seconds: quotas.cpu.spent().as_millis() as f64 / 1000.0,
            },
            ceilings: self.ceilings(),
            tokens: self.tokens().into_iter().map(|token| token.info).collect(),
        }
    }
}
