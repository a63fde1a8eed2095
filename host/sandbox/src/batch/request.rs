//! Writes a batch's request.

use plimsoll_batch::{Records, Side};
use plimsoll_json::write_string;
use plimsoll_operators::process::KeyState;
use plimsoll_operators::window::{Firing, Versioned};
use plimsoll_time::{Domain, Now, Timestamp, Timing};

use super::fields::{self, Fields, RecordType};
use super::text::{Text, write_column, write_whole};

/// No more events are added beyond this.
const FULL_BYTES: usize = 1 << 20;

/// A longer window gets a plain call.
const MAX_WINDOW_ROWS: usize = 1 << 14;

/// Larger state is cheaper to reach through imports than to send with each batch.
const MAX_STATE_BYTES: usize = 16 << 10;
const MAX_STATE_ENTRIES: usize = 32;

/// An f64 holds any integer of this many digits.
const EXACT_DIGITS: usize = 15;

/// What the rows are for.
#[derive(Clone, Copy, Default)]
pub(crate) enum Call {
    Extract {
        observe: bool,
        punctuated: bool,
        periodic: bool,
        highest: Option<Timestamp>,
    },
    Tick {
        highest: Option<Timestamp>,
    },
    #[default]
    Record,
    Timer {
        domain: Domain,
        input_ended: bool,
    },
    Add,
    GetResult,
    Apply,
    Evaluate,
    Poll {
        partition: u32,
        partitions: u32,
    },
}

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub bytes: &'a [u8],
    /// The records that it is among, and its index there.
    pub among: Option<(&'a Records, usize)>,
    pub timestamp: Option<Timestamp>,
    pub side: Side,
    /// Whether an aggregate's time is the clock.
    pub goes_by_clock: bool,
    pub now: Now,
}

/// What some rows share.
#[derive(Clone, Copy, Default)]
pub(crate) struct Scope<'a> {
    pub key: &'a [u8],
    pub state: Option<&'a KeyState>,
    pub saved: Option<&'a Versioned>,
    pub firing: Option<&'a Firing<'a>>,
}

#[derive(Default)]
struct RowColumns {
    flags: Vec<i64>,
    scopes: Vec<i64>,
    timestamps: Vec<i64>,
    watermarks: Vec<i64>,
    clocks: Vec<i64>,
    records: Vec<i64>,
}

#[derive(Default)]
struct ScopeColumns {
    keys: Vec<i64>,
    saved: Vec<i64>,
    /// The start, the end, the timing and the time.
    windows: [Vec<i64>; 4],
    state_ends: Vec<i64>,
    entries: Vec<i64>,
    /// For an interpreter, in place of those two.
    states_json: Vec<u8>,
}

pub(crate) struct Request {
    call: Call,
    state_version: u32,
    has_fields: bool,
    has_records: bool,
    rows: RowColumns,
    scopes: ScopeColumns,
    fields: Fields,
    text: Text,
    words: Vec<i64>,
    /// For each of the caller's scopes, its number in the request, or `None` if it is left out.
    numbers: Vec<Option<u32>>,
    /// For each event that was added, whether it is in the request.
    included: Vec<bool>,
}

impl<'a> Row<'a> {
    pub fn at(now: Now) -> Self {
        Self {
            bytes: &[],
            among: None,
            timestamp: None,
            side: Side::Left,
            goes_by_clock: false,
            now,
        }
    }

    #[inline(always)]
    pub fn of(row: plimsoll_batch::Row<'a>, now: Now) -> Self {
        let among @ (records, index) = row.among();
        let (bytes, timestamp) = (records.bytes(index), row.timestamp());
        Self { bytes, among: Some(among), timestamp, side: row.side, goes_by_clock: false, now }
    }
}

impl RowColumns {
    fn each(&mut self) -> [&mut Vec<i64>; 6] {
        let Self { flags, scopes, timestamps, watermarks, clocks, records } = self;
        [flags, scopes, timestamps, watermarks, clocks, records]
    }
}

impl ScopeColumns {
    /// All but the entries.
    fn each(&mut self) -> [&mut Vec<i64>; 7] {
        let Self { keys, saved, windows: [start, end, timing, time], state_ends, .. } = self;
        [keys, saved, start, end, timing, time, state_ends]
    }
}

#[inline(always)]
fn flags(bits: &[bool]) -> i64 {
    bits.iter().rev().fold(0, |flags, &bit| flags << 1 | i64::from(bit))
}

