//! The large objects of a store, which any thread of any process may write and read.

use std::io::Read;
use std::ops::Range;

use crate::store::error::StoreError;

/// Gives an object's bytes from their start, once for each try.
pub type Contents<'a> = &'a dyn Fn() -> Box<dyn Read + 'a>;

/// No name is ever used twice, so these need no lock: a writer that has been replaced leaves only objects that
/// nothing names.
pub trait Objects: Send + Sync {
    /// When this returns, the object survives a crash. If it fails, a part of the object may be left.
    fn put(&self, name: &str, length: u64, contents: Contents) -> Result<(), StoreError>;

    /// `None` if there is no such object.
    fn length(&self, name: &str) -> Result<Option<u64>, StoreError>;

    /// Reads them at the same time, if that helps.
    fn read_parts(&self, name: &str, parts: &[Range<u64>]) -> Result<Vec<Vec<u8>>, StoreError>;

    /// `None` unless it is a file on this machine.
    fn open(&self, _name: &str) -> Result<Option<std::fs::File>, StoreError> {
        Ok(None)
    }

    /// For an object that no checkpoint has named.
    fn discard(&self, name: &str) -> Result<(), StoreError>;
}
