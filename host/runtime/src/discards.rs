//! What a hosted job's sinks give up when they start over. It is only set aside until the run's first
//! checkpoint, as a deploy that fails before that must leave the job as it was.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use plimsoll_connectors::output::parts;
use plimsoll_connectors::spool::Spool;
use plimsoll_connectors::{Root, Warn};
use plimsoll_shares::lock;

#[derive(Default)]
pub(crate) struct Discards(Mutex<Vec<Discard>>);

enum Discard {
    File(PathBuf),
    /// Those before this position.
    Results(Arc<Spool>, u64),
}

impl Discards {
    pub fn add_file(&self, root: &Root, path: &Path) -> io::Result<()> {
        let path = root.resolved(path);
        if parts::set_aside(root, &path)? {
            lock(&self.0).push(Discard::File(path));
        }
        Ok(())
    }

    pub fn add_results(&self, spool: &Arc<Spool>) {
        lock(&self.0).push(Discard::Results(spool.clone(), spool.begin_anew()));
    }

    pub fn delete(&self, root: &Root, warn: &Warn) {
        self.settle(warn, |discard| match discard {
            Discard::File(path) => parts::delete_aside(root, &path),
            Discard::Results(spool, position) => spool.delete_before(position),
        });
    }

    pub fn put_back(&self, root: &Root, warn: &Warn) {
        self.settle(warn, |discard| match discard {
            Discard::File(path) => parts::put_back(root, &path),
            Discard::Results(spool, position) => spool.delete_from(position),
        });
    }

    fn settle(&self, warn: &Warn, settle: impl Fn(Discard) -> io::Result<()>) {
        let discards = std::mem::take(&mut *lock(&self.0));
        for error in discards.into_iter().filter_map(|discard| settle(discard).err()) {
            warn(&format!("cannot tidy a sink's earlier results: {error}"));
        }
    }
}
