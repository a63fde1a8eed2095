//! Stands in for the host during a batch: writes effects to the log, and reads state back from it.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use crate::batch::broadcast::CachedBroadcast;
use crate::batch::request::{Request, place};
use crate::host::{BroadcastHost, Destination, Encode, Host, MetricKind};
use crate::json::{append_short, word_at};
use crate::{Domain, Origin, Result, Timestamp};

/// An event that writes past this is given up, so that the host's own limits judge it.
const MAX_LOG_BYTES: usize = 8 << 20;

/// Lookups walk a scope's writes, so a scope with more than this is left to the host.
const MAX_SCOPE_ENTRIES: usize = 64;

#[derive(Clone, Copy)]
pub enum Entry {
    Done,
    Open,
    Emit,
    EmitKeyed,
    EmitTo,
    Put,
    Delete,
    Clear,
    RegisterTimer,
    DeleteTimer,
    Message,
    Number,
    Watermark,
    ReadClock,
    Metric,
    Collect,
    Result,
}

/// One name of a scope's state. Both places are in the log once it has been written to.
struct Stored {
    name: Range<usize>,
    /// The name's first eight bytes, which settle most comparisons.
    prefix: u64,
    value: Option<Range<usize>>,
    in_log: bool,
    next: Option<usize>,
}

struct Scope {
    /// The head of a list in `Log::stored`.
    first: Option<usize>,
    entries: usize,
}

pub struct Log {
    /// The request's text.
    request: Rc<Vec<u8>>,
    bytes: Vec<u8>,
    state_version: u32,
    broadcast: CachedBroadcast,
    scopes: Vec<Scope>,
    stored: Vec<Stored>,
    /// How many entries the request has for those scopes.
    given: usize,
    scope: usize,
    timestamp: Option<Timestamp>,
    watermark: Option<Timestamp>,
    clock: Timestamp,
    reported: Option<Timestamp>,
    read_clock: Cell<bool>,
    needs_host: Cell<bool>,
}

