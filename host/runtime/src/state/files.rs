//! The state files in a checkpoint store, as one process writes and reads them.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use plimsoll_connectors::store::Objects;
use plimsoll_shares::{Claim, lock};
use plimsoll_state::{File, StateError, StateFile};
use serde::{Deserialize, Serialize};

use crate::state::checksum::{CheckedReader, verify};
use crate::state::local::LocalFolder;
use crate::state::stored_file::{StoredFile, failed};

const FILE_PREFIX: &str = "state-";
const ID_DIGITS: usize = 16;
const NUMBER_DIGITS: usize = 10;

/// How a checkpoint names a state file. Its serialized form is part of the checkpoint format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FileName {
    pub name: String,
    pub bytes: u64,
    /// The CRC-32 of all of it.
    pub checksum: u32,
}

impl FileName {
    /// Whether Plimsoll could have given this name. No other file is ever opened or deleted.
    pub fn is_valid(name: &str) -> bool {
        let parts = name.strip_prefix(FILE_PREFIX).and_then(|rest| rest.split_once('-'));
        parts.is_some_and(|(id, number)| {
            (id.len(), number.len()) == (ID_DIGITS, NUMBER_DIGITS)
                && id.bytes().chain(number.bytes()).all(|each| each.is_ascii_hexdigit())
        })
    }
}

/// A file in use that the store has.
struct Stored {
    file: Weak<dyn File>,
    name: String,
    /// A compaction's file is stored ahead of the next checkpoint, and may be replaced before that.
    is_named: bool,
}

/// Which state files the checkpoint store has, and under which names. It is kept across a swap, as the files are.
pub(crate) struct CheckpointFiles {
    pub objects: Arc<dyn Objects>,
    /// The store's location, for messages.
    place: String,
    /// Tells its names from those of all other runs and processes.
    id: u64,
    count: AtomicU64,
    stored: Mutex<Vec<Stored>>,
    /// By name, so that workers which share a file fetch it once.
    opened: Mutex<HashMap<String, Weak<StateFile>>>,
    /// Files are verified one at a time, so as to leave the disk to the job.
    verifying: Arc<Mutex<()>>,
    /// Why a file that was restored cannot be relied on.
    failure: Arc<OnceLock<StateError>>,
    stores_ahead: AtomicBool,
}

impl CheckpointFiles {
    pub fn new(objects: Arc<dyn Objects>, place: &str) -> Arc<Self> {
        Arc::new(Self {
            objects,
            place: place.trim_end_matches('/').into(),
            id: RandomState::new().hash_one(0),
            count: 0.into(),
            stored: Mutex::default(),
            opened: Mutex::default(),
            verifying: Arc::default(),
            failure: Arc::default(),
            stores_ahead: true.into(),
        })
    }

    /// For a shadow, whose compactions go on after a promotion has deleted its store.
    pub fn store_nothing_ahead(&self) {
        self.stores_ahead.store(false, Ordering::Relaxed);
    }

    pub fn stores_ahead(&self) -> bool {
        self.stores_ahead.load(Ordering::Relaxed)
    }

    pub fn place_of(&self, name: &str) -> String {
        format!("{}/{name}", self.place)
    }

    pub fn new_name(&self) -> String {
        format!(
            "{FILE_PREFIX}{:0ID_DIGITS$x}-{:0NUMBER_DIGITS$}",
            self.id,
            self.count.fetch_add(1, Ordering::Relaxed)
        )
    }

    /// `None` if the store does not have it. It then counts as named by a checkpoint.
    pub fn name_of(&self, file: &Arc<dyn File>) -> Option<String> {
        let mut all = lock(&self.stored);
        let stored = all
            .iter_mut()
            .find(|stored| std::ptr::addr_eq(stored.file.as_ptr(), Arc::as_ptr(file)))?;
        stored.is_named = true;
        Some(stored.name.clone())
    }

    /// Copies a file to the store. `space` is what a tenant's job has claimed there.
    pub fn store(
        &self,
        file: &Arc<dyn File>,
        checksum: u32,
        space: Option<&Mutex<Claim>>,
    ) -> Result<(), StateError> {
        if let Some(mut claim) = space.map(lock) {
            claim.try_add(file.length()).map_err(|exceeded| failed(exceeded.advice()))?;
        }
        let name = self.new_name();
        let put = || {
            self.objects
                .put(&name, file.length(), &|| Box::new(CheckedReader::new(&**file, checksum)))
        };
        plimsoll_shares::aside(put).map_err(failed)?;
        lock(&self.stored).push(Stored { file: Arc::downgrade(file), name, is_named: false });
        Ok(())
    }

