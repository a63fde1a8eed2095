//! A key's panes, for a step whose aggregates have been edited.

use plimsoll_batch::{Cell, Column, Datum, Decimal, Type};
use plimsoll_expr::read_returned;
use plimsoll_json::{Number, Value};
use plimsoll_state::{StateError, StoredKey};
use plimsoll_time::{TimeFormat, Timestamp};

use crate::window::accumulator::{Accumulator, Picked};
use crate::window::aggregate::Function;
use crate::window::aggregating::Accumulators;
use crate::window::contents::Contents;
use crate::window::count::Counted;
use crate::window::distinct::Distinct;
use crate::window::grid::GridWindows;
use crate::window::pane::{KeyWindows, Pane, Panes};
use crate::window::sum::Sum;
use crate::window::triggered_key::TriggeredKey;

/// What a key's panes are stored in.
pub enum PaneOwner {
    Windows,
    /// Windows that have shared their panes, and are now to have one each.
    SeparatedWindows(Box<GridWindows>),
    CountWindows,
    /// Any windows under a user's trigger.
    TriggeredWindows,
}

/// An aggregate's running value on its way between a job file's accumulators and SQL's.
pub(crate) enum Partial {
    Count(u64),
    /// The exact part, the floats if there were any, and how many numbers there were.
    Sum(i128, Option<f64>, u64),
    Distinct(Box<Distinct>),
    /// The value that wins so far, or null.
    Winner(Datum<'static>),
    Missing,
}

impl PaneOwner {
    /// Hands `take` the key with what `change` has made of each pane's contents. `merge` puts some of those together.
    pub(crate) fn rewrite<Old: Contents, New: Contents>(
        &self,
        stored: &StoredKey,
        change: impl Fn(Old) -> Result<New, StateError>,
        merge: impl Fn(Vec<&New>) -> New,
        take: &mut dyn FnMut(&StoredKey) -> Result<(), StateError>,
    ) -> Result<(), StateError> {
        let changed = |KeyWindows { panes: mut old, early_at }| {
            let mut panes = Panes::default();
            while let Some(Pane { span, changed, contents }) = old.pop_front_if(|_| true) {
                panes.push(Pane { span, changed, contents: change(contents)? });
            }
            if let Self::SeparatedWindows(windows) = self {
                panes = separated(&panes, windows, &merge);
            }
            Ok(KeyWindows { panes, early_at })
        };
        match self {
            Self::Windows | Self::SeparatedWindows(_) => stored.rewrite(changed, take),
            Self::CountWindows => stored.rewrite(
                |Counted { count, windows }| Ok(Counted { count, windows: changed(windows)? }),
                take,
            ),
            Self::TriggeredWindows => {
                stored.rewrite(|key: TriggeredKey<Old>| key.try_map(&change), take)
            }
        }
    }
}

fn separated<C>(
    shared: &Panes<C>,
    windows: &GridWindows,
    merge: impl Fn(Vec<&C>) -> C,
) -> Panes<C> {
    let spans = match windows {
        GridWindows::Sliding(windows) => windows.separate_spans(shared),
        GridWindows::Cumulating(windows) => windows.separate_spans(shared),
    };
    let mut panes = Panes::default();
    for (span, covered) in spans {
        let contents = merge(shared.range(covered).map(|pane| &pane.contents).collect());
        panes.push(Pane { span, changed: true, contents });
    }
    panes
}

impl Partial {
    /// A job file's aggregates keep distinct values spelt as their type, `ty`, and SQL's spelt as no type. For a few types
    /// those differ.
    pub fn respelt(self, ty: &Type, spelling: &Type) -> Self {
        let Self::Distinct(old) = &self else { return self };
        if !matches!(ty, Type::Date | Type::TimeOfDay(_) | Type::Float) {
            return self;
        }
        let (mut new, mut spelt) = (Distinct::default(), Vec::new());
        old.for_each(|json| {
            let value = Value::unchecked(json);
            let datum = match value.number() {
                Some(Number::Integer(time)) if *ty != Type::Float => Some(Datum::Time(time as i64)),
                _ => Datum::read(value, ty),
            };
            spelt.clear();
            let is_respelt =
                datum.is_some_and(|datum| datum.write_canonical(spelling, &mut spelt).is_ok());
            new.insert(if is_respelt { &spelt } else { json });
        });
        Self::Distinct(new.into())
    }
}

impl Accumulators {
    /// `origins` has each aggregate's old place, if it had one.
    pub(crate) fn edited(self, origins: &[Option<usize>]) -> Self {
        let kept = |origin: &Option<usize>| self.0.get((*origin)?).cloned();
        Self(origins.iter().map(|origin| kept(origin).unwrap_or(Accumulator::Missing)).collect())
    }

