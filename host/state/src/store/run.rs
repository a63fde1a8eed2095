//! A state file as one table uses it.

use std::ops::Range;
use std::sync::Arc;

use plimsoll_batch::key_group;
use plimsoll_time::{Domain, Timestamp};
use serde::{Deserialize, Serialize};

use crate::store::entry::{DOMAINS, Header, split_timer_key, time_bytes};
use crate::store::file::StateFile;

#[derive(Clone)]
pub struct Run {
    pub file: Arc<StateFile>,
    /// The key groups that count. After rescaling, the file has others' too.
    pub groups: Range<usize>,
    pub fired: Fired,
}

/// For each domain, the key of the last timer that has fired since a run was written.
///
/// Timers fire in the order of their keys. So this one mark deletes all of the run's timers before it, and expiry
/// writes nothing.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Fired([Vec<u8>; 2]);

impl Fired {
    /// It comes after every key, as no UTF-8 has this byte.
    pub(crate) const ALL_KEYS: &[u8] = &[0xff];

    pub(super) fn mark(&self, domain: Domain) -> &[u8] {
        &self.0[domain as usize]
    }

    #[inline]
    fn includes(&self, domain: Domain, time: Timestamp, key: &[u8]) -> bool {
        let mark = self.mark(domain);
        !mark.is_empty() && (time, key) <= split_timer_key(mark)
    }

    #[inline]
    pub(crate) fn note(&mut self, domain: Domain, time: Timestamp, key: &[u8]) {
        if !self.includes(domain, time, key) {
            let mark = &mut self.0[domain as usize];
            mark.clear();
            mark.extend_from_slice(&time_bytes(time));
            plimsoll_batch::append(mark, key);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.iter().all(Vec::is_empty)
    }

    pub(super) fn clear(&mut self) {
        self.0.iter_mut().for_each(Vec::clear);
    }

    pub(super) fn include(&mut self, other: &Self) {
        let later = self.0.iter_mut().zip(&other.0).filter(|(own, other)| **own < **other);
        later.for_each(|(own, other)| own.clone_from(other));
    }

    /// Whether the key has woken since it was stored like this. It then has a newer version, or has been removed. So a
    /// key that goes when it wakes needs no tombstone, unless it has pages that its newer version may still use.
    #[inline]
    pub(super) fn has_outdated(&self, key: &[u8], header: &Header) -> bool {
        let has_woken = |(domain, wake): (Domain, Option<Timestamp>)| {
            wake.is_some_and(|time| self.includes(domain, time, key))
        };
        header.pages.is_empty() && DOMAINS.into_iter().zip(header.wakes).any(has_woken)
    }
}

impl Run {
    pub(super) fn of_whole(file: Arc<StateFile>, fired: Fired) -> Self {
        Self { groups: file.root.groups.clone(), file, fired }
    }

    /// Whether a key of the file, or of this table, is among those that count.
    #[inline]
    pub(super) fn covers(&self, key: &[u8]) -> bool {
        self.groups.contains(&key_group(key))
    }

    pub(super) fn is_whole(&self) -> bool {
        self.groups == self.file.root.groups
    }

    /// Its part of something that the whole file has.
    fn share(&self, whole: u64) -> u64 {
        (whole * self.groups.len() as u64).div_ceil(self.file.root.groups.len().max(1) as u64)
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.share(self.file.length())
    }

    /// About how many keys and pages it has, tombstones included.
    pub(super) fn entries(&self) -> u64 {
        self.share(self.file.root.entries)
    }
}
