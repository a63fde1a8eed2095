//! The files in the folders that a source follows, and whose they are by their names.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use plimsoll_plan::MAX_PARTITIONS;

use crate::globs::is_absence;
use crate::input::file::FileVersion;
use crate::input::follow::SourceFiles;
use crate::paths;
use crate::root::{MetadataExt, plain};
use crate::rotation::{is_unsupported_archive, rotated_from};

/// When a file was last written to, in seconds and nanoseconds since 1970.
pub(super) type Modified = (i64, i64);

pub(super) struct ListedFile {
    pub stamp: FileVersion,
    pub modified: Modified,
    /// Whether that second is over, so that any further write has a later one.
    pub is_quiet: bool,
    /// When it was last written to, renamed or given a time.
    pub changed: Modified,
    /// The partition that it would belong to; `None` if it is none of the source's business.
    pub owner: Option<String>,
    /// Whether it has that partition's own name, and not that of a rotated file.
    pub is_own: bool,
    pub is_matched: bool,
}

impl ListedFile {
    pub fn is_being_written(&self) -> bool {
        const SECONDS: u64 = 2;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
        now.abs_diff(self.modified.0) <= SECONDS
    }
}

/// The latest time at which the file can have been written. `bzip2` keeps only whole seconds.
pub(super) fn latest_write(path: &Path, seen: &ListedFile) -> Modified {
    match seen.modified {
        (second, 0) if is_unsupported_archive(path) => {
            seen.changed.clamp(seen.modified, (second, 999_999_999))
        }
        exact => exact,
    }
}

pub(super) type Listing = BTreeMap<PathBuf, ListedFile>;

/// By partition, a digest of which file has which of its names.
pub(super) fn layout(listing: &Listing) -> HashMap<String, u64> {
    let (mut digests, hasher) = (HashMap::new(), BuildHasherDefault::<DefaultHasher>::new());
    for (path, ListedFile { stamp, owner, .. }) in listing {
        let Some(owner) = owner else { continue };
        *digests.entry(owner.clone()).or_default() ^= hasher.hash_one((path, stamp.inode));
    }
    digests
}

/// The paths that are partitions' names, or could be.
struct Names {
    matched: BTreeSet<PathBuf>,
    /// The matched names, and those that were matched by earlier scans.
    all: BTreeSet<PathBuf>,
    /// Of those that are links, where each leads; and for each such file, the link that it is read through.
    targets: HashMap<PathBuf, PathBuf>,
    links: HashMap<PathBuf, PathBuf>,
}

impl Names {
    /// The name that a file belongs to, and whether it still has it.
    fn owner_of(&self, path: &Path) -> Option<(&PathBuf, bool)> {
        let known = |base: PathBuf| self.links.get(&base).or(self.all.get(&base));
        let rotated = || rotated_from(path).into_iter().rev().find_map(known);
        (self.links.get(path).map(|link| (link, true)))
            .or_else(|| rotated().map(|name| (name, false)))
            .or_else(|| self.matched.get(path).map(|name| (name, true)))
    }
}

pub(super) fn folder_of(path: &Path) -> PathBuf {
    path.parent().unwrap_or(path).into()
}

impl SourceFiles {
    pub(super) fn list(&mut self) -> Listing {
        let names = self.names();
        let mut users = BTreeMap::<PathBuf, BTreeSet<String>>::new();
        for path in &names.all {
            let owner = names.owner_of(path).map_or(path, |(owner, _)| owner);
            let own_path = names.targets.get(path).unwrap_or(path);
            for folder in [path, own_path].map(|path| folder_of(path)) {
                users.entry(folder).or_default().insert(self.name_of(owner));
            }
        }
        for (name, chain) in &self.chains {
            for track in &chain.tracks {
                users.entry(folder_of(&track.path)).or_default().insert(name.clone());
            }
        }
        for folder in self.archive_folders() {
            users.entry(folder).or_default();
        }
        let mut listing = Listing::new();
        for (folder, users) in users {
            match self.list_folder(&folder, &names, &mut listing) {
                Ok(true) => {}
                Ok(false) => users.iter().for_each(|name| {
                    self.chains
                        .get_mut(name)
                        .into_iter()
                        .for_each(|own| own.changed_during_scan = true)
                }),
                Err(error) if is_absence(&error) => {}
                Err(error) => {
                    let shown = format!("the folder {}", self.name_of(&folder.join(".")));
                    users.iter().for_each(|name| self.block(name, &shown, &error));
                }
            }
        }
        self.targets = names.targets;
        listing
    }