impl Log {
    pub fn new(
        request: Rc<Vec<u8>>,
        rows: usize,
        state_version: u32,
        broadcast: &'static dyn BroadcastHost,
    ) -> Self {
        Self {
            bytes: Vec::with_capacity(128 * rows),
            request,
            state_version,
            broadcast: CachedBroadcast::new(broadcast),
            scopes: Vec::with_capacity(rows),
            stored: Vec::with_capacity(2 * rows),
            given: 0,
            scope: 0,
            timestamp: None,
            watermark: None,
            clock: Timestamp::MAX,
            reported: None,
            read_clock: Cell::new(false),
            needs_host: Cell::new(false),
        }
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    pub fn truncate(&mut self, length: usize) {
        self.bytes.truncate(length);
    }

    /// Makes it the scope whose state is used, and returns it. Scopes come first in their order.
    #[inline(always)]
    pub fn enter(&mut self, request: &Request, row: usize) -> usize {
        self.scope = request.scopes.get(row) as usize;
        if self.scope == self.scopes.len() {
            let entries = request.state(self.scope, self.given);
            let mut scope = Scope { first: None, entries: entries.len() };
            for &[name, value] in entries {
                let (name, value, next) =
                    (place(name), Some(place(value)), scope.first.replace(self.stored.len()));
                let prefix = word_at(&self.request[name.clone()], 0);
                self.stored.push(Stored { prefix, name, value, in_log: false, next });
            }
            self.given += entries.len();
            self.scopes.push(scope);
        }
        self.scope
    }

    #[inline(always)]
    pub fn begin(&mut self, request: &Request, row: usize, timestamp: Option<Timestamp>) {
        (self.timestamp, self.watermark) = (timestamp, request.watermarks.optional_time(row));
        self.clock = request.clocks.time(row);
    }

    #[inline(always)]
    pub fn set_clock(&mut self, clock: Timestamp) {
        self.clock = clock;
    }

    pub fn result(&mut self, result: &[u8]) {
        self.start(Entry::Result);
        self.append(result);
    }

    /// Ends the event. Returns whether it is done, and not left open.
    #[inline(always)]
    pub fn finish(&mut self, succeeded: bool) -> bool {
        if self.read_clock.take() {
            self.start(Entry::ReadClock);
        }
        let done = !self.needs_host.take() && succeeded;
        self.start(if done { Entry::Done } else { Entry::Open });
        done
    }

    #[inline(always)]
    pub fn needs_host(&self) -> bool {
        self.needs_host.get()
    }

    /// One that is no higher than the last would change nothing.
    #[inline(always)]
    pub fn report_watermark(&mut self, watermark: Option<Timestamp>) {
        if let Some(higher) = watermark.filter(|_| watermark > self.reported) {
            self.reported = watermark;
            self.number(Entry::Watermark, higher.as_millis());
        }
    }

    pub fn number(&mut self, entry: Entry, number: i64) {
        self.start(entry);
        self.bytes.extend_from_slice(&number.to_le_bytes());
    }

    #[inline(always)]
    fn start(&mut self, entry: Entry) {
        assert!(self.bytes.len() < MAX_LOG_BYTES, "too much for a batch");
        self.bytes.push(entry as u8);
    }

    #[inline(always)]
    fn append(&mut self, bytes: &[u8]) -> Range<usize> {
        self.bytes.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
        match bytes.len() {
            0 => {}
            length @ ..=8 => append_short(&mut self.bytes, word_at(bytes, 0), length),
            _ => self.bytes.extend_from_slice(bytes),
        }
        self.bytes.len() - bytes.len()..self.bytes.len()
    }

    /// Appends what `encode` writes. If it fails, the entry that began at `entry_start` is undone.
    #[inline(always)]
    fn append_encoded(&mut self, entry_start: usize, encode: Encode) -> Result<Range<usize>> {
        let start = self.append(&[]).start;
        encode(&mut self.bytes).inspect_err(|_| self.bytes.truncate(entry_start))?;
        let length = (self.bytes.len() - start) as u32;
        self.bytes[start - 4..start].copy_from_slice(&length.to_le_bytes());
        Ok(start..self.bytes.len())
    }

    #[inline(always)]
    fn timer(&mut self, entry: Entry, domain: Domain, time: Timestamp) {
        self.start(entry);
        self.bytes.push(domain as u8);
        self.bytes.extend_from_slice(&time.as_millis().to_le_bytes());
    }

    fn source_of(&self, stored: &Stored) -> &[u8] {
        if stored.in_log { &self.bytes } else { &self.request }
    }

    #[inline(always)]
    fn find(&self, name: &[u8], prefix: u64) -> Option<usize> {
        let mut index = self.scopes[self.scope].first?;
        loop {
            let stored = &self.stored[index];
            if (stored.prefix, stored.name.len()) == (prefix, name.len())
                && (name.len() <= 8 || self.source_of(stored)[stored.name.clone()] == *name)
            {
                return Some(index);
            }
            index = stored.next?;
        }
    }

    #[inline(always)]
    fn remember(&mut self, text: &[u8], name: Range<usize>, value: Option<Range<usize>>) {
        let prefix = word_at(text, 0);
        let existing = self.find(text, prefix);
        let scope = &mut self.scopes[self.scope];
        if let Some(index) = existing {
            self.stored[index] =
                Stored { name, prefix, value, in_log: true, next: self.stored[index].next };
            return;
        }
        scope.entries += 1;
        assert!(scope.entries <= MAX_SCOPE_ENTRIES, "too much state for a batch");
        let next = scope.first.replace(self.stored.len());
        self.stored.push(Stored { name, prefix, value, in_log: true, next });
    }
}

impl Host for Log {
    #[inline(always)]
    fn timestamp(&self) -> Option<Timestamp> {
        self.timestamp
    }

