//! Writes a state file from entries that come in order.

use std::ops::Range;
use std::sync::Arc;

use serde_bytes::ByteBuf;

use crate::disk::FileWriter;
use crate::error::{Result, StateError};
use crate::store::block::{BlockBuilder, Extent, common_prefix};
use crate::store::bloom::{self, BloomFilter};
use crate::store::entry::Section;
use crate::store::fences::Fences;
use crate::store::file::{MAGIC, Root, StateFile};
use crate::task::Progress;

/// A lookup reads, checks and searches one whole block.
const BLOCK_BYTES: usize = 1280;
const INDEX_BLOCK_BYTES: usize = 1024;

/// However long the keys are, the root has only a small part of them.
const LEAST_IN_INDEX_BLOCK: usize = 32;
const KEYS_PER_FILTER: usize = 1 << 16;
const WRITTEN_AT_ONCE: usize = 256 << 10;

/// What a new file is for.
#[derive(Clone)]
pub(crate) struct FileOptions {
    pub groups: Range<usize>,
    /// A file of up to this size stays in memory.
    pub most_in_memory: usize,
}

pub(super) struct StateFileWriter<'a> {
    progress: &'a Progress<'a>,
    most_in_memory: usize,
    /// `None` until there is enough to write.
    file: Option<Box<dyn FileWriter>>,
    unwritten: Vec<u8>,
    written: u64,
    checksum: crc32fast::Hasher,
    root: Root,
    section: Section,
    block: BlockBuilder,
    index_block: BlockBuilder,
    indexed: usize,
    index: Vec<(ByteBuf, Extent)>,
    hashes: Vec<u64>,
    filters: Vec<(ByteBuf, Extent)>,
}

impl<'a> StateFileWriter<'a> {
    pub fn new(
        FileOptions { groups, most_in_memory }: FileOptions,
        progress: &'a Progress,
    ) -> Self {
        Self {
            progress,
            most_in_memory,
            file: None,
            unwritten: Vec::new(),
            written: 0,
            checksum: crc32fast::Hasher::new(),
            root: Root { groups, ..Root::default() },
            section: Section::Keys,
            block: BlockBuilder::default(),
            index_block: BlockBuilder::default(),
            indexed: 0,
            index: Vec::new(),
            hashes: Vec::new(),
            filters: Vec::new(),
        }
    }

    /// Sections come in their order too.
    #[inline]
    pub fn add(&mut self, section: Section, key: &[u8], value: &[u8]) -> Result<()> {
        if section != self.section {
            self.end_section()?;
            self.section = section;
        } else if self.block.bytes.len() + value.len() > BLOCK_BYTES {
            self.end_block(Some(key))?;
        }
        self.block.add(key, value);
        if section == Section::Keys {
            self.root.entries += 1;
            self.hashes.push(bloom::hash(key));
        }
        Ok(())
    }

    fn append(&mut self, block: &[u8]) -> Extent {
        Extent::write(block, self.written + self.unwritten.len() as u64, &mut self.unwritten)
    }

    /// `next` is the section's next key, if it has one.
    fn end_block(&mut self, next: Option<&[u8]>) -> Result<()> {
        if self.block.bytes.is_empty() {
            return Ok(());
        }
        let mut block = std::mem::take(&mut self.block);
        let extent = self.append(&block.bytes);
        // Any key between the two blocks will do, so a short one is taken.
        let between =
            next.and_then(|next| next.split_at_checked(common_prefix(&block.last_key, next) + 1));
        let fence = between
            .filter(|(_, rest)| !rest.is_empty())
            .map_or(&*block.last_key, |(start, _)| start);
        self.index_block.add(fence, postcard::to_slice(&extent, &mut [0; 20])?);
        self.indexed += 1;
        let is_full = self.index_block.bytes.len() >= INDEX_BLOCK_BYTES
            && self.indexed >= LEAST_IN_INDEX_BLOCK;
        if is_full || next.is_none() {
            let index_block = std::mem::take(&mut self.index_block.bytes);
            let extent = self.append(&index_block);
            self.index.push((ByteBuf::from(fence), extent));
            self.indexed = 0;
        }
        if self.hashes.len() >= KEYS_PER_FILTER || (next.is_none() && !self.hashes.is_empty()) {
            let extent = self.append(&BloomFilter::of(&self.hashes).to_bytes());
            self.filters.push((ByteBuf::from(fence), extent));
            self.hashes.clear();
        }
        block.bytes.clear();
        self.block = block;
        if self.unwritten.len() >= WRITTEN_AT_ONCE { self.write_out() } else { Ok(()) }
    }

    fn end_section(&mut self) -> Result<()> {
        self.end_block(None)?;
        self.root.indexes[self.section.index()] = Fences::new(std::mem::take(&mut self.index));
        Ok(())
    }

    fn write_out(&mut self) -> Result<()> {
        self.progress.check()?;
        let file = self.file.take().map_or_else(|| self.progress.disk.create(), Ok)?;
        self.file.insert(file).write(&self.unwritten)?;
        self.checksum.update(&self.unwritten);
        self.written += self.unwritten.len() as u64;
        self.unwritten.clear();
        Ok(())
    }

    /// `None` if it has no entry.
    pub fn finish(mut self) -> Result<Option<Arc<StateFile>>> {
        self.end_section()?;
        if self.written == 0 && self.unwritten.is_empty() {
            return Ok(None);
        }
        self.root.filters = Fences::new(std::mem::take(&mut self.filters));
        let root = self.append(&postcard::to_stdvec(&self.root)?);
        let length = u32::try_from(root.length).map_err(|_| StateError::TooLarge)?;
        self.unwritten.extend(length.to_le_bytes().iter().chain(MAGIC));
        if self.file.is_some() || self.unwritten.len() > self.most_in_memory {
            self.write_out()?;
        }
        self.checksum.update(&self.unwritten);
        self.unwritten.shrink_to_fit();
        let contents = self.file.map_or_else(|| Arc::new(self.unwritten) as _, FileWriter::finish);
        Ok(Some(Arc::new(StateFile {
            contents,
            checksum: self.checksum.finalize(),
            root: self.root,
        })))
    }
}
