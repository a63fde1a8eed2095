//! The step that filters records and makes new ones of expressions.

mod definition;
mod members;
mod operator;

pub use definition::{Item, Select};
pub use operator::Selector;
