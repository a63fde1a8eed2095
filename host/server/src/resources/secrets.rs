//! One tenant's secrets. Their values are in `secrets.json` and in no other file.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use plimsoll_plan::{SECRET_PREFIX, Size};
use plimsoll_shares::{Quota, lock};
use serde::{Deserialize, Serialize};

use crate::audit::Actor;
use crate::error::{Error, Result};
use crate::resources::stored_map::StoredMap;
use crate::wire::SecretInfo;
use crate::{Name, now};

/// For one value, and for all of a tenant's.
pub const MAX_SECRET: Size = Size(64 << 10);
const MAX_TOTAL: Size = Size(4 << 20);
const MAX_SECRETS: usize = 1000;

/// Its serialized form is part of the data folder's format.
#[derive(Clone, Serialize, Deserialize)]
struct Secret {
    value: String,
    set_at: String,
    set_by: String,
}

pub(crate) struct SecretStore {
    stored: StoredMap<Secret>,
    /// Held from when a value is stored until the jobs have it, so that a job and its shadow read the same values.
    pub changing: Mutex<()>,
    /// By name, the value before the present one, which a job may have read a moment ago.
    replaced: Mutex<BTreeMap<String, String>>,
    /// The variables of each job that could not take a new value, and so may have a still older one.
    stale: Mutex<BTreeMap<Name, BTreeMap<String, String>>>,
}

impl SecretStore {
    pub fn open(folder: &Path, disk: &Quota) -> Self {
        Self {
            stored: StoredMap::open(folder.join("secrets.json"), disk),
            changing: Mutex::default(),
            replaced: Mutex::default(),
            stale: Mutex::default(),
        }
    }

    /// Those of these secrets that are set, as variables: each value under `secret:NAME`.
    pub fn variables<'a>(
        &self,
        names: impl IntoIterator<Item = &'a String>,
    ) -> BTreeMap<String, String> {
        let entries = self.stored.entries();
        let found = names.into_iter().filter_map(|name| {
            Some((format!("{SECRET_PREFIX}{name}"), entries.get(name)?.value.clone()))
        });
        found.collect()
    }

    /// As [`variables`](Self::variables), with the earlier values that a job may still have.
    pub fn recent_values<'a>(
        &self,
        names: impl Iterator<Item = &'a String> + Clone,
    ) -> Vec<(String, String)> {
        let mut values = Vec::from_iter(self.variables(names.clone()));
        let (replaced, stale) = (lock(&self.replaced), lock(&self.stale));
        for name in names {
            let variable = format!("{SECRET_PREFIX}{name}");
            let earlier =
                stale.values().filter_map(|own| own.get(&variable)).chain(replaced.get(name));
            values.extend(earlier.map(|value| (variable.clone(), value.clone())));
        }
        values
    }

    /// Notes that `job` runs on with these variables, or with `None` that it no longer does.
    pub fn keep_hiding(&self, job: &Name, variables: Option<&BTreeMap<String, String>>) {
        match variables {
            Some(variables) => lock(&self.stale).insert(job.clone(), variables.clone()),
            None => lock(&self.stale).remove(job),
        };
    }

    /// `users` gives the jobs that use a secret.
    pub fn list(&self, users: impl Fn(&str) -> Vec<Name>) -> Vec<SecretInfo> {
        let info = |(name, Secret { set_at, set_by, .. }): (&String, &Secret)| SecretInfo {
            name: name.clone(),
            set_at: set_at.clone(),
            set_by: set_by.clone(),
            used_by: users(name),
        };
        self.stored.entries().iter().map(info).collect()
    }

    pub fn set(&self, name: &Name, value: String, actor: &Actor) -> Result<()> {
        self.stored.change(|entries| {
            let secret = Secret { value: value.clone(), set_at: now(), set_by: actor.by.clone() };
            let before = entries.insert(name.to_string(), secret);
            let total: usize = entries.values().map(|secret| secret.value.len()).sum();
            if entries.len() > MAX_SECRETS || total > MAX_TOTAL.0 {
                return Err(Error::refused(
                    format!("a tenant can have {MAX_SECRETS} secrets, of {MAX_TOTAL} in all"),
                    "remove one with `plimsoll secret remove`",
                ));
            }
            let before = before.filter(|before| before.value != value);
            lock(&self.replaced).extend(before.map(|before| (name.to_string(), before.value)));
            Ok(())
        })
    }

    pub fn remove(&self, name: &Name) -> Result<()> {
        let missing = || {
            Error::missing(
                format!("there is no secret `{name}`"),
                "`plimsoll secret list` has their names",
            )
        };
        self.stored.change(|entries| entries.remove(name.as_str()).ok_or_else(missing))?;
        lock(&self.replaced).remove(name.as_str());
        Ok(())
    }
}
