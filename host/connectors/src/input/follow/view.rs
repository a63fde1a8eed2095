//! A followed file's contents, and how to know them again under another name.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::rc::{Rc, Weak};

use serde::{Deserialize, Serialize};

use crate::Root;
use crate::input::bytes::{is_packed, unpacked};
use crate::input::file::Stamp;
use crate::root::Metadata;

const EDGE_BYTES: usize = 1024;

/// An open file, unpacked if it is packed.
pub(super) struct View {
    file: Rc<File>,
    pub unpacking: Option<Unpacking>,
}

/// A decompressor. It can outlast its view, so that closing a file does not mean unpacking it all again.
pub(super) struct Unpacking {
    unpacked: Box<dyn Read>,
    offset: u64,
    file: Rc<RefCell<Weak<File>>>,
}

/// A decompressor's input, from whichever view has the file open.
struct Packed {
    file: Rc<RefCell<Weak<File>>>,
    offset: u64,
}

impl Read for Packed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let file = self.file.borrow().upgrade().ok_or(io::ErrorKind::NotConnected)?;
        let count = file.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}

/// The two ends of a file's first `length` bytes.
#[derive(Clone, Default)]
pub(super) struct Edges {
    pub length: u64,
    head: Vec<u8>,
    tail: Vec<u8>,
}

/// The same, with CRC-32s in place of the bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Print {
    pub length: u64,
    head: u32,
    tail: u32,
}

impl Edges {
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

    pub fn print(&self) -> Print {
        let [head, tail] = [&self.head, &self.tail].map(|edge| crc32fast::hash(edge));
        Print { length: self.length, head, tail }
    }
}

impl View {
    pub fn open(root: &Root, path: &Path) -> io::Result<Self> {
        Ok(Self { file: root.read(path)?.into(), unpacking: None })
    }

    pub fn stamp(&self) -> Option<Stamp> {
        Metadata::from_file(&self.file).ok().as_ref().map(Stamp::of)
    }

    pub fn can_stay_open(&self) -> bool {
        plimsoll_shares::can_spare(&*self.file)
    }

    pub fn is_packed(&self) -> bool {
        self.unpacking.is_some() || is_packed(&self.file)
    }

    pub fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if !self.is_packed() {
            return self.file.read_at(buffer, offset);
        }
        let Unpacking { mut unpacked, offset: at, file } = match self.unpacking.take() {
            Some(unpacking) if unpacking.offset <= offset => unpacking,
            _ => {
                let file = Rc::new(RefCell::new(Rc::downgrade(&self.file)));
                let unpacked = unpacked(Packed { file: file.clone(), offset: 0 })?;
                Unpacking { unpacked, offset: 0, file }
            }
        };
        file.replace(Rc::downgrade(&self.file));
        io::copy(&mut unpacked.by_ref().take(offset - at), &mut io::sink())?;
        let count = unpacked.read(buffer)?;
        // A decompressor that has met the end would not see the file grow.
        self.unpacking =
            (count > 0).then_some(Unpacking { unpacked, offset: offset + count as u64, file });
        Ok(count)
    }

    /// As many as there are of `most` bytes.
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

    fn head_of(&mut self, print: Print) -> Option<Vec<u8>> {
        let length = print.length.min(EDGE_BYTES as u64) as usize;
        Some(self.bytes_at(0, length))
            .filter(|head| head.len() == length && crc32fast::hash(head) == print.head)
    }

    /// Whether it starts as the file did that `print` was taken of.
    pub fn starts_as(&mut self, print: Print) -> bool {
        self.head_of(print).is_some()
    }

    /// The bytes that `print` was taken of, if it has them.
    pub fn find(&mut self, print: Print) -> Option<Edges> {
        let head = self.head_of(print)?;
        let tail = self.bytes_at(print.length - head.len() as u64, head.len());
        Some(Edges { length: print.length, head, tail })
            .filter(|edges| edges.tail.len() == edges.head.len() && edges.print() == print)
    }

    /// Of all that it holds, or of an archive's start, so as not to unpack it all.
    pub fn edges(&mut self) -> Edges {
        let head = self.bytes_at(0, EDGE_BYTES);
        let length = match self.stamp() {
            Some(stamp) if !self.is_packed() && head.len() == EDGE_BYTES => stamp.length,
            _ => 0,
        };
        let length = length.max(head.len() as u64);
        Edges { length, tail: self.bytes_at(length - head.len() as u64, head.len()), head }
    }
}
