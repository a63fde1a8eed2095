//! What all workers of one run of a shadow know of the live job.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use plimsoll_batch::Moment;
use plimsoll_plan::Plan;
use plimsoll_shares::lock;

use crate::shadow::entries::{Answer, Question, ShadowMark};
use crate::shadow::log::ShadowLog;

type Rows = Result<Vec<Vec<u8>>, String>;

pub(crate) struct Replay {
    pub log: Arc<ShadowLog>,
    /// The live version's plan.
    pub live: Arc<Plan>,
    /// Where the run starts.
    pub mark: ShadowMark,
    /// The comparison as of there, or nothing at the shadow's start.
    pub comparison: Vec<u8>,
    /// Partitions have the live run's numbers. These are the numbers of those that have ended and gone.
    pub gone: BTreeSet<u32>,
    /// By step, the live version's step that looks the same keys up in the same place.
    pub lookups: Vec<Option<usize>>,
    /// Of this round and of the one before, as workers read ahead.
    pub answers: Mutex<[HashMap<Question, Rows>; 2]>,
}

impl Replay {
    pub(super) fn set_answers(&self, answers: Vec<Answer>) {
        let all = &mut *lock(&self.answers);
        all.swap(0, 1);
        all[0] = answers.into_iter().map(|answer| (answer.question, answer.rows)).collect();
    }

    /// What the live job's lookup has found for the record at `moment`. `key` is the checksum of its key.
    pub fn answer(&self, step: usize, moment: Moment, key: u32) -> Option<Rows> {
        let question = Question::new(self.lookups[step]?, moment, key);
        lock(&self.answers).iter().find_map(|round| round.get(&question)).cloned()
    }
}