    #[inline(always)]
    fn watermark(&self) -> Option<Timestamp> {
        self.watermark
    }

    fn now(&self) -> Timestamp {
        self.read_clock.set(true);
        self.clock
    }

    /// The function runs on with a stand-in, and what it does is then ignored.
    fn origin(&self) -> Option<Origin> {
        self.needs_host.set(true);
        Some(Origin {
            source: String::new(),
            partition: String::new(),
            offset: 1,
            headers: Vec::new(),
        })
    }

    #[inline(always)]
    fn get(&self, name: &[u8]) -> Option<Cow<'_, [u8]>> {
        let stored = &self.stored[self.find(name, word_at(name, 0))?];
        Some(Cow::Borrowed(&self.source_of(stored)[stored.value.clone()?]))
    }

    #[inline(always)]
    fn put(&mut self, name: &[u8], value: Encode) -> Result {
        let entry_start = self.bytes.len();
        self.start(Entry::Put);
        let place = self.append(name);
        let value = self.append_encoded(entry_start, value)?;
        self.remember(name, place, Some(value));
        Ok(())
    }

    fn delete(&mut self, name: &[u8]) {
        self.start(Entry::Delete);
        let place = self.append(name);
        self.remember(name, place, None);
    }

    fn clear(&mut self) {
        self.start(Entry::Clear);
        self.scopes[self.scope] = Scope { first: None, entries: 0 };
    }

    fn scan(&self, prefix: &[u8]) -> Vec<(Vec<u8>, Vec<u8>)> {
        let first = self.scopes[self.scope].first;
        let all = std::iter::successors(first, |&index| self.stored[index].next)
            .map(|index| &self.stored[index]);
        let found = all.filter_map(|stored| {
            let (name, value) =
                (&self.source_of(stored)[stored.name.clone()], stored.value.clone()?);
            name.starts_with(prefix)
                .then(|| (name.to_vec(), self.source_of(stored)[value].to_vec()))
        });
        let mut found: Vec<_> = found.collect();
        found.sort();
        found
    }

    fn state_version(&self) -> u32 {
        self.state_version
    }

    #[inline(always)]
    fn register_timer(&mut self, domain: Domain, time: Timestamp) {
        self.timer(Entry::RegisterTimer, domain, time);
    }

    #[inline(always)]
    fn delete_timer(&mut self, domain: Domain, time: Timestamp) {
        self.timer(Entry::DeleteTimer, domain, time);
    }

    #[inline(always)]
    fn emit(&mut self, destination: Destination, record: Encode) -> Result {
        let entry_start = self.bytes.len();
        let (entry, label) = match destination {
            Destination::Main => (Entry::Emit, None),
            Destination::Keyed(key) => (Entry::EmitKeyed, Some(key)),
            Destination::Tagged(tag) => (Entry::EmitTo, Some(tag)),
            Destination::Collected(_) => (Entry::Collect, None),
        };
        self.start(entry);
        if let Destination::Collected(time) = destination {
            self.bytes.push(time.is_some().into());
            self.bytes.extend_from_slice(&time.map_or(0, Timestamp::as_millis).to_le_bytes());
        }
        if let Some(label) = label {
            self.append(label.as_bytes());
        }
        self.append_encoded(entry_start, record).map(drop)
    }

    fn emit_watermark(&mut self, watermark: Timestamp) {
        self.number(Entry::Watermark, watermark.as_millis());
    }

    fn log(&mut self, message: &str) {
        self.start(Entry::Message);
        self.append(message.as_bytes());
    }

    fn metric(&mut self, kind: MetricKind, name: &str, value: f64) {
        self.start(Entry::Metric);
        self.bytes.push(kind as u8);
        self.append(name.as_bytes());
        self.bytes.extend_from_slice(&value.to_le_bytes());
    }

    fn broadcast(&self) -> &dyn BroadcastHost {
        &self.broadcast
    }
}
