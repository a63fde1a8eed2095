//! What a host gives one run of a job, and gets back from it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use plimsoll_connectors::queue::Queue;
use plimsoll_connectors::spool::{Spool, SpoolFolder};
use plimsoll_plan::Plan;
use plimsoll_shares::{Claim, lock};

use crate::discards::Discards;
use crate::figures::Totals;
use crate::inquiries::Inquiries;
use crate::{CheckpointManifest, Figures, Handover, Holds, Resources};

pub struct Hosting {
    /// Goes into each checkpoint, which so says what code its state belongs to.
    pub version: u64,
    pub resources: Resources,
    /// It outlasts the run, as the checkpoints do.
    pub checkpoint_space: Arc<Mutex<Claim>>,
    /// By `http` source, and by sink.
    pub queues: BTreeMap<String, Arc<Queue>>,
    pub spools: BTreeMap<String, Arc<Spool>>,
    /// For bad and late records.
    pub set_aside: Arc<SpoolFolder>,
    pub holds: Arc<Mutex<Holds>>,
    /// Between the checkpoints that waiting readers ask for.
    pub shortest_period: Duration,
    /// Whether the job has taken a checkpoint before, so that having none is a loss.
    pub has_run: bool,
    /// The [culprits](Self::culprit) that are set aside if they fail again.
    pub skips: Vec<String>,
    /// Each partition ends once it has nothing more to read.
    pub drains: bool,
    /// A job that has finished goes on, with its watermarks started over.
    pub reopens: bool,
    /// Called once a checkpoint is durable. The first is taken before any record is read.
    pub on_checkpoint: Box<dyn Fn(CheckpointManifest) + Send + Sync>,
    /// The run starts from this if there is one, and leaves its own here if it is asked to.
    pub handover: Mutex<Option<Handover>>,
    pub findings: Findings,
}

/// What the run has to tell. It starts empty.
#[derive(Default)]
pub struct Findings {
    /// As of the checkpoint that the run started from, and each worker's since.
    pub(crate) before: Mutex<Figures>,
    pub(crate) all_totals: Mutex<BTreeMap<usize, Totals>>,
    pub(crate) culprit: Mutex<Option<String>>,
    pub(crate) recurs: AtomicBool,
    pub(crate) discards: Discards,
    pub(crate) inquiries: Inquiries,
    /// Whether the checkpoint that it started from has final watermarks from this drain.
    pub(crate) was_drained: AtomicBool,
}

impl Hosting {
    /// `None` until the first round is over.
    pub fn figures(&self, plan: &Plan) -> Option<Figures> {
        let all_totals = lock(&self.findings.all_totals);
        (!all_totals.is_empty())
            .then(|| lock(&self.findings.before).plus(plan, all_totals.values()))
    }

    /// Whether another run would fail as this one has, because the cause lies in the job or its input.
    pub fn would_fail_again(&self) -> bool {
        self.findings.recurs.load(Ordering::Relaxed) || self.culprit().is_some()
    }

    /// The record, timer or window that has failed the job, if one has.
    pub fn culprit(&self) -> Option<String> {
        lock(&self.findings.culprit).clone()
    }
}
