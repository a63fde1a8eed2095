//! Windows: which ones a record belongs to, and what they compute. [`Trigger`](plimsoll_time::Trigger) says when they fire.
//!
//! A key's records are kept in *panes*. A pane holds records that belong to exactly the same
//! windows, so a record is stored once however many sliding windows overlap it.

mod accumulator;
mod aggregate;
mod aggregating;
mod assigner;
mod contents;
mod count;
mod cumulate;
mod distinct;
mod edit;
mod function;
mod global;
mod grid;
mod histogram;
mod hyperloglog;
mod moments;
mod operator;
mod pane;
mod ranking;
mod result;
mod session;
mod show;
mod sliding;
mod speculation;
mod stored_accumulator;
mod sum;
mod trigger_function;
mod triggered;
mod triggered_key;
mod value_list;

pub use aggregate::{Aggregate, Fraction, Function};
pub(crate) use aggregating::Accumulators;
pub use aggregating::Aggregates;
pub use assigner::WindowAssigner;
pub use contents::{Contents, Kept, KeptRecords, Versioned};
pub use count::{CountOperator, CountWindows};
pub use cumulate::CumulatingWindows;
pub(crate) use distinct::Distinct;
pub use edit::PaneOwner;
pub(crate) use edit::Partial;
pub use function::{Arrival, Firing, UpcomingAdd, WindowFunction};
pub use global::GlobalOperator;
pub use grid::GridWindows;
pub(crate) use moments::Moments;
pub use operator::WindowOperator;
pub use ranking::{Ranked, Ranking};
pub use result::{BOUND_NAMES, ResultShape, ResultWriter};
pub use session::SessionWindows;
pub(crate) use show::show_each;
pub use show::{Layout, show_contents, show_results};
pub use sliding::SlidingWindows;
pub use trigger_function::{Action, TriggerEvent, TriggerFunction};
pub use triggered::{TriggeredOperator, TriggeredWindows};
