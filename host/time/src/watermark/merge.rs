//! An operator's watermark: the lowest of the inputs that count. Flink's `StatusWatermarkValve`.

use serde::{Deserialize, Serialize};

use crate::{Timestamp, Watermark};

/// What travels down a stream between its records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Watermark(Watermark),
    Idle,
    Active,
    /// No more records. It stands for the final watermark.
    End,
    /// For [`Advance`](super::Advance): `advance_after` ran out at `since`, and it is now `clock`.
    Quiet {
        since: Timestamp,
        clock: Timestamp,
    },
    /// A record ends the quiet.
    Busy,
}

/// What one signal did to an operator's time. `Active` comes before the watermark, and any other
/// status after it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TimeChange {
    pub watermark: Option<Watermark>,
    /// `Idle`, `Active` or `End`.
    pub status: Option<Signal>,
}

impl TimeChange {
    /// What tells the next operator of it.
    #[inline]
    pub fn signals(self) -> impl Iterator<Item = Signal> {
        let watermark = self.watermark.map(Signal::Watermark);
        let signals = match self.status {
            Some(Signal::Active) => [self.status, watermark],
            // The end stands for the final watermark, which must not get ahead of it.
            Some(Signal::End) => [self.status, None],
            _ => [watermark, self.status],
        };
        signals.into_iter().flatten()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Counts,
    /// Back from idleness, but behind the operator's watermark.
    CatchingUp,
    Idle,
    Ended,
}

#[derive(Clone)]
pub struct WatermarkMerge {
    inputs: Vec<(Watermark, Status)>,
    /// A tournament tree whose root, at index 1, is the lowest watermark that counts. Its second
    /// half has a place for each input.
    lowest: Vec<i128>,
    current: Watermark,
    highest: Watermark,
    active: usize,
    open: usize,
    /// Whether `Idle` was the last status to be sent on.
    is_idle: bool,
    ends_together: bool,
}

/// Above every watermark, the final one included.
const DOES_NOT_COUNT: i128 = i128::MAX;

impl WatermarkMerge {
    /// With `ends_together`, an input that has ended holds the watermark back until all have.
    pub fn new(ends_together: bool) -> Self {
        Self {
            inputs: Vec::new(),
            lowest: vec![DOES_NOT_COUNT; 2],
            current: Watermark::NONE,
            highest: Watermark::NONE,
            active: 0,
            open: 0,
            is_idle: false,
            ends_together,
        }
    }

    /// A new merge at `watermark`, in which only the inputs that are marked will ever send anything.
    pub fn restarted(&self, marked: &[bool], watermark: Watermark) -> Self {
        let mut merge = Self { current: watermark, ..Self::new(self.ends_together) };
        for &is_marked in marked {
            merge.add_input(watermark, if is_marked { Status::Counts } else { Status::Ended });
        }
        merge
    }

    /// Returns its number. One that counts holds the watermark where it is until it has caught up.
    pub fn add_input(&mut self, watermark: Watermark, status: Status) -> usize {
        let input = self.inputs.len();
        if 2 * input == self.lowest.len() {
            self.lowest = vec![DOES_NOT_COUNT; 4 * input];
            for earlier in 0..input {
                let (watermark, status) = self.inputs[earlier];
                self.update(earlier, watermark, status);
            }
        }
        self.inputs.push((watermark, status));
        self.update(input, watermark, status);
        self.active += usize::from(matches!(status, Status::Counts | Status::CatchingUp));
        self.open += usize::from(status != Status::Ended);
        input
    }

    /// More inputs may come, so the end of those that it has is not the end of time.
    pub fn keep_open(&mut self) {
        self.open += 1;
    }

    /// The input counts as idle until it [takes over](Self::take_over). That moves no watermark.
    pub fn suspend(&mut self, input: usize) {
        if let (watermark, Status::Counts | Status::CatchingUp) = self.inputs[input] {
            self.update(input, watermark, Status::Idle);
            self.active -= 1;
        }
    }

    /// The input counts from now on, and has reached at least `watermark`. The next signal takes that into account.
    pub fn take_over(&mut self, input: usize, watermark: Watermark) {
        if let (own, Status::Idle) = self.inputs[input] {
            self.update(input, own.max(watermark), Status::Counts);
            self.active += 1;
        }
    }

