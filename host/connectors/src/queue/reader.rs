//! A queue, as the partition that a job reads.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use plimsoll_plan::Size;
use plimsoll_shares::lock;

use crate::input::{Chunk, Entry, KEPT_OF_TOO_LONG, Position, Read, Reader, Supply, too_long};
use crate::queue::frame::{HEADER_BYTES, Header};
use crate::queue::{Place, Queue};
use crate::{Waker, Warn};

const BLOCK_BYTES: u64 = 128 << 10;

struct QueueReader {
    queue: Arc<Queue>,
    max_record: Size,
    warn: Warn,
    place: Place,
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
        place: Option<Place>,
        max_record: Size,
        waker: Waker,
        warn: Warn,
    ) -> Box<dyn Reader> {
        let mut state = lock(&self.state);
        let oldest = Place { frame: state.segments.start(), ..Place::default() };
        let place = place.or(state.cuts.back().copied()).unwrap_or(oldest);
        state.waker = Some(waker);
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
    fn load_frame(&mut self) -> Result<Option<usize>, String> {
        if let Some(bytes) = self.frame_bytes.or_else(|| self.whole_frame()) {
            return Ok(Some(bytes));
        }
        let state = lock(&self.queue.state);
        let Some(segment) = state.segments.find(self.place.frame) else {
            self.block = Vec::new();
            return Ok(None);
        };
        let path = state.segments.path(segment.start);
        drop(state);
        if let missing @ 1.. = segment.start.saturating_sub(self.place.frame) {
            (self.warn)(&format!(
                "{missing} bytes of posts after record {} are gone from the disk",
                self.place.records
            ));
            (self.place.frame, self.place.taken) = (segment.start, 0);
        }
        let (offset, most) = (self.place.frame - segment.start, segment.end - self.place.frame);
        let name = path.file_name().unwrap_or_default().display();
        let unreadable = |error| format!("cannot read the queue's file {name}: {error}");
        let file = File::open(&path).map_err(unreadable)?;
        self.block_start = self.place.frame;
        let mut wanted = BLOCK_BYTES.min(most);
        for _ in 0..2 {
            self.block.resize(wanted as usize, 0);
            file.read_exact_at(&mut self.block, offset).map_err(unreadable)?;
            if let Some(bytes) = self.whole_frame() {
                return Ok(Some(bytes));
            }
            wanted =
                Header::of(&self.block).map_or(0, |header| header.frame_bytes() as u64).min(most);
        }
        Err(format!(
            "the queue's file {name} is damaged at byte {offset}\nstop the host, and put back a copy of the file; or delete it, to go on without its posts"
        ))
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
        let has_more = lock(&self.queue.state).segments.find(self.place.frame).is_some();
        if has_more { Supply::Ready } else { Supply::Exhausted }
    }

    fn read(&mut self, wanted: usize) -> Result<Read, String> {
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
