//! Typed SQL expressions, and their evaluation on JSON records.
//!
//! An [`Expr`] is built by constructors that check its types and put in the casts, so evaluation
//! never looks for a rule. It knows nothing of SQL's syntax, and does no I/O.

mod arithmetic;
mod builtins;
mod calendar;
mod cast;
mod datum;
mod decimal;
mod evaluate;
mod expr;
mod fields;
mod inputs;
mod json;
mod meter;
mod regex;
mod select;
mod shortcut;
mod spelling;
mod time_pattern;
mod types;
mod typing;
mod zones;

pub use arithmetic::Arithmetic;
pub use builtins::Builtin;
pub use calendar::Unit;
pub use datum::Datum;
pub use decimal::{Decimal, MAX_PRECISION};
pub use evaluate::Functions;
pub use expr::{Ambient, Comparison, Expr, Field, Node, Op};
pub use fields::scan;
pub use inputs::{InputReader, Inputs, SortKey, TimeExpression};
pub use meter::Pace;
pub use select::{Condition, Item, Select, Selector};
pub use shortcut::Shortcut;
pub use types::Type;
pub use typing::{Mismatch, Typed};

use plimsoll_core::Failure;

fn bad<T>(cause: impl Into<String>) -> Result<T, Failure> {
    Err(Failure::Bad(cause.into()))
}