    /// Takes the files in use that `other` has, so that no checkpoint copies them again. `link` gives a file
    /// of `other` a name in this store, and says whether it could.
    pub fn adopt(&self, other: &Self, link: impl Fn(&str, &str) -> bool) {
        // A copy is verified as it is made.
        if other.is_in_doubt() {
            return;
        }
        let theirs = lock(&other.stored);
        let in_use = theirs.iter().filter(|stored| stored.file.strong_count() > 0);
        let linked = in_use.filter_map(|Stored { file, name: theirs, .. }| {
            let name = self.new_name();
            link(theirs, &name).then(|| Stored { file: file.clone(), name, is_named: false })
        });
        let linked: Vec<_> = linked.collect();
        lock(&self.stored).extend(linked);
    }

    /// Deletes the files that were stored ahead and never named.
    pub fn discard_unused(&self) {
        let unused: Vec<_> =
            lock(&self.stored).extract_if(.., |stored| stored.file.strong_count() == 0).collect();
        // What is left is deleted when the job next starts.
        unused
            .iter()
            .filter(|stored| !stored.is_named)
            .for_each(|stored| _ = self.objects.discard(&stored.name));
    }

    /// Reads only its root. With `on_failure`, the rest is then fetched and verified in the background.
    pub fn open(
        &self,
        FileName { name, bytes, checksum }: &FileName,
        folder: &Arc<LocalFolder>,
        on_failure: Option<Box<dyn FnOnce() + Send>>,
    ) -> Result<Arc<StateFile>, StateError> {
        let mut opened = lock(&self.opened);
        if let Some(file) = opened.get(name).and_then(Weak::upgrade) {
            return Ok(file);
        }
        let contents: Arc<dyn File> =
            Arc::new(StoredFile::open(&self.objects, (self.place_of(name), name, *bytes), folder)?);
        let file = Arc::new(StateFile::open(contents.clone(), *checksum)?);
        opened.insert(name.clone(), Arc::downgrade(&file));
        lock(&self.stored).push(Stored {
            file: Arc::downgrade(&contents),
            name: name.clone(),
            is_named: true,
        });
        if let Some(on_failure) = on_failure {
            self.verify_in_background(&contents, *checksum, on_failure)?;
        }
        Ok(file)
    }

    fn verify_in_background(
        &self,
        file: &Arc<dyn File>,
        checksum: u32,
        on_failure: Box<dyn FnOnce() + Send>,
    ) -> Result<(), StateError> {
        let (length, damaged, file) = (file.length(), file.damaged(), Arc::downgrade(file));
        let (turn, failure) = (self.verifying.clone(), self.failure.clone());
        let work = move || {
            let _turn = lock(&turn);
            let is_whole = verify(length, checksum, |part| {
                let (Some(file), mut bytes) =
                    (file.upgrade(), vec![0; (part.end - part.start) as usize])
                else {
                    return Ok(None);
                };
                file.read_at(part.start, &mut bytes).map(|()| Some(bytes))
            });
            // A file that has gone out of use meanwhile may have been deleted.
            if let Some(error) = is_whole
                .map_or_else(Some, |is_whole| (!is_whole).then_some(damaged))
                .filter(|_| file.strong_count() > 0)
            {
                failure.get_or_init(|| error);
                on_failure();
            }
        };
        let thread = std::thread::Builder::new().name("verify".into()).spawn(work);
        thread.map(drop).map_err(|error| failed(format!("cannot start a thread: {error}")))
    }

    /// For a file that fits in memory.
    pub fn read(
        &self,
        FileName { name, bytes, checksum }: &FileName,
    ) -> Result<Vec<u8>, StateError> {
        let read = self
            .objects
            .read_parts(name, std::slice::from_ref(&(0..*bytes)))
            .map_err(failed)?
            .concat();
        let damaged =
            || StateError::Damaged { file: self.place_of(name), remedy: "put back a copy of it" };
        (crc32fast::hash(&read) == *checksum).then_some(read).ok_or_else(damaged)
    }

    /// Whether the files that were restored are not yet known to be whole.
    pub fn is_in_doubt(&self) -> bool {
        Arc::strong_count(&self.verifying) > 1 || self.failure().is_some()
    }

    pub fn failure(&self) -> Option<&StateError> {
        self.failure.get()
    }
}
