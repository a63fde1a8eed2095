//! One step's keys on one worker: a value for each, and a timer queue for each domain of time.
//!
//! An operator sees only keys that are in memory. The table reads the others from its files just before a record or
//! a timer needs them.

mod checkpoint;
mod copy;
mod entry;
mod flush;
mod keyed;
mod keys;
mod load;
mod slots;
mod spill;
#[cfg(test)]
mod tests;

pub use self::keyed::KeyedTable;
