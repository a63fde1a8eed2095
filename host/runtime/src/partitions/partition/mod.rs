//! One partition: gives each of its records, ticks and its end a moment in the job's order.

mod checkpoint;
mod shadow;
mod stats;

use anyhow::Result;
use plimsoll_batch::{Frame, Moment, Phase};
use plimsoll_connectors::input::{Chunk, Columns, Position, Read, Reader, Supply};
use plimsoll_plan::{OnError, Plan};
use plimsoll_time::watermark::leap::FIRST_SAMPLE;
use plimsoll_time::{Duration, Timestamp, Watermark};

use crate::Activity;
use crate::context::Context;
use crate::decode_queue::{Decode, ReadAhead};
use crate::partitions::chain::OperatorChain;
use crate::partitions::histories::Seam;
use crate::partitions::journal::Journal;
use crate::partitions::pipeline::Pipeline;
use crate::partitions::polling::Polling;
use crate::partitions::ranking::Ranks;
use crate::partitions::recording::{Recording, Replay};
use crate::partitions::visits::Visit;
use crate::partitions::work::{Ticking, Work, WorkUnit};

/// What a partition's first chunk is limited to, until it is known how much the steps make of it.
const CAUTIOUS_BYTES: usize = 1024;

/// What is read at once to find its first timestamps, in a job with few files.
const SAMPLE_BYTES: usize = 64 << 10;
const FEW_FILES: usize = 1000;

/// Chunks shrink once the steps emit more than this many times what they are given.
const USUAL_GROWTH: usize = 8;

/// What a poll counts for at least, so that polls which collect little still end a round soon.
const POLL_BYTES: usize = 256;

enum Input {
    Reader(Box<dyn Reader>),
    Guest(Polling),
}

pub(super) struct Partition {
    input: Input,
    /// `Some` once one of its chunks has been decoded, if it is a file.
    ahead: Option<ReadAhead>,
    chain: OperatorChain,
    recording: Option<Box<Recording>>,
    /// Kept if it merges by watermark, and the job takes checkpoints.
    journal: Option<Journal>,
    last: Moment,
    /// Whether it merges by watermark, and not by the round that reads it.
    pub is_ranked: bool,
    /// Whether the source that it comes after has yet to end.
    pub is_waiting: bool,
    is_read: bool,
    has_ended: bool,
    /// Its last watermark, if it ended in an earlier run. Its steps have forgotten that.
    ended_at: Option<Watermark>,
    /// And its last position. Its reader knows only the file as it is now.
    ended_position: Option<Position>,
    /// Whether it is to end once it has nothing more, and whether that is why it has.
    drains: bool,
    is_drained: bool,
    failed_at: Option<Moment>,
    /// Whether it is standard input or a named pipe.
    is_pipe: bool,
    /// The least that any of its steps allows, in a live job.
    pub max_drift: Option<Duration>,
    /// How many bytes the steps made of each byte of the last chunk.
    growth: Option<usize>,
    heard: Activity,
}

/// A file's first timestamps are compared within their chunk, so that chunk must have enough of them.
fn read_first(reader: &mut dyn Reader, wanted: usize) -> Result<Read> {
    const MOST_BYTES: usize = 16 << 20;
    let mut read = reader.read(wanted)?;
    // A file that has ended or failed says so again at the next read.
    while let Read::Records(chunk) = &mut read
        && chunk.columns.as_ref().map_or(chunk.entries.len(), |columns| columns.len) < FIRST_SAMPLE
        && chunk.bytes.len() < MOST_BYTES
        && let Ok(Read::Records(more)) = reader.read(wanted)
    {
        chunk.append(more);
    }
    Ok(read)
}

impl Partition {
    pub fn number(&self) -> u32 {
        self.chain.partition
    }

    pub fn chain(&self) -> &OperatorChain {
        &self.chain
    }

    /// Starts a replay's clock. All that it did before has been merged.
    pub fn start(&mut self, clock: Timestamp) {
        self.chain.start(clock);
        self.journal.iter_mut().for_each(|journal| journal.forget_before(Moment::LAST, false));
    }

    /// Nothing that it does from now on has a lower one.
    pub fn raise_rank(&mut self, rank: i64) {
        self.last.rank = self.last.rank.max(rank);
    }

    /// Its history has ended. Its silence is counted from `now`.
    pub fn stop_waiting(&mut self, seam: Seam, now: Timestamp) {
        (self.is_waiting, self.heard) = (false, Activity::nothing(now));
        self.chain.start(now);
        self.chain.inherit(seam.watermark);
        if self.is_ranked {
            self.raise_rank(seam.rank);
        }
    }

