//! Work on another thread, whose result the worker picks up later.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, TryRecvError, channel};

use crate::disk::Disk;
use crate::error::{Result, StateError};

/// Dropping it cancels the work and waits for that, so that no file outlasts its job.
pub(crate) struct Task<T> {
    result: Receiver<Result<T>>,
    is_cancelled: Arc<AtomicBool>,
    disk: Arc<dyn Disk>,
    has_ended: bool,
}

/// What the work is given.
pub(crate) struct Progress<'a> {
    pub disk: &'a dyn Disk,
    is_cancelled: Option<&'a AtomicBool>,
}

impl<'a> Progress<'a> {
    /// For work on the worker's own thread.
    pub fn of(disk: &'a dyn Disk) -> Self {
        Self { disk, is_cancelled: None }
    }

    /// Call this about once a millisecond.
    pub fn check(&self) -> Result<()> {
        self.disk.give_way();
        match self.is_cancelled.is_some_and(|is_cancelled| is_cancelled.load(Ordering::Relaxed)) {
            true => Err(StateError::Disk("the work is no longer wanted".into())),
            false => Ok(()),
        }
    }
}

fn crashed() -> StateError {
    StateError::Disk("a thread that writes state has crashed, which is a bug in Plimsoll".into())
}

impl<T: Send + 'static> Task<T> {
    /// Work that `is_short` is done at once, as a thread would cost more.
    pub fn start(
        disk: &Arc<dyn Disk>,
        is_short: bool,
        work: impl FnOnce(&Progress) -> Result<T> + Send + 'static,
    ) -> Result<Self> {
        let ((sender, result), is_cancelled) = (channel(), Arc::new(AtomicBool::new(false)));
        let (own_disk, own_flag) = (disk.clone(), is_cancelled.clone());
        let run = move || {
            let outcome = work(&Progress { disk: &*own_disk, is_cancelled: Some(&own_flag) });
            drop(own_disk);
            let _ = sender.send(outcome);
        };
        match is_short {
            true => run(),
            false => disk.spawn(Box::new(run))?,
        }
        Ok(Self { result, is_cancelled, disk: disk.clone(), has_ended: false })
    }
}

impl<T> Task<T> {
    /// `None` if the work is still going on and it does not `wait`.
    pub fn take(&mut self, wait: bool) -> Option<Result<T>> {
        let mut received = self.result.try_recv();
        if wait && matches!(received, Err(TryRecvError::Empty)) {
            self.disk.block_on(&mut || received = self.result.recv().map_err(Into::into));
        }
        self.has_ended = !matches!(received, Err(TryRecvError::Empty));
        self.has_ended.then(|| received.unwrap_or_else(|_| Err(crashed())))
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        if !self.has_ended {
            self.is_cancelled.store(true, Ordering::Relaxed);
            self.take(true);
        }
    }
}
