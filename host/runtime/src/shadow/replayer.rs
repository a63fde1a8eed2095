//! The shadow's side: reads the live job's rounds from the log, and sets its results beside the shadow's own.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use plimsoll_batch::Port;
use plimsoll_connectors::Waker;
use plimsoll_connectors::frames::FrameReader;
use plimsoll_plan::Plan;
use plimsoll_shares::{Claim, Quota};
use plimsoll_time::{Timestamp, Watermark};
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use crate::set_aside::{kept_outputs, output_name};
use crate::shadow::comparison::{Comparison, NEW, OLD};
use crate::shadow::corrections::Corrections;
use crate::shadow::counterparts::{Counterparts, StepsBefore, Watermarks};
use crate::shadow::diff::{Diff, SetAsideDiff, shown};
use crate::shadow::entries::{BEGIN, Begin, RESULTS, Round};
use crate::shadow::log::{Hold, HoldPhase, PromotionPhase, ShadowLog};
use crate::shadow::output::Output;
use crate::shadow::replay::Replay;

/// A shadow's checkpoints only save work after a crash and let the log go, so it takes few.
const CHECKPOINT_PERIOD: Duration = Duration::from_secs(10);
const CHECKPOINT_BYTES: u64 = 256 << 20;

/// While it is behind, it shows how far it has got this often.
const REPORT_PERIOD: Duration = Duration::from_millis(100);

/// What the shadow does next.
pub(crate) enum Next {
    Round(Round),
    /// A round with no input, in which these steps move up to these watermarks.
    Raise(Vec<(usize, Watermark)>),
    Checkpoint,
    /// The live job has started anew here, or a secret has changed.
    Restart,
    HandOver,
}

/// What a shadow's checkpoint has of the comparison.
#[derive(Default, Serialize, Deserialize)]
struct Compared {
    as_of: Option<Timestamp>,
    /// In the order of the names in `Replayer`.
    sinks: Vec<Comparison>,
    set_aside: BTreeMap<String, SetAsideDiff>,
}

/// Where a version's results are counted.
enum Outlet {
    /// An index among the sinks of both versions.
    Sink(usize),
    SetAside(String),
}

pub(crate) struct Replayer {
    replay: Arc<Replay>,
    plan: Arc<Plan>,
    reader: FrameReader,
    pub position: u64,
    /// The sinks of both versions.
    names: Vec<String>,
    steps_before: Vec<StepsBefore>,
    /// For the shadow's steps.
    counterparts: Counterparts,
    /// By version, and then by its sinks and the outputs that it sets aside.
    outlets: [Vec<Outlet>; 2],
    compared: Compared,
    memory: Claim,
    /// The round's results that have not been compared: the frames, and the rest of the one that is being read.
    frames: Range<u64>,
    results: (Vec<u8>, usize),
    /// The live job's, as of the last round.
    watermarks: Watermarks,
    has_raised: bool,
    /// When and where it last took a checkpoint.
    checkpointed: Option<(Instant, u64)>,
    reported_at: Instant,
}

fn unreadable(cause: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("the records that were kept for it cannot be read: {cause}")
}

impl ShadowLog {
    /// The start of a live run, if one that the shadow may read is at `position`. With the position after it.
    pub(crate) fn begin_at(&self, position: u64) -> Result<Option<(Begin, u64)>> {
        let mut reader = FrameReader::default();
        if self.state().readable() <= position {
            return Ok(None);
        }
        let frame = reader.frame_at(&self.frames, position).map_err(unreadable)?;
        if frame.kind != BEGIN {
            return Ok(None);
        }
        let payload = reader.payload(&self.frames, &frame).map_err(unreadable)?;
        Ok(Some((postcard::from_bytes(&payload).map_err(unreadable)?, frame.payload.end)))
    }
}

