//! Looks keys up in one run, many at a time. It goes a level at a time: filters, index blocks, and then blocks.

use std::ops::Range;

use crate::disk::File;
use crate::error::Result;
use crate::prefetch::prefetch;
use crate::store::block::{self, BlockSearch, Extent};
use crate::store::bloom::BloomFilter;
use crate::store::entry::Section;
use crate::store::fences::Fences;
use crate::store::run::Run;

/// Blocks that are no further apart than this are read together, up to a size.
const MOST_SKIPPED: u64 = 4 << 10;
const MOST_READ_AT_ONCE: u64 = 128 << 10;

#[derive(Clone, Copy)]
pub(super) struct Wanted<'k> {
    pub key: &'k [u8],
    /// For filters.
    pub hash: u64,
    pub group: usize,
    /// The caller's number for it.
    pub number: usize,
}

/// The first of a file's filters or index blocks, as many as there is room for. Each is read when it is first used.
///
/// Keys come in no order, so no block is more likely to be used than another, and a fixed choice is as good as any.
struct Cache<T> {
    blocks: Vec<Option<T>>,
    bytes: usize,
}

impl<T> Cache<T> {
    const EMPTY: Self = Self { blocks: Vec::new(), bytes: 0 };

    /// Takes what it needs of `room`.
    fn resize(&mut self, fences: &Fences, room: &mut usize) {
        let sizes = || (0..).map_while(|number| Some(fences.get(number)?.length as usize));
        let count = sizes()
            .take_while(|&size| room.checked_sub(size).map(|left| *room = left).is_some())
            .count();
        self.blocks.resize_with(count, || None);
        self.bytes = sizes()
            .zip(&self.blocks)
            .filter_map(|(size, block)| block.as_ref().map(|_| size))
            .sum();
    }

    /// Reads those of these blocks that it has room for and lacks.
    fn fill(
        &mut self,
        (fences, numbers): (&Fences, impl Iterator<Item = usize>),
        device: &mut Device,
        parse: impl Fn(&[u8]) -> T,
    ) -> Result<()> {
        let is_missing = |number: &usize| matches!(self.blocks.get(*number), Some(None));
        let mut missing: Vec<_> = numbers
            .filter(is_missing)
            .filter_map(|number| Some((number, fences.get(number)?)))
            .collect();
        missing.sort_unstable_by_key(|(number, _)| *number);
        missing.dedup();
        device.read(&missing, |block, items| {
            self.blocks[items[0].0] = Some(parse(block));
            self.bytes += items[0].1.length as usize;
            Ok(())
        })
    }

    #[inline(always)]
    fn get(&self, number: usize) -> Option<&T> {
        self.blocks.get(number)?.as_ref()
    }
}

/// Reads one file's blocks.
struct Device<'a> {
    file: &'a dyn File,
    reads: &'a mut Reads,
}

/// What the lookups of one batch share.
#[derive(Default)]
pub(super) struct Reads {
    /// Whether to announce reads first. That costs a system call, and helps only if they go to the device.
    pub is_ahead: bool,
    pub count: u32,
    buffer: Vec<u8>,
}

impl Device<'_> {
    /// Calls `take` with each block, and with the items that name it. They are in the order of their blocks.
    fn read<T>(
        &mut self,
        items: &[(T, Extent)],
        mut take: impl FnMut(&[u8], &[(T, Extent)]) -> Result<()>,
    ) -> Result<()> {
        let mut parts: Vec<Range<u64>> = Vec::new();
        for Range { start, end } in items.iter().map(|(_, extent)| extent.range()) {
            match parts.last_mut() {
                Some(part) if end == part.end => {}
                Some(part)
                    if start <= part.end + MOST_SKIPPED
                        && end <= part.start + MOST_READ_AT_ONCE =>
                {
                    part.end = end
                }
                _ => parts.push(start..end),
            }
        }
        if self.reads.is_ahead && parts.len() > 1 {
            self.file.read_ahead(&parts);
        }
        let mut blocks = items.chunk_by(|a, b| a.1 == b.1).peekable();
        for part in parts {
            block::read(self.file, part.clone(), &mut self.reads.buffer)?;
            self.reads.count += 1;
            while let Some(items) = blocks.next_if(|items| part.contains(&items[0].1.offset)) {
                let bytes = &self.reads.buffer[(items[0].1.offset - part.start) as usize..];
                take(items[0].1.checked(self.file, bytes)?, items)?;
            }
        }
        if self.reads.buffer.capacity() as u64 > 2 * MOST_READ_AT_ONCE {
            self.reads.buffer = Vec::new();
        }
        Ok(())
    }
}

