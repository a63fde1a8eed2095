//! Joins of two streams by key and time.

mod interval;
mod pairs;
mod waiting;
mod window;

pub use interval::IntervalJoin;
pub use pairs::Pairs;
pub use window::{Sides, WindowJoin};
