//! One worker's stages that work on merged partitions, in the order in which they run.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::time::Instant;

use anyhow::Result;
use plimsoll_batch::{Inbox, Label, Moment, Side};
use plimsoll_plan::{Partition, Plan};
use plimsoll_state::{KeyCopy, LiveKeys, StateError};
use plimsoll_time::{Timestamp, Watermark};

use crate::checkpoint::WorkerSnapshot;
use crate::context::{Context, OpenContext};
use crate::fault::Fault;
use crate::stage::build::build;
use crate::stage::interface::{Bounds, Stage, Stopped};
use crate::stage::restore::restore;
use crate::stream::{RoutedBatch, Router};

/// A step pauses when its output is this many times what a round reads, so that a burst of results
/// flows to the sinks in parts.
const PAUSE_FACTOR: usize = 8;

/// In a job with more steps than this, they share what that many could emit, down to this part of one's allowance.
const STEPS_WITH_FULL_ALLOWANCE: usize = 4;
const LEAST_SHARE: usize = 64;

/// A step that has paused this often waits for its output to be used before it goes on.
const MAX_PAUSES_AHEAD: usize = 2;

pub(crate) struct Stages {
    /// By level, and then by step.
    stages: Vec<MergedStage>,
    /// By step, its index in `stages`.
    indices: Vec<Option<usize>>,
    /// The workers exchange batches only between levels: the stages of one need nothing of other workers from each other.
    levels: Vec<Range<usize>>,
    state_bytes: usize,
}

struct MergedStage {
    step: usize,
    stage: Box<dyn Stage>,
    router: Router,
    /// Where it paused, for each output that the sinks have not yet passed.
    pauses: VecDeque<Label>,
    frontier: Label,
    has_failed: bool,
    /// When it last ran.
    state_bytes: usize,
}

/// What the workers have agreed, as a stage needs it.
pub(crate) struct Inbound<'a> {
    /// For each step, the label before which its output is complete.
    pub frontiers: &'a [Label],
    /// The job's state that is not in this worker's stages.
    pub other_state_bytes: usize,
    /// From when a stop need not wait for the round.
    pub give_up_at: Option<Instant>,
}

pub(crate) struct Ran {
    pub step: usize,
    pub routed: Vec<RoutedBatch>,
    /// Its output is complete before this.
    pub frontier: Label,
    pub fault: Option<Fault>,
    pub is_interrupted: bool,
}

/// For each step, how many times its records have changed workers since their partitions were merged.
fn levels(plan: &Plan) -> Vec<usize> {
    let mut levels = Vec::new();
    for step in &plan.steps {
        let merged = step.inputs.iter().filter(|input| !plan.steps[input.step].per_partition);
        let is_keyed = step.kind.key(Side::Left).is_some();
        levels.push(
            merged.map(|input| levels[input.step] + usize::from(is_keyed)).max().unwrap_or(0),
        );
    }
    levels
}

fn broken(context: &Context, step: usize, error: &StateError) -> String {
    format!(
        "the state of step `{}` cannot be used: {error}",
        context.plan().steps[step].filed_name()
    )
}

impl Stages {
    pub fn new(opening @ OpenContext { context, .. }: OpenContext) -> Self {
        let (plan, levels) = (context.plan(), levels(context.plan()));
        let merged = (0..plan.steps.len())
            .filter(|&step| !plan.steps[step].per_partition)
            .filter_map(|step| {
                Some(MergedStage {
                    step,
                    stage: build(opening, step)?,
                    router: Router::new(context, step),
                    pauses: VecDeque::new(),
                    frontier: Label::at(Moment::FIRST),
                    has_failed: false,
                    state_bytes: 0,
                })
            });
        let (mut stages, mut indices, mut end) =
            (Vec::from_iter(merged), vec![None; plan.steps.len()], 0);
        stages.sort_by_key(|merged| levels[merged.step]);
        stages.iter().enumerate().for_each(|(index, merged)| indices[merged.step] = Some(index));
        let levels = stages.chunk_by(|a, b| levels[a.step] == levels[b.step]).map(|level| {
            end += level.len();
            end - level.len()..end
        });
        Self { levels: levels.collect(), stages, indices, state_bytes: 0 }
    }

    pub fn restore(&mut self, OpenContext { context, resume }: OpenContext) -> Result<()> {
        let Some(resume) = resume else { return Ok(()) };
        for MergedStage { step, stage, state_bytes, .. } in &mut self.stages {
            let name = &context.plan().steps[*step].name;
            restore(&mut **stage, *step, context, resume).map_err(|error| match error {
                StateError::Unreadable => resume.unreadable(name),
                error => anyhow::Error::msg(broken(context, *step, &error)),
            })?;
            *state_bytes = stage.state_bytes();
            self.state_bytes += *state_bytes;
        }
        Ok(())
    }

    /// For a worker that is between rounds. Returns why the job cannot go on, if it cannot.
    pub fn maintain(&mut self, context: &Context) -> Option<Fault> {
        let of_files =
            context.state().files().and_then(|files| files.failure()).map(StateError::to_string);
        let of_stages = || {
            self.each()
                .find_map(|(step, stage)| Some(broken(context, step, &stage.maintain().err()?)))
        };
        let message = of_files.or_else(of_stages)?;
        Some(Fault::new(Label::at(Moment::FIRST), message))
    }

