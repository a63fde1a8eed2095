//! One worker's keys of one step, as a checkpoint has them. The serialized forms are part of its format.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use plimsoll_shares::Claim;
use plimsoll_state::{Fired, Run, Snapshot, StateError, StateFile, Totals};
use serde::{Deserialize, Serialize};

use crate::state::{CheckpointFiles, FileName};

/// A file of its own costs a wait for the disk, or a request. So sections and runs up to these sizes are stored
/// inside the checkpoint itself.
const SMALL_SECTION_BYTES: u64 = 128 << 10;
const SMALL_RUN_BYTES: u64 = 4 << 10;

#[derive(Serialize, Deserialize)]
struct SavedSection {
    runs: Vec<SavedRun>,
    totals: Totals,
    next_page: u64,
}

#[derive(Serialize, Deserialize)]
struct SavedRun {
    file: SavedFile,
    groups: Range<usize>,
    fired: Fired,
}

#[derive(Serialize, Deserialize)]
enum SavedFile {
    Inline(#[serde(with = "serde_bytes")] Vec<u8>),
    /// Its index among the section's files.
    Named(usize),
}

/// What the coordinator gets of a section, once the store has its files.
#[derive(Serialize, Deserialize)]
pub(crate) struct SectionPart {
    #[serde(with = "serde_bytes")]
    pub block: Vec<u8>,
    pub files: Vec<FileName>,
    pub keys: u64,
    pub versions: BTreeSet<u32>,
}

/// Whether [`save`] needs to write no file.
pub(super) fn is_small(snapshot: &Snapshot) -> bool {
    snapshot.runs.iter().map(|run| run.file.length()).sum::<u64>() <= SMALL_SECTION_BYTES
}

/// Copies the files that the store lacks. `space` is what a tenant's job has claimed there.
pub(super) fn save(
    snapshot: Snapshot,
    store: &CheckpointFiles,
    space: Option<&Mutex<Claim>>,
) -> Result<SectionPart, StateError> {
    let (is_small, mut files) = (is_small(&snapshot), Vec::new());
    let Snapshot { runs, totals, next_page } = snapshot;
    let runs = runs.into_iter().map(|Run { file, groups, fired }| {
        let (bytes, checksum) = (file.length(), file.checksum);
        let mut name = store.name_of(&file.contents);
        if name.is_none() && !is_small && bytes > SMALL_RUN_BYTES {
            store.store(&file.contents, checksum, space)?;
            name = store.name_of(&file.contents);
        }
        let file = match name {
            Some(name) => {
                files.push(FileName { name, bytes, checksum });
                SavedFile::Named(files.len() - 1)
            }
            None => SavedFile::Inline(file.read_whole()?),
        };
        Ok(SavedRun { file, groups, fired })
    });
    let (runs, keys, versions) =
        (runs.collect::<Result<_, StateError>>()?, totals.keys(), totals.versions());
    Ok(SectionPart {
        block: postcard::to_stdvec(&SavedSection { runs, totals, next_page })?,
        files,
        keys,
        versions,
    })
}

/// Opens only the files that have some of `wanted`, which are key groups.
pub(super) fn read(
    (block, files): (&[u8], &[FileName]),
    wanted: &Range<usize>,
    open: &dyn Fn(&FileName) -> Result<Arc<StateFile>, StateError>,
) -> Result<Snapshot, StateError> {
    let SavedSection { mut runs, totals, next_page } = postcard::from_bytes(block)?;
    runs.retain(|run| run.groups.start < wanted.end && wanted.start < run.groups.end);
    let runs = runs.into_iter().map(|SavedRun { file, groups, fired }| {
        let file = match file {
            SavedFile::Inline(bytes) => StateFile::in_memory(bytes)?.into(),
            SavedFile::Named(index) => open(files.get(index).ok_or(StateError::Unreadable)?)?,
        };
        Ok(Run { file, groups, fired })
    });
    Ok(Snapshot { runs: runs.collect::<Result<_, StateError>>()?, totals, next_page })
}
