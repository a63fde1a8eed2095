//! A partition's way into a checkpoint, and out of one or from its start.

use anyhow::{Result, anyhow, bail};
use plimsoll_batch::{Element, LocalMoment, Moment, Phase};
use plimsoll_plan::{Feed, Kind, Source};
use plimsoll_time::Timestamp;
use plimsoll_time::watermark::Signal;

use crate::Activity;
use crate::checkpoint::{PartitionSnapshot, PartitionState, Resume, WorkerSnapshot};
use crate::clock::WallClock;
use crate::context::{Context, OpenContext};
use crate::decode_queue::ReadAhead;
use crate::log::printable;
use crate::partitions::feeds::Feeds;
use crate::partitions::journal::Journal;
use crate::partitions::partition::{Input, Partition};
use crate::partitions::pipeline::Pipeline;
use crate::partitions::polling::Polling;
use crate::partitions::recording::Recording;
use crate::partitions::saved::{SavedInput, SavedPartition, SavedUnit};

impl Partition {
    /// `clock` is `None` for a replay that has not started.
    pub fn open(
        OpenContext { context, resume }: OpenContext,
        number: u32,
        feeds: &mut Feeds,
        pipeline: &mut Pipeline,
        clock: Option<Timestamp>,
    ) -> Result<Self> {
        let (plan, described) = (context.plan(), context.registry().get(number));
        let saved = resume.and_then(|resume| Some((resume, resume.partition(plan, &described)?)));
        let position = saved.and_then(|(_, saved)| saved.position.as_ref());
        let input = match (feeds.reader(&described, position)?, &described.feed) {
            (Some(reader), _) => Input::Reader(reader),
            (None, &Feed::Guest { index, count }) => Input::Guest(Polling::new(index, count)),
            (None, _) => bail!("{} has no reader, which is a bug", described.name),
        };
        let arrival = match &plan.steps[described.source].kind {
            Kind::Source(Source::Bytes(decoding) | Source::Stdin(decoding)) => {
                decoding.arrival.as_deref()
            }
            _ => None,
        };
        let can_be_silent = !matches!(&input, Input::Reader(reader) if !reader.can_be_silent());
        let chain = pipeline.chain(number, described.source, can_be_silent);
        let is_ranked = plan.merges_by_watermark(described.source);
        let mut this = Self {
            is_ranked,
            is_waiting: false,
            max_drift: chain.max_drift().filter(|_| !is_ranked),
            chain,
            ahead: None,
            input,
            recording: arrival.map(Recording::new).map(Box::new),
            journal: (context.stores_checkpoints() && is_ranked).then(Journal::default),
            last: Moment::new(i64::MIN, Phase::Record, number, 0),
            is_read: false,
            has_ended: false,
            ended_at: None,
            ended_position: None,
            drains: context.drains(),
            is_drained: false,
            failed_at: None,
            is_pipe: can_be_silent && matches!(described.feed, Feed::File(_) | Feed::Stdin),
            growth: None,
            heard: Activity::nothing(WallClock::default().now()),
        };
        clock.into_iter().for_each(|clock| this.chain.start(clock));
        if let Some((resume, saved)) = saved {
            let block = postcard::from_bytes(resume.checkpoint.block(saved.block));
            let mut block: SavedPartition = block.map_err(|_| resume.unreadable(&saved.source))?;
            let again = match (&mut this.input, block.lines()) {
                (Input::Reader(reader), Some(lines)) => reader.read_again(lines),
                _ => Ok(None),
            };
            let again = again.map_err(|cause| {
                anyhow!("cannot go on in {}: {cause}", printable(&described.name))
            })?;
            again.iter().for_each(|chunk| block.replace_records(chunk));
            this.restore(resume, saved, block, pipeline, clock);
        }
        Ok(this)
    }

