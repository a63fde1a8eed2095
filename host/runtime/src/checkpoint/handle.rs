//! What the workers see of the checkpoint coordinator.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use plimsoll_connectors::Waker;
use plimsoll_shares::lock;

use crate::checkpoint::part::WorkerSnapshot;

pub(crate) struct CoordinatorHandle {
    pub every: Duration,
    /// Without a store, a cut only flushes the sinks and commits offsets.
    pub is_storing: bool,
    /// Cuts that it has not finished with.
    pending: AtomicUsize,
    /// A broker has seen this number, so the next checkpoint needs a higher one.
    pub highest_sent: AtomicU64,
    /// Of the last checkpoints, oldest first.
    durations: Mutex<[Duration; 3]>,
    cut_at: Mutex<Instant>,
    failure: OnceLock<String>,
    pub waker: OnceLock<Waker>,
    senders: Mutex<Vec<Option<Sender<WorkerSnapshot>>>>,
    /// What the other processes say when they have been told to publish.
    publications: (Sender<Publication>, Mutex<Receiver<Publication>>),
}

type Publication = Result<(), String>;

impl CoordinatorHandle {
    /// With the other end of each worker's channel.
    pub(super) fn new(
        every: Duration,
        is_storing: bool,
        workers: usize,
    ) -> (Self, Vec<Receiver<WorkerSnapshot>>) {
        let (senders, receivers): (Vec<_>, _) = (0..workers).map(|_| channel()).unzip();
        let (sender, publications) = channel();
        let handle = Self {
            publications: (sender, publications.into()),
            every,
            is_storing,
            pending: AtomicUsize::new(0),
            highest_sent: AtomicU64::new(0),
            durations: Mutex::default(),
            cut_at: Instant::now().into(),
            failure: OnceLock::new(),
            waker: OnceLock::new(),
            senders: Mutex::new(senders.into_iter().map(Some).collect()),
        };
        (handle, receivers)
    }

    pub fn is_busy(&self) -> bool {
        self.pending.load(Ordering::Acquire) > 0
    }

    pub fn note_cut(&self) {
        self.pending.fetch_add(1, Ordering::AcqRel);
        *lock(&self.cut_at) = Instant::now();
    }

    pub(super) fn time_since_cut(&self) -> Duration {
        lock(&self.cut_at).elapsed()
    }

    /// The coordinator has finished with a cut.
    pub(super) fn note_done(&self, took: Duration, failure: Option<String>) {
        if let Some(failure) = failure {
            self.failure.get_or_init(|| failure);
        }
        let mut durations = lock(&self.durations);
        *durations = [durations[1], durations[2], took];
        drop(durations);
        self.pending.fetch_sub(1, Ordering::AcqRel);
        self.waker.get().iter().for_each(|wake| wake());
    }

    pub fn note_published(&self, result: Publication) {
        let _ = self.publications.0.send(result);
    }

    /// Waits for one of the processes that have been told to publish.
    pub(super) fn await_publication(&self) -> Publication {
        lock(&self.publications.1).recv().unwrap_or(Ok(()))
    }

    /// How long it works on a checkpoint. This is a median, as one stall of the disk says nothing of the next checkpoint.
    pub fn usual_duration(&self) -> Duration {
        let mut durations = *lock(&self.durations);
        durations.sort();
        durations[1]
    }

    pub fn failure(&self) -> Option<&String> {
        self.failure.get()
    }

    /// The coordinator ends when a worker drops this.
    pub fn take_sender(&self, worker: usize) -> Option<Sender<WorkerSnapshot>> {
        lock(&self.senders)[worker].take()
    }

    pub fn close(&self) {
        lock(&self.senders).clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_slow_checkpoint_is_not_the_usual_and_every_other_one_is() {
        let (handle, _receivers) = CoordinatorHandle::new(Duration::MAX, true, 1);
        let usual = [5, 6, 900, 7, 8, 300, 9, 400].map(|millis| {
            handle.note_cut();
            handle.note_done(Duration::from_millis(millis), None);
            handle.usual_duration().as_millis()
        });
        assert_eq!(usual, [0, 5, 6, 7, 8, 8, 9, 300]);
    }
}
