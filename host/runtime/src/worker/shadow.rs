//! A worker of a job that has a shadow, and a worker of that shadow.

use std::sync::Arc;

use anyhow::Result;
use plimsoll_batch::{Label, Moment, Phase, Side};
use plimsoll_shares::lock;
use plimsoll_time::Watermark;

use crate::Ending;
use crate::checkpoint::{Directive, WorkerSnapshot};
use crate::shadow::{
    Begin, Next, Recorder, Recording, Replayer, ResultObserver, Round, ShadowLog, ShadowMark,
    Watermarks,
};
use crate::worker::{Status, Worker};

/// The shadow gets only what a checkpoint has passed, so this much brings the next one forward.
const MOST_UNCOMMITTED_BYTES: u64 = 64 << 20;

impl Worker<'_, '_> {
    /// Call this before the first round.
    pub(super) fn open_shadow(&mut self, resets_watermarks: bool) {
        let context = self.context;
        // The first worker may have ordered a checkpoint already, and chosen a recording that begins with that.
        self.take_up_recording(context.recording().filter(|own| own.log.has_begun()));
        if let Some(ResultObserver::Recorder(recorder)) = &mut self.observer {
            let (partitions, drains) = (self.partitions.named(0), context.drains());
            let clock = context.started_at();
            recorder.begin_run(&Begin { clock, drains, resets_watermarks, partitions });
            self.round_clock = clock;
        }
        let Some((replay, hosting)) = context.replay().zip(context.hosting()) else { return };
        self.round_clock = replay.mark.clock;
        self.partitions.set_rank(replay.mark.rank);
        if context.worker == 0 {
            let memory = &hosting.resources.memory;
            match Replayer::new(replay, context.plan(), memory, self.mesh.waker()) {
                Ok(replayer) => self.observer = Some(ResultObserver::Replayer(replayer.into())),
                Err(cause) => self.halt = Some(cause.into()),
            }
        }
    }

    /// As it orders a checkpoint, the first worker says in which log the rounds after that are recorded, if any.
    pub(super) fn choose_recording(&self, log: Option<Arc<ShadowLog>>) {
        let wanted = log.filter(|log| log.is_open());
        let mut recording = lock(&self.context.shared.recording);
        if recording.as_ref().map(|own| own.log.id) != wanted.as_ref().map(|log| log.id) {
            wanted.iter().for_each(|log| log.clear());
            *recording = wanted.map(|log| Recording::new(log, self.context.workers()));
        }
    }

    fn take_up_recording(&mut self, recording: Option<Arc<Recording>>) {
        self.partitions.record_in(recording.clone());
        if self.context.worker == 0 && self.context.replay().is_none() {
            self.observer = recording.map(Recorder::new).map(ResultObserver::Recorder);
        }
    }

    /// Call this at each cut.
    pub(super) fn save_shadow(&mut self, order: Directive, part: &mut WorkerSnapshot) {
        self.take_up_recording(self.context.recording());
        let (log, position) = match (&self.observer, self.context.replay()) {
            // A log that is closed lacks the last rounds.
            (Some(ResultObserver::Recorder(Recorder { recording, .. })), _)
                if recording.log.is_open() =>
            {
                (&recording.log, recording.log.end())
            }
            (Some(ResultObserver::Replayer(replayer)), Some(replay)) => {
                part.comparison = (order != Directive::HandOver).then(|| replayer.save());
                (&replay.log, replayer.position)
            }
            _ => return,
        };
        part.shadow = Some(ShadowMark {
            id: log.id,
            position,
            clock: self.round_clock,
            rank: self.partitions.rank(),
            drains: self.context.drains(),
            registered: self.partitions.registered(),
            numbers: Vec::new(),
        });
    }

