//! Works out which of the files that a source does not know are new, and which only repeat others.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use crate::globs::is_absence;
use crate::input::follow::listing::{ListedFile, Listing, Modified, latest_write};
use crate::input::follow::open_file::OpenFile;
use crate::input::follow::tracked_file::TrackedFile;
use crate::input::follow::{MAX_OPEN_FILES, SourceFiles};
use crate::rotation::{
    Scheme, Shape, date_in, is_supported_archive, is_unsupported_archive, perhaps_copied_from,
    rotated_from, shapes,
};

/// The known rotation schemes by shape. Each has its partition, and the time from which a file may be an unseen rotation.
pub(super) type Schemes = HashMap<Shape, Vec<(Scheme, String, Modified)>>;

impl SourceFiles {
    /// The partition whose file this one may be a copy of.
    fn original_of(&self, path: &Path, seen: &ListedFile) -> Option<String> {
        let owner = seen.owner.as_ref()?;
        if !seen.is_own {
            return Some(owner.clone());
        }
        if self.is_first_scan || self.chains.get(owner).is_some_and(|own| own.has_partition) {
            return None;
        }
        let mut names = perhaps_copied_from(path).into_iter().map(|path| self.name_of(&path));
        names.find(|name| self.chains.contains_key(name))
    }

    /// The new files that only repeat the start of another, as while that is copied or packed. Also returns the
    /// partitions that have any new file.
    pub(super) fn copies(&mut self, listing: &Listing) -> (HashSet<PathBuf>, HashSet<String>) {
        let tracks = self.chains.values().flat_map(|chain| &chain.tracks);
        let known: HashSet<_> = tracks.map(|track| (&track.path, track.inode)).collect();
        let is_new = |(path, seen): &(&PathBuf, &ListedFile)| {
            (seen.owner.is_some() || is_supported_archive(path))
                && !known.contains(&(*path, seen.stamp.inode))
        };
        let (mut copies, mut doubted) = (HashSet::new(), HashSet::new());
        for (path, seen) in listing.iter().filter(is_new).collect::<Vec<_>>() {
            let original = self.original_of(path, seen);
            let decompressed = Some(path.with_extension(""))
                .filter(|decompressed| {
                    is_supported_archive(path) && listing.contains_key(decompressed)
                })
                .filter(|decompressed| !seen.is_own || listing[decompressed].is_matched);
            let current = original.as_ref().map(|name| self.own_path(name));
            // An archive is known by its start alone, which the files of one log may share.
            let current =
                current.filter(|_| !is_supported_archive(path) || seen.is_being_written());
            doubted.extend(original);
            for other in decompressed.into_iter().chain(current) {
                match self.starts(path, &other) {
                    Ok(false) => continue,
                    Ok(true)
                        if seen.is_own && seen.stamp.length > 0 && !seen.is_being_written() =>
                    {
                        self.warn_of_copy(path)
                    }
                    Ok(true) => {}
                    // If the file itself cannot be opened, its adoption says so.
                    Err(_) if self.root.read(path).is_err() => continue,
                    Err(_) => {}
                }
                copies.insert(path.clone());
            }
        }
        (copies, doubted)
    }

    /// Whether all that `path` has is the start of `other`.
    fn starts(&self, path: &Path, other: &Path) -> io::Result<bool> {
        let print = OpenFile::open(&self.root, path)?.edges().print();
        match OpenFile::open(&self.root, other) {
            Err(error) if is_absence(&error) => Ok(print.length == 0),
            other => Ok(other?.find(print).is_some()),
        }
    }

    fn warn_of_copy(&mut self, path: &Path) {
        let name = self.name_of(path);
        self.warn_once(format!(
            "{name} is taken for a copy of lines that have been read, and is passed over"
        ));
    }

    /// `listing` has the files that are neither known nor copies.
    pub(super) fn adopt_all(&mut self, listing: Listing) {
        let schemes = self.schemes();
        // While a file of theirs is unaccounted for, a new one may turn out to be it.
        let is_unsure = |track: &TrackedFile| track.misses == 1 && track.print.length > 0;
        let (mut unsure, mut inodes) = (HashSet::new(), HashSet::new());
        for (name, chain) in &self.chains {
            if chain.is_blocked || chain.tracks.iter().any(|own| own.is_sought() && is_unsure(own))
            {
                unsure.insert(name.clone());
            }
            let held = chain.tracks.iter().filter(|track| track.is_found || chain.is_blocked);
            inodes.extend(held.map(|track| (name.clone(), track.inode)));
        }
        let mut total = self.chains.values().map(|chain| chain.tracks.len()).sum::<usize>();
        for (path, mut seen) in listing {
            if let Some(name) = self.by_scheme(&schemes, &path, &seen) {
                // A scheme that has only just been learnt leaves its sealed archives to the next scan.
                if is_unsupported_archive(&path) || !self.is_no_copy(&path, name) {
                    self.chain(name).changed_during_scan = true;
                    continue;
                }
                (seen.owner, seen.is_own) = (Some(name.clone()), false);
            }
            let Some(owner) = &seen.owner else { continue };
            let original = self.original_of(&path, &seen);
            let partition = original.clone().unwrap_or(owner.clone());
            let is_blocked = self.chains.get(owner).is_some_and(|own| own.is_blocked);
            if (unsure.contains(&partition) && (original.is_some() || is_blocked))
                || (!inodes.insert((partition, seen.stamp.inode)) && original.is_some())
            {
                continue;
            }
            total += 1;
            self.keeps_open &= total <= MAX_OPEN_FILES;
            if let Err(error) = self.adopt(&path, &seen, owner, original) {
                self.block(owner, &self.name_of(&path), &error);
            }
        }
    }

