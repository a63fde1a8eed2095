//! Process functions: keyed state and timers around a function that the user wrote.

mod effects;
mod entry;
mod function;
mod operator;
mod state;

pub use effects::{Effect, Effects, Outcome, Speculation};
pub use entry::{MAX_TIMER_CHAIN, show};
pub use function::{Event, ProcessFunction, UpcomingRecord, UpcomingTimer};
pub use operator::Process;
pub use state::KeyState;
