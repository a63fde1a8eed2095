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

pub enum ReadError {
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
    /// Each line with its cursor, and without its line end.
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

    /// Reads about a mebibyte of the lines after `cursor` and up to `end`. The cursor 0 is before the oldest line.
    pub fn read_between(&self, mut cursor: u64, end: u64) -> Result<Page, ReadError> {
        loop {
            let inner = lock(&self.inner);
            if (1..inner.kept_from).contains(&cursor) {
                return Err(ReadError::Expired);
            }
            if cursor > inner.next_start {
                return Err(ReadError::NoCursor);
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
                    .map_err(ReadError::Unreadable)
            };
            if start > segment.start && read(start - 1, 1)?.iter().any(|&byte| byte != b'\n') {
                return Err(ReadError::NoCursor);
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
                return Err(ReadError::Expired);
            }
            // A crash has left half a line here, or the rest has just been taken back.
            cursor = segment.end;
        }
    }

    /// The cursors between which the last `count` lines up to `end` lie, or as many as there are.
    pub fn last_lines(&self, count: u64, end: u64) -> io::Result<(u64, u64)> {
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
