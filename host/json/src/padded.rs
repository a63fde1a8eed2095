//! A record with other bytes behind it, as in a chunk of lines. Reading it needs no checks of bounds.

use crate::block::{self, Block};

/// A power of two, so that any offset is cheaply brought within it.
pub(crate) const LONGEST: usize = 1024;

/// Its functions may run past the record's end, and never move backwards. So the caller need only check where they end.
#[derive(Clone, Copy)]
pub(crate) struct Padded<'a>(pub &'a [u8; LONGEST + block::SIZE]);

impl Padded<'_> {
    #[inline(always)]
    pub fn byte(self, at: usize) -> u8 {
        self.0[at % LONGEST]
    }

    #[inline(always)]
    pub fn block(self, at: usize) -> Block {
        self.0[at % LONGEST..].first_chunk().map(Block::of).unwrap_or_default()
    }

    #[inline(always)]
    fn find(self, mut at: usize, marks: fn(Block) -> u32) -> Option<usize> {
        loop {
            match marks(self.block(at)) {
                0 if at >= LONGEST => return None,
                0 => at += block::SIZE,
                found => return Some(at + found.trailing_zeros() as usize),
            }
        }
    }

    /// As [`skip_plain_value`](crate::syntax::skip_plain_value).
    #[inline(always)]
    pub fn skip_plain_value(self, start: usize) -> Option<usize> {
        match self.byte(start) {
            b'"' => {
                let end = self.find(start + 1, Block::special_in_text)?;
                (self.byte(end) == b'"').then_some(end + 1)
            }
            first @ b'0'..=b'9' => {
                let end = if first == b'0' {
                    start + 1
                } else {
                    self.find(start + 1, Block::non_digits)?
                };
                let next = self.byte(end);
                (next == b',' || next | 0x20 == b'}').then_some(end)
            }
            _ => None,
        }
    }

    /// An array of one plain value or more, with no spaces.
    #[inline(always)]
    pub fn skip_plain_array(self, start: usize) -> Option<usize> {
        let mut at = Some(start).filter(|&start| self.byte(start) == b'[')?;
        loop {
            at = self.skip_plain_value(at + 1).filter(|&end| end < LONGEST)?;
            match self.byte(at) {
                b',' => {}
                b']' => return Some(at + 1),
                _ => return None,
            }
        }
    }
}
