//! One partition's state in one `timestamps` step.

use plimsoll_batch::{Moment, Phase};
use plimsoll_operators::process::KeyState;
use plimsoll_plan::{Clock, Plan, Stamp, Timestamps};
use plimsoll_time::watermark::leap::{self, Leaps};
use plimsoll_time::watermark::{AheadGuard, Due, Interval, PartitionTime, Silences, Strategy};
use plimsoll_time::{Duration, Now, StreamOrder, Timestamp, Watermark};

use crate::TimestampStats;
use crate::partitions::saved::{Held, SavedHistory, SavedTime};

/// A replay does at most about this many ticks in one go, so that a long gap takes little memory.
const MAX_TICKS_AT_ONCE: i64 = 4096;

#[derive(Clone)]
pub(super) struct TimeState {
    pub partition: u32,
    pub time: PartitionTime,
    pub guest_state: KeyState,
    pub guard: Option<AheadGuard<Held>>,
    /// `None` if every timestamp is believed, or `max_ahead` judges them.
    pub leaps: Option<Leaps>,
    /// Whether the job's clock is one that timestamps can be held against.
    pub has_clock: bool,
    /// Whether it can be silent in a job that is not live.
    pub is_pipe: bool,
    /// Whether another source comes after its own.
    pub is_history: bool,
    /// What `advance_after` goes on from if the partition has had no record: the watermark of its history.
    pub inherited: Watermark,
    /// `None` if no local time occurs twice.
    pub order: Option<StreamOrder>,
    /// The highest time that has been given a year, until `time` has a highest timestamp.
    pub early_highest: Option<Timestamp>,
    /// When a held record was last let through.
    pub released: Moment,
    /// How many of the step's inputs the partition reaches, and how many of those have not ended.
    inputs: usize,
    pub open_inputs: usize,
    pub max_drift: Option<Duration>,
    pub signs: TimestampStats,
    strategy: Strategy,
    interval: Interval,
}

impl TimeState {
    pub fn new(
        plan: &Plan,
        rules: &Timestamps,
        (source, partition): (usize, u32),
        inputs: usize,
        can_be_silent: bool,
    ) -> Self {
        let Timestamps { strategy, interval, silences, max_ahead, max_drift, .. } = *rules;
        let is_on_wall = plan.clock == Clock::Wall;
        let (is_history, is_live) = (plan.is_history(source), !plan.merges_by_watermark(source));
        // Time must not go on without history, as the source that comes after it does not count yet.
        let silences = if is_history { Silences::default() } else { silences };
        let period = match interval {
            _ if strategy == Strategy::Punctuated => None,
            Interval::Every(period) => Some(period),
            Interval::EachRecord => (can_be_silent && is_on_wall && strategy.may_follow_clock())
                .then_some(Interval::DEFAULT_PERIOD),
        };
        Self {
            partition,
            time: PartitionTime::new(period, silences),
            guest_state: KeyState::default(),
            guard: max_ahead.filter(|_| is_on_wall && !is_live).map(AheadGuard::new),
            leaps: (max_ahead.is_none() && strategy != Strategy::Clock).then(Leaps::default),
            has_clock: is_live || !is_on_wall,
            is_pipe: can_be_silent && is_on_wall && !is_live,
            order: matches!(&rules.stamp, Stamp::Field(_, reader) if reader.has_repeated_hours())
                .then(StreamOrder::default),
            is_history,
            inherited: Watermark::NONE,
            early_highest: None,
            released: Moment::FIRST,
            inputs,
            open_inputs: inputs,
            max_drift,
            signs: TimestampStats::NONE,
            strategy,
            interval,
        }
    }

    /// Whether its next timestamp has no earlier one to be compared with.
    #[inline]
    pub fn is_starting(&self) -> bool {
        self.leaps.is_some() && self.time.highest().is_none()
    }

    fn has_only_leaps(&self) -> bool {
        self.leaps.is_some_and(|leaps| leaps.is_run() || (self.is_starting() && !leaps.is_empty()))
    }

    /// A partition with only leaps soon goes idle, so that it holds no other back.
    pub fn limit_wait_for_leaps(&mut self, clock: Timestamp) {
        /// Unless `idle_after` says.
        const PATIENCE: Duration = Duration(1000);
        if self.has_only_leaps() && self.calendar_clock(clock).is_some() {
            self.time.expect_idleness(clock + PATIENCE);
        }
    }

    /// The clock, if leaps are judged by it. A recording's arrivals may count from 0, and are then no dates.
    #[inline]
    pub fn calendar_clock(&self, clock: Timestamp) -> Option<Timestamp> {
        (self.has_clock && clock.0 > leap::YEAR.0).then_some(clock)
    }

