//! A regular file's bytes.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use plimsoll_formats::Bookmark;
use serde::{Deserialize, Serialize};

use crate::Root;
use crate::input::ReadOptions;
use crate::input::bytes::{Filled, explain, is_packed, unpacked};
use crate::root::{Metadata, MetadataExt};

/// A merge looks at the start of every file, and may then leave most of them for a long time. Up to
/// this much is unpacked again later, so that each of those need not hold a decompressor.
const FIRST_LOOK_BYTES: u64 = 4096;

/// While this stays the same, nobody has written to the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub inode: u64,
    pub length: u64,
    /// The inode's change time, which no program can set.
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let changed = (metadata.ctime(), metadata.ctime_nsec());
        Self { inode: metadata.ino(), length: metadata.len(), changed }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FilePosition {
    pub(super) bookmark: Bookmark,
    pub(super) is_read: bool,
    /// The CRC-32 of the first `seen` bytes, unpacked. They reach at least to the bookmark.
    checksum: u32,
    seen: u64,
    /// From before it was first read.
    stamp: Option<Stamp>,
}

impl FilePosition {
    pub fn lines(&self) -> u64 {
        self.bookmark.lines
    }

    /// Whether the file still starts with what was read. The error follows the file's name.
    pub fn check(&self, root: &Root, path: &Path) -> Result<(), String> {
        let unreadable = |error: io::Error| format!("cannot be read again: {error}");
        let metadata = root.metadata(path).map_err(unreadable)?;
        if self.stamp == Some(Stamp::of(&metadata)) {
            return Ok(());
        }
        if !metadata.is_file() {
            return Err("is no longer a regular file".into());
        }
        let mut start = root.read(path).and_then(unpacked).map_err(unreadable)?.take(self.seen);
        let (mut checksum, mut block) = (crc32fast::Hasher::new(), vec![0; 256 << 10]);
        while let count @ 1.. = start.read(&mut block).map_err(unreadable)? {
            checksum.update(&block[..count]);
        }
        match start.limit() {
            0 if checksum.finalize() == self.checksum => Ok(()),
            0 => Err(format!(
                "was replaced or edited: its first {} bytes are not those that were read",
                self.seen
            )),
            missing => Err(format!(
                "has shrunk to {} bytes, of which {} had been read",
                self.seen - missing,
                self.seen
            )),
        }
    }
}

pub(super) struct FileBytes {
    path: PathBuf,
    options: ReadOptions,
    stamp: Option<Stamp>,
    stream: Option<Box<dyn Read>>,
    delivered: u64,
    checksum: crc32fast::Hasher,
    seen: u64,
}

/// A place in a file, which need not stay open.
struct Cursor {
    path: PathBuf,
    options: ReadOptions,
    inode: Option<u64>,
    file: Option<File>,
    offset: u64,
}

impl FileBytes {
    pub fn new(path: PathBuf, options: ReadOptions) -> Self {
        let stamp = options.root.metadata(&path).ok().as_ref().map(Stamp::of);
        let checksum = crc32fast::Hasher::new();
        Self { path, options, stamp, stream: None, delivered: 0, checksum, seen: 0 }
    }

    pub fn resume(path: PathBuf, options: ReadOptions, position: &FilePosition) -> Self {
        Self {
            delivered: position.bookmark.offset,
            checksum: crc32fast::Hasher::new_with_initial(position.checksum),
            seen: position.seen,
            ..Self::new(path, options)
        }
    }

    pub fn position(&self, bookmark: Bookmark, is_read: bool) -> FilePosition {
        let checksum = self.checksum.clone().finalize();
        FilePosition { bookmark, is_read, checksum, seen: self.seen, stamp: self.stamp }
    }

    fn open(&self) -> io::Result<Box<dyn Read>> {
        let (path, options) = (self.path.clone(), self.options.clone());
        let inode = self.stamp.map(|stamp| stamp.inode);
        let mut cursor = Cursor { path, options, inode, file: None, offset: 0 };
        if !is_packed(&cursor.open()?) {
            cursor.offset = self.delivered;
            self.options.bytes_read.fetch_add(self.delivered, Ordering::Relaxed);
            return Ok(Box::new(cursor));
        }
        let mut stream = unpacked(cursor)?;
        io::copy(&mut stream.by_ref().take(self.delivered), &mut io::sink())?;
        Ok(stream)
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut stream = self.stream.take().map_or_else(|| self.open(), Ok)?;
        let count = stream.read(buffer)?;
        if self.options.is_resumable {
            let seen_before = self.seen.saturating_sub(self.delivered).min(count as u64);
            self.checksum.update(&buffer[seen_before as usize..count]);
        }
        self.delivered += count as u64;
        self.seen = self.seen.max(self.delivered);
        let is_kept = count > 0 && (self.options.keep_open || self.delivered > FIRST_LOOK_BYTES);
        self.stream = is_kept.then_some(stream);
        Ok(count)
    }

    /// Appends about `wanted` bytes.
    pub fn fill(&mut self, buffer: &mut Vec<u8>, wanted: usize) -> Result<Filled, String> {
        let start = buffer.len();
        buffer.resize(start + wanted, 0);
        let read = self.read(&mut buffer[start..]);
        buffer.truncate(start + *read.as_ref().unwrap_or(&0));
        match read {
            Ok(0) => Ok(Filled::End),
            Err(error) if error.kind() != io::ErrorKind::Interrupted => Err(explain(&error)),
            _ => Ok(Filled::More),
        }
    }
}

impl Cursor {
    fn open(&self) -> io::Result<File> {
        let file = self.options.root.read(&self.path)?;
        if self.inode != Some(Metadata::from_file(&file)?.ino()) {
            return Err(io::Error::other("another file took its place while the job was running"));
        }
        Ok(file)
    }
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let file = self.file.take().map_or_else(|| self.open(), Ok)?;
        let count = file.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        self.options.bytes_read.fetch_add(count as u64, Ordering::Relaxed);
        self.file = self.options.keep_open.then_some(file);
        Ok(count)
    }
}
