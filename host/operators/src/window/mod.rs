//! Windows: which ones a record belongs to, and what they compute. [`Trigger`](plimsoll_time::Trigger) says when they fire.
//!
//! A key's records are kept in *panes*. A pane holds records that belong to exactly the same
//! windows, so a record is stored once however many sliding windows overlap it.

mod accumulator;
mod aggregate;
mod aggregating;
mod assigner;
mod contents;
mod distinct;
mod function;
mod operator;
mod pane;
mod ranking;
mod result;
mod session;
mod show;
mod sliding;

pub use aggregate::{Aggregate, Function};
pub use aggregating::Aggregates;
pub use assigner::WindowAssigner;
pub use contents::{Contents, Kept, Versioned};
pub use function::{Arrival, Firing, WindowFunction};
pub use operator::WindowOperator;
pub use ranking::{Ranked, Ranking};
pub use result::{BOUND_NAMES, ResultShape, ResultWriter};
pub use session::SessionWindows;
pub use show::{show_contents, show_results};
pub use sliding::SlidingWindows;
