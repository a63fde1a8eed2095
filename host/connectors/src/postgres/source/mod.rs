//! A table's rows, and then its changes.
//!
//! A snapshot cannot outlast its connection. So rows are read in the order of their keys, and a job that was
//! interrupted goes on in a new snapshot after the last key. A change is then passed on only if the snapshot that
//! has its key was too early to hold it.

mod changes;
mod pgoutput;
mod position;
mod reader;
mod records;
mod replication;
mod requirements;
mod slot;
mod snapshot;

pub use self::position::TablePosition;
pub use self::reader::read_table;
pub use self::requirements::probe_source;
pub use self::slot::{Slot, check_slot_is_free, drop_slot, slot_start};
