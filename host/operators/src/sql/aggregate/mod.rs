//! SQL's aggregate functions, which can take a row back as well as add it.

mod accumulator;
mod aggregator;
mod call;
mod counts;
mod edit;
mod guest;
mod nesting;
mod sum;
mod values;
mod window;

pub use aggregator::Accumulators;
pub(super) use aggregator::Aggregator;
pub use call::{Call, Function, GuestFunction};
pub use guest::{AggregateGuest, Guests, filed_version};
pub use window::WindowCalls;
