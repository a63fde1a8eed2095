//! The files and objects that a source has read once, and no longer has.
//!
//! A checkpoint has no partition for those, so it keeps a list of them. Otherwise a rewind would drop their results in silence.

use std::collections::HashSet;
use std::path::Path;

use plimsoll_connectors::bucket;
use plimsoll_plan::{BucketPath, Cloud, Feed, Partition};

use crate::Job;
use crate::checkpoint::compatibility::check_file;
use crate::checkpoint::format::{Manifest, ReadFile};
use crate::checkpoint::redaction;

/// For each source. A rewind that needs an older one nearly always needs one of these too.
const MOST_LISTED: usize = 64;

/// The files that the source has now.
pub(super) fn files_of<'j>(job: &'j Job, source: &str) -> impl Iterator<Item = &'j Partition> {
    job.plan.partitions.iter().filter(move |each| job.plan.steps[each.source].name == source)
}

/// Says by its name whether a file that the source no longer has is gone. One that `path` now leaves out on purpose is not.
pub(super) fn deletion_test(job: &Job, source: &str) -> impl Fn(&str) -> bool {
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
        // Such a name has a value that `path` no longer has.
        _ if redaction::is_hidden(name) => false,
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
    fn former_files(&self, source: &str) -> impl Iterator<Item = ReadFile> {
        let steps = self.steps.iter().filter(move |step| step.name == source);
        steps.flat_map(|step| step.former_files.iter().cloned())
    }

    /// Those that have left the source since the checkpoint `number`.
    pub(super) fn files_left_since(
        &self,
        source: &str,
        number: u64,
    ) -> impl Iterator<Item = ReadFile> {
        self.former_files(source).filter(move |file| file.last_checkpoint >= number)
    }

    /// The former files for the checkpoints of a run of `job` that resumes from this one.
    pub fn former_files_after(&self, job: &Job, source: &str) -> Vec<ReadFile> {
        let names: HashSet<_> = files_of(job, source).map(|file| &file.name).collect();
        let new = self.read_files(source).filter(|file| !names.contains(&file.name));
        let mut all: Vec<_> = self.former_files(source).chain(new).collect();
        all.split_off(all.len().saturating_sub(MOST_LISTED))
    }

    /// For a savepoint. A file that it has read may have left the source by the `present`, and another may have its name. That one is still to be read.
    pub(super) fn reopen_reused_names(&mut self, job: &Job, source: &str, present: &Self) {
        let former = present.files_left_since(source, self.number);
        let former: HashSet<_> = former.map(|own| own.name).collect();
        for Partition { name, feed, .. } in
            files_of(job, source).filter(|file| former.contains(&file.name))
        {
            let read = self.read_files(source).find(|own| own.name == *name);
            let Some(read) = read.filter(|own| check_file(&job.root, feed, &own.position).is_err())
            else {
                continue;
            };
            self.partitions.retain(|own| (&*own.source, &own.name) != (source, name));
            for input in self.times().flat_map(|time| &mut time.inputs) {
                input.partitions.retain(|own| (&*own.0, &own.1) != (source, name));
            }
            // For another rewind to the same point.
            let step = self.steps.iter_mut().find(|step| step.name == source);
            step.into_iter().for_each(|step| step.former_files.push(read.clone()));
        }
    }
}
