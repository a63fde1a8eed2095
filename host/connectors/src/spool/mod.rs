//! The newest lines of a sink or a log, on disk, for clients to follow.
//!
//! A line's *cursor* is the offset after it. No offset is ever used for two different lines: whatever is
//! taken back or may have been lost leaves a gap. A client that is shown only the lines that a
//! checkpoint has passed therefore sees each once.

mod folder;
mod reading;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;
use std::time::SystemTime;

use plimsoll_shares::{Quota, lock};

pub use self::folder::SpoolFolder;
pub use self::reading::{Page, ReadError};
use crate::segments::Segments;
use crate::{Root, Waker};

/// What is kept is cut into about this many files.
const SEGMENTS: u64 = 8;

/// Each restart begins a file, so they are limited by number too.
const MAX_SEGMENTS: usize = 1000;

/// One spool may keep this part of its tenant's disk.
const QUOTA_PART: u64 = 16;

/// The jump in offsets after a restart. It is more than a crash can lose.
const GAP: u64 = 1 << 32;

pub struct Spool {
    inner: Mutex<Inner>,
    retention: u64,
    on_growth: Waker,
}

struct Inner {
    segments: Segments,
    /// The last segment, if it may be added to.
    open: Option<File>,
    /// Beyond every offset that a client may have seen.
    next_start: u64,
    /// While a job makes again what it made before a crash: how far it has got.
    remade: Option<u64>,
    synced: u64,
    /// Lines before this have been deleted for their age.
    kept_from: u64,
}

/// It also lies beyond the offsets of any spool that was deleted from this folder.
fn after_gap(end: u64) -> u64 {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
    (end + GAP).max(now << 20)
}

impl Spool {
    /// The retention for results, and for bad and late records.
    pub const RESULTS_KEPT: u64 = 64 << 20;

    /// It keeps at least the newest `retention` bytes, unless `disk` is small.
    pub fn open(folder: &Path, retention: u64, disk: &Quota, on_growth: Waker) -> io::Result<Self> {
        let segments = Segments::open(folder, "jsonl", disk)?;
        let next_start = after_gap(segments.end());
        let inner = Inner {
            kept_from: segments.start(),
            segments,
            open: None,
            next_start,
            remade: None,
            synced: 0,
        };
        Ok(Self { inner: Mutex::new(inner), retention, on_growth })
    }

    /// `lines` are whole.
    pub fn append(&self, lines: &[u8]) -> io::Result<()> {
        let mut inner = lock(&self.inner);
        let lines = inner.pass_over_remade(lines)?;
        if lines.is_empty() {
            return Ok(());
        }
        let retention = self.retention.min(inner.segments.claim.quota().limit() / QUOTA_PART);
        inner.append(lines, retention)?;
        drop(inner);
        (self.on_growth)();
        Ok(())
    }

    /// Where the next line will go, for a checkpoint.
    pub fn position(&self) -> u64 {
        let inner = lock(&self.inner);
        inner.remade.unwrap_or(inner.segments.end())
    }

    /// Goes on from a checkpoint's position. Later lines stay for as long as the job makes the same ones
    /// again, so a client that has seen them does not see them twice.
    pub fn rewind(&self, position: u64) {
        lock(&self.inner).remade = Some(position);
    }

    /// Returns the position between the lines so far and those to come, which get a file of their own.
    pub fn begin_anew(&self) -> u64 {
        let mut inner = lock(&self.inner);
        (inner.open, inner.remade, inner.next_start) = (None, None, after_gap(inner.next_start));
        inner.segments.end()
    }

    pub fn delete_before(&self, position: u64) -> io::Result<()> {
        let segments = &mut lock(&self.inner).segments;
        while segments.list.front().is_some_and(|first| first.end <= position) {
            segments.remove_first()?;
        }
        Ok(())
    }

    pub fn delete_from(&self, position: u64) -> io::Result<()> {
        lock(&self.inner).take_back(position)
    }

    /// The job has finished, so what it has not made again by now it never will.
    pub fn finish(&self) -> io::Result<()> {
        let mut inner = lock(&self.inner);
        inner.remade.map_or(Ok(()), |remade| inner.take_back(remade))
    }

    /// Waits until all lines so far are on the disk.
    pub fn sync(&self) -> io::Result<()> {
        let inner = lock(&self.inner);
        let (from, end) = (inner.synced, inner.segments.end());
        let unsynced = inner.segments.list.iter().filter(|segment| segment.end > from);
        let unsynced: Vec<_> = unsynced
            .map(|segment| (inner.segments.path(segment.start), segment.start >= from))
            .collect();
        drop(inner);
        for (path, is_new) in unsynced {
            match File::open(&path).and_then(|file| file.sync_data()) {
                // It has been pruned since.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Ok(()) if is_new => Root::Anywhere.sync_folder_of(&path)?,
                synced => synced?,
            }
        }
        lock(&self.inner).synced = end;
        Ok(())
    }
}

impl Inner {
    /// Returns those of `lines` that are not there already.
    fn pass_over_remade<'a>(&mut self, mut lines: &'a [u8]) -> io::Result<&'a [u8]> {
        while let Some(remade) = self.remade.filter(|_| !lines.is_empty()) {
            let Some(segment) = self.segments.find(remade) else {
                self.remade = None;
                break;
            };
            let from = remade.max(segment.start);
            let length = (segment.end - from).min(lines.len() as u64);
            let old =
                reading::read(&self.segments.path(segment.start), from - segment.start, length)?;
            let same = old.iter().zip(lines).take_while(|(old, new)| old == new).count();
            let same = memchr::memrchr(b'\n', &lines[..same]).map_or(0, |end| end + 1);
            (self.remade, lines) = (Some(from + same as u64), &lines[same..]);
            if (same as u64) < length {
                self.take_back(from + same as u64)?;
            }
        }
        Ok(lines)
    }

    fn take_back(&mut self, from: u64) -> io::Result<()> {
        if self.segments.end() > from {
            (self.open, self.next_start) = (None, after_gap(self.next_start));
            self.segments.cut_back(from)?;
        }
        self.remade = None;
        Ok(())
    }

    fn append(&mut self, lines: &[u8], retention: u64) -> io::Result<()> {
        let Self { segments, open, next_start, kept_from, .. } = self;
        let size = |segment: &std::ops::Range<u64>| segment.end - segment.start;
        if segments.list.back().is_some_and(|last| size(last) >= retention / SEGMENTS) {
            *open = None;
        }
        while segments.list.len() > MAX_SEGMENTS
            || (segments.list.len() > 1
                && segments.claim.held() - size(&segments.list[0]) >= retention)
        {
            *kept_from = segments.list[0].end;
            segments.remove_first()?;
        }
        let claimed = segments.claim.try_add(lines.len() as u64);
        claimed.map_err(|exceeded| io::Error::other(exceeded.advice()))?;
        let written =
            open.take().map_or_else(|| segments.add(*next_start), Ok).and_then(|mut file| {
                file.write_all(lines)?;
                Ok(file)
            });
        // Part of a line may have been written, and nothing must follow it.
        *next_start += lines.len() as u64;
        *open = Some(written.inspect_err(|_| segments.settle_claim())?);
        segments.extend(lines.len() as u64);
        Ok(())
    }
}
