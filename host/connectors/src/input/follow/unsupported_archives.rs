//! Rotated files that are packed in a way that the job cannot read, such as `app.log.2.xz`.
//!
//! Only their names and times can tell whether they have unread lines. Each known file that has gone accounts
//! for one of them. Any other that is new holds its partition.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use crate::input::follow::SourceFiles;
use crate::input::follow::adopt::Schemes;
use crate::input::follow::listing::{ListedFile, Listing, folder_of, latest_write};
use crate::input::follow::tracked_file::TrackedFile;
use crate::rotation::{is_named_after, is_shifted_from, is_unsupported_archive, unpacked_path};

const REMEDY: &str = "only `.gz` and `.zst` archives are read; unpack it where it is, or remove it to go on without its lines";

/// Whether the archive has the time of the file's last write that the job knows of, and cannot have a later one.
fn has_time_of(track: &TrackedFile, seen: &ListedFile) -> bool {
    let is_closed = track.is_ignored || (!track.is_current && track.drained_at.is_some());
    seen.modified == track.modified
        || (seen.modified == (track.modified.0, 0) && (track.is_quiet || is_closed))
}

/// Whether all that the file had is read, will be, or is not to be.
fn is_safe(track: &TrackedFile) -> bool {
    track.is_ignored || track.stamp.is_some() || (!track.is_current && track.is_read_whole())
}

/// Which of a partition's files the archive was made of, if nothing is lost by passing it over.
fn original(
    tracks: &[TrackedFile],
    taken: &HashSet<usize>,
    path: &Path,
    seen: &ListedFile,
) -> Option<usize> {
    let gone = tracks.iter().enumerate().filter(|(index, track)| {
        track.missed_at.is_some()
            && !track.is_in_unsupported_archive
            && !taken.contains(index)
            && !is_unsupported_archive(&track.path)
            && track.modified <= latest_write(path, seen)
    });
    let by_time = gone
        .clone()
        .find(|(_, track)| (is_safe(track) || track.was_read_whole) && has_time_of(track, seen));
    // Some tools give an archive the time at which they made it.
    let by_name = || {
        gone.clone().filter(|(_, track)| is_safe(track)).find(|&(index, track)| {
            let is_newer_than = |later: &TrackedFile| {
                later.is_found && !later.is_ignored && is_shifted_from(&later.path, path)
            };
            (track.is_current || is_shifted_from(path, &track.path))
                && !tracks[index..].iter().any(is_newer_than)
        })
    };
    by_time.or_else(by_name).map(|(index, _)| index)
}

impl SourceFiles {
    /// Returns the archives that lie beside their contents. Contents that are still being unpacked leave the listing.
    pub(super) fn pair_archives_with_contents(&self, listing: &mut Listing) -> HashSet<PathBuf> {
        let archives = listing.iter().filter(|(path, _)| is_unsupported_archive(path));
        let archives: Vec<_> = archives.map(|(path, seen)| (path.clone(), seen.modified)).collect();
        let is_known = |path: &Path| {
            let mut tracks = self.chains.values().flat_map(|chain| &chain.tracks);
            tracks.any(|track| track.path == path && track.missed_at.is_none())
        };
        let mut paired = HashSet::new();
        for (path, modified) in archives {
            let twin = unpacked_path(&path);
            let Some(seen) = listing.get(&twin) else { continue };
            if !seen.is_own
                && seen.modified > modified
                && seen.is_being_written()
                && !is_known(&twin)
            {
                listing.remove(&twin);
            } else {
                paired.insert(path);
            }
        }
        paired
    }

