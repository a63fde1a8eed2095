//! A log on disk that grows at one end and is deleted from the other: a folder of files, each named
//! by the offset of its first byte. They hold users' records, so only their owner can read them.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use plimsoll_shares::{Claim, Quota};

use crate::Root;

pub(crate) struct Segments {
    pub folder: PathBuf,
    extension: &'static str,
    /// Oldest first. There may be gaps between them.
    pub list: VecDeque<Range<u64>>,
    pub claim: Claim,
}

impl Segments {
    pub fn open(folder: &Path, extension: &'static str, disk: &Quota) -> io::Result<Self> {
        if !folder.is_dir() {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            folder.ancestors().take(2).try_for_each(|made| Root::Anywhere.sync_folder_of(made))?;
        }
        let mut list = Vec::new();
        for entry in folder.read_dir()? {
            let path = entry?.path();
            let start = path.file_stem().and_then(|stem| stem.to_str()?.parse::<i64>().ok());
            if let Some(start @ 0..) =
                start.filter(|_| path.extension().is_some_and(|own| own == extension))
            {
                list.push(start as u64..start as u64 + path.metadata()?.len());
            }
        }
        list.sort_by_key(|segment| segment.start);
        let mut this =
            Self { folder: folder.into(), extension, list: list.into(), claim: disk.claim() };
        this.settle_claim();
        Ok(this)
    }

    pub fn path(&self, start: u64) -> PathBuf {
        self.folder.join(format!("{start:020}.{}", self.extension))
    }

    pub fn start(&self) -> u64 {
        self.list.front().map_or(0, |segment| segment.start)
    }

    pub fn end(&self) -> u64 {
        self.list.back().map_or(0, |segment| segment.end)
    }

    pub fn bytes(&self) -> u64 {
        self.list.iter().map(|segment| segment.end - segment.start).sum()
    }

    pub fn settle_claim(&mut self) {
        self.claim.set(self.bytes());
    }

    /// The first segment that has bytes at or after `offset`.
    pub fn find(&self, offset: u64) -> Option<Range<u64>> {
        self.list.iter().find(|segment| segment.end > offset && !segment.is_empty()).cloned()
    }

    /// `start` is not before the end.
    pub fn add(&mut self, start: u64) -> io::Result<File> {
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(self.path(start))?;
        self.list.pop_back_if(|last| last.start == start);
        self.list.push_back(start..start);
        Ok(file)
    }

    /// Records that the last segment has grown by `bytes`.
    pub fn extend(&mut self, bytes: u64) {
        if let Some(last) = self.list.back_mut() {
            last.end += bytes;
        }
    }

    fn delete(&self, segment: &Range<u64>) -> io::Result<()> {
        match fs::remove_file(self.path(segment.start)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    pub fn remove_first(&mut self) -> io::Result<()> {
        self.list.front().map_or(Ok(()), |first| self.delete(first))?;
        self.list.pop_front();
        self.settle_claim();
        Ok(())
    }

    /// Deletes all that lies at or after `offset`.
    pub fn cut_back(&mut self, offset: u64) -> io::Result<()> {
        while let Some(last) = self.list.back().filter(|last| last.end > offset).cloned() {
            if last.start >= offset {
                self.delete(&last)?;
                self.list.pop_back();
            } else {
                let file = File::options().write(true).open(self.path(last.start))?;
                file.set_len(offset - last.start).and_then(|()| file.sync_data())?;
                self.list.pop_back();
                self.list.push_back(last.start..offset);
            }
        }
        self.settle_claim();
        Ok(())
    }
}
