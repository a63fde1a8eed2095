//! `GROUP BY` with no window, whose results change with every row.

use plimsoll_batch::{Failure, Schema, Type};
use plimsoll_state::{PageVisitor, Stored};
use plimsoll_time::Now;
use serde::{Deserialize, Serialize};

use crate::collector::Collector;
use crate::holding::Holding;
use crate::key::key_cells;
use crate::sql::aggregate::{Accumulators, Aggregator, Call, Guests};
use crate::sql::logic::{Input, KeyState, Logic};
use crate::sql::packed::Cells;
use crate::sql::results::{Results, changes, push_all};

#[derive(Default, Serialize, Deserialize)]
pub struct GroupState(pub(crate) Accumulators);

impl Stored for GroupState {
    fn versions(&self, note: &mut impl FnMut(u32)) {
        self.0.versions(note);
    }

    #[inline]
    fn size(&self) -> usize {
        self.0.size()
    }

    fn visit_pages(&mut self, visitor: &mut PageVisitor) {
        self.0.visit_pages(visitor);
    }

    #[inline]
    fn prefetch(&self, hops: usize) {
        self.0.prefetch(hops);
    }
}

impl KeyState for GroupState {
    #[inline]
    fn is_empty(&self) -> bool {
        self.0.rows <= 0
    }

    fn show(&self, holdings: &mut Vec<Holding>) {
        self.0.show(holdings);
    }
}

pub struct Group {
    aggregator: Aggregator,
    key_parts: usize,
    /// Whether a result that has not changed is sent again, so that it does not expire in later steps.
    repeats: bool,
    results: Results,
    /// The calls' results before a row, and after it.
    packed: [Vec<u8>; 2],
}

impl Group {
    pub fn new(key_names: &[String], calls: &[Call], retracts: bool, expires: bool) -> Self {
        let keys = key_names.iter().map(|name| (&**name, &Type::Any));
        Self {
            aggregator: Aggregator::new(calls, retracts),
            key_parts: key_names.len(),
            repeats: expires && (retracts || !calls.is_empty()),
            results: Results::new(Schema::builder(), keys.chain(calls.iter().map(Call::column))),
            packed: Default::default(),
        }
    }

    pub fn calling(mut self, guests: Guests) -> Self {
        (self.aggregator.guests, self.aggregator.keeps_values) = (guests, true);
        self
    }
}

impl Logic for Group {
    type State = GroupState;

    fn process(
        &mut self,
        state: &mut GroupState,
        input: Input,
        now: Now,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        self.aggregator.set_now(now);
        let (aggregator, [before, after], GroupState(group)) =
            (&mut self.aggregator, &mut self.packed, state);
        let (existed, is_retraction) = (group.rows > 0, input.kind().is_retraction());
        if is_retraction && !existed {
            return Ok(());
        }
        if existed {
            aggregator.write(group, before)?;
        }
        aggregator.apply(group, &input.arguments(), is_retraction)?;
        if group.rows > 0 {
            aggregator.write(group, after)?;
        }
        let (old, new) = (
            existed.then_some((&**before, false)),
            (group.rows > 0).then_some((&**after, self.repeats)),
        );
        for (kind, (values, _)) in changes(old, new) {
            self.results.emit(out.output(), (kind, input.row.timestamp()), |writer| {
                key_cells(input.row.key(), self.key_parts, |cell| writer.push(&cell));
                push_all(writer, Cells(values));
            });
        }
        Ok(())
    }
}
