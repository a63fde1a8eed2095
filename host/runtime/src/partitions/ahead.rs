//! Lets workers that have nothing to do digest the chunks of another's file. So one file keeps several busy.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread::Thread;

use plimsoll_connectors::input::{Chunk, Position, Read, Reader};
use plimsoll_shares::lock;

use crate::partitions::pipeline::Pipeline;
use crate::stream::Digest;

/// For one file, and for all of a process's.
const MOST_AHEAD: usize = 8;
const MOST_AHEAD_IN_ALL: usize = 64;
/// Reading ahead crowds the processor's cache, so it stops this many chunks after a worker was last idle.
const CHUNKS_PER_OFFER: u64 = 32;

/// What the workers of one process share.
#[derive(Default)]
pub(crate) struct Board {
    waiting: Mutex<Waiting>,
    /// Chunks that have been read ahead and not taken.
    ahead: AtomicUsize,
    /// How many more are to be.
    offered: AtomicU64,
}

#[derive(Default)]
struct Waiting {
    chores: VecDeque<Weak<Mutex<Chore>>>,
    idle: Vec<Thread>,
}

/// Whoever holds its lock may digest it.
struct Chore {
    source: usize,
    chunk: Chunk,
    digest: Option<Digest>,
}

impl Chore {
    fn finish(&mut self, pipeline: &mut Pipeline) {
        if self.digest.is_none() && !self.chunk.entries.is_empty() {
            self.digest = pipeline.digest(self.source, &self.chunk);
        }
    }
}

impl Board {
    /// Does one chore. If there is none it returns `false`, and the next one will unpark this thread.
    pub(super) fn help(&self, pipeline: &mut Pipeline) -> bool {
        if self.work(pipeline) {
            return true;
        }
        let (mut waiting, own) = (lock(&self.waiting), std::thread::current());
        self.offered.store(CHUNKS_PER_OFFER, Ordering::Relaxed);
        if waiting.idle.iter().all(|idle| idle.id() != own.id()) {
            waiting.idle.push(own);
        }
        false
    }

    fn work(&self, pipeline: &mut Pipeline) -> bool {
        let next = {
            let mut waiting = lock(&self.waiting);
            std::iter::from_fn(|| waiting.chores.pop_front()).find_map(|chore| chore.upgrade())
        };
        let Some(chore) = next else { return false };
        if let Ok(mut chore) = chore.try_lock() {
            chore.finish(pipeline);
        }
        true
    }

    fn post(&self, chore: &Arc<Mutex<Chore>>) {
        self.ahead.fetch_add(1, Ordering::Relaxed);
        let mut waiting = lock(&self.waiting);
        while waiting.chores.pop_front_if(|chore| chore.strong_count() == 0).is_some() {}
        waiting.chores.push_back(Arc::downgrade(chore));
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
    Records(Arc<Mutex<Chore>>),
    Other(Result<Read, String>),
}

/// What has been read of one file beyond what its partition has taken.
#[derive(Default)]
pub(super) struct Ahead {
    /// Each with the reader's position before it.
    reads: VecDeque<(Option<Position>, Outcome)>,
}

impl Ahead {
    /// Where the partition would go on from. `None` if that is where the reader is.
    pub fn position(&self) -> Option<Position> {
        self.reads.front()?.0.clone()
    }

    /// Reads on, if any worker would help.
    pub fn fill(&mut self, reader: &mut dyn Reader, source: usize, wanted: usize, board: &Board) {
        while self.reads.len() < MOST_AHEAD
            && !matches!(self.reads.back(), Some((_, Outcome::Other(_))))
            && board.take_offer()
        {
            let before = reader.position();
            let outcome = match reader.read(wanted) {
                Ok(Read::Records(chunk)) => {
                    let chore = Arc::new(Mutex::new(Chore { source, chunk, digest: None }));
                    board.post(&chore);
                    Outcome::Records(chore)
                }
                other => Outcome::Other(other),
            };
            self.reads.push_back((before, outcome));
        }
    }

    pub fn take(
        &mut self,
        pipeline: &mut Pipeline,
    ) -> Option<(Result<Read, String>, Option<Digest>)> {
        let chore = match self.reads.pop_front()?.1 {
            Outcome::Records(chore) => chore,
            Outcome::Other(other) => return Some((other, None)),
        };
        let shared = pipeline.context().shared.clone();
        let board = &shared.board;
        board.ahead.fetch_sub(1, Ordering::Relaxed);
        // While another worker is at it, this one does the next.
        while chore.try_lock().is_err() && board.work(pipeline) {}
        let mut chore = lock(&chore);
        chore.finish(pipeline);
        Some((Ok(Read::Records(std::mem::take(&mut chore.chunk))), chore.digest.take()))
    }
}
