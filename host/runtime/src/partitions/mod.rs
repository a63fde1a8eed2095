//! One worker's partitions: which to read next, and how far ahead of the other workers.

mod alignment;
mod chain;
mod feeds;
mod histories;
mod journal;
mod partition;
mod pipeline;
mod polling;
mod ranking;
mod recording;
mod saved;
mod shadow;
mod stamping;
mod time_state;
mod timestamps;
mod visits;
mod work;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::time::Duration;

use plimsoll_batch::{Label, Moment, Phase};
use plimsoll_connectors::Waker;
use plimsoll_plan::{Clock, Feed};
use plimsoll_time::{Timestamp, Watermark};
use serde::{Deserialize, Serialize};

use self::alignment::Slowest;
use self::feeds::{Feeds, Found};
use self::histories::{Ends, OUT_OF_TURN, WaitingSources};
use self::partition::Partition;
use self::pipeline::Pipeline;
use self::recording::Replay;
pub(crate) use self::saved::with_steps_of;
use self::shadow::Recorded;
use crate::checkpoint::WorkerSnapshot;
use crate::clock::WallClock;
use crate::context::{Context, OpenContext};
use crate::fault::Fault;
use crate::stream::RoutedBatch;
use crate::{PartitionStats, StepCounts};

/// A chunk is small enough to stay in the processor's cache while the steps work on it.
const CHUNKS_PER_ROUND: usize = 4;
const SMALLEST_SHARE_BYTES: usize = 1024;

/// In a finite job the partitions' chunks, one of each, come to this many rounds. In a live one they come to one.
const ROUNDS_SHARED: usize = 16;

/// A worker may be this many rounds ahead of the cut.
const ROUNDS_AHEAD: usize = 2;

/// How far reading has got, on one worker or on all.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Reading {
    wall_clock: Timestamp,
    /// The latest arrival that has been read.
    horizon: Timestamp,
    all_read: bool,
    /// Whether a pipe has more just now.
    pub has_pipe_backlog: bool,
    slowest: Slowest,
    ends: Ends,
    /// In order.
    found: Vec<Found>,
}

impl Reading {
    pub fn merge(mut self, other: Self) -> Self {
        self.found.extend(other.found);
        self.found.sort();
        Self {
            wall_clock: self.wall_clock.max(other.wall_clock),
            horizon: self.horizon.max(other.horizon),
            all_read: self.all_read && other.all_read,
            has_pipe_backlog: self.has_pipe_backlog || other.has_pipe_backlog,
            slowest: self.slowest.min(other.slowest),
            ends: self.ends.merge(other.ends),
            found: self.found,
        }
    }

    pub fn wall_clock(&self) -> Timestamp {
        self.wall_clock
    }
}

pub(crate) struct Partitions {
    context: Context,
    partitions: Vec<Partition>,
    /// How many the job has on all workers.
    registered: u32,
    feeds: Feeds,
    /// The files that have not ended, the next in the merge first.
    files: BinaryHeap<Reverse<(Moment, usize)>>,
    /// Those that can be silent or are read by rounds, and have not ended. Neither list has those that wait for `after`.
    pipes: Vec<usize>,
    waiting: WaitingSources,
    /// Kept only in a job with history.
    ends: Ends,
    /// In a live job, the place in `pipes` of the one whose turn it is.
    turn: usize,
    /// On all workers, as of the last round.
    slowest: Slowest,
    pipeline: Pipeline,
    clock: WallClock,
    /// `None` under the wall clock.
    replay: Option<Replay>,
    unread: usize,
    round_bytes: usize,
    /// The last partition that was read, and how much of it.
    streak: (usize, usize),
    cut: Moment,
    /// The start and size of each chunk that lies wholly beyond the cut, and their total.
    ahead: Vec<(Moment, usize)>,
    ahead_bytes: usize,
    /// What has been done since the last call of `publish`.
    fresh_bytes: usize,
    /// Nothing is read while a checkpoint's cut is being reached.
    pub is_paused: bool,
    /// While the job has a shadow.
    recorded: Option<Recorded>,
}