    /// `None` until it has ended.
    pub fn reached(&self) -> Option<Seam> {
        self.has_ended.then(|| Seam {
            rank: self.last.rank.saturating_add(1),
            watermark: self.lowest_watermark().unwrap_or(Watermark::NONE),
        })
    }

    /// Of its steps, or else of its source function.
    fn lowest_watermark(&self) -> Option<Watermark> {
        let own =
            if let Input::Guest(polling) = &self.input { Some(polling.watermark) } else { None };
        let of_steps = self.chain.watermarks().into_iter().map(|(_, watermark)| watermark).min();
        of_steps.or(own).max(self.ended_at)
    }

    /// `None` if it merges by watermark.
    fn round(&self, pipeline: &Pipeline) -> Option<i64> {
        pipeline.round.filter(|_| !self.is_ranked)
    }

    pub fn forget_before(&mut self, cut: Moment) {
        let is_over = self.is_over();
        self.journal.iter_mut().for_each(|journal| journal.forget_before(cut, !is_over));
    }

    pub fn can_be_silent(&self) -> bool {
        !matches!(&self.input, Input::Reader(reader) if !reader.can_be_silent())
    }

    pub fn is_read(&self) -> bool {
        self.is_read
    }

    /// The index of its source among the plan's steps.
    pub fn source(&self) -> usize {
        self.chain.source
    }

    /// Whether it has ended or failed.
    pub fn is_over(&self) -> bool {
        self.has_ended || self.failed_at.is_some()
    }

    pub fn latest_arrival(&self) -> Option<Timestamp> {
        self.recording.as_ref().map(|recording| recording.latest)
    }

    /// Ends a source function's wait, if it is over.
    pub fn wake(&mut self, now: Timestamp) {
        if let Input::Guest(polling) = &mut self.input {
            polling.waits_until.take_if(|due| *due <= now);
        }
    }

    fn waits_until(&self) -> Option<Timestamp> {
        match &self.input {
            Input::Reader(reader) => reader.silent_until(),
            Input::Guest(polling) => polling.waits_until,
        }
    }

    fn supply(&mut self) -> Supply {
        match &mut self.input {
            _ if self.recording.as_ref().is_some_and(|recording| recording.next().is_some()) => {
                Supply::Ready
            }
            Input::Reader(reader) => match reader.supply() {
                Supply::Exhausted if self.drains => Supply::Ready,
                supply => supply,
            },
            Input::Guest(polling) if polling.waits_until.is_some() => Supply::Exhausted,
            Input::Guest(_) => Supply::Ready,
        }
    }

    pub fn is_silent(&mut self) -> bool {
        self.supply() != Supply::Ready
    }

    pub fn has_pipe_backlog(&mut self) -> bool {
        self.is_pipe && !self.is_silent()
    }

    /// Only one that has no backlog can go idle.
    pub fn next_deadline(&mut self) -> Option<Timestamp> {
        let is_quiet = self.supply() == Supply::Exhausted;
        self.chain.next_due(is_quiet).into_iter().chain(self.waits_until()).min()
    }

    pub fn is_due(&mut self, now: Timestamp) -> bool {
        self.next_deadline().is_some_and(|deadline| deadline <= now)
    }

    /// How far its time has got. `None` if it is idle, or has no watermarks.
    pub fn progress(&self) -> Option<Watermark> {
        let own = match &self.input {
            Input::Guest(polling) => Some(polling.watermark).filter(|_| polling.has_watermark()),
            Input::Reader(_) => None,
        };
        self.chain.progress().or(own).filter(|_| !self.chain.is_idle())
    }

    fn waiting_record(&self) -> Option<(Timestamp, u64)> {
        self.recording.as_ref()?.next()
    }

    /// Nothing that it has yet to do comes before this.
    pub fn next_moment(&self) -> Moment {
        if self.recording.is_none() {
            // Its end, which may be next, follows its last record whatever the watermark is now.
            return self.last.next_beat();
        }
        let record = match self.waiting_record() {
            Some((arrival, line)) => {
                Moment::new(arrival.0, Phase::Record, self.chain.partition, line)
            }
            None if self.is_read => Moment::UNHELD,
            None => self.last.next_beat(),
        };
        let due = self.chain.next_due(true).map(|time| Moment::new(time.0, Phase::Tick, 0, 0));
        due.map_or(record, |due| due.min(record))
    }

