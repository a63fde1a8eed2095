//! What an event does, kept aside until the event is known to have succeeded.

use std::collections::VecDeque;
use std::ops::Range;

use plimsoll_batch::Port;
use plimsoll_time::{Domain, Timestamp, Watermark};

use crate::collector::Log;
use crate::metric::MetricKind;
use crate::process::state::KeyState;

/// The ranges are places in [`Effects::bytes`].
#[derive(Clone, Debug)]
pub enum Effect {
    Emit {
        port: Port,
        key: Option<Range<usize>>,
        record: Range<usize>,
    },
    Store {
        name: Range<usize>,
        value: Option<Range<usize>>,
        version: u32,
    },
    /// It is stored in decimal.
    StoreInteger {
        name: Range<usize>,
        value: i64,
        version: u32,
    },
    ClearState,
    RegisterTimer(Domain, Timestamp),
    DeleteTimer(Domain, Timestamp),
    Log(Range<usize>),
    Metric {
        kind: MetricKind,
        name: Range<usize>,
        value: f64,
    },
    Collect {
        record: Range<usize>,
        timestamp: Option<Timestamp>,
    },
    Watermark(Watermark),
}

#[derive(Debug, Default)]
pub struct Effects {
    pub list: Vec<Effect>,
    pub bytes: Vec<u8>,
}

impl Effects {
    #[inline]
    pub fn clear(&mut self) {
        self.list.clear();
        self.bytes.clear();
    }

    /// The memory that it holds.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.list.capacity() * size_of::<Effect>() + self.bytes.capacity()
    }

    #[inline]
    pub fn keep(&mut self, bytes: &[u8]) -> Range<usize> {
        self.bytes.extend_from_slice(bytes);
        self.bytes.len() - bytes.len()..self.bytes.len()
    }

    #[inline]
    pub fn slice(&self, place: &Range<usize>) -> &[u8] {
        &self.bytes[place.clone()]
    }

    /// Does `effect` if it is for the person who runs the job.
    #[inline]
    pub fn report(&self, effect: &Effect, log: &dyn Log) {
        match effect {
            Effect::Log(message) => log.guest_line(self.slice(message)),
            Effect::Metric { kind, name, value } => {
                log.guest_metric(*kind, self.slice(name), *value)
            }
            _ => {}
        }
    }

    /// Does `effect` if it is a change of state.
    #[inline(always)]
    pub fn apply_to_state(&self, effect: &Effect, state: &mut KeyState) {
        match effect {
            Effect::Store { name, value, version } => {
                state.overwrite(self.slice(name), value.as_ref().map(|value| self.slice(value)));
                state.version = *version;
            }
            Effect::StoreInteger { name, value, version } => {
                state.overwrite(
                    self.slice(name),
                    Some(itoa::Buffer::new().format(*value).as_bytes()),
                );
                state.version = *version;
            }
            Effect::ClearState => *state = KeyState::default(),
            _ => {}
        }
    }
}

/// What the next records will do, in their order. It may stop short of the last ones.
#[derive(Debug, Default)]
pub struct Speculation {
    pub outcomes: VecDeque<Outcome>,
    pub effects: Effects,
}

#[derive(Clone, Debug)]
pub enum Outcome {
    /// It succeeds with these of the batch's effects.
    Effects(Range<usize>),
    /// Only a call for this record alone can tell.
    Unknown,
}

impl Speculation {
    pub fn clear(&mut self) {
        self.outcomes.clear();
        self.effects.clear();
    }
}
