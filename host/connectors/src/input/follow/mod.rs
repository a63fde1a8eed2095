//! `follow = true`.
//!
//! A partition is a name, such as `app.log`. It reads each file that has had that name, oldest first.
//! Files are known by their contents, so neither a rename nor a copy makes one look new.

mod adopt;
mod chain;
mod folders;
mod listing;
mod missing;
mod open_file;
mod pace;
mod scan;
mod tracked_file;
mod unsupported_archives;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use glob::Pattern;
use plimsoll_formats::Decoder;
use plimsoll_plan::{Decoding, Patterns, Size};

use self::chain::RotationChain;
pub use self::missing::missing_file;
use self::pace::ScanPace;
pub use self::tracked_file::FollowedFile;
use self::tracked_file::TrackedFile;
use crate::globs::would_match;
use crate::input::{Position, Read, ReadOptions, Reader, Supply};
use crate::root::plain;
use crate::{Root, Warn};

/// How long a rotation may take, from the old file's going to the new one's coming.
const GRACE: Duration = Duration::from_secs(1);

/// With more files than this, each is closed between reads.
const MAX_OPEN_FILES: usize = 128;

/// How many of the files that have gone are remembered. Files go oldest first, so these are the ones that a rewind needs.
const REMEMBERED_FILES: usize = 64;

/// All files of one source, shared with its partitions' readers.
pub struct Follower(Rc<RefCell<SourceFiles>>);

struct SourceFiles {
    root: Root,
    patterns: Patterns,
    decoding: Arc<Decoding>,
    max_record: Size,
    /// The job's output files, which must not be mistaken for copies of its input.
    outputs: Vec<PathBuf>,
    warn: Warn,
    warned: HashSet<String>,
    chains: BTreeMap<String, RotationChain>,
    /// The last files that were read and have gone, oldest first.
    gone: VecDeque<FollowedFile>,
    /// Where the names lead that are links.
    targets: HashMap<PathBuf, PathBuf>,
    is_first_scan: bool,
    has_no_file: bool,
    /// The first thing that the last scan could not read, and why.
    unreadable: Option<String>,
    next_scan: Instant,
    pace: ScanPace,
    keeps_open: bool,
}

impl Follower {
    /// `saved` is `None` for a job that starts afresh.
    pub fn new(
        (patterns, decoding): (&Patterns, &Arc<Decoding>),
        ReadOptions { root, max_record, .. }: ReadOptions,
        outputs: Vec<PathBuf>,
        warn: Warn,
        saved: Option<&[FollowedFile]>,
    ) -> Self {
        let (gone, there): (Vec<_>, Vec<_>) =
            saved.into_iter().flatten().partition(|file| file.gone.is_some());
        let mut files = SourceFiles {
            root,
            patterns: patterns.clone(),
            decoding: decoding.clone(),
            max_record,
            outputs: outputs.iter().map(|path| plain(path)).collect(),
            warn,
            warned: HashSet::new(),
            chains: BTreeMap::new(),
            gone: gone.into_iter().cloned().collect(),
            targets: HashMap::new(),
            is_first_scan: saved.is_none(),
            has_no_file: false,
            unreadable: None,
            next_scan: Instant::now(),
            pace: ScanPace::default(),
            keeps_open: there.len() <= MAX_OPEN_FILES,
        };
        for file in there {
            if !files.follows(&file.partition) {
                continue;
            }
            let mut track = files.new_track(&file.partition, files.path_of(&file.path), file.inode);
            track.resume(file);
            files.chain(&file.partition).tracks.push(track);
        }
        Self(Rc::new(RefCell::new(files)))
    }

    /// Looks at the files if it is time to. Returns the names that now need a partition.
    pub fn scan(&self) -> Vec<String> {
        let (files, started) = (&mut *self.0.borrow_mut(), Instant::now());
        if started < files.next_scan {
            return Vec::new();
        }
        files.scan();
        let is_awaited = files.chains.values().any(RotationChain::wants_scan);
        files.next_scan = started + files.pace.period_after(started.elapsed(), is_awaited);
        let wanting = files.chains.iter_mut().filter(|(_, chain)| {
            !chain.has_partition
                && (chain.vacant_since.is_none() || chain.supply() != Supply::Exhausted)
        });
        let names = wanting.map(|(name, chain)| {
            chain.has_partition = true;
            name.clone()
        });
        names.collect()
    }

    pub fn time_until_scan(&self) -> Duration {
        self.0.borrow().next_scan.saturating_duration_since(Instant::now())
    }

    /// Whether the last scan found that no file matches.
    pub fn has_no_file(&self) -> bool {
        self.0.borrow().has_no_file
    }

    /// What holds the watermark because it cannot be read, with the cause.
    pub fn unreadable(&self) -> Option<String> {
        self.0.borrow().unreadable.clone()
    }

