//! Holds back what a guest logs and reports, until it is known that its calls will not be made again.

use std::sync::Mutex;

use plimsoll_operators::{Log, MetricKind};
use plimsoll_shares::lock;

use crate::call::EFFECT_BYTES;

/// More than this is passed on at once.
const MAX_HELD_BYTES: usize = 1 << 20;

pub(crate) struct HeldLog {
    log: crate::Log,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    /// Each a line, or a metric's name.
    entries: Vec<(Vec<u8>, Option<Reading>)>,
    bytes: usize,
}

type Reading = (MetricKind, f64);

impl HeldLog {
    pub fn new(log: crate::Log) -> Self {
        Self { log, held: Mutex::default() }
    }

    /// Passes on what it holds, or drops that.
    pub fn settle(&self, keep: bool) {
        let Held { entries, .. } = std::mem::take(&mut *lock(&self.held));
        for (text, reading) in entries.into_iter().filter(|_| keep) {
            match reading {
                Some((kind, value)) => self.log.guest_metric(kind, &text, value),
                None => self.log.guest_line(&text),
            }
        }
    }

    fn hold(&self, text: &[u8], reading: Option<Reading>) {
        let mut held = lock(&self.held);
        held.entries.push((text.into(), reading));
        held.bytes += text.len() + EFFECT_BYTES;
        if held.bytes > MAX_HELD_BYTES {
            drop(held);
            self.settle(true);
        }
    }
}

impl Log for HeldLog {
    fn guest_line(&self, line: &[u8]) {
        self.hold(line, None);
    }

    fn guest_metric(&self, kind: MetricKind, name: &[u8], value: f64) {
        self.hold(name, Some((kind, value)));
    }

    fn warn(&self, message: &str) {
        self.log.warn(message);
    }

    fn warn_of_absence(&self, field: &str, present: &[String]) {
        self.log.warn_of_absence(field, present);
    }

    fn note_presence(&self, field: &str) {
        self.log.note_presence(field);
    }
}

impl Drop for HeldLog {
    fn drop(&mut self) {
        self.settle(true);
    }
}
