//! Labels: where each record and watermark stands in the job's one-worker run.
//!
//! That run takes one [`Moment`] at a time and follows its consequences depth first. So an event is
//! placed by its moment and then by the path of causes that leads to it. Any worker can work a label
//! out alone, and sorting by label gives the one order.

use plimsoll_time::Timestamp;
use serde::{Deserialize, Serialize};

use crate::record::Origin;
use crate::short::append;

/// What can happen at one rank, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Tick,
    Idleness,
    Timers,
    Record,
    End,
}

/// Something that starts work: a record is read, a tick comes, a partition ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment {
    /// What decides the merge: the replay clock, or else the partition's watermark before it.
    pub rank: i64,
    /// The phase, then the partition.
    phase_and_partition: u32,
    pub position: u64,
    /// Counts what happens to a partition after its record at `position`.
    pub beat: u32,
}

/// A moment within one partition, whose number holds for one run only. It is part of the checkpoint format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LocalMoment {
    pub rank: i64,
    pub phase: u8,
    pub position: u64,
    pub beat: u32,
}

const PARTITION_BITS: u32 = 28;

impl Moment {
    pub const FIRST: Self = Self::new(i64::MIN, Phase::Tick, 0, 0);
    /// After every real moment. A partition that is here holds nothing back, but has not ended.
    pub const UNHELD: Self =
        Self { rank: i64::MAX, phase_and_partition: u32::MAX, position: 0, beat: 0 };
    pub const LAST: Self = Self { beat: 1, ..Self::UNHELD };

    #[inline]
    pub const fn new(rank: i64, phase: Phase, partition: u32, position: u64) -> Self {
        Self {
            rank,
            phase_and_partition: (phase as u32) << PARTITION_BITS | partition,
            position,
            beat: 0,
        }
    }

    #[inline]
    pub fn partition(self) -> u32 {
        self.phase_and_partition & ((1 << PARTITION_BITS) - 1)
    }

    pub fn at(LocalMoment { rank, phase, position, beat }: LocalMoment, partition: u32) -> Self {
        Self {
            rank,
            phase_and_partition: u32::from(phase) << PARTITION_BITS | partition,
            position,
            beat,
        }
    }

    pub fn local(self) -> LocalMoment {
        let Self { rank, phase_and_partition, position, beat } = self;
        LocalMoment { rank, phase: (phase_and_partition >> PARTITION_BITS) as u8, position, beat }
    }

    pub fn next_beat(self) -> Self {
        Self { beat: self.beat.saturating_add(1), ..self }
    }

    /// `position` 0 stands for none.
    #[inline]
    pub fn origin(self, position: u64) -> Option<Origin> {
        (position != 0).then(|| Origin { partition: self.partition(), position })
    }
}

/// A path's parts are written so that comparing the bytes compares the parts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Label {
    pub moment: Moment,
    pub path: Vec<u8>,
}

/// Numbers from this one up take nine bytes.
const LONG_NUMBER: u8 = 0xf0;

impl Label {
    pub const fn at(moment: Moment) -> Self {
        Self { moment, path: Vec::new() }
    }

    /// Which reader, or which of a cause's outputs.
    #[inline]
    pub fn push_number(&mut self, number: u64) {
        if number < LONG_NUMBER.into() {
            self.path.push(number as u8);
        } else {
            self.path.push(LONG_NUMBER);
            self.path.extend_from_slice(&number.to_be_bytes());
        }
    }

    pub fn with_number(mut self, number: u64) -> Self {
        self.push_number(number);
        self
    }

    /// Places what follows after all other consequences of the label so far.
    pub fn with_afterwards(mut self) -> Self {
        self.path.push(u8::MAX);
        self
    }

    /// Becomes the label of a timer that `cause` fires. Timers fire by time, then key. A key is JSON, so a zero
    /// byte can end it.
    #[inline]
    pub fn set_to_timer(&mut self, cause: &Self, time: Timestamp, key: &[u8]) {
        self.moment = cause.moment;
        self.path.clear();
        append(&mut self.path, &cause.path);
        self.path.extend_from_slice(&(time.0 ^ i64::MIN).to_be_bytes());
        append(&mut self.path, key);
        self.path.push(0);
    }

    /// The key of the timer that has caused this, if one on the clock or one at `time` has. A path does not say where
    /// its parts begin, so a part that looks like that time can mislead it.
    pub fn timer_key(&self, time: Option<Timestamp>) -> Option<&[u8]> {
        let start = match self.moment.local().phase == Phase::Timers as u8 {
            true if *self.path.first()? < LONG_NUMBER => 1,
            true => 9,
            false => {
                let time = (time?.0 ^ i64::MIN).to_be_bytes();
                self.path.windows(time.len()).position(|part| part == time)?
            }
        };
        self.path.get(start + size_of::<i64>()..)?.split(|&byte| byte == 0).next()
    }
}