impl Partitions {
    pub fn new(opening @ OpenContext { context, resume }: OpenContext, waker: Waker) -> Self {
        let replay_clock = resume.and_then(|resume| resume.replay_clock());
        let mut this = Self {
            context: context.clone(),
            partitions: Vec::new(),
            registered: context.shared.first_partitions,
            feeds: Feeds::new(opening, waker),
            files: BinaryHeap::new(),
            pipes: Vec::new(),
            waiting: WaitingSources::new(context.plan()),
            ends: Ends::default(),
            turn: 0,
            slowest: Slowest::unknown(context.plan()),
            pipeline: Pipeline::new(context),
            clock: WallClock::default(),
            replay: (context.plan().clock == Clock::Replay).then(|| Replay::new(replay_clock)),
            unread: 0,
            round_bytes: context.options().round_bytes,
            streak: (usize::MAX, 0),
            cut: Moment::FIRST,
            ahead: Vec::new(),
            ahead_bytes: 0,
            // Even a job with no partitions yet has a first round.
            fresh_bytes: 1,
            is_paused: context.starts_with_a_cut(),
            recorded: None,
        };
        let now = this.clock.catch_up(context.started_at());
        let clock = if this.replay.is_some() { replay_clock } else { Some(now) };
        context.first_partitions().for_each(|number| this.open(opening, number, clock));
        // What has just been done again was counted by the run that first did it.
        this.pipeline.forget_counts();
        this
    }

    /// Opens the partition if it is this worker's.
    fn open(&mut self, opening: OpenContext, number: u32, clock: Option<Timestamp>) {
        let described = self.context.registry().get(number);
        // All of a source's followed files are in one hand, as rotation moves them about. Standard input is the first process's.
        let place = match described.feed {
            Feed::Followed => described.source,
            // A table's reader hears from the coordinator, which is in the first process.
            Feed::Stdin | Feed::Table => 0,
            _ => number as usize,
        };
        if self.context.worker_for(place) != self.context.worker {
            return;
        }
        let opened = Partition::open(opening, number, &mut self.feeds, &mut self.pipeline, clock);
        let mut partition = match opened {
            Ok(partition) => partition,
            Err(error) => return self.fail(&error),
        };
        if let Some((replay, latest)) = self.replay.as_mut().zip(partition.latest_arrival()) {
            replay.horizon = replay.horizon.max(latest);
        }
        if partition.is_ranked && self.context.plan().has_history() {
            self.ends.note_open(partition.source());
            partition
                .reached()
                .into_iter()
                .for_each(|seam| self.ends.note_end(partition.source(), seam));
            partition.raise_rank(OUT_OF_TURN + 1);
        }
        partition.is_waiting = self.waiting.contains(partition.source());
        self.unread += usize::from(!partition.is_read());
        self.partitions.push(partition);
        self.schedule(self.partitions.len() - 1);
    }

    fn schedule(&mut self, index: usize) {
        let partition = &self.partitions[index];
        match partition.can_be_silent() || !partition.is_ranked {
            _ if partition.is_over() || partition.is_waiting => {}
            true => self.pipes.push(index),
            false => self.files.push(Reverse((partition.next_moment(), index))),
        }
    }

    /// Whether any partitions merge by watermark: in a finite job, or in a live one that has history left.
    fn has_ranks(&self) -> bool {
        self.pipeline.round.is_none_or(|round| round == OUT_OF_TURN)
    }

    /// Starts the sources whose history has ended, and a live job's rounds once all history is merged.
    fn cross_seams(&mut self, cut: &mut Label, reading: &Reading) {
        for (source, seam) in self.waiting.start(self.context.plan(), &reading.ends, cut) {
            for index in 0..self.partitions.len() {
                if self.partitions[index].source() == source {
                    self.partitions[index].stop_waiting(seam, reading.wall_clock);
                    self.schedule(index);
                }
            }
            self.fresh_bytes += 1;
        }
        let is_merged = reading.ends.have_all_ended() && cut.moment == Moment::UNHELD;
        if is_merged && self.pipeline.round == Some(OUT_OF_TURN) {
            self.pipeline.round = Some(0);
            self.fresh_bytes += 1;
        }
    }

