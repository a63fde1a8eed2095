//! Reads a batch's log, which the guest wrote and so may hold anything.

use std::collections::VecDeque;
use std::ops::Range;

use plimsoll_batch::Port;
use plimsoll_operators::MetricKind;
use plimsoll_operators::process::{Effect, Effects, Outcome, Speculation};
use plimsoll_plan::Role;
use plimsoll_time::{Domain, Timestamp, Watermark};

use crate::call::Allowance;
use crate::imports::{Host, MAX_MESSAGE_BYTES};

const DONE: u8 = 0;
const OPEN: u8 = 1;
const EMIT: u8 = 2;
const EMIT_KEYED: u8 = 3;
const EMIT_TO: u8 = 4;
const PUT: u8 = 5;
const DELETE: u8 = 6;
const CLEAR: u8 = 7;
const REGISTER_TIMER: u8 = 8;
const DELETE_TIMER: u8 = 9;
const MESSAGE: u8 = 10;
const NUMBER: u8 = 11;
const WATERMARK: u8 = 12;
const READ_CLOCK: u8 = 13;
const METRIC: u8 = 14;
const COLLECT: u8 = 15;
const RESULT: u8 = 16;
const PUT_INTEGER: u8 = 17;

/// An honest guest stops well short of these, and a longer log would swell in the host's memory.
const MAX_LOG_BYTES: usize = 16 << 20;
const MAX_EFFECTS: usize = 1 << 18;

/// What an event has returned, beside its effects.
#[derive(Clone, Default)]
pub(crate) struct Returned {
    pub number: Option<i64>,
    /// A place in the effects' bytes.
    pub result: Option<Range<usize>>,
    /// An extractor's.
    pub watermarks: [Option<Watermark>; 2],
    pub read_clock: bool,
}

/// Reads outcomes from `speculation.effects.bytes`, and for an interpreter from `words`, until the log ends or
/// breaks a rule. Returns whether it was read to its end.
pub(super) fn read<const TEXT: bool>(
    host: &mut Host,
    (words, start): (&[i64], usize),
    included: impl Iterator<Item = bool>,
    speculation: &mut Speculation,
    returned: &mut VecDeque<Returned>,
) -> bool {
    let role = &host.setup.guest.role;
    let returns = !matches!(role, Role::Process { .. } | Role::Map | Role::WindowFunction);
    let Speculation { outcomes, effects } = speculation;
    let end = effects.bytes.len().min(MAX_LOG_BYTES);
    let mut log = Log::<TEXT> {
        effects,
        words: words.iter(),
        at: start.min(end),
        end,
        allowance: &mut host.allowance,
        version: host.state_version,
        is_of_source: *role == Role::Source,
    };
    let mut is_whole = true;
    for is_included in included {
        if is_included && log.has_ended() {
            break;
        }
        let mut found = Returned::default();
        let read = if is_included { log.event(&mut found) } else { Some(Outcome::Unknown) };
        let Some(outcome) = read else {
            is_whole = false;
            break;
        };
        outcomes.push_back(outcome);
        if returns {
            returned.push_back(found);
        }
    }
    is_whole &= log.has_ended();
    host.allowance.in_event = false;
    is_whole
}

struct Log<'a, const TEXT: bool> {
    effects: &'a mut Effects,
    words: std::slice::Iter<'a, i64>,
    at: usize,
    end: usize,
    allowance: &'a mut Allowance,
    version: u32,
    is_of_source: bool,
}

