//! Reads a spool, while it is being written.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;

use plimsoll_shares::lock;

use crate::spool::Spool;

const BLOCK_BYTES: u64 = 1 << 20;

/// Whole lines that lie end to end.
pub struct Page {
    start: u64,
    bytes: Vec<u8>,
}

pub enum Unservable {
    /// The lines after the cursor have been deleted.
    Expired,
    NoCursor,
    Unreadable(io::Error),
}

/// Fewer if the file has been cut back, and none if it has been pruned.
pub(super) fn read(path: &Path, offset: u64, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length as usize);
    let mut file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(bytes),
        file => file?,
    };
    file.seek(SeekFrom::Start(offset))?;
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Page {
    /// Each with its cursor, and without its line end.
    pub fn lines(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let mut start = 0;
        memchr::memchr_iter(b'\n', &self.bytes).map(move |end| {
            let line = &self.bytes[std::mem::replace(&mut start, end + 1)..end];
            (self.start + start as u64, line)
        })
    }

    /// The cursor to go on from.
    pub fn next(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl Spool {
    /// The cursor of the newest line, or 0.
    pub fn end(&self) -> u64 {
        lock(&self.inner).segments.end()
    }

    /// About a mebibyte of the lines after `cursor`. 0 is before whichever line is the oldest.
    pub fn read_after(&self, cursor: u64) -> Result<Page, Unservable> {
        self.read_between(cursor, u64::MAX)
    }

    /// As [`read_after`](Self::read_after), with no line whose cursor is beyond `end`.
    pub fn read_between(&self, mut cursor: u64, end: u64) -> Result<Page, Unservable> {
        loop {
            let inner = lock(&self.inner);
            if (1..inner.kept_from).contains(&cursor) {
                return Err(Unservable::Expired);
            }
            if cursor > inner.next_start {
                return Err(Unservable::NoCursor);
            }
            let segment = inner.segments.find(cursor).map(|each| each.start..each.end.min(end));
            let Some(segment) = segment.filter(|segment| segment.end > cursor.max(segment.start))
            else {
                return Ok(Page { start: cursor, bytes: Vec::new() });
            };
            let (path, start) = (inner.segments.path(segment.start), cursor.max(segment.start));
            drop(inner);
            let read = |from: u64, most: u64| {
                read(&path, from - segment.start, most.min(segment.end - from))
                    .map_err(Unservable::Unreadable)
            };
            if start > segment.start && read(start - 1, 1)?.iter().any(|&byte| byte != b'\n') {
                return Err(Unservable::NoCursor);
            }
            let mut most = BLOCK_BYTES;
            loop {
                let mut bytes = read(start, most)?;
                if let Some(end) = memchr::memrchr(b'\n', &bytes) {
                    bytes.truncate(end + 1);
                    return Ok(Page { start, bytes });
                }
                if (bytes.len() as u64) < most {
                    break;
                }
                most *= 4;
            }
            if lock(&self.inner).kept_from > segment.start && cursor > 0 {
                return Err(Unservable::Expired);
            }
            // A crash has left half a line here, or the rest has just been taken back.
            cursor = segment.end;
        }
    }

    /// The cursor that has `count` lines after it, or as many as there are, and the end as of then.
    pub fn before_last(&self, count: u64) -> io::Result<(u64, u64)> {
        self.before_last_up_to(count, u64::MAX)
    }

    /// As [`before_last`](Self::before_last), as if there were no line beyond `end`.
    pub fn before_last_up_to(&self, count: u64, end: u64) -> io::Result<(u64, u64)> {
        let inner = lock(&self.inner);
        let (start, end) = (inner.segments.start(), inner.segments.end().min(end));
        let segments = inner.segments.list.iter().rev();
        let segments: Vec<_> =
            segments.map(|each| (each.clone(), inner.segments.path(each.start))).collect();
        drop(inner);
        let mut line_ends = 0;
        for (segment, path) in segments {
            let mut until = segment.end.min(end);
            while until > segment.start {
                plimsoll_shares::give_way();
                let from = until.saturating_sub(BLOCK_BYTES / 16).max(segment.start);
                for at in
                    memchr::memrchr_iter(b'\n', &read(&path, from - segment.start, until - from)?)
                {
                    if line_ends == count {
                        return Ok((from + at as u64 + 1, end));
                    }
                    line_ends += 1;
                }
                until = from;
            }
        }
        Ok((start, end))
    }
}
