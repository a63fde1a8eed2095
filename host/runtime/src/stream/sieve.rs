//! Tries a step's filter while a chunk is digested. What it would leave out is then never sent to it.

use plimsoll_core::{Record, Timestamp};
use plimsoll_expr::{Expr, InputReader, Inputs};
use plimsoll_json::Scanner;
use plimsoll_plan::Kind;

use crate::context::Context;
use crate::stream::projection::Abridged;
use crate::stream::{FieldWatch, pace};

/// What passes is read twice. So once this many more have passed than not, it is given up.
const MOST_LOSS: i64 = 10_000;

pub(super) struct Sieve {
    reader: InputReader,
    /// The step never sees what is left out, which may be all that has some field.
    watch: Option<Box<FieldWatch>>,
    /// How many were not sent, as the step would leave them out.
    pub left_out: u64,
    loss: i64,
    scratch: [Vec<u8>; 2],
}

impl Sieve {
    /// `None` unless the step has a filter that needs nothing but the record.
    pub fn new(context: &Context, step: usize, scanner: &mut Scanner) -> Option<Self> {
        let Kind::Select(select) = &context.plan().steps[step].kind else { return None };
        let filter = &select.filter;
        if filter.is_empty() || select.windows.is_some() || !filter.iter().all(Expr::is_portable) {
            return None;
        }
        let inputs = Inputs { filter: filter.clone(), ..Inputs::default() };
        let reader = InputReader::new(&inputs, pace(context), scanner);
        let watch = Some(FieldWatch::of_expressions(context, step, select.expressions(), scanner));
        Some(Self { reader, watch, left_out: 0, loss: 0, scratch: Default::default() })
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
        self.watch.take_if(|watch| watch.look(bytes, scanner, false));
        self.scratch.iter_mut().for_each(Vec::clear);
        let ([key, values], record) =
            (&mut self.scratch, Record { bytes, timestamp, ..Record::default() });
        let is_left_out = timestamp.is_some()
            && matches!(self.reader.read(&record, scanner, key, values), Ok(None));
        self.loss = (self.loss + if is_left_out { -1 } else { 1 }).max(-MOST_LOSS);
        if is_left_out { Abridged::Away } else { Abridged::Not }
    }
}
