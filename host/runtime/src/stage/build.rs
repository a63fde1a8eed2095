//! Which operator runs each kind of step.

use plimsoll_operators::join::{IntervalJoin, Pairs, WindowJoin};
use plimsoll_operators::process::{Caller, OrderedProcess, Process};
use plimsoll_operators::sql::WindowCalls;
use plimsoll_operators::window::{
    Aggregates, CountOperator, GlobalOperator, Ranking, TriggeredOperator, TriggeredWindows,
    WindowFunction, WindowOperator,
};
use plimsoll_operators::{Dedupe, Operator, Selector};
use plimsoll_plan::{Assigner, Computes, Guest, Kind, Reach, Role, Window};
use plimsoll_sandbox::{AggregateFunction, Mapper, ProcessFunction, TriggerFunction, WholeWindow};
use plimsoll_time::Trigger;

use crate::context::OpenContext;
use crate::stage::driver::Driver;
use crate::stage::functions::{self, Scalars};
use crate::stage::interface::Stage;
use crate::stage::lookup::LookupOperator;
use crate::stage::relational;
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
        Kind::Lookup(planned) => stage.of(LookupOperator::new(
            planned,
            context.shared.connections.lookups[step].clone()?,
            context.monitor().map(|monitor| monitor.lookup_wait(step)).unwrap_or_default(),
            (context, step),
        )),
        Kind::Process(process) => {
            let function = ProcessFunction::new(context.guest(step)?);
            let caller = Caller::new(function, process.state_ttl, plan.steps[step].has_broadcast());
            match process.is_ordered {
                true => stage.of(OrderedProcess::new(caller)),
                false => stage.of(Process::new(caller)),
            }
        }
        Kind::Dedupe(dedupe) => stage.of(Dedupe { within: dedupe.within }),
        Kind::Window(Window { assigner, trigger, result, computes, .. }) => match computes {
            Computes::BuiltIn(aggregates) => stage.of_window_step(
                assigner,
                *trigger,
                Aggregates::new(result.clone(), aggregates),
            ),
            Computes::Calls { calls, retracts } => stage.of_windows(
                assigner,
                *trigger,
                WindowCalls::new(result.clone(), calls, *retracts)
                    .calling(functions::aggregates(context, step)),
            ),
            Computes::Ranking { limit, keeps_last } => {
                stage.of_windows(assigner, *trigger, Ranking::new(*limit, *keeps_last))
            }
            Computes::Guest(Guest { role: Role::WindowFunction, .. }) => {
                stage.of_window_step(assigner, *trigger, WholeWindow::new(context.guest(step)?))
            }
            Computes::Guest(_) => stage.of_window_step(
                assigner,
                *trigger,
                AggregateFunction::new(context.guest(step)?, result.clone()),
            ),
        }?,
        Kind::Relational(planned) => relational::build(opening, step, planned)?,
        Kind::Join(join) => {
            let pairs = Pairs::new(&join.condition, join.kind, pace(context));
            match &join.reach {
                Reach::Between(lower, upper, domain) => {
                    stage.of(IntervalJoin::new(*lower, *upper, *domain, pairs))
                }
                Reach::Window(assigner, trigger) => {
                    stage.of_windows(assigner, *trigger, WindowJoin::new(pairs))?
                }
            }
        }
    })
}

impl Builder<'_> {
    fn of(self, operator: impl Operator + 'static) -> Box<dyn Stage> {
        Box::new(Driver::new(self.opening, self.step, operator))
    }

    /// For a job file's `window` step, which can have any windows and a trigger.
    fn of_window_step(
        self,
        assigner: &Assigner,
        trigger: Trigger,
        function: impl WindowFunction + 'static,
    ) -> Option<Box<dyn Stage>> {
        let user = self.opening.context.trigger(self.step).map(TriggerFunction::new);
        let (windows, user) = match (assigner.clone(), user) {
            (Assigner::Count(windows), _) => {
                return Some(self.of(CountOperator::new(windows, function)));
            }
            (Assigner::Global, None) => {
                return Some(self.of(GlobalOperator::new(function, trigger.early)));
            }
            (_, None) => return self.of_windows(assigner, trigger, function),
            (Assigner::Sliding(windows), Some(user)) => (TriggeredWindows::Sliding(windows), user),
            (Assigner::Cumulating(windows), Some(user)) => {
                (TriggeredWindows::Cumulating(*windows), user)
            }
            (Assigner::Session(sessions), Some(user)) => {
                (TriggeredWindows::Sessions(sessions), user)
            }
            (Assigner::Global, Some(user)) => (TriggeredWindows::Global, user),
        };
        Some(self.of(TriggeredOperator::new(windows, function, Box::new(user), trigger)))
    }

    /// For windows that have bounds.
    fn of_windows(
        self,
        assigner: &Assigner,
        trigger: Trigger,
        function: impl WindowFunction + 'static,
    ) -> Option<Box<dyn Stage>> {
        Some(match assigner.clone() {
            Assigner::Sliding(windows) => self.of(WindowOperator::new(windows, function, trigger)),
            Assigner::Session(sessions) => {
                self.of(WindowOperator::new(sessions, function, trigger))
            }
            Assigner::Cumulating(windows) => {
                self.of(WindowOperator::new(*windows, function, trigger))
            }
            Assigner::Count(_) | Assigner::Global => return None,
        })
    }
}
