use std::cell::Cell;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;
use crate::batch::row::{Row, field_names};
use crate::host::encoded;

/// What a function can take as its record: any `Deserialize` type, read as JSON, or [`Bytes`].
/// Implement it yourself for another encoding.
pub trait FromRecord: Sized {
    /// An error makes the record a bad one.
    fn from_record(bytes: &[u8]) -> Result<Self>;

    /// The fields that the host is to decode for [`from_row`](Self::from_row).
    #[doc(hidden)]
    fn fields() -> Vec<&'static str> {
        Vec::new()
    }

    #[doc(hidden)]
    fn from_row(_: Row) -> Option<Self> {
        None
    }
}

/// What a function can emit: any `Serialize` type, written as JSON, or [`Bytes`].
pub trait IntoRecord {
    /// Appends the record to `out`.
    fn write_record(&self, out: &mut Vec<u8>) -> Result;
}

/// A record that is taken or emitted exactly as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bytes(pub Vec<u8>);

impl<T: DeserializeOwned> FromRecord for T {
    fn from_record(bytes: &[u8]) -> Result<Self> {
        Ok(crate::json::from_slice(bytes)?)
    }

    fn fields() -> Vec<&'static str> {
        field_names::<T>()
    }

    #[inline(always)]
    fn from_row(row: Row) -> Option<Self> {
        T::deserialize(row).ok()
    }
}

impl FromRecord for Bytes {
    fn from_record(bytes: &[u8]) -> Result<Self> {
        Ok(Self(bytes.to_vec()))
    }
}

impl<T: Serialize + ?Sized> IntoRecord for T {
    fn write_record(&self, out: &mut Vec<u8>) -> Result {
        Ok(crate::json::append(out, self)?)
    }
}

impl IntoRecord for Bytes {
    fn write_record(&self, out: &mut Vec<u8>) -> Result {
        out.extend_from_slice(&self.0);
        Ok(())
    }
}

/// A record as it has come: its bytes, its decoded fields, or both.
#[derive(Clone, Copy, Default)]
pub struct Data<'a> {
    pub(crate) bytes: &'a [u8],
    /// With a flag to set if the bytes are wanted too. They are then empty unless the batch has them.
    pub(crate) decoded: Option<(Row<'a>, &'a Cell<bool>)>,
}

impl<'a> Data<'a> {
    pub(crate) fn of(bytes: &'a [u8]) -> Self {
        Self { bytes, decoded: None }
    }

    pub(crate) fn bytes(&self) -> &'a [u8] {
        self.decoded.inspect(|(_, is_wanted)| is_wanted.set(true));
        self.bytes
    }

    #[inline(always)]
    pub(crate) fn read<T: FromRecord>(&self) -> Result<T> {
        match self.decoded.and_then(|(row, _)| T::from_row(row)) {
            Some(record) => Ok(record),
            None => self.parse(),
        }
    }

    #[inline(never)]
    fn parse<T: FromRecord>(&self) -> Result<T> {
        T::from_record(self.bytes())
    }
}

pub(crate) fn to_bytes(record: &(impl IntoRecord + ?Sized)) -> Result<Vec<u8>> {
    encoded(&|out| record.write_record(out))
}

/// Reads an accumulator or a position, which starts as its default.
pub(crate) fn load<T: FromRecord + Default>(what: &str, saved: Option<&[u8]>) -> Result<T> {
    let loaded = saved.map_or_else(|| Ok(T::default()), T::from_record);
    loaded.map_err(|error| format!("the {what} cannot be read: {error}").into())
}
