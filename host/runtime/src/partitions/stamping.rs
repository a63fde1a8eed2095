//! Where a `timestamps` step gets each record's timestamp, and the watermarks that go with it.

use plimsoll_connectors::input::Chunk;
use plimsoll_core::process::KeyState;
use plimsoll_core::watermark::{Interval, Strategy};
use plimsoll_core::{Failure, Now, Reading, Record, TimeReader, Timestamp, Watermark};
use plimsoll_expr::{TimeExpression, scan};
use plimsoll_json::{FieldId, Scanner, Value};
use plimsoll_plan::{Stamp, Timestamps};
use plimsoll_sandbox::{Admitted, Extractor};

use crate::context::Context;
use crate::stream::{Digest, Outlets, advice, field_names};

pub(super) struct Stamper {
    source: Source,
    strategy: Strategy,
    each_record: bool,
}

enum Source {
    Field(String, FieldId, TimeReader),
    Expression(TimeExpression),
    Guest(Box<Extractor>),
    Previous,
    Clock,
}

/// A record's timestamp, and the guest's watermarks if a batch has worked them out too.
#[derive(Clone, Copy)]
pub(super) struct Stamped {
    pub timestamp: Timestamp,
    /// The second occurrence of a local time that occurs twice.
    pub later: Option<Timestamp>,
    pub admitted: Option<Admitted>,
}

impl Stamped {
    #[inline(always)]
    pub fn at(timestamp: Timestamp) -> Self {
        Self { timestamp, later: None, admitted: None }
    }
}

#[inline(always)]
fn read_field(
    name: &str,
    field: FieldId,
    reader: &TimeReader,
    record: &[u8],
    scanner: &Scanner,
) -> Result<Reading, Failure> {
    match scanner.natural(record, field).filter(|_| reader.counts_millis()) {
        Some(millis) => Ok(Timestamp(millis as i64).into()),
        None => read_any(name, reader, scanner.get(record, field), record),
    }
}

#[inline(never)]
fn read_any(
    name: &str,
    reader: &TimeReader,
    value: Option<Value>,
    record: &[u8],
) -> Result<Reading, Failure> {
    reader.reading(name, value).map_err(|cause| {
        let present = if value.is_none() { field_names(record) } else { Vec::new() };
        Failure::Bad(if present.is_empty() {
            cause
        } else {
            format!("{cause}; {}", advice(name, &present))
        })
    })
}

impl Stamper {
    pub fn new(context: &Context, step: usize, rules: &Timestamps, scanner: &mut Scanner) -> Self {
        let each_record = rules.interval == Interval::EachRecord;
        let source = match (&rules.stamp, context.guest(step)) {
            (_, Some(setup)) => Source::Guest(Box::new(Extractor::new(
                setup,
                each_record,
                rules.max_ahead.is_some(),
            ))),
            (Stamp::Field(name, reader), _) => {
                Source::Field(name.clone(), scanner.want(name), reader.clone())
            }
            (Stamp::Expression(column, expr), _) => Source::Expression(TimeExpression::new(
                column,
                expr,
                crate::stream::pace(context),
                scanner,
            )),
            (Stamp::Clock, _) => Source::Clock,
            (Stamp::Previous | Stamp::Guest(_), _) => Source::Previous,
        };
        Self { source, strategy: rules.strategy, each_record }
    }

    #[inline]
    pub fn guest(&mut self) -> Option<&mut Extractor> {
        match &mut self.source {
            Source::Guest(guest) => Some(guest),
            _ => None,
        }
    }

    /// Whether [`stamp`](Self::stamp) leaves the record in the scanner.
    #[inline]
    pub fn scans(&self) -> bool {
        matches!(self.source, Source::Field(..) | Source::Expression(_))
    }

    /// A guest's batch admits no timestamp beyond `bound`.
    #[inline(always)]
    pub fn stamp(
        &mut self,
        record: &Record,
        now: Now,
        scanner: &mut Scanner,
        state: &mut KeyState,
        bound: Timestamp,
    ) -> Result<Stamped, Failure> {
        let timestamp = match &mut self.source {
            Source::Field(name, field, reader) => {
                scan(scanner, record.bytes)?;
                let Reading { timestamp, later } =
                    read_field(name, *field, reader, record.bytes, scanner)?;
                return Ok(Stamped { timestamp, later, admitted: None });
            }
            Source::Expression(time) => {
                scan(scanner, record.bytes)?;
                time.read(record, scanner)?
            }
            Source::Guest(guest) => match guest.next_foreseen(state, bound) {
                Some((timestamp, admitted)) => {
                    return Ok(Stamped { timestamp, later: None, admitted });
                }
                None => guest.timestamp(record, now)?,
            },
            Source::Previous => record
                .timestamp
                .ok_or_else(|| Failure::Bad("the record has no timestamp to keep".into()))?,
            Source::Clock => now.clock,
        };
        Ok(Stamped::at(timestamp))
    }

    /// `path` is that of each record's label.
    pub fn digest(&mut self, chunk: &Chunk, path: &[u8], outlets: &mut Outlets) -> Option<Digest> {
        let is_field = matches!(self.source, Source::Field(..));
        if matches!(self.source, Source::Previous | Source::Clock)
            || !(is_field || chunk.envelopes.is_empty())
        {
            return None;
        }
        outlets.digest(chunk, path, |bytes, scanner| match &mut self.source {
            Source::Field(name, field, reader) => {
                let reading = read_field(name, *field, reader, bytes, scanner).ok()?;
                reading.later.is_none().then_some(Some(reading.timestamp))
            }
            Source::Expression(time) => {
                time.read(&Record { bytes, ..Record::default() }, scanner).ok().map(Some)
            }
            _ => Some(None),
        })
    }

    /// The one that follows each record, if any does.
    #[inline(always)]
    pub fn built_in_watermark(&self, highest: Timestamp, clock: Timestamp) -> Option<Watermark> {
        self.strategy.built_in_watermark(Some(highest), clock).filter(|_| self.each_record)
    }

    /// The watermarks that an admitted record causes. `highest` already counts its timestamp.
    #[inline(always)]
    pub fn admit(
        &mut self,
        record: &Record,
        stamped: Stamped,
        highest: Timestamp,
        now: Now,
        state: &mut KeyState,
    ) -> Result<Admitted, Failure> {
        let [punctuated, periodic] = match (stamped.admitted, &mut self.source) {
            (Some(admitted), _) => admitted,
            (None, Source::Guest(guest)) => {
                guest.admit(record, stamped.timestamp, highest, now, state)?
            }
            (None, _) => [None; 2],
        };
        Ok([punctuated, periodic.or(self.built_in_watermark(highest, now.clock))])
    }

    /// The periodic watermark, and whether it is settled until the next record.
    pub fn tick(
        &mut self,
        highest: Option<Timestamp>,
        now: Now,
        state: &mut KeyState,
    ) -> Result<(Option<Watermark>, bool), Failure> {
        match &mut self.source {
            Source::Guest(guest) if self.strategy.asks_guest_each_interval() => {
                guest.tick(highest, now, state)
            }
            _ => Ok((
                self.strategy.built_in_watermark(highest, now.clock),
                !self.strategy.may_follow_clock(),
            )),
        }
    }
}
