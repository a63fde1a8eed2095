//! A stage: one step's operator on one worker, with its inbox and its outlets.

mod driver;
mod merged;
mod select;

use std::time::Instant;

use plimsoll_core::join::{IntervalJoin, Pairing, Pairs, WindowJoin};
use plimsoll_core::process::Process;
use plimsoll_core::watermark::WatermarkMerge;
use plimsoll_core::window::{Aggregates, Ranking, Rules, WindowFunction, Windows};
use plimsoll_core::{Capture, LiveKeys, Operator, StoredKey, Timestamp, Unreadable};
use plimsoll_expr::Condition;
use plimsoll_plan::{Computes, Guest, Kind, Layout, Reach, Role, Window};
use plimsoll_sandbox::{AggregateFunction, Mapper, ProcessFunction, WholeWindow};
use plimsoll_shares::Exceeded;

use self::driver::Driver;
pub(crate) use self::merged::{Inbound, Stages};
use self::select::Selecting;
use crate::context::Origins;
use crate::fault::Fault;
use crate::monitor::Holdings;
use crate::stream::{Channels, Inbox, Label, Outlets};
use crate::{Control, StepCounts};

/// How far a stage may go in one run.
pub(crate) struct Bounds<'a> {
    /// Its input is complete before this label.
    pub until: &'a Label,
    /// It pauses once it has emitted this much.
    pub output_bytes: usize,
    /// It fails if its state grows past this, which is the tenant's ceiling if that comes with it.
    pub state_bytes: Option<(usize, Option<Exceeded>)>,
    /// It gives up if a stop is asked for, from that instant on.
    pub stop: Option<(&'a Control, Instant)>,
}

pub(crate) enum Stopped {
    /// It has done all that comes before `until`.
    Reached,
    /// Its output is complete before this label.
    Paused(Label),
    Failed(Box<Fault>),
    Interrupted,
}

pub(crate) trait Stage {
    fn inbox(&mut self) -> &mut Inbox;

    fn outlets(&mut self) -> &mut Outlets;

    fn channels(&mut self) -> &mut Channels;

    /// For a stage that runs per partition: borrows that partition's watermarks.
    fn begin_partition(&mut self, merge: &mut WatermarkMerge, wall_clock: Timestamp);

    /// Gives them back, and drops what a failure has left unhandled.
    fn end_partition(&mut self, merge: &mut WatermarkMerge);

    /// In a replay the labels tell the time, and `wall_clock` is not used.
    fn begin_round(&mut self, wall_clock: Timestamp);

    fn run(&mut self, bounds: &Bounds) -> Stopped;

    /// When the clock may next make something due.
    fn next_wake(&self) -> Option<Timestamp>;

    fn state_bytes(&self) -> usize;

    /// Also hands its samples to the monitor.
    fn report(&mut self) -> Holdings;
    fn counts(&self) -> StepCounts;

    fn forget_counts(&mut self);

    /// `None` if it has no state.
    fn keys(&mut self) -> Option<&mut dyn Capture>;

    fn restore(&mut self, stored: &StoredKey) -> Result<(), Unreadable>;

    fn hand_over(&mut self) -> Option<LiveKeys>;

    fn take_over(&mut self, keys: LiveKeys) -> Result<(), Unreadable>;
}

/// `None` for sources and `timestamps` steps, which belong to partitions.
pub(crate) fn build(
    origins @ Origins { context, .. }: Origins,
    step: usize,
) -> Option<Box<dyn Stage>> {
    Some(match &context.plan().steps[step].kind {
        Kind::Source(_) | Kind::Timestamps(_) => return None,
        Kind::Map(_) => driven(origins, step, Mapper::new(context.guest(step)?)),
        Kind::Select(select) => driven(origins, step, Selecting::new(context, step, select)),
        Kind::Process(process) => driven(
            origins,
            step,
            Process::new(ProcessFunction::new(context.guest(step)?), process.state_ttl),
        ),
        Kind::Window(Window { layout, rules, result, computes, .. }) => match computes {
            Computes::BuiltIn(aggregates) => windows(
                origins,
                step,
                layout,
                *rules,
                Aggregates::new(result.clone(), aggregates.clone()),
            ),
            Computes::Ranking { limit, keeps_last } => {
                windows(origins, step, layout, *rules, Ranking::new(*limit, *keeps_last))
            }
            Computes::Guest(Guest { role: Role::WindowFunction, .. }) => {
                windows(origins, step, layout, *rules, WholeWindow::new(context.guest(step)?))
            }
            Computes::Guest(_) => windows(
                origins,
                step,
                layout,
                *rules,
                AggregateFunction::new(context.guest(step)?, result.clone()),
            ),
        },
        Kind::Join(join) => {
            let condition = (!join.condition.is_empty()).then(|| {
                Box::new(Condition::new(&join.condition, crate::stream::pace(context)))
                    as Box<dyn Pairing>
            });
            let pairs = Pairs::new(condition, join.pads);
            match &join.reach {
                Reach::Between(lower, upper, domain) => {
                    driven(origins, step, IntervalJoin::new(*lower, *upper, *domain, pairs))
                }
                Reach::Window(layout, rules) => {
                    windows(origins, step, layout, *rules, WindowJoin::new(pairs))
                }
            }
        }
    })
}

fn windows(
    origins: Origins,
    step: usize,
    layout: &Layout,
    rules: Rules,
    function: impl WindowFunction + 'static,
) -> Box<dyn Stage> {
    match layout {
        Layout::Grid(grid) => driven(origins, step, Windows::new(grid.clone(), function, rules)),
        Layout::Sessions(sessions) => {
            driven(origins, step, Windows::new(*sessions, function, rules))
        }
    }
}

fn driven(origins: Origins, step: usize, operator: impl Operator + 'static) -> Box<dyn Stage> {
    Box::new(Driver::new(origins, step, operator))
}