    /// How far the merge can go without it.
    pub fn holds_back_to(&self) -> Moment {
        // With no watermark to go by, turns would make every partition as slow as the slowest.
        let is_out_of_turn = matches!(&self.input, Input::Guest(polling) if !polling.has_watermark())
            && self.waits_until().is_some()
            && self.chain.watermarks().is_empty();
        if is_out_of_turn || (self.recording.is_none() && self.chain.is_idle()) {
            Moment::UNHELD
        } else {
            self.next_moment()
        }
    }

    /// Whether a recording cannot go on before it knows more of the others.
    pub fn awaits_others(&self, replay: Option<&Replay>) -> bool {
        let Some(replay) = replay else { return false };
        match self.waiting_record() {
            Some((arrival, _)) => !replay.has_started() && arrival > Timestamp::MIN,
            None => self.is_read && !replay.all_read && self.next_moment() > replay.end(),
        }
    }

    /// Does a bounded piece of work, and returns its size in bytes. With nothing `wanted`, it only ticks.
    pub fn advance(
        &mut self,
        wanted: Option<usize>,
        now: Timestamp,
        replay: Option<&mut Replay>,
        pipeline: &mut Pipeline,
    ) -> usize {
        let wanted = wanted.map(|wanted| match self.growth {
            None => wanted.min(CAUTIOUS_BYTES),
            Some(growth) => wanted.div_ceil(growth.div_ceil(USUAL_GROWTH).max(1)),
        });
        let before = pipeline.records;
        let cost = match replay.zip(wanted) {
            Some((replay, wanted)) => self.advance_replay(wanted, replay, pipeline),
            None => self.advance_wall(wanted, now, pipeline),
        };
        self.heard.note(pipeline.records - before, now);
        cost
    }

    pub fn read_ahead(&mut self, wanted: usize, context: &Context) {
        if let (Some(ahead), Input::Reader(reader), Some(queue)) =
            (&mut self.ahead, &mut self.input, context.decode_queue())
            // Records that grow a lot are read in smaller chunks.
            && self.growth.is_some_and(|growth| growth <= USUAL_GROWTH)
        {
            ahead.fill(&mut **reader, self.chain.source, wanted, queue);
        }
    }

    /// Of a chunk that may hold the partition's first timestamps. Where some records give none, how many
    /// the chunk has must not depend on the parallelism, as `wanted` does.
    fn first_size(&self, wanted: usize, plan: &Plan) -> usize {
        let skips = |step: usize| plan.steps[step].on_error == OnError::Skip;
        let has_maps = self.chain.has_maps();
        let may_skip = skips(self.chain.source) || self.chain.times().any(|(step, _)| skips(step));
        if !has_maps && !may_skip && !self.can_be_silent() {
            return wanted;
        }
        // Each file's first chunk waits in memory until all have one.
        let may_grow = has_maps && self.growth.is_none_or(|growth| growth > USUAL_GROWTH);
        if may_grow || plan.partitions.len() > FEW_FILES { CAUTIOUS_BYTES } else { SAMPLE_BYTES }
    }

    /// With the records' columns, if another worker may have decoded them.
    fn read(&mut self, wanted: usize, pipeline: &mut Pipeline) -> (Read, Option<Frame>) {
        let shared = pipeline.context().shared.clone();
        let early =
            self.ahead.as_mut().and_then(|ahead| ahead.take(&shared.decode_queue, pipeline));
        let (early, decoded) = early.unzip();
        self.is_drained = self.drains
            && match &mut self.input {
                Input::Reader(reader) => reader.supply() == Supply::Exhausted,
                Input::Guest(polling) => !polling.has_ended,
            };
        let first_size = self.chain.is_starting().then(|| self.first_size(wanted, pipeline.plan()));
        let read = match &mut self.input {
            _ if self.is_drained => Ok(Read::End),
            Input::Reader(reader) => early.unwrap_or_else(|| match first_size {
                Some(size) if reader.can_be_silent() => reader.read(size),
                Some(size) => read_first(&mut **reader, size),
                None => reader.read(wanted),
            }),
            Input::Guest(polling) => Ok(if polling.has_ended { Read::End } else { Read::Silent }),
        };
        let read = read.unwrap_or_else(|cause| {
            self.fail(&cause.to_string(), pipeline);
            Read::Silent
        });
        if let Read::Records(Chunk { warning: Some(warning), .. }) = &read {
            pipeline.warn_of_guess(&self.chain, warning);
        }
        self.is_read = matches!(read, Read::End);
        pipeline.has_drained |= self.drains && self.is_read;
        (read, decoded.flatten())
    }

