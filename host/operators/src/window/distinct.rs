//! A set of canonical JSON values. A checkpoint has it as a list of their bytes, or as pages.

use std::ops::ControlFlow;

use foldhash::HashSet;
use plimsoll_state::{PageVisitor, SortedMap, Stored};
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

/// What one entry of each set costs, apart from the bytes of a long value.
const SHORT_ENTRY_BYTES: usize = 16;
const LONG_ENTRY_BYTES: usize = 32;

/// A smaller set is read and written whole.
const LEAST_PAGED_BYTES: usize = 16 << 10;

#[derive(Clone, Default)]
pub(crate) struct Distinct {
    /// Values of up to eight bytes, padded with zeros, which JSON never has. A third of the memory means far fewer
    /// waits for it.
    short: HashSet<u64>,
    long: HashSet<SmallVec<[u8; 16]>>,
    /// Once memory has run short, all values are here instead. That is slower, and need not fit in memory.
    paged: SortedMap<Member, (), 0>,
    /// Of all but the short ones.
    bytes: usize,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Member(SmallVec<[u8; 16]>);

fn size_of_value(json: &[u8]) -> usize {
    if json.len() <= size_of::<u64>() { SHORT_ENTRY_BYTES } else { json.len() + LONG_ENTRY_BYTES }
}

impl Stored for Member {
    fn size(&self) -> usize {
        size_of_value(&self.0)
    }
}

impl Distinct {
    #[inline]
    pub fn insert(&mut self, json: &[u8]) {
        if !self.paged.is_empty() {
            self.insert_paged(json);
        } else if json.len() <= size_of::<u64>() {
            self.short.insert(json.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)));
        } else if !self.long.contains(json) {
            self.long.insert(SmallVec::from_slice(json));
            self.bytes += size_of_value(json);
        }
    }

    /// It looks first, so that a value which is there changes no page.
    #[inline(never)]
    fn insert_paged(&mut self, json: &[u8]) {
        let member = Member(SmallVec::from_slice(json));
        if self.paged.get(&member).is_none() {
            self.paged.insert(member, ());
            self.bytes += size_of_value(json);
        }
    }

    pub fn for_each(&self, mut take: impl FnMut(&[u8])) {
        for word in &self.short {
            take(&word.to_le_bytes()[..size_of::<u64>() - word.leading_zeros() as usize / 8]);
        }
        self.long.iter().for_each(|json| take(json));
        self.paged.scan(&Member(SmallVec::new()), |Member(json), ()| {
            take(json);
            ControlFlow::Continue(())
        });
    }

    pub fn merge(&mut self, other: &Self) {
        if self.paged.is_empty() && other.paged.is_empty() {
            self.short.extend(&other.short);
            return other.long.iter().for_each(|json| self.insert(json));
        }
        other.for_each(|json| self.insert(json));
    }

    pub fn len(&self) -> usize {
        self.short.len() + self.long.len() + self.paged.len()
    }

    /// An estimate of the memory that it points to.
    #[inline]
    pub fn size(&self) -> usize {
        self.short.len() * SHORT_ENTRY_BYTES + self.bytes
    }

    pub fn visit_pages(&mut self, visitor: &mut PageVisitor) {
        if visitor.is_spilling() && self.paged.is_empty() && self.size() >= LEAST_PAGED_BYTES {
            std::mem::take(self).for_each(|json| self.insert_paged(json));
        }
        self.paged.visit_pages(visitor);
    }
}

impl Serialize for Distinct {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !self.paged.is_empty() {
            return self.paged.serialize(serializer);
        }
        let (mut values, mut result) = (serializer.serialize_seq(Some(self.len()))?, Ok(()));
        self.for_each(|json| {
            if result.is_ok() {
                result = values.serialize_element(json);
            }
        });
        result.and_then(|()| values.end())
    }
}

impl<'a> Deserialize<'a> for Distinct {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        let (paged, mut distinct) =
            (SortedMap::<Member, (), 0>::deserialize(deserializer)?, Self::default());
        if paged.has_stored_pages() {
            return Ok(Self { bytes: paged.size(), paged, ..distinct });
        }
        paged.iter().for_each(|(Member(json), ())| distinct.insert(json));
        Ok(distinct)
    }
}
