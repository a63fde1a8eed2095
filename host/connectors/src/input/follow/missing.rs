//! Whether the files that a checkpoint was following are still there, under any name.

use std::path::PathBuf;
use std::sync::Arc;

use plimsoll_plan::{Decoding, Patterns, Size};

use crate::Root;
use crate::input::ReadOptions;
use crate::input::follow::{FollowedFile, Follower};

/// The last known path of one of `files` that is gone, unless a job that starts from `start` has no need of it.
pub fn missing_file(
    source: (&Patterns, &Arc<Decoding>),
    (root, max_record): (&Root, Size),
    outputs: Vec<PathBuf>,
    files: &[FollowedFile],
    start: &[FollowedFile],
) -> Option<String> {
    let is_done = |file: &FollowedFile| {
        let mut finished = start.iter().filter(|own| own.is_finished);
        file.is_ignored || file.print.length == 0 || finished.any(|own| own.print == file.print)
    };
    let needed: Vec<_> = files.iter().filter(|file| !is_done(file)).cloned().collect();
    let options = ReadOptions {
        root: root.clone(),
        max_record,
        keep_open: false,
        is_resumable: false,
        waker: Arc::new(|| {}),
        bytes_read: Arc::default(),
    };
    let follower = Follower::new(source, options, outputs, Arc::new(|_| {}), Some(&needed));
    let known = &mut *follower.0.borrow_mut();
    let mut missing = None;
    // One scan can miss a file that is being renamed.
    for _ in 0..2 {
        known.scan();
        let tracks = || known.chains.values().flat_map(|chain| &chain.tracks);
        let is_there = |file: &&FollowedFile| {
            tracks().any(|track| track.is_found && track.print == file.print)
        };
        let mut followed = needed.iter().filter(|file| known.follows(&file.partition));
        missing = Some(followed.find(|file| !is_there(file))?.path.clone());
    }
    missing
}