    /// Call this when the round's results are written. It has had that `rank`, and has begun with `known` partitions.
    pub(super) fn observe_round(&mut self, cut: Moment, (rank, known): (i64, u32)) -> Result<()> {
        if self.observer.is_none() {
            return Ok(());
        }
        let watermarks = self.keyed_watermarks();
        match &mut self.observer {
            Some(ResultObserver::Replayer(replayer)) => return replayer.end_round(&watermarks),
            Some(ResultObserver::Recorder(recorder)) => {
                let (found, empty) =
                    (self.partitions.named(known), Round::empty(rank, self.round_clock));
                recorder.end_round(Round { cut, found, watermarks, ..empty });
                let log = &recorder.recording.log;
                if log.end() > log.committed().unwrap_or(0) + MOST_UNCOMMITTED_BYTES {
                    self.context.control().checkpoint_soon();
                }
            }
            None => {}
        }
        Ok(())
    }

    fn keyed_watermarks(&mut self) -> Watermarks {
        let steps = &self.context.plan().steps;
        let mut by_step = vec![None; steps.len()];
        for (step, watermark) in self.stages.watermarks() {
            by_step[step] = steps[step].kind.key(Side::Left).map(|_| watermark);
        }
        by_step
    }

    /// For a job that is stopping, and has read all that it will. In a promotion, it writes the windows that only its shadow has closed.
    pub(super) fn meet_shadow(&mut self) -> Result<(), Ending> {
        if let Some(ResultObserver::Recorder(Recorder { recording, .. })) = &self.observer {
            self.raises = recording.log.meet_shadow();
        }
        self.round(Directive::GoOn, None).map(drop)
    }

    /// Call this in the round of that `rank`, before its steps run.
    pub(super) fn raise_watermarks(&mut self, raises: &[(usize, Watermark)], rank: i64) {
        for (step, stage) in self.stages.each() {
            // After all that the steps before it make of theirs.
            let at = Label::at(Moment::new(rank, Phase::End, 0, step as u64));
            let raise = raises.iter().find(|(own, _)| *own == step);
            raise.inspect(|(_, watermark)| stage.raise_watermark(at, *watermark));
        }
    }

    /// As [`work`](Self::work), in a shadow. The first worker reads the log, and tells the others.
    pub(super) fn replay(&mut self) -> Result<(), Ending> {
        let (order, replayed) = match self.wait_for_log() {
            Some(Next::Round(round)) => (Directive::GoOn, Some(Arc::new(round))),
            Some(Next::Raise(raises)) => {
                self.raises = raises;
                (
                    Directive::GoOn,
                    Some(Round::empty(self.partitions.rank(), self.round_clock).into()),
                )
            }
            Some(Next::Checkpoint) => (Directive::Checkpoint, None),
            Some(Next::Restart) => (Directive::Stop, None),
            Some(Next::HandOver) => (Directive::HandOver, None),
            None => (Directive::GoOn, None),
        };
        let status = Status { order, replayed, ..Status::at(Vec::new(), self.state_fault.take()) };
        let Status { order, replayed, .. } = self.exchange(Vec::new(), status)?;
        match replayed {
            Some(round) => self.round(Directive::GoOn, Some(&round)).map(drop)?,
            None => self.fault.take().map_or(Ok(()), |fault| Err(Ending::Failed(fault.message)))?,
        }
        if order == Directive::GoOn {
            self.advance_capture(false);
            return Ok(());
        }
        self.begin_capture(order, false);
        if order == Directive::Checkpoint { Ok(()) } else { Err(Ending::Stopped) }
    }

    /// `None` on the other workers, and if the shadow cannot go on.
    fn wait_for_log(&mut self) -> Option<Next> {
        loop {
            self.state_fault = self.stages.maintain(self.context);
            let watermarks = self.keyed_watermarks();
            if let (Some(ResultObserver::Replayer(replayer)), Some(coordinator), None) =
                (&mut self.observer, self.context.coordinator(), &self.halt)
            {
                self.halt = coordinator.failure().cloned().map(Ending::Failed);
                match replayer.next(!coordinator.is_busy(), &watermarks) {
                    _ if self.context.control().is_stopping() => {
                        self.halt = Some(Ending::Interrupted)
                    }
                    Ok(None) => {}
                    Ok(next) => return next,
                    Err(cause) => self.halt = Some(cause.into()),
                }
            }
            if self.halt.is_some() || self.state_fault.is_some() || self.mesh.is_awaited() {
                return None;
            }
            let has_worked = self.advance_capture(false);
            self.mesh.wait(has_worked.then_some(std::time::Duration::ZERO));
        }
    }
}
