//! A page's newest results, late records, bad records and log lines.

use std::collections::BTreeMap;
use std::sync::Arc;

use plimsoll_connectors::spool::Spool;
use plimsoll_runtime::{Notice, Notices};

use crate::console::responses::{Feeds, Item};
use crate::wire::LogLine;

/// How far back a log is searched for lines that are repeated.
const LOG_LINES: usize = 10 * Notice::KEPT;

impl Feeds {
    pub fn of(notices: Notices) -> Self {
        let item = |Notice { number, at, from, text, note, .. }| Item {
            id: number.to_string(),
            at: Some(at.0),
            from,
            text,
            note,
        };
        let Notices { results, log, late, bad, .. } = notices;
        let [results, log, late, bad] =
            [results, log, late, bad].map(|notices| notices.into_iter().map(item).collect());
        Self { results, late, bad, log }
    }

    /// A host's results, by sink.
    pub fn read_results(&mut self, spools: &BTreeMap<String, Arc<Spool>>) {
        for (sink, spool) in spools {
            newest(spool, Notice::KEPT.div_ceil(spools.len()), |cursor, line| {
                self.results.push(spooled(cursor, None, sink, line));
            });
        }
    }

    /// A job that goes on from a checkpoint logs again what followed it. So a line is shown once, where it came last.
    pub fn read_log(&mut self, log: &Spool) {
        let mut lines = BTreeMap::new();
        newest(log, LOG_LINES, |cursor, line| {
            if let Ok(LogLine { time, text }) = serde_json::from_slice(line) {
                let at = time.parse().ok().map(jiff::Timestamp::as_millisecond);
                let times = lines.get(&text).map_or(1, |(_, _, times)| times + 1);
                lines.insert(text, (cursor, at, times));
            }
        });
        let mut lines = Vec::from_iter(lines);
        lines.sort_by_key(|(_, (cursor, ..))| *cursor);
        let shown = lines.drain(lines.len().saturating_sub(Notice::KEPT)..);
        self.log.extend(shown.map(|(text, (cursor, at, times))| Item {
            note: if times > 1 { format!("Logged {times} times") } else { String::new() },
            ..spooled(cursor, at, "", text.as_bytes())
        }));
    }
}

fn spooled(cursor: u64, at: Option<i64>, from: &str, text: &[u8]) -> Item {
    let text = Notice::cut_to_length(text);
    Item { id: cursor.to_string(), at, from: from.into(), text, note: String::new() }
}

/// Calls `each` with the last `count` lines and their cursors, or as many as a few mebibytes hold.
fn newest(spool: &Spool, count: usize, mut each: impl FnMut(u64, &[u8])) {
    const MOST_BYTES: usize = 3 << 20;
    let Ok((mut cursor, end)) = spool.last_lines(count as u64, u64::MAX) else { return };
    let mut bytes = 0;
    while cursor < end && bytes < MOST_BYTES {
        let Some(page) = spool.read_between(cursor, end).ok().filter(|page| page.next() > cursor)
        else {
            return;
        };
        for (cursor, line) in page.lines() {
            bytes += line.len();
            each(cursor, line);
        }
        cursor = page.next();
    }
}
