//! A block: entries in the order of their keys, and then a CRC-32.
//!
//! An entry is three varints and two strings: how many bytes its key shares with the one before, the lengths of the
//! rest of the key and of the value, and those two.

use std::cmp::Ordering;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::disk::File;
use crate::error::Result;

const CHECKSUM_BYTES: usize = 4;

/// A block's place in its file, with its checksum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Extent {
    pub offset: u64,
    pub length: u64,
}

impl Extent {
    pub fn range(self) -> Range<u64> {
        self.offset..self.offset.saturating_add(self.length)
    }

    /// Replaces `bytes` with the block, less its checksum.
    pub fn read(self, file: &dyn File, bytes: &mut Vec<u8>) -> Result<()> {
        read(file, self.range(), bytes)?;
        let length = self.checked(file, bytes)?.len();
        bytes.truncate(length);
        Ok(())
    }

    /// `bytes` start with this block. Returns it, less its checksum.
    pub fn checked<'a>(self, file: &dyn File, bytes: &'a [u8]) -> Result<&'a [u8]> {
        match bytes.get(..self.length as usize).and_then(<[u8]>::split_last_chunk) {
            Some((block, stored)) if *stored == checksum(self.offset, block) => Ok(block),
            _ => Err(file.damaged()),
        }
    }

    /// Appends the block and its checksum to `out`, whose end is at `offset` in the file.
    pub fn write(block: &[u8], offset: u64, out: &mut Vec<u8>) -> Self {
        out.extend_from_slice(block);
        out.extend_from_slice(&checksum(offset, block));
        Self { offset, length: (block.len() + CHECKSUM_BYTES) as u64 }
    }
}

/// It starts from the offset, so a whole block in the wrong place does not match.
fn checksum(offset: u64, block: &[u8]) -> [u8; CHECKSUM_BYTES] {
    let mut hasher = crc32fast::Hasher::new_with_initial(offset as u32);
    hasher.update(block);
    hasher.finalize().to_le_bytes()
}

/// Replaces `bytes` with that part of the file.
pub(super) fn read(file: &dyn File, part: Range<u64>, bytes: &mut Vec<u8>) -> Result<()> {
    if part.end > file.length() {
        return Err(file.damaged());
    }
    bytes.resize(part.end.saturating_sub(part.start) as usize, 0);
    file.read_at(part.start, bytes)
}

#[inline]
pub(super) fn common_prefix(one: &[u8], other: &[u8]) -> usize {
    let (ones, others) = (one.as_chunks::<8>().0, other.as_chunks::<8>().0);
    let whole = ones.iter().zip(others).take_while(|(a, b)| a == b).count() * 8;
    whole + one[whole..].iter().zip(&other[whole..]).take_while(|(a, b)| a == b).count()
}

#[inline(always)]
fn write_varint(out: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[derive(Default)]
pub(super) struct BlockBuilder {
    pub bytes: Vec<u8>,
    /// It stays when the block is cleared.
    pub last_key: Vec<u8>,
}

impl BlockBuilder {
    #[inline]
    pub fn add(&mut self, key: &[u8], value: &[u8]) {
        let shared = if self.bytes.is_empty() { 0 } else { common_prefix(&self.last_key, key) };
        for number in [shared, key.len() - shared, value.len()] {
            write_varint(&mut self.bytes, number);
        }
        plimsoll_batch::append(&mut self.bytes, &key[shared..]);
        plimsoll_batch::append(&mut self.bytes, value);
        self.last_key.truncate(shared);
        plimsoll_batch::append(&mut self.last_key, &key[shared..]);
    }
}

struct RawEntry<'a> {
    shared: usize,
    rest_of_key: &'a [u8],
    value: Range<usize>,
}

/// `None` at the block's end.
#[inline(always)]
fn entry_at(block: &[u8], at: usize) -> Option<RawEntry<'_>> {
    let ([shared, key_length, value_length], rest) = match *block.get(at..)? {
        [a, b, c, ref rest @ ..] if a | b | c < 0x80 => ([a, b, c].map(usize::from), rest),
        ref long => postcard::take_from_bytes(long).ok()?,
    };
    let (rest_of_key, rest) = rest.split_at_checked(key_length)?;
    let start = block.len() - rest.len();
    (value_length <= rest.len()).then(|| RawEntry {
        shared,
        rest_of_key,
        value: start..start + value_length,
    })
}

/// Goes through a block's entries.
#[derive(Default)]
pub(super) struct BlockCursor {
    pub key: Vec<u8>,
    pub value: Range<usize>,
}

impl BlockCursor {
    pub fn restart(&mut self) {
        self.value = 0..0;
    }

    /// `false` at the block's end.
    #[inline]
    pub fn advance(&mut self, block: &[u8]) -> bool {
        let Some(entry) = entry_at(block, self.value.end) else { return false };
        self.key.truncate(entry.shared);
        plimsoll_batch::append(&mut self.key, entry.rest_of_key);
        self.value = entry.value;
        true
    }
}

/// Finds keys in one block, in their order, without putting any entry's key together.
#[derive(Default)]
pub(super) struct BlockSearch<'k> {
    at: usize,
    wanted: &'k [u8],
    /// How many bytes `wanted` shares with the key before `at`.
    matched: usize,
}

impl<'k> BlockSearch<'k> {
    /// The value of the first entry that is not before `key`, and whether that has this very key.
    #[inline]
    pub fn seek<'b>(&mut self, block: &'b [u8], key: &'k [u8]) -> Option<(&'b [u8], bool)> {
        self.matched = self.matched.min(common_prefix(self.wanted, key));
        self.wanted = key;
        loop {
            let RawEntry { shared, rest_of_key, value } = entry_at(block, self.at)?;
            // With more in common with the last key than `key` has, it is as much too low as that was.
            if shared <= self.matched {
                let more = common_prefix(rest_of_key, &key[shared..]);
                match rest_of_key.get(more).cmp(&key.get(shared + more)) {
                    Ordering::Less => self.matched = shared + more,
                    order => return Some((&block[value], order.is_eq())),
                }
            }
            self.at = value.end;
        }
    }
}

#[test]
fn a_search_finds_what_a_sorted_map_does() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut keys = |count: usize| {
        let key = |_| (0..random.usize(0..12)).map(|_| random.u8(0..3)).collect();
        (0..count).map(key).collect::<std::collections::BTreeSet<Vec<u8>>>()
    };
    for _ in 0..300 {
        let (stored, wanted, mut block) = (keys(40), keys(60), BlockBuilder::default());
        stored.iter().for_each(|key| block.add(key, &key.repeat(20)));
        let mut search = BlockSearch::default();
        for key in &wanted {
            let expected =
                stored.range(key.clone()..).next().map(|next| (next.repeat(20), next == key));
            let found = search.seek(&block.bytes, key);
            assert_eq!(found.map(|(value, is_it)| (value.to_vec(), is_it)), expected);
        }
        let mut cursor = BlockCursor::default();
        assert!(
            std::iter::from_fn(|| cursor.advance(&block.bytes).then(|| cursor.key.clone()))
                .eq(stored)
        );
    }
}
