//! One checkpoint with its state files, to keep, to export or to go back to.
//!
//! A savepoint's folder is a checkpoint folder that has one checkpoint. Its bytes may be anyone's.

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::{fs, slice};

use anyhow::{Result, anyhow, bail};
use plimsoll_batch::KEY_GROUPS;
use plimsoll_connectors::store::{Contents, Objects, StoreError};
use plimsoll_connectors::{Root, Warn};
use plimsoll_plan::Location;
use plimsoll_sandbox::sha256;
use plimsoll_shares::lock;

use crate::checkpoint::format::{Checkpoint, Manifest, Section};
use crate::checkpoint::keys::FIRST_WITH_FILES;
use crate::checkpoint::outline::Outline;
use crate::checkpoint::storage::{self, CheckpointStorage};
use crate::checkpoint::{CheckpointManifest, Unusable, VERSION, section};
use crate::log::printable;
use crate::state::{CheckpointFiles, FileName, LocalFolder};

const COPIED_AT_ONCE: u64 = 8 << 20;

/// Compaction keeps far fewer.
const MOST_FILES_OF_SECTION: usize = 1000;

pub struct Savepoint {
    pub(super) checkpoint: Checkpoint,
    storage: CheckpointStorage,
}

impl Savepoint {
    /// The newest whole checkpoint there. `location` may also be the file of one checkpoint.
    pub fn open(location: &Location) -> Result<Self> {
        if let Location::Folder(path) = location
            && path.is_file()
            && let Some(number) = path.file_name().and_then(|name| storage::number(name.to_str()?))
        {
            return Self::numbered(&path.with_file_name("."), number);
        }
        let (mut storage, damage) =
            (CheckpointStorage::look_into(location)?, Arc::<Mutex<_>>::default());
        let noted = damage.clone();
        let warn: Warn = Arc::new(move |why| *lock(&noted) = Some(why.to_owned()));
        let newest = storage.newest_whole(&warn, None);
        // To start from an older one in silence would repeat results.
        lock(&damage).take().map_or(Ok(()), |why| Err(anyhow!("{why}")))?;
        let checkpoint = newest?.ok_or_else(|| anyhow!("there is no checkpoint in {location}"))?;
        Ok(Self { checkpoint, storage })
    }

    pub fn numbered(folder: &Path, number: u64) -> Result<Self> {
        let storage = CheckpointStorage::look_into(&Location::Folder(folder.into()))?;
        let place = storage.files.place_of(&storage::name(number));
        let checkpoint = match storage.read(number)?.map(Checkpoint::parse) {
            Some(Ok(checkpoint)) if checkpoint.manifest.number == number => checkpoint,
            Some(Ok(other)) => bail!("{place} holds checkpoint {}", other.manifest.number),
            Some(Err(Unusable::Damaged(why))) => bail!("{place} is damaged: {why}"),
            Some(Err(Unusable::Newer(version))) => {
                bail!(
                    "{place} has format version {version}, and this Plimsoll reads up to {VERSION}"
                )
            }
            None => bail!("{place} is gone"),
        };
        Ok(Self { checkpoint, storage })
    }

    /// The numbers of the checkpoints in a folder, oldest first.
    pub fn numbers_in(folder: &Path) -> Vec<u64> {
        let storage = CheckpointStorage::look_into(&Location::Folder(folder.into()));
        storage.map(|storage| storage.numbers().to_vec()).unwrap_or_default()
    }

    /// Whether a savepoint can have a file of this name.
    pub fn is_file_name(name: &str) -> bool {
        Self::is_checkpoint_name(name) || FileName::is_valid(name)
    }

    pub fn is_checkpoint_name(name: &str) -> bool {
        storage::number(name).is_some()
    }

    pub fn outline(&self) -> Outline {
        Outline::of(&self.checkpoint.manifest, self.checkpoint.stored().len() as u64)
    }

    pub fn manifest(&self) -> CheckpointManifest {
        CheckpointManifest(Arc::new(self.checkpoint.manifest.clone()))
    }

    /// Tells it from all other savepoints, wherever it is copied to.
    pub(super) fn fingerprint(&self) -> String {
        sha256(self.checkpoint.stored())
    }

    /// The name and the length of each file. The checkpoint is last, so a copy that has it has all.
    pub fn files(&self) -> Vec<(String, u64)> {
        let manifest = &self.checkpoint.manifest;
        let state = manifest.files().into_values().map(|file| (file.name.clone(), file.bytes));
        let own = (storage::name(manifest.number), self.checkpoint.stored().len() as u64);
        state.chain([own]).collect()
    }

