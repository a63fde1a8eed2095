//! Process functions: keyed state and timers around a function that the user wrote.

mod caller;
mod effects;
mod entry;
mod function;
mod operator;
mod ordered;
mod state;

pub use caller::Caller;
pub use effects::{Effect, Effects, Outcome, Speculation};
pub use entry::{MAX_TIMER_CHAIN, show};
pub use function::{Event, ProcessFunction, UpcomingRecord, UpcomingTimer};
pub use operator::Process;
pub use ordered::{OrderedProcess, show_ordered};
pub use state::KeyState;
