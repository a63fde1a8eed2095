//! The idempotency keys that a source remembers.
//!
//! A key is stored in its post's frame. Before the frame is deleted, the key is copied to a file. The table
//! that finds a key is only a cache of those two, which is kept while posts come and the tenant has room.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use plimsoll_shares::{Claim, Exceeded, Quota};

use crate::Root;
use crate::queue::frame::{Header, Key};

/// At least this many keys are remembered.
pub const MAX_KEYS: usize = 100_000;

/// The file is cut back to the newest once it has this many.
const MAX_STORED: usize = MAX_KEYS + MAX_KEYS / 10;

/// A key, and its frame's checksum.
const ENTRY_BYTES: usize = size_of::<Key>() + 4;

/// The size of an entry in the hash table, with its control byte and its part of the free slots.
const TABLE_ENTRY_BYTES: usize = (ENTRY_BYTES + 1) * 8 / 7;

/// So many posts can wait with their keys even if guests have taken all of the tenant's memory.
const ALWAYS_ROOM_FOR: usize = 64;

/// The key of a post that is still on the disk.
struct Unstored {
    frame: u64,
    key: Key,
    checksum: u32,
}

pub(super) struct Keys {
    path: PathBuf,
    /// How many entries the file has.
    stored: usize,
    /// Oldest first.
    unstored: VecDeque<Unstored>,
    table: Option<HashMap<Key, u32>>,
    was_used: bool,
    memory: Claim,
    disk: Claim,
}

impl Keys {
    pub fn open(folder: &Path, disk: &Quota, memory: &Quota) -> io::Result<Self> {
        let path = folder.join("keys");
        let length = match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => 0,
            metadata => metadata?.len(),
        };
        let mut this = Self {
            path,
            stored: length as usize / ENTRY_BYTES,
            unstored: VecDeque::new(),
            table: None,
            was_used: false,
            memory: memory.claim(),
            disk: disk.claim(),
        };
        this.disk.set(length);
        Ok(this)
    }

    fn read_file(&mut self) -> io::Result<Vec<u8>> {
        let mut bytes = match fs::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            bytes => bytes?,
        };
        self.stored = self.stored.min(bytes.len() / ENTRY_BYTES);
        bytes.truncate(self.stored * ENTRY_BYTES);
        Ok(bytes)
    }

    fn bytes_in_memory(&self) -> u64 {
        let table = self.table.as_ref().map_or(0, HashMap::capacity) * TABLE_ENTRY_BYTES;
        (table + self.unstored.capacity() * size_of::<Unstored>()) as u64
    }

    /// The checksum of the earlier post with this key.
    pub fn find(&mut self, header: &Header) -> io::Result<Option<u32>> {
        if !header.has_key() {
            return Ok(None);
        }
        self.was_used = true;
        if let Some(table) = &self.table {
            return Ok(table.get(&header.key).copied());
        }
        let file = self.read_file()?;
        let stored = file.as_chunks::<ENTRY_BYTES>().0.iter();
        let all = stored
            .map(|&[key @ .., a, b, c, d]| (key, u32::from_le_bytes([a, b, c, d])))
            .chain(self.unstored.iter().map(|each| (each.key, each.checksum)));
        let found = all.clone().rfind(|(key, _)| *key == header.key).map(|(_, checksum)| checksum);
        let count = self.stored + self.unstored.len();
        let capacity = count + count / 8 + ALWAYS_ROOM_FOR;
        let most = self.bytes_in_memory() + (2 * capacity * TABLE_ENTRY_BYTES) as u64;
        if self.memory.try_set(most).is_ok() {
            self.table.insert(HashMap::with_capacity(capacity)).extend(all);
            self.memory.set(self.bytes_in_memory());
        }
        Ok(found)
    }

    /// Called before posts with `count` new keys are written.
    pub fn make_room(&mut self, count: usize) -> Result<(), Exceeded> {
        let needed = (self.unstored.len() + count).min(MAX_KEYS);
        if needed <= self.unstored.capacity().max(ALWAYS_ROOM_FOR) {
            return Ok(());
        }
        let capacity = (2 * needed).min(MAX_KEYS);
        let more = ((capacity - self.unstored.capacity()) * size_of::<Unstored>()) as u64;
        if self.memory.try_set(self.bytes_in_memory() + more).is_err() {
            self.drop_table();
            self.memory.try_set(self.bytes_in_memory() + more)?;
        }
        self.unstored.reserve_exact(capacity - self.unstored.len());
        Ok(())
    }

    /// `frame` is the post's offset.
    pub fn remember(&mut self, header: &Header, frame: u64) {
        if !header.has_key() {
            return;
        }
        if self.unstored.len() == MAX_KEYS {
            self.unstored.pop_front();
        }
        let Header { key, checksum, .. } = *header;
        self.unstored.push_back(Unstored { frame, key, checksum });
        // A full table is made anew, without the keys that have been forgotten.
        self.table.take_if(|table| table.len() == table.capacity());
        self.table.iter_mut().for_each(|table| _ = table.insert(key, checksum));
        self.memory.set(self.bytes_in_memory());
    }

    /// These posts are lost, so they count if they are sent again.
    pub fn forget(&mut self, frames: Range<u64>) {
        self.unstored.retain(|each| !frames.contains(&each.frame));
        self.drop_table();
    }

    fn drop_table(&mut self) {
        self.table = None;
        self.memory.set(self.bytes_in_memory());
    }

    /// Frees the table unless it has been used since the last call. Returns whether it has.
    pub fn shrink_if_idle(&mut self) -> bool {
        if !self.was_used {
            self.unstored.shrink_to_fit();
            self.drop_table();
        }
        std::mem::take(&mut self.was_used)
    }

    /// Copies the keys of the posts before `offset` to the file.
    pub fn store_before(&mut self, offset: u64) -> io::Result<()> {
        let count = self.unstored.partition_point(|each| each.frame < offset);
        if count == 0 {
            return Ok(());
        }
        let starts_anew = self.stored == 0 || self.stored + count > MAX_STORED;
        let (kept, mut entries) =
            if starts_anew { (0, self.read_file()?) } else { (self.stored, Vec::new()) };
        for Unstored { key, checksum, .. } in self.unstored.range(..count) {
            entries.extend(key.iter().copied().chain(checksum.to_le_bytes()));
        }
        let entries = &entries[entries.len().saturating_sub(MAX_KEYS * ENTRY_BYTES)..];
        let path = if starts_anew { self.path.with_extension("new") } else { self.path.clone() };
        let file = File::options().write(true).create(true).truncate(starts_anew).open(&path)?;
        file.write_all_at(entries, (kept * ENTRY_BYTES) as u64).and_then(|()| file.sync_data())?;
        if starts_anew {
            fs::rename(path, &self.path)
                .and_then(|()| Root::Anywhere.sync_folder_of(&self.path))?;
        }
        self.stored = kept + entries.len() / ENTRY_BYTES;
        self.disk.set((self.stored * ENTRY_BYTES) as u64);
        self.unstored.drain(..count);
        self.unstored.shrink_to(2 * self.unstored.len());
        self.memory.set(self.bytes_in_memory());
        Ok(())
    }
}
