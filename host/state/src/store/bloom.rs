//! Parquet's split-block Bloom filter: a test reads 32 bytes in one place, which can be prefetched.

use crate::prefetch::prefetch;

/// About one in a hundred keys that are not there then seems to be.
const BITS_PER_KEY: usize = 10;

const SALTS: [u32; 8] = [
    0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d, 0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31,
];

#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Block([u32; 8]);

pub(super) struct BloomFilter(Box<[Block]>);

/// It is part of the format.
#[inline(always)]
pub(super) fn hash(key: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(key)
}

#[inline(always)]
fn bits(hash: u64) -> [u32; 8] {
    SALTS.map(|salt| 1 << ((hash as u32).wrapping_mul(salt) >> 27))
}

impl BloomFilter {
    pub fn of(hashes: &[u64]) -> Self {
        let blocks = (hashes.len() * BITS_PER_KEY).div_ceil(8 * size_of::<Block>());
        let mut filter = Self(vec![Block::default(); blocks].into());
        for &hash in hashes {
            let Block(words) = &mut filter.0[filter.place(hash)];
            words.iter_mut().zip(bits(hash)).for_each(|(word, bit)| *word |= bit);
        }
        filter
    }

    #[inline(always)]
    fn place(&self, hash: u64) -> usize {
        (((hash >> 32) * self.0.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        self.0.get(self.place(hash)).into_iter().for_each(prefetch);
    }

    #[inline(always)]
    pub fn may_have(&self, hash: u64) -> bool {
        self.0.get(self.place(hash)).is_some_and(|Block(words)| {
            words.iter().zip(bits(hash)).fold(0, |missing, (word, bit)| missing | bit & !word) == 0
        })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|block| block.0).flat_map(u32::to_le_bytes).collect()
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        let blocks = bytes.as_chunks::<4>().0.as_chunks::<8>().0;
        Self(blocks.iter().map(|words| Block(words.map(u32::from_le_bytes))).collect())
    }
}

#[test]
fn it_has_all_of_its_keys_and_few_others() {
    let hashes = |numbers: std::ops::Range<u32>| numbers.map(|number| hash(&number.to_le_bytes()));
    let filter = BloomFilter::of(&Vec::from_iter(hashes(0..10_000)));
    let filter = BloomFilter::from_bytes(&filter.to_bytes());
    assert!(hashes(0..10_000).all(|hash| filter.may_have(hash)));
    assert!(hashes(10_000..110_000).filter(|&hash| filter.may_have(hash)).count() < 1500);
}