impl Request {
    pub(super) fn new(record_type: &RecordType, state_version: u32, is_text: bool) -> Self {
        Self {
            call: Call::default(),
            state_version,
            has_fields: false,
            has_records: true,
            rows: RowColumns::default(),
            scopes: ScopeColumns::default(),
            fields: Fields::new(record_type),
            text: Text { bytes: Vec::new(), lines: is_text.then_some(0) },
            words: Vec::new(),
            numbers: Vec::new(),
            included: Vec::new(),
        }
    }

    /// `wants_records` matters only if the rows have fields.
    pub(super) fn begin(&mut self, call: Call, wants_records: bool) {
        let is_of_records =
            matches!(call, Call::Extract { .. } | Call::Record | Call::Add | Call::Apply);
        (self.call, self.has_fields) = (call, is_of_records && !self.fields.is_empty());
        self.has_records = wants_records || !self.has_fields || self.fields.has_untyped_side();
        self.rows.each().into_iter().chain(self.scopes.each()).for_each(Vec::clear);
        self.scopes.entries.clear();
        self.scopes.states_json.clear();
        self.fields.truncate(0);
        self.text.bytes.clear();
        self.text.lines = self.text.lines.and(Some(0));
        self.numbers.clear();
        self.included.clear();
    }

    pub(super) fn included(&self) -> &[bool] {
        &self.included
    }

    pub(super) fn rows(&self) -> usize {
        self.rows.flags.len()
    }

    pub(super) fn first_clock(&self) -> Timestamp {
        Timestamp(self.rows.clocks.first().copied().unwrap_or_default())
    }

    /// How many events come before the first that has another clock. The rows of windows all have the same.
    pub(super) fn at_first_clock(&self) -> usize {
        let first = self.first_clock().0;
        let Some(row) = self.rows.clocks.iter().position(|&clock| clock != first) else {
            return self.included.len();
        };
        let included = self.included.iter().enumerate().filter(|(_, included)| **included);
        included.map(|(event, _)| event).nth(row).unwrap_or(0)
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.text.bytes.len() + self.fields.spelt_bytes() + self.scopes.states_json.len()
            >= FULL_BYTES
    }

    /// Adds an event, and says whether it is in the request. Scopes are numbered from 0, and each comes with its first row.
    #[inline(always)]
    pub fn add(&mut self, row: &Row, scope: usize, first: Option<Scope>) -> bool {
        let is_included = match first {
            Some(first) => {
                let next = self.scopes.keys.len() as u32;
                let is_included = self.can_send(&first) && self.add_row(row, next);
                if is_included {
                    self.add_scope(&first);
                }
                self.numbers.push(is_included.then_some(next));
                is_included
            }
            None => self.numbers[scope].is_some_and(|number| self.add_row(row, number)),
        };
        self.included.push(is_included);
        is_included
    }

    /// Adds a firing as one event. Each of its rows has the state version that it was written under, if it has one.
    pub fn add_window<'a>(
        &mut self,
        firing: &Firing,
        rows: impl Iterator<Item = (Row<'a>, Option<u32>)>,
    ) {
        let scope = Scope { key: firing.key, firing: Some(firing), ..Scope::default() };
        let (before, number) = (self.rows(), self.scopes.keys.len() as u32);
        let (text_bytes, lines) = (self.text.bytes.len(), self.text.lines);
        let mut rows = rows.peekable();
        let is_included = self.can_send(&scope)
            && rows.peek().is_some()
            && rows.all(|(row, version)| {
                version.is_none_or(|version| version == self.state_version)
                    && self.rows() < MAX_WINDOW_ROWS
                    && !self.is_full()
                    && self.add_row(&row, number)
            });
        if is_included {
            self.add_scope(&scope);
        } else {
            self.rows.each().into_iter().for_each(|column| column.truncate(before));
            self.fields.truncate(before);
            self.text.bytes.truncate(text_bytes);
            self.text.lines = lines;
        }
        self.included.push(is_included);
    }

    /// Whether another window like the ones so far would still fit.
    pub fn has_room_for_window(&self) -> bool {
        self.rows() < MAX_WINDOW_ROWS / 4
            && self.text.bytes.len() + self.fields.spelt_bytes() < FULL_BYTES / 4
    }

    #[inline(always)]
    fn add_row(&mut self, row: &Row, scope: u32) -> bool {
        if (self.has_records && !self.text.can_hold(row.bytes))
            || (self.has_fields
                && !self.fields.add(self.rows(), row.side, (row.bytes, row.among), &mut self.text))
        {
            return false;
        }
        let columns = &mut self.rows;
        columns.flags.push(flags(&[
            row.timestamp.is_some(),
            row.side == Side::Right,
            row.goes_by_clock,
        ]));
        columns.scopes.push(scope.into());
        columns.timestamps.push(row.timestamp.unwrap_or_default().0);
        columns.watermarks.push(row.now.watermark.0);
        columns.clocks.push(row.now.clock.0);
        if self.has_records {
            columns.records.push(self.text.add(row.bytes));
        }
        true
    }

