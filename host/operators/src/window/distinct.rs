//! A set of canonical JSON values. A checkpoint has it as a list of their bytes.

use foldhash::HashSet;
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

/// What one entry of each set costs, apart from the bytes of a long value.
const SHORT_ENTRY_BYTES: usize = 16;
const LONG_ENTRY_BYTES: usize = 32;

#[derive(Clone, Default)]
pub(super) struct Distinct {
    /// Values of up to eight bytes, padded with zeros, which JSON never has. A third of the memory means far fewer
    /// waits for it.
    short: HashSet<u64>,
    long: HashSet<SmallVec<[u8; 16]>>,
    long_bytes: usize,
}

impl Distinct {
    #[inline]
    pub fn insert(&mut self, json: &[u8]) {
        if json.len() <= size_of::<u64>() {
            self.short.insert(json.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)));
        } else if !self.long.contains(json) {
            self.long.insert(SmallVec::from_slice(json));
            self.long_bytes += json.len() + LONG_ENTRY_BYTES;
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.short.extend(&other.short);
        other.long.iter().for_each(|json| self.insert(json));
    }

    pub fn len(&self) -> usize {
        self.short.len() + self.long.len()
    }

    /// An estimate of the memory that it points to.
    #[inline]
    pub fn size(&self) -> usize {
        self.short.len() * SHORT_ENTRY_BYTES + self.long_bytes
    }
}

impl Serialize for Distinct {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut values = serializer.serialize_seq(Some(self.len()))?;
        for word in &self.short {
            let padding = word.leading_zeros() as usize / 8;
            values.serialize_element(&word.to_le_bytes()[..size_of::<u64>() - padding])?;
        }
        self.long.iter().try_for_each(|json| values.serialize_element(json))?;
        values.end()
    }
}

impl<'a> Deserialize<'a> for Distinct {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        let mut distinct = Self::default();
        Vec::<&[u8]>::deserialize(deserializer)?.into_iter().for_each(|json| distinct.insert(json));
        Ok(distinct)
    }
}
