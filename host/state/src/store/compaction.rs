//! Merges runs into one, without the entries that no longer count.

use std::sync::Arc;

use crate::error::Result;
use crate::store::entry::{Header, Section, TOMBSTONE, split_page_key};
use crate::store::file::StateFile;
use crate::store::run::Run;
use crate::store::scan::{MergedScan, ScannedEntry};
use crate::store::writer::{FileOptions, StateFileWriter};
use crate::task::Progress;

/// A run is merged with those after it when they are this many times as large. An entry is then written again
/// each time that its run grows fivefold, and a lookup tests about two filters for each such size.
const SIZE_RATIO: u64 = 4;

/// With more runs than this, they are merged more readily.
pub(super) const USUAL_MOST_RUNS: usize = 16;

const ENTRIES_BETWEEN_CHECKS: usize = 8192;

/// The index of the first run to merge with all later ones, given their sizes.
pub(super) fn choose(sizes: &[u64]) -> Option<usize> {
    let first_with = |ratio: u64| {
        let mut later = sizes.iter().sum::<u64>();
        sizes.iter().position(|size| {
            later -= size;
            // Runs that were meant to be equal are not quite.
            later > 0 && 10 * later >= 9 * ratio * size
        })
    };
    let has_too_many = sizes.len() > USUAL_MOST_RUNS;
    first_with(SIZE_RATIO)
        .or_else(|| has_too_many.then(|| first_with(1).unwrap_or(USUAL_MOST_RUNS / 2)))
}

/// `runs` come oldest first. Tombstones are kept only if there `are_older` runs. `None` if nothing is left.
pub(super) fn merge(
    runs: &[Run],
    are_older: bool,
    options: FileOptions,
    progress: &Progress,
) -> Result<Option<Arc<StateFile>>> {
    let mut writer = StateFileWriter::new(options, progress);
    // Those of the last key.
    let mut pages = Vec::new();
    for section in Section::ALL {
        let (mut scan, mut count) = (MergedScan::new(runs.iter(), section)?, 0_usize);
        while let Some(ScannedEntry { key, value, run }) = scan.peek() {
            let kept = match section {
                Section::Timers(_) => Some(value),
                Section::Keys if let Some((_, page)) = split_page_key(key) => {
                    pages.binary_search(&page).is_ok().then_some(value)
                }
                Section::Keys => {
                    let header =
                        if value.is_empty() { Header::default() } else { Header::split(value)?.0 };
                    let is_outdated = run.fired.has_outdated(key, &header);
                    pages = header.pages;
                    Some(if is_outdated { TOMBSTONE } else { value })
                }
            };
            if let Some(value) = kept.filter(|value| are_older || !value.is_empty()) {
                writer.add(section, key, value)?;
            }
            scan.advance()?;
            count += 1;
            if count.is_multiple_of(ENTRIES_BETWEEN_CHECKS) {
                progress.check()?;
            }
        }
    }
    let file = writer.finish()?;
    file.iter().try_for_each(|file| progress.disk.compacted(&file.contents, file.checksum))?;
    Ok(file)
}

#[test]
fn runs_stay_few_and_an_entry_is_seldom_written_again() {
    let (mut random, mut sizes) = (fastrand::Rng::with_seed(1), Vec::new());
    let (mut added, mut merged) = (0, 0);
    for _ in 0..3000 {
        sizes.push(random.u64(900..1100));
        added += sizes[sizes.len() - 1];
        if let Some(first) = choose(&sizes) {
            let size = sizes.drain(first..).sum();
            merged += size;
            sizes.push(size);
        }
        assert!(sizes.len() <= USUAL_MOST_RUNS);
    }
    assert!(merged < 5 * added, "{merged} for {added}");
}
