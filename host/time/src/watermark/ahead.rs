//! `max_ahead` for input with no clock: tells a timestamp from the future from a real gap.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::{Duration, Timestamp};

/// This many records in a row that are far ahead show that time has really jumped.
const REAL_GAP: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Admit,
    Reject,
}

/// Holds back records until their neighbours show whether they can be believed.
///
/// After each [`offer`](Self::offer), and after [`end`](Self::end), call [`poll`](Self::poll) until
/// it returns `None`. Records come out in the order that they went in.
#[derive(Clone, Serialize, Deserialize)]
pub struct AheadGuard<R> {
    pub max_ahead: Duration,
    highest: Option<Timestamp>,
    held: VecDeque<(Timestamp, R)>,
    /// How many of the held records are known to be good.
    cleared: usize,
    ended: bool,
}

impl<R> AheadGuard<R> {
    pub fn new(max_ahead: Duration) -> Self {
        Self { max_ahead, highest: None, held: VecDeque::new(), cleared: 0, ended: false }
    }

    /// Whether a record needs no holding. If so [`admit`](Self::admit) it, and if not, offer it.
    pub fn is_ordinary(&self, timestamp: Timestamp) -> bool {
        self.held.is_empty() && self.highest.is_some_and(|highest| !self.is_far(timestamp, highest))
    }

    pub fn admit(&mut self, timestamp: Timestamp) {
        self.highest = self.highest.max(Some(timestamp));
    }

    pub fn offer(&mut self, timestamp: Timestamp, record: R) {
        self.held.push_back((timestamp, record));
    }

    /// Forgets the timestamps that it has admitted.
    pub fn reset(&mut self) {
        self.highest = None;
    }

    /// Whether it holds no record.
    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub fn end(&mut self) {
        self.ended = true;
    }

    pub fn poll(&mut self) -> Option<(Verdict, Timestamp, R)> {
        let verdict = self.judge_first()?;
        let (timestamp, record) = self.held.pop_front()?;
        self.cleared = self.cleared.saturating_sub(1);
        if verdict == Verdict::Admit {
            self.admit(timestamp);
        }
        Some((verdict, timestamp, record))
    }

    fn judge_first(&mut self) -> Option<Verdict> {
        let (first, _) = *self.held.front()?;
        let mut later = self.held.iter().skip(1).map(|(timestamp, _)| *timestamp);
        let enough = self.held.len() >= REAL_GAP;
        match self.highest {
            _ if self.cleared > 0 => Some(Verdict::Admit),
            None if later.any(|next| !self.is_far(first, next)) => Some(Verdict::Admit),
            None if enough => Some(Verdict::Reject),
            None => self.ended.then_some(Verdict::Admit),
            Some(highest) if !self.is_far(first, highest) => Some(Verdict::Admit),
            Some(highest) if later.any(|next| !self.is_far(next, highest)) => Some(Verdict::Reject),
            Some(_) => (enough || self.ended).then(|| {
                self.cleared = self.held.len();
                Verdict::Admit
            }),
        }
    }

    fn is_far(&self, timestamp: Timestamp, beyond: Timestamp) -> bool {
        timestamp - beyond > self.max_ahead
    }
}
