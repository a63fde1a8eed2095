//! One tenant: what it was given, and its jobs.

mod ceilings;
mod compile;
mod components;
mod estate;
mod kafka;
mod settings;
mod throttle;
mod tokens;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use plimsoll_shares::lock;
use serde::{Deserialize, Serialize};

pub(crate) use self::compile::Compilations;
pub use self::compile::compile_if_child;
pub(crate) use self::components::Digest;
pub(crate) use self::estate::Estate;
pub(crate) use self::kafka::add_prefix;
pub(crate) use self::throttle::Throttle;
use self::tokens::StoredToken;
pub(crate) use self::tokens::{admin_token, draw as draw_token};
use crate::audit::Actor;
use crate::error::{Error, Result};
use crate::host::{Commons, no_tenant};
use crate::jobs::HostedJob;
use crate::wire::{NewToken, Scope, Settings, TenantStatus, Usage};
use crate::{Name, data, say};

const RECORD: &str = "tenant.json";
const MAX_TOKENS: usize = 1000;

/// Its serialized form is part of the data folder's format.
#[derive(Serialize, Deserialize)]
struct Record {
    settings: Settings,
    tokens: Vec<StoredToken>,
}

pub(crate) struct Tenant {
    pub name: Name,
    pub estate: Arc<Estate>,
    pub throttle: Throttle,
    tokens: Mutex<Vec<StoredToken>>,
    /// With those whose first version is still being checked.
    jobs: Mutex<BTreeMap<Name, Arc<HostedJob>>>,
    /// Held while a version is weighed against the ceilings, and while components are swept.
    pub admitting: Mutex<()>,
}

impl Tenant {
    pub fn open_admin(commons: &Arc<Commons>) -> Result<Arc<Self>, String> {
        Self::with_jobs(
            commons,
            &Name::admin(),
            Record { settings: Settings::unlimited(), tokens: Vec::new() },
        )
    }

    /// `None` if a crash came before it was whole.
    pub fn open(commons: &Arc<Commons>, name: &Name) -> Result<Option<Arc<Self>>, String> {
        let record = data::read_json(&commons.data.tenants().join(name.as_str()).join(RECORD))?;
        record.map(|record| Self::with_jobs(commons, name, record)).transpose()
    }

    pub fn create(
        commons: &Arc<Commons>,
        name: &Name,
        settings: Settings,
    ) -> Result<(Arc<Self>, NewToken)> {
        if name.as_str().contains('.') {
            return Err(Error::refused(
                "a tenant's name has no `.`, as that ends its prefix at a Kafka broker",
                "use `-` or `_`",
            ));
        }
        settings.check(&commons.data)?;
        if commons.data.tenants().join(name.as_str()).join(RECORD).exists() {
            return Err(Error::conflict(
                format!("there is a damaged tenant `{name}`"),
                "see what the host said when it started",
            ));
        }
        let tenant = Self::with_jobs(commons, name, Record { settings, tokens: Vec::new() })
            .map_err(Error::disk)?;
        let token = tenant.add_token(Scope::Deploy)?;
        Ok((tenant, token))
    }

    fn with_jobs(
        commons: &Arc<Commons>,
        name: &Name,
        Record { settings, tokens }: Record,
    ) -> Result<Arc<Self>, String> {
        let estate = Arc::new(Estate::new(commons.clone(), name.clone(), settings));
        let mut jobs = BTreeMap::new();
        for job in data::names_in(&estate.jobs_folder())? {
            match HostedJob::open(&estate, &job) {
                Ok(opened) => jobs.extend(opened.map(|opened| (job, opened))),
                Err(cause) => {
                    say(&format!("warning: job `{job}` of tenant `{name}` is left out: {cause}"))
                }
            }
        }
        Ok(Arc::new(Self {
            name: name.clone(),
            estate,
            throttle: Throttle::default(),
            tokens: Mutex::new(tokens),
            jobs: Mutex::new(jobs),
            admitting: Mutex::default(),
        }))
    }

    pub fn is_admin(&self) -> bool {
        self.estate.is_admin()
    }

    pub fn is_removed(&self) -> bool {
        self.estate.is_removed.load(Ordering::SeqCst)
    }

    pub fn audit(&self, actor: &Actor, action: &str, facts: serde_json::Value) {
        self.estate.commons.audit.note(actor, action, &self.name, facts);
    }

    fn save(&self, settings: Settings, tokens: Vec<StoredToken>) -> Result<()> {
        let (folder, record) = (&self.estate.folder, Record { settings, tokens });
        data::create_folder(folder)
            .and_then(|()| data::write_json(&folder.join(RECORD), &record))
            .map_err(Error::disk)?;
        self.estate.apply(record.settings);
        *lock(&self.tokens) = record.tokens;
        Ok(())
    }

    /// Returns whether its jobs must be checked again.
    pub fn set(&self, settings: Settings) -> Result<bool> {
        settings.check(&self.estate.commons.data)?;
        let rechecks = !settings.allows_all_of(&self.estate.settings());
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
        self.save(Settings::clone(&self.estate.settings()), tokens).map(|()| token)
    }

    /// Without an `id`, all of them.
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
        self.save(Settings::clone(&self.estate.settings()), tokens)
    }

    /// Nobody can use it after this.
    pub fn shut_out(&self) -> Result<()> {
        self.revoke(None).map(|()| self.estate.is_removed.store(true, Ordering::SeqCst))
    }

    /// Stops its jobs, and deletes all that it has stored.
    pub fn wipe(&self) -> Result<()> {
        let jobs = self.jobs();
        jobs.iter().for_each(|job| job.begin_to_close());
        jobs.iter().for_each(|job| job.retire(&mut lock(&job.turn)));
        self.estate.commons.data.discard(&self.estate.folder).map_err(Error::disk)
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
        if !jobs.contains_key(name) && HostedJob::is_damaged(&self.estate, name) {
            return Err(Error::conflict(
                format!("there is a damaged job `{name}`"),
                "ask the administrator to mend or delete its folder",
            ));
        }
        Ok(jobs.entry(name.clone()).or_insert_with(|| HostedJob::new(&self.estate, name)).clone())
    }

    pub fn forget(&self, job: &Name) {
        lock(&self.jobs).remove(job);
    }

    pub fn sweep_components(&self) {
        let _admitting = lock(&self.admitting);
        self.estate
            .components
            .sweep(|| self.jobs().iter().flat_map(|job| job.components()).collect());
    }

    pub fn status(&self) -> TenantStatus {
        let (jobs, resources) = (self.jobs(), &self.estate.resources);
        TenantStatus {
            name: self.name.clone(),
            settings: Settings::clone(&self.estate.settings()),
            usage: Usage {
                jobs: jobs.iter().filter(|job| job.exists()).count(),
                workers: jobs.iter().map(|job| job.workers()).sum(),
                memory_bytes: resources.memory.used(),
                state_bytes: resources.state.used(),
                disk_bytes: resources.disk.used(),
                cpu_seconds: resources.cpu.spent().as_millis() as f64 / 1000.0,
            },
            ceilings: self.ceilings(),
            tokens: self.tokens().into_iter().map(|token| token.info).collect(),
        }
    }
}
