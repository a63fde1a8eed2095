//! A record that waits in a join for partners.

use std::sync::atomic::{AtomicBool, Ordering};

use plimsoll_batch::{Row, RowPacker, Side, StoredRow};
use plimsoll_state::Stored;
use plimsoll_time::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::holding::Holding;

pub struct Waiting {
    pub(super) row: StoredRow,
    pub(super) key: Option<Box<[u8]>>,
    /// `false` if the key, or a part of it, is null.
    pub(super) can_match: bool,
    /// Atomic only so that the record can be handed to another thread.
    matched: AtomicBool,
}

impl Waiting {
    #[inline]
    pub(super) fn new(row: Row, packer: &mut RowPacker) -> Self {
        let (keyed, index) = row.keyed();
        Self {
            row: packer.pack(row),
            key: row.own_key().map(Box::from),
            can_match: !keyed.null_keys.get(index),
            matched: false.into(),
        }
    }

    #[inline]
    pub(super) fn is_matched(&self) -> bool {
        self.matched.load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn note_match(&self) {
        self.matched.store(true, Ordering::Relaxed);
    }

    pub(super) fn show(&self, side: Side, timestamp: Option<Timestamp>) -> Holding {
        Holding::Record { side: Some(side), timestamp, bytes: self.row.encode().into() }
    }
}

impl Stored for Waiting {
    /// Finding a partner sets `matched` through a shared reference.
    const CHANGES_WHEN_READ: bool = true;

    #[inline]
    fn size(&self) -> usize {
        size_of::<Self>() + self.row.size() + self.key.as_ref().map_or(0, |key| key.len())
    }
}

/// The checkpoint format has the record a second time, if it stands otherwise in a pair.
impl Serialize for Waiting {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.row, &self.key, self.row.embedded(), self.can_match, self.is_matched())
            .serialize(serializer)
    }
}

impl<'a> Deserialize<'a> for Waiting {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        let (row, key, _, can_match, matched) =
            <(_, _, Option<&[u8]>, _, bool)>::deserialize(deserializer)?;
        Ok(Self { row, key, can_match, matched: matched.into() })
    }
}