    fn fail(&mut self, cause: &str, pipeline: &mut Pipeline) {
        // In a live job, after all that this round has read.
        let mut moment = self.last.next_beat();
        moment.rank = self.round(pipeline).unwrap_or(moment.rank);
        pipeline.fail_reading(&self.chain, moment, cause);
        self.failed_at = Some(moment);
    }

    fn poll(&mut self, now: Timestamp, pipeline: &mut Pipeline) -> usize {
        let (Input::Guest(polling), Some(guest)) =
            (&mut self.input, pipeline.source_function(&self.chain))
        else {
            return 0;
        };
        let mut last = self.last;
        match polling.poll(guest, &mut last, now) {
            Ok(batch) => {
                let work = Work::Rows(batch, Vec::new());
                work.size().max(
                    self.run_unit(WorkUnit { work, ticking: Ticking::No, now, last }, pipeline) / 2,
                )
            }
            Err(cause) => {
                self.fail(&cause.to_string(), pipeline);
                0
            }
        }
    }

    fn advance_wall(
        &mut self,
        wanted: Option<usize>,
        now: Timestamp,
        pipeline: &mut Pipeline,
    ) -> usize {
        let (read, decoded) =
            wanted.map_or((Read::Silent, None), |wanted| self.read(wanted, pipeline));
        let supply = if matches!(read, Read::Silent) { self.supply() } else { Supply::Ready };
        let cost = self.tick(now, supply == Supply::Exhausted, pipeline);
        let is_poll_due =
            matches!(self.input, Input::Guest(_)) && supply == Supply::Ready && wanted.is_some();
        cost + match read {
            Read::Silent if is_poll_due && !self.is_over() => {
                self.poll(now, pipeline).max(POLL_BYTES)
            }
            Read::Silent => 0,
            Read::Records(chunk) => {
                // Partitions with no watermark to go by take turns. The others' ranks are replaced.
                let rank = self.last.rank;
                let takes_turns = pipeline.plan().is_merged(self.chain.source);
                let turns =
                    |index: usize| rank.saturating_add((index as i64 + 1) * i64::from(takes_turns));
                if chunk.columns.is_none()
                    && pipeline.decodes(self.chain.source)
                    && !self.can_be_silent()
                {
                    self.ahead.get_or_insert_default();
                }
                self.run_records((chunk, decoded), turns, Ticking::No, now, pipeline)
            }
            Read::End => self.end_after_last(now, pipeline),
        }
    }

    /// Does what the clock has made due.
    fn tick(&mut self, now: Timestamp, is_quiet: bool, pipeline: &mut Pipeline) -> usize {
        if self.is_over() || self.is_read {
            return 0;
        }
        if let Some(visits) = &mut pipeline.visits {
            Visit::Clock { now, is_quiet }.write(self.number(), visits);
        }
        if self.chain.next_due(is_quiet).is_none_or(|due| due > now) {
            return 0;
        }
        let last = self.last.next_beat();
        let ticking = Ticking::Wall { moment: last, is_quiet };
        self.run_unit(WorkUnit { work: Work::Nothing, ticking, now, last }, pipeline)
    }

    fn advance_replay(
        &mut self,
        wanted: usize,
        replay: &mut Replay,
        pipeline: &mut Pipeline,
    ) -> usize {
        if self.waiting_record().is_none() && !self.is_read {
            let (Read::Records(chunk), Some(recording)) =
                (self.read(wanted, pipeline).0, &mut self.recording)
            else {
                return 0;
            };
            recording.load(chunk);
            replay.horizon = replay.horizon.max(recording.latest);
        }
        let next_arrival = self.waiting_record().map(|(arrival, _)| arrival);
        let limit =
            if replay.has_started() { self.chain.tick_limit(next_arrival) } else { Timestamp::MIN };
        if let (Some(recording), Some(_)) = (&mut self.recording, next_arrival) {
            let until = limit.min(recording.latest);
            let (chunk, arrivals) = recording.take(until);
            return self.run_records(
                (chunk, None),
                |index| arrivals[index],
                Ticking::Replay { until },
                until,
                pipeline,
            );
        }
        // A recording that has run out keeps ticking until all end together.
        let (now, last) = (limit.min(replay.horizon), self.last);
        let ticking = Ticking::Replay { until: now };
        let cost = self.run_unit(WorkUnit { work: Work::Nothing, ticking, now, last }, pipeline);
        if replay.all_read && now == replay.horizon && !self.is_over() {
            let work = Work::End(Moment::new(now.0, Phase::End, self.chain.partition, 0));
            return cost
                + self.run_unit(WorkUnit { work, ticking: Ticking::No, now, last }, pipeline);
        }
        cost
    }