    /// What the known files show of rotations that no name gives away, such as to `app-1.log` or `old/app.log.1`.
    pub(super) fn schemes(&self) -> Schemes {
        let mut schemes = Schemes::new();
        for (name, chain) in &self.chains {
            let is_telling = |track: &&TrackedFile| {
                track.is_found
                    && !track.is_current
                    && !rotated_from(&track.path).contains(&chain.own_path)
            };
            for track in chain.tracks.iter().filter(is_telling) {
                let since = track.first_modified.unwrap_or(track.modified);
                if let Some(scheme) = Scheme::of(&chain.own_path, &track.path) {
                    let known = schemes.entry(scheme.shape.clone()).or_default();
                    known.push((scheme, name.clone(), since));
                }
            }
        }
        schemes
    }

    /// The partition whose rotated file this is, if its name alone does not say so.
    pub(super) fn by_scheme<'a>(
        &self,
        schemes: &'a Schemes,
        path: &Path,
        seen: &ListedFile,
    ) -> Option<&'a String> {
        let has_partition =
            |name: &String| self.chains.get(name).is_some_and(|own| own.has_partition);
        if schemes.is_empty()
            || seen.owner.as_ref().is_some_and(|name| !seen.is_own || has_partition(name))
        {
            return None;
        }
        let mut alike = shapes(path).filter_map(|shape| schemes.get(&shape)).flatten();
        let written = latest_write(path, seen);
        let fitting = alike.find(|(scheme, _, since)| written > *since && scheme.fits(path));
        fitting.map(|(_, name, _)| name)
    }

    /// Whether `path` is surely no copy of the partition's current file, which may just have been truncated.
    fn is_no_copy(&self, path: &Path, partition: &str) -> bool {
        let is_intact = |track: &TrackedFile| {
            OpenFile::open(&self.root, &track.path)
                .is_ok_and(|mut view| view.find(track.print).is_some())
        };
        let tracks = self.chains.get(partition).into_iter().flat_map(|chain| &chain.tracks);
        self.starts(path, &self.own_path(partition)).is_ok_and(|is_copy| !is_copy)
            && tracks.filter(|track| track.has_own_name()).all(is_intact)
    }

    fn adopt(
        &mut self,
        path: &Path,
        seen: &ListedFile,
        owner: &str,
        original: Option<String>,
    ) -> io::Result<()> {
        let mut track = self.new_track(owner, path.into(), seen.stamp.inode);
        (track.modified, track.first_modified) = (seen.modified, Some(seen.modified));
        (track.is_found, track.is_current) = (true, seen.is_own);
        track.is_ignored = !seen.is_matched
            && (self.is_from_before_first_run(owner, path, seen)
                || self.was_passed_over_packed(owner, path, seen));
        let mut partition = owner;
        match track.open().map(drop) {
            Err(_) if track.is_ignored => {}
            Err(error) => return Err(error),
            Ok(()) => {
                if !track.view.take().is_some_and(|view| track.recognise(view)) {
                    // It has moved since it was listed.
                    self.chain(owner).changed_during_scan = true;
                    return Ok(());
                }
                track.close_if_idle(self.keeps_open);
            }
        }
        if let Some(original) = original.as_ref().filter(|_| !track.is_ignored)
            && self.is_backup(original, &track)?
        {
            self.warn_of_copy(path);
            (track.is_ignored, track.is_current, partition) = (true, false, original);
        }
        self.chain(partition).tracks.push(track);
        Ok(())
    }

    fn is_from_before_first_run(&self, partition: &str, path: &Path, seen: &ListedFile) -> bool {
        // A checkpoint without times does not list the old files that have dates in their names or lie beside a link's target.
        let is_unlisted =
            date_in(path).is_some() || self.targets.contains_key(&self.path_of(partition));
        let tracks = self.chains.get(partition).into_iter().flat_map(|chain| &chain.tracks);
        let untimed = tracks.filter(|own| own.first_modified.is_none() && !own.is_ignored);
        let oldest = untimed.map(|track| track.modified).min();
        self.is_first_scan || (is_unlisted && Some(seen.modified) < oldest)
    }

    /// Whether the new file only repeats the start of another of the partition's files.
    fn is_backup(&mut self, partition: &str, new: &TrackedFile) -> io::Result<bool> {
        let tracks = self.chains.get_mut(partition).into_iter().flat_map(|chain| &mut chain.tracks);
        let could_hold = |track: &&mut TrackedFile| {
            track.decoder.fed() > 0
                && (1..=track.print.length).contains(&new.print.length)
                && track.edges.shares_start_with(&new.edges)
        };
        for track in tracks.filter(could_hold).filter(|_| !is_supported_archive(&new.path)) {
            let is_backup = track.open()?.is_some_and(|own| own.find(new.print).is_some());
            track.close_if_idle(self.keeps_open);
            if is_backup {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
