//! What each kind of function is handed beside its record.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::host::{Destination, Host};
use crate::link::{Link, has_host};
use crate::record::Data;
use crate::{Domain, IntoRecord, Origin, Result, Timestamp};

/// An extractor's view of one partition. It holds that partition's [state](crate::ValueState).
pub struct Partition<'a> {
    pub(crate) host: Link<'a>,
    pub(crate) highest: Option<Timestamp>,
}

/// A map's view of its record.
pub struct MapContext<'a> {
    pub(crate) host: Link<'a>,
    pub(crate) key: Option<&'a [u8]>,
    pub(crate) data: Data<'a>,
}

/// A process function's view of its record or timer. It holds the key's [state](crate::ValueState).
pub struct Context<'a> {
    pub(crate) host: Link<'a>,
    pub(crate) key: &'a [u8],
    pub(crate) data: Data<'a>,
}

has_host!(Partition, MapContext, Context);

#[inline]
pub(crate) fn read_key<'a, K: Deserialize<'a>>(key: &'a [u8]) -> Result<K> {
    crate::json::from_slice(key)
        .map_err(|error| format!("key {}: {error}", String::from_utf8_lossy(key)).into())
}

impl Partition<'_> {
    /// In [`Periodic::watermark`](crate::Periodic::watermark), the highest timestamp so far. `None`
    /// before the first record, and in the other functions.
    pub fn highest(&self) -> Option<Timestamp> {
        self.highest
    }

    /// The job's clock: the wall clock, or the arrival time in a replay.
    pub fn now(&self) -> Timestamp {
        self.host.now()
    }

    /// Where the record was read. Asking makes the call several times slower.
    pub fn origin(&self) -> Option<Origin> {
        self.host.origin()
    }

    /// Writes a line to the job's log.
    pub fn log(&mut self, message: impl Display) {
        self.host.log(&message.to_string());
    }
}

impl<'a> MapContext<'a> {
    /// The record's own key, if an earlier map has given it one.
    pub fn key<K: Deserialize<'a>>(&self) -> Result<Option<K>> {
        Ok(self.key.map(crate::json::from_slice).transpose()?)
    }

    /// The record exactly as it came.
    pub fn bytes(&self) -> &'a [u8] {
        self.data.bytes()
    }

    /// The record's timestamp, if it has one.
    #[inline]
    pub fn timestamp(&self) -> Option<Timestamp> {
        self.host.timestamp()
    }

    /// Where the record was read. Asking makes the call several times slower.
    pub fn origin(&self) -> Option<Origin> {
        self.host.origin()
    }

    /// Emits a record, with the key of the one that came.
    #[inline]
    pub fn emit(&mut self, record: &(impl IntoRecord + ?Sized)) -> Result {
        self.host.emit_record(Destination::Main, record)
    }

    /// Emits a record with a key of its own, for a later step's `key = "@key"`.
    pub fn emit_keyed(
        &mut self,
        key: &(impl Serialize + ?Sized),
        record: &(impl IntoRecord + ?Sized),
    ) -> Result {
        self.host.emit_record(Destination::Keyed(&serde_json::to_string(key)?), record)
    }

    /// Writes a line to the job's log.
    pub fn log(&mut self, message: impl Display) {
        self.host.log(&message.to_string());
    }
}

impl<'a> Context<'a> {
    /// The key, as any `Deserialize` type. A key of several fields is a tuple.
    pub fn key<K: Deserialize<'a>>(&self) -> Result<K> {
        read_key(self.key)
    }

    /// The record exactly as it came; empty for a timer.
    pub fn bytes(&self) -> &'a [u8] {
        self.data.bytes()
    }

    /// The timestamp of the record, or the time of the event-time timer.
    #[inline]
    pub fn timestamp(&self) -> Option<Timestamp> {
        self.host.timestamp()
    }

    /// `None` before the first watermark.
    #[inline]
    pub fn watermark(&self) -> Option<Timestamp> {
        self.host.watermark()
    }

    /// The job's clock: the wall clock, or the arrival time in a replay.
    pub fn now(&self) -> Timestamp {
        self.host.now()
    }

    /// Where the record was read. Asking makes the call several times slower.
    pub fn origin(&self) -> Option<Origin> {
        self.host.origin()
    }

    /// Emits a record to the main output.
    #[inline]
    pub fn emit(&mut self, record: &(impl IntoRecord + ?Sized)) -> Result {
        self.host.emit_record(Destination::Main, record)
    }

    /// Emits a record to a side output, which the step's `outputs` must list.
    pub fn emit_to(&mut self, tag: &str, record: &(impl IntoRecord + ?Sized)) -> Result {
        self.host.emit_record(Destination::Tagged(tag), record)
    }

    /// Asks for `on_timer` to be called for this key. There is one timer per time and domain.
    #[inline]
    pub fn register_timer(&mut self, domain: Domain, time: Timestamp) {
        self.host.register_timer(domain, time);
    }

    /// Does nothing if there is no such timer.
    #[inline]
    pub fn delete_timer(&mut self, domain: Domain, time: Timestamp) {
        self.host.delete_timer(domain, time);
    }

    /// Writes a line to the job's log.
    pub fn log(&mut self, message: impl Display) {
        self.host.log(&message.to_string());
    }
}
