//! Works out where the files are that a source knows: which have stayed, which have moved and which are gone.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::globs::is_absence;
use crate::input::follow::chain::RotationChain;
use crate::input::follow::listing::{ListedFile, Listing, layout};
use crate::input::follow::open_file::OpenFile;
use crate::input::follow::tracked_file::{OrderState, TrackedFile};
use crate::input::follow::{GRACE, MAX_OPEN_FILES, SourceFiles};
use crate::paths;
use crate::rotation::{date_in, is_unsupported_archive, resembles, rotated_from};

/// How long a file that was deleted or moved far stays open for a writer that has not noticed.
const LINGER: Duration = Duration::from_secs(30);

/// One scan's search for the known files. Each that is found is taken off the listing.
struct Search {
    listing: Listing,
    by_inode: HashMap<u64, Vec<PathBuf>>,
    /// The partitions that have new files, which may be copies of one that was truncated after it was listed.
    doubted: HashSet<String>,
}

/// A file that cannot be opened, and why.
type Unreadable = (PathBuf, io::Error);

impl SourceFiles {
    pub(super) fn scan(&mut self) {
        for chain in self.chains.values_mut() {
            (chain.is_blocked, chain.changed_during_scan) = (false, false);
        }
        self.unreadable = None;
        let mut listing = self.list();
        let before = layout(&listing);
        listing.retain(|path, seen| {
            seen.is_own || !self.outputs.iter().any(|output| paths::is_part_of(path, output))
        });
        self.begin_scan(&listing);
        let passed_over = self.pair_archives_with_contents(&mut listing);
        // Copies are found before the originals are checked. So if an original is truncated in the
        // meantime, its copy is either passed over for now, or found as the original.
        let (copies, doubted) = self.copies(&listing);
        let mut by_inode = HashMap::<_, Vec<_>>::new();
        for (path, seen) in &listing {
            by_inode.entry(seen.stamp.inode).or_default().push(path.clone());
        }
        let mut search = Search { listing, by_inode, doubted };
        // The best claims come first. An empty file has only its inode to go by, which can be used again.
        let has_bytes = |track: &TrackedFile| track.print.length > 0;
        let was_there = |track: &TrackedFile| {
            track.missed_at.is_none() && (has_bytes(track) || track.is_current)
        };
        self.seek(&mut search, was_there, Search::in_its_place);
        self.seek(&mut search, has_bytes, Search::under_another_name);
        self.seek(&mut search, has_bytes, Search::as_a_copy);
        self.seek(&mut search, |_| true, Search::in_its_place);
        self.seek(&mut search, |_| true, Search::under_another_name);
        self.seek(&mut search, |_| true, Search::miss);
        search.listing.retain(|path, _| !copies.contains(path) && !passed_over.contains(path));
        self.account_for_unsupported(&mut search.listing);
        self.adopt_all(search.listing);
        self.is_first_scan = false;
        let rotated = self.rotated_since(&before);
        self.tidy(&rotated);
    }

    /// The partitions whose files have moved during the scan, if it has missed any file or found a new one.
    fn rotated_since(&mut self, before: &HashMap<String, u64>) -> HashSet<String> {
        let is_in_doubt = |track: &TrackedFile| !track.is_found || track.awaits_order();
        if !self.chains.values().flat_map(|chain| &chain.tracks).any(is_in_doubt) {
            return HashSet::new();
        }
        let after = layout(&self.list());
        self.chains.keys().filter(|name| before.get(*name) != after.get(*name)).cloned().collect()
    }

    fn begin_scan(&mut self, listing: &Listing) {
        let mut chains = std::mem::take(&mut self.chains);
        for (name, chain) in &mut chains {
            chain.own_path = self.own_path(name);
            chain.tracks.retain_mut(|track| {
                track.is_found = false;
                // What was taken for a copy is a file of its own after all if it grows.
                let has_grown =
                    |seen: &ListedFile| seen.is_own && seen.stamp.length > track.print.length;
                !(track.is_ignored && listing.get(&track.path).is_some_and(has_grown))
                    || is_unsupported_archive(&track.path)
            });
        }
        self.chains = chains;
    }

    /// Tries one way to find each of the `wanted` files that have not been found.
    fn seek(
        &mut self,
        search: &mut Search,
        wanted: impl Fn(&TrackedFile) -> bool,
        find: impl Fn(&mut Search, &mut TrackedFile, (&str, &Path)) -> Result<(), Unreadable>,
    ) {
        let mut blocked = Vec::new();
        for (name, chain) in self.chains.iter_mut().filter(|(_, chain)| !chain.is_blocked) {
            for track in chain.tracks.iter_mut().filter(|track| !track.is_found && wanted(track)) {
                let found = find(search, track, (name, &chain.own_path));
                if track.is_found {
                    track.is_current = track.path == chain.own_path;
                }
                track.close_if_idle(self.keeps_open);
                blocked.extend(found.err().map(|unreadable| (name.clone(), unreadable)));
            }
        }
        for (name, (path, error)) in blocked {
            self.block(&name, &self.name_of(&path), &error);
        }
    }