    /// Fails the job at once.
    pub fn fail(&mut self, error: &anyhow::Error) {
        self.pipeline.fail(Fault::new(Label::at(Moment::FIRST), error.to_string()));
        self.fresh_bytes += 1;
    }

    fn start_clock(&mut self, now: Timestamp) {
        self.partitions.iter_mut().for_each(|partition| partition.start(now));
        let files = std::mem::take(&mut self.files).into_iter();
        self.files = files
            .map(|Reverse((_, index))| Reverse((self.partitions[index].next_moment(), index)))
            .collect();
    }

    /// Looks after a live job's sources. Returns how soon it must be called again.
    pub fn tend(&mut self) -> Option<Duration> {
        self.feeds.tend().unwrap_or_else(|error| {
            self.fail(&error);
            None
        })
    }

    /// Works on one chunk of one partition. `false` if there is nothing that should be done now.
    pub fn advance(&mut self) -> bool {
        let Some((start, index)) = self.choose() else { return false };
        let is_file = self.files.peek().is_some_and(|Reverse((_, first))| *first == index);
        if is_file {
            self.files.pop();
        }
        let (wanted, now) = (self.chunk_bytes(index), self.clock.now());
        let partition = &mut self.partitions[index];
        let wanted = Some(wanted).filter(|_| !self.slowest.holds_back(partition));
        let was_read = partition.is_read();
        if let Some(bytes) =
            wanted.filter(|&bytes| bytes == self.round_bytes.div_ceil(CHUNKS_PER_ROUND))
        {
            partition.read_ahead(bytes, &self.context);
        }
        let cost = partition.advance(wanted, now, self.replay.as_mut(), &mut self.pipeline).max(1);
        self.unread -= usize::from(partition.is_read() && !was_read);
        if let Some(seam) =
            partition.reached().filter(|_| partition.is_ranked && self.context.plan().has_history())
        {
            self.ends.note_end(partition.source(), seam);
        }
        if partition.is_over() {
            self.pipes.retain(|&pipe| pipe != index);
        } else if is_file {
            self.files.push(Reverse((partition.next_moment(), index)));
        }
        plimsoll_shares::give_way();
        self.turn += 1;
        self.fresh_bytes += cost;
        if start > self.cut {
            self.ahead.push((start, cost));
            self.ahead_bytes += cost;
        }
        true
    }

    /// Works on one chunk of another worker's. `false` if there is none.
    pub fn help(&mut self) -> bool {
        self.context.decode_queue().is_some_and(|queue| queue.help(&mut self.pipeline))
    }

    /// The partition that is next in the merge among those that can move, and where it stands.
    fn choose(&mut self) -> Option<(Moment, usize)> {
        if self.fresh_bytes >= self.round_bytes || self.is_paused {
            return None;
        }
        let now = self.clock.now();
        if !self.has_ranks() {
            return Some((Moment::FIRST, self.choose_live(now)?));
        }
        // History keeps half of each round.
        if self.context.plan().is_live
            && self.fresh_bytes <= self.round_bytes / 2
            && let Some(index) = self.choose_live(now)
        {
            return Some((Moment::FIRST, index));
        }
        let first_file = self.files.peek().map(|Reverse((_, index))| *index);
        let end = self.replay.as_ref().map_or(Moment::LAST, Replay::end);
        let has_room = self.ahead_bytes < self.round_bytes.saturating_mul(ROUNDS_AHEAD);
        let fault = self.pipeline.fault.as_ref().map_or(Moment::LAST, |fault| fault.label.moment);
        let candidates =
            first_file.into_iter().chain(self.pipes.iter().copied()).filter_map(|index| {
                let partition = Some(&mut self.partitions[index]).filter(|each| each.is_ranked)?;
                partition.wake(now);
                let start = partition.next_moment().min(end);
                let is_wanted = start <= fault && (has_room || start <= self.cut);
                let can_move = if partition.is_silent() {
                    // A silent pipe's ticks are never put off.
                    self.replay.is_none() && partition.is_due(now)
                } else {
                    is_wanted && !partition.awaits_others(self.replay.as_ref())
                };
                can_move.then_some((start, index))
            });
        candidates.min()
    }