    /// Takes the partitions' archives off `listing`, which has the files that are not known.
    pub(super) fn account_for_unsupported(&mut self, listing: &mut Listing) {
        let paths: Vec<_> =
            listing.keys().filter(|path| is_unsupported_archive(path)).cloned().collect();
        if paths.is_empty() {
            return;
        }
        let (schemes, mut archives) = (self.schemes(), BTreeMap::<_, Vec<_>>::new());
        let missed = self.chains.iter().flat_map(|(name, chain)| {
            let tracks = chain.tracks.iter().filter(|track| track.missed_at.is_some());
            tracks.map(move |track| (name, &*chain.own_path, track))
        });
        let missed: Vec<_> = missed.collect();
        for path in paths {
            if let Some(name) = self.partition_of(&schemes, &missed, &path, &listing[&path]) {
                archives.entry(name).or_default().extend(listing.remove_entry(&path));
            }
        }
        for (name, mut archives) in archives {
            // Oldest first. Among those of one instant, that is the one with the highest number.
            archives
                .sort_by(|(a, _), (b, _)| (b.as_os_str().len(), b).cmp(&(a.as_os_str().len(), a)));
            archives.sort_by_key(|(_, seen)| seen.modified);
            if self.is_first_scan || !self.chain(&name).is_blocked {
                self.pass_over_or_hold(&name, archives);
            }
        }
    }

    fn partition_of(
        &self,
        schemes: &Schemes,
        missed: &[(&String, &Path, &TrackedFile)],
        path: &Path,
        seen: &ListedFile,
    ) -> Option<String> {
        // A file's first miss comes before the subfolders are searched for it.
        let may_be = |&&(_, own_path, track): &&(&String, &Path, &TrackedFile)| {
            (track.misses > 1 || seen.is_own)
                && track.modified <= latest_write(path, seen)
                && path.starts_with(folder_of(own_path))
                && is_named_after(path, own_path)
        };
        (seen.owner.as_ref().filter(|_| !seen.is_own))
            .or_else(|| self.by_scheme(schemes, path, seen))
            .or_else(|| missed.iter().find(may_be).map(|(name, ..)| *name))
            .cloned()
    }

    fn pass_over_or_hold(&mut self, partition: &str, archives: Vec<(PathBuf, ListedFile)>) {
        let read = self.chain(partition).tracks.iter().filter(|track| !track.is_ignored);
        let start = read.map(|track| track.first_modified.unwrap_or(track.modified)).min();
        let mut taken = HashSet::new();
        for (path, seen) in archives {
            let (name, is_first_scan) = (self.name_of(&path), self.is_first_scan);
            let tracks = &mut self.chain(partition).tracks;
            if let Some(index) = original(tracks, &taken, &path, &seen) {
                let track = &mut tracks[index];
                taken.insert(index);
                if track.stamp.is_some() && !track.is_ignored && !track.is_read_whole() {
                    // If the job stops before it has read the open file, it needs the archive.
                    continue;
                }
                track.is_in_unsupported_archive = true;
            } else if !is_first_scan && Some(latest_write(&path, &seen)) >= start {
                // The files that are missed may be in it, and are looked for until it has gone.
                tracks.iter_mut().for_each(|track| track.misses = track.misses.min(2));
                self.block(partition, &name, &REMEDY);
                continue;
            } else if is_first_scan && seen.is_matched {
                self.warn_once(format!(
                    "{name} is passed over, as only `.gz` and `.zst` archives are read; unpack it to have it read"
                ));
            }
            let mut track = self.new_track(partition, path, seen.stamp.inode);
            (track.modified, track.first_modified) = (seen.modified, Some(seen.modified));
            (track.is_found, track.is_ignored) = (true, true);
            self.chain(partition).tracks.push(track);
        }
    }

    /// Whether the new file was unpacked from an archive that has nothing to read.
    pub(super) fn was_passed_over_packed(
        &self,
        partition: &str,
        path: &Path,
        seen: &ListedFile,
    ) -> bool {
        let mut tracks = self.chains.get(partition).into_iter().flat_map(|chain| &chain.tracks);
        tracks.any(|track| {
            track.is_ignored
                && track.modified == seen.modified
                && is_unsupported_archive(&track.path)
                && unpacked_path(&track.path) == path
        })
    }
}