pub(super) struct RunReader {
    pub run: Run,
    filters: Cache<BloomFilter>,
    index: Cache<Box<[u8]>>,
    /// What stays in memory of the file, and what could.
    root_bytes: usize,
    pub cache_wanted: usize,
}

impl RunReader {
    pub fn new(run: Run) -> Self {
        let cache_wanted =
            run.file.root.filters.block_bytes() + run.file.index(Section::Keys).block_bytes();
        Self {
            root_bytes: run.file.memory(),
            cache_wanted,
            run,
            filters: Cache::EMPTY,
            index: Cache::EMPTY,
        }
    }

    pub fn memory(&self) -> usize {
        self.root_bytes + self.filters.bytes + self.index.bytes
    }

    /// These two take what they need of `room`.
    pub fn cache_index(&mut self, room: &mut usize) {
        self.index.resize(self.run.file.index(Section::Keys), room);
    }

    pub fn cache_filters(&mut self, room: &mut usize) {
        self.filters.resize(&self.run.file.root.filters, room);
    }

    /// Calls `found` for each key that has an entry here, with its value.
    pub fn look_up(
        &mut self,
        wanted: &[Wanted],
        reads: &mut Reads,
        mut found: impl FnMut(&Run, Wanted, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let Self { run, filters, index, .. } = self;
        let device = &mut Device { file: &*run.file.contents, reads };
        let mut candidates = candidates(run, filters, wanted, device)?;
        candidates.sort_unstable_by_key(|wanted| wanted.key);
        let blocks = blocks_of(run.file.index(Section::Keys), index, candidates, device)?;
        device.read(&blocks, |block, items| {
            let mut search = BlockSearch::default();
            items.iter().try_for_each(|&(wanted, _)| match search.seek(block, wanted.key) {
                Some((value, true)) => found(run, wanted, value),
                _ => Ok(()),
            })
        })
    }
}

/// The keys that the run may have. A filter that has no room in memory would cost as much to read as the block.
fn candidates<'k>(
    run: &Run,
    filters: &mut Cache<BloomFilter>,
    wanted: &[Wanted<'k>],
    device: &mut Device,
) -> Result<Vec<Wanted<'k>>> {
    let fences = &run.file.root.filters;
    let numbers = wanted.iter().map(|wanted| {
        let number =
            if run.groups.contains(&wanted.group) { fences.find(wanted.key) } else { fences.len() };
        filters.get(number).inspect(|filter| filter.prefetch(wanted.hash));
        number
    });
    let numbers: Vec<_> = numbers.collect();
    filters.fill((fences, numbers.iter().copied()), device, BloomFilter::from_bytes)?;
    let candidates = wanted.iter().zip(numbers).filter(|&(wanted, number)| {
        number < fences.len()
            && filters.get(number).is_none_or(|filter| filter.may_have(wanted.hash))
    });
    Ok(candidates.map(|(wanted, _)| *wanted).collect())
}

/// Each key with the block that would have it. Both are in order.
fn blocks_of<'k>(
    fences: &Fences,
    index: &mut Cache<Box<[u8]>>,
    keys: Vec<Wanted<'k>>,
    device: &mut Device,
) -> Result<Vec<(Wanted<'k>, Extent)>> {
    let keys = keys.into_iter().filter_map(|wanted| {
        let number = fences.find(wanted.key);
        Some(((wanted, number), fences.get(number)?))
    });
    let (keys, mut blocks): (Vec<_>, _) = (keys.collect(), Vec::new());
    index.fill((fences, keys.iter().map(|((_, number), _)| *number)), device, |block| {
        block.into()
    })?;
    let mut search = |block: &[u8], keys: &[((Wanted<'k>, usize), Extent)]| {
        let mut search = BlockSearch::default();
        for &((wanted, _), _) in keys {
            if let Some((extent, _)) = search.seek(block, wanted.key) {
                blocks.push((wanted, postcard::from_bytes(extent)?));
            }
        }
        Ok(())
    };
    let (cached, others) =
        keys.split_at(keys.partition_point(|((_, number), _)| *number < index.blocks.len()));
    let coming = |keys: &[((Wanted, usize), Extent)]| {
        index.get(keys[0].0.1).map_or(&[][..], |block| block.as_chunks::<256>().0)
    };
    let mut ahead = cached.chunk_by(|a, b| a.1 == b.1).skip(1).map(coming);
    for keys in cached.chunk_by(|a, b| a.1 == b.1) {
        ahead.next().into_iter().flatten().for_each(prefetch);
        index.get(keys[0].0.1).map_or(Ok(()), |block| search(block, keys))?;
    }
    device.read(others, search)?;
    Ok(blocks)
}
