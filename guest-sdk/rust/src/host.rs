//! What a function can ask of its surroundings: the host's imports, a batch, or a test.

use std::borrow::Cow;
use std::rc::Rc;

use crate::{Domain, Result, Timestamp};

/// Where a record, or the record that caused it, was read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// The source's name in the job file.
    pub source: String,
    /// For a file, its path.
    pub partition: String,
    /// For a file, the line, counted from 1.
    pub offset: u64,
    /// Files have none.
    pub headers: Vec<(String, Vec<u8>)>,
}

#[derive(Clone, Copy)]
pub enum Destination<'a> {
    Main,
    Keyed(&'a str),
    Tagged(&'a str),
    /// A source's, with its timestamp.
    Collected(Option<Timestamp>),
}

/// Writes a record's or a value's bytes to the end of a buffer.
pub type Encode<'a> = &'a dyn Fn(&mut Vec<u8>) -> Result;

pub fn encoded(encode: Encode) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(128);
    encode(&mut bytes)?;
    Ok(bytes)
}

/// In the order that a batch's log numbers them.
#[derive(Clone, Copy)]
pub enum MetricKind {
    Counter,
    Gauge,
    Histogram,
}

/// The state that all keys share. A batch reads it from the host too, as it does not change meanwhile.
pub trait BroadcastHost {
    fn get(&self, name: &[u8]) -> Option<Rc<[u8]>>;
    /// `None` deletes it.
    fn set(&self, name: &[u8], value: Option<&[u8]>);
    /// As [`Host::scan`].
    fn scan(&self, prefix: &[u8]) -> Vec<(Vec<u8>, Vec<u8>)>;
}

pub trait Host {
    fn timestamp(&self) -> Option<Timestamp>;
    fn watermark(&self) -> Option<Timestamp>;
    fn now(&self) -> Timestamp;
    fn origin(&self) -> Option<Origin>;
    fn get(&self, name: &[u8]) -> Option<Cow<'_, [u8]>>;
    fn put(&mut self, name: &[u8], value: Encode) -> Result;
    fn delete(&mut self, name: &[u8]);
    fn clear(&mut self);
    /// Every entry whose name starts with `prefix`, which ends in a zero byte, in order.
    fn scan(&self, prefix: &[u8]) -> Vec<(Vec<u8>, Vec<u8>)>;
    fn state_version(&self) -> u32;
    fn register_timer(&mut self, domain: Domain, time: Timestamp);
    fn delete_timer(&mut self, domain: Domain, time: Timestamp);
    fn emit(&mut self, destination: Destination, record: Encode) -> Result;
    fn emit_watermark(&mut self, watermark: Timestamp);
    fn log(&mut self, message: &str);
    fn metric(&mut self, kind: MetricKind, name: &str, value: f64);
    fn broadcast(&self) -> &dyn BroadcastHost;
}
