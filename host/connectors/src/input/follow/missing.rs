//! Whether a job that goes back to a checkpoint would find all the lines since, in files of any name.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use plimsoll_plan::{Decoding, Patterns, Size};

use crate::Root;
use crate::input::ReadOptions;
use crate::input::follow::tracked_file::TrackedFile;
use crate::input::follow::{FollowedFile, Follower, SourceFiles};

/// One scan can miss a file that is being renamed, and a new scheme of rotation takes effect in the next.
const SCANS: usize = 3;

/// The last known path of a file that a job which starts from `start` needs, and would not find. `present` is from the
/// job's newest checkpoint, which knows of the files that have come and gone since.
pub fn missing_file(
    source: (&Patterns, &Arc<Decoding>),
    (root, max_record): (&Root, Size),
    outputs: &[PathBuf],
    start: &[FollowedFile],
    present: &[FollowedFile],
) -> Option<String> {
    let follower = |files: &[FollowedFile]| {
        let options = ReadOptions {
            root: root.clone(),
            max_record,
            keep_open: false,
            is_resumable: false,
            waker: Arc::new(|| {}),
            bytes_read: Arc::default(),
        };
        Follower::new(source, options, outputs.into(), Arc::new(|_| {}), Some(files))
    };
    let is_done = |file: &FollowedFile| {
        let mut finished = start.iter().filter(|own| own.is_finished);
        file.is_ignored || file.print.length == 0 || finished.any(|own| own.print == file.print)
    };
    let needed = |files: &[FollowedFile], has_it: &dyn Fn(Option<u64>) -> bool| -> Vec<_> {
        let needed = files.iter().filter(|file| has_it(file.gone) && !is_done(file));
        needed.map(|file| file.clone().with_gone(None)).collect()
    };
    let gone_by_then = start.iter().filter_map(|file| file.gone).max();
    // A file may be in several of these, and a follower takes each file for only one of those that it knows.
    let lists = [
        needed(start, &|gone| gone.is_none()),
        needed(present, &|gone| gone > gone_by_then),
        needed(present, &|gone| gone.is_none()),
    ];
    let rewound = follower(start);
    let rewound = &mut *rewound.0.borrow_mut();
    lists.iter().filter(|files| !files.is_empty()).find_map(|files| {
        let (known, mut missing) = (follower(files), None);
        let known = &mut *known.0.borrow_mut();
        for _ in 0..SCANS {
            known.scan();
            rewound.scan();
            // A file may be there under a name that only a job which saw it move would know.
            let read: HashSet<_> = rewound
                .found()
                .filter(|track| !track.is_ignored)
                .map(|track| track.inode)
                .collect();
            let is_there = |file: &&FollowedFile| {
                known.found().any(|track| track.print == file.print && read.contains(&track.inode))
            };
            let mut followed = files.iter().filter(|file| known.follows(&file.partition));
            missing = Some(followed.find(|file| !is_there(file))?.path.clone());
        }
        missing
    })
}

impl SourceFiles {
    fn found(&self) -> impl Iterator<Item = &TrackedFile> {
        self.chains.values().flat_map(|chain| &chain.tracks).filter(|track| track.is_found)
    }
}