impl<const TEXT: bool> Log<'_, TEXT> {
    #[inline(always)]
    fn has_ended(&self) -> bool {
        if TEXT { self.words.len() == 0 } else { self.at == self.end && self.end < MAX_LOG_BYTES }
    }

    #[inline(always)]
    fn event(&mut self, returned: &mut Returned) -> Option<Outcome> {
        let first = self.effects.list.len();
        self.allowance.begin_event();
        while self.effects.list.len() < MAX_EFFECTS {
            match self.code()? {
                DONE => return Some(Outcome::Effects(first..self.effects.list.len())),
                OPEN => return Some(Outcome::Unknown),
                NUMBER => returned.number = Some(self.number()?),
                RESULT => {
                    let result = self.place()?;
                    self.allowance.send(result.len()).ok()?;
                    returned.result = Some(result);
                }
                WATERMARK if !self.is_of_source => {
                    *returned.watermarks.iter_mut().find(|each| each.is_none())? =
                        Some(Watermark(self.number()?))
                }
                READ_CLOCK => returned.read_clock = true,
                entry => self.effect(entry)?,
            }
        }
        None
    }

    /// Each arm pushes its own, as an effect that is returned gets copied piece by piece.
    #[inline(always)]
    fn effect(&mut self, entry: u8) -> Option<()> {
        match entry {
            EMIT => self.emit(Port::MAIN, None)?,
            EMIT_KEYED => {
                let given = self.place()?;
                let canonical = self.allowance.key(self.effects.slice(&given)).ok()?;
                let key = self.effects.keep(&canonical);
                self.emit(Port::MAIN, Some(key))?;
            }
            EMIT_TO => {
                let tag = self.place()?;
                self.emit(self.allowance.port(self.effects.slice(&tag)).ok()?, None)?;
            }
            PUT | DELETE => {
                let name = self.place()?;
                let value = if entry == PUT { Some(self.place()?) } else { None };
                self.allowance.store(name.len() + value.as_ref().map_or(0, Range::len)).ok()?;
                self.effects.list.push(Effect::Store { name, value, version: self.version });
            }
            PUT_INTEGER => {
                const LONGEST: usize = 20;
                let (name, value) = (self.place()?, self.number()?);
                self.allowance.store(name.len() + LONGEST).ok()?;
                self.effects.list.push(Effect::StoreInteger { name, value, version: self.version });
            }
            COLLECT => {
                let (is_stamped, time, record) = (self.code()? != 0, self.number()?, self.place()?);
                self.allowance.collect(record.len()).ok()?;
                let timestamp = is_stamped.then_some(Timestamp(time));
                self.effects.list.push(Effect::Collect { record, timestamp });
            }
            WATERMARK => {
                let watermark = Watermark(self.number()?);
                self.allowance.collect(0).ok()?;
                self.effects.list.push(Effect::Watermark(watermark));
            }
            CLEAR => {
                self.allowance.store(0).ok()?;
                self.effects.list.push(Effect::ClearState);
            }
            REGISTER_TIMER => {
                let (domain, time) = self.timer()?;
                self.effects.list.push(Effect::RegisterTimer(domain, time));
            }
            DELETE_TIMER => {
                let (domain, time) = self.timer()?;
                self.effects.list.push(Effect::DeleteTimer(domain, time));
            }
            MESSAGE => {
                let Range { start, end } = self.place()?;
                self.effects.list.push(Effect::Log(start..end.min(start + MAX_MESSAGE_BYTES)));
            }
            METRIC => self.metric()?,
            _ => return None,
        }
        Some(())
    }

    fn metric(&mut self) -> Option<()> {
        let (kind, name) = (*MetricKind::ALL.get(usize::from(self.code()?))?, self.place()?);
        let value = if TEXT { self.decimal()? } else { f64::from_le_bytes(self.array()?) };
        self.allowance.metric(kind, self.effects.slice(&name), value).ok()?;
        self.effects.list.push(Effect::Metric { kind, name, value });
        Some(())
    }

    #[inline(always)]
    fn timer(&mut self) -> Option<(Domain, Timestamp)> {
        self.allowance.timer().ok()?;
        let domain = *[Domain::Event, Domain::Processing].get(usize::from(self.code()?))?;
        Some((domain, Timestamp(self.number()?)))
    }

    #[inline(always)]
    fn emit(&mut self, port: Port, key: Option<Range<usize>>) -> Option<()> {
        let record = self.place()?;
        self.allowance.emit(record.len()).ok()?;
        self.effects.list.push(Effect::Emit { port, key, record });
        Some(())
    }

    #[inline]
    fn code(&mut self) -> Option<u8> {
        if TEXT { self.number()?.try_into().ok() } else { self.array().map(u8::from_le_bytes) }
    }

    fn decimal(&mut self) -> Option<f64> {
        let line = self.place()?;
        str::from_utf8(self.effects.slice(&line)).ok()?.parse().ok()
    }

    #[inline]
    fn place(&mut self) -> Option<Range<usize>> {
        if TEXT {
            let start = self.at;
            self.at += memchr::memchr(b'\n', &self.effects.bytes[start..self.end])? + 1;
            return Some(start..self.at - 1);
        }
        let length = u32::from_le_bytes(self.array()?) as usize;
        self.at += length;
        (self.at <= self.end).then(|| self.at - length..self.at)
    }

    #[inline]
    fn number(&mut self) -> Option<i64> {
        if TEXT { self.words.next().copied() } else { self.array().map(i64::from_le_bytes) }
    }

    #[inline(always)]
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let array = *self.effects.bytes[..self.end].get(self.at..)?.first_chunk()?;
        self.at += N;
        Some(array)
    }
}