    /// `panes` come oldest first.
    pub(crate) fn merged(panes: Vec<&Self>) -> Self {
        let mut total = Self(panes.first().map(|first| first.0.clone()).unwrap_or_default());
        for pane in panes.iter().skip(1) {
            total.0.iter_mut().zip(&pane.0).for_each(|(total, part)| total.merge(part));
        }
        total
    }

    /// Of the aggregate at `place`, which SQL has made for values of that type.
    pub(crate) fn partial(&self, place: usize, ty: &Type) -> Result<Partial, StateError> {
        let read = |json: &[u8]| match json {
            [] => Ok(Datum::Null),
            _ => read_returned(json, ty, "").map_err(|_| StateError::Unreadable),
        };
        Ok(match self.0.get(place).ok_or(StateError::Unreadable)? {
            Accumulator::Missing => Partial::Missing,
            Accumulator::Count(count) => Partial::Count(*count),
            Accumulator::Distinct(distinct) => Partial::Distinct(distinct.clone()),
            own @ (Accumulator::Sum { .. } | Accumulator::LargeSum(_)) => {
                let Sum { integers, floats, count, inexact } = own.sum();
                Partial::Sum(integers, inexact.then_some(floats), count)
            }
            &Accumulator::FineExtreme(_, time, nanos) => {
                Partial::Winner(Datum::of_time(time, nanos))
            }
            Accumulator::Extreme(_, best) => Partial::Winner(match (best.get(), ty) {
                (None, _) => Datum::Null,
                (Some(Number::Integer(unscaled)), &Type::Decimal { scale, .. }) => {
                    Datum::Decimal(Decimal { unscaled, scale })
                }
                (Some(Number::Integer(time)), _) if ty.is_time() => Datum::Time(time as i64),
                (Some(number), _) => Datum::of_number(number),
            }),
            other => match other.result(Function::First) {
                Cell::Json(json) => Partial::Winner(read(json)?),
                Cell::Typed(_) => Partial::Winner(Datum::Null),
            },
        })
    }

    /// Each comes with its function and the type of its values.
    pub(crate) fn of_partials<'a>(
        partials: impl Iterator<Item = (Partial, Function, &'a Type)>,
    ) -> Result<Self, StateError> {
        let each = partials.map(|(partial, function, ty)| {
            Ok(match partial {
                Partial::Missing => Accumulator::Missing,
                Partial::Count(count) => Accumulator::Count(count),
                Partial::Distinct(distinct) => Accumulator::Distinct(distinct),
                Partial::Sum(integers, floats, count) => Accumulator::of_sum(Sum {
                    integers,
                    floats: floats.unwrap_or_default(),
                    count,
                    inexact: floats.is_some(),
                }),
                Partial::Winner(value) => of_winner(value, function, ty)?,
            })
        });
        each.collect::<Result<_, _>>().map(Self)
    }
}

fn of_winner(value: Datum, function: Function, ty: &Type) -> Result<Accumulator, StateError> {
    let (mut accumulator, mut json, time) =
        (Accumulator::new(function), Vec::new(), Timestamp::MIN);
    if value.is_null() {
        return Ok(accumulator);
    }
    value.write(ty, TimeFormat::Millis, &mut json).map_err(|_| StateError::Unreadable)?;
    match &mut accumulator {
        Accumulator::Outermost(_, best) => *best = json.into(),
        Accumulator::First(kept) | Accumulator::Last(kept) => {
            *kept = Some(Picked { time, json: json.into() }.into())
        }
        _ => match value {
            Datum::Decimal(decimal) => accumulator.add_number(Number::Integer(decimal.unscaled)),
            Datum::Time(time) => accumulator.add_number(Number::Integer(time.into())),
            _ => _ = accumulator.add(function, Some(&Column::from_iter([value])), 0, time),
        },
    }
    Ok(accumulator)
}