    /// A reader for the partition `name`. If the source no longer follows that name, the reader ends at once.
    pub fn reader(&self, name: &str) -> Box<dyn Reader> {
        let files = &mut *self.0.borrow_mut();
        if !files.chains.contains_key(name) && files.follows(name) {
            files.chain(name).has_been_there = !files.spells_out(name);
        }
        files.chains.get_mut(name).into_iter().for_each(|chain| chain.has_partition = true);
        Box::new(FollowedPartition { files: self.0.clone(), name: name.into(), has_ended: false })
    }

    pub fn save(&self) -> Vec<FollowedFile> {
        let files = self.0.borrow();
        let saved = files.chains.iter().flat_map(|(name, chain)| {
            chain.tracks.iter().map(|track| track.save(name, files.name_of(&track.path)))
        });
        files.gone.iter().cloned().chain(saved).collect()
    }
}

impl SourceFiles {
    /// Whether the source's globs match `name`. They may not, if `path` was edited after a checkpoint.
    fn follows(&self, name: &str) -> bool {
        let (Patterns { folder, globs }, path) = (&self.patterns, self.path_of(name));
        globs.iter().any(|glob| would_match(folder, glob, &path, plain))
    }

    /// The files of the partition `name`. Adds the partition if it is new.
    fn chain(&mut self, name: &str) -> &mut RotationChain {
        let own_path = self.own_path(name);
        let new = || RotationChain { own_path, has_been_there: true, ..RotationChain::default() };
        self.chains.entry(name.into()).or_insert_with(new)
    }

    /// Whether `path` names it without a wildcard, so that it is waited for if it has no file.
    fn spells_out(&self, name: &str) -> bool {
        let mut literal = self.patterns.globs.iter().filter(|glob| Pattern::escape(glob) == **glob);
        literal.any(|glob| self.path_of(glob) == self.path_of(name))
    }

    /// Until the next scan, the partition holds the watermark and takes on no new file.
    fn block(&mut self, partition: &str, unreadable: &str, cause: &dyn Display) {
        self.chain(partition).is_blocked = true;
        self.unreadable.get_or_insert_with(|| format!("{unreadable}: {cause}"));
        self.warn_once(format!(
            "cannot read {unreadable}, and will keep trying; the watermark waits for it: {cause}"
        ));
    }

    fn own_path(&self, name: &str) -> PathBuf {
        let path = self.path_of(name);
        self.targets.get(&path).cloned().unwrap_or(path)
    }

    fn path_of(&self, name: &str) -> PathBuf {
        plain(&self.patterns.folder.join(name))
    }

    fn name_of(&self, path: &Path) -> String {
        let folder = plain(&self.patterns.folder);
        path.strip_prefix(folder).unwrap_or(path).display().to_string()
    }

    fn new_track(&self, partition: &str, path: PathBuf, inode: u64) -> TrackedFile {
        TrackedFile::new(
            self.root.clone(),
            path,
            inode,
            Decoder::new(partition, &self.decoding, self.max_record),
        )
    }

    fn note_gone(&mut self, partition: &str, track: &TrackedFile) {
        let number = self.gone.back().and_then(|last| last.gone).unwrap_or(0).saturating_add(1);
        let file = track.save(partition, self.name_of(&track.path));
        self.gone.push_back(file.with_gone(Some(number)));
        if self.gone.len() > REMEMBERED_FILES {
            self.gone.pop_front();
        }
    }

    fn warn_once(&mut self, message: String) {
        if !self.warned.contains(&message) {
            (self.warn)(&message);
            self.warned.insert(message);
        }
    }
}

struct FollowedPartition {
    files: Rc<RefCell<SourceFiles>>,
    name: String,
    has_ended: bool,
}

impl Reader for FollowedPartition {
    fn supply(&mut self) -> Supply {
        match self.files.borrow().chains.get(&self.name) {
            Some(chain) if !chain.is_over() => chain.supply(),
            _ => Supply::Ready,
        }
    }

    fn read(&mut self, wanted: usize) -> Result<Read> {
        let SourceFiles { chains, next_scan, keeps_open, .. } = &mut *self.files.borrow_mut();
        let Some(chain) = chains.get_mut(&self.name).filter(|_| !self.has_ended) else {
            return Ok(Read::End);
        };
        while let Some(track) =
            chain.next_track().map(|index| &mut chain.tracks[index]).filter(|own| own.has_more())
        {
            let chunk = track.read(wanted)?;
            track.close_if_idle(*keeps_open);
            if track.stamp.is_none() && chunk.entries.is_empty() {
                // It is being rotated. What follows it waits until it has been found again.
                *next_scan = Instant::now();
                return Ok(Read::Silent);
            }
            if !chunk.entries.is_empty() {
                return Ok(Read::Records(chunk));
            }
        }
        self.has_ended = chain.is_over();
        chain.has_partition = !self.has_ended;
        Ok(if self.has_ended { Read::End } else { Read::Silent })
    }

    fn position(&self) -> Option<Position> {
        None
    }
}
