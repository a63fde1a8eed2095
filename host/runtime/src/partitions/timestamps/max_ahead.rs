//! What the step does with `max_ahead`, which rejects a timestamp from the future.

use plimsoll_batch::{Record, Row};
use plimsoll_time::watermark::{AheadGuard, Verdict};
use plimsoll_time::{Duration, Timestamp};

use super::Pass;
use crate::fault::{self, Fault, Subject};
use crate::partitions::saved::Held;
use crate::partitions::stamping::Stamped;

impl Pass<'_> {
    /// A replay and a live job have a clock to judge by, and other input only the records around.
    pub(super) fn guard(
        &mut self,
        record: &Record,
        stamped: Stamped,
        max_ahead: Duration,
        clock: Timestamp,
        row: Option<Row>,
    ) -> Result<(), Box<Fault>> {
        let timestamp = stamped.timestamp;
        match &mut self.state.guard {
            None if timestamp - clock > max_ahead => self.reject(record, timestamp, "the clock"),
            Some(guard) if !guard.is_ordinary(timestamp) => {
                guard.offer(
                    timestamp,
                    Held {
                        bytes: record.bytes.into(),
                        key: record.key.map(Vec::from),
                        headers: record.headers.into(),
                        position: record.origin.map_or(0, |origin| origin.position),
                    },
                );
                return self.release_held(clock);
            }
            guard => {
                guard.iter_mut().for_each(|guard| guard.admit(timestamp));
                return self.admit(record, stamped, clock, row);
            }
        }
        Ok(())
    }

    pub(super) fn release_held(&mut self, clock: Timestamp) -> Result<(), Box<Fault>> {
        while let Some((verdict, timestamp, held)) =
            self.state.guard.as_mut().and_then(AheadGuard::poll)
        {
            let record = Record {
                bytes: &held.bytes,
                key: held.key.as_deref(),
                headers: &held.headers,
                origin: self.out.output.cause.moment.origin(held.position),
                ..Record::default()
            };
            // Each takes its own turn in the merge, as it would have if it had not been held.
            self.state.released = self.out.output.cause.moment.next_beat();
            self.out.output.cause.moment = self.state.released;
            self.out.output.attribute_to(held.position);
            match verdict {
                Verdict::Admit => self.admit(&record, Stamped::at(timestamp), clock, None)?,
                Verdict::Reject => self.reject(&record, timestamp, "the records around it"),
            }
        }
        Ok(())
    }

    fn reject(&mut self, record: &Record, timestamp: Timestamp, beyond: &str) {
        let max_ahead = self.rules.max_ahead.unwrap_or_default();
        let cause = format!(
            "its timestamp {timestamp} is more than `max_ahead` ({max_ahead}) beyond {beyond}"
        );
        fault::set_aside(&cause, Subject::Record(record), self.out);
    }
}
