//! How often a source's files are scanned.

use std::time::Duration;

const SCAN_PERIOD: Duration = Duration::from_millis(100);

/// The pause before a scan that a new file is waiting for.
const SHORT_SCAN_PERIOD: Duration = Duration::from_millis(2);

/// With very many files, scans take about this part of the time.
const SCAN_SHARE: u32 = 10;

/// The wait for the next scan is at most this much longer than a scan, as the machine may only have stalled.
const LONGEST_REST: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct ScanPace {
    last_scan: Duration,
}

impl ScanPace {
    /// From the start of a scan that `took` so long to the start of the next, which a new file may be waiting for.
    pub fn period_after(&mut self, took: Duration, is_awaited: bool) -> Duration {
        // One scan that was held up says nothing of the next.
        let shorter = std::mem::replace(&mut self.last_scan, took).min(took);
        if is_awaited {
            SHORT_SCAN_PERIOD.max(shorter * 2)
        } else {
            (shorter * SCAN_SHARE).clamp(SCAN_PERIOD, shorter + LONGEST_REST)
        }
    }
}

#[test]
fn only_scans_that_stay_slow_come_less_often_and_never_by_much() {
    let mut pace = ScanPace::default();
    let scans = [(1, false), (900, false), (1, true), (30, false), (40, false), (40, true)];
    let stalled = [(20_000, false), (20_000, false)];
    let periods: Vec<_> = (scans.into_iter().chain(stalled))
        .map(|(took, is_awaited)| {
            pace.period_after(Duration::from_millis(took), is_awaited).as_millis()
        })
        .collect();
    assert_eq!(periods, [100, 100, 2, 100, 300, 80, 400, 25_000]);
}
