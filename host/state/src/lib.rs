//! Keyed state: a value for each key, the queue that wakes keys in order of time, and snapshots of both.
//!
//! The keys in use are in a [`KeyedTable`]. Those that do not fit are in sorted files, which checkpoints share.

mod calendar_queue;
mod disk;
mod error;
mod index;
mod key_copy;
mod keyed_state;
mod list;
mod memory;
mod page;
mod paged_form;
mod paging;
mod prefetch;
mod snapshot;
mod sorted_map;
mod store;
mod stored;
mod table;
mod task;
mod timer_queue;
mod totals;

pub use disk::{Disk, File, FileWriter};
pub use error::StateError;
pub use index::Slot;
pub use key_copy::KeyCopy;
pub use keyed_state::{Environment, KeyedState, LiveKeys, SnapshotProgress, StorageStats};
pub use list::List;
pub use memory::{MemoryClaim, MemoryPool};
pub use paging::PageVisitor;
pub use prefetch::prefetch;
pub use snapshot::Snapshot;
pub use sorted_map::SortedMap;
pub use store::{Fired, Run, StateFile};
pub use stored::{Stored, StoredKey};
pub use table::KeyedTable;
pub use totals::Totals;
