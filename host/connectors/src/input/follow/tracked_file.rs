//! One followed file, under whatever name it has come to have.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, anyhow, bail};
use plimsoll_formats::{Bookmark, Decoder, Flow, MULTILINE_WAIT};
use serde::{Deserialize, Serialize};

use crate::Root;
use crate::globs::is_absence;
use crate::input::Chunk;
use crate::input::bytes::explain;
use crate::input::file::FileVersion;
use crate::input::follow::GRACE;
use crate::input::follow::listing::Modified;
use crate::input::follow::open_file::{Decompressor, Fingerprint, HeadAndTail, OpenFile};

/// What a checkpoint holds of a followed file. Its serialized form is part of the format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FollowedFile {
    pub partition: String,
    /// Where it was last seen, from the job's folder.
    pub path: String,
    pub(super) inode: u64,
    pub(super) print: Fingerprint,
    pub(in crate::input) bookmark: Bookmark,
    /// It was rotated away before the job first started, and is not read.
    pub is_ignored: bool,
    /// It has been rotated away and read to its end.
    pub is_finished: bool,
    #[serde(default)]
    first_modified: Option<Modified>,
    #[serde(default)]
    is_unplaced: bool,
    #[serde(default)]
    modified: Modified,
    #[serde(default)]
    is_quiet: bool,
    #[serde(default)]
    is_read_whole: bool,
    #[serde(default, rename = "is_sealed_away")]
    is_in_unsupported_archive: bool,
    /// Set for a file that was read and has gone, to its number among those. It is kept only to refuse a rewind.
    #[serde(default)]
    pub gone: Option<u64>,
}

impl FollowedFile {
    pub fn lines(&self) -> u64 {
        self.bookmark.lines
    }

    pub(super) fn with_gone(self, gone: Option<u64>) -> Self {
        Self { gone, ..self }
    }
}

/// Whether a file's place among its partition's files is known, which it must be before it is read.
///
/// A scan may miss a file that is being renamed or copied. But the next one starts after this file's first bytes were
/// seen, when all older files exist.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OrderState {
    /// It is empty, or the present scan is the first to see its bytes.
    New,
    Seen {
        since: Instant,
        scans: u32,
    },
    Placed,
}

pub(super) struct TrackedFile {
    pub root: Root,
    pub path: PathBuf,
    pub inode: u64,
    /// The file's version at the last scan. `None` stops reading until a scan finds the file again.
    pub stamp: Option<FileVersion>,
    /// When it had last been written to: as of the last look, and of the first.
    pub modified: Modified,
    pub first_modified: Option<Modified>,
    /// Whether the last look came after the second of `modified`.
    pub is_quiet: bool,
    /// By the checkpoint, it had been read to its end as of `modified`. It has not been found since.
    pub was_read_whole: bool,
    /// The file is gone, and an archive that the job cannot decompress is assumed to hold it.
    pub is_in_unsupported_archive: bool,
    pub view: Option<OpenFile>,
    /// The decompressor's state, kept while the file is closed.
    decompressor: Option<Decompressor>,
    /// The fingerprint of the bytes seen so far, which include all that were read.
    pub print: Fingerprint,
    /// The bytes behind `print`, once the file has been found in this run.
    pub edges: HeadAndTail,
    pub decoder: Decoder,
    pub order: OrderState,
    /// Whether it had the partition's own name when it was last found.
    pub is_current: bool,
    pub is_ignored: bool,
    is_compressed: bool,
    /// Whether the present scan has found it.
    pub is_found: bool,
    /// When its end was reached, unless it has grown since.
    pub drained_at: Option<Instant>,
    /// When it was first missed, and by how many scans since.
    pub missed_at: Option<Instant>,
    pub misses: u32,
    /// It is an archive that has no end yet.
    pub is_cut_short: bool,
}

