//! A partition's way into a checkpoint, and out of one or from its start.

use plimsoll_core::Timestamp;
use plimsoll_core::watermark::Signal;
use plimsoll_plan::{Feed, Kind, Source};

use crate::Heard;
use crate::checkpoint::{Part, PartitionPart, PartitionState, Place, Resume};
use crate::clock::WallClock;
use crate::context::{Context, Origins};
use crate::partitions::ahead::Ahead;
use crate::partitions::feeds::Feeds;
use crate::partitions::journal::Journal;
use crate::partitions::partition::{Input, Partition};
use crate::partitions::pipeline::Pipeline;
use crate::partitions::polling::Polling;
use crate::partitions::recording::Recording;
use crate::partitions::saved::{SavedInput, SavedPartition, SavedTurn};
use crate::stream::{Moment, Phase};

impl Partition {
    /// `clock` is `None` for a replay that has not started.
    pub fn open(
        Origins { context, resume }: Origins,
        number: u32,
        feeds: &mut Feeds,
        pipeline: &mut Pipeline,
        clock: Option<Timestamp>,
    ) -> Result<Self, String> {
        let (plan, described) = (context.plan(), context.roster().get(number));
        let saved = resume.and_then(|resume| Some((resume, resume.partition(plan, &described)?)));
        let position = saved.and_then(|(_, saved)| saved.position.as_ref());
        let input = match (feeds.reader(&described, position)?, &described.feed) {
            (Some(reader), _) => Input::Reader(reader),
            (None, &Feed::Guest { index, count }) => Input::Guest(Polling::new(index, count)),
            (None, _) => return Err(format!("{} has no reader, which is a bug", described.name)),
        };
        let arrival = match &plan.steps[described.source].kind {
            Kind::Source(Source::Bytes(decoding) | Source::Stdin(decoding)) => {
                decoding.arrival.as_deref()
            }
            _ => None,
        };
        let can_be_silent = !matches!(&input, Input::Reader(reader) if !reader.can_be_silent());
        let lane = pipeline.lane(number, described.source, can_be_silent);
        let mut this = Self {
            max_drift: lane.max_drift().filter(|_| plan.is_live),
            lane,
            ahead: None,
            input,
            recording: arrival.map(Recording::new).map(Box::new),
            journal: (context.stores_checkpoints() && !plan.is_live).then(Journal::default),
            last: Moment::new(i64::MIN, Phase::Record, number, 0),
            is_read: false,
            has_ended: false,
            drains: context.drains(),
            is_drained: false,
            failed_at: None,
            is_pipe: can_be_silent && matches!(described.feed, Feed::File(_) | Feed::Stdin),
            growth: None,
            heard: Heard::nothing(WallClock::default().now()),
        };
        clock.into_iter().for_each(|clock| this.lane.start(clock));
        if let Some((resume, saved)) = saved {
            let block = postcard::from_bytes(resume.checkpoint.block(saved.block));
            let block = block.map_err(|_| resume.unreadable(&saved.source))?;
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
        self.lane.restore(pipeline.plan(), saved.steps, !is_replay);
        self.last = Moment::at(saved.last, number);
        // Under the wall clock, an edited job may rank the same record differently.
        let key =
            |place: Place| if is_replay { place } else { Place { rank: 0, phase: 0, ..place } };
        let is_unmerged = |place| state.unmerged_from.is_some_and(|first| key(place) >= key(first));
        let first_packed = pipeline.packed.len();
        if resets {
            self.take_again(&saved.turns, |place| !is_unmerged(place), pipeline);
            self.lane.reset_watermarks();
            self.journal.iter_mut().for_each(|journal| journal.forget_before(Moment::LAST, false));
            pipeline.packed.truncate(first_packed);
            self.has_ended = false;
            self.last.rank = if is_replay { self.last.rank } else { i64::MIN };
        }
        self.take_again(&saved.turns, |place| !resets || is_unmerged(place), pipeline);
        for packed in &mut pipeline.packed[first_packed..] {
            // An end is always said again, as steps that are new have not heard it.
            packed
                .batch
                .rows
                .retain(|row| is_unmerged(row.moment.place()) || row.signal() == Some(Signal::End));
        }
        if state.has_ended && !self.is_over() {
            if state.unmerged_from.is_none() && !is_replay {
                self.last.rank = i64::MIN;
            }
            self.end_after_last(clock.unwrap_or(Timestamp::MIN), pipeline);
        }
        self.is_read = self.has_ended;
        if let Some(now) = clock.filter(|_| !is_replay) {
            self.lane.start(now);
        }
    }

    fn take_again(
        &mut self,
        turns: &[SavedTurn],
        wanted: impl Fn(Place) -> bool,
        pipeline: &mut Pipeline,
    ) {
        for saved in turns {
            if let Some(turn) = saved.turn(self.number(), self.recording.is_some(), &wanted) {
                self.take_turn(turn, pipeline);
            }
        }
    }

    pub fn save(&self, context: &Context, part: &mut Part) {
        let described = context.roster().get(self.number());
        // One that was drained goes on if the job is started again.
        let has_ended = self.has_ended && !self.is_drained;
        // If its name comes back, that is a new partition.
        if (has_ended || described.name.is_empty()) && matches!(described.feed, Feed::Followed) {
            return;
        }
        let start = self.journal.as_ref().and_then(Journal::start);
        let (last, lane) = start.map_or((self.last, &self.lane), |start| (start.last, &start.lane));
        // One that has ended has no more use for its state.
        let has_state = context.stores_checkpoints() && (start.is_some() || !has_ended);
        let mut versions: Vec<_> = lane.versions().filter(|_| has_state).collect();
        let (input, position) = match &self.input {
            Input::Reader(reader) => (
                self.recording.as_ref().map_or(SavedInput::Reader, |recording| recording.save()),
                self.ahead.as_ref().and_then(Ahead::position).or_else(|| reader.position()),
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
            last: last.place(),
            steps: if has_state { lane.save(context.plan()) } else { Vec::new() },
            turns: self.journal.iter().flat_map(Journal::turns).map(SavedTurn::of).collect(),
            input,
        };
        if let Some(failed_at) = self.failed_at.map(Moment::place) {
            let first = part.unmerged.entry(self.number()).or_insert(failed_at);
            *first = failed_at.min(*first);
        }
        let own =
            if let Input::Guest(polling) = &self.input { Some(polling.watermark) } else { None };
        part.partitions.push(PartitionPart {
            number: self.number(),
            has_ended,
            position,
            watermark: self
                .lane
                .watermarks()
                .into_iter()
                .map(|(_, watermark)| watermark)
                .min()
                .or(own),
            versions,
            // Writing to a `Vec` cannot fail.
            bytes: postcard::to_stdvec(&saved).unwrap_or_default(),
        });
    }
}
