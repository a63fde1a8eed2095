//! A folder on this machine.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::Root;
use crate::store::{Contents, LOCK, Objects, Store, StoreError};

/// An object has this name until it is whole.
const UNFINISHED: &str = "unfinished";

/// A process that has just been killed takes a moment to let go.
const LOCK_WAIT: Duration = Duration::from_secs(1);

/// Checkpoints hold the job's records, so only their owner may read them.
const FOLDER_MODE: u32 = 0o700;
const FILE_MODE: u32 = 0o600;

const COPIED_AT_ONCE: u64 = 1 << 20;

pub(super) struct Folder {
    path: PathBuf,
    _lock: Option<File>,
}

fn open_privately(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    let file = options.mode(FILE_MODE).open(path)?;
    // The umask may have taken more away. Some file systems have no modes.
    let _ = file.set_permissions(Permissions::from_mode(FILE_MODE));
    Ok(file)
}

/// Makes the folder, or closes an older one to others. A folder that has files of the user's, such
/// as `.`, keeps its own mode.
fn make_private(path: &Path) -> io::Result<()> {
    if !path.is_dir() {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        DirBuilder::new().recursive(true).mode(FOLDER_MODE).create(path)?;
    }
    let mut is_shared = false;
    for entry in path.read_dir()? {
        let (entry, digits) = (entry?, |each: char| each.is_ascii_digit());
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_own = [LOCK, UNFINISHED, "published", "started-from"].contains(&&*name)
            || name.trim_end_matches(digits) == "checkpoint-"
            || name.starts_with("state-") && name.ends_with(digits);
        if is_own && entry.file_type()?.is_file() {
            let _ = fs::set_permissions(entry.path(), Permissions::from_mode(FILE_MODE));
        }
        is_shared |= !is_own;
    }
    if !is_shared {
        let _ = fs::set_permissions(path, Permissions::from_mode(FOLDER_MODE));
    }
    Ok(())
}

impl Folder {
    pub fn at(path: &Path) -> Self {
        Self { path: path.into(), _lock: None }
    }

    pub fn hold(path: &Path) -> Result<Self, StoreError> {
        let place = || path.display().to_string();
        let unusable = |cause| StoreError::UnusableFolder { place: place(), cause };
        make_private(path).and_then(|()| Root::Anywhere.sync_folder_of(path)).map_err(unusable)?;
        let lock = open_privately(File::options().create(true).append(true), &path.join(LOCK));
        let (lock, started) = (lock.map_err(unusable)?, Instant::now());
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Self { path: path.into(), _lock: Some(lock) }),
                Err(TryLockError::Error(error)) => return Err(unusable(error)),
                Err(_) if started.elapsed() > LOCK_WAIT => {
                    return Err(StoreError::Held { place: place() });
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
            }
        }
    }

    fn failed(&self, verb: &'static str, name: &str, error: io::Error) -> StoreError {
        let place = self.path.join(name).display().to_string();
        StoreError::Request { verb, place, cause: error.into() }
    }
}

impl Store for Folder {
    fn list(&self) -> Result<Vec<String>, StoreError> {
        let name =
            |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into());
        let names = self.path.read_dir().and_then(|entries| entries.map(name).collect());
        names.map_err(|error| self.failed("list", "", error))
    }

    fn read(&self, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        match fs::read(self.path.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(|error| self.failed("read", name, error)),
        }
    }

    fn write(&self, name: &str, pieces: Vec<Vec<u8>>) -> Result<(), StoreError> {
        let (unfinished, path) = (self.path.join(UNFINISHED), self.path.join(name));
        let file =
            open_privately(File::options().create(true).write(true).truncate(true), &unfinished);
        let written = file.and_then(|mut file| {
            pieces.into_iter().try_for_each(|piece| file.write_all(&piece))?;
            file.sync_data()?;
            fs::rename(&unfinished, &path)?;
            Root::Anywhere.sync_folder_of(&path)
        });
        written.map_err(|error| {
            let _ = fs::remove_file(unfinished);
            self.failed("write", name, error)
        })
    }

    fn delete(&self, name: &str) -> Result<(), StoreError> {
        match fs::remove_file(self.path.join(name)) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(self.failed("delete", name, error))
            }
            _ => Ok(()),
        }
    }

    fn objects(&self) -> Arc<dyn Objects> {
        Arc::new(Self::at(&self.path))
    }
}

impl Objects for Folder {
    fn put(&self, name: &str, length: u64, contents: Contents) -> Result<(), StoreError> {
        let (path, failed) = (self.path.join(name), |error| self.failed("write", name, error));
        let mut file =
            open_privately(File::options().create_new(true).write(true), &path).map_err(failed)?;
        let (mut reader, mut buffer) = (contents(), vec![0; COPIED_AT_ONCE.min(length) as usize]);
        let written = (0..length).step_by(COPIED_AT_ONCE as usize).try_for_each(|offset| {
            let part = &mut buffer[..COPIED_AT_ONCE.min(length - offset) as usize];
            reader.read_exact(part).map_err(StoreError::Source)?;
            file.write_all(part).map_err(failed)
        });
        let synced =
            || file.sync_data().and_then(|()| Root::Anywhere.sync_folder_of(&path)).map_err(failed);
        written.and_then(|()| synced()).inspect_err(|_| _ = fs::remove_file(&path))
    }

    fn length(&self, name: &str) -> Result<Option<u64>, StoreError> {
        match self.path.join(name).metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            found => found
                .map(|found| Some(found.len()))
                .map_err(|error| self.failed("read", name, error)),
        }
    }

    fn read_parts(&self, name: &str, parts: &[Range<u64>]) -> Result<Vec<Vec<u8>>, StoreError> {
        let read = |file: &File, part: &Range<u64>| {
            let mut bytes = vec![0; (part.end - part.start) as usize];
            file.read_exact_at(&mut bytes, part.start).map(|()| bytes)
        };
        let parts = File::open(self.path.join(name))
            .and_then(|file| parts.iter().map(|part| read(&file, part)).collect());
        parts.map_err(|error| self.failed("read", name, error))
    }

    fn open(&self, name: &str) -> Result<Option<File>, StoreError> {
        File::open(self.path.join(name)).map(Some).map_err(|error| self.failed("read", name, error))
    }

    fn discard(&self, name: &str) -> Result<(), StoreError> {
        self.delete(name)
    }
}
