//! One step's expressions on one worker: which fields they read, and how many records they take at a time.

use std::collections::BTreeMap;

use plimsoll_batch::{
    Batch, Datum, Element, Failure, FieldReader, Frame, Moment, Rows, Type, Wanted, WantedFields,
};

use crate::evaluation::{Evaluation, Exhausted, StepContext};
use crate::meter::{BUDGET_OF_A_BATCH, Meter, Pace};
use crate::{Expr, Node, Op};

const MOST_RECORDS: usize = 4096;

pub struct Evaluator {
    reader: FieldReader,
    meter: Meter,
    /// Whether a record that is no JSON object is bad.
    needs_objects: bool,
    /// As many as have lately stayed within the budget.
    most_records: usize,
}

/// The outcome for the first few of some records.
pub struct Evaluated<T> {
    /// How many it is for. That is at least one.
    pub records: usize,
    /// `None` if the only record has passed a limit.
    pub result: Option<T>,
    /// By record.
    pub failures: BTreeMap<u32, Failure>,
    /// For each of the wanted fields, whether some record has it.
    pub is_present: Vec<bool>,
}

impl Evaluator {
    /// `fields` are those that its expressions have been [bound](Expr::bound) to.
    pub fn new(fields: WantedFields, needs_objects: bool, pace: Pace) -> Self {
        let most_records =
            MOST_RECORDS.min(BUDGET_OF_A_BATCH / 16 / fields.list().len().max(1)).max(1);
        Self {
            reader: FieldReader::new(fields),
            meter: Meter::new(Some(pace)),
            needs_objects,
            most_records,
        }
    }

    pub fn fields(&self) -> &WantedFields {
        self.reader.fields()
    }

    /// How many records [`run`](Self::run) will take at most.
    pub fn most_records(&self) -> usize {
        self.most_records
    }

    /// Calls `evaluate` for as many of the `records` from `first` on as can be done together. It is called again, with
    /// fewer, if they prove too much work. There must be at least one.
    pub fn run<T>(
        &mut self,
        (records, first): (&Rows, usize),
        step: StepContext,
        mut evaluate: impl FnMut(&mut Evaluation) -> Result<T, Exhausted>,
    ) -> Evaluated<T> {
        loop {
            let records = &records.slice(first..records.len().min(first + self.most_records));
            let frame =
                if self.needs_objects { self.reader.read(records) } else { Frame::default() };
            self.meter.begin(records.len());
            let malformed = frame.malformed.iter().map(|&(record, error)| {
                (record, (0, Failure::Bad(format!("the record is {error}"))))
            });
            let (meter, failures) = (&self.meter, malformed.collect());
            let mut evaluation =
                Evaluation { frame: &frame, records, step, meter, windows: None, failures };
            let result = evaluate(&mut evaluation).ok().filter(|_| !meter.is_exhausted());
            let tries_again = result.is_none() && records.len() > 1;
            step.functions.inspect(|functions| functions.settle(!tries_again));
            if tries_again {
                self.most_records = records.len() / 2;
                continue;
            }
            if records.len() == self.most_records
                && meter.used(records.len()) < BUDGET_OF_A_BATCH / 4
            {
                self.most_records = MOST_RECORDS.min(2 * records.len());
            }
            let failures =
                evaluation.failures.into_iter().map(|(record, (_, failure))| (record, failure));
            let mut failures: BTreeMap<_, _> = failures.collect();
            meter
                .failure()
                .into_iter()
                .for_each(|failure| _ = failures.entry(0).or_insert(failure));
            return Evaluated {
                records: records.len(),
                result,
                failures,
                is_present: frame.is_present,
            };
        }
    }
}

impl Expr {
    /// The operands must be of the types that `op` takes. A call on constants is worked out now,
    /// unless that fails: it may be in a branch that no record takes.
    pub fn call(op: Op, operands: Vec<Self>, ty: Type) -> Self {
        let is_constant = !matches!(op, Op::Guest(..))
            && operands.iter().all(|each| matches!(each.node, Node::Literal(_) | Node::Pattern(_)));
        let call = Self { ty, node: Node::Call(op, operands) };
        match is_constant.then(|| call.constant()).flatten() {
            Some(datum) => Self::literal(datum, call.ty),
            None => call,
        }
    }

    fn constant(&self) -> Option<Datum<'static>> {
        let elements = vec![Element::of_record(Moment::FIRST, 0, None, 0)];
        let batch = Batch { elements, ..Batch::default() };
        let mut evaluation = Evaluation {
            frame: &Frame::default(),
            records: &Rows::of_batch(&batch),
            step: StepContext::default(),
            meter: &Meter::new(None),
            windows: None,
            failures: BTreeMap::new(),
        };
        let values = evaluation.evaluate(self, &[0]).ok()?;
        (!evaluation.has_failed(0)).then(|| values.datum(0).into_owned())
    }

    /// A copy that can be evaluated on frames of `fields`, to which it adds its own.
    pub fn bound(&self, fields: &mut WantedFields) -> Self {
        self.bound_as(fields, false)
    }

    /// As [`bound`](Self::bound), for [`Evaluation::spelt`].
    pub fn bound_as_spelt(&self, fields: &mut WantedFields) -> Self {
        self.bound_as(fields, self.keeps_spelling())
    }

    fn bound_as(&self, fields: &mut WantedFields, is_spelt: bool) -> Self {
        let mut bound = self.clone();
        bound.change_leaves(&mut |leaf| {
            if let Node::Field(field) = &mut leaf.node {
                let (within, name) = (field.within.clone(), field.name.clone());
                let ty = (!is_spelt).then(|| leaf.ty.clone());
                field.slot = fields.add(Wanted { within, name, is_exact: field.is_exact, ty });
            }
        });
        bound
    }

    /// Whether it is a field that is passed on as it is spelt, escapes and trailing zeros included.
    pub fn keeps_spelling(&self) -> bool {
        self.as_field().is_some() && matches!(self.ty, Type::Text | Type::Any)
    }
}
