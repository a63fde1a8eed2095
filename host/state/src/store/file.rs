//! A state file. `docs/reference/stored-formats.md` has its layout.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::disk::File;
use crate::error::Result;
use crate::store::block::Extent;
use crate::store::entry::Section;
use crate::store::fences::Fences;

/// A file ends with its root's length, and then with this.
pub(super) const MAGIC: &[u8; 8] = b"PLIMSTAT";
const TRAILER_BYTES: usize = size_of::<u32>() + MAGIC.len();

/// All that stays in memory of a file.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Root {
    pub groups: Range<usize>,
    /// How many entries its section of keys has.
    pub entries: u64,
    /// Each section's index blocks. An entry of one has the [`Extent`] of a block of that section.
    pub indexes: [Fences; 3],
    /// For the section of keys.
    pub filters: Fences,
}

/// Entries in order, which never change.
pub struct StateFile {
    pub contents: Arc<dyn File>,
    /// The CRC-32 of all of it.
    pub checksum: u32,
    pub(super) root: Root,
}

impl StateFile {
    /// Reads only its root.
    pub fn open(contents: Arc<dyn File>, checksum: u32) -> Result<Self> {
        let (file, mut trailer, mut bytes) = (&*contents, [0; TRAILER_BYTES], Vec::new());
        let end = file.length().checked_sub(TRAILER_BYTES as u64).ok_or_else(|| file.damaged())?;
        file.read_at(end, &mut trailer)?;
        let root = trailer.split_first_chunk().filter(|(_, magic)| magic == MAGIC).and_then(
            |(length, _)| {
                let length = u32::from_le_bytes(*length).into();
                Some(Extent { offset: end.checked_sub(length)?, length })
            },
        );
        root.ok_or_else(|| file.damaged())?.read(file, &mut bytes)?;
        Ok(Self { root: postcard::from_bytes(&bytes)?, contents, checksum })
    }

    pub fn in_memory(bytes: Vec<u8>) -> Result<Self> {
        let checksum = crc32fast::hash(&bytes);
        Self::open(Arc::new(bytes), checksum)
    }

    pub fn length(&self) -> u64 {
        self.contents.length()
    }

    pub fn read_whole(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.length() as usize];
        self.contents.read_at(0, &mut bytes)?;
        if crc32fast::hash(&bytes) == self.checksum {
            Ok(bytes)
        } else {
            Err(self.contents.damaged())
        }
    }

    pub(super) fn index(&self, section: Section) -> &Fences {
        &self.root.indexes[section.index()]
    }

    pub(super) fn is_in_memory(&self) -> bool {
        (&*self.contents as &dyn std::any::Any).is::<Vec<u8>>()
    }

    pub(super) fn memory(&self) -> usize {
        let fences = self.root.indexes.iter().chain([&self.root.filters]).map(Fences::memory);
        fences.sum::<usize>() + if self.is_in_memory() { self.length() as usize } else { 0 }
    }
}
