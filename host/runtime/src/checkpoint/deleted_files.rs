//! The files and objects that a source has read once, and that have been deleted since.
//!
//! A checkpoint has no partition for those, so it keeps a list of them. Otherwise a rewind would drop their results in silence.

use std::collections::HashSet;
use std::path::Path;

use plimsoll_connectors::bucket;
use plimsoll_plan::{BucketPath, Cloud, Feed, Partition};

use crate::Job;
use crate::checkpoint::format::{Manifest, ReadFile};

/// For each source. A rewind that needs an older one nearly always needs one of these too.
const MOST_LISTED: usize = 64;

/// The files that the source has now.
pub(super) fn files_of<'j>(job: &'j Job, source: &str) -> impl Iterator<Item = &'j Partition> {
    job.plan.partitions.iter().filter(move |each| job.plan.steps[each.source].name == source)
}

/// Says by its name whether a file of the source is gone. One that `path` now leaves out on purpose is not.
pub(super) fn deletion_test(job: &Job, source: &str) -> impl Fn(&str) -> bool {
    let names: HashSet<_> = files_of(job, source).map(|file| &*file.name).collect();
    // A file's name is its path from the job's folder.
    let folder = files_of(job, source).find_map(|Partition { name, feed, .. }| {
        let (name, path) = (Path::new(name), feed.path()?);
        path.ancestors().nth(name.components().count()).filter(|_| path.ends_with(name))
    });
    let mut patterns = Vec::<BucketPath>::new();
    for Partition { feed, .. } in files_of(job, source) {
        if let Feed::Object(object) = feed
            && patterns.iter().all(|known| known.key != object.pattern)
        {
            patterns.push(BucketPath { key: object.pattern.clone(), ..object.path.clone() });
        }
    }
    move |name| match Cloud::split(name) {
        _ if names.contains(name) => false,
        Some((_, bucket, key)) => patterns.iter().any(|pattern| {
            pattern.bucket.name == bucket && bucket::would_follow(pattern, key).unwrap_or(false)
        }),
        None => {
            let path = folder.map(|folder| folder.join(name));
            let path = path.or_else(|| Path::new(name).is_absolute().then(|| name.into()));
            path.is_some_and(|path| !job.root.exists(&path))
        }
    }
}

impl Manifest {
    /// The source's files that this checkpoint has as partitions.
    pub(super) fn read_files(&self, source: &str) -> impl Iterator<Item = ReadFile> {
        self.partitions.iter().filter(move |own| own.source == source).filter_map(|own| {
            let (name, position) = (own.name.clone(), own.position.clone()?);
            Some(ReadFile { name, position, last_checkpoint: self.number })
        })
    }

    /// Those that only earlier checkpoints had, oldest first.
    pub(super) fn deleted_files(&self, source: &str) -> impl Iterator<Item = ReadFile> {
        let steps = self.steps.iter().filter(move |step| step.name == source);
        steps.flat_map(|step| step.deleted_files.iter().cloned())
    }

    /// The same for the checkpoints of a run of `job` that resumes from this one.
    pub fn deleted_files_after(&self, job: &Job, source: &str) -> Vec<ReadFile> {
        let is_deleted = deletion_test(job, source);
        let new = self.read_files(source).filter(|file| is_deleted(&file.name));
        let mut all: Vec<_> = self.deleted_files(source).chain(new).collect();
        all.split_off(all.len().saturating_sub(MOST_LISTED))
    }
}
