//! One partition's time at a `timestamps` step: its watermark, its ticks and its idleness.

use serde::{Deserialize, Serialize};

use crate::watermark::Signal;
use crate::{Duration, Timestamp, Watermark};

/// Where a partition's watermarks come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Highest timestamp − `max_delay` − 1. Ascending timestamps have a delay of 0.
    Bounded {
        max_delay: Duration,
    },
    /// The clock − 1, for ingestion time.
    Clock,
    Periodic,
    Punctuated,
    Hybrid,
}

impl Strategy {
    pub fn asks_guest_each_interval(self) -> bool {
        matches!(self, Self::Periodic | Self::Hybrid)
    }

    pub fn asks_guest_each_record(self) -> bool {
        matches!(self, Self::Punctuated | Self::Hybrid)
    }

    /// Whether the watermark can move although no record has come.
    pub fn may_follow_clock(self) -> bool {
        self == Self::Clock || self.asks_guest_each_interval()
    }

    /// The periodic watermark, for strategies that need no guest.
    #[inline]
    pub fn built_in_watermark(
        self,
        highest: Option<Timestamp>,
        clock: Timestamp,
    ) -> Option<Watermark> {
        let base = match self {
            Self::Bounded { max_delay } => highest? - max_delay,
            Self::Clock => clock,
            Self::Periodic | Self::Punctuated | Self::Hybrid => return None,
        };
        Some(Watermark::at(base - Duration::MILLISECOND))
    }
}

/// When periodic watermarks are asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interval {
    EachRecord,
    Every(Duration),
}

impl Interval {
    pub const DEFAULT_PERIOD: Duration = Duration(200);
}

/// What the clock can make due, in the order that applies at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Due {
    Tick,
    Idleness,
    Quiet,
}

/// How long a partition may have no record before something happens.
#[derive(Clone, Copy, Debug, Default)]
pub struct Silences {
    pub idle_after: Option<Duration>,
    pub advance_after: Option<Duration>,
}

#[derive(Clone)]
pub struct PartitionTime {
    period: Option<Duration>,
    silences: Silences,
    progress: Progress,
}

/// The part of a partition's time that a checkpoint holds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Progress {
    highest: Option<Timestamp>,
    watermark: Watermark,
    /// `None` while a tick could change nothing.
    next_tick: Option<Timestamp>,
    /// The clock at the last record, or at the start.
    active_at: Option<Timestamp>,
    idle_at: Option<Timestamp>,
    idle: bool,
    /// When it last said that it is quiet, if no record has come since.
    quiet_at: Option<Timestamp>,
}

impl Progress {
    const START: Self = Self {
        highest: None,
        watermark: Watermark::NONE,
        next_tick: None,
        active_at: None,
        idle_at: None,
        idle: false,
        quiet_at: None,
    };

    pub fn idle_at(&self) -> Option<Timestamp> {
        self.idle_at
    }
}

impl PartitionTime {
    /// Ticks come at the multiples of `period`, once [`start`](Self::start) has been called.
    pub fn new(period: Option<Duration>, silences: Silences) -> Self {
        Self { period, silences, progress: Progress::START }
    }

    pub fn progress(&self) -> Progress {
        self.progress
    }

    pub fn resume(&mut self, progress: Progress) {
        self.progress = progress;
        // The job may have been edited.
        self.progress.next_tick = progress.next_tick.filter(|_| self.period.is_some());
        let deadline = |silence| progress.active_at.map(|time| time + silence).or(progress.idle_at);
        self.progress.idle_at = self.silences.idle_after.and_then(deadline);
    }

    /// Forgets that it was idle or quiet, as records may have come while the job was down.
    pub fn revive(&mut self) {
        (self.progress.idle, self.progress.quiet_at) = (false, None);
    }

    /// Forgets its timestamps and its watermark.
    pub fn reset(&mut self) {
        (self.progress.highest, self.progress.watermark) = (None, Watermark::NONE);
    }

    pub fn active_at(&self) -> Option<Timestamp> {
        self.progress.active_at
    }

    pub fn start(&mut self, clock: Timestamp) {
        self.note_activity(clock);
    }