    fn restore(
        &mut self,
        resume: &Resume,
        state: &PartitionState,
        mut saved: SavedPartition,
        pipeline: &mut Pipeline,
        clock: Option<Timestamp>,
    ) {
        let (number, is_replay, resets) =
            (self.number(), self.recording.is_some(), resume.options.reset_watermarks);
        match (saved.input, &mut self.input, &mut self.recording) {
            (SavedInput::Recording(latest, waiting), _, Some(recording)) => {
                recording.restore(latest, &waiting)
            }
            (SavedInput::Guest { position, watermark, has_ended }, Input::Guest(polling), _) => {
                (polling.position, polling.has_ended) = (position, has_ended);
                polling.watermark = if resets { polling.watermark } else { watermark };
            }
            _ => {}
        }
        saved.steps.retain(|(name, _)| !resume.options.drop_state.contains(name));
        self.chain.restore(pipeline.plan(), saved.steps, !resume.is_seamless);
        self.last = Moment::at(saved.last, number);
        // Under the wall clock, an edited job may rank the same record differently.
        let key = |place: LocalMoment| {
            if is_replay { place } else { LocalMoment { rank: 0, phase: 0, ..place } }
        };
        let is_unmerged = |place| state.unmerged_from.is_some_and(|first| key(place) >= key(first));
        let first_routed = pipeline.routed.len();
        if resets {
            self.take_again(&saved.units, |place| !is_unmerged(place), pipeline);
            self.chain.reset_watermarks();
            self.journal.iter_mut().for_each(|journal| journal.forget_before(Moment::LAST, false));
            pipeline.routed.truncate(first_routed);
            self.has_ended = false;
            self.last.rank = if is_replay { self.last.rank } else { i64::MIN };
        }
        self.take_again(&saved.units, |place| !resets || is_unmerged(place), pipeline);
        for routed_batch in &mut pipeline.routed[first_routed..] {
            // An end is always said again, as steps that are new have not heard it.
            let is_wanted = |each: &Element| {
                is_unmerged(each.moment.local()) || each.signal() == Some(Signal::End)
            };
            routed_batch.batch.elements.retain(is_wanted);
        }
        if state.has_ended && !self.is_over() {
            if state.unmerged_from.is_none() && !is_replay {
                self.last.rank = i64::MIN;
            }
            self.end_after_last(clock.unwrap_or(Timestamp::MIN), pipeline);
        }
        self.is_read = self.has_ended;
        self.ended_at = state.watermark.filter(|_| state.has_ended && !resets);
        self.ended_position = state.position.clone().filter(|_| state.has_ended);
        if let Some(now) = clock.filter(|_| !resume.is_seamless) {
            self.chain.start(now);
        }
    }

    fn take_again(
        &mut self,
        units: &[SavedUnit],
        wanted: impl Fn(LocalMoment) -> bool,
        pipeline: &mut Pipeline,
    ) {
        for saved in units {
            if let Some(unit) = saved.unit(self.number(), self.recording.is_some(), &wanted) {
                self.run_unit(unit, pipeline);
            }
        }
    }

    pub fn save(&self, context: &Context, part: &mut WorkerSnapshot) {
        let described = context.registry().get(self.number());
        // One that was drained goes on if the job is started again.
        let has_ended = self.has_ended && !self.is_drained;
        // If its name comes back, that is a new partition.
        if (has_ended || described.name.is_empty()) && matches!(described.feed, Feed::Followed) {
            return;
        }
        let start = self.journal.as_ref().and_then(Journal::start);
        let (last, chain) =
            start.map_or((self.last, &self.chain), |start| (start.last, &start.chain));
        // One that has ended has no more use for its state.
        let has_state = context.stores_checkpoints() && (start.is_some() || !has_ended);
        let mut versions: Vec<_> = chain.versions().filter(|_| has_state).collect();
        let (input, position) = match &self.input {
            Input::Reader(reader) => (
                self.recording.as_ref().map_or(SavedInput::Reader, |recording| recording.save()),
                self.ahead.as_ref().and_then(ReadAhead::position).or_else(|| reader.position()),
            ),
            Input::Guest(Polling { position, watermark, has_ended, .. }) => {
                versions
                    .extend(position.as_ref().map(|position| (described.source, position.version)));
                (
                    SavedInput::Guest {
                        position: position.clone(),
                        watermark: *watermark,
                        has_ended: *has_ended,
                    },
                    None,
                )
            }
        };
        let saved = SavedPartition {
            last: last.local(),
            steps: if has_state { chain.save(context.plan()) } else { Vec::new() },
            units: self.journal.iter().flat_map(Journal::units).map(SavedUnit::of).collect(),
            input,
        };
        if let Some(failed_at) = self.failed_at.map(Moment::local) {
            let first = part.unmerged.entry(self.number()).or_insert(failed_at);
            *first = failed_at.min(*first);
        }
        part.partitions.push(PartitionSnapshot {
            number: self.number(),
            has_ended,
            position: self.ended_position.clone().or(position),
            watermark: self.lowest_watermark(),
            versions,
            // Writing to a `Vec` cannot fail.
            bytes: postcard::to_stdvec(&saved).unwrap_or_default(),
        });
    }
}