    /// Whether the next input to end is the last.
    pub fn has_one_open(&self) -> bool {
        self.open == 1
    }

    /// Goes on from a checkpoint. Call it once the inputs of that time have been added.
    pub fn resume_at(&mut self, watermark: Watermark) {
        (self.current, self.is_idle) = (watermark, self.active == 0 && !self.inputs.is_empty());
    }

    /// For an input that had ended before a checkpoint, and has no place any more. It still counts when all go idle.
    pub fn note_ended(&mut self, watermark: Watermark) {
        self.highest = self.highest.max(watermark);
    }

    pub fn current(&self) -> Watermark {
        self.current
    }

    pub fn highest(&self) -> Watermark {
        self.highest
    }

    pub fn is_idle(&self) -> bool {
        self.is_idle
    }

    pub fn input(&self, input: usize) -> (Watermark, Status) {
        self.inputs[input]
    }

    pub fn handle(&mut self, input: usize, signal: Signal) -> TimeChange {
        let (watermark, status) = self.inputs[input];
        let risen = match (signal, status) {
            (_, Status::Ended) => None,
            (Signal::End, _) if self.open == 1 => {
                (self.open, self.inputs[input].1) = (0, Status::Ended);
                let watermark = self.rise_to(Watermark::FINAL);
                return TimeChange { watermark, status: Some(Signal::End) };
            }
            (Signal::End, _) => self.end(input),
            (Signal::Active, Status::Idle) => {
                self.update_active(input, watermark);
                self.active += 1;
                None
            }
            (_, Status::Idle) => None,
            (Signal::Idle, _) => self.stop_counting(input, Status::Idle),
            (Signal::Watermark(new), _) if new > watermark => {
                self.update_active(input, new);
                self.follow_lowest()
            }
            _ => None,
        };
        let is_idle = self.active == 0;
        let has_changed = std::mem::replace(&mut self.is_idle, is_idle) != is_idle;
        let status = if is_idle { Signal::Idle } else { Signal::Active };
        TimeChange { watermark: risen, status: has_changed.then_some(status) }
    }

    fn end(&mut self, input: usize) -> Option<Watermark> {
        self.open -= 1;
        if self.ends_together || self.inputs[input].1 == Status::Idle {
            self.inputs[input].1 = Status::Ended;
            return None;
        }
        // Flink would give it the final watermark, which ends time if the others are only idle.
        self.stop_counting(input, Status::Ended)
    }

    fn stop_counting(&mut self, input: usize, status: Status) -> Option<Watermark> {
        let (watermark, was) = self.inputs[input];
        let held_back =
            watermark == self.current || (was == Status::Counts && watermark < self.current);
        self.update(input, watermark, status);
        self.active -= 1;
        match self.active {
            _ if !held_back => None,
            // Otherwise the watermark would depend on the order in which the inputs went idle.
            0 => self.rise_to(self.highest),
            _ => self.follow_lowest(),
        }
    }

    fn update_active(&mut self, input: usize, watermark: Watermark) {
        let counts = watermark >= self.current || self.inputs[input].1 == Status::Counts;
        self.update(input, watermark, if counts { Status::Counts } else { Status::CatchingUp });
    }

    fn update(&mut self, input: usize, watermark: Watermark, status: Status) {
        self.inputs[input] = (watermark, status);
        self.highest = self.highest.max(watermark);
        let mut node = self.lowest.len() / 2 + input;
        self.lowest[node] =
            if status == Status::Counts { watermark.0.into() } else { DOES_NOT_COUNT };
        while node > 1 {
            node /= 2;
            self.lowest[node] = self.lowest[2 * node].min(self.lowest[2 * node + 1]);
        }
    }

    fn follow_lowest(&mut self) -> Option<Watermark> {
        self.rise_to(Watermark(i64::try_from(self.lowest[1]).ok()?))
    }

    fn rise_to(&mut self, watermark: Watermark) -> Option<Watermark> {
        (watermark > self.current).then(|| {
            self.current = watermark;
            watermark
        })
    }
}
