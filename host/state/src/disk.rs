//! What state needs of the world: files and threads. The runtime supplies them, so this crate does no I/O itself.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use crate::error::{Result, StateError};

/// One step's access to the local disk, on one worker.
pub trait Disk: Send + Sync {
    /// The file is deleted when nothing holds it any more.
    fn create(&self) -> Result<Box<dyn FileWriter>>;

    /// Runs `work` on another thread, and then wakes the worker.
    fn spawn(&self, work: Box<dyn FnOnce() + Send>) -> Result<()>;

    /// Runs `wait`, which blocks until another thread is done.
    fn block_on(&self, wait: &mut dyn FnMut());

    /// Runs `work`, which reads or writes files while records wait.
    fn hold_up(&self, work: &mut dyn FnMut());

    /// Long work calls this about once a millisecond.
    fn give_way(&self);

    /// A compaction has written this file, which the next checkpoint will need. Called on the compaction's thread.
    fn compacted(&self, _file: &Arc<dyn File>, _checksum: u32) -> Result<()> {
        Ok(())
    }
}

pub trait FileWriter: Send {
    fn write(&mut self, bytes: &[u8]) -> Result<()>;

    fn finish(self: Box<Self>) -> Arc<dyn File>;
}

/// Bytes that never change.
pub trait File: Any + Send + Sync {
    fn length(&self) -> u64;

    /// Fills all of `bytes`.
    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()>;

    /// These parts will be read next, so the device can fetch them all at once.
    fn read_ahead(&self, _parts: &[Range<u64>]) {}

    /// The error for bytes of this file that do not match their checksum.
    fn damaged(&self) -> StateError;
}

/// A file that is too small to be worth a place on the disk.
impl File for Vec<u8> {
    fn length(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        let part = self.get(offset as usize..).and_then(|rest| rest.get(..bytes.len()));
        part.map(|part| bytes.copy_from_slice(part)).ok_or_else(|| self.damaged())
    }

    fn damaged(&self) -> StateError {
        StateError::Damaged { file: "the state in memory".into(), remedy: "run the job again" }
    }
}