    #[inline(always)]
    fn can_send(&self, Scope { key, state, saved, .. }: &Scope) -> bool {
        let can_hold = |bytes| self.text.can_hold(bytes);
        can_hold(key)
            && saved
                .is_none_or(|saved| saved.version == self.state_version && can_hold(&saved.data))
            && state.filter(|state| !state.is_empty()).is_none_or(|state| {
                let is_text = |bytes| str::from_utf8(bytes).is_ok();
                state.bytes() <= MAX_STATE_BYTES
                    && state.len() <= MAX_STATE_ENTRIES
                    && state.version == self.state_version
                    && (self.text.lines.is_none()
                        || state.entries().all(|(name, value)| is_text(name) && is_text(value)))
            })
    }

    #[inline(always)]
    fn add_scope(&mut self, Scope { key, state, saved, firing }: &Scope) {
        let (columns, text) = (&mut self.scopes, &mut self.text);
        columns.keys.push(text.add(key));
        columns.saved.push(saved.map_or(-1, |saved| text.add(&saved.data)));
        if let Some(Firing { window, timing, timestamp, .. }) = firing {
            let timing = match timing {
                Timing::Early => 0,
                Timing::OnTime => 1,
                Timing::Late => 2,
            };
            let words =
                [window.start.0, window.end.0, timing, timestamp.unwrap_or(Timestamp::MIN).0];
            columns.windows.iter_mut().zip(words).for_each(|(column, word)| column.push(word));
        }
        if text.lines.is_some() {
            return write_state(&mut columns.states_json, *state);
        }
        if let Some(state) = state {
            state.entries().for_each(|(name, value)| {
                columns.entries.extend([text.add(name), text.add(value)])
            });
        }
        columns.state_ends.push(columns.entries.len() as i64 / 2);
    }

    /// The words and the text.
    pub(super) fn finish(&mut self) -> (&[i64], &[u8]) {
        let header = self.header();
        let Self { words, text, scopes, .. } = self;
        words.clear();
        write_whole(words, &header);
        self.rows
            .each()
            .into_iter()
            .chain(scopes.each())
            .for_each(|column| write_column(words, column));
        if text.lines.is_some() {
            scopes.states_json.push(b']');
            scopes.entries.push(text.add(&scopes.states_json));
        }
        write_whole(words, &scopes.entries);
        if self.has_fields {
            self.fields.write(self.rows.flags.len(), words, text);
        }
        (words, &text.bytes)
    }

    fn header(&self) -> [i64; 6] {
        let (mut asks, mut highest, mut timers, mut place) = ([false; 3], None, [false; 2], [0; 2]);
        let call = match self.call {
            Call::Extract { observe, punctuated, periodic, highest: so_far } => {
                (asks, highest) = ([observe, punctuated, periodic], so_far);
                0
            }
            Call::Tick { highest: so_far } => {
                highest = so_far;
                1
            }
            Call::Record => 2,
            Call::Timer { domain, input_ended } => {
                timers = [domain == Domain::Processing, input_ended];
                3
            }
            Call::Add => 4,
            Call::GetResult => 5,
            Call::Apply => 6,
            Call::Evaluate => 7,
            Call::Poll { partition, partitions } => {
                place = [partition, partitions].map(i64::from);
                8
            }
        };
        let options =
            flags(&asks) | flags(&[highest.is_some(), timers[0], timers[1], self.has_records]) << 3;
        [call, options, self.rows() as i64, highest.unwrap_or_default().0, place[0], place[1]]
    }
}

/// Adds an object to a JSON array. The names and values are UTF-8.
#[inline(never)]
fn write_state(json: &mut Vec<u8>, state: Option<&KeyState>) {
    json.extend_from_slice(if json.is_empty() { b"[{" } else { b",{" });
    for (index, (name, value)) in state.into_iter().flat_map(KeyState::entries).enumerate() {
        json.extend((index > 0).then_some(b','));
        write_string(json, &String::from_utf8_lossy(name));
        json.push(b':');
        let has_leading_zero = matches!(value, [b'0', _, ..] | [b'-', b'0', ..]);
        match fields::integer(value, 0, value.len()) {
            Some(_) if value.len() <= EXACT_DIGITS && !has_leading_zero => {
                json.extend_from_slice(value)
            }
            _ => write_string(json, &String::from_utf8_lossy(value)),
        }
    }
    json.push(b'}');
}
