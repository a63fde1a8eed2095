use std::fmt::Display;
use std::time::Duration;

use crate::host::{Destination, Host};
use crate::link::{Link, has_host};
use crate::{FromRecord, Guest, IntoRecord, Result, Timestamp};

/// Makes records, in a source with `type = "component"`.
pub trait Source: Guest {
    /// Where a partition stands, which the host keeps. Each starts at the default.
    type Position: FromRecord + IntoRecord + Default;

    /// Collects the next few records, and moves `position` on. An error fails the job.
    fn poll(&self, position: &mut Self::Position, context: &mut SourceContext) -> Result;
}

/// A source's view of one poll. Unless told otherwise, the host polls again at once.
pub struct SourceContext<'a> {
    /// Which partition is being polled, counted from 0.
    pub partition: u32,
    /// How many the source has.
    pub partitions: u32,
    pub(crate) wait_millis: Option<u32>,
    pub(crate) host: Link<'a>,
}

impl<'a> SourceContext<'a> {
    pub(crate) fn new(partition: u32, partitions: u32, host: Link<'a>) -> Self {
        Self { partition, partitions, wait_millis: Some(0), host }
    }

    /// Sends a record, with a timestamp or with `None`.
    pub fn collect(
        &mut self,
        record: &(impl IntoRecord + ?Sized),
        timestamp: impl Into<Option<Timestamp>>,
    ) -> Result {
        self.host.emit_record(Destination::Collected(timestamp.into()), record)
    }

    /// One that is no higher than the partition's last is ignored.
    pub fn emit_watermark(&mut self, watermark: Timestamp) {
        self.host.emit_watermark(watermark);
    }

    /// Asks for the next poll to come no sooner than this.
    pub fn poll_after(&mut self, wait: Duration) {
        self.wait_millis = Some(wait.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u32::MAX));
    }

    /// Makes this the partition's last poll.
    pub fn end(&mut self) {
        self.wait_millis = None;
    }

    /// The job's clock.
    pub fn now(&self) -> Timestamp {
        self.host.now()
    }

    /// Writes a line to the job's log.
    pub fn log(&mut self, message: impl Display) {
        self.host.log(&message.to_string());
    }
}

has_host!(SourceContext);
