//! The live run's side: writes each round and its results to the log.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use plimsoll_shares::lock;
use serde::Serialize;
use serde_bytes::Bytes;

use crate::shadow::entries::{Answer, BEGIN, Begin, RESULTS, ROUND, Round};
use crate::shadow::log::ShadowLog;
use crate::shadow::output::Output;

const FULL_FRAME_BYTES: usize = 64 << 10;

/// What all workers of the run add to.
pub(crate) struct Recording {
    pub log: Arc<ShadowLog>,
    /// By worker, one for each round. A worker can be a round ahead of the first.
    visits: Mutex<Vec<VecDeque<Vec<u8>>>>,
    answers: Mutex<Vec<Answer>>,
}

impl Recording {
    pub fn new(log: Arc<ShadowLog>, workers: usize) -> Arc<Self> {
        let visits = vec![VecDeque::new(); workers].into();
        Arc::new(Self { log, visits, answers: Mutex::default() })
    }

    pub fn add_visits(&self, worker: usize, visits: Vec<u8>) {
        lock(&self.visits)[worker].push_back(visits);
    }

    pub fn add_answer(&self, answer: Answer) {
        lock(&self.answers).push(answer);
    }
}

/// The first worker's, as that has the sinks.
pub(crate) struct Recorder {
    pub recording: Arc<Recording>,
    results: Vec<u8>,
}

pub(crate) fn encode(value: &impl Serialize, out: &mut Vec<u8>) {
    // Writing to a `Vec` cannot fail.
    *out = postcard::to_extend(value, std::mem::take(out)).unwrap_or_default();
}

impl Recorder {
    pub fn new(recording: Arc<Recording>) -> Self {
        Self { recording, results: Vec::new() }
    }

    pub fn begin_run(&mut self, begin: &Begin) {
        self.recording.log.note_new_run();
        self.write(BEGIN, begin);
    }

    /// `sink` counts the outputs that are set aside after the sinks.
    pub fn add_result(&mut self, sink: usize, output: &Output<&Bytes>) {
        encode(&(sink, output), &mut self.results);
        if self.results.len() >= FULL_FRAME_BYTES {
            self.flush_results();
        }
    }

    fn flush_results(&mut self) {
        if !self.results.is_empty() {
            self.recording.log.append(RESULTS, &self.results);
            self.results.clear();
        }
    }

    /// Adds what the workers have recorded to `round`.
    pub fn end_round(&mut self, round: Round) {
        self.flush_results();
        let mut queues = lock(&self.recording.visits);
        let visits = queues.iter_mut().flat_map(VecDeque::pop_front).map(Into::into).collect();
        drop(queues);
        let answers = std::mem::take(&mut *lock(&self.recording.answers));
        self.write(ROUND, &Round { visits, answers, ..round });
    }

    fn write(&self, kind: u8, entry: &impl Serialize) {
        self.recording.log.append(kind, &postcard::to_stdvec(entry).unwrap_or_default());
    }
}
