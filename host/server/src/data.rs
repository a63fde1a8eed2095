//! The data folder. `docs/reference/stored-formats.md` has its format. Whatever changes that, raise [`FORMAT`], keep reading
//! the old one, and add a fixture.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail};
use plimsoll_connectors::Root;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Name;

const FORMAT: u32 = 1;

pub const ADMIN_TOKEN: &str = "admin.token";

/// Where the host listens, while it runs.
pub const URL_FILE: &str = "url";

const LOCK_FILE: &str = "lock";

/// A host that has just been killed takes a moment to let go.
const LOCK_WAIT: Duration = Duration::from_secs(2);

pub(crate) struct DataFolder {
    pub path: PathBuf,
    _lock: File,
}

impl DataFolder {
    /// No other host can hold it until this is dropped.
    pub fn hold(path: &Path) -> anyhow::Result<Self> {
        let shown = path.display();
        let unusable = |error: io::Error| {
            anyhow!("cannot use {shown} as the data folder: {error}\n  choose another with --data")
        };
        create_folder(path).map_err(unusable)?;
        let path = path.canonicalize().map_err(unusable)?;
        let lock = File::options()
            .create(true)
            .append(true)
            .open(path.join(LOCK_FILE))
            .map_err(unusable)?;
        let started = Instant::now();
        while let Err(error) = lock.try_lock() {
            match error {
                TryLockError::Error(error) => return Err(unusable(error)),
                _ if started.elapsed() > LOCK_WAIT => {
                    bail!(
                        "another host is using {shown}\n  stop it, or choose another folder with --data"
                    );
                }
                TryLockError::WouldBlock => std::thread::sleep(Duration::from_millis(10)),
            }
        }
        match read_json::<u32>(&path.join("format"))? {
            None => write_json(&path.join("format"), &FORMAT).map_err(unusable)?,
            Some(..=FORMAT) => {}
            Some(newer) => {
                bail!(
                    "{shown} has format version {newer}, and this Plimsoll reads up to {FORMAT}\n  use the newer Plimsoll that wrote it"
                );
            }
        }
        let this = Self { path, _lock: lock };
        create_folder(&this.tenants()).map_err(unusable)?;
        plimsoll_runtime::delete_state_files(this.state());
        let _ = fs::remove_dir_all(this.scratch());
        create_folder(&this.scratch()).map_err(unusable)?;
        Ok(this)
    }

    pub fn tenants(&self) -> PathBuf {
        self.path.join("tenants")
    }

    pub fn compiled(&self) -> PathBuf {
        self.path.join("compiled")
    }

    /// A folder for temporary files, which is emptied at each start.
    pub fn scratch(&self) -> PathBuf {
        self.tenants().join(".scratch")
    }

    /// For the state that does not fit in memory.
    pub fn state(&self) -> PathBuf {
        self.path.join("state")
    }

    /// Deletes a folder so that a crash leaves all of it or none.
    pub fn discard(&self, folder: &Path) -> io::Result<()> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let doomed = self.scratch().join(COUNT.fetch_add(1, Ordering::Relaxed).to_string());
        fs::rename(folder, &doomed)?;
        Root::Anywhere.sync_folder_of(folder)?;
        fs::remove_dir_all(doomed)
    }
}

/// Whether a host is running with this data folder.
pub fn is_held(folder: &Path) -> bool {
    File::open(folder.join(LOCK_FILE))
        .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Creates a folder that only its owner can enter, and syncs it so that it survives a crash.
pub(crate) fn create_folder(path: &Path) -> io::Result<()> {
    if path.as_os_str().is_empty() || path.is_dir() {
        return Ok(());
    }
    path.parent().map_or(Ok(()), create_folder)?;
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    Root::Anywhere.sync_folder_of(path)
}

/// After a crash, the file has the old bytes or the new. Only its owner can read it.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let unfinished = path.with_extension("unfinished");
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(&unfinished)?;
    file.write_all(bytes).and_then(|()| file.sync_data())?;
    fs::rename(unfinished, path)?;
    Root::Anywhere.sync_folder_of(path)
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    write(path, (serde_json::to_string_pretty(value)? + "\n").as_bytes())
}

/// `None` if there is no such file.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> anyhow::Result<Option<T>> {
    let unreadable = |error: &dyn std::fmt::Display| {
        anyhow!("cannot read {}: {error}\n  put back a copy of it", path.display())
    };
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(unreadable(&error)),
        Ok(bytes) => serde_json::from_slice(&bytes).map(Some).map_err(|error| unreadable(&error)),
    }
}

/// The folders in `folder` that have a job's or a tenant's name.
pub(crate) fn names_in(folder: &Path) -> anyhow::Result<Vec<Name>> {
    let entries = match folder.read_dir() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.and_then(Iterator::collect::<io::Result<Vec<_>>>),
    };
    let entries = entries.with_context(|| format!("cannot list {}", folder.display()))?;
    let folders = entries.into_iter().filter(|entry| entry.path().is_dir());
    Ok(folders.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect())
}
