//! Keys hash into a fixed number of key groups, and each worker owns a range of those.
//!
//! Checkpoints file keys by group, so the hash and the number of groups are part of their format. No result
//! depends on either.

use std::ops::Range;

pub const KEY_GROUPS: usize = 4096;

/// The key of a step's broadcast state. Every worker has a copy, and the key's owner speaks for all. It is no JSON,
/// and sorts before any, so that it wakes before the other keys of its time.
pub const BROADCAST_KEY: &[u8] = b"!broadcast";

/// `key` is canonical JSON.
#[inline(always)]
pub fn key_group(key: &[u8]) -> usize {
    xxhash_rust::xxh3::xxh3_64(key) as usize % KEY_GROUPS
}

/// The index of the worker that owns the key.
#[inline(always)]
pub fn worker_of_key(key: &[u8], workers: usize) -> usize {
    if workers == 1 { 0 } else { key_group(key) * workers / KEY_GROUPS }
}

pub fn groups_of_worker(worker: usize, workers: usize) -> Range<usize> {
    let first = |worker: usize| (worker * KEY_GROUPS).div_ceil(workers);
    first(worker)..first(worker + 1)
}

#[test]
fn a_worker_owns_the_groups_of_its_keys() {
    for workers in [1, 2, 3, 7, 100] {
        for key in (0..2000).map(|number: u32| number.to_string().into_bytes()) {
            let owned = groups_of_worker(worker_of_key(&key, workers), workers);
            assert!(owned.contains(&key_group(&key)));
        }
    }
}

#[test]
fn the_hash_is_xxh3() {
    // The reference implementation hashes no bytes to 0x2d06800538d394c2.
    assert_eq!(key_group(b""), 0x4c2);
}
