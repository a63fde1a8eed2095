//! Tells a post that a crash left half written from one that was acknowledged and has been lost.
//!
//! The file `acknowledged` has the offset up to which posts were answered. It is written after their sync and not
//! synced itself, so it costs a post no wait, and a power cut can only leave it behind the truth.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;

use plimsoll_shares::lock;

use crate::queue::frame::{is_unfinished, whole_frames};
use crate::queue::keys::Keys;
use crate::queue::{Queue, State};
use crate::segments::Segments;

const ACKNOWLEDGED: &str = "acknowledged";

fn read_acknowledged(folder: &Path) -> Option<u64> {
    let bytes = fs::read(folder.join(ACKNOWLEDGED)).ok()?;
    let (offset, checksum) = bytes.split_first_chunk()?;
    (*checksum == crc32fast::hash(offset).to_le_bytes()).then(|| u64::from_le_bytes(*offset))
}

/// The posts are safe whether or not this works.
pub(super) fn note_acknowledged(folder: &Path, offset: u64) {
    let offset = offset.to_le_bytes();
    let bytes = [&offset[..], &crc32fast::hash(&offset).to_le_bytes()].concat();
    let file =
        File::options().write(true).create(true).truncate(false).open(folder.join(ACKNOWLEDGED));
    let _ = file.and_then(|file| file.write_all_at(&bytes, 0));
}

/// Takes off a post that a crash left half written. Lost posts become gaps between the segments, and those and
/// damage are left for the job to report.
pub(super) fn recover(segments: &mut Segments, keys: &mut Keys) -> io::Result<()> {
    let acknowledged = read_acknowledged(&segments.folder).unwrap_or(0);
    for index in 0..segments.list.len() {
        let (segment, next) = (segments.list[index].clone(), segments.list.get(index + 1).cloned());
        let (path, mut whole) = (segments.path(segment.start), 0);
        let bytes = fs::read(&path)?;
        for (header, end) in whole_frames(&bytes) {
            keys.remember(&header, segment.start + whole as u64);
            whole = end;
        }
        let whole_end = segment.start + whole as u64;
        let is_torn = next.is_none() && whole_end >= acknowledged;
        let is_cut = segment.end < next.as_ref().map_or(acknowledged, |next| next.start);
        if whole < bytes.len() && (is_torn || is_cut) && is_unfinished(&bytes[whole..]) {
            segments.list[index].end = whole_end;
        }
        if next.is_none() {
            // The process may have died between a write and its sync.
            let file = File::options().write(true).open(path)?;
            if is_torn && segments.list[index] != segment {
                file.set_len(whole as u64)?;
            }
            file.sync_data()?;
        }
    }
    keep_end(segments, acknowledged);
    note_acknowledged(&segments.folder, segments.end());
    Ok(())
}

/// No later post may take the offset of a lost one.
fn keep_end(segments: &mut Segments, end: u64) {
    if segments.end() < end {
        segments.list.push_back(end..end);
    }
    segments.settle_claim();
}

impl Queue {
    /// Looks again at a segment that could not be read. Returns whether it has been cut or deleted.
    pub(super) fn measure_again(&self, start: u64) -> io::Result<bool> {
        let mut writing = lock(&self.writing);
        let path = lock(&self.state).segments.path(start);
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            bytes => bytes?,
        };
        let whole_end = start + whole_frames(&bytes).last().map_or(0, |(_, end)| end as u64);
        let segments = &mut lock(&self.state).segments;
        let end = segments.end();
        let mut all = segments.list.iter_mut();
        let Some(cut) =
            all.find(|each| each.start == start && each.end > start + bytes.len() as u64)
        else {
            return Ok(false);
        };
        writing.keys.forget(whole_end..std::mem::replace(&mut cut.end, whole_end));
        writing.open = None;
        keep_end(segments, end);
        Ok(true)
    }

    /// In words, what the disk has lost of the posts that the job has yet to read.
    pub fn loss(&self) -> Option<String> {
        let state = lock(&self.state);
        let unread = state.segments.end().saturating_sub(state.read_to);
        match unread - state.unread_bytes() {
            _ if state.was_missing && !state.cuts.is_empty() => Some(state.missing_folder()),
            0 => None,
            bytes => Some(state.missing_posts(bytes, "")),
        }
    }
}

impl State {
    fn source(&self) -> std::ffi::os_str::Display<'_> {
        self.segments.folder.file_name().unwrap_or_default().display()
    }

    pub(super) fn missing_posts(&self, bytes: u64, place: &str) -> String {
        format!(
            "source `{}` has lost acknowledged posts: {bytes} bytes{place} are gone from the disk, as a `.posts` file was cut or deleted; send them again",
            self.source()
        )
    }

    pub(super) fn missing_folder(&self) -> String {
        format!(
            "the folder of source `{}` is gone from the disk, so any posts that waited in it are lost; send them again",
            self.source()
        )
    }
}
