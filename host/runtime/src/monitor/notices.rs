//! A job's newest results, late records, bad records and log lines.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use plimsoll_time::Timestamp;
use serde::{Deserialize, Serialize};

use crate::clock::WallClock;

/// Each list is oldest first. A host stores its jobs' late and bad records in this form.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Notices {
    /// A host has its jobs' results and logs on disk, and not here.
    #[serde(skip)]
    pub results: VecDeque<Notice>,
    #[serde(skip)]
    pub log: VecDeque<Notice>,
    pub late: VecDeque<Notice>,
    pub bad: VecDeque<Notice>,
    /// The number of the newest notice.
    pub count: u64,
    /// Notices up to this number are from earlier runs, whose last records this run may read again.
    #[serde(skip)]
    pub(super) inherited: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Notice {
    pub number: u64,
    pub at: Timestamp,
    /// A step or a sink.
    pub from: String,
    pub text: String,
    pub note: String,
    /// The same in each run that sets this record aside.
    identity: u64,
}

impl Notice {
    /// Of each kind.
    pub const KEPT: usize = 50;
    /// How many bytes of a record are shown.
    pub(crate) const LONGEST: usize = 1000;

    pub fn cut_to_length(text: &[u8]) -> String {
        let shown = String::from_utf8_lossy(&text[..text.len().min(Self::LONGEST)]);
        if text.len() > Self::LONGEST {
            format!("{}…", shown.trim_end_matches('\u{fffd}'))
        } else {
            shown.into()
        }
    }

    /// `place` tells the record from others with the same text.
    pub(super) fn new(from: &str, text: &[u8], place: &str, note: &str) -> Self {
        const LONGEST_NOTE: usize = 2000;
        let (text, mut hasher) = (Self::cut_to_length(text), DefaultHasher::new());
        (from, &text, place).hash(&mut hasher);
        Self {
            number: 0,
            at: WallClock::default().now(),
            from: from.into(),
            text,
            note: note[..note.floor_char_boundary(LONGEST_NOTE)].into(),
            identity: hasher.finish(),
        }
    }
}

impl Notices {
    /// A notice of a record that is read again after a failure takes the place of the earlier one.
    pub(super) fn add(&mut self, list: fn(&mut Self) -> &mut VecDeque<Notice>, notice: Notice) {
        self.count += 1;
        let (number, inherited, list) = (self.count, self.inherited, list(self));
        let mut earlier = list.iter().take_while(|each| each.number <= inherited);
        if let Some(repeated) = earlier.position(|each| each.identity == notice.identity) {
            list.remove(repeated);
        } else if list.len() >= Notice::KEPT {
            list.pop_front();
        }
        list.push_back(Notice { number, ..notice });
    }
}
