//! When the first worker calls for a checkpoint or a stop.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::sinks::{CheckpointUrgency, Sinks};

/// A pipe cannot be read again, so a stop first lets it be read until it is silent.
const PIPE_SETTLING: Duration = Duration::from_millis(50);
const PIPE_DRAINING: Duration = Duration::from_secs(1);

/// For a waiting reader, checkpoints this short follow each other at once. Long ones take a tenth of the time.
const CHEAP_CHECKPOINT: Duration = Duration::from_millis(20);
const REST_PER_CHECKPOINT: u32 = 9;

/// What follows a round.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Directive {
    GoOn,
    Checkpoint,
    Stop,
    HandOver,
}

pub(crate) struct Schedule {
    context: Context,
    /// The first checkpoint comes at once. It fixes where `latest` is, and any edit of the job.
    due_at: Instant,
    cut_at: Instant,
    /// Whether the job has yet to read anything, as it waits for its first cut.
    is_paused: bool,
    /// Whether a round has run since the last checkpoint.
    pub has_news: bool,
    pub has_pipe_backlog: bool,
    /// How soon the other processes' sinks need a checkpoint, as of the last exchange.
    pub urgency_elsewhere: CheckpointUrgency,
}

impl Schedule {
    pub fn new(context: &Context) -> Self {
        Self {
            context: context.clone(),
            due_at: Instant::now(),
            cut_at: Instant::now(),
            is_paused: context.starts_with_a_cut(),
            has_news: true,
            has_pipe_backlog: false,
            urgency_elsewhere: CheckpointUrgency::None,
        }
    }

    pub fn order(&self, sinks: &Sinks) -> Directive {
        let options = self.context.options();
        let has_read_enough = options
            .stop_after
            .is_some_and(|most| options.progress.records.load(Ordering::Relaxed) >= most);
        let is_ripe = |waited| {
            let wait = if self.has_pipe_backlog { PIPE_DRAINING } else { PIPE_SETTLING };
            !self.context.reads_pipes() || (waited >= wait && !self.is_paused)
        };
        if options.control.is_handing_over() {
            // The coordinator must be free, or the pause would be as long as its checkpoint takes.
            let is_busy =
                self.context.coordinator().is_some_and(|coordinator| coordinator.is_busy());
            return if is_busy { Directive::GoOn } else { Directive::HandOver };
        }
        if has_read_enough || options.control.waited().is_some_and(is_ripe) {
            return Directive::Stop;
        }
        match self.time_until_checkpoint(sinks) {
            Some(Duration::ZERO) => Directive::Checkpoint,
            _ => Directive::GoOn,
        }
    }

    /// The coordinator wakes the worker when it is free again.
    fn time_until_checkpoint(&self, sinks: &Sinks) -> Option<Duration> {
        let coordinator =
            self.context.coordinator().filter(|coordinator| !coordinator.is_busy())?;
        let mut due_at = self.due_at;
        if let Some(hosting) = self.context.hosting()
            && self.context.control().has_waiting_reader()
        {
            let took = coordinator.usual_duration();
            let rest = took.saturating_sub(CHEAP_CHECKPOINT) * REST_PER_CHECKPOINT;
            due_at = due_at.min(self.cut_at + (took + rest).max(hosting.shortest_period));
        }
        let regular = due_at.saturating_duration_since(Instant::now());
        match self.urgency(sinks) {
            CheckpointUrgency::Soon | CheckpointUrgency::BeforeAnythingElse => Some(Duration::ZERO),
            _ if self.context.control().wants_checkpoint() => Some(Duration::ZERO),
            _ if self.has_news => Some(regular),
            CheckpointUrgency::Within(time) => Some(time.max(regular)),
            CheckpointUrgency::None => None,
        }
    }

    /// How long the worker may sleep before it asks again.
    pub fn patience(&self, sinks: &Sinks) -> Option<Duration> {
        let for_pipes = self.context.control().is_stopping().then_some(PIPE_SETTLING / 4);
        for_pipes.or_else(|| self.time_until_checkpoint(sinks))
    }

    /// How soon the sinks of any process need a checkpoint.
    fn urgency(&self, sinks: &Sinks) -> CheckpointUrgency {
        sinks.urgency().min(self.urgency_elsewhere)
    }

    /// Whether no round may start until the coordinator is free, as results are piling up.
    pub fn is_held_up(&self, sinks: &Sinks) -> bool {
        matches!(self.urgency(sinks), CheckpointUrgency::BeforeAnythingElse)
            && self.context.coordinator().is_some_and(|coordinator| coordinator.is_busy())
    }

    pub fn note_cut(&mut self) {
        if let Some(coordinator) = self.context.coordinator() {
            coordinator.note_cut();
            self.is_paused = false;
            self.context.control().note_cut();
            (self.cut_at, self.urgency_elsewhere) = (Instant::now(), CheckpointUrgency::None);
            /// Longer than any job runs, and short enough to add.
            const NEVER: Duration = Duration::from_secs(1 << 32);
            (self.due_at, self.has_news) = (Instant::now() + coordinator.every.min(NEVER), false);
        }
    }
}