impl Replayer {
    pub fn new(
        replay: &Arc<Replay>,
        plan: &Arc<Plan>,
        memory: &Quota,
        wake: Waker,
    ) -> Result<Self> {
        let sinks = replay.live.sinks.iter().chain(&plan.sinks);
        let mut names: Vec<_> = sinks.map(|sink| sink.name.clone()).collect();
        names.sort();
        names.dedup();
        let outlets = [&replay.live, plan].map(|plan| {
            let sinks = plan.sinks.iter().flat_map(|sink| names.binary_search(&sink.name));
            let kept = kept_outputs(plan, true).into_iter();
            let name = |(step, port): (usize, Port)| output_name(plan, step, port);
            sinks.map(Outlet::Sink).chain(kept.map(name).map(Outlet::SetAside)).collect()
        });
        let mut compared = match &replay.comparison[..] {
            [] => Compared::default(),
            saved => postcard::from_bytes(saved).map_err(unreadable)?,
        };
        compared.sinks.resize_with(names.len(), Comparison::default);
        for sink in plan.sinks.iter().filter(|sink| Corrections::are_needed_by(sink)) {
            let index = names.binary_search(&sink.name).unwrap_or_default();
            compared.sinks[index].corrections.get_or_insert_default();
        }
        replay.log.wake_with(wake);
        let mut this = Self {
            replay: replay.clone(),
            plan: plan.clone(),
            reader: FrameReader::default(),
            position: replay.mark.position,
            steps_before: names.iter().map(|sink| StepsBefore::new(plan, sink)).collect(),
            counterparts: Counterparts::new(plan, &replay.live),
            names,
            outlets,
            compared,
            memory: memory.claim(),
            frames: 0..0,
            results: Default::default(),
            watermarks: Default::default(),
            has_raised: false,
            checkpointed: None,
            reported_at: Instant::now(),
        };
        this.report();
        Ok(this)
    }

    /// `None` if there is nothing to do yet. `own` are the shadow's watermarks.
    pub fn next(&mut self, can_checkpoint: bool, own: &Watermarks) -> Result<Option<Next>> {
        let log = self.replay.log.clone();
        log.failure().map_or(Ok(()), |cause| Err(anyhow!(cause)))?;
        let state = log.state();
        let (end, promotion) = (state.readable(), state.promotion.clone());
        drop(state);
        let is_due = |(at, position): (Instant, u64)| {
            let bytes = self.position - position;
            bytes >= CHECKPOINT_BYTES || (bytes > 0 && at.elapsed() >= CHECKPOINT_PERIOD)
        };
        // A promotion may yet be taken back, with the rounds that it has let the shadow read.
        if can_checkpoint && promotion.is_none() && self.checkpointed.is_none_or(is_due) {
            self.checkpointed = Some((Instant::now(), self.position));
            return Ok(Some(Next::Checkpoint));
        }
        if self.position < end {
            return self.read_round().map(Some);
        }
        if let Some(Hold { position, phase: phase @ HoldPhase::Stopping }) = &mut log.state().hold
            && *position <= self.position
        {
            *phase = HoldPhase::Reached;
            return Ok(Some(Next::Restart));
        }
        match promotion {
            Some(PromotionPhase::Meeting(_)) => {
                let raises =
                    Counterparts::new(&self.replay.live, &self.plan).behind(&self.watermarks, own);
                log.update(|state| {
                    // The live job may have stopped waiting.
                    if let Some(phase @ PromotionPhase::Meeting(_)) = &mut state.promotion {
                        *phase = PromotionPhase::Met(raises);
                    }
                });
                Ok(None)
            }
            Some(PromotionPhase::HandOver(_, Some(live))) if !self.has_raised => {
                let raises = self.counterparts.behind(own, &live);
                (self.has_raised, self.watermarks) = (true, live);
                Ok(Some(Next::Raise(raises)))
            }
            Some(PromotionPhase::HandOver(..)) => {
                let sinks = self.names.iter().zip(&mut self.compared.sinks);
                let corrections = sinks.filter_map(|(name, sink)| {
                    sink.end_round(None);
                    Some((name.clone(), sink.corrections.take()?.into_changes()))
                });
                let corrections = corrections.collect();
                log.state().corrections = corrections;
                Ok(Some(Next::HandOver))
            }
            _ => Ok(None),
        }
    }

