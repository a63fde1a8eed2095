//! Where an operator sends its results and its messages.

use plimsoll_batch::{Merged, Output, Pick, Port, Record};
use plimsoll_time::Timestamp;

use crate::metric::MetricKind;

/// A step's log.
pub trait Log: Send + Sync {
    /// Tells the user of something that does not stop the job. Each message is shown once.
    fn warn(&self, message: &str);

    /// Passes on what a guest logged.
    fn guest_line(&self, line: &[u8]);

    /// Passes on what a guest reported to one of its metrics.
    fn guest_metric(&self, kind: MetricKind, name: &[u8], value: f64);

    /// Says that records have the fields `present` but never `field`, unless some worker has seen it.
    fn warn_of_absence(&self, field: &str, present: &[String]);

    fn note_presence(&self, field: &str);
}

pub struct Collector<'a> {
    output: &'a mut Output,
    pub log: &'a dyn Log,
    /// The record that is being processed, until the output has its label. Most records emit nothing.
    cause: Option<(&'a Merged, Pick)>,
}

impl<'a> Collector<'a> {
    /// For an output that already has its cause.
    #[inline(always)]
    pub fn new(output: &'a mut Output, log: &'a dyn Log) -> Self {
        Self { output, log, cause: None }
    }

    #[inline(always)]
    pub fn for_record(
        output: &'a mut Output,
        log: &'a dyn Log,
        merged: &'a Merged,
        pick: Pick,
    ) -> Self {
        Self { output, log, cause: Some((merged, pick)) }
    }

    #[inline(always)]
    pub fn output(&mut self) -> &mut Output {
        if let Some((merged, pick)) = self.cause.take() {
            self.output.begin_with(merged, pick);
        }
        self.output
    }

    /// Emits a copy of the bytes.
    #[inline]
    pub fn emit(
        &mut self,
        port: Port,
        timestamp: Option<Timestamp>,
        key: Option<&[u8]>,
        bytes: &[u8],
    ) {
        self.output().emit(port, &Record { bytes, timestamp, key, ..Record::default() });
    }
}
