//! One worker's part of a checkpoint, from the cut until the store has its files.

use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Instant;

use plimsoll_plan::Plan;
use plimsoll_shares::Claim;
use plimsoll_state::{Snapshot, SnapshotProgress, StateError};

use crate::checkpoint::{WorkerSnapshot, section};
use crate::context::Context;
use crate::stage::Stage;
use crate::state::CheckpointFiles;

/// About a millisecond's work.
const KEYS_AT_ONCE: usize = 8192;

pub(crate) struct Capture {
    coordinator: Sender<WorkerSnapshot>,
    plan: Arc<Plan>,
    files: Option<Arc<CheckpointFiles>>,
    space: Option<Arc<Mutex<Claim>>>,
    open: Option<OpenPart>,
    /// The thread that copies the last part's files.
    upload: Option<JoinHandle<()>>,
}

struct OpenPart {
    part: WorkerSnapshot,
    /// The steps whose keys are still being written, and those that are done.
    steps: Vec<usize>,
    snapshots: Vec<(usize, Snapshot)>,
}

fn cannot_write(plan: &Plan, step: usize, cause: &StateError) -> String {
    format!(
        "cannot write the state of step `{}` to a checkpoint: {cause}",
        plan.steps[step].filed_name()
    )
}

impl Capture {
    pub fn new(context: &Context, coordinator: Sender<WorkerSnapshot>) -> Self {
        let space = context.hosting().map(|hosting| hosting.checkpoint_space.clone());
        Self {
            coordinator,
            plan: context.plan().clone(),
            files: context.state().files().cloned(),
            space,
            open: None,
            upload: None,
        }
    }

    /// `stages` are those whose keys it is to have. The worker has stood still since `paused_at`.
    pub fn begin<'a>(
        &mut self,
        part: WorkerSnapshot,
        stages: impl Iterator<Item = (usize, &'a mut (dyn Stage + 'static))>,
        paused_at: Instant,
    ) {
        let steps = stages.filter_map(|(step, stage)| {
            stage.keys().map(|keys| keys.begin_snapshot()).map(|()| step)
        });
        let steps = steps.collect();
        self.open = Some(OpenPart {
            part: WorkerSnapshot { pause: paused_at.elapsed(), ..part },
            steps,
            snapshots: Vec::new(),
        });
    }

    /// Does a little of it, and hands the part on when it is whole. `false` if there was nothing to do, as when
    /// other threads are writing files and it does not `wait`.
    pub fn advance<'a>(
        &mut self,
        stages: impl Iterator<Item = (usize, &'a mut (dyn Stage + 'static))>,
        wait: bool,
    ) -> bool {
        let Some(OpenPart { part, steps, snapshots }) = &mut self.open else { return false };
        let mut has_worked = steps.is_empty();
        for (step, stage) in stages {
            let Some((place, keys)) = steps.iter().position(|each| *each == step).zip(stage.keys())
            else {
                continue;
            };
            match keys.continue_snapshot(KEYS_AT_ONCE, wait) {
                Ok(SnapshotProgress::Waiting) => continue,
                Ok(SnapshotProgress::MoreToWrite) => {}
                Ok(SnapshotProgress::Done(snapshot)) => {
                    snapshots.push((steps.remove(place), snapshot))
                }
                Err(error) => {
                    part.failure = Some(cannot_write(&self.plan, steps.remove(place), &error))
                }
            }
            has_worked = true;
            break;
        }
        if let Some(open) = self.open.take_if(|open| open.steps.is_empty()) {
            self.hand_on(open);
        }
        has_worked
    }

    /// Parts reach the coordinator in their order.
    fn hand_on(&mut self, OpenPart { mut part, snapshots, .. }: OpenPart) {
        let earlier = self.upload.take().filter(|thread| !thread.is_finished());
        let is_quick =
            earlier.is_none() && snapshots.iter().all(|(_, snapshot)| section::is_small(snapshot));
        let (coordinator, files, space) =
            (self.coordinator.clone(), self.files.clone(), self.space.clone());
        let plan = self.plan.clone();
        let upload = move || {
            earlier.into_iter().for_each(|thread| _ = thread.join());
            let started = Instant::now();
            for (step, snapshot) in snapshots {
                let saved = files.as_ref().ok_or(StateError::Unreadable);
                match saved.and_then(|files| section::save(snapshot, files, space.as_deref())) {
                    Ok(section) => part.keys.push((step, section)),
                    Err(error) => part.failure = Some(cannot_write(&plan, step, &error)),
                }
            }
            files.inspect(|files| files.discard_unused());
            part.upload_time = started.elapsed();
            // If the coordinator has gone, it has said why.
            let _ = coordinator.send(part);
        };
        if is_quick {
            return upload();
        }
        match std::thread::Builder::new().name("upload".into()).spawn(upload) {
            Ok(thread) => self.upload = Some(thread),
            Err(error) => {
                let failure = Some(format!("cannot start a thread: {error}"));
                let _ =
                    self.coordinator.send(WorkerSnapshot { failure, ..WorkerSnapshot::default() });
            }
        }
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.upload
            .take()
            .into_iter()
            .for_each(|thread| _ = plimsoll_shares::aside(|| thread.join()));
    }
}
