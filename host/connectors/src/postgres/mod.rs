//! PostgreSQL, as a sink, a source and a table to look rows up in.

mod catalog;
mod connection;
mod from_json;
mod lookup;
mod sink;
mod source;
mod to_json;
mod writes;

pub(crate) use self::lookup::TableLookup;
pub use self::sink::{TableWriter, probe_sink};
pub use self::source::{
    Slot, TablePosition, check_slot_is_free, drop_slot, probe_source, read_table, slot_start,
};
