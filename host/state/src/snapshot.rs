//! Writes out all keys as they were at one instant, a few at a time, while they go on changing.
//!
//! A key that is about to change is written first. So taking the cut costs nothing however many keys
//! there are, and no key is copied twice.

use std::any::Any;
use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use plimsoll_batch::as_bytes;
use plimsoll_time::Timestamp;

/// State that a checkpoint can hold. Its serialized form is part of the checkpoint format.
pub trait Stored: Serialize + DeserializeOwned + Send + 'static {
    /// Tells `note` the state version of each part that a guest wrote.
    fn versions(&self, _note: &mut impl FnMut(u32)) {}

    /// An estimate of the memory that it points to.
    fn size(&self) -> usize;

    /// Prefetches what a timer will read that is `hops` pointers away.
    fn prefetch(&self, _hops: usize) {}
}

/// The state of a step that has none.
impl Stored for () {
    fn size(&self) -> usize {
        0
    }
}

/// A step's keys on one worker, written out.
#[derive(Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// [`StoredKey`]s, end to end, in pieces so that growing never copies them.
    pub pieces: Vec<Vec<u8>>,
    pub keys: u64,
    pub versions: BTreeSet<u32>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredKey<'a> {
    /// Canonical JSON.
    #[serde(serialize_with = "as_bytes")]
    pub key: &'a [u8],
    /// When it is next woken, in event time and in processing time.
    pub(crate) wakes: [Option<Timestamp>; 2],
    #[serde(serialize_with = "as_bytes")]
    value: &'a [u8],
}

/// A step's keys on one worker as they are in memory, on their way to the step's next version.
pub struct LiveKeys(Box<dyn Any + Send>);

impl LiveKeys {
    pub(crate) fn new(keys: impl Any + Send) -> Self {
        Self(Box::new(keys))
    }

    pub(crate) fn open<T: Any>(self) -> Result<T, Unreadable> {
        self.0.downcast().map(|keys| *keys).map_err(|_| Unreadable)
    }
}

/// The bytes do not hold what the step's state looks like.
#[derive(Debug)]
pub struct Unreadable;

impl<'a> StoredKey<'a> {
    /// The keys in what a [`Snapshot`] held.
    pub fn all(mut bytes: &'a [u8]) -> impl Iterator<Item = Result<Self, Unreadable>> {
        std::iter::from_fn(move || {
            let rest = Some(std::mem::take(&mut bytes)).filter(|rest| !rest.is_empty())?;
            Some(postcard::take_from_bytes(rest).map_err(|_| Unreadable).map(|(key, rest)| {
                bytes = rest;
                key
            }))
        })
    }

    pub fn state<S: Stored>(&self) -> Result<S, Unreadable> {
        postcard::from_bytes(self.value).map_err(|_| Unreadable)
    }
}

const PIECE_BYTES: usize = 256 << 10;

pub(crate) struct SnapshotWriter {
    /// For each slot that there was at the cut, whether it is still to be written.
    pub unwritten: Vec<bool>,
    /// All slots before this one have been written.
    pub next: usize,
    pub snapshot: Snapshot,
    value: Vec<u8>,
}

impl SnapshotWriter {
    pub fn new(slots: usize) -> Self {
        Self {
            unwritten: vec![true; slots],
            next: 0,
            snapshot: Snapshot::default(),
            value: Vec::new(),
        }
    }

    pub fn write(&mut self, key: &[u8], wakes: [Option<Timestamp>; 2], state: &impl Stored) {
        let Snapshot { pieces, keys, versions } = &mut self.snapshot;
        *keys += 1;
        state.versions(&mut |version| _ = versions.insert(version));
        self.value.clear();
        append(&mut self.value, state);
        if pieces.last().is_none_or(|piece| piece.len() >= PIECE_BYTES) {
            // The first grows as needed, as most steps have few keys.
            pieces.push(Vec::with_capacity(pieces.len().min(1) * (PIECE_BYTES + 1024)));
        }
        if let Some(piece) = pieces.last_mut() {
            append(piece, &StoredKey { key, wakes, value: &self.value });
        }
    }
}

#[inline]
fn append(out: &mut Vec<u8>, value: &impl Serialize) {
    // Writing to a `Vec` cannot fail, and every sequence here knows its length.
    let _ = postcard::to_io(value, out);
}
