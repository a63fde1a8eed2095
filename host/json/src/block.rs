//! Sixteen bytes at a time. Every 64-bit processor has the instructions for that.

use wide::{i8x16, u8x16};

pub(crate) const SIZE: usize = 16;

/// Each kind of mark has a bit for each byte, the first of them lowest.
#[derive(Clone, Copy, Default)]
pub(crate) struct Block(u8x16);

impl Block {
    #[inline(always)]
    pub fn of(bytes: &[u8; SIZE]) -> Self {
        Self(u8x16::from_array(*bytes))
    }

    #[inline(always)]
    fn equal(self, byte: u8) -> u8x16 {
        self.0.simd_eq(u8x16::splat(byte))
    }

    #[inline(always)]
    pub fn same_as(self, other: Self) -> u32 {
        self.0.simd_eq(other.0).to_bitmask()
    }

    /// Quotes, backslashes, control characters and bytes beyond ASCII.
    #[inline(always)]
    pub fn special_in_text(self) -> u32 {
        // As signed numbers, the bytes beyond ASCII are below a space too.
        let low = self.0.cast_signed().simd_lt(i8x16::splat(0x20)).cast_unsigned();
        (self.equal(b'"') | self.equal(b'\\') | low).to_bitmask()
    }

    #[inline(always)]
    pub fn non_digits(self) -> u32 {
        // This moves the digits to the ten lowest signed numbers.
        let moved = (self.0 + u8x16::splat(0x80 - b'0')).cast_signed();
        moved.simd_gt(i8x16::splat(i8::MIN + 9)).to_bitmask()
    }
}

/// The first byte from `at` on that `marks` marks, and its place. `None` if there is none, or the text is
/// shorter than a block.
#[inline(always)]
pub(crate) fn find(text: &[u8], mut at: usize, marks: fn(Block) -> u32) -> Option<(usize, u8)> {
    let last = text.len().checked_sub(SIZE)?;
    loop {
        // Near the end, the block reaches back instead.
        let start = at.min(last);
        let found =
            marks(Block::of(text.get(start..)?.first_chunk()?)).wrapping_shr((at - start) as u32);
        if found != 0 {
            let end = at + found.trailing_zeros() as usize;
            return Some((end, *text.get(end)?));
        } else if start == last {
            return None;
        }
        at += SIZE;
    }
}

/// Lines are short, and a search that starts anew for each spends most of its time starting.
#[inline(always)]
pub fn for_each_line_end(text: &[u8], mut found: impl FnMut(usize)) {
    let (groups, rest) = text.as_chunks::<{ 4 * SIZE }>();
    for (index, group) in groups.iter().enumerate() {
        let blocks = group.as_chunks().0.iter().rev();
        let mut ends = blocks.fold(0, |ends, block| {
            ends << SIZE | u64::from(Block::of(block).equal(b'\n').to_bitmask())
        });
        while ends != 0 {
            found(index * group.len() + ends.trailing_zeros() as usize);
            ends &= ends - 1;
        }
    }
    let start = text.len() - rest.len();
    (start..text.len()).filter(|&at| text[at] == b'\n').for_each(found);
}
