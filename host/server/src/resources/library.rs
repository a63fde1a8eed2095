//! The components that one tenant has published, each under a name and a version that never change.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use plimsoll_runtime::sha256;
use plimsoll_shares::{Quota, lock};
use serde::{Deserialize, Serialize};

use crate::audit::Actor;
use crate::error::{Error, Result};
use crate::resources::components::{Components, Digest};
use crate::resources::stored_map::StoredMap;
use crate::wire::LibraryEntry;
use crate::{Name, now};

const MAX_VERSIONS: usize = 10_000;

/// Its serialized form is part of the data folder's format.
#[derive(Clone, Serialize, Deserialize)]
struct Publication {
    sha256: Digest,
    bytes: u64,
    kinds: Vec<String>,
    published_at: String,
    published_by: String,
}

pub(crate) struct Library {
    owner: Name,
    /// By `NAME@VERSION`. A file is stored before it is named here.
    index: StoredMap<Publication>,
    pub files: Components,
    publishing: Mutex<()>,
}

impl Library {
    pub fn open(owner: &Name, folder: &Path, disk: &Quota) -> Self {
        let this = Self {
            owner: owner.clone(),
            index: StoredMap::open(folder.join("library.json"), disk),
            files: Components::open(folder.join("library"), disk),
            publishing: Mutex::default(),
        };
        this.delete_unnamed_files();
        this
    }

    /// A refusal or a crash leaves these.
    fn delete_unnamed_files(&self) {
        if !self.index.is_damaged {
            let entries = self.index.entries();
            self.files.keep_only(&entries.values().map(|entry| entry.sha256.clone()).collect());
        }
    }

    /// `full_name` is `NAME@VERSION`.
    pub fn digest(&self, full_name: &str) -> Option<Digest> {
        self.index.entries().get(full_name).map(|entry| entry.sha256.clone())
    }

    pub fn path(&self, digest: &Digest) -> Option<PathBuf> {
        self.files.size(digest).map(|_| self.files.path(digest))
    }

    /// Each is `NAME@VERSION`.
    pub fn full_names(&self) -> Vec<String> {
        self.index.entries().keys().cloned().collect()
    }

    fn described(&self, full_name: &str, entry: &Publication) -> LibraryEntry {
        let Publication { sha256, bytes, kinds, published_at, .. } = entry.clone();
        let (name, version) = full_name.split_once('@').unwrap_or((full_name, ""));
        let (name, version, owner) = (name.into(), version.into(), self.owner.clone());
        LibraryEntry { name, version, owner, sha256: sha256.into(), bytes, kinds, published_at }
    }

    pub fn list(&self) -> Vec<LibraryEntry> {
        self.index.entries().iter().map(|(name, entry)| self.described(name, entry)).collect()
    }

    /// `check` is given the stored file, and returns the kinds of function in it. Returns the entry, and whether it is new.
    pub fn publish(
        &self,
        (full_name, wasm): (&str, &[u8]),
        actor: &Actor,
        check: impl FnOnce(&Path) -> Result<Vec<String>>,
    ) -> Result<(LibraryEntry, bool)> {
        let digest = Digest::try_from(sha256(wasm)).map_err(|_| Error::bug())?;
        let _publishing = plimsoll_shares::aside(|| lock(&self.publishing));
        let entries = self.index.entries();
        match entries.get(full_name) {
            Some(entry) if entry.sha256 == digest => {
                // This puts the file back if the disk has lost it.
                self.files.add(&digest, wasm)?;
                return Ok((self.described(full_name, entry), false));
            }
            Some(_) => {
                return Err(Error::conflict(
                    format!(
                        "`{full_name}` has been published with other bytes, and a version never changes"
                    ),
                    "publish this one under a new version",
                ));
            }
            None if entries.len() >= MAX_VERSIONS => {
                return Err(Error::refused(
                    format!("the library has {MAX_VERSIONS} versions, which is the most"),
                    "deploy the component from its file",
                ));
            }
            None => {}
        }
        let published = self.files.add(&digest, wasm).and_then(|()| {
            let entry = Publication {
                kinds: check(&self.files.path(&digest))?,
                sha256: digest,
                bytes: wasm.len() as u64,
                published_at: now(),
                published_by: actor.by.clone(),
            };
            let described = self.described(full_name, &entry);
            self.index.change(|entries| Ok(entries.insert(full_name.into(), entry)))?;
            Ok((described, true))
        });
        published.inspect_err(|_| self.delete_unnamed_files())
    }
}
