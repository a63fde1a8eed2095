//! Keyed state: a value for each key, the queue that wakes keys in order of time, and snapshots of both.

mod calendar_queue;
mod index;
mod list;
mod prefetch;
mod snapshot;
mod sorted_map;
mod table;
mod timer_queue;

pub use index::Slot;
pub use list::List;
pub use prefetch::prefetch;
pub use snapshot::{LiveKeys, Snapshot, Stored, StoredKey, Unreadable};
pub use sorted_map::SortedMap;
pub use table::{KeyedState, KeyedTable};
