//! The files that have had one name, and the order in which they are read.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::time::Instant;

use crate::input::Supply;
use crate::input::follow::GRACE;
use crate::input::follow::names::{date_in, has_packed_name};
use crate::input::follow::track::{Placing, Track};

#[derive(Default)]
pub(super) struct Stream {
    /// Where the file of that name is: at the name, or where that leads if it is a link.
    pub own_path: PathBuf,
    /// Oldest first.
    pub tracks: Vec<Track>,
    pub has_partition: bool,
    /// Since when no file has had the name. One that was never there is waited for.
    pub vacant_since: Option<Instant>,
    pub has_been_there: bool,
    /// The last scan could not open one of its files, or list their folder.
    pub is_blocked: bool,
    /// Files were renamed or made while the last scan looked, so it may have missed one.
    pub is_in_motion: bool,
}

/// Orders rotated files, oldest first. Packing can give a file a new time, but comes to old files first.
fn age(track: &Track) -> impl Ord + use<> {
    let (date, name) = (date_in(&track.path), (track.path.as_os_str().len(), track.path.clone()));
    // Among files of one instant, `app.log.10` is older than `app.log.9`, and numbers after a date count up.
    let number = (date.as_ref().map(|_| name.clone()), Reverse(name));
    (date.is_none(), date, !has_packed_name(&track.path), track.modified, number)
}

impl Stream {
    /// The oldest file that has more, or may have. No later one is read before it.
    pub fn next_track(&self) -> Option<usize> {
        let is_next = |track: &Track| track.has_more() || track.awaits_place() || track.is_sought();
        self.tracks.iter().position(is_next)
    }

    /// While records are awaited, the partition neither goes idle nor ends, and so holds the watermark.
    pub fn supply(&self) -> Supply {
        match self.next_track() {
            Some(index) if self.tracks[index].has_more() => Supply::Ready,
            None if !self.is_blocked => Supply::Exhausted,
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
            && !self.tracks.iter().any(Track::is_sought)
            && self.tracks.iter().any(Track::awaits_place)
    }

    /// Ends a scan: orders the files, and lets those be read before which no other can turn up.
    pub fn put_in_order(&mut self) {
        self.tracks.sort_by_cached_key(|track| {
            (track.has_own_name(), (track.placing != Placing::Placed).then(|| age(track)))
        });
        let (is_doubtful, mut is_in_turn) =
            (self.is_in_motion && self.tracks.len() > 1, self.wants_scan());
        for track in self.tracks.iter_mut().filter(|track| track.awaits_place()) {
            // Some folders are never at rest.
            is_in_turn &= matches!(track.placing, Placing::SeenAt(at) if !is_doubtful || at.elapsed() >= GRACE);
            if is_in_turn {
                track.placing = Placing::Placed;
            } else if track.placing == Placing::New {
                track.placing = Placing::SeenAt(Instant::now());
            }
        }
        if self.tracks.last().is_some_and(Track::has_own_name) {
            (self.vacant_since, self.has_been_there) = (None, true);
        } else if self.has_been_there {
            self.vacant_since.get_or_insert_with(Instant::now);
        }
    }
}
