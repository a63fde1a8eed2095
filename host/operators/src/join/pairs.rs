//! What a join makes of partners, and of records that have found none.

use std::sync::Arc;

use plimsoll_batch::{Output, Port, PortUse, Rows, Schema, Side, StoredRow, WantedFields};
use plimsoll_expr::{Evaluator, Expr, Pace, StepContext};
use plimsoll_time::Timestamp;

use crate::collector::Collector;
use crate::join::waiting::Waiting;

/// The left record and the right, either of which an outer join may lack.
type Pair<'a> = [Option<&'a StoredRow>; 2];

pub struct Pairs {
    /// For each side, whether a record with no partner is paired with null, as in an outer join.
    pads: [bool; 2],
    condition: Option<Box<Condition>>,
    schemas: PairSchemas,
}

/// What else must be true of a pair, besides its key and its time.
struct Condition {
    conjuncts: Vec<Expr>,
    evaluator: Evaluator,
    candidates: Output,
}

/// The schema of a pair, by those of its two records.
#[derive(Default)]
struct PairSchemas(Vec<([SideSchema; 2], Arc<Schema>)>);

/// `None` if the record is missing, and `Some(None)` if it is bytes.
type SideSchema = Option<Option<Arc<Schema>>>;

impl PairSchemas {
    #[inline]
    fn emit(&mut self, pair: Pair, timestamp: Option<Timestamp>, output: &mut Output) {
        let address = |schema: Option<&Arc<Schema>>| schema.map(Arc::as_ptr);
        let wanted = pair.map(|row| row.map(|row| address(row.schema())));
        let known = self.0.iter().position(|(sides, _)| {
            sides.each_ref().map(|side| side.as_ref().map(|side| address(side.as_ref()))) == wanted
        });
        let index = known.unwrap_or_else(|| self.add(pair));
        output.emit_row(Port::MAIN, timestamp, &self.0[index].1, |writer| {
            pair.into_iter().for_each(|row| StoredRow::write_member(row, writer));
        });
    }

    #[cold]
    fn add(&mut self, pair: Pair) -> usize {
        let members = pair.into_iter().zip(Pairs::SIDES);
        let schema = members.fold(Schema::builder(), |schema, (row, name)| {
            StoredRow::add_member(row, name, schema)
        });
        self.0.push((pair.map(|row| row.map(|row| row.schema().cloned())), schema.finish().into()));
        self.0.len() - 1
    }
}

impl Condition {
    /// For each candidate, whether it passes. One on which the condition fails does: the next step tries it
    /// again, and has a bad record.
    fn admitted(&mut self, count: usize) -> Vec<bool> {
        let mut admitted = vec![false; count];
        for (_, batch) in self.candidates.take() {
            let (rows, mut first) = (Rows::of_batch(&batch), 0);
            while first < rows.len() {
                let evaluated =
                    self.evaluator.run((&rows, first), StepContext::default(), |evaluation| {
                        evaluation.filter(&self.conjuncts, evaluation.rows())
                    });
                for row in evaluated.result.iter().flatten().chain(evaluated.failures.keys()) {
                    admitted[rows.get(first + *row as usize).element.position() as usize] = true;
                }
                first += evaluated.records;
            }
        }
        admitted
    }
}

impl Pairs {
    pub const SIDES: [&str; 2] = ["left", "right"];

    /// `condition` must be portable, and the next step must filter by it too.
    pub fn new(condition: &[Expr], pads: [bool; 2], pace: Pace) -> Self {
        let condition = (!condition.is_empty()).then(|| {
            let mut fields = WantedFields::default();
            let conjuncts = condition.iter().map(|conjunct| conjunct.bound(&mut fields)).collect();
            let candidates = Output::new([PortUse::Read], usize::MAX);
            Box::new(Condition {
                conjuncts,
                evaluator: Evaluator::new(fields, true, pace),
                candidates,
            })
        });
        Self { pads, condition, schemas: PairSchemas::default() }
    }

    /// Emits those that are a match, each with its timestamp.
    #[inline]
    pub(super) fn emit<'a>(
        &mut self,
        candidates: impl Iterator<Item = ([&'a Waiting; 2], Timestamp)> + Clone,
        out: &mut Collector,
    ) {
        let rows = |pair: [&'a Waiting; 2]| pair.map(|record| Some(&record.row));
        let admitted = self.condition.as_mut().map(|condition| {
            let mut count = 0;
            for (pair, _) in candidates.clone() {
                condition.candidates.attribute_to(count);
                self.schemas.emit(rows(pair), None, &mut condition.candidates);
                count += 1;
            }
            condition.admitted(count as usize)
        });
        for (index, (pair, time)) in candidates.enumerate() {
            if admitted.as_ref().is_none_or(|admitted| admitted[index]) {
                pair.into_iter().for_each(Waiting::note_match);
                self.schemas.emit(rows(pair), Some(time), out.output());
            }
        }
    }

    #[inline]
    pub(super) fn emit_if_unmatched(
        &mut self,
        record: &Waiting,
        side: Side,
        expiry: Timestamp,
        out: &mut Collector,
    ) {
        if record.is_matched() {
            return;
        }
        if self.pads[side as usize] {
            let pair = [Side::Left, Side::Right].map(|each| (each == side).then_some(&record.row));
            return self.schemas.emit(pair, Some(expiry), out.output());
        }
        let port = if side == Side::Left { Port::UNMATCHED_LEFT } else { Port::UNMATCHED_RIGHT };
        let bytes =
            if out.output().is_used(port) { record.row.encode() } else { Default::default() };
        out.emit(port, Some(expiry), record.key.as_deref(), &bytes);
    }
}
