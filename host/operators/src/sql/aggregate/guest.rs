//! Users' aggregate functions. Their calls can fail, so all are made before any accumulator changes.

use plimsoll_batch::{Datum, Failure, Outcome, Type};
use plimsoll_expr::{in_function, read_returned};
use plimsoll_state::{PageVisitor, Stored};
use plimsoll_time::{Now, TimeFormat};
use serde::{Deserialize, Serialize};

use crate::sql::aggregate::call::GuestFunction;
use crate::sql::aggregate::counts::Counts;
use crate::sql::packed::{Cells, Packed};
use crate::window::Versioned;

/// Arguments are a JSON array, and a value is JSON. An accumulator is `None` before its first row.
pub trait AggregateGuest {
    /// Sets the time that the next calls see.
    fn set_now(&mut self, now: Now);

    /// Adds a row, or takes it back.
    fn apply(
        &mut self,
        accumulator: Option<Versioned>,
        arguments: &[u8],
        is_retraction: bool,
    ) -> Result<Versioned, Failure>;

    fn merge(&mut self, earlier: Versioned, later: Versioned) -> Result<Versioned, Failure>;

    fn value(&mut self, accumulator: Option<Versioned>) -> Result<Vec<u8>, Failure>;
}

/// The functions that a step calls, by their indices among the job's functions. It is empty if the step calls none.
pub type Guests = Vec<Option<Box<dyn AggregateGuest>>>;

/// A checkpoint has one set of state versions for a step. This tells apart those of the step's
/// guests, which have places from 0. It is its own inverse.
pub fn filed_version(place: usize, version: u32) -> u32 {
    version ^ (place as u32).reverse_bits()
}

/// What is kept for one call. Its serialized form is part of the checkpoint format.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Folded {
    /// A merge of panes cannot fail, so it only joins these lists. The next call makes one accumulator of them.
    parts: Vec<Part>,
    /// The arguments that have been seen, for a call with `DISTINCT`.
    seen: Option<Counts>,
    /// The JSON that was last emitted, where that will be taken back. New code may give another.
    value: Option<Packed>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Part {
    Accumulator(Versioned),
    /// Distinct arguments that only a later pane had.
    Row(Packed),
}

/// What a row will change. `None` stands for no change.
#[derive(Default)]
pub struct Change {
    pub(super) accumulator: Option<Versioned>,
    pub(super) value: Option<Packed>,
}

impl Folded {
    pub fn new(is_distinct: bool) -> Self {
        Self { seen: is_distinct.then(Counts::default), ..Self::default() }
    }

    /// Whether the function is to be told of a row with these arguments.
    pub fn is_moved_by(&self, packed: &[u8], is_retraction: bool) -> bool {
        self.seen.as_ref().is_none_or(|seen| seen.count(packed) == i64::from(is_retraction))
    }

    pub fn last_value(&self) -> Option<&[u8]> {
        self.value.as_deref()
    }

    pub fn has_value(&self) -> bool {
        self.value.is_some()
    }

    pub fn see(&mut self, packed: &[u8], sign: i64) {
        self.seen.iter_mut().for_each(|seen| _ = seen.add(packed, sign));
    }

    pub fn commit(&mut self, Change { accumulator, value }: Change) {
        if let Some(accumulator) = accumulator {
            self.parts = vec![Part::Accumulator(accumulator)];
        }
        self.value = value.or(self.value.take());
    }

    pub fn merge(&mut self, later: &Self) {
        let (Some(seen), Some(more)) = (&mut self.seen, &later.seen) else {
            return self.parts.extend_from_slice(&later.parts);
        };
        let is_first = seen.is_empty();
        if is_first {
            self.parts.clone_from(&later.parts);
        }
        for (values, count) in more.iter() {
            if seen.add(values.0, count) && !is_first {
                self.parts.push(Part::Row(values.0.into()));
            }
        }
    }

    pub fn size(&self) -> usize {
        let parts = self.parts.iter().map(|part| match part {
            Part::Accumulator(accumulator) => size_of::<Part>() + accumulator.size(),
            Part::Row(row) => size_of::<Part>() + row.size(),
        });
        size_of::<Self>()
            + parts.sum::<usize>()
            + self.seen.as_ref().map_or(0, Counts::size)
            + self.value.as_ref().map_or(0, Packed::size)
    }

    pub fn versions(&self) -> impl Iterator<Item = u32> {
        self.parts.iter().filter_map(|part| match part {
            Part::Accumulator(accumulator) => Some(accumulator.version),
            Part::Row(_) => None,
        })
    }

    pub fn visit_pages(&mut self, visitor: &mut PageVisitor) {
        self.seen.iter_mut().for_each(|seen| seen.visit_pages(visitor));
    }
}

/// One call's function, with its instance.
pub(super) struct Caller<'a> {
    function: &'a GuestFunction,
    guest: &'a mut dyn AggregateGuest,
}

impl<'a> Caller<'a> {
    pub fn new(function: &'a GuestFunction, guests: &'a mut Guests) -> Result<Self, Failure> {
        match guests.get_mut(function.index) {
            Some(Some(guest)) => Ok(Self { function, guest: &mut **guest }),
            _ => Err(Failure::Fatal(format!("`{}` cannot be called here", function.name))),
        }
    }

    pub fn apply(
        &mut self,
        accumulator: Option<Versioned>,
        packed: &[u8],
        is_retraction: bool,
    ) -> Result<Versioned, Failure> {
        let mut json = vec![b'['];
        for (index, (value, ty)) in Cells(packed).datums().zip(&self.function.types).enumerate() {
            json.extend((index > 0).then_some(b','));
            Datum::write(&value, ty, TimeFormat::Rfc3339, &mut json)?;
        }
        json.push(b']');
        let applied = self.guest.apply(accumulator, &json, is_retraction);
        applied.map_err(|failure| in_function(&self.function.name, failure))
    }

    /// One accumulator for all of its rows.
    pub fn total(&mut self, folded: &Folded) -> Result<Option<Versioned>, Failure> {
        folded.parts.iter().try_fold(None, |total, part| match (total, part) {
            (total, Part::Row(row)) => self.apply(total, row, false).map(Some),
            (None, Part::Accumulator(first)) => Ok(Some(first.clone())),
            (Some(earlier), Part::Accumulator(later)) => {
                let merged = self.guest.merge(earlier, later.clone());
                merged.map(Some).map_err(|failure| in_function(&self.function.name, failure))
            }
        })
    }

    /// The value as JSON, and as a `ty`.
    pub fn value(
        &mut self,
        accumulator: Option<Versioned>,
        ty: &Type,
    ) -> Result<(Packed, Datum<'static>), Failure> {
        let name = &self.function.name;
        let json = self.guest.value(accumulator).map_err(|failure| in_function(name, failure))?;
        Ok((json[..].into(), read_returned(&json, ty, name)?))
    }

    pub fn result(&mut self, folded: &Folded, ty: &Type) -> Outcome<'static> {
        if let Some(json) = &folded.value {
            return read_returned(json, ty, &self.function.name);
        }
        let total = self.total(folded)?;
        Ok(self.value(total, ty)?.1)
    }
}
