//! Entries in any order, on their way into a state file.

use std::sync::Arc;

use plimsoll_time::{Domain, Timestamp};

use crate::error::{Result, StateError};
use crate::prefetch::prefetch;
use crate::store::block::common_prefix;
use crate::store::entry::{Section, time_bytes};
use crate::store::fences::eight_bytes;
use crate::store::file::StateFile;
use crate::store::writer::{FileOptions, StateFileWriter};
use crate::task::Progress;

/// Fewer entries than this are sorted by comparing their keys.
const LEAST_FOR_A_PASS: usize = 8;
const MOST_PASSES: usize = 16;
const PREFETCH_DISTANCE: usize = 8;

/// Of two entries with one key, the later counts.
#[derive(Default)]
pub(crate) struct WriteBuffer {
    /// Keys and values, end to end.
    bytes: Vec<u8>,
    sections: [Vec<Item>; 3],
    has_too_large: bool,
}

#[derive(Clone, Copy)]
struct Item {
    /// The eight bytes of its key that it is being sorted by.
    digits: u64,
    start: usize,
    key_length: u32,
    value_length: u32,
}

impl Item {
    #[inline(always)]
    fn key(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.start..][..self.key_length as usize]
    }

    #[inline(always)]
    fn value(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.start + self.key_length as usize..][..self.value_length as usize]
    }
}

impl WriteBuffer {
    /// The key is in two parts, and `write_value` appends the value.
    #[inline]
    fn add_with(
        &mut self,
        section: Section,
        key: [&[u8]; 2],
        write_value: impl FnOnce(&mut Vec<u8>),
    ) {
        let start = self.bytes.len();
        key.iter().for_each(|part| _ = plimsoll_batch::append(&mut self.bytes, part));
        let key_end = self.bytes.len();
        write_value(&mut self.bytes);
        self.has_too_large |= u32::try_from(self.bytes.len() - start).is_err();
        let (key_length, value_length) =
            ((key_end - start) as u32, (self.bytes.len() - key_end) as u32);
        self.sections[section.index()].push(Item { digits: 0, start, key_length, value_length });
    }

    /// For a key or a page. `write_value` appends the value.
    #[inline]
    pub fn add(&mut self, key: &[u8], write_value: impl FnOnce(&mut Vec<u8>)) {
        self.add_with(Section::Keys, [&[], key], write_value);
    }

    #[inline]
    pub fn add_timer(&mut self, domain: Domain, time: Timestamp, key: &[u8], value: &[u8]) {
        let write_value = |out: &mut Vec<u8>| _ = plimsoll_batch::append(out, value);
        self.add_with(Section::Timers(domain), [&time_bytes(time), key], write_value);
    }

    #[inline]
    pub fn memory(&self) -> usize {
        self.bytes.len() + self.sections.iter().map(Vec::len).sum::<usize>() * size_of::<Item>()
    }

    /// `None` if it has no entry.
    pub fn write(
        self,
        options: FileOptions,
        progress: &Progress,
    ) -> Result<Option<Arc<StateFile>>> {
        if self.has_too_large {
            return Err(StateError::TooLarge);
        }
        let (mut writer, bytes) = (StateFileWriter::new(options, progress), &self.bytes[..]);
        for (section, mut items) in Section::ALL.into_iter().zip(self.sections) {
            sort(&mut items, bytes, 0, MOST_PASSES);
            for (index, item) in items.iter().enumerate() {
                if let Some(coming) = items.get(index + PREFETCH_DISTANCE) {
                    bytes[coming.start..].first_chunk::<64>().into_iter().for_each(prefetch);
                }
                if items.get(index + 1).is_none_or(|next| next.key(bytes) != item.key(bytes)) {
                    writer.add(section, item.key(bytes), item.value(bytes))?;
                }
            }
        }
        writer.finish()
    }
}

/// By key, and then by age. Comparing keys is a wait for memory, so each pass sorts by a copy of the next eight
/// bytes in which they differ. The first `known` bytes are the same in all, where they have as many.
fn sort(items: &mut [Item], bytes: &[u8], known: usize, passes: usize) {
    if items.len() < LEAST_FOR_A_PASS || passes == 0 {
        return items.sort_unstable_by_key(|item| (item.key(bytes), item.start));
    }
    let rest = |item: &Item, from: usize| item.key(bytes).get(from..).unwrap_or_default();
    let first = rest(&items[0], known);
    let shared = items
        .iter()
        .fold(first, |shared, item| &shared[..common_prefix(shared, rest(item, known))]);
    let from = known + shared.len();
    items.iter_mut().for_each(|item| item.digits = eight_bytes(rest(item, from)));
    items.sort_unstable_by_key(|item| item.digits);
    for alike in items.chunk_by_mut(|a, b| a.digits == b.digits).filter(|alike| alike.len() > 1) {
        sort(alike, bytes, from + 8, passes - 1);
    }
}

#[test]
fn entries_are_sorted_wherever_their_keys_start_to_differ() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let (mut buffer, stem) = (WriteBuffer::default(), random.usize(0..30));
        for _ in 0..random.usize(0..300) {
            let mut key = vec![0; random.usize(stem / 2..=stem)];
            key.extend((0..random.usize(0..20)).map(|_| random.u8(0..9) / 8));
            buffer.add(&key, |_| {});
        }
        let (bytes, items) = (&buffer.bytes, &mut buffer.sections[0]);
        sort(items, bytes, 0, MOST_PASSES);
        assert!(items.iter().map(|item| (item.key(bytes), item.start)).is_sorted());
    }
}
