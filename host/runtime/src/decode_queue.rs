//! Lets workers that have nothing to do decode the chunks of another's file. So one file keeps several busy.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread::Thread;

use anyhow::Result;
use plimsoll_batch::Frame;
use plimsoll_connectors::input::{Chunk, Position, Read, Reader};
use plimsoll_shares::lock;

/// One worker's decoders.
pub(crate) trait Decode {
    /// The fields that any step reads of the records of this source's chunk. `None` if none does.
    fn decode(&mut self, source: usize, chunk: &Chunk) -> Option<Frame>;
}

/// For one file, and for all of a process's.
const MOST_AHEAD: usize = 8;
const MOST_AHEAD_IN_ALL: usize = 64;
/// Reading ahead crowds the processor's cache, so it stops this many chunks after a worker was last idle.
const CHUNKS_PER_OFFER: u64 = 32;

/// What the workers of one process share.
#[derive(Default)]
pub(crate) struct DecodeQueue {
    waiting: Mutex<Waiting>,
    /// Chunks that have been read ahead and not taken.
    ahead: AtomicUsize,
    /// How many more are to be.
    offered: AtomicU64,
}

#[derive(Default)]
struct Waiting {
    tasks: VecDeque<Weak<Mutex<DecodeTask>>>,
    idle: Vec<Thread>,
}

/// Whoever holds its lock may decode it.
struct DecodeTask {
    source: usize,
    chunk: Chunk,
    decoded: Option<Frame>,
}

impl DecodeTask {
    fn finish(&mut self, decoder: &mut impl Decode) {
        if self.decoded.is_none() && !self.chunk.entries.is_empty() {
            self.decoded = decoder.decode(self.source, &self.chunk);
        }
    }
}

impl DecodeQueue {
    /// Does one task. If there is none it returns `false`, and the next one will unpark this thread.
    pub fn help(&self, decoder: &mut impl Decode) -> bool {
        if self.work(decoder) {
            return true;
        }
        let (mut waiting, own) = (lock(&self.waiting), std::thread::current());
        self.offered.store(CHUNKS_PER_OFFER, Ordering::Relaxed);
        if waiting.idle.iter().all(|idle| idle.id() != own.id()) {
            waiting.idle.push(own);
        }
        false
    }

    fn work(&self, decoder: &mut impl Decode) -> bool {
        let next = {
            let mut waiting = lock(&self.waiting);
            std::iter::from_fn(|| waiting.tasks.pop_front()).find_map(|task| task.upgrade())
        };
        let Some(task) = next else { return false };
        if let Ok(mut task) = task.try_lock() {
            task.finish(decoder);
        }
        true
    }

    fn post(&self, task: &Arc<Mutex<DecodeTask>>) {
        self.ahead.fetch_add(1, Ordering::Relaxed);
        let mut waiting = lock(&self.waiting);
        while waiting.tasks.pop_front_if(|task| task.strong_count() == 0).is_some() {}
        waiting.tasks.push_back(Arc::downgrade(task));
        let idle = waiting.idle.pop();
        drop(waiting);
        idle.inspect(Thread::unpark);
    }

    fn take_offer(&self) -> bool {
        self.ahead.load(Ordering::Relaxed) < MOST_AHEAD_IN_ALL
            && self
                .offered
                .try_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1))
                .is_ok()
    }
}

enum Outcome {
    Records(Arc<Mutex<DecodeTask>>),
    Other(Result<Read>),
}

/// What has been read of one file beyond what its partition has taken.
#[derive(Default)]
pub(crate) struct ReadAhead {
    /// Each with the reader's position before it.
    reads: VecDeque<(Option<Position>, Outcome)>,
}

impl ReadAhead {
    /// Where the partition would go on from. `None` if that is where the reader is.
    pub fn position(&self) -> Option<Position> {
        self.reads.front()?.0.clone()
    }

    /// Reads on, if any worker would help.
    pub fn fill(
        &mut self,
        reader: &mut dyn Reader,
        source: usize,
        wanted: usize,
        queue: &DecodeQueue,
    ) {
        while self.reads.len() < MOST_AHEAD
            && !matches!(self.reads.back(), Some((_, Outcome::Other(_))))
            && queue.take_offer()
        {
            let before = reader.position();
            let outcome = match reader.read(wanted) {
                Ok(Read::Records(chunk)) => {
                    let task = Arc::new(Mutex::new(DecodeTask { source, chunk, decoded: None }));
                    queue.post(&task);
                    Outcome::Records(task)
                }
                other => Outcome::Other(other),
            };
            self.reads.push_back((before, outcome));
        }
    }

    pub fn take(
        &mut self,
        queue: &DecodeQueue,
        decoder: &mut impl Decode,
    ) -> Option<(Result<Read>, Option<Frame>)> {
        let task = match self.reads.pop_front()?.1 {
            Outcome::Records(task) => task,
            Outcome::Other(other) => return Some((other, None)),
        };
        queue.ahead.fetch_sub(1, Ordering::Relaxed);
        // While another worker is at it, this one does the next.
        while task.try_lock().is_err() && queue.work(decoder) {}
        let mut task = lock(&task);
        task.finish(decoder);
        Some((Ok(Read::Records(std::mem::take(&mut task.chunk))), task.decoded.take()))
    }
}
