//! Which operator runs each kind of step.

use plimsoll_operators::join::{IntervalJoin, Pairs, WindowJoin};
use plimsoll_operators::process::Process;
use plimsoll_operators::window::{Aggregates, Ranking, WindowFunction, WindowOperator};
use plimsoll_operators::{Operator, Selector};
use plimsoll_plan::{Assigner, Computes, Guest, Kind, Reach, Role, Window};
use plimsoll_sandbox::{AggregateFunction, Mapper, ProcessFunction, WholeWindow};
use plimsoll_time::Trigger;

use crate::context::OpenContext;
use crate::stage::driver::Driver;
use crate::stage::interface::Stage;
use crate::stage::scalars::Scalars;
use crate::stream::pace;

struct Builder<'a> {
    opening: OpenContext<'a>,
    step: usize,
}

/// `None` for sources and `timestamps` steps, which belong to partitions.
pub(crate) fn build(
    opening @ OpenContext { context, .. }: OpenContext,
    step: usize,
) -> Option<Box<dyn Stage>> {
    let (stage, plan) = (Builder { opening, step }, context.plan());
    Some(match &plan.steps[step].kind {
        Kind::Source(_) | Kind::Timestamps(_) => return None,
        Kind::Map(_) => stage.of(Mapper::new(context.guest(step)?)),
        Kind::Select(select) => stage.of(Selector::new(
            select,
            Box::new(Scalars::new(context, step)),
            (pace(context), plan.limits.record.0),
            context.shared.logs[step].clone(),
            context.may_never_end(),
        )),
        Kind::Process(process) => {
            stage.of(Process::new(ProcessFunction::new(context.guest(step)?), process.state_ttl))
        }
        Kind::Window(Window { assigner, trigger, result, computes, .. }) => match computes {
            Computes::BuiltIn(aggregates) => {
                stage.of_windows(assigner, *trigger, Aggregates::new(result.clone(), aggregates))
            }
            Computes::Ranking { limit, keeps_last } => {
                stage.of_windows(assigner, *trigger, Ranking::new(*limit, *keeps_last))
            }
            Computes::Guest(Guest { role: Role::WindowFunction, .. }) => {
                stage.of_windows(assigner, *trigger, WholeWindow::new(context.guest(step)?))
            }
            Computes::Guest(_) => stage.of_windows(
                assigner,
                *trigger,
                AggregateFunction::new(context.guest(step)?, result.clone()),
            ),
        },
        Kind::Join(join) => {
            let pairs = Pairs::new(&join.condition, join.pads, pace(context));
            match &join.reach {
                Reach::Between(lower, upper, domain) => {
                    stage.of(IntervalJoin::new(*lower, *upper, *domain, pairs))
                }
                Reach::Window(assigner, trigger) => {
                    stage.of_windows(assigner, *trigger, WindowJoin::new(pairs))
                }
            }
        }
    })
}

impl Builder<'_> {
    fn of(self, operator: impl Operator + 'static) -> Box<dyn Stage> {
        Box::new(Driver::new(self.opening, self.step, operator))
    }

    fn of_windows(
        self,
        assigner: &Assigner,
        trigger: Trigger,
        function: impl WindowFunction + 'static,
    ) -> Box<dyn Stage> {
        match assigner {
            Assigner::Sliding(windows) => {
                self.of(WindowOperator::new(windows.clone(), function, trigger))
            }
            Assigner::Session(sessions) => {
                self.of(WindowOperator::new(*sessions, function, trigger))
            }
        }
    }
}