    /// Returns whether the folder was at rest meanwhile.
    fn list_folder(
        &mut self,
        folder: &Path,
        names: &Names,
        listing: &mut Listing,
    ) -> io::Result<bool> {
        let before = FileVersion::of(&self.root.metadata(folder)?);
        // The file system's clock lags a little.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let second = now.saturating_sub(Duration::from_millis(50)).as_secs() as i64;
        let mut entries = self.root.list(folder)?;
        // Rotation moves files to higher numbers, and so towards the names that are yet to be looked at.
        entries.sort_by(|(a, _), (b, _)| (a.len(), a).cmp(&(b.len(), b)));
        let paths = entries.into_iter().map(|(name, _)| folder.join(name));
        for path in paths.filter(|path| !names.targets.contains_key(path)) {
            let (owner, is_own) = names.owner_of(&path).unzip();
            let owner = owner.map(|owner| self.name_of(owner));
            match (self.root.metadata(&path), owner) {
                (Ok(metadata), owner) if metadata.is_file() => {
                    let seen = ListedFile {
                        stamp: FileVersion::of(&metadata),
                        modified: (metadata.mtime(), metadata.mtime_nsec()),
                        is_quiet: metadata.mtime() < second,
                        changed: (metadata.ctime(), metadata.ctime_nsec()),
                        owner,
                        is_own: is_own == Some(true),
                        is_matched: is_own == Some(true) || names.matched.contains(&path),
                    };
                    listing.insert(path, seen);
                }
                (Err(error), Some(owner)) if !is_absence(&error) => {
                    self.block(&owner, &self.name_of(&path), &error)
                }
                _ => {}
            }
        }
        Ok(before == FileVersion::of(&self.root.metadata(folder)?))
    }

    fn names(&mut self) -> Names {
        let matched = self.matched();
        let mut all: BTreeSet<_> = self.chains.keys().map(|name| self.path_of(name)).collect();
        all.extend(matched.iter().cloned());
        let targets = self.link_targets(&all);
        let mut links = HashMap::new();
        for (link, target) in all.iter().filter_map(|link| Some((link, targets.get(link)?))) {
            let has_own_partition = all.contains(target) && !rotated_from(target).contains(link);
            if !has_own_partition && !links.contains_key(target) {
                links.insert(target.clone(), link.clone());
            } else if let Some(chain) = self.chains.get_mut(&self.name_of(link)) {
                // Its file is read under another name, so none is waited for.
                chain.has_been_there = true;
            }
        }
        Names { matched, all, targets, links }
    }

    fn matched(&mut self) -> BTreeSet<PathBuf> {
        let (folder, mut matched) = (self.patterns.folder.clone(), BTreeSet::new());
        let mut is_sure = true;
        for glob in self.patterns.globs.clone() {
            if self.is_first_scan && glob::Pattern::escape(&glob) == glob {
                self.chain(&self.name_of(&self.path_of(&glob))).has_been_there = false;
            }
            let cause = match paths::matches(&self.root, &folder, &glob) {
                Ok(paths) if paths.len() > MAX_PARTITIONS => {
                    format!("more than {MAX_PARTITIONS} files match")
                }
                Ok(paths) => {
                    if paths.is_empty() && self.is_first_scan {
                        self.warn_once(format!("no file matches `{glob}` yet; waiting for one"));
                    }
                    matched.extend(paths);
                    continue;
                }
                Err(problem) => problem.cause,
            };
            // A partition of this name holds the watermark for the files that cannot be seen.
            self.block(&self.name_of(&self.path_of(&glob)), &format!("all of `{glob}`"), &cause);
            is_sure = false;
        }
        self.has_no_file = is_sure && matched.is_empty();
        matched
    }

    /// Each folder keeps one spelling, so that no file is listed twice.
    fn link_targets(&self, names: &BTreeSet<PathBuf>) -> HashMap<PathBuf, PathBuf> {
        let targets = names.iter().filter_map(|name| Some((name, self.root.link_target(name)?)));
        let targets: Vec<_> = targets.collect();
        if targets.is_empty() {
            return HashMap::new();
        }
        let folders: HashSet<_> = names.iter().map(|name| folder_of(name)).collect();
        let spellings: BTreeSet<_> =
            folders.into_iter().map(|folder| (self.root.resolved(&folder), folder)).collect();
        let spellings: HashMap<_, _> = spellings.into_iter().collect();
        let home = self.root.resolved(&self.patterns.folder);
        let spelled = |target: &Path| {
            let known = spellings.get(target.parent()?).zip(target.file_name());
            let below_home = || Some(self.patterns.folder.join(target.strip_prefix(&home).ok()?));
            known.map(|(folder, name)| folder.join(name)).or_else(below_home)
        };
        let each = targets
            .into_iter()
            .map(|(link, target)| (link.clone(), plain(&spelled(&target).unwrap_or(target))));
        each.collect()
    }
}
