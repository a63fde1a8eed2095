//! The end of a queue that touches the disk.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};

use plimsoll_shares::lock;

use crate::Root;
use crate::queue::frame::{Header, is_unfinished, whole_frames};
use crate::queue::keys::Keys;
use crate::queue::{Post, Queue, Receipt, Refusal};
use crate::segments::Segments;

const SEGMENT_BYTES: u64 = 8 << 20;

/// Posts leave this part of the tenant's disk free. It takes checkpoints to get rid of them.
const SPARE_PART: u64 = 4;

pub(super) struct Writing {
    keys: Keys,
    /// The last segment, if it may be added to.
    open: Option<File>,
}

impl Writing {
    /// Takes off a post that a crash left half written. Damage is left for the job to report.
    pub fn recover(segments: &mut Segments) -> io::Result<Self> {
        let mut keys = Keys::open(&segments.folder)?;
        for segment in segments.list.clone() {
            let (path, mut whole) = (segments.path(segment.start), 0);
            let bytes = fs::read(&path)?;
            for (header, end) in whole_frames(&bytes) {
                keys.remember(&header);
                whole = end;
            }
            if segments.list.back() == Some(&segment) {
                // The process may have died between a write and its sync.
                let file = File::options().write(true).open(path)?;
                if whole < bytes.len() && is_unfinished(&bytes[whole..]) {
                    file.set_len(whole as u64)?;
                    segments.list.pop_back();
                    segments.list.push_back(segment.start..segment.start + whole as u64);
                }
                file.sync_data()?;
            }
        }
        segments.settle_claim();
        Ok(Self { keys, open: None })
    }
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

    /// If it is a post that was taken before. Its client may never have heard so.
    pub(super) fn receipt_for_repeat(&self, post: &Post) -> Option<Receipt> {
        let header = Header::of(&post.frame).filter(Header::has_key)?;
        (lock(&self.writing).keys.find(&header) == Some(header.checksum))
            .then_some(Receipt { records: header.records, is_repeat: true })
    }

    fn write(&self, writing: &mut Writing, posts: &[Post]) -> Vec<Result<Receipt, Refusal>> {
        let (mut frames, mut new) = (Vec::new(), Vec::new());
        let mut in_batch = HashMap::new();
        let headers = posts.iter().filter_map(|post| Some((Header::of(&post.frame)?, post)));
        let verdicts = headers.map(|(header, post)| {
            let receipt = Receipt { records: header.records, is_repeat: true };
            let on_disk = writing.keys.find(&header);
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
        let written = if frames.is_empty() { Ok(()) } else { self.append(writing, &frames) };
        new.iter().filter(|_| written.is_ok()).for_each(|header| writing.keys.remember(header));
        let settled = |(verdict, needs_write)| {
            if needs_write { written.clone().and(verdict) } else { verdict }
        };
        verdicts.into_iter().map(settled).collect()
    }

    fn append(&self, writing: &mut Writing, frames: &[u8]) -> Result<(), Refusal> {
        let (state, bytes) = (lock(&self.state), frames.len() as u64);
        let disk = state.segments.claim.quota();
        if disk.room() < bytes + disk.limit() / SPARE_PART {
            return Err(Refusal::NoRoom(disk.exceeded()));
        }
        let last = state.segments.list.back().map_or(0, |last| last.end - last.start);
        drop(state);
        let unwritable = |error: io::Error| Refusal::Unwritable(error.to_string());
        let (mut file, length) = match writing.open.take().filter(|_| last < SEGMENT_BYTES) {
            Some(file) => (file, last),
            None => (self.begin_segment().map_err(unwritable)?, 0),
        };
        if let Err(error) = file.write_all(frames).and_then(|()| file.sync_data()) {
            // They are refused, so they must not turn up after a restart.
            let _ = file.set_len(length).and_then(|()| file.sync_data());
            return Err(unwritable(error));
        }
        writing.open = Some(file);
        let segments = &mut lock(&self.state).segments;
        segments.extend(bytes);
        segments.settle_claim();
        Ok(())
    }

    fn begin_segment(&self) -> io::Result<File> {
        let mut state = lock(&self.state);
        // The job may be further on, if someone has deleted a damaged file.
        let start = state.segments.end().max(state.read_to);
        let (file, path) = (state.segments.add(start)?, state.segments.path(start));
        drop(state);
        Root::Anywhere.sync_folder_of(&path).map(|()| file)
    }

    pub(super) fn delete_before(&self, offset: u64) -> io::Result<()> {
        let mut writing = lock(&self.writing);
        writing.keys.store()?;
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
