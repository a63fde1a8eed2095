//! Keeps file descriptors free for what a job cannot do without.

use std::os::fd::{AsFd, AsRawFd};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Each job holds a few files open, and one for each of its state files.
pub fn raise_descriptor_limit() {
    let most = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });
}

/// How many descriptors the process may have open.
pub fn descriptor_limit() -> usize {
    getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize)
}

/// Whether a descriptor may stay open for a use that could do without it, such as an idle connection.
///
/// The system hands out the lowest free number. So if such uses keep to the lower half of the numbers, the
/// upper half is always left for sinks and checkpoints, and nothing needs counting.
pub fn can_spare(descriptor: impl AsFd) -> bool {
    (descriptor.as_fd().as_raw_fd() as usize) < descriptor_limit() / 2
}