    fn read_round(&mut self) -> Result<Next> {
        let (log, mut position) = (&self.replay.log.frames, self.position);
        let frame = loop {
            match self.reader.frame_at(log, position).map_err(unreadable)? {
                frame if frame.kind == BEGIN => return Ok(Next::Restart),
                frame if frame.kind == RESULTS => position = frame.payload.end,
                frame => break frame,
            }
        };
        let payload = self.reader.payload(log, &frame).map_err(unreadable)?;
        let mut round: Round = postcard::from_bytes(&payload).map_err(unreadable)?;
        (self.frames, self.position) = (self.position..position, frame.payload.end);
        self.replay.set_answers(std::mem::take(&mut round.answers));
        self.watermarks = std::mem::take(&mut round.watermarks);
        self.compared.as_of = Some(round.clock);
        Ok(Next::Round(round))
    }

    /// Compares the live job's next result of this round with `new`, if that is given. `false` if it has no more.
    fn take_old(&mut self, new: &mut Option<(usize, &Output<&Bytes>)>) -> Result<bool> {
        if self.results.1 == self.results.0.len() {
            if self.frames.is_empty() {
                return Ok(false);
            }
            let log = &self.replay.log.frames;
            let frame = self.reader.frame_at(log, self.frames.start).map_err(unreadable)?;
            self.results = (self.reader.payload(log, &frame).map_err(unreadable)?, 0);
            self.frames.start = frame.payload.end;
        }
        let (bytes, taken) = &mut self.results;
        let ((outlet, old), rest): ((usize, Output<&Bytes>), _) =
            postcard::take_from_bytes(&bytes[*taken..]).map_err(unreadable)?;
        *taken = bytes.len() - rest.len();
        match self.outlets[OLD].get(outlet).ok_or_else(|| unreadable("they name another sink"))? {
            &Outlet::Sink(sink) => {
                match new.take_if(|(own, new)| *own == sink && new.is_like(&old)) {
                    Some(_) => self.compared.sinks[sink].diff.same += 1,
                    None => self.compared.sinks[sink].add(OLD, old.to_owned()),
                }
            }
            Outlet::SetAside(name) => {
                self.compared.set_aside.entry(name.clone()).or_default().old += 1
            }
        }
        Ok(true)
    }

    /// Takes one of the live job's for each, so that results which are the same are never held.
    pub fn add_result(&mut self, outlet: usize, output: &Output<&Bytes>) -> Result<()> {
        let mut unpaired = match &self.outlets[NEW][outlet] {
            &Outlet::Sink(sink) => Some((sink, output)),
            Outlet::SetAside(name) => {
                let own = self.compared.set_aside.entry(name.clone()).or_default();
                own.new += 1;
                own.example.get_or_insert_with(|| shown(output.bytes));
                None
            }
        };
        self.take_old(&mut unpaired)?;
        let Some((sink, output)) = unpaired else { return Ok(()) };
        self.compared.sinks[sink].add(NEW, output.to_owned());
        self.claim_memory()
    }

    fn claim_memory(&mut self) -> Result<()> {
        let bytes = self.compared.sinks.iter().map(|sink| sink.bytes() as u64).sum();
        self.memory.try_set(bytes).map_err(|exceeded| {
            anyhow!(
                "too many of its results differ, or wait for the other version's: {}",
                exceeded.advice()
            )
        })
    }

    /// `watermarks` are the shadow's.
    pub fn end_round(&mut self, watermarks: &Watermarks) -> Result<()> {
        while self.take_old(&mut None)? {
            self.claim_memory()?;
        }
        for (sink, steps) in self.compared.sinks.iter_mut().zip(&self.steps_before) {
            sink.end_round(steps.gap(&self.counterparts, [&self.watermarks, watermarks]));
        }
        let has_caught_up = self.replay.log.committed() == Some(self.position);
        if has_caught_up || self.reported_at.elapsed() >= REPORT_PERIOD {
            self.report();
        }
        self.claim_memory()
    }

    pub fn report(&mut self) {
        let Compared { as_of, sinks, set_aside } = &self.compared;
        let sinks = self.names.iter().cloned().zip(sinks.iter().map(|sink| sink.diff.clone()));
        let diff = Diff { as_of: *as_of, sinks: sinks.collect(), set_aside: set_aside.clone() };
        self.replay.log.report(diff, self.position);
        self.reported_at = Instant::now();
    }

    pub fn save(&self) -> Vec<u8> {
        // Writing to a `Vec` cannot fail.
        postcard::to_stdvec(&self.compared).unwrap_or_default()
    }
}
