//! The window function that computes the built-in aggregates.

use std::sync::Arc;

use plimsoll_batch::{Cell, Datum, Failure, Port, Run, Schema, Type, Values};
use plimsoll_json::Number;
use plimsoll_state::{PageVisitor, Stored};
use plimsoll_time::{TimeFormat, Timing, Window};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::collector::Collector;
use crate::window::accumulator::Accumulator;
use crate::window::aggregate::{Aggregate, Function};
use crate::window::contents::Contents;
use crate::window::function::{Arrival, Firing, WindowFunction};
use crate::window::pane::NewestPanes;
use crate::window::result::ResultShape;

pub struct Aggregates {
    /// Each with the index of its argument's column, if it has an argument.
    functions: Vec<(Function, Option<usize>)>,
    shape: ResultShape,
    schema: Arc<Schema>,
    /// Where a window's panes are added up.
    total: Vec<Accumulator>,
}

/// The first two lie in the pane itself, which saves a wait for memory.
#[derive(Serialize, Deserialize)]
pub struct Accumulators(pub(super) SmallVec<[Accumulator; 2]>);

impl Contents for Accumulators {}

impl Stored for Accumulators {
    #[inline]
    fn size(&self) -> usize {
        let own = if self.0.spilled() { size_of_val(&self.0[..]) } else { 0 };
        own + self.0.iter().map(Accumulator::size).sum::<usize>()
    }

    fn visit_pages(&mut self, visitor: &mut PageVisitor) {
        for accumulator in &mut self.0 {
            if let Accumulator::Distinct(distinct) = accumulator {
                distinct.visit_pages(visitor);
            }
        }
    }
}

impl Aggregates {
    pub fn new(shape: ResultShape, aggregates: &[Aggregate]) -> Self {
        let mut columns = 0..;
        let functions = aggregates
            .iter()
            .map(|each| (each.function, each.field.as_ref().and_then(|_| columns.next())));
        let schema = aggregates.iter().fold(shape.schema(), |schema, each| {
            schema.column(&each.name, Type::Any, TimeFormat::Millis)
        });
        Self {
            functions: functions.collect(),
            shape,
            schema: schema.finish().into(),
            total: Vec::new(),
        }
    }

    /// The accumulators of all the panes together. `None` if there are none.
    #[inline]
    fn total<'a: 't, 't>(
        total: &'t mut Vec<Accumulator>,
        panes: impl Iterator<Item = &'a Accumulators>,
    ) -> Option<&'t [Accumulator]> {
        let mut panes = panes.peekable();
        let first = panes.next()?;
        if panes.peek().is_none() {
            return Some(&first.0);
        }
        first.0[..].clone_into(total);
        panes.for_each(|pane| merge(total, &pane.0));
        Some(total)
    }

    /// A result as JSON.
    pub(super) fn show<'a>(
        &mut self,
        key: &[u8],
        window: Window,
        panes: impl Iterator<Item = &'a Accumulators>,
    ) -> Option<Vec<u8>> {
        let (total, mut cells, mut json) =
            (Self::total(&mut self.total, panes)?, Vec::new(), Vec::new());
        self.shape.cells(key, window, |cell| cells.push(cell));
        cells.extend(results(&self.functions, total, Timing::Early));
        self.schema.write(cells, &mut json);
        Some(json)
    }
}

#[inline]
fn merge(total: &mut [Accumulator], part: &[Accumulator]) {
    total.iter_mut().zip(part).for_each(|(total, part)| total.merge(part));
}

#[inline]
fn results<'a>(
    functions: &'a [(Function, Option<usize>)],
    total: &'a [Accumulator],
    timing: Timing,
) -> impl Iterator<Item = Cell<'a>> {
    functions.iter().zip(total).map(move |(&(function, _), accumulator)| match (function, timing) {
        (Function::Timing, Timing::Early) => Cell::Typed(Datum::Text("early".into())),
        (Function::Timing, Timing::OnTime) => Cell::Typed(Datum::Text("on_time".into())),
        (Function::Timing, Timing::Late) => Cell::Typed(Datum::Text("late".into())),
        _ => accumulator.result(function),
    })
}

impl WindowFunction for Aggregates {
    type Contents = Accumulators;
    type Prepared = ();

    const ADDS_RUNS: bool = true;
    const MERGES_ANY_PANES: bool = true;

    #[inline(always)]
    fn prepare<'a>(
        &mut self,
        _: impl Iterator<Item = &'a Accumulators>,
        _: &Arrival,
    ) -> Result<(), Failure> {
        Ok(())
    }

    #[inline]
    fn create(&mut self) -> Accumulators {
        let mut empty = SmallVec::with_capacity(self.functions.len());
        self.functions.iter().for_each(|&(function, _)| empty.push(Accumulator::new(function)));
        Accumulators(empty)
    }

    #[inline(always)]
    fn add(&mut self, contents: &mut Accumulators, arrival: &Arrival, (): ()) -> isize {
        let ((keyed, row), mut growth) = (arrival.row.keyed(), 0);
        for (&(function, argument), accumulator) in self.functions.iter().zip(&mut contents.0) {
            let column = argument.map(|column| &*keyed.arguments[column]);
            growth += accumulator.add(function, column, row, arrival.time);
        }
        growth
    }

    /// An aggregate at a time, so that the type of its argument is looked at once.
    #[inline(always)]
    fn add_run(&mut self, run: Run, mut panes: NewestPanes<Accumulators>) -> isize {
        let mut growth = 0;
        for (index, &(function, argument)) in self.functions.iter().enumerate() {
            let column = argument.map(|column| &*run.batch.keyed.arguments[column]);
            let whole = column.filter(|column| column.nulls.is_clear());
            match whole.filter(|_| function.folds_numbers()).map(|column| &column.values) {
                _ if column.is_none() => {
                    panes.zip(run.elements, |all, _| all.0[index].add_to_count(1))
                }
                Some(Values::Integer(values)) => panes.zip(run.elements, |all, element| {
                    all.0[index].add_number(Number::Integer(values[element.keyed as usize].into()));
                }),
                Some(Values::Double(values)) => panes.zip(run.elements, |all, element| {
                    all.0[index].add_number(Number::Float(values[element.keyed as usize]));
                }),
                _ => panes.zip(run.elements, |all, element| {
                    let time = element.timestamp().unwrap_or_default();
                    growth += all.0[index].add(function, column, element.keyed as usize, time);
                }),
            }
        }
        growth
    }

    fn merge(&mut self, earlier: &mut Accumulators, later: Accumulators) -> isize {
        let before = earlier.size() + later.size();
        merge(&mut earlier.0, &later.0);
        earlier.size() as isize - before as isize
    }

    #[inline]
    fn fire<'a>(
        &mut self,
        firing: &Firing,
        panes: impl Iterator<Item = &'a Accumulators>,
        out: &mut Collector,
    ) {
        let Some(total) = Self::total(&mut self.total, panes) else { return };
        out.output().emit_row(Port::MAIN, firing.timestamp, &self.schema, |writer| {
            self.shape.cells(firing.key, firing.window, |cell| writer.push(&cell));
            for cell in results(&self.functions, total, firing.timing) {
                writer.push(&cell);
            }
        });
    }
}
