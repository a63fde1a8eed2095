//! The kind of function that decides when a window fires.

use std::fmt::Display;

use serde::Deserialize;
pub use serde_json::Value as Json;

use crate::context::read_key;
use crate::host::Host;
use crate::link::{Link, has_host};
use crate::{Domain, FromRecord, Guest, Result, Stateful, Timer, Timestamp};

/// What a trigger decides for its window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Does nothing.
    Continue,
    /// Sends the window's result, and keeps its contents.
    Fire,
    /// Drops the window's contents. The trigger's state and timers stay.
    Purge,
    /// Does both.
    FireAndPurge,
}

/// Decides when a window fires and when it is purged, as a window's `trigger`.
pub trait Trigger: Guest {
    /// What each record is read as.
    type Record: FromRecord;

    /// Called for each window that takes the record, whose result then includes it.
    fn on_record(
        &self,
        record: Self::Record,
        timestamp: Timestamp,
        window: &mut TriggerContext,
    ) -> Result<Action>;

    /// Called for each of the window's timers, and at the time when the window is dropped.
    fn on_timer(&self, _timer: Timer, _window: &mut TriggerContext) -> Result<Action> {
        Ok(Action::Continue)
    }

    /// The value of the state `name`, if two sessions that merge both have one.
    fn merge(&self, name: &str, _earlier: Json, _later: Json) -> Result<Json> {
        Err(format!(
            "it joins two sessions that both have the state `{name}`, and the trigger lacks `merge`"
        )
        .into())
    }
}

/// A trigger's view of one window of one key. It holds that window's [state](crate::ValueState).
pub struct TriggerContext<'a> {
    /// Its first instant. A global window runs over all time.
    pub start: Timestamp,
    /// The first instant after it.
    pub end: Timestamp,
    pub(crate) key: &'a [u8],
    pub(crate) host: Link<'a>,
}

has_host!(TriggerContext);

impl Stateful for TriggerContext<'_> {}

impl<'a> TriggerContext<'a> {
    /// The key, as any `Deserialize` type. A key of several fields is a tuple.
    pub fn key<K: Deserialize<'a>>(&self) -> Result<K> {
        read_key(self.key)
    }

    /// The window is complete when the watermark reaches this.
    pub fn last_instant(&self) -> Timestamp {
        Timestamp::from_millis(self.end.as_millis().saturating_sub(1))
    }

    /// `None` before the first watermark.
    pub fn watermark(&self) -> Option<Timestamp> {
        self.host.watermark()
    }

    /// The job's clock: the wall clock, or the arrival time in a replay.
    pub fn now(&self) -> Timestamp {
        self.host.now()
    }

    /// Asks for `on_timer` to be called for this window. There is one timer per time and domain.
    pub fn register_timer(&mut self, domain: Domain, time: Timestamp) {
        self.host.register_timer(domain, time);
    }

    /// Does nothing if there is no such timer.
    pub fn delete_timer(&mut self, domain: Domain, time: Timestamp) {
        self.host.delete_timer(domain, time);
    }

    /// Writes a line to the job's log.
    pub fn log(&mut self, message: impl Display) {
        self.host.log(&message.to_string());
    }
}
