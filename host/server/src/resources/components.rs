//! The components that one tenant has uploaded, by their SHA-256.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use plimsoll_runtime::sha256;
use plimsoll_shares::{Claim, Quota, lock};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::data;
use crate::error::{Error, Result};

/// How long an uploaded component that no version names is kept, for the deploy that is to follow.
const GRACE: Duration = Duration::from_secs(600);

/// The least that a file takes on disk.
const BLOCK_BYTES: u64 = 4096;

/// A SHA-256, in lower-case hexadecimal.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(pattern = "^[0-9a-f]{64}$")]
pub(crate) struct Digest(String);

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_one = text.len() == 64
            && text.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        is_one.then_some(Self(text)).ok_or("a SHA-256 is 64 lower-case hexadecimal digits")
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.0
    }
}

pub(crate) struct Components {
    folder: PathBuf,
    disk: Quota,
    stored: Mutex<BTreeMap<Digest, Stored>>,
    writing: Mutex<()>,
}

struct Stored {
    bytes: u64,
    asked_for_at: Instant,
    _claim: Claim,
}

impl Components {
    pub fn open(folder: PathBuf, disk: &Quota) -> Self {
        let stored = folder.read_dir().into_iter().flatten().flatten().filter_map(|entry| {
            let digest =
                entry.file_name().to_str()?.strip_suffix(".wasm")?.to_owned().try_into().ok()?;
            let (bytes, mut claim) = (entry.metadata().ok()?.len(), disk.claim());
            claim.set(bytes.max(BLOCK_BYTES));
            Some((digest, Stored { bytes, asked_for_at: Instant::now(), _claim: claim }))
        });
        Self {
            stored: Mutex::new(stored.collect()),
            folder,
            disk: disk.clone(),
            writing: Mutex::default(),
        }
    }

    pub fn path(&self, digest: &Digest) -> PathBuf {
        self.folder.join(format!("{}.wasm", digest.0))
    }

    /// The component's size, if it is stored. Asking keeps it for a while, whether or not a job uses it.
    pub fn size(&self, digest: &Digest) -> Option<u64> {
        let mut stored = lock(&self.stored);
        let stored = stored.get_mut(digest)?;
        stored.asked_for_at = Instant::now();
        Some(stored.bytes)
    }

    /// The digest of the stored component at `path`, if there is one.
    pub fn digest_at(&self, path: &Path) -> Option<Digest> {
        let digest = path.file_stem()?.to_str()?.to_owned().try_into().ok()?;
        self.size(&digest).map(|_| digest).filter(|digest| self.path(digest) == path)
    }

    pub fn add(&self, digest: &Digest, wasm: &[u8]) -> Result<()> {
        if sha256(wasm) != digest.0 {
            return Err(Error::refused(
                "the body does not have the SHA-256 that the path names",
                "send it again",
            ));
        }
        let _writing = lock(&self.writing);
        if self.size(digest).is_none() {
            let (bytes, mut claim) = (wasm.len() as u64, self.disk.claim());
            claim.try_set(bytes.max(BLOCK_BYTES))?;
            data::create_folder(&self.folder)
                .and_then(|()| data::write(&self.path(digest), wasm))
                .map_err(Error::disk)?;
            lock(&self.stored).insert(
                digest.clone(),
                Stored { bytes, asked_for_at: Instant::now(), _claim: claim },
            );
        }
        Ok(())
    }

    /// Deletes all others at once.
    pub fn keep_only(&self, kept: &BTreeSet<Digest>) {
        let _writing = lock(&self.writing);
        lock(&self.stored).retain(|digest, _| {
            kept.contains(digest) || std::fs::remove_file(self.path(digest)).is_err()
        });
    }

    /// Deletes those that are not in use, and have not been asked for lately.
    pub fn sweep(&self, in_use: impl FnOnce() -> BTreeSet<Digest>) {
        let (_writing, in_use) = (lock(&self.writing), in_use());
        lock(&self.stored).retain(|digest, stored| {
            in_use.contains(digest)
                || stored.asked_for_at.elapsed() < GRACE
                || std::fs::remove_file(self.path(digest)).is_err()
        });
    }
}
