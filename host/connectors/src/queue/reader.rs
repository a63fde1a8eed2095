//! A queue, as the partition that a job reads.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use plimsoll_formats::{Chunk, Entry, KEPT_OF_TOO_LONG, too_long};
use plimsoll_plan::Size;
use plimsoll_shares::lock;

use crate::input::{Position, Read, Reader, Supply};
use crate::queue::frame::{HEADER_BYTES, Header};
use crate::queue::{Queue, QueuePosition};
use crate::{Waker, Warn};

const BLOCK_BYTES: u64 = 128 << 10;

struct QueueReader {
    queue: Arc<Queue>,
    max_record: Size,
    warn: Warn,
    place: QueuePosition,
    /// What has been read of the queue from `block_start` on.
    block: Vec<u8>,
    block_start: u64,
    /// The length of the frame at `place`, once it is in the block and has been checked.
    frame_bytes: Option<usize>,
}

impl Queue {
    /// Without `place`, it reads what the job has not handled so far.
    pub fn reader(
        self: &Arc<Self>,
        place: Option<QueuePosition>,
        max_record: Size,
        waker: Waker,
        warn: Warn,
    ) -> Box<dyn Reader> {
        let mut state = lock(&self.state);
        let was_missing = std::mem::take(&mut state.was_missing);
        let loss = (was_missing && place.is_some()).then(|| state.missing_folder());
        let oldest = QueuePosition { frame: state.segments.start(), ..QueuePosition::default() };
        let place = place.or(state.cuts.back().copied()).unwrap_or(oldest);
        state.waker = Some(waker);
        drop(state);
        loss.iter().for_each(|loss| warn(loss));
        Box::new(QueueReader {
            queue: self.clone(),
            max_record,
            warn,
            place,
            block: Vec::new(),
            block_start: 0,
            frame_bytes: None,
        })
    }
}

impl QueueReader {
    /// The block, from the frame at `place` on.
    fn rest(&self) -> &[u8] {
        self.block.get((self.place.frame - self.block_start) as usize..).unwrap_or_default()
    }

    fn whole_frame(&self) -> Option<usize> {
        Header::of(self.rest())
            .filter(|header| header.fits(self.rest()))
            .map(|header| header.frame_bytes())
    }

    /// The length of the frame at `place`. `None` if there is none yet.
    fn load_frame(&mut self) -> Result<Option<usize>> {
        if let Some(bytes) = self.frame_bytes.or_else(|| self.whole_frame()) {
            return Ok(Some(bytes));
        }
        loop {
            let Some((segment, path)) = self.next_segment() else {
                self.block = Vec::new();
                return Ok(None);
            };
            let (offset, name) =
                (self.place.frame - segment.start, path.file_name().unwrap_or_default());
            let name = name.display();
            match self.read_block(&path, offset, segment.end - self.place.frame) {
                Ok(Some(bytes)) => return Ok(Some(bytes)),
                _ if self.queue.measure_again(segment.start).unwrap_or(false) => {}
                Err(error) => bail!("cannot read the queue's file {name}: {error}"),
                Ok(None) => {
                    bail!(
                        "the queue's file {name} is damaged at byte {offset}\nstop the host, and put back a copy of the file; or delete it, to go on without its posts"
                    );
                }
            }
        }
    }

    /// The segment that has the next frame. Reports and passes the posts that are missing before that.
    fn next_segment(&mut self) -> Option<(Range<u64>, PathBuf)> {
        let mut state = lock(&self.queue.state);
        let next = state.segments.find(self.place.frame);
        let start = next.as_ref().map_or(state.segments.end(), |next| next.start);
        let next = next.map(|next| (next, state.segments.path(start)));
        if let missing @ 1.. = start.saturating_sub(self.place.frame) {
            let loss =
                state.missing_posts(missing, &format!(" after record {}", self.place.records));
            (self.place.frame, self.place.taken, state.read_to) = (start, 0, start);
            drop(state);
            (self.warn)(&loss);
        }
        next
    }

    /// Returns the length of the frame at `offset`, if it is whole within `most` bytes.
    fn read_block(&mut self, path: &Path, offset: u64, most: u64) -> io::Result<Option<usize>> {
        let mut block = std::mem::take(&mut self.block);
        let (file, mut wanted) = (File::open(path)?, BLOCK_BYTES.min(most));
        for _ in 0..2 {
            block.resize(wanted as usize, 0);
            file.read_exact_at(&mut block, offset)?;
            let Some(header) = Header::of(&block) else { break };
            if header.fits(&block) {
                (self.block, self.block_start) = (block, self.place.frame);
                return Ok(Some(header.frame_bytes()));
            }
            wanted = most.min(header.frame_bytes() as u64);
        }
        Ok(None)
    }

    /// Takes lines of the loaded frame until the chunk has `wanted` bytes.
    fn take(&mut self, frame_bytes: usize, wanted: usize, chunk: &mut Chunk) {
        let (mut place, lines) = (self.place, &self.rest()[HEADER_BYTES..frame_bytes]);
        while let Some(length) =
            lines.get(place.taken..).and_then(|rest| memchr::memchr(b'\n', rest))
            && chunk.bytes.len() < wanted
        {
            let fault = (length > self.max_record.0).then(|| too_long(self.max_record));
            let kept = if fault.is_some() { length.min(KEPT_OF_TOO_LONG) } else { length };
            let start = chunk.bytes.len();
            chunk.bytes.extend_from_slice(&lines[place.taken..][..kept]);
            (place.taken, place.records) = (place.taken + length + 1, place.records + 1);
            chunk.entries.push(Entry { line: place.records, place: start..start + kept, fault });
        }
        let is_done = place.taken >= lines.len() || chunk.bytes.len() < wanted;
        if is_done {
            (place.frame, place.taken) = (place.frame + frame_bytes as u64, 0);
        }
        (self.place, self.frame_bytes) = (place, Some(frame_bytes).filter(|_| !is_done));
    }
}

impl Reader for QueueReader {
    fn supply(&mut self) -> Supply {
        let has_more = self.place.frame < lock(&self.queue.state).segments.end();
        if has_more { Supply::Ready } else { Supply::Exhausted }
    }

    fn read(&mut self, wanted: usize) -> Result<Read> {
        let mut chunk = Chunk::default();
        while chunk.bytes.len() < wanted {
            match self.load_frame() {
                Ok(Some(frame_bytes)) => self.take(frame_bytes, wanted, &mut chunk),
                // The next read meets it again, after the records that came before it.
                Err(error) if chunk.entries.is_empty() => return Err(error),
                _ => break,
            }
        }
        if chunk.entries.is_empty() {
            return Ok(Read::Silent);
        }
        lock(&self.queue.state).read_to = self.place.frame;
        Ok(Read::Records(chunk))
    }

    fn position(&self) -> Option<Position> {
        Some(Position::Posted(self.place))
    }
}

impl Drop for QueueReader {
    fn drop(&mut self) {
        lock(&self.queue.state).waker = None;
    }
}