impl TrackedFile {
    pub fn new(root: Root, path: PathBuf, inode: u64, decoder: Decoder) -> Self {
        Self {
            root,
            path,
            inode,
            stamp: None,
            modified: Modified::default(),
            first_modified: None,
            is_quiet: false,
            was_read_whole: false,
            is_in_unsupported_archive: false,
            view: None,
            decompressor: None,
            print: HeadAndTail::default().print(),
            edges: HeadAndTail::default(),
            decoder,
            order: OrderState::New,
            is_current: false,
            is_ignored: false,
            is_compressed: false,
            is_found: false,
            drained_at: None,
            missed_at: None,
            misses: 0,
            is_cut_short: false,
        }
    }

    pub fn resume(&mut self, saved: &FollowedFile) {
        self.decoder.resume(&saved.bookmark);
        (self.print, self.first_modified) = (saved.print, saved.first_modified);
        (self.modified, self.is_quiet) = (saved.modified, saved.is_quiet);
        (self.was_read_whole, self.is_in_unsupported_archive) =
            (saved.is_read_whole, saved.is_in_unsupported_archive);
        self.is_ignored = saved.is_ignored;
        self.drained_at = saved.is_finished.then(Instant::now);
        self.order = if saved.is_unplaced { OrderState::New } else { OrderState::Placed };
    }

    pub fn save(&self, partition: &str, path: String) -> FollowedFile {
        FollowedFile {
            partition: partition.into(),
            path,
            inode: self.inode,
            print: self.print,
            bookmark: self.decoder.bookmark(),
            is_ignored: self.is_ignored,
            is_finished: !self.has_own_name() && self.drained_at.is_some(),
            first_modified: self.first_modified,
            is_unplaced: self.order != OrderState::Placed,
            modified: self.modified,
            is_quiet: self.is_quiet,
            is_read_whole: self.was_read_whole || self.is_read_whole(),
            is_in_unsupported_archive: self.is_in_unsupported_archive,
            gone: None,
        }
    }

    pub fn is_read_whole(&self) -> bool {
        self.drained_at.is_some() && !self.decoder.is_mid_record()
    }

    pub fn has_own_name(&self) -> bool {
        self.is_current && self.missed_at.is_none()
    }

    /// Whether `view` has the bytes that this file is known by. If so, it is taken to be this file.
    pub fn recognise(&mut self, mut view: OpenFile) -> bool {
        let stamp = view.stamp();
        let print = if self.print.length == 0 { view.edges().print() } else { self.print };
        let Some(edges) = view.find(print) else { return false };
        if self.print.length == 0 {
            self.order = OrderState::New;
        }
        self.settle(view, stamp, edges);
        true
    }

    /// It is the file that `view` shows. `stamp` is from before `edges`.
    pub fn settle(&mut self, view: OpenFile, stamp: Option<FileVersion>, edges: HeadAndTail) {
        (self.stamp, self.inode) = (stamp, stamp.map_or(0, |stamp| stamp.inode));
        self.drained_at = stamp.filter(|stamp| stamp.length == 0).map(|_| Instant::now());
        (self.print, self.is_compressed) = (edges.print(), view.is_compressed());
        (self.view, self.decompressor, self.edges) = (Some(view), None, edges);
    }

    /// `None` if it is closed, and no longer at its path.
    pub fn open(&mut self) -> io::Result<Option<&mut OpenFile>> {
        if self.view.is_none() {
            let is_same =
                |view: &OpenFile| view.stamp().is_some_and(|stamp| stamp.inode == self.inode);
            self.view = match OpenFile::open(&self.root, &self.path) {
                Err(error) if is_absence(&error) => None,
                opened => Some(opened?).filter(is_same),
            };
            self.view.iter_mut().for_each(|view| view.decompressor = self.decompressor.take());
        }
        Ok(self.view.as_mut())
    }

    /// Closes the file, unless descriptors are plentiful or it could not be opened again.
    pub fn close_if_idle(&mut self, keeps_open: bool) {
        let closes =
            |view: &mut OpenFile| self.missed_at.is_none() && !(keeps_open && view.can_stay_open());
        if let Some(view) = self.view.take_if(closes) {
            self.decompressor = view.decompressor.filter(|_| self.has_more());
        }
    }

