//! A state file that a run has restored. It is read where it is, or fetched in chunks as they are needed.

use std::fs;
use std::io::ErrorKind;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use plimsoll_connectors::store::Objects;
use plimsoll_shares::Claim;
use plimsoll_state::{File, StateError};

use crate::state::local::{LocalFolder, read_ahead};

/// A request for this much takes about as long as one for a single block.
const CHUNK_BYTES: u64 = 128 << 10;

/// In chunks.
const MOST_IN_REQUEST: u64 = 8;
const REQUESTS_AT_ONCE: usize = 32;

pub(super) struct StoredFile {
    /// For messages.
    place: String,
    length: u64,
    file: fs::File,
    _descriptor: Claim,
    /// `None` if `file` is the stored one.
    remote: Option<Remote>,
}

struct Remote {
    objects: Arc<dyn Objects>,
    name: String,
    folder: Arc<LocalFolder>,
    is_fetched: Vec<AtomicBool>,
}

pub(super) fn failed(error: impl ToString) -> StateError {
    StateError::Disk(error.to_string())
}

impl StoredFile {
    pub fn open(
        objects: &Arc<dyn Objects>,
        (place, name, length): (String, &str, u64),
        folder: &Arc<LocalFolder>,
    ) -> Result<Self, StateError> {
        let _descriptor = folder.claim_descriptor()?;
        if let Some(file) = objects.open(name).map_err(failed)? {
            return Ok(Self { place, length, file, _descriptor, remote: None });
        }
        let is_fetched = (0..length.div_ceil(CHUNK_BYTES)).map(|_| false.into()).collect();
        let remote = Remote {
            objects: objects.clone(),
            name: name.into(),
            folder: folder.clone(),
            is_fetched,
        };
        Ok(Self {
            place,
            length,
            file: folder.create_unnamed()?,
            _descriptor,
            remote: Some(remote),
        })
    }

    /// `parts` are in order. Two threads may fetch the same chunk, which does no harm.
    fn fetch(
        &self,
        Remote { objects, name, folder, is_fetched }: &Remote,
        parts: &[Range<u64>],
    ) -> Result<(), StateError> {
        let mut missing: Vec<Range<u64>> = Vec::new();
        let chunks = parts.iter().flat_map(|part| {
            part.start / CHUNK_BYTES..part.end.min(self.length).div_ceil(CHUNK_BYTES)
        });
        for chunk in chunks.filter(|&chunk| !is_fetched[chunk as usize].load(Ordering::Acquire)) {
            match missing.last_mut() {
                Some(last) if last.contains(&chunk) => {}
                Some(last) if last.end == chunk && chunk - last.start < MOST_IN_REQUEST => {
                    last.end += 1
                }
                _ => missing.push(chunk..chunk + 1),
            }
        }
        for requests in missing.chunks(REQUESTS_AT_ONCE) {
            let in_bytes = |chunks: &Range<u64>| {
                chunks.start * CHUNK_BYTES..self.length.min(chunks.end * CHUNK_BYTES)
            };
            let parts: Vec<_> = requests.iter().map(in_bytes).collect();
            let fetched =
                plimsoll_shares::aside(|| objects.read_parts(name, &parts)).map_err(failed)?;
            for (chunks, bytes) in requests.iter().zip(fetched) {
                self.file
                    .write_all_at(&bytes, chunks.start * CHUNK_BYTES)
                    .map_err(|error| folder.cannot_write(&error))?;
                chunks
                    .clone()
                    .for_each(|chunk| is_fetched[chunk as usize].store(true, Ordering::Release));
            }
        }
        Ok(())
    }
}

impl File for StoredFile {
    fn length(&self) -> u64 {
        self.length
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<(), StateError> {
        let part = offset..offset + bytes.len() as u64;
        self.remote
            .iter()
            .try_for_each(|remote| self.fetch(remote, std::slice::from_ref(&part)))?;
        self.file.read_exact_at(bytes, offset).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => self.damaged(),
            _ => failed(format!("cannot read {}: {error}", self.place)),
        })
    }

    fn read_ahead(&self, parts: &[Range<u64>]) {
        // A failure comes again with the read itself.
        self.remote.iter().for_each(|remote| _ = self.fetch(remote, parts));
        read_ahead(&self.file, parts);
    }

    fn damaged(&self) -> StateError {
        StateError::Damaged {
            file: self.place.clone(),
            remedy: "put back a copy of it, or delete it to resume from an earlier checkpoint or with --drop-state",
        }
    }
}
