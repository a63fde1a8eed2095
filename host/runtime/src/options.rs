//! How a job is to be run.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use plimsoll_sandbox::Calling;

use crate::log::Print;
use crate::{CheckpointOptions, Control, Hosting, Monitor, Observer, Peers};

/// How to run a job. None of this changes its results.
#[derive(Clone)]
pub struct Options {
    /// In this process.
    pub workers: usize,
    pub peers: Option<Arc<Peers>>,
    /// About how much each worker reads in a round.
    pub round_bytes: usize,
    pub calling: Calling,
    /// Takes warnings and what guests print.
    pub log: Print,
    pub progress: Arc<Progress>,
    pub checkpoints: CheckpointOptions,
    pub control: Arc<Control>,
    pub hosting: Option<Arc<Hosting>>,
    pub observer: Option<Arc<dyn Observer>>,
    /// It must have been made for this plan and as many workers.
    pub monitor: Option<Arc<Monitor>>,
    /// Stops the job after the round in which it has read this many records.
    pub stop_after: Option<u64>,
}

/// Counters that another thread can watch.
#[derive(Default)]
pub struct Progress {
    /// Taken from files, before they are unpacked.
    pub bytes: Arc<AtomicU64>,
    pub records: AtomicU64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            workers: 1,
            peers: None,
            round_bytes: 768 << 10,
            calling: Calling::USUAL,
            log: Arc::new(|_| {}),
            progress: Arc::default(),
            checkpoints: CheckpointOptions::default(),
            control: Arc::default(),
            hosting: None,
            observer: None,
            monitor: None,
            stop_after: None,
        }
    }
}

impl Options {
    pub(crate) fn all_workers(&self) -> usize {
        self.workers * self.peers.as_ref().map_or(1, |peers| peers.links.len())
    }
}
