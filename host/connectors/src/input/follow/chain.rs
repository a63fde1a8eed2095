//! The files that have had one name, and the order in which they are read.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::time::Instant;

use crate::input::Supply;
use crate::input::follow::GRACE;
use crate::input::follow::tracked_file::{OrderState, TrackedFile};
use crate::rotation::{date_in, is_supported_archive};

/// How many scans look for older files before a new one is read, if each of them may have missed some.
const SCANS_IN_DOUBT: u32 = 5;

#[derive(Default)]
pub(super) struct RotationChain {
    /// Where the file of that name is: at the name, or where that leads if it is a link.
    pub own_path: PathBuf,
    /// Oldest first.
    pub tracks: Vec<TrackedFile>,
    pub has_partition: bool,
    /// Since when no file has had the name. One that was never there is waited for.
    pub vacant_since: Option<Instant>,
    pub has_been_there: bool,
    /// The last scan could not open one of its files, or list their folder.
    pub is_blocked: bool,
    /// Files were renamed or made while the last scan looked, so it may have missed one.
    pub changed_during_scan: bool,
}

/// Orders rotated files, oldest first. Packing can give a file a new time, but comes to old files first.
fn age(track: &TrackedFile) -> impl Ord + use<> {
    let (date, name) = (date_in(&track.path), (track.path.as_os_str().len(), track.path.clone()));
    // Among files of one instant, `app.log.10` is older than `app.log.9`, and numbers after a date count up.
    let number = (date.as_ref().map(|_| name.clone()), Reverse(name));
    (date.is_none(), date, !is_supported_archive(&track.path), track.modified, number)
}

impl RotationChain {
    /// The oldest file that has more, or may have. No later one is read before it.
    pub fn next_track(&self) -> Option<usize> {
        let is_next =
            |track: &TrackedFile| track.has_more() || track.awaits_order() || track.is_sought();
        self.tracks.iter().position(is_next)
    }

    /// While records are awaited, the partition neither goes idle nor ends, and so holds the watermark.
    pub fn supply(&self) -> Supply {
        let awaits_lines = || self.tracks.iter().any(|track| track.decoder.awaits_lines());
        match self.next_track() {
            Some(index) if self.tracks[index].has_more() => Supply::Ready,
            None if !self.is_blocked && !awaits_lines() => Supply::Exhausted,
            _ => Supply::Awaited,
        }
    }

    pub fn is_over(&self) -> bool {
        self.vacant_since.is_some_and(|since| since.elapsed() >= GRACE)
            && self.supply() == Supply::Exhausted
    }

    /// Whether another scan would let it read a new file.
    pub fn wants_scan(&self) -> bool {
        !self.is_blocked
            && !self.tracks.iter().any(TrackedFile::is_sought)
            && self.tracks.iter().any(TrackedFile::awaits_order)
    }

    fn sort(&mut self) {
        self.tracks.sort_by_cached_key(|track| {
            (track.has_own_name(), (track.order != OrderState::Placed).then(|| age(track)))
        });
    }

    /// Ends a scan during which the files were rotated. It may have missed any of them, so it shows neither that
    /// one is gone nor that one is the oldest.
    pub fn discount_scan(&mut self) {
        self.sort();
        self.tracks.iter_mut().for_each(|track| track.misses = track.misses.min(1));
    }

    /// Ends a scan: orders the files, and lets those be read before which no other can turn up.
    pub fn put_in_order(&mut self) {
        self.sort();
        let (is_doubtful, mut is_next) =
            (self.changed_during_scan && self.tracks.len() > 1, self.wants_scan());
        for track in self.tracks.iter_mut().filter(|track| track.awaits_order()) {
            // Some folders are never at rest. Time alone would not do, as the job may have stood still.
            let has_waited =
                |since: Instant, scans| since.elapsed() >= GRACE && scans >= SCANS_IN_DOUBT;
            is_next &= matches!(track.order, OrderState::Seen { since, scans } if !is_doubtful || has_waited(since, scans));
            track.order = match track.order {
                _ if is_next => OrderState::Placed,
                OrderState::Seen { since, scans } => {
                    OrderState::Seen { since, scans: scans.saturating_add(1) }
                }
                _ => OrderState::Seen { since: Instant::now(), scans: 1 },
            };
        }
        if self.tracks.last().is_some_and(TrackedFile::has_own_name) {
            (self.vacant_since, self.has_been_there) = (None, true);
        } else if self.has_been_there {
            self.vacant_since.get_or_insert_with(Instant::now);
        }
    }
}

#[cfg(test)]
mod tests {
    use plimsoll_formats::Decoder;
    use plimsoll_plan::Size;

    use super::*;
    use crate::Root;
    use crate::input::file::FileVersion;

    /// A file with bytes, as a scan finds it.
    fn found(name: &str) -> TrackedFile {
        let decoder = Decoder::new(name, &Default::default(), Size(100));
        let mut track = TrackedFile::new(Root::Anywhere, name.into(), 0, decoder);
        let any_file = Root::Anywhere.metadata(&std::env::current_exe().unwrap()).unwrap();
        track.stamp = Some(FileVersion::of(&any_file));
        track
    }

    #[test]
    fn a_file_that_a_scan_missed_before_a_stall_is_still_read_in_its_turn() {
        let mut chain = RotationChain { changed_during_scan: true, ..RotationChain::default() };
        chain.tracks.extend(["a.log.3", "a.log.1"].map(found));
        chain.put_in_order();
        for track in &mut chain.tracks {
            let OrderState::Seen { since, .. } = &mut track.order else { panic!("it is placed") };
            *since -= 2 * GRACE;
        }
        chain.put_in_order();
        chain.tracks.push(found("a.log.2"));
        chain.changed_during_scan = false;
        (0..2).for_each(|_| chain.put_in_order());
        let placed = chain.tracks.iter().filter(|track| track.order == OrderState::Placed);
        let names: Vec<_> = placed.map(|track| track.path.to_str().unwrap()).collect();
        assert_eq!(names, ["a.log.3", "a.log.2", "a.log.1"]);
    }
}
