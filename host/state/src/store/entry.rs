//! What the entries of a state file mean.
//!
//! | section | key | value |
//! | --- | --- | --- |
//! | keys | a key | its [`Header`], and then its state |
//! | keys | a key, a zero and a page's number | that page of a large list or map |
//! | each domain's timers | a time and a key | [`PENDING`] |
//!
//! An empty value is a tombstone. Pages need none, as their key's header lists those that are in use.

use plimsoll_time::{Domain, Timestamp};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::error::Result;

pub(crate) const DOMAINS: [Domain; 2] = [Domain::Event, Domain::Processing];

pub(crate) const PENDING: &[u8] = &[1];
pub(crate) const TOMBSTONE: &[u8] = &[];

const TIME_BYTES: usize = size_of::<u64>();
const PAGE_SUFFIX_BYTES: usize = 1 + size_of::<u64>();

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Section {
    Keys,
    Timers(Domain),
}

impl Section {
    /// In the order in which they are written.
    pub const ALL: [Self; 3] = [Self::Keys, Self::Timers(DOMAINS[0]), Self::Timers(DOMAINS[1])];

    #[inline(always)]
    pub fn index(self) -> usize {
        match self {
            Self::Keys => 0,
            Self::Timers(domain) => 1 + domain as usize,
        }
    }

    /// The step's key that an entry of this section belongs to.
    #[inline]
    pub fn owner(self, key: &[u8]) -> &[u8] {
        match self {
            Self::Keys => split_page_key(key).map_or(key, |(owner, _)| owner),
            Self::Timers(_) => split_timer_key(key).1,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Header {
    /// When the key is next woken, in each domain.
    pub wakes: [Option<Timestamp>; 2],
    /// The memory that the key would take, with all of its pages.
    pub size: usize,
    /// In order.
    pub pages: Vec<u64>,
}

impl Header {
    /// Also returns the state's bytes.
    #[inline]
    pub fn split(value: &[u8]) -> Result<(Self, &[u8])> {
        Ok(postcard::take_from_bytes(value)?)
    }
}

pub(crate) type EntryKey = SmallVec<[u8; 64]>;

/// No key has a zero, so a key's pages come right after it.
pub(crate) fn page_key(key: &[u8], page: u64) -> EntryKey {
    let mut bytes = EntryKey::from_slice(key);
    bytes.push(0);
    bytes.extend_from_slice(&page.to_be_bytes());
    bytes
}

/// `None` unless it is a page's.
#[inline]
pub(crate) fn split_page_key(key: &[u8]) -> Option<(&[u8], u64)> {
    let (owner, [0, page @ ..]) = key.split_last_chunk::<PAGE_SUFFIX_BYTES>()? else { return None };
    Some((owner, u64::from_be_bytes(*page)))
}

/// Its bytes are in the order of time.
#[inline(always)]
pub(crate) fn time_bytes(time: Timestamp) -> [u8; TIME_BYTES] {
    (time.0 ^ i64::MIN).to_be_bytes()
}

#[inline]
pub(crate) fn split_timer_key(key: &[u8]) -> (Timestamp, &[u8]) {
    let time = |bytes: &[u8; TIME_BYTES]| Timestamp(i64::from_be_bytes(*bytes) ^ i64::MIN);
    key.split_first_chunk().map_or((Timestamp::MIN, &[]), |(bytes, rest)| (time(bytes), rest))
}
