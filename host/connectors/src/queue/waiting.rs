//! Counts the posts that wait for a job that is not running.

use std::fs::File;
use std::io::{self, BufReader, Read};

use plimsoll_shares::lock;

use crate::queue::frame::{HEADER_BYTES, Header};
use crate::queue::{Queue, QueuePosition};

/// The last count. The next one from the same place reads only the posts that have come since.
#[derive(Default)]
pub(super) struct Count {
    from: QueuePosition,
    /// The offset after the last frame that was counted.
    to: u64,
    posts: u64,
    records: u64,
}

impl Queue {
    /// How many posts there are after `place`, and how many records.
    pub fn waiting(&self, place: QueuePosition) -> io::Result<(u64, u64)> {
        let count = &mut *lock(&self.counted);
        if (count.from.frame, count.from.taken) != (place.frame, place.taken) {
            *count = Count { from: place, to: place.frame, ..Count::default() };
        }
        loop {
            let state = lock(&self.state);
            let Some(segment) = state.segments.find(count.to) else {
                return Ok((count.posts, count.records));
            };
            let path = state.segments.path(segment.start);
            drop(state);
            let mut file = BufReader::new(File::open(path)?);
            count.to = count.to.max(segment.start);
            file.seek_relative((count.to - segment.start) as i64)?;
            while count.to < segment.end {
                count.add_frame(&mut file)?;
            }
            plimsoll_shares::give_way();
        }
    }
}

impl Count {
    fn add_frame(&mut self, file: &mut BufReader<File>) -> io::Result<()> {
        let mut header = [0; HEADER_BYTES];
        file.read_exact(&mut header)?;
        let header = Header::of(&header).ok_or(io::ErrorKind::InvalidData)?;
        // The job may have handled the start of the first post.
        let mut handled = vec![0; if self.to == self.from.frame { self.from.taken } else { 0 }];
        file.read_exact(&mut handled)?;
        file.seek_relative((header.frame_bytes() - HEADER_BYTES) as i64 - handled.len() as i64)?;
        let handled = memchr::memchr_iter(b'\n', &handled).count() as u64;
        self.to += header.frame_bytes() as u64;
        self.posts += 1;
        self.records += u64::from(header.records).saturating_sub(handled);
        Ok(())
    }
}