    /// The highest timestamp that is no leap from `time`.
    #[inline]
    pub fn bound(&self, time: Timestamp, clock: Timestamp) -> Timestamp {
        match self.leaps {
            Some(_) => leap::bound(time, self.calendar_clock(clock)),
            None => Timestamp::MAX,
        }
    }

    /// Counts a timestamp that is believed.
    #[inline(always)]
    pub fn admit(&mut self, timestamp: Timestamp) {
        if let Some(order) = &mut self.order {
            order.note(timestamp, self.time.highest());
        }
        self.time.admit(timestamp);
    }

    /// Of a local time that occurs twice.
    #[cold]
    pub fn choose(&self, instants: [Timestamp; 2]) -> Timestamp {
        let max_delay = match self.strategy {
            Strategy::Bounded { max_delay } => max_delay,
            _ => Duration::ZERO,
        };
        self.order.unwrap_or_default().choose(instants, self.time.highest(), max_delay)
    }

    /// `None` for ingestion time, which has no say in the merge.
    pub fn merge_watermark(&self) -> Option<Watermark> {
        (self.strategy != Strategy::Clock).then(|| self.time.watermark())
    }

    /// Its watermark, or the one that its next tick will send if no guest decides that.
    pub fn progress(&self) -> Option<Watermark> {
        let next = self.strategy.built_in_watermark(self.time.highest(), Timestamp::MIN);
        self.merge_watermark().map(|sent| sent.max(next.unwrap_or(sent)))
    }

    #[inline]
    pub fn beats_after(&self, position: u64) -> u32 {
        if self.released.position == position { self.released.beat } else { 0 }
    }

    /// A partition that has data is never idle, and needs no ticks if each record brings one.
    pub fn next_due(&self, is_quiet: bool) -> Option<(Timestamp, Due)> {
        if is_quiet {
            return self.time.next_due();
        }
        let tick = self.time.next_tick().filter(|_| self.interval != Interval::EachRecord);
        tick.map(|time| (time, Due::Tick))
    }

    pub fn tick_limit(&self, next_arrival: Option<Timestamp>) -> Option<Timestamp> {
        let (period, ticks_from) = match self.interval {
            Interval::Every(period) => (
                period,
                self.time.next_tick().or(next_arrival).filter(|_| self.strategy.may_follow_clock()),
            ),
            Interval::EachRecord => (Interval::DEFAULT_PERIOD, None),
        };
        let from = ticks_from.into_iter().chain(self.time.next_quiet()).min()?;
        Some(from + Duration(period.0.saturating_mul(MAX_TICKS_AT_ONCE)))
    }

    #[inline]
    pub fn now(&self, clock: Timestamp) -> Now {
        Now { watermark: self.time.watermark(), clock, input_ended: false }
    }

    /// Where a trace puts what happens at `position`. Ranks are not known yet.
    #[inline]
    pub fn order_at(&self, position: u64) -> Moment {
        Moment::new(position as i64, Phase::Record, self.partition, 0)
    }

    pub fn save(&self) -> SavedTime {
        SavedTime {
            progress: self.time.progress(),
            guest_state: self.guest_state.clone(),
            guard: self.guard.clone(),
            released: self.released.local(),
        }
    }

    pub fn save_history(&self) -> SavedHistory {
        SavedHistory {
            leaps: self.leaps.unwrap_or_default(),
            order: self.order.unwrap_or_default(),
        }
    }

    fn restore_history(&mut self, saved: SavedHistory) {
        (self.leaps, self.order) =
            (self.leaps.and(Some(saved.leaps)), self.order.and(Some(saved.order)));
    }

    pub fn restore(&mut self, saved: SavedTime, history: SavedHistory, revives: bool) {
        self.time.resume(saved.progress);
        self.restore_history(history);
        if let Some(deadline) = saved.progress.idle_at().filter(|_| self.has_only_leaps()) {
            self.time.expect_idleness(deadline);
        }
        if revives {
            self.time.revive();
        }
        (self.guest_state, self.released) =
            (saved.guest_state, Moment::at(saved.released, self.partition));
        // Records that are held must not be lost, even if the job has been edited to hold none.
        if let Some(mut guard) =
            saved.guard.filter(|guard| self.guard.is_some() || !guard.is_empty())
        {
            guard.max_ahead = self.guard.as_ref().map_or(guard.max_ahead, |own| own.max_ahead);
            self.guard = Some(guard);
        }
    }

    /// Starts its time over.
    pub fn reset(&mut self) {
        self.time.reset();
        self.early_highest = None;
        self.signs = TimestampStats::NONE;
        self.restore_history(SavedHistory::default());
        self.guard.iter_mut().for_each(AheadGuard::reset);
        self.open_inputs = self.inputs;
    }
}
