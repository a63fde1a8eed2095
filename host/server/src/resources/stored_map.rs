//! A small map in one JSON file, which is rewritten whole and counts towards a tenant's disk.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use plimsoll_shares::{Claim, Quota, lock};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::warn;

use crate::data;
use crate::error::{Error, Result};

pub(super) struct StoredMap<V> {
    path: PathBuf,
    entries: Mutex<Arc<BTreeMap<String, V>>>,
    /// Held while the file is rewritten.
    space: Mutex<Claim>,
    /// A file that cannot be read is left as it is, and the map is empty.
    pub is_damaged: bool,
}

impl<V: Clone + Serialize + DeserializeOwned> StoredMap<V> {
    pub fn open(path: PathBuf, disk: &Quota) -> Self {
        // The parser's own words could quote a secret.
        let read = data::read_json(&path).map_err(|_| {
            warn!("cannot read {}\n  put back a copy of it, or delete it", path.display())
        });
        let mut space = disk.claim();
        space.set(path.metadata().map_or(0, |file| file.len()));
        Self {
            is_damaged: read.is_err(),
            entries: Mutex::new(Arc::new(read.ok().flatten().unwrap_or_default())),
            space: Mutex::new(space),
            path,
        }
    }

    pub fn entries(&self) -> Arc<BTreeMap<String, V>> {
        lock(&self.entries).clone()
    }

    /// Changes the file, and only then the map. It creates no folder, so nothing is left of a tenant that has just been removed.
    pub fn change<T>(
        &self,
        change: impl FnOnce(&mut BTreeMap<String, V>) -> Result<T>,
    ) -> Result<T> {
        if self.is_damaged {
            let name = self.path.file_name().unwrap_or_default().display();
            return Err(Error::conflict(
                format!("the tenant's {name} is damaged"),
                "ask the administrator to mend or delete it, and to restart the host",
            ));
        }
        let mut space = lock(&self.space);
        let mut entries = BTreeMap::clone(&self.entries());
        let outcome = change(&mut entries)?;
        let (bytes, before) =
            (serde_json::to_vec_pretty(&entries).map_err(Error::disk)?, space.held());
        space.try_set(bytes.len() as u64)?;
        data::write(&self.path, &bytes).inspect_err(|_| space.set(before)).map_err(Error::disk)?;
        *lock(&self.entries) = Arc::new(entries);
        Ok(outcome)
    }
}
