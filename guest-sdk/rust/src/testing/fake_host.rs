//! One event's host in a test. What the event does is kept here until it has succeeded.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::Value;

use crate::host::{BroadcastHost, Destination, Encode, Host, MetricKind, encoded};
use crate::{Domain, Origin, Result, Timestamp};

/// A record that a function emitted in a test.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Emitted {
    /// The record as JSON, or null if it is not JSON.
    pub value: Value,
    /// The record as it was emitted.
    pub bytes: Vec<u8>,
    /// Its timestamp, if it has one.
    pub timestamp: Option<Timestamp>,
    /// The side output, or `None` for the main one.
    pub tag: Option<String>,
    /// The key that a map gave it.
    pub key: Option<Value>,
}

/// One key's or partition's state, and its timers in each domain.
#[derive(Clone, Default)]
pub(super) struct Scope {
    state: Entries,
    pub timers: [BTreeSet<Timestamp>; 2],
}

type Entries = BTreeMap<Vec<u8>, Vec<u8>>;

fn scan(entries: &Entries, prefix: &[u8]) -> Vec<(Vec<u8>, Vec<u8>)> {
    entries.clone().into_iter().filter(|(name, _)| name.starts_with(prefix)).collect()
}

#[derive(Clone, Default)]
pub(super) struct FakeBroadcast(RefCell<Entries>);

impl BroadcastHost for FakeBroadcast {
    fn get(&self, name: &[u8]) -> Option<Rc<[u8]>> {
        self.0.borrow().get(name).map(|value| value[..].into())
    }

    fn set(&self, name: &[u8], value: Option<&[u8]>) {
        match value {
            Some(value) => self.0.borrow_mut().insert(name.into(), value.into()),
            None => self.0.borrow_mut().remove(name),
        };
    }

    fn scan(&self, prefix: &[u8]) -> Vec<(Vec<u8>, Vec<u8>)> {
        scan(&self.0.borrow(), prefix)
    }
}

pub(super) struct FakeHost {
    pub scope: Scope,
    pub timestamp: Option<Timestamp>,
    pub watermark: Option<Timestamp>,
    pub clock: Timestamp,
    pub state_version: u32,
    pub emitted: Vec<Emitted>,
    pub logs: Vec<String>,
    pub metrics: Vec<(String, f64)>,
    pub broadcast: FakeBroadcast,
}

impl Host for FakeHost {
    fn timestamp(&self) -> Option<Timestamp> {
        self.timestamp
    }

    fn watermark(&self) -> Option<Timestamp> {
        self.watermark
    }

    fn now(&self) -> Timestamp {
        self.clock
    }

    fn origin(&self) -> Option<Origin> {
        None
    }

    fn get(&self, name: &[u8]) -> Option<Cow<'_, [u8]>> {
        self.scope.state.get(name).map(Cow::from)
    }

    fn put(&mut self, name: &[u8], value: Encode) -> Result {
        self.scope.state.insert(name.into(), encoded(value)?);
        Ok(())
    }

    fn delete(&mut self, name: &[u8]) {
        self.scope.state.remove(name);
    }

    fn clear(&mut self) {
        self.scope.state.clear();
    }

    fn scan(&self, prefix: &[u8]) -> Vec<(Vec<u8>, Vec<u8>)> {
        scan(&self.scope.state, prefix)
    }

    fn state_version(&self) -> u32 {
        self.state_version
    }

    fn register_timer(&mut self, domain: Domain, time: Timestamp) {
        self.scope.timers[domain as usize].insert(time);
    }

    fn delete_timer(&mut self, domain: Domain, time: Timestamp) {
        self.scope.timers[domain as usize].remove(&time);
    }

    fn emit(&mut self, destination: Destination, record: Encode) -> Result {
        let bytes = encoded(record)?;
        let value = serde_json::from_slice(&bytes).unwrap_or_default();
        let mut emitted = Emitted { value, bytes, timestamp: self.timestamp, tag: None, key: None };
        match destination {
            Destination::Main => {}
            Destination::Keyed(key) => emitted.key = Some(key.parse()?),
            Destination::Tagged(tag) => emitted.tag = Some(tag.into()),
            Destination::Collected(timestamp) => emitted.timestamp = timestamp,
        }
        self.emitted.push(emitted);
        Ok(())
    }

    fn emit_watermark(&mut self, watermark: Timestamp) {
        self.watermark = self.watermark.max(Some(watermark));
    }

    fn log(&mut self, message: &str) {
        self.logs.push(message.into());
    }

    fn metric(&mut self, _: MetricKind, name: &str, value: f64) {
        self.metrics.push((name.into(), value));
    }

    fn broadcast(&self) -> &dyn BroadcastHost {
        &self.broadcast
    }
}
