//! Writes a batch's request.

use plimsoll_batch::{Record, Side, append};
use plimsoll_operators::process::KeyState;
use plimsoll_time::{Now, Timestamp};

/// No more events are added beyond this.
pub(crate) const FULL_BYTES: usize = 1 << 20;

/// Larger state is cheaper to reach through imports than to send with each batch.
const MAX_STATE_BYTES: usize = 16 << 10;
const MAX_STATE_ENTRIES: usize = 32;

/// What an extractor is to call. Other kinds use the default.
#[derive(Clone, Copy, Default)]
pub(crate) struct Header {
    pub observe: bool,
    pub punctuated: bool,
    pub periodic: bool,
    pub ticks: bool,
    pub highest: Option<Timestamp>,
}

#[derive(Default)]
pub(crate) struct Request {
    bytes: Vec<u8>,
    is_text: bool,
    state_version: u32,
    /// For each of the caller's scopes, its number in the request, or `None` if it is left out.
    scopes: Vec<Option<u32>>,
    scopes_sent: u32,
    /// For each record that was added, whether it is in the request.
    included: Vec<bool>,
    first_clock: Timestamp,
    /// How many records in a row have that clock.
    at_first_clock: usize,
}

fn is_line(bytes: &[u8]) -> bool {
    memchr::memchr(b'\n', bytes).is_none() && str::from_utf8(bytes).is_ok()
}

#[inline(always)]
fn flags(bits: &[bool]) -> u8 {
    bits.iter().rev().fold(0, |flags, &bit| flags << 1 | u8::from(bit))
}

impl Request {
    pub(super) fn begin(&mut self, header: Header, state_version: u32, is_text: bool) {
        self.bytes.clear();
        self.scopes.clear();
        self.included.clear();
        (self.is_text, self.state_version) = (is_text, state_version);
        (self.scopes_sent, self.at_first_clock) = (0, 0);
        let Header { observe, punctuated, periodic, ticks, highest } = header;
        self.write_number::<1>(
            flags(&[observe, punctuated, periodic, ticks, highest.is_some()]).into(),
        );
        self.write_number::<8>(highest.unwrap_or_default().0);
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(super) fn included(&self) -> &[bool] {
        &self.included
    }

    pub(super) fn first_clock(&self) -> Timestamp {
        self.first_clock
    }

    pub(super) fn included_at_first_clock(&self) -> &[bool] {
        &self.included[..self.at_first_clock]
    }

    pub(super) fn has_events(&self) -> bool {
        self.scopes_sent > 0
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.bytes.len() >= FULL_BYTES
    }

    /// Scopes are numbered from 0, and each one's key and state come with its first record.
    #[inline]
    pub fn add(
        &mut self,
        record: &Record,
        now: Now,
        scope: usize,
        first: Option<(&[u8], &KeyState)>,
    ) {
        if self.included.is_empty() {
            self.first_clock = now.clock;
        }
        self.at_first_clock += usize::from(
            self.at_first_clock == self.included.len() && now.clock == self.first_clock,
        );
        let is_writable = !self.is_text || is_line(record.bytes);
        if let Some((_, state)) = first {
            let is_sent = is_writable && self.can_send(state);
            self.scopes.push(is_sent.then_some(self.scopes_sent));
            self.scopes_sent += u32::from(is_sent);
        }
        let number = self.scopes[scope].filter(|_| is_writable);
        self.included.push(number.is_some());
        let Some(number) = number else { return };
        let flags =
            flags(&[record.timestamp.is_some(), record.side == Side::Right, first.is_some()]);
        let times = [record.timestamp.unwrap_or_default().0, now.watermark.0, now.clock.0];
        if self.is_text {
            [flags.into(), number.into()]
                .into_iter()
                .chain(times)
                .for_each(|each| self.write_decimal(each));
        } else {
            let mut head = [flags; 29];
            head[1..5].copy_from_slice(&number.to_le_bytes());
            head[5..].copy_from_slice(times.map(i64::to_le_bytes).as_flattened());
            self.bytes.extend_from_slice(&head);
        }
        self.write(record.bytes);
        if let Some((key, state)) = first {
            self.write_scope(key, state);
        }
    }

    #[inline]
    fn can_send(&self, state: &KeyState) -> bool {
        state.bytes() <= MAX_STATE_BYTES
            && state.len() <= MAX_STATE_ENTRIES
            && (state.is_empty() || state.version == self.state_version)
            && (!self.is_text
                || state.entries().all(|(name, value)| is_line(name) && is_line(value)))
    }

    #[inline(always)]
    fn write_scope(&mut self, key: &[u8], state: &KeyState) {
        self.write(key);
        self.write_number::<4>(state.len() as i64);
        state.entries().for_each(|(name, value)| {
            self.write(name);
            self.write(value);
        });
    }

    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        if self.is_text {
            self.bytes.extend_from_slice(bytes);
            self.bytes.push(b'\n');
        } else {
            self.bytes.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
            append(&mut self.bytes, bytes);
        }
    }

    #[inline(always)]
    fn write_number<const BYTES: usize>(&mut self, number: i64) {
        if self.is_text {
            self.write_decimal(number);
        } else {
            self.bytes.extend_from_slice(&number.to_le_bytes()[..BYTES]);
        }
    }

    fn write_decimal(&mut self, number: i64) {
        plimsoll_json::write_integer(&mut self.bytes, number);
        self.bytes.push(b'\n');
    }
}
