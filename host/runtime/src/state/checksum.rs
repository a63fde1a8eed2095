//! Reads a whole state file, and holds it to its checksum.

use std::io::{self, Read};
use std::ops::Range;

use plimsoll_state::{File, StateError};

pub(super) const READ_AT_ONCE: usize = 4 << 20;

/// The read that would give the last bytes fails if the file is damaged, so a damaged one is never copied whole.
pub(super) struct CheckedReader<'a> {
    file: &'a dyn File,
    checksum: u32,
    offset: u64,
    hasher: crc32fast::Hasher,
}

impl<'a> CheckedReader<'a> {
    pub fn new(file: &'a dyn File, checksum: u32) -> Self {
        Self { file, checksum, offset: 0, hasher: crc32fast::Hasher::new() }
    }
}

impl Read for CheckedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = (self.file.length() - self.offset).min(buffer.len() as u64) as usize;
        self.file.read_at(self.offset, &mut buffer[..count]).map_err(io::Error::other)?;
        self.hasher.update(&buffer[..count]);
        self.offset += count as u64;
        if self.offset == self.file.length() && self.hasher.clone().finalize() != self.checksum {
            return Err(io::Error::other(self.file.damaged()));
        }
        Ok(count)
    }
}

/// Whether the bytes have this checksum. `read` gives each part in turn, or `None` if it is no longer wanted.
pub(crate) fn verify<E: From<StateError>>(
    length: u64,
    checksum: u32,
    mut read: impl FnMut(Range<u64>) -> Result<Option<Vec<u8>>, E>,
) -> Result<bool, E> {
    let mut hasher = crc32fast::Hasher::new();
    for start in (0..length).step_by(READ_AT_ONCE) {
        let Some(bytes) = read(start..length.min(start + READ_AT_ONCE as u64))? else {
            return Ok(true);
        };
        hasher.update(&bytes);
    }
    Ok(hasher.finalize() == checksum)
}
