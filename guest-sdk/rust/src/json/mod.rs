//! JSON for keys, state, results, and what the host has not decoded of records.
//!
//! Under the host's time checks, `serde_json`'s byte-by-byte loops and small calls cost most of a
//! typical function's time. So each direction has a shortcut for plain values, which gives up on
//! anything unusual or wrong. `serde_json` then does the work, and so defines every result and every
//! error message.

mod block;
mod finite;
mod read;
mod scan;
mod write;

use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use self::read::{methods, read_seed};
pub(crate) use self::scan::word_at;
pub(crate) use self::write::append_short;

#[inline]
pub fn from_slice<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> serde_json::Result<T> {
    read::read(bytes).or_else(|GiveUp| serde_json::from_slice(bytes))
}

#[inline]
pub fn append<T: Serialize + ?Sized>(out: &mut Vec<u8>, value: &T) -> serde_json::Result<()> {
    let start = out.len();
    value.serialize(write::Writer(out)).or_else(|GiveUp| {
        out.truncate(start);
        serde_json::to_writer(out, value)
    })
}

/// For where `null` has a meaning of its own, and so must not stand for NaN or infinity.
pub fn to_finite_vec<T: Serialize>(value: &T) -> serde_json::Result<Vec<u8>> {
    value.serialize(finite::Finite)?;
    let mut out = Vec::new();
    append(&mut out, value).map(|()| out)
}

/// The shortcuts' only error.
#[derive(Debug)]
pub struct GiveUp;

pub type Attempt<T = ()> = Result<T, GiveUp>;

impl fmt::Display for GiveUp {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("not plain JSON")
    }
}

impl std::error::Error for GiveUp {}

impl serde::de::Error for GiveUp {
    fn custom<T>(_: T) -> Self {
        Self
    }
}

impl serde::ser::Error for GiveUp {
    fn custom<T>(_: T) -> Self {
        Self
    }
}

/// `serde_json` gives types with such names a meaning of its own.
#[inline(always)]
pub fn is_reserved(type_name: &str) -> bool {
    type_name.as_bytes().first() == Some(&b'$')
}

#[cfg(test)]
mod tests;
