//! Event time: watermarks, timers, windows and joins.
//!
//! Everything here is synchronous and is handed its clock. It reads no file, starts no thread and
//! knows nothing of WebAssembly or job files.

pub mod headers;
mod holding;
pub mod join;
mod keyed;
mod operator;
pub mod process;
mod short;
mod time;
mod time_forms;
mod time_order;
mod time_reader;
mod time_zone;
pub mod watermark;
pub mod window;

pub use holding::Holding;
pub use keyed::{Capture, Captured, LiveKeys, Stored, StoredKey, Unreadable, as_bytes};
pub use operator::{Failure, Now, Operator, Origin, Output, Pending, Port, Record, Side};
pub use short::append;
pub use time::{Domain, Duration, TimeFormat, Timestamp, Watermark};
pub use time_forms::patterns_for;
pub use time_order::StreamOrder;
pub use time_reader::{TimeReader, Unit, likelier_format};
pub use time_zone::Reading;
