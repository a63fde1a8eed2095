//! The end of a queue that touches the disk.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::Ordering;

use plimsoll_shares::lock;

use crate::Root;
use crate::queue::frame::Header;
use crate::queue::keys::Keys;
use crate::queue::recovery::note_acknowledged;
use crate::queue::{Post, Queue, Receipt, Refusal};

const SEGMENT_BYTES: u64 = 8 << 20;

/// Posts leave this part of the tenant's disk free. It takes checkpoints to get rid of them.
const SPARE_PART: u64 = 4;

pub(super) struct Writing {
    pub keys: Keys,
    /// The last segment, if it may be added to.
    pub open: Option<File>,
}

fn unwritable(error: io::Error) -> Refusal {
    Refusal::Unwritable(error.to_string())
}

/// Whether nobody has deleted, moved or cut the segment, so that what is added to it can be read.
fn is_intact(file: &File, path: &Path, length: u64) -> bool {
    let both = file.metadata().ok().zip(path.metadata().ok());
    both.is_some_and(|(open, named)| open.ino() == named.ino() && open.len() == length)
}

impl Queue {
    /// Writes and answers posts until none is waiting.
    pub fn flush(&self) {
        loop {
            let mut state = lock(&self.state);
            let (posts, answers): (Vec<_>, Vec<_>) = state.waiting.drain(..).unzip();
            if posts.is_empty() {
                state.is_flushing = false;
                return self.settled.notify_all();
            }
            drop(state);
            let results = self.write(&mut lock(&self.writing), &posts);
            let mut state = lock(&self.state);
            state.unsynced_bytes -= posts.iter().map(|post| post.frame.len() as u64).sum::<u64>();
            state.waker.iter().for_each(|wake| wake());
            drop(state);
            answers.into_iter().zip(results).for_each(|(answer, result)| answer(result));
        }
    }

    /// The receipt for a post that was accepted before. Its client may never have got the answer.
    pub(super) fn receipt_for_repeat(&self, post: &Post) -> Option<Receipt> {
        let header = Header::of(&post.frame).filter(Header::has_key)?;
        (lock(&self.writing).keys.find(&header).ok()? == Some(header.checksum))
            .then_some(Receipt { records: header.records, is_repeat: true })
    }

    fn write(&self, writing: &mut Writing, posts: &[Post]) -> Vec<Result<Receipt, Refusal>> {
        let (mut frames, mut new) = (Vec::new(), Vec::new());
        let mut in_batch = HashMap::new();
        let headers = posts.iter().filter_map(|post| Some((Header::of(&post.frame)?, post)));
        let verdicts = headers.map(|(header, post)| {
            let receipt = Receipt { records: header.records, is_repeat: true };
            let on_disk = match writing.keys.find(&header) {
                Ok(on_disk) => on_disk,
                Err(error) => return (Err(unwritable(error)), false),
            };
            match on_disk.or(in_batch.get(&header.key).copied()).filter(|_| header.has_key()) {
                Some(earlier) if earlier == header.checksum => (Ok(receipt), on_disk.is_none()),
                Some(_) => (Err(Refusal::KeyReused), on_disk.is_none()),
                None if header.records == 0 => (Ok(Receipt { is_repeat: false, ..receipt }), false),
                None => {
                    in_batch.insert(header.key, header.checksum);
                    frames.extend_from_slice(&post.frame);
                    new.push(header);
                    (Ok(Receipt { is_repeat: false, ..receipt }), true)
                }
            }
        });
        let verdicts: Vec<_> = verdicts.collect();
        let written = if frames.is_empty() { Ok(()) } else { self.append(writing, &frames, &new) };
        let settled = |(verdict, needs_write)| {
            if needs_write { written.clone().and(verdict) } else { verdict }
        };
        verdicts.into_iter().map(settled).collect()
    }

    fn append(
        &self,
        writing: &mut Writing,
        frames: &[u8],
        headers: &[Header],
    ) -> Result<(), Refusal> {
        let keys = headers.iter().filter(|header| header.has_key()).count();
        writing.keys.make_room(keys).map_err(Refusal::NoMemory)?;
        let (state, bytes) = (lock(&self.state), frames.len() as u64);
        let disk = state.segments.claim.quota();
        let wanted = bytes + disk.limit() / SPARE_PART;
        if disk.room() < wanted {
            if wanted < disk.limit() {
                self.room_wanted.fetch_max(wanted, Ordering::Relaxed);
            }
            return Err(Refusal::NoRoom(disk.exceeded()));
        }
        let last = state.segments.list.back().cloned().unwrap_or_default();
        let (path, last) = (state.segments.path(last.start), last.end - last.start);
        let folder = state.segments.folder.clone();
        drop(state);
        let can_grow = |file: &File| last < SEGMENT_BYTES && is_intact(file, &path, last);
        let (mut file, length) = match writing.open.take().filter(can_grow) {
            Some(file) => (file, last),
            None => (self.begin_segment().map_err(unwritable)?, 0),
        };
        if let Err(error) = file.write_all(frames).and_then(|()| file.sync_data()) {
            // They are refused, so they must not turn up after a restart.
            let _ = file.set_len(length).and_then(|()| file.sync_data());
            return Err(unwritable(error));
        }
        writing.open = Some(file);
        let mut state = lock(&self.state);
        let mut offset = state.segments.end();
        state.segments.extend(bytes);
        state.segments.settle_claim();
        drop(state);
        for header in headers {
            writing.keys.remember(header, offset);
            offset += header.frame_bytes() as u64;
        }
        note_acknowledged(&folder, offset);
        Ok(())
    }

    fn begin_segment(&self) -> io::Result<File> {
        let mut state = lock(&self.state);
        // The job may be further on, if someone has deleted a damaged file.
        let start = state.segments.end().max(state.read_to);
        fs::create_dir_all(&state.segments.folder)?;
        let (file, path) = (state.segments.add(start)?, state.segments.path(start));
        drop(state);
        Root::Anywhere.sync_folder_of(&path).map(|()| file)
    }

    pub(super) fn delete_before(&self, offset: u64) -> io::Result<()> {
        let mut writing = lock(&self.writing);
        writing.keys.store_before(offset)?;
        if lock(&self.state).segments.end() <= offset {
            // One file always stays, as its name says where the queue goes on.
            writing.open = Some(self.begin_segment()?);
        }
        let segments = &mut lock(&self.state).segments;
        while segments.list.len() > 1 && segments.list[0].end <= offset {
            segments.remove_first()?;
        }
        Ok(())
    }
}