    /// Puts its files in an empty folder. They never change, so hard links do where the file system has them.
    pub fn link_into(&self, folder: &Path) -> io::Result<()> {
        let Location::Folder(own) = &self.storage.location else {
            return Err(io::ErrorKind::Unsupported.into());
        };
        for (name, _) in self.files() {
            let (from, to) = (own.join(&name), folder.join(&name));
            fs::hard_link(&from, &to)
                .or_else(|_| fs::copy(&from, &to).and_then(|_| fs::File::open(&to)?.sync_data()))?;
        }
        Root::Anywhere.sync_folder(folder)
    }

    /// Reads all state files, and opens the keys of each step that is not `dropped`.
    pub fn verify(&self, dropped: &[String]) -> Result<()> {
        let (checkpoint, files) = (&self.checkpoint, &self.storage.files);
        let mut manifest = checkpoint.manifest.clone();
        manifest.steps.retain(|step| !dropped.contains(&step.name));
        if let Some(why) = self.storage.damage_of_files(&manifest)? {
            bail!("the savepoint is damaged: {}", printable(&why));
        }
        let folder = Arc::new(LocalFolder::usual(None, "make room there"));
        // One section's files are open at a time.
        let is_readable = |Section { groups, block, files: named }: &Section| {
            let open = |name: &FileName| files.open(name, &folder, None);
            groups.start <= groups.end
                && groups.end <= KEY_GROUPS
                && named.len() <= MOST_FILES_OF_SECTION
                && (checkpoint.version < FIRST_WITH_FILES
                    || section::read((checkpoint.block(*block), named), &(0..KEY_GROUPS), &open)
                        .is_ok())
        };
        for step in &manifest.steps {
            if !step.sections.iter().all(is_readable) {
                let step = printable(&step.name);
                bail!("the savepoint is damaged: the state of step `{step}` cannot be read");
            }
        }
        Ok(())
    }

    /// Gives `store` the files that `manifest` has from this savepoint. They get new names there, as the store may
    /// have other bytes under the old ones.
    pub(super) fn copy_files(
        &self,
        manifest: &mut Manifest,
        store: &CheckpointStorage,
    ) -> Result<()> {
        let mut names = HashMap::new();
        for file in manifest.files_to_restore() {
            if !names.contains_key(&file.name) {
                let name = store.files.new_name();
                self.copy_file(file, store, &name)?;
                names.insert(file.name.clone(), name);
            }
            file.name = names[&file.name].clone();
        }
        Ok(())
    }

    fn copy_file(&self, file: &FileName, store: &CheckpointStorage, name: &str) -> Result<()> {
        if store.link(name, &self.storage, &file.name) {
            return Ok(());
        }
        let objects = &*self.storage.files.objects;
        let reader =
            || Box::new(ObjectReader { objects, file, offset: 0, block: Default::default() }) as _;
        Ok(store.files.objects.put(name, file.bytes, &reader)?)
    }

    /// Its state files, for a run that keeps no checkpoints.
    pub(super) fn files_to_read(&self) -> Arc<CheckpointFiles> {
        let objects = ReadOnly(self.storage.files.objects.clone());
        CheckpointFiles::new(Arc::new(objects), &self.storage.location.to_string())
    }
}

struct ObjectReader<'a> {
    objects: &'a dyn Objects,
    file: &'a FileName,
    offset: u64,
    block: io::Cursor<Vec<u8>>,
}

impl Read for ObjectReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.block.position() == self.block.get_ref().len() as u64
            && self.offset < self.file.bytes
        {
            let part = self.offset..self.file.bytes.min(self.offset + COPIED_AT_ONCE);
            let read = || self.objects.read_parts(&self.file.name, slice::from_ref(&part));
            // An upload to a bucket calls this inside its runtime, where a thread cannot wait for another bucket.
            let read = std::thread::scope(|scope| {
                let thread = std::thread::Builder::new().spawn_scoped(scope, read)?;
                thread.join().map_err(|_| io::Error::from(io::ErrorKind::Other))
            })?;
            (self.block, self.offset) =
                (io::Cursor::new(read.map_err(io::Error::other)?.concat()), part.end);
        }
        self.block.read(buffer)
    }
}

/// Forgets the files that a run stores ahead of a checkpoint, as no checkpoint will come.
struct ReadOnly(Arc<dyn Objects>);

impl Objects for ReadOnly {
    fn put(&self, _: &str, _: u64, _: Contents) -> Result<(), StoreError> {
        Ok(())
    }

    fn length(&self, name: &str) -> Result<Option<u64>, StoreError> {
        self.0.length(name)
    }

    fn read_parts(&self, name: &str, parts: &[Range<u64>]) -> Result<Vec<Vec<u8>>, StoreError> {
        self.0.read_parts(name, parts)
    }

    fn open(&self, name: &str) -> Result<Option<fs::File>, StoreError> {
        self.0.open(name)
    }

    fn discard(&self, _: &str) -> Result<(), StoreError> {
        Ok(())
    }
}
