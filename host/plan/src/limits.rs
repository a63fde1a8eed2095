use plimsoll_time::Duration;

use crate::Size;

/// A day that slides by the second is within this.
pub(crate) const MAX_WINDOWS_PER_RECORD: i64 = 100_000;

/// A job's `[limits]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// One guest instance: all of its memories and tables together.
    pub memory: Size,
    /// CPU time for one record or timer.
    pub call_time: Duration,
    /// The job's keyed state, windows and timers.
    pub state: Option<Size>,
    /// One record, in or out.
    pub record: Size,
    /// What one record or timer may emit and store.
    pub output: Size,
}

impl Limits {
    /// Records travel in buffers with 32-bit offsets, and a join's pair holds two.
    pub const LARGEST_RECORD: Size = Size(256 << 20);

    pub(crate) fn within(self, ceilings: &Self) -> Self {
        Self {
            memory: self.memory.min(ceilings.memory),
            call_time: self.call_time.min(ceilings.call_time),
            state: self.state.into_iter().chain(ceilings.state).min(),
            record: self.record.min(ceilings.record),
            output: self.output.min(ceilings.output),
        }
    }

    /// The key and the ceiling of each that is above its ceiling.
    pub(crate) fn beyond(&self, ceilings: &Self) -> Vec<(&'static str, String)> {
        fn above<T: Ord + ToString>(own: T, ceiling: T) -> Option<String> {
            (own > ceiling).then(|| ceiling.to_string())
        }
        let each = [
            ("memory", above(self.memory, ceilings.memory)),
            ("call_time", above(self.call_time, ceilings.call_time)),
            ("state", self.state.zip(ceilings.state).and_then(|(own, most)| above(own, most))),
            ("record", above(self.record, ceilings.record)),
            ("output", above(self.output, ceilings.output)),
        ];
        each.into_iter().filter_map(|(key, ceiling)| Some((key, ceiling?))).collect()
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: Size(256 << 20),
            call_time: Duration(5000),
            state: None,
            record: Size(16 << 20),
            output: Size(64 << 20),
        }
    }
}
