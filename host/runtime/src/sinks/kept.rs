//! The end of a step's `errors` or `late` output, on its way to being [set aside](crate::set_aside).

use plimsoll_batch::{Port, Record};
use plimsoll_json::write_embedded;
use plimsoll_operators::Log;

use crate::context::Context;
use crate::set_aside::output_name;

const FULL_BUFFER_BYTES: usize = 128 << 10;

pub(super) struct Kept {
    step: usize,
    port: Port,
    buffer: Vec<u8>,
}

impl Kept {
    pub fn new(step: usize, port: Port) -> Self {
        Self { step, port, buffer: Vec::new() }
    }

    pub fn record(&mut self, context: &Context, record: &Record) {
        let secrets = &context.shared.secrets;
        if self.port == Port::ERRORS && !secrets.is_empty() {
            // The partition's name may hold a variable's value. The cause has been seen to.
            let error = String::from_utf8_lossy(record.bytes);
            let (place, rest) = error.split_at(error.find(",\"position\":").unwrap_or(0));
            let (step, partition) = place.split_at(place.find(",\"partition\":").unwrap_or(0));
            self.buffer.extend([step, &secrets.hide_beside(partition, &[]), rest].concat().bytes());
        } else {
            write_embedded(&mut self.buffer, record.bytes);
        }
        self.buffer.push(b'\n');
        if self.buffer.len() >= FULL_BUFFER_BYTES {
            self.flush(context);
        }
    }

    /// A job does not fail for want of room for these.
    pub fn flush(&mut self, context: &Context) {
        if self.buffer.is_empty() {
            return;
        }
        let (set_aside, log) = (&context.shared.set_aside, context.log(self.step));
        let name = output_name(context.plan(), self.step, self.port);
        if let Some(whereabouts) = set_aside.whereabouts(&name) {
            let kind = if self.port == Port::LATE { "late" } else { "bad" };
            log.warn(&format!("it has {kind} records; {whereabouts}"));
        }
        if let Err(failure) = set_aside.keep(&name, &std::mem::take(&mut self.buffer)) {
            log.warn(&failure.to_string());
        }
    }
}
