//! One worker's part of a checkpoint, from the cut until its last key is written.

use std::sync::mpsc::Sender;

use crate::checkpoint::WorkerSnapshot;
use crate::stage::Stage;

/// About a millisecond's work.
const KEYS_AT_ONCE: usize = 8192;

pub(crate) struct Capture {
    coordinator: Sender<WorkerSnapshot>,
    /// With the steps whose keys are still being written.
    open: Option<(WorkerSnapshot, Vec<usize>)>,
}

impl Capture {
    pub fn new(coordinator: Sender<WorkerSnapshot>) -> Self {
        Self { coordinator, open: None }
    }

    /// `stages` are those whose keys it is to have.
    pub fn begin<'a>(
        &mut self,
        part: WorkerSnapshot,
        stages: impl Iterator<Item = (usize, &'a mut (dyn Stage + 'static))>,
    ) {
        let steps = stages.filter_map(|(step, stage)| {
            stage.keys().map(|keys| keys.begin_snapshot()).map(|()| step)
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
            && let Some(snapshot) =
                stage.keys().and_then(|keys| keys.continue_snapshot(KEYS_AT_ONCE))
        {
            part.keys.push((step, snapshot));
            steps.pop();
        }
        if let Some((part, _)) = self.open.take_if(|(_, steps)| steps.is_empty()) {
            // If the coordinator has gone, it has said why.
            let _ = self.coordinator.send(part);
        }
        true
    }
}
