//! Savepoints on their way from a client to a deploy. They are in the scratch folder, so none outlasts the host.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use plimsoll_plan::Size;
use plimsoll_runtime::Savepoint;
use plimsoll_shares::{Claim, Quota, lock};
use tempfile::TempDir;

use crate::Name;
use crate::data::DataFolder;
use crate::error::{Error, Result};

/// An upload that gets nothing for this long is deleted.
pub(crate) const UPLOAD_PATIENCE: Duration = Duration::from_secs(600);

/// The least that a file takes on disk.
pub(super) const BLOCK_BYTES: u64 = 4096;

/// A checkpoint's own file is read into memory whole. Keys are in the state files, which may have any size.
const MAX_CHECKPOINT: Size = Size(256 << 20);

const MOST_UPLOADS: usize = 16;

pub(crate) struct Uploads {
    disk: Quota,
    all: Mutex<BTreeMap<Name, Upload>>,
}

pub(crate) struct Upload {
    pub folder: TempDir,
    pub claim: Claim,
    used_at: Instant,
}

impl Upload {
    /// About what it takes to start from it, as its checkpoint is read, copied and stored.
    pub fn memory_needed(&self) -> u64 {
        let entries = self.folder.path().read_dir().into_iter().flatten().flatten();
        let checkpoints = entries
            .filter(|entry| entry.file_name().to_str().is_some_and(Savepoint::is_checkpoint_name));
        3 * checkpoints.filter_map(|entry| Some(entry.metadata().ok()?.len())).max().unwrap_or(0)
    }
}

impl Uploads {
    pub(super) fn new(disk: &Quota) -> Self {
        Self { disk: disk.clone(), all: Mutex::default() }
    }

    /// Adds `bytes` to a file that has `offset` bytes. Returns whether the upload is new. Any refusal deletes it.
    pub fn append(
        &self,
        id: &Name,
        file: &str,
        offset: u64,
        bytes: &[u8],
        data: &DataFolder,
    ) -> Result<bool> {
        let mut all = lock(&self.all);
        let (known, length) = (all.remove(id), offset.saturating_add(bytes.len() as u64));
        if !Savepoint::is_file_name(file) {
            return Err(Error::malformed("a savepoint has no file of that name"));
        }
        if Savepoint::is_checkpoint_name(file) && length > MAX_CHECKPOINT.0 as u64 {
            let cause =
                format!("the savepoint's checkpoint is larger than the limit of {MAX_CHECKPOINT}");
            return Err(Error::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                cause,
                "take a savepoint while the job's sinks keep up",
            ));
        }
        if all.len() >= MOST_UPLOADS {
            return Err(Error::busy(format!("the tenant has {MOST_UPLOADS} uploads under way")));
        }
        let is_new = known.is_none();
        let (folder, mut claim) = match known {
            Some(Upload { folder, claim, .. }) => (folder, claim),
            None => (TempDir::new_in(data.scratch()).map_err(Error::disk)?, self.disk.claim()),
        };
        let path = folder.path().join(file);
        let had = path.metadata().ok().map(|metadata| metadata.len());
        if had.unwrap_or(0) != offset {
            let cause = format!("the file has {} bytes, and not {offset}", had.unwrap_or(0));
            return Err(Error::conflict(cause, "upload the savepoint again from its start"));
        }
        claim.try_add(bytes.len() as u64 + had.map_or(BLOCK_BYTES, |_| 0))?;
        let file = File::options().append(true).create(true).mode(0o600).open(path);
        file.and_then(|mut file| file.write_all(bytes).and_then(|()| file.sync_data()))
            .map_err(Error::disk)?;
        all.insert(id.clone(), Upload { folder, claim, used_at: Instant::now() });
        Ok(is_new)
    }

    /// Nothing can be added to it afterwards.
    pub fn take(&self, id: &Name) -> Result<Upload> {
        lock(&self.all).remove(id).ok_or_else(|| {
            Error::missing(format!("there is no upload `{id}`"), "upload the savepoint again")
        })
    }

    /// Deletes it if its client has gone. Returns whether it is still there.
    pub fn keep_if_in_use(&self, id: &Name) -> bool {
        let mut all = lock(&self.all);
        all.retain(|own, upload| own != id || upload.used_at.elapsed() < UPLOAD_PATIENCE);
        all.contains_key(id)
    }
}
