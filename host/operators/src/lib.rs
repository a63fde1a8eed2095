//! What each kind of step does with its records and timers: windows, joins, process functions, selects,
//! and SQL's operators on tables that change.
//!
//! Everything here is synchronous and is handed its clock. It reads no file, starts no thread and
//! knows nothing of WebAssembly or job files.

mod collector;
mod dedupe;
mod edit;
mod field_watch;
mod holding;
pub mod join;
mod key;
mod key_selector;
mod metric;
mod operator;
pub mod process;
mod select;
pub mod sql;
mod upcoming;
pub mod window;

pub use collector::{Collector, Log};
pub use dedupe::Dedupe;
pub use edit::{Computed, Rewrite};
pub use field_watch::field_names;
pub use holding::{Holding, MOST_SHOWN};
pub use key::write_key;
pub use key_selector::{Inputs, KeyBy, KeySelector, Route, Selection, SortKey};
pub use metric::MetricKind;
pub use operator::{FailedEvent, FailedWork, Operator, Pending, Wake};
pub use select::{Item, Select, Selector, Unnest};
pub use upcoming::{Upcoming, lookahead_for};