    fn run_records(
        &mut self,
        (chunk, decoded): (Chunk, Option<Frame>),
        rank_of: impl Fn(usize) -> i64,
        ticking: Ticking,
        now: Timestamp,
        pipeline: &mut Pipeline,
    ) -> usize {
        pipeline.count_tombstones(&self.chain, chunk.tombstones);
        let read = chunk.columns.as_ref().map_or(chunk.bytes.len(), Columns::size);
        let (tombstones, mut last) = (chunk.tombstones as usize, self.last);
        let decoded = decoded.or_else(|| pipeline.decode(self.chain.source, &chunk));
        let decoded_bytes = decoded.as_ref().map_or(0, Frame::size);
        let work = Work::of_chunk(chunk, decoded, rank_of, &mut last);
        let made =
            self.run_unit(WorkUnit { work, ticking, now, last }, pipeline).max(decoded_bytes);
        self.growth = made.checked_div(read).or(self.growth);
        read.max(made / 2) + tombstones
    }

    fn end_after_last(&mut self, now: Timestamp, pipeline: &mut Pipeline) -> usize {
        let (mut last, plan) = (self.last.next_beat(), pipeline.plan());
        if plan.is_history(self.source()) && plan.is_merged(self.source()) {
            // So the partition that has got furthest ends last, and its watermark is the one to carry on.
            let lowest =
                self.chain.watermarks().into_iter().map(|(_, watermark)| watermark.0).min();
            last.rank = last.rank.max(lowest.unwrap_or(i64::MIN).min(i64::MAX - 1));
        }
        self.run_unit(WorkUnit { work: Work::End(last), ticking: Ticking::No, now, last }, pipeline)
    }

    /// Runs the unit through the steps, and then ranks what they did. Returns the size of that.
    fn run_unit(&mut self, unit: WorkUnit, pipeline: &mut Pipeline) -> usize {
        if let Some(journal) = &mut self.journal {
            journal.note(&unit, self.last, &self.chain);
        }
        if let Some(visits) = &mut pipeline.visits {
            Visit::write_unit(&unit, self.number(), self.is_drained, visits);
        }
        let fixed = if matches!(unit.work, Work::Rows(..)) { self.last } else { unit.last };
        let is_merged = self.recording.is_none() && pipeline.plan().is_merged(self.chain.source);
        let watermarks = if is_merged { self.chain.watermarks() } else { Vec::new() };
        let (first_routed, is_end) = (pipeline.routed.len(), matches!(unit.work, Work::End(_)));
        self.last = unit.last;
        let mut fault = pipeline.run(&mut self.chain, unit);
        let ranks = match self.round(pipeline) {
            Some(round) => Some(Ranks::constant(round)),
            None if watermarks.is_empty() => None,
            None => Some(Ranks::new(fixed, watermarks, &mut pipeline.rises)),
        };
        if let Some(ranks) = ranks {
            for (.., batch) in &mut pipeline.unrouted {
                ranks.apply(batch.elements.iter_mut().map(|element| &mut element.moment));
            }
            ranks.apply(fault.as_mut().map(|fault| &mut fault.label.moment));
            self.last.beat = self.last.beat.max(self.chain.beats_after(self.last.position));
            ranks.apply([&mut self.last]);
        }
        pipeline.route();
        let routed = &pipeline.routed[first_routed..];
        let size = routed.iter().map(|routed_batch| routed_batch.batch.size()).sum();
        let failed_at = fault.as_ref().map(|fault| fault.label.moment);
        if let Some(journal) = &mut self.journal {
            let lasts = routed
                .iter()
                .filter_map(|routed_batch| Some(routed_batch.batch.elements.last()?.moment));
            lasts.chain(failed_at).for_each(|moment| journal.reach(moment));
        }
        self.failed_at = self.failed_at.or(failed_at);
        self.has_ended |= is_end;
        fault.into_iter().for_each(|fault| pipeline.fail(fault));
        size
    }
}
