//! A checkpoint, checked against the job that is to go on from it.

use std::collections::HashMap;
use std::sync::Mutex;

use plimsoll_plan::{Partition, Plan, Step};
use plimsoll_shares::lock;
use plimsoll_state::LiveKeys;
use plimsoll_time::watermark::Status;
use plimsoll_time::{Timestamp, Watermark};

use crate::checkpoint::{
    Checkpoint, CheckpointOptions, HandedKeys, Manifest, PartitionState, SinkState, StepState,
    Time, compatibility,
};
use crate::shadow::SinkChanges;
use crate::{Ending, Job};

pub(crate) struct Resume {
    /// Without the state that is dropped, and with watermarks as the job is to start with them.
    pub checkpoint: Checkpoint,
    /// The last checkpoint that the sinks are known to have published.
    pub published: u64,
    pub options: CheckpointOptions,
    /// Whether no time has passed since the checkpoint, so that a partition which was idle still is.
    pub is_seamless: bool,
    /// What the sinks get before anything else.
    pub corrections: SinkChanges,
    /// By source and name.
    partitions: HashMap<(String, String), usize>,
    handed_keys: Option<Mutex<HandedKeys>>,
}

impl Resume {
    /// The error says what about the job does not fit.
    pub fn new(
        checkpoint: Checkpoint,
        handed_keys: Option<HandedKeys>,
        published: u64,
        job: &Job,
        options: &CheckpointOptions,
    ) -> Result<Self, Ending> {
        let is_replay = checkpoint.manifest.replay_clock.is_some();
        Self::fit((checkpoint, is_replay), handed_keys, published, job, options)
    }

    /// For a shadow, which goes on as if the run that took the checkpoint had never stopped.
    pub fn seamless(
        checkpoint: Checkpoint,
        job: &Job,
        options: &CheckpointOptions,
    ) -> Result<Self, Ending> {
        Self::fit((checkpoint, !options.reset_watermarks), None, u64::MAX, job, options)
    }

    fn fit(
        (mut checkpoint, is_seamless): (Checkpoint, bool),
        handed_keys: Option<HandedKeys>,
        published: u64,
        job: &Job,
        options: &CheckpointOptions,
    ) -> Result<Self, Ending> {
        let manifest = &mut checkpoint.manifest;
        compatibility::adapt(manifest, published, job, options)
            .map_err(|error| Ending::Refused(error.to_string()))?;
        if !manifest.is_finished {
            compatibility::check_inputs(manifest, job)?;
        }
        manifest.times().for_each(|time| restart(time, is_seamless, options.reset_watermarks));
        let names = manifest.partitions.iter().map(|each| (each.source.clone(), each.name.clone()));
        let partitions = names.zip(0..).collect();
        Ok(Self {
            checkpoint,
            published,
            options: options.clone(),
            is_seamless,
            corrections: SinkChanges::new(),
            partitions,
            handed_keys: handed_keys.map(Mutex::new),
        })
    }

    pub fn with_corrections(self, corrections: SinkChanges) -> Self {
        Self { corrections, ..self }
    }

    pub fn manifest(&self) -> &Manifest {
        &self.checkpoint.manifest
    }

    /// What becomes of the aggregates that have been edited.
    pub fn edit_notes(&self, plan: &Plan) -> Vec<String> {
        compatibility::notes(self.manifest(), plan, &self.options.drop_state)
    }

    pub fn step(&self, step: &Step) -> Option<&StepState> {
        let name = step.filed_name();
        self.manifest().steps.iter().find(|saved| saved.name == name)
    }

    pub fn partition(&self, plan: &Plan, partition: &Partition) -> Option<&PartitionState> {
        let key = (plan.steps[partition.source].name.clone(), partition.name.clone());
        Some(&self.manifest().partitions[*self.partitions.get(&key)?])
    }

    pub fn partitions_of<'a>(
        &'a self,
        source: &'a Step,
    ) -> impl Iterator<Item = &'a PartitionState> {
        self.manifest().partitions.iter().filter(|partition| partition.source == source.name)
    }

    /// `None` for a sink that is new or writes elsewhere now.
    pub fn sink(&self, sink: &plimsoll_plan::Sink) -> Option<&SinkState> {
        let target = sink.destination();
        self.manifest().sinks.iter().find(|saved| saved.name == sink.name && saved.target == target)
    }

    pub fn unreadable(&self, step: &str) -> anyhow::Error {
        anyhow::anyhow!(
            "the state of step `{step}` in checkpoint {} cannot be read\n  give it up with --drop-state {step}",
            self.manifest().number
        )
    }

    /// `None` unless it is a replay whose clock has started.
    pub fn replay_clock(&self) -> Option<Timestamp> {
        self.manifest().replay_clock.filter(|&clock| clock > Timestamp::MIN)
    }

    /// `None` unless it is a handover.
    pub fn take_keys(&self, worker: usize, step: &str) -> Option<LiveKeys> {
        let keys = lock(self.handed_keys.as_ref()?).get_mut(worker)?.remove(step);
        keys.filter(|_| self.options.drop_state.iter().all(|dropped| dropped != step))
    }

    pub fn is_handover(&self) -> bool {
        self.handed_keys.is_some()
    }
}

fn restart(time: &mut Time, is_seamless: bool, resets: bool) {
    let reset = |watermark: &mut Watermark| {
        if resets {
            *watermark = Watermark::NONE;
        }
    };
    reset(&mut time.watermark);
    for input in &mut time.inputs {
        input.merged.iter_mut().chain(input.ended.values_mut()).for_each(reset);
        let channels =
            input.partitions.iter_mut().map(|(.., channel)| channel).chain(&mut input.whole);
        for (watermark, status, quiet_since) in channels {
            reset(watermark);
            match status {
                // Each partition that has ended says so again, which steps that are new need to hear.
                Status::Ended if !resets => (*status, *quiet_since) = (Status::Idle, None),
                // Records may have piled up while the job was down, and must not become late.
                _ if !is_seamless => (*status, *quiet_since) = (Status::Counts, None),
                Status::CatchingUp | Status::Ended if resets => *status = Status::Counts,
                _ => {}
            }
        }
    }
}
