//! An edit of a step's aggregates: which of them keep their running values, and which start out null.

mod held;
mod readers;

use plimsoll_batch::{Side, Type};
use plimsoll_operators::sql::{Operation, filed_version};
use plimsoll_operators::window::{GridWindows, PaneOwner};
use plimsoll_operators::{Computed, Rewrite};

use self::held::{Held, HeldAggregate};
use crate::{Assigner, Computes, Kind, Plan, Shape, Window, Windows};

/// SQL's aggregates that go by the order of arrival.
const IN_ORDER: [&str; 4] = ["FIRST_VALUE", "LAST_VALUE", "LISTAGG", "ARRAY_AGG"];

/// The rest of what SQL's operators compute by themselves, up to any `[`.
const IN_ANY_ORDER: [&str; 11] = [
    "COUNT",
    "SUM",
    "MIN",
    "MAX",
    "SQUARED_DEVIATIONS",
    "SORTED_LISTAGG",
    "COLLECT",
    "PERCENTILE",
    "LAG",
    "RANK",
    "DENSE_RANK",
];

pub struct AggregateEdit {
    old: Held,
    new: Held,
    /// For each new aggregate and each of their arguments, its old place if it had one.
    origins: Vec<Option<usize>>,
    arguments: Vec<Option<usize>>,
    /// For each old call of a user's function, its new place among those if it has one.
    guests: Vec<Option<usize>>,
}

impl AggregateEdit {
    /// `None` if the step's state fits as it is. The error is why it cannot be made to, as words that follow the step's name.
    pub fn between(saved: &Shape, kind: &Kind) -> Result<Option<Self>, String> {
        let shape = Shape::of(kind);
        let Some(change) = saved.change_to(&shape) else { return Ok(None) };
        let Some((old, new)) = Held::of(saved).zip(Held::of(&shape)) else {
            return Err(match (&*saved.type_name, &*shape.type_name) {
                ("sorted-over", "sorted-over") => format!(
                    "{change}, and an `OVER` that is not in the order of time could not take its old rows back"
                ),
                _ => change,
            });
        };
        if let Some(other) = old.rest.change_to(&new.rest) {
            return Err(other);
        }
        let origins = match kind.reads(Side::Left) {
            Some(_) => origins_of_calls(&old.aggregates, &new.aggregates),
            None => origins_of_fields(&old.aggregates, &new.aggregates),
        };
        let place_of = |argument: &String| old.arguments.iter().position(|old| old == argument);
        let arguments = new.arguments.iter().map(place_of).collect();
        let guests = guest_places(&old, kind, &origins);
        let edit = Self { old, new, origins, arguments, guests };
        match edit.obstacle(kind) {
            Some(obstacle) => Err(format!("{change}, and {obstacle}")),
            None => Ok(Some(edit)),
        }
    }

