//! A job's newest results, late records, bad records and log lines.

use std::collections::VecDeque;

use plimsoll_core::Timestamp;

use crate::clock::WallClock;

/// Each list is oldest first.
#[derive(Clone, Default)]
pub struct Notices {
    /// A host has its jobs' results and logs on disk, and not here.
    pub results: VecDeque<Notice>,
    pub log: VecDeque<Notice>,
    pub late: VecDeque<Notice>,
    pub bad: VecDeque<Notice>,
    count: u64,
}

#[derive(Clone)]
pub struct Notice {
    pub number: u64,
    pub at: Timestamp,
    /// A step or a sink.
    pub from: String,
    pub text: String,
    pub note: String,
}

impl Notice {
    /// Of each kind.
    pub const KEPT: usize = 50;

    pub fn cut_to_length(text: &[u8]) -> String {
        const LONGEST: usize = 1000;
        let shown = String::from_utf8_lossy(&text[..text.len().min(LONGEST)]);
        if text.len() > LONGEST {
            format!("{}…", shown.trim_end_matches('\u{fffd}'))
        } else {
            shown.into()
        }
    }
}

impl Notices {
    pub(super) fn add(
        &mut self,
        list: fn(&mut Self) -> &mut VecDeque<Notice>,
        from: &str,
        text: &[u8],
        mut note: String,
    ) {
        const LONGEST_NOTE: usize = 2000;
        note.truncate(note.floor_char_boundary(LONGEST_NOTE));
        self.count += 1;
        let (number, at, list) = (self.count, WallClock::default().now(), list(self));
        if list.len() == Notice::KEPT {
            list.pop_front();
        }
        list.push_back(Notice {
            number,
            at,
            from: from.into(),
            text: Notice::cut_to_length(text),
            note,
        });
    }
}