    /// Live partitions take turns.
    fn choose_live(&mut self, now: Timestamp) -> Option<usize> {
        for _ in 0..self.pipes.len() {
            self.turn %= self.pipes.len();
            let partition = &mut self.partitions[self.pipes[self.turn]];
            partition.wake(now);
            if !partition.is_ranked
                && ((!partition.is_silent() && !self.slowest.holds_back(partition))
                    || partition.is_due(now))
            {
                return Some(self.pipes[self.turn]);
            }
            self.turn += 1;
        }
        None
    }

    /// Partitions share a few megabytes, so that thousands of them need little memory. One that keeps being
    /// next in the merge gets more each time.
    fn chunk_bytes(&mut self, index: usize) -> usize {
        let most = self.round_bytes.div_ceil(CHUNKS_PER_ROUND);
        let rounds = if self.partitions[index].is_ranked { ROUNDS_SHARED } else { 1 };
        let shared = self.round_bytes.saturating_mul(rounds);
        let share = (shared / self.partitions.len()).max(SMALLEST_SHARE_BYTES);
        let bytes = if self.streak.0 == index { self.streak.1 * 2 } else { share };
        self.streak = (index, bytes.min(most));
        self.streak.1
    }

    /// Whether this worker has a reason to start a round.
    pub fn has_news(&mut self) -> bool {
        self.fresh_bytes > 0 || !self.feeds.found.is_empty() || self.choose().is_some()
    }

    /// When a partition that is not being read next needs a tick, or goes idle.
    pub fn next_deadline(&mut self) -> Option<Timestamp> {
        let deadlines = self.pipes.iter().filter_map(|&index| {
            let partition = &mut self.partitions[index];
            (!partition.is_ranked || partition.is_silent()).then(|| partition.next_deadline())?
        });
        deadlines.chain(self.recorded.as_ref().map(|own| own.next_heartbeat)).min()
    }

    /// What is ready to send, the label before which that is all, and this worker's first fault.
    pub fn publish(&mut self) -> (Vec<RoutedBatch>, Label, Option<Fault>) {
        self.fresh_bytes = 0;
        self.publish_visits();
        let mut frontier = Label::at(match &mut self.pipeline.round {
            Some(OUT_OF_TURN) => self.ranked_frontier().unwrap_or(Moment::UNHELD),
            // Live input is in the order of the rounds in which it was read.
            Some(round) => {
                *round += 1;
                let has_more = !self.pipes.is_empty() || !self.feeds.found.is_empty();
                let is_drained = self.context.drains() && !has_more;
                if is_drained { Moment::LAST } else { Moment::new(*round, Phase::Tick, 0, 0) }
            }
            None => self.ranked_frontier().unwrap_or(Moment::LAST),
        });
        if let Some(fault) = &self.pipeline.fault {
            frontier = frontier.min(fault.label.clone());
        }
        (std::mem::take(&mut self.pipeline.routed), frontier, self.pipeline.fault.clone())
    }

    /// How far the merge by watermark can go without this worker's partitions. `None` if it has none left.
    fn ranked_frontier(&self) -> Option<Moment> {
        let files = self.files.peek().map(|Reverse((moment, _))| *moment);
        let pipes = self.pipes.iter().map(|&index| &self.partitions[index]);
        pipes.filter(|pipe| pipe.is_ranked).map(Partition::holds_back_to).chain(files).min()
    }

