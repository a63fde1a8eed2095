//! One worker's part of a checkpoint, from the cut until its last key is written.

use std::collections::{BTreeMap, HashMap};
use std::sync::mpsc::Sender;

use plimsoll_connectors::input::{FollowedFile, Position, SourceTypes};
use plimsoll_core::{Captured, LiveKeys, Watermark};
use serde::{Deserialize, Serialize};

use crate::checkpoint::{Place, Time};
use crate::figures::Totals;
use crate::sinks::SinkCut;
use crate::stage::Stage;

/// About a millisecond's work.
const KEYS_AT_ONCE: usize = 8192;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Part {
    /// The cut's rank.
    pub rank: i64,
    pub is_last: bool,
    pub is_finished: bool,
    pub is_drained: bool,
    /// These four are by step.
    pub keys: Vec<(usize, Captured)>,
    pub times: Vec<(usize, Time)>,
    pub files: Vec<(usize, Vec<FollowedFile>)>,
    pub types: Vec<(usize, SourceTypes)>,
    pub partitions: Vec<PartitionPart>,
    /// By partition, the first of its rows that wait on this worker.
    pub unmerged: HashMap<u32, Place>,
    /// Only the first process has these, and the keys below.
    #[serde(skip)]
    pub sinks: Vec<SinkCut>,
    /// How far each spool of records that are set aside goes.
    pub set_aside: BTreeMap<String, u64>,
    pub totals: Totals,
    /// In a handover, in place of `keys`. They are by the steps' names.
    #[serde(skip)]
    pub live_keys: Option<HashMap<String, LiveKeys>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PartitionPart {
    pub number: u32,
    pub has_ended: bool,
    pub position: Option<Position>,
    pub watermark: Option<Watermark>,
    /// A step, and the state version of what its guest has stored.
    pub versions: Vec<(usize, u32)>,
    pub bytes: Vec<u8>,
}

pub(crate) struct Capture {
    keeper: Sender<Part>,
    /// With the steps whose keys are still being written.
    open: Option<(Part, Vec<usize>)>,
}

impl Capture {
    pub fn new(keeper: Sender<Part>) -> Self {
        Self { keeper, open: None }
    }

    /// `stages` are those whose keys it is to have.
    pub fn begin<'a>(
        &mut self,
        part: Part,
        stages: impl Iterator<Item = (usize, &'a mut (dyn Stage + 'static))>,
    ) {
        let steps = stages.filter_map(|(step, stage)| {
            stage.keys().map(|keys| keys.begin_capture()).map(|()| step)
        });
        self.open = Some((part, steps.collect()));
    }

    /// Does a little of it, and hands the part on when it is whole. `false` if there was none.
    pub fn advance<'a>(
        &mut self,
        mut stages: impl Iterator<Item = (usize, &'a mut (dyn Stage + 'static))>,
    ) -> bool {
        let Some((part, steps)) = &mut self.open else { return false };
        if let Some(&step) = steps.last()
            && let Some((_, stage)) = stages.find(|(each, _)| *each == step)
            && let Some(captured) =
                stage.keys().and_then(|keys| keys.continue_capture(KEYS_AT_ONCE))
        {
            part.keys.push((step, captured));
            steps.pop();
        }
        if let Some((part, _)) = self.open.take_if(|(_, steps)| steps.is_empty()) {
            // If the keeper has gone, it has said why.
            let _ = self.keeper.send(part);
        }
        true
    }
}