    fn tidy(&mut self, rotated: &HashSet<String>) {
        let mut chains = std::mem::take(&mut self.chains);
        let total: usize = chains.values().map(|chain| chain.tracks.len()).sum();
        self.keeps_open = total <= MAX_OPEN_FILES;
        for (name, chain) in &mut chains {
            if rotated.contains(name) {
                chain.discount_scan();
                continue;
            }
            if !chain.is_blocked {
                self.forget_missing(name, chain);
            }
            chain.put_in_order();
        }
        chains.retain(|_, chain| {
            chain.has_partition
                || chain.is_blocked
                || !chain.tracks.is_empty()
                || !chain.has_been_there
        });
        self.chains = chains;
    }

    /// Forgets the files that are gone, and says what may be lost with them.
    fn forget_missing(&mut self, partition: &str, chain: &mut RotationChain) {
        let has_new_rotation = chain
            .tracks
            .iter()
            .any(|track| track.is_found && !track.is_current && track.order == OrderState::New);
        let mut stays = |track: &mut TrackedFile| {
            let name = || self.name_of(&track.path);
            if track.is_cut_short && track.drained_at.is_some_and(|at| at.elapsed() >= GRACE) {
                let warning =
                    format!("{} is an archive that is cut short; waiting for more", name());
                self.warn_once(warning);
            }
            let Some(missed_at) = track.missed_at else {
                track.first_modified.get_or_insert(track.modified);
                track.close_if_idle(self.keeps_open);
                return true;
            };
            if track.stamp.is_some() {
                return track.has_more() || track.awaits_order() || missed_at.elapsed() < LINGER;
            }
            let (name, lines) = (self.name_of(&track.path), track.decoder.bookmark().lines);
            let is_unfinished = track.drained_at.is_none() && !track.is_ignored;
            let folder = track.path.parent().unwrap_or(&track.path);
            if is_unfinished && self.root.list(folder).unwrap_or_default().is_empty() {
                // It may not have been mounted yet.
                self.warn_once(format!(
                    "the folder of {name} is missing or empty; waiting for the file to come back"
                ));
                return true;
            }
            // An empty file cannot be known again, so a new rotated one is taken to be what became of it.
            let is_lost =
                if track.print.length == 0 { !has_new_rotation } else { track.is_given_up() };
            if is_lost && is_unfinished && !track.is_in_unsupported_archive {
                (self.warn)(&format!(
                    "{name} was replaced, truncated or removed, and no copy is beside it; any lines that it had after line {lines} are lost"
                ));
            }
            !is_lost && track.print.length > 0
        };
        let gone: Vec<_> = chain.tracks.extract_if(.., |track| !stays(track)).collect();
        for track in gone.iter().filter(|track| !track.is_ignored && track.decoder.fed() > 0) {
            self.note_gone(partition, track);
        }
    }
}

/// Whether `path` could be what rotation has made of the track's file: by its name, in its folder or below it.
fn is_named_alike(path: &Path, seen: &ListedFile, track: &TrackedFile, own_path: &Path) -> bool {
    let is_near = |name: &Path| {
        let is_below = name.parent().is_some_and(|folder| path.starts_with(folder));
        path.parent() == name.parent() || (is_below && (!seen.is_own || date_in(path).is_some()))
    };
    !is_unsupported_archive(path)
        && [own_path, &track.path].into_iter().any(|name| {
            is_near(name)
                && (resembles(path, name)
                    || rotated_from(name).iter().any(|old| resembles(path, old)))
        })
}

/// An ignored file that could not be opened is recognised only by its inode and its time.
fn is_unopened(track: &TrackedFile) -> bool {
    track.is_ignored && track.print.length == 0
}

impl Search {
    fn claim(&mut self, track: &mut TrackedFile, path: PathBuf) {
        if let Some(seen) = self.listing.remove(&path) {
            (track.modified, track.is_quiet) = (seen.modified, seen.is_quiet);
        }
        (track.was_read_whole, track.is_in_unsupported_archive) = (false, false);
        (track.path, track.is_found, track.missed_at, track.misses) = (path, true, None, 0);
    }

