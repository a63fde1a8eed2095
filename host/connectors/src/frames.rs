//! A log of binary frames with one writer and one reader. It is never synced, so it outlasts a process but maybe not a machine.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Mutex;

use plimsoll_shares::{Quota, lock};

use crate::segments::Segments;

const SEGMENT_BYTES: u64 = 4 << 20;

/// The payload's length, its CRC-32, and the frame's kind.
const HEADER_BYTES: usize = 9;

pub struct FrameLog(Mutex<Writer>);

struct Writer {
    segments: Segments,
    /// The last segment, if this process has begun it.
    file: Option<File>,
}

/// A frame whose payload has not been read.
pub struct Frame {
    pub kind: u8,
    pub payload: Range<u64>,
    checksum: u32,
}

/// Keeps the last segment that it has read open.
#[derive(Default)]
pub struct FrameReader(Option<(File, Range<u64>)>);

fn damaged(position: u64) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("it is damaged or cut short at byte {position}"))
}

impl FrameLog {
    pub fn open(folder: &Path, disk: &Quota) -> io::Result<Self> {
        Ok(Self(Writer { segments: Segments::open(folder, "frames", disk)?, file: None }.into()))
    }

    /// The positions that it has.
    pub fn span(&self) -> Range<u64> {
        let segments = &lock(&self.0).segments;
        segments.start()..segments.end()
    }

    pub fn append(&self, kind: u8, payload: &[u8]) -> io::Result<()> {
        let length = u32::try_from(payload.len()).map_err(|_| ErrorKind::FileTooLarge)?;
        let header = [&length.to_le_bytes()[..], &crc32fast::hash(payload).to_le_bytes(), &[kind]];
        let frame = [&header.concat(), payload].concat();
        let Writer { segments, file } = &mut *lock(&self.0);
        segments
            .claim
            .try_add(frame.len() as u64)
            .map_err(|full| io::Error::other(full.advice()))?;
        let filled = segments.list.back().map_or(0, |last| last.end - last.start);
        let (file, offset) = match file {
            Some(file) if filled < SEGMENT_BYTES => (file, filled),
            _ => (file.insert(segments.add(segments.end())?), 0),
        };
        file.write_all_at(&frame, offset)?;
        segments.extend(frame.len() as u64);
        Ok(())
    }

    /// Deletes the frames from `position` on.
    pub fn cut_back(&self, position: u64) -> io::Result<()> {
        let Writer { segments, file } = &mut *lock(&self.0);
        *file = None;
        segments.cut_back(position)?;
        if segments.end() == position { Ok(()) } else { Err(damaged(segments.end())) }
    }

    /// The segment that ends at `position` stays, so that the log still knows its end.
    pub fn delete_before(&self, position: u64) -> io::Result<()> {
        loop {
            let segments = &mut lock(&self.0).segments;
            if segments.list.front().is_none_or(|first| first.end >= position) {
                return Ok(());
            }
            segments.remove_first()?;
        }
    }
}

impl FrameReader {
    pub fn frame_at(&mut self, log: &FrameLog, position: u64) -> io::Result<Frame> {
        let start = position + HEADER_BYTES as u64;
        let header = self.read(log, position..start)?;
        let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| header[at + byte]));
        Ok(Frame { kind: header[8], payload: start..start + u64::from(word(0)), checksum: word(4) })
    }

    pub fn payload(&mut self, log: &FrameLog, frame: &Frame) -> io::Result<Vec<u8>> {
        let payload = self.read(log, frame.payload.clone())?;
        let is_whole = crc32fast::hash(&payload) == frame.checksum;
        is_whole.then_some(payload).ok_or_else(|| damaged(frame.payload.start))
    }

    fn read(&mut self, log: &FrameLog, wanted: Range<u64>) -> io::Result<Vec<u8>> {
        let covers = |own: &Range<u64>| own.start <= wanted.start && wanted.end <= own.end;
        let (file, segment) = match &mut self.0 {
            Some(open) if covers(&open.1) => open,
            open => {
                let segments = &lock(&log.0).segments;
                let found = segments.find(wanted.start).filter(covers);
                let segment = found.ok_or_else(|| damaged(wanted.start))?;
                open.insert((File::open(segments.path(segment.start))?, segment))
            }
        };
        let mut bytes = vec![0; (wanted.end - wanted.start) as usize];
        file.read_exact_at(&mut bytes, wanted.start - segment.start).map(|()| bytes)
    }
}