    pub fn reading(&mut self, wall_clock: Timestamp) -> Reading {
        let open = self.pipes.iter().chain(self.files.iter().map(|Reverse((_, index))| index));
        let open = open.take_while(|_| self.context.plan().is_live);
        let slowest = Slowest::of(open.map(|&index| &self.partitions[index]), self.context.plan());
        let is_stopping = self.context.control().is_stopping();
        Reading {
            wall_clock,
            horizon: self.replay.as_ref().map_or(Timestamp::MIN, |replay| replay.horizon),
            all_read: self.unread == 0,
            has_pipe_backlog: is_stopping
                && self.pipes.iter().any(|&index| self.partitions[index].has_pipe_backlog()),
            slowest,
            ends: self.ends.clone(),
            found: std::mem::take(&mut self.feeds.found),
        }
    }

    /// Takes on the partitions that any worker has found, and returns them with their numbers.
    pub fn register(&mut self, reading: &Reading) -> Vec<(u32, Arc<plimsoll_plan::Partition>)> {
        let context = self.context.clone();
        let register = |found: &Found| {
            let number = self.registered;
            self.registered += 1;
            context.registry().register(number, found.partition());
            self.open(
                OpenContext { context: &context, resume: None },
                number,
                Some(reading.wall_clock),
            );
            // The others have yet to hear that it is the slowest.
            self.fresh_bytes += 1;
            (number, context.registry().get(number))
        };
        reading.found.iter().map(register).collect()
    }

    /// Takes in where all workers stand, and returns the round's cut.
    pub fn agree(&mut self, mut cut: Label, reading: &Reading) -> Label {
        if let Some(replay) = &mut self.replay {
            replay.horizon = replay.horizon.max(reading.horizon);
            replay.all_read = reading.all_read;
            if cut.moment != Moment::LAST {
                // The clock must not pass the last record, and there may be none after this one.
                cut = cut.min(Label::at(Moment::new(reading.horizon.0, Phase::End, 0, 0)));
            }
            let had_started = replay.has_started();
            replay.clock = replay.clock.max(Timestamp(cut.moment.rank));
            if replay.has_started() && !had_started {
                self.start_clock(Timestamp(cut.moment.rank));
            }
        }
        let had_ranks = self.has_ranks();
        if had_ranks {
            self.cross_seams(&mut cut, reading);
        }
        self.slowest = reading.slowest;
        self.cut = cut.moment;
        self.ahead.retain(|(start, _)| *start > self.cut);
        self.ahead_bytes = self.ahead.iter().map(|(_, bytes)| bytes).sum();
        if self.context.stores_checkpoints() && had_ranks {
            self.partitions.iter_mut().for_each(|partition| partition.forget_before(self.cut));
        }
        cut
    }

    /// Nothing may have been done since the last call of `publish`.
    pub fn save(&self, part: &mut WorkerSnapshot) {
        part.rank = self.replay.as_ref().map_or(i64::MIN, |replay| replay.clock.0);
        (part.files, part.is_drained) = (self.feeds.save(), self.pipeline.has_drained);
        part.types = self.feeds.types();
        self.partitions.iter().for_each(|partition| partition.save(&self.context, part));
    }

    pub fn counts(&self) -> Vec<(usize, StepCounts)> {
        self.pipeline.counts()
    }

    /// Of each partition that has not ended, in each of its `timestamps` steps.
    pub fn watermarks(&self) -> impl Iterator<Item = (usize, Watermark)> {
        self.partitions
            .iter()
            .filter(|each| !each.is_over() && !each.is_waiting)
            .flat_map(|each| each.chain().watermarks())
    }

    /// A live job leaves out those that have ended, as there is no end to them.
    pub fn report(&mut self, now: Timestamp) -> Vec<PartitionStats> {
        self.pipeline.flush_tracers();
        let (mut all, shows_ended) = (Vec::new(), !self.context.plan().is_live);
        for partition in self.partitions.iter_mut().filter(|each| shows_ended || !each.is_over()) {
            partition.stats(self.slowest.holds_back(partition), now, &mut all);
        }
        all
    }

    /// What extractors have stored.
    pub fn state_bytes(&self) -> usize {
        self.partitions.iter().map(|partition| partition.chain().state_bytes()).sum()
    }
}