    /// Claims the first of `paths` that `is_it` says is the track's file.
    fn claim_first(
        &mut self,
        track: &mut TrackedFile,
        paths: Vec<PathBuf>,
        is_it: impl Fn(&mut TrackedFile, OpenFile) -> bool,
    ) -> Result<(), Unreadable> {
        for path in paths {
            let inode = self.listing[&path].stamp.inode;
            match OpenFile::open(&track.root, &path) {
                Ok(view) => {
                    if view.stamp().is_some_and(|own| own.inode == inode) && is_it(track, view) {
                        self.claim(track, path);
                        break;
                    }
                }
                Err(error) if is_absence(&error) => {}
                Err(error) => return Err((path, error)),
            }
        }
        Ok(())
    }

    fn in_its_place(
        &mut self,
        track: &mut TrackedFile,
        (partition, _): (&str, &Path),
    ) -> Result<(), Unreadable> {
        let seen = self.listing.get(&track.path).filter(|seen| seen.stamp.inode == track.inode);
        let Some(seen) = seen.filter(|_| !is_unopened(track)) else { return Ok(()) };
        let is_doubted = track.is_current && self.doubted.contains(partition);
        let (path, is_unchanged) = (track.path.clone(), track.stamp == Some(seen.stamp));
        if !is_unchanged || is_doubted {
            track.open().map_err(|error| (path.clone(), error))?;
            if !track.view.take().is_some_and(|view| track.recognise(view)) {
                return Ok(());
            }
        }
        self.claim(track, path);
        Ok(())
    }

    fn under_another_name(
        &mut self,
        track: &mut TrackedFile,
        (_, own_path): (&str, &Path),
    ) -> Result<(), Unreadable> {
        let mut paths = self.by_inode.get(&track.inode).cloned().unwrap_or_default();
        paths.retain(|path| {
            self.listing.get(path).is_some_and(|seen| match track.print.length {
                _ if is_unopened(track) => track.first_modified == Some(seen.modified),
                0 => is_named_alike(path, seen, track, own_path),
                _ => true,
            })
        });
        if is_unopened(track) {
            paths.into_iter().take(1).for_each(|path| self.claim(track, path));
            return Ok(());
        }
        self.claim_first(track, paths, TrackedFile::recognise)
    }

    /// The files that may be copies of the track's, oldest first.
    fn named_alike(&self, track: &TrackedFile, own_path: &Path) -> Vec<PathBuf> {
        let alike = self.listing.iter();
        let mut alike: Vec<_> =
            alike.filter(|(path, seen)| is_named_alike(path, seen, track, own_path)).collect();
        alike.sort_by_key(|(_, seen)| seen.modified);
        alike.into_iter().map(|(path, _)| path.clone()).collect()
    }

    fn as_a_copy(
        &mut self,
        track: &mut TrackedFile,
        (partition, own_path): (&str, &Path),
    ) -> Result<(), Unreadable> {
        for path in self.named_alike(track, own_path) {
            let is_ours = self.listing[&path].owner.as_deref() == Some(partition);
            match self.claim_first(track, vec![path], TrackedFile::recognise) {
                // A neighbour that the job may not read is no reason to wait.
                Err((_, error)) if error.kind() == io::ErrorKind::PermissionDenied && !is_ours => {}
                result if result.is_err() || track.is_found => return result,
                _ => {}
            }
        }
        Ok(())
    }

    /// The file is nowhere to be seen, but it may still be open.
    fn miss(
        &mut self,
        track: &mut TrackedFile,
        (_, own_path): (&str, &Path),
    ) -> Result<(), Unreadable> {
        track.missed_at.get_or_insert_with(Instant::now);
        track.misses = track.misses.saturating_add(1);
        let stamp = track.view.as_ref().and_then(OpenFile::stamp);
        if (stamp.is_some() && stamp == track.stamp)
            || track.view.take().is_some_and(|view| track.recognise(view))
        {
            return Ok(());
        }
        if track.stamp.take().is_some() && stamp.is_none() && track.is_current {
            // It was closed or truncated, so it may have had lines that no scan saw.
            track.drained_at.take_if(|_| track.print.length > 0);
        }
        if track.misses == 1 {
            return Ok(());
        }
        let mut paths = self.named_alike(track, own_path);
        paths.retain(|path| path != own_path && self.listing[path].stamp.length > 0);
        // Those that cannot be opened have been reported, if they matter.
        let _ = self.claim_first(track, paths, is_early_copy);
        Ok(())
    }
}

/// Whether `view` is of a copy that was made before the file's last lines were written.
fn is_early_copy(track: &mut TrackedFile, mut view: OpenFile) -> bool {
    let (stamp, edges) = (view.stamp(), view.edges());
    let is_early = !view.is_compressed()
        && (1..track.print.length).contains(&edges.length)
        && (view.starts_as(track.print) || track.edges.shares_start_with(&edges));
    if is_early {
        track.is_ignored |= edges.length <= track.decoder.fed();
        track.settle(view, stamp, edges);
    }
    is_early
}