    /// Whether to stop waiting for lines that continue its last record. That record must go before those
    /// of the next file, and before a file that has gone is forgotten.
    fn is_record_due(&self) -> bool {
        let is_over = |at: Instant| !self.has_own_name() || at.elapsed() >= MULTILINE_WAIT;
        self.decoder.holds_record()
            && match self.stamp {
                _ if self.is_ignored => true,
                Some(_) => self.drained_at.is_some_and(is_over) && self.decoder.awaits_lines(),
                None => self.misses > 1,
            }
    }

    pub fn has_more(&self) -> bool {
        if self.is_record_due() {
            return true;
        }
        let is_last_line_due = |at: Instant| {
            let is_closed = !self.has_own_name() || self.is_compressed;
            is_closed && !self.is_cut_short && at.elapsed() >= GRACE
        };
        !self.is_ignored
            && self.order == OrderState::Placed
            && self.stamp.is_some()
            && self.drained_at.is_none_or(|at| self.decoder.is_mid_record() && is_last_line_due(at))
    }

    /// Whether it has bytes that cannot be read until its order among the rotated files is known.
    pub fn awaits_order(&self) -> bool {
        !self.is_ignored
            && self.order != OrderState::Placed
            && self.stamp.is_some_and(|stamp| stamp.length > 0)
    }

    /// Whether it may have more, and is still being looked for.
    pub fn is_sought(&self) -> bool {
        !self.is_ignored
            && !self.is_in_unsupported_archive
            && self.stamp.is_none()
            && (self.is_current || self.drained_at.is_none())
            && !self.is_given_up()
    }

    pub fn is_given_up(&self) -> bool {
        // A job that is held up scans seldom, and one scan can miss a file.
        const MISSES: u32 = 3;
        self.misses >= MISSES && self.missed_at.is_some_and(|at| at.elapsed() >= GRACE)
    }

    fn decode(&mut self, flow: Flow) -> Result<Chunk> {
        self.decoder.decode(flow).map_err(|error| anyhow!("{error}"))
    }

    pub fn read(&mut self, wanted: usize) -> Result<Chunk> {
        if self.is_record_due() {
            return Ok(self.decoder.release());
        }
        self.decoder.wanted = wanted;
        if self.decoder.has_backlog() {
            return self.decode(Flow::More);
        }
        if self.drained_at.is_some() {
            // Nobody will end the last line of a file that has been closed.
            let chunk = self.decode(Flow::Ended)?;
            self.decoder.resume(&self.decoder.bookmark());
            return Ok(chunk);
        }
        let (print, offset, mut bytes) = (self.print, self.decoder.fed(), vec![0; wanted]);
        // The next scan says why it cannot be opened.
        let read = self.open().ok().flatten().and_then(|view| {
            let read = view.read_at(&mut bytes, offset);
            // Checked afterwards, as the file may be truncated and filled again at any moment.
            (view.is_compressed() || view.find(print).is_some()).then_some(read)
        });
        self.is_cut_short = false;
        match read {
            Some(Ok(0)) => {
                self.drained_at = Some(Instant::now());
                return self.decode(Flow::Silent);
            }
            Some(Ok(count)) => {
                self.edges.extend(offset, &bytes[..count]);
                self.print = self.edges.print();
                let bytes = self.decoder.skip_hole(&bytes[..count]);
                self.decoder.feed(|buffer| buffer.extend_from_slice(bytes));
                return self.decode(Flow::More);
            }
            Some(Err(error)) if error.kind() == ErrorKind::UnexpectedEof => {
                (self.drained_at, self.is_cut_short) = (Some(Instant::now()), true);
            }
            Some(Err(error)) => {
                let name = self.path.file_name().unwrap_or_default().display();
                bail!("in {name}, {}, or remove it", explain(&error));
            }
            None => self.stamp = None,
        }
        Ok(Chunk::default())
    }
}
