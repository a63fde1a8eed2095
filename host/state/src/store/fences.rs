//! Which of a file's blocks may have a key.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::ByteBuf;

use crate::store::block::{Extent, common_prefix};

/// Blocks in order, each with a key that none of its own keys comes after and that all later ones do.
#[derive(Default)]
pub(super) struct Fences {
    blocks: Vec<(ByteBuf, Extent)>,
    /// What all those keys start with, and each one's next eight bytes. A search mostly reads only these.
    shared: Box<[u8]>,
    starts: Vec<u64>,
}

/// The first ones, with zeros for any that are lacking, as a number in the same order.
#[inline]
pub(crate) fn eight_bytes(bytes: &[u8]) -> u64 {
    let padded = || std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0));
    u64::from_be_bytes(bytes.first_chunk().copied().unwrap_or_else(padded))
}

impl Fences {
    pub fn new(blocks: Vec<(ByteBuf, Extent)>) -> Self {
        let first = blocks.first().map_or(&[][..], |(key, _)| key);
        let length = blocks.iter().map(|(key, _)| common_prefix(first, key)).min().unwrap_or(0);
        let starts = blocks.iter().map(|(key, _)| eight_bytes(&key[length..])).collect();
        Self { shared: first[..length].into(), starts, blocks }
    }

    pub fn len(&self) -> usize {
        self.blocks.len()
    }

    pub fn get(&self, number: usize) -> Option<Extent> {
        self.blocks.get(number).map(|(_, extent)| *extent)
    }

    /// The number of the block for `key`, which is past the last if all are before it.
    #[inline]
    pub fn find(&self, key: &[u8]) -> usize {
        let length = common_prefix(&self.shared, key);
        if length < self.shared.len() {
            return if key.get(length) < self.shared.get(length) { 0 } else { self.len() };
        }
        let start = eight_bytes(&key[length..]);
        let from = self.starts.partition_point(|&other| other < start);
        if self.starts.get(from) != Some(&start) {
            return from;
        }
        let alike = self.starts[from..].partition_point(|&other| other == start);
        from + self.blocks[from..from + alike].partition_point(|(last, _)| last[..] < *key)
    }

    /// The size of its blocks.
    pub fn block_bytes(&self) -> usize {
        self.blocks.iter().map(|(_, extent)| extent.length as usize).sum()
    }

    pub fn memory(&self) -> usize {
        let each = size_of::<(ByteBuf, Extent, u64)>();
        self.blocks.iter().map(|(key, _)| each + key.len().max(32)).sum()
    }
}

impl Serialize for Fences {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.blocks.serialize(serializer)
    }
}

impl<'a> Deserialize<'a> for Fences {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Self::new)
    }
}
