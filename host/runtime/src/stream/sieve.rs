//! Tries a step's filter while a chunk is digested. What it would leave out is then never sent to it.

use plimsoll_core::{Record, Timestamp};
use plimsoll_expr::{Expr, InputReader, Inputs};
use plimsoll_json::Scanner;
use plimsoll_plan::Kind;

use crate::stream::field_watch::FIRST_RECORDS;
use crate::stream::projection::Abridged;

/// What passes is read twice. So once this many more have passed than not, it is given up.
const MOST_LOSS: i64 = 10_000;

pub(super) struct Sieve {
    reader: InputReader,
    records: usize,
    /// How many were not sent, as the step would leave them out.
    pub left_out: u64,
    loss: i64,
    scratch: [Vec<u8>; 2],
}

impl Sieve {
    /// `None` unless the step has a filter that needs nothing but the record.
    pub fn new(step: &Kind, scanner: &mut Scanner) -> Option<Self> {
        let Kind::Select(select) = step else { return None };
        let filter = &select.filter;
        if filter.is_empty() || select.windows.is_some() || !filter.iter().all(Expr::is_portable) {
            return None;
        }
        let inputs = Inputs { filter: filter.clone(), ..Inputs::default() };
        let reader = InputReader::new(&inputs, scanner);
        Some(Self { reader, records: 0, left_out: 0, loss: 0, scratch: Default::default() })
    }

    pub fn pays(&self) -> bool {
        self.loss < MOST_LOSS
    }

    /// `scanner` must have scanned the record. `timestamp` is `None` if that is not known yet.
    pub fn sift(
        &mut self,
        bytes: &[u8],
        timestamp: Option<Timestamp>,
        scanner: &Scanner,
    ) -> Abridged {
        self.records += 1;
        self.scratch.iter_mut().for_each(Vec::clear);
        let ([key, values], record) =
            (&mut self.scratch, Record { bytes, timestamp, ..Record::default() });
        // The step must see its first records, to look for misspelt fields.
        let is_left_out = self.records > FIRST_RECORDS
            && timestamp.is_some()
            && matches!(self.reader.read(&record, scanner, key, values), Ok(None));
        self.loss = (self.loss + if is_left_out { -1 } else { 1 }).max(-MOST_LOSS);
        if is_left_out { Abridged::Away } else { Abridged::Not }
    }
}
