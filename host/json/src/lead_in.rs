//! The text from the end of one value to the start of the next, such as `,"name":`.

use crate::block::{self, Block};
use crate::padded::Padded;

#[derive(Default)]
pub(crate) struct LeadIn {
    text: Vec<u8>,
    /// The start of the text, and a mark for each byte that lies beyond it.
    head: Block,
    beyond: u32,
    /// Where the scanner notes the member's value, if that is wanted.
    pub name: Option<usize>,
}

impl LeadIn {
    pub fn set(&mut self, text: &[u8], name: Option<usize>) {
        let (mut head, length) = ([0; block::SIZE], text.len().min(block::SIZE));
        head[..length].copy_from_slice(&text[..length]);
        text.clone_into(&mut self.text);
        (self.head, self.beyond, self.name) = (Block::of(&head), u32::MAX << length, name);
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.text.len()
    }

    #[inline(always)]
    fn starts(&self, next: Block) -> bool {
        next.same_as(self.head) | self.beyond == u32::MAX
    }

    #[inline(always)]
    pub fn is_at(&self, record: &[u8], at: usize) -> bool {
        let rest = record.get(at..).unwrap_or_default();
        match rest.first_chunk() {
            Some(next) if self.len() <= block::SIZE => self.starts(Block::of(next)),
            _ => rest.starts_with(&self.text),
        }
    }

    #[inline(always)]
    pub fn is_in(&self, padded: Padded, at: usize) -> bool {
        self.starts(padded.block(at))
            && (self.len() <= block::SIZE || self.is_long_at(padded.0, at))
    }

    #[inline(never)]
    fn is_long_at(&self, text: &[u8], at: usize) -> bool {
        self.is_at(text, at)
    }
}