    /// Adds all but the keys.
    pub fn save(&mut self, context: &Context, part: &mut WorkerSnapshot) {
        for MergedStage { step, stage, .. } in &mut self.stages {
            stage.inbox().note_waiting(&mut part.unmerged);
            part.window_ends.push((*step, stage.output().output.window_ends));
            // Every worker has the same.
            if context.worker == 0 {
                part.times.push((*step, stage.channels().save(context)));
            }
        }
    }

    /// By the steps' names.
    pub fn hand_over(&mut self, context: &Context) -> HashMap<String, LiveKeys> {
        let name = |step: usize| context.plan().steps[step].name.clone();
        self.each()
            .filter_map(|(step, stage)| Some((name(step), stage.keys()?.hand_over())))
            .collect()
    }

    /// With the step's watermark. `None` if the key cannot be copied just now.
    pub fn copy_key(&mut self, step: usize, key: &[u8]) -> Option<(KeyCopy, Watermark)> {
        let (_, stage) = self.each().find(|(each, _)| *each == step)?;
        Some((stage.keys()?.copy_key(key)?, stage.channels().merge.current()))
    }

    pub fn watermarks(&mut self) -> impl Iterator<Item = (usize, Watermark)> {
        self.each().map(|(step, stage)| (step, stage.channels().merge.current()))
    }

    pub fn len(&self) -> usize {
        self.stages.len()
    }

    /// The indices of each level's stages.
    pub fn levels(&self) -> &[Range<usize>] {
        &self.levels
    }

    /// With its step.
    pub fn each(&mut self) -> impl Iterator<Item = (usize, &mut (dyn Stage + 'static))> {
        self.stages.iter_mut().map(|merged| (merged.step, &mut *merged.stage))
    }

    pub fn inbox(&mut self, step: usize) -> Option<&mut Inbox> {
        let index = (*self.indices.get(step)?)?;
        Some(self.stages[index].stage.inbox())
    }

    pub fn add_partition(&mut self, context: &Context, number: u32, partition: &Partition) {
        self.each()
            .for_each(|(_, stage)| stage.channels().add_partition(context, number, partition));
    }

    pub fn begin_round(&mut self, now: Timestamp) {
        for merged in &mut self.stages {
            merged.stage.begin_round(now);
            merged.pauses.clear();
        }
    }

    /// The sinks have written all that comes before `complete`.
    pub fn forget_pauses(&mut self, complete: &Label) {
        self.stages.iter_mut().for_each(|merged| merged.pauses.retain(|pause| pause > complete));
    }

    pub fn next_wake(&self) -> Option<Timestamp> {
        self.stages.iter().filter_map(|merged| merged.stage.next_wake()).min()
    }

    pub fn pinned_bytes(&mut self) -> u64 {
        self.each().filter_map(|(_, stage)| Some(stage.keys()?.storage().pinned_bytes)).sum()
    }

    pub fn state_bytes(&self) -> usize {
        self.state_bytes
    }

    pub fn run(&mut self, index: usize, context: &Context, inbound: Inbound) -> Ran {
        let sharers = self.stages.len().div_ceil(STEPS_WITH_FULL_ALLOWANCE).min(LEAST_SHARE);
        let MergedStage { step, stage, router, pauses, frontier, has_failed, state_bytes } =
            &mut self.stages[index];
        let (mut fault, mut is_interrupted) = (None, false);
        if !*has_failed && pauses.len() < MAX_PAUSES_AHEAD {
            let inputs = context.plan().steps[*step]
                .inputs
                .iter()
                .map(|input| &inbound.frontiers[input.step]);
            let until = inputs.min().unwrap_or(&inbound.frontiers[*step]);
            self.state_bytes -= *state_bytes;
            let elsewhere = inbound.other_state_bytes + self.state_bytes;
            let of_job =
                context.plan().limits.state.map(|limit| (limit.0.saturating_sub(elsewhere), None));
            let of_tenant =
                context.hosting().map(|hosting| &hosting.resources.state).map(|quota| {
                    (
                        stage.state_bytes().saturating_add(quota.room() as usize),
                        Some(quota.exceeded()),
                    )
                });
            let bounds = Bounds {
                until,
                output_bytes: (context.options().round_bytes.saturating_mul(PAUSE_FACTOR)
                    / sharers)
                    .max(1),
                state_bytes: of_job
                    .into_iter()
                    .chain(of_tenant)
                    .min_by_key(|(allowed, _)| *allowed),
                stop: inbound.give_up_at.map(|at| (context.control(), at)),
            };
            match stage.run(&bounds) {
                Stopped::Reached => *frontier = until.clone(),
                Stopped::Paused(label) => {
                    pauses.push_back(label.clone());
                    *frontier = label.min(until.clone());
                }
                Stopped::Failed(failed) => {
                    *has_failed = true;
                    *frontier = fault.insert(*failed).label.clone();
                }
                // It is no record's fault, so nothing more is written.
                Stopped::Broken(error) => {
                    (*has_failed, *frontier) = (true, Label::at(Moment::FIRST));
                    fault = Some(Fault::new(frontier.clone(), broken(context, *step, &error)));
                }
                Stopped::Interrupted => is_interrupted = true,
            }
            *state_bytes = stage.state_bytes();
            self.state_bytes += *state_bytes;
        }
        let mut routed = Vec::new();
        stage
            .output()
            .take()
            .into_iter()
            .for_each(|(port, batch)| router.route(port, batch, &mut routed));
        Ran { step: *step, routed, frontier: frontier.clone(), fault, is_interrupted }
    }
}