    fn obstacle(&self, kind: &Kind) -> Option<&'static str> {
        let Self { old, new, .. } = self;
        let has_repeated_argument = |held: &Held| {
            held.arguments
                .iter()
                .enumerate()
                .any(|(place, each)| held.arguments[..place].contains(each))
        };
        let counts_nested = || {
            let mut kept =
                new.aggregates.iter().zip(&self.origins).filter(|(_, origin)| origin.is_some());
            kept.any(|(each, _)| {
                each.identity.is_distinct
                    && each.identity.arguments.iter().any(|argument| argument.ends_with('>'))
            })
        };
        if has_separate_panes(old) && !has_separate_panes(new) {
            Some(
                "overlapping windows that have had an aggregate which goes by the order of arrival must keep one",
            )
        } else if old.rest.type_name == "over"
            && (has_repeated_argument(old) || has_repeated_argument(new))
        {
            Some("its rows have a value of no declared type in two forms")
        } else if old.is_built_in != new.is_built_in && counts_nested() {
            Some("distinct nested values are stored in another way beside these")
        } else {
            self.rewrite(kind).is_none().then_some("what it keeps cannot be converted")
        }
    }

    /// The conversion of the step's stored keys. `None` if there is none for this kind of step.
    pub fn rewrite<'a>(&'a self, kind: &'a Kind) -> Option<Rewrite<'a>> {
        let computed = match kind {
            Kind::Window(window) => match &window.computes {
                Computes::BuiltIn(aggregates) => {
                    let mut values = window.reads.iter().flat_map(|reads| &reads.inputs.aggregated);
                    let functions = aggregates.iter().map(|each| {
                        let value = each.field.as_ref().and_then(|_| values.next());
                        (each.function, value.map_or(Type::Any, |(_, value)| value.ty.clone()))
                    });
                    Computed::BuiltIn(self.pane_owner(window), functions.collect())
                }
                Computes::Calls { calls, retracts } => Computed::WindowCalls {
                    owner: self.pane_owner(window),
                    calls,
                    retracts: *retracts,
                    arguments: &window.reads.as_ref()?.inputs.arguments,
                },
                Computes::Ranking { .. } | Computes::Guest(_) => return None,
            },
            Kind::Relational(step) => match &step.operation {
                Operation::Group { calls, retracts, .. } => {
                    Computed::Group { calls, retracts: *retracts }
                }
                Operation::Over { frame, calls, .. } => {
                    let arguments = (self.old.arguments.len(), &self.arguments[..]);
                    Computed::Over { frame: *frame, calls, arguments }
                }
                _ => return None,
            },
            _ => return None,
        };
        Some(Rewrite { origins: &self.origins, was_built_in: self.old.is_built_in, computed })
    }

    fn pane_owner(&self, window: &Window) -> PaneOwner {
        let separates = has_separate_panes(&self.new) && !has_separate_panes(&self.old);
        match window.assigner.clone() {
            Assigner::Count(_) => PaneOwner::CountWindows,
            _ if window.trigger_function.is_some() => PaneOwner::TriggeredWindows,
            Assigner::Sliding(windows) if separates => {
                PaneOwner::SeparatedWindows(GridWindows::Sliding(windows).into())
            }
            Assigner::Cumulating(windows) if separates => {
                PaneOwner::SeparatedWindows(GridWindows::Cumulating(*windows).into())
            }
            _ => PaneOwner::Windows,
        }
    }

    /// A [filed](filed_version) state version as the step will have it. `None` if its function is no longer called.
    pub fn refiled(&self, filed: u32) -> Option<u32> {
        // Versions are small numbers, so the guest that stored it is the one for which it is the smallest.
        let old = (0..self.guests.len()).min_by_key(|&place| filed_version(place, filed))?;
        Some(filed_version(self.guests[old]?, filed_version(old, filed)))
    }

    /// What the user is told. `step` is the step's index.
    pub fn notes(&self, plan: &Plan, step: usize) -> Vec<String> {
        let (owner, kind) = (&plan.steps[step].name, &plan.steps[step].kind);
        let is_sql = kind.reads(Side::Left).is_some();
        let nulls = match kind {
            Kind::Relational(step) => match step.operation {
                Operation::Over { frame, .. } if frame.is_bounded() => {
                    "while a frame has rows from before"
                }
                Operation::Over { .. } => "in partitions that were already there",
                _ => "in groups that were already there",
            },
            _ => "in windows that were already open",
        };
        let is_dropped = |place: usize| !self.origins.contains(&Some(place));
        let mut dropped: Vec<_> = self
            .old
            .aggregates
            .iter()
            .zip(0..)
            .filter(|(_, place)| is_dropped(*place))
            .map(|(old, _)| old)
            .collect();
        let mut notes = Vec::new();
        for ((new, origin), field) in
            self.new.aggregates.iter().zip(&self.origins).zip(result_fields(kind))
        {
            let HeldAggregate { name, spelling, identity } = new;
            let changed = dropped.iter().position(|old| old.name == *name && origin.is_none());
            let note = match (origin.map(|place| &self.old.aggregates[place].name), changed) {
                (Some(old), _) if old != name && !is_sql => {
                    format!("the aggregate `{old}` goes on as `{name}`")
                }
                (Some(_), _) => continue,
                // `timing` has no state, so it is never null.
                (None, _) if identity.function == "TIMING" => continue,
                (None, Some(old)) if is_sql => {
                    dropped.remove(old);
                    format!(
                        "the aggregate `{name}` reads other values, so it is new, and is null {nulls}"
                    )
                }
                (None, Some(old)) => format!(
                    "the aggregate `{name}` has changed from `{}` to `{spelling}`, so it is new, and is null {nulls}",
                    dropped.remove(old).spelling
                ),
                (None, None) => {
                    let columns = readers::uses(plan, step, [field.to_owned()].into()).columns;
                    let columns: Vec<_> =
                        columns.iter().filter(|_| is_sql).map(|name| format!("`{name}`")).collect();
                    let used = if columns.is_empty() {
                        String::new()
                    } else {
                        format!(" (for {})", columns.join(" and "))
                    };
                    format!("the new aggregate `{name}`{used} is null {nulls}")
                }
            };
            notes.push(note);
        }
        notes.extend(
            dropped.iter().map(|old| {
                format!("the aggregate `{}` is gone, and its state is dropped", old.name)
            }),
        );
        notes.dedup();
        notes.into_iter().map(|note| format!("in step `{owner}`, {note}")).collect()
    }

    /// The names of the later steps whose state could not be right, each with words that follow its name and a remedy.
    pub fn spoilt_steps(&self, plan: &Plan, step: usize) -> Vec<(String, String)> {
        let (owner, kind) = (&plan.steps[step].name, &plan.steps[step].kind);
        let is_updating = self.new.rest.type_name == "group";
        let mut spoilt = Vec::new();
        for (place, (new, field)) in self.new.aggregates.iter().zip(result_fields(kind)).enumerate()
        {
            let name = &new.name;
            let words = match self.origins[place] {
                None if new.identity.function == "TIMING" => continue,
                None if is_updating => format!(
                    "uses the new aggregate `{name}` of `{owner}`, so the rows that it has could not be taken back\n    change it back"
                ),
                None => format!(
                    "uses the new aggregate `{name}` of `{owner}`, whose nulls would make its own figures partial\n    use `{name}` only once it is no longer null"
                ),
                Some(old)
                    if is_updating
                        && namesakes_before(&self.old, old)
                            != namesakes_before(&self.new, place) =>
                {
                    format!(
                        "uses `{name}` of `{owner}`, which has changed places with an aggregate like it, so the rows that it has could not be taken back\n    put them in their old order"
                    )
                }
                Some(_) => continue,
            };
            let steps = readers::uses(plan, step, [field.to_owned()].into()).stateful;
            spoilt.extend(
                steps.into_iter().map(|step| (plan.steps[step].filed_name(), words.clone())),
            );
        }
        spoilt
    }
}

