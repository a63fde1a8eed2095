//! Makes a stored key fit a step whose aggregates have been edited.
//!
//! An aggregate that stays keeps its running value. A new one is *missing* wherever there are records from before.

use plimsoll_batch::Type;
use plimsoll_expr::Expr;
use plimsoll_state::{StateError, StoredKey};

use crate::sql::{self, Call, Frame, GroupState, OverState};
use crate::window::{self, Function, PaneOwner, Partial};

pub struct Rewrite<'a> {
    /// For each aggregate that the step has now, its old place if it had one.
    pub origins: &'a [Option<usize>],
    /// Whether the step had a job file's aggregates. A SQL window uses them too, if they can compute all of its calls.
    pub was_built_in: bool,
    pub computed: Computed<'a>,
}

/// What the step computes now.
pub enum Computed<'a> {
    /// Each function with the type of its values.
    BuiltIn(PaneOwner, Vec<(Function, Type)>),
    WindowCalls {
        owner: PaneOwner,
        calls: &'a [Call],
        retracts: bool,
        arguments: &'a [Expr],
    },
    Group {
        calls: &'a [Call],
        retracts: bool,
    },
    Over {
        frame: Frame,
        calls: &'a [Call],
        /// How many arguments the calls had, and the old place of each that they have now.
        arguments: (usize, &'a [Option<usize>]),
    },
}

impl Rewrite<'_> {
    /// Converts the key, and passes the result to `take`.
    pub fn apply(
        &self,
        stored: &StoredKey,
        take: &mut dyn FnMut(&StoredKey) -> Result<(), StateError>,
    ) -> Result<(), StateError> {
        let origins = self.origins;
        match self.computed {
            Computed::BuiltIn(ref owner, _) if self.was_built_in => {
                let change = |old: window::Accumulators| Ok(old.edited(origins));
                owner.rewrite(stored, change, window::Accumulators::merged, take)
            }
            Computed::BuiltIn(ref owner, ref functions) => {
                let change = |old: sql::Accumulators| {
                    let each = origins.iter().zip(functions).map(|(origin, (function, ty))| {
                        let partial = origin.map_or(Partial::Missing, |place| old.partial(place));
                        (partial.respelt(ty, ty), *function, ty)
                    });
                    window::Accumulators::of_partials(each)
                };
                owner.rewrite(stored, change, window::Accumulators::merged, take)
            }
            Computed::WindowCalls { ref owner, calls, retracts, arguments } => {
                let merge = |panes: Vec<&_>| sql::Accumulators::merged(calls, retracts, panes);
                if !self.was_built_in {
                    let change =
                        |old: sql::Accumulators| Ok(old.edited(calls, origins, retracts, None));
                    return owner.rewrite(stored, change, merge, take);
                }
                let change = |old: window::Accumulators| {
                    let each = origins.iter().zip(calls).map(|(origin, call)| {
                        let ty = call
                            .arguments
                            .first()
                            .map_or(&Type::Any, |&first| &arguments[first].ty);
                        let partial =
                            origin.map_or(Ok(Partial::Missing), |place| old.partial(place, ty));
                        partial.map(|partial| partial.respelt(ty, &Type::Any))
                    });
                    Ok(sql::Accumulators::of_partials(calls, each.collect::<Result<_, _>>()?))
                };
                owner.rewrite(stored, change, merge, take)
            }
            Computed::Group { calls, retracts } => {
                let change =
                    |GroupState(old)| GroupState(old.edited(calls, origins, retracts, None));
                sql::rewrite(stored, change, take)
            }
            Computed::Over { frame, calls, arguments } => {
                let change = |old: OverState| old.edited(frame, (calls, origins), arguments);
                sql::rewrite(stored, change, take)
            }
        }
    }
}
