//! A followed file's contents, and how to know them again under another name.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::rc::{Rc, Weak};

use serde::{Deserialize, Serialize};

use crate::Root;
use crate::input::bytes::{decompressed, is_compressed};
use crate::input::file::FileVersion;
use crate::root::Metadata;

const EDGE_BYTES: usize = 1024;

/// An open file, unpacked if it is packed.
pub(super) struct OpenFile {
    file: Rc<File>,
    pub decompressor: Option<Decompressor>,
}

/// A decompressor. It can outlast its view, so that closing a file does not mean unpacking it all again.
pub(super) struct Decompressor {
    decompressed: Box<dyn Read>,
    offset: u64,
    file: Rc<RefCell<Weak<File>>>,
}

/// A decompressor's input, from whichever view has the file open.
struct CompressedInput {
    file: Rc<RefCell<Weak<File>>>,
    offset: u64,
}

impl Read for CompressedInput {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let file = self.file.borrow().upgrade().ok_or(io::ErrorKind::NotConnected)?;
        let count = file.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}

/// The two ends of a file's first `length` bytes.
#[derive(Clone, Default)]
pub(super) struct HeadAndTail {
    pub length: u64,
    head: Vec<u8>,
    tail: Vec<u8>,
}

/// A [`HeadAndTail`] with CRC-32s in place of the bytes, small enough for a checkpoint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    pub length: u64,
    head: u32,
    tail: u32,
}

impl HeadAndTail {
    /// `bytes` were read at `offset`, which is not beyond `length`.
    pub fn extend(&mut self, offset: u64, bytes: &[u8]) {
        let new = bytes.get((self.length - offset) as usize..).unwrap_or_default();
        self.length += new.len() as u64;
        self.head.extend(new.iter().take(EDGE_BYTES - self.head.len()));
        self.tail.extend_from_slice(&new[new.len().saturating_sub(EDGE_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(EDGE_BYTES));
    }

    /// Whether their first bytes agree, as far as both have them.
    pub fn shares_start_with(&self, other: &Self) -> bool {
        let common = self.head.len().min(other.head.len());
        common > 0 && self.head[..common] == other.head[..common]
    }

    pub fn print(&self) -> Fingerprint {
        let [head, tail] = [&self.head, &self.tail].map(|edge| crc32fast::hash(edge));
        Fingerprint { length: self.length, head, tail }
    }
}

impl OpenFile {
    pub fn open(root: &Root, path: &Path) -> io::Result<Self> {
        Ok(Self { file: root.read(path)?.into(), decompressor: None })
    }

    pub fn stamp(&self) -> Option<FileVersion> {
        Metadata::from_file(&self.file).ok().as_ref().map(FileVersion::of)
    }

    pub fn can_stay_open(&self) -> bool {
        plimsoll_shares::can_spare(&*self.file)
    }

    pub fn is_compressed(&self) -> bool {
        self.decompressor.is_some() || is_compressed(&self.file)
    }

    pub fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if !self.is_compressed() {
            return self.file.read_at(buffer, offset);
        }
        let Decompressor { mut decompressed, offset: at, file } = match self.decompressor.take() {
            Some(decompressor) if decompressor.offset <= offset => decompressor,
            _ => {
                let file = Rc::new(RefCell::new(Rc::downgrade(&self.file)));
                let decompressed = decompressed(CompressedInput { file: file.clone(), offset: 0 })?;
                Decompressor { decompressed, offset: 0, file }
            }
        };
        file.replace(Rc::downgrade(&self.file));
        io::copy(&mut decompressed.by_ref().take(offset - at), &mut io::sink())?;
        let count = decompressed.read(buffer)?;
        // A decompressor that has met the end would not see the file grow.
        self.decompressor = (count > 0).then_some(Decompressor {
            decompressed,
            offset: offset + count as u64,
            file,
        });
        Ok(count)
    }

    /// Reads up to `most` bytes at `offset`.
    fn bytes_at(&mut self, offset: u64, most: usize) -> Vec<u8> {
        let (mut bytes, mut filled) = (vec![0; most], 0);
        while filled < most
            && let Ok(count @ 1..) = self.read_at(&mut bytes[filled..], offset + filled as u64)
        {
            filled += count;
        }
        bytes.truncate(filled);
        bytes
    }

    fn head_of(&mut self, print: Fingerprint) -> Option<Vec<u8>> {
        let length = print.length.min(EDGE_BYTES as u64) as usize;
        Some(self.bytes_at(0, length))
            .filter(|head| head.len() == length && crc32fast::hash(head) == print.head)
    }

    /// Whether it starts as the file did that `print` was taken of.
    pub fn starts_as(&mut self, print: Fingerprint) -> bool {
        self.head_of(print).is_some()
    }

    /// The bytes that `print` was taken of, if it has them.
    pub fn find(&mut self, print: Fingerprint) -> Option<HeadAndTail> {
        let head = self.head_of(print)?;
        let tail = self.bytes_at(print.length - head.len() as u64, head.len());
        Some(HeadAndTail { length: print.length, head, tail })
            .filter(|edges| edges.tail.len() == edges.head.len() && edges.print() == print)
    }

    /// Of all that it holds, or of an archive's start, so as not to unpack it all.
    pub fn edges(&mut self) -> HeadAndTail {
        let head = self.bytes_at(0, EDGE_BYTES);
        let length = match self.stamp() {
            Some(stamp) if !self.is_compressed() && head.len() == EDGE_BYTES => stamp.length,
            _ => 0,
        };
        let length = length.max(head.len() as u64);
        HeadAndTail { length, tail: self.bytes_at(length - head.len() as u64, head.len()), head }
    }
}