    #[inline]
    pub fn highest(&self) -> Option<Timestamp> {
        self.progress.highest
    }

    #[inline]
    pub fn watermark(&self) -> Watermark {
        self.progress.watermark
    }

    pub fn is_idle(&self) -> bool {
        self.progress.idle
    }

    #[inline]
    pub fn is_behind(&self, timestamp: Timestamp) -> bool {
        self.progress.watermark.has_reached(timestamp)
    }

    /// A record has come, good or bad.
    #[inline]
    pub fn note_activity(&mut self, clock: Timestamp) {
        self.progress.active_at = Some(clock);
        self.progress.idle_at = self.silences.idle_after.map(|silence| clock + silence);
        if self.progress.next_tick.is_none() {
            self.schedule_tick(clock);
        }
    }

    /// It goes idle at `time`, unless it would anyway, or has a record with [activity](Self::note_activity) before.
    pub fn expect_idleness(&mut self, time: Timestamp) {
        self.progress.idle_at.get_or_insert(time);
    }

    #[inline]
    pub fn admit(&mut self, timestamp: Timestamp) {
        self.progress.highest = self.progress.highest.max(Some(timestamp));
    }

    /// Sends `watermark` if it is higher than the last, which also ends idleness.
    #[inline]
    pub fn advance(
        &mut self,
        watermark: Watermark,
        clock: Timestamp,
        mut send: impl FnMut(Signal),
    ) {
        if watermark <= self.progress.watermark {
            return;
        }
        if std::mem::take(&mut self.progress.idle) {
            // If a tick did this and the silence goes on, the partition is idle again at once.
            self.progress.idle_at = self.progress.idle_at.map(|deadline| deadline.max(clock));
            send(Signal::Active);
        }
        self.progress.watermark = watermark;
        send(Signal::Watermark(watermark));
    }

    #[inline]
    pub fn next_due(&self) -> Option<(Timestamp, Due)> {
        let tick = self.progress.next_tick.map(|time| (time, Due::Tick));
        let idleness =
            self.progress.idle_at.filter(|_| !self.progress.idle).map(|time| (time, Due::Idleness));
        let quiet = self.next_quiet().map(|time| (time, Due::Quiet));
        tick.into_iter().chain(idleness).chain(quiet).min()
    }

    /// When `advance_after` runs out.
    #[inline]
    fn quiet_since(&self) -> Option<Timestamp> {
        Some(self.progress.active_at? + self.silences.advance_after?)
    }

    /// From then on, it says so at each multiple of its period.
    #[inline]
    pub fn next_quiet(&self) -> Option<Timestamp> {
        let since = self.quiet_since()?;
        let after = self.progress.quiet_at.unwrap_or(since - Duration::MILLISECOND);
        let next = after.next_multiple_of(self.period.unwrap_or(Interval::DEFAULT_PERIOD));
        Some(next).filter(|&next| next > after && next < Timestamp::MAX)
    }

    pub fn say_quiet(&mut self, clock: Timestamp) -> Signal {
        self.progress.quiet_at = Some(clock);
        Signal::Quiet { since: self.quiet_since().unwrap_or(clock), clock }
    }

    /// Call this for each record, and send what it returns first.
    #[inline]
    pub fn end_quiet(&mut self) -> Option<Signal> {
        self.progress.quiet_at.take().map(|_| Signal::Busy)
    }

    pub fn next_tick(&self) -> Option<Timestamp> {
        self.progress.next_tick
    }

    /// A tick has happened. If it is `settled`, later ones are skipped until a record comes.
    pub fn ticked(&mut self, clock: Timestamp, settled: bool) {
        self.progress.next_tick = None;
        if !settled {
            self.schedule_tick(clock);
        }
    }

    pub fn go_idle(&mut self) -> Signal {
        self.progress.idle = true;
        Signal::Idle
    }

    #[inline]
    fn schedule_tick(&mut self, clock: Timestamp) {
        let next = self.period.map(|period| clock.next_multiple_of(period));
        self.progress.next_tick = next.filter(|&next| next > clock);
    }
}