/// Whether its windows overlap, and share no panes as those could not be merged in the order of arrival.
fn has_separate_panes(held: &Held) -> bool {
    let overlap = match held.rest.windows {
        Some(Windows::Grid { size, slide, .. } | Windows::Cumulating { size, step: slide, .. }) => {
            slide < size
        }
        _ => false,
    };
    overlap && held.aggregates.iter().any(|each| IN_ORDER.contains(&&*each.identity.function))
}

/// The field of the step's results that each aggregate has.
fn result_fields(kind: &Kind) -> Vec<&str> {
    match kind {
        Kind::Window(Window { computes: Computes::BuiltIn(all), .. }) => {
            all.iter().map(|each| &*each.name).collect()
        }
        _ => kind.calls().iter().map(|call| &*call.name).collect(),
    }
}

/// How many earlier calls have a field that is named like the one at `place`.
///
/// The binder names a call's field after its function and the start of its first argument, and numbers those that are alike.
fn namesakes_before(held: &Held, place: usize) -> usize {
    let stem = |each: &HeldAggregate| {
        let first = each.identity.arguments.first().into_iter().flat_map(|first| first.chars());
        let first = first.filter(|&each| each != '`').take(held::LONGEST_NAME);
        (each.identity.function.clone(), first.collect::<String>())
    };
    held.aggregates[..place]
        .iter()
        .filter(|each| stem(each) == stem(&held.aggregates[place]))
        .count()
}

/// In a job file, an aggregate goes on under its own name if it can, and otherwise under a new one.
fn origins_of_fields(old: &[HeldAggregate], new: &[HeldAggregate]) -> Vec<Option<usize>> {
    let same = |new: &HeldAggregate| {
        old.iter().position(|old| old.name == new.name && old.identity == new.identity)
    };
    let mut origins: Vec<_> = new.iter().map(same).collect();
    for (place, new) in new.iter().enumerate() {
        let is_renamed =
            |&each: &usize| old[each].identity == new.identity && !origins.contains(&Some(each));
        origins[place] = origins[place].or_else(|| (0..old.len()).find(is_renamed));
    }
    origins
}

/// Each new call's place among the old calls.
///
/// SQL's calls have no names. Sums and counts that are spelt alike differ only in their results' types, as for `SUM`
/// and `AVG`. Others may differ in whether they keep nulls, so those go on only if there are as many as before.
fn origins_of_calls(old: &[HeldAggregate], new: &[HeldAggregate]) -> Vec<Option<usize>> {
    let each = new.iter().enumerate().map(|(place, HeldAggregate { identity, .. })| {
        let places = |all: &[HeldAggregate]| {
            (0..all.len()).filter(|&each| all[each].identity == *identity).collect::<Vec<_>>()
        };
        let (before, now) = (places(old), places(new));
        let own = now.iter().position(|&each| each == place)?;
        match IN_ANY_ORDER.contains(&&*identity.function) {
            true => before.get(own).or(before.first()).copied(),
            false => (before.len() == now.len()).then(|| before[own]),
        }
    });
    each.collect()
}

/// For each old call of a user's function, its place among the new calls of users' functions.
fn guest_places(old: &Held, kind: &Kind, origins: &[Option<usize>]) -> Vec<Option<usize>> {
    let calls = kind.calls().iter().zip(origins);
    let now: Vec<_> =
        calls.filter(|(call, _)| call.guest().is_some()).map(|(_, origin)| *origin).collect();
    let each = old.aggregates.iter().enumerate().filter_map(|(place, each)| {
        let function = each.identity.function.split('[').next().unwrap_or_default();
        let is_built_in =
            old.is_built_in || IN_ORDER.contains(&function) || IN_ANY_ORDER.contains(&function);
        let new = now.iter().position(|origin| *origin == Some(place));
        (new.is_some() || !is_built_in).then_some(new)
    });
    each.collect()
}
