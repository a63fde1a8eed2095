//! State filed by key, and the queue that wakes keys in order of time.

mod capture;
mod sorted_map;
mod table;
mod timer_queue;

pub use capture::{Capture, Captured, LiveKeys, Stored, StoredKey, Unreadable, as_bytes};
pub(crate) use sorted_map::SortedMap;
pub(crate) use table::{Keyed, Slot};
