//! The job's log, at a bounded rate for each step.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use plimsoll_shares::lock;

/// Takes one finished line.
pub type Print = Arc<dyn Fn(&str) + Send + Sync>;

/// One step's log, shared by all workers.
pub(crate) struct StepLog {
    step: String,
    print: Print,
    bad_records: Mutex<Bucket>,
    guest_lines: Mutex<Bucket>,
    warned: Mutex<HashSet<String>>,
    leaps: AtomicU64,
}

/// Lets `burst` lines through at once, and a tenth of that each second.
pub(crate) struct Bucket {
    burst: f64,
    available: f64,
    filled_at: Instant,
    pub withheld: u64,
}

impl Bucket {
    pub fn new(burst: f64) -> Mutex<Self> {
        Mutex::new(Self { burst, available: burst, filled_at: Instant::now(), withheld: 0 })
    }

    pub fn admits(&mut self) -> bool {
        let elapsed = std::mem::replace(&mut self.filled_at, Instant::now()).elapsed();
        self.available = self.burst.min(self.available + elapsed.as_secs_f64() * self.burst / 10.0);
        let admitted = self.available >= 1.0;
        if admitted {
            self.available -= 1.0;
        } else {
            self.withheld += 1;
        }
        admitted
    }
}

/// Keeps what users wrote from steering a terminal: control characters but line ends and tabs become escapes.
pub fn harmless(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        if character.is_control() && !matches!(character, '\n' | '\t') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// As [`harmless`], with later lines indented, so that none passes for a message of its own.
pub(crate) fn printable(text: &str) -> String {
    harmless(text).replace('\n', "\n  ")
}

impl StepLog {
    pub fn new(step: &str, print: Print) -> Self {
        Self {
            step: step.into(),
            print,
            bad_records: Bucket::new(10.0),
            guest_lines: Bucket::new(1000.0),
            warned: Mutex::default(),
            leaps: AtomicU64::new(0),
        }
    }

    pub fn bad_record(&self, describe: impl FnOnce() -> String) {
        if lock(&self.bad_records).admits() {
            (self.print)(&format!("warning: step `{}` skipped {}", self.step, describe()));
        }
    }

    /// Shows the first, the tenth, the hundredth and so on.
    pub fn leap(&self, describe: impl FnOnce() -> String) {
        let count = self.leaps.fetch_add(1, Ordering::Relaxed) + 1;
        if count == 10_u64.pow(count.ilog10()) {
            let so_far = if count > 1 { format!(" has met {count} leaps") } else { String::new() };
            (self.print)(&format!("warning: step `{}`{so_far}: {}", self.step, describe()));
        }
    }

    pub fn guest_line(&self, line: &[u8]) {
        if lock(&self.guest_lines).admits() {
            (self.print)(&format!("[{}] {}", self.step, printable(&String::from_utf8_lossy(line))));
        }
    }

    /// Each message is shown once.
    pub fn warn(&self, message: &str) {
        self.warn_of(message, message);
    }

    /// One message is shown for each subject.
    pub fn warn_of(&self, subject: &str, message: &str) {
        if lock(&self.warned).insert(subject.into()) {
            (self.print)(&format!("warning: step `{}`: {message}", self.step));
        }
    }

    /// No message is shown for this subject from now on.
    pub fn dismiss(&self, subject: &str) {
        lock(&self.warned).insert(subject.into());
    }

    /// Says how much was left out. With `keeps_bad`, the user has been told where all bad records are.
    pub fn close(&self, keeps_bad: bool) {
        let step = &self.step;
        if let count @ 1.. = lock(&self.bad_records).withheld
            && !keeps_bad
        {
            (self.print)(&format!(
                "warning: step `{step}` skipped {count} more; a sink on `{step}.errors` gets them all"
            ));
        }
        if let count @ 1.. = lock(&self.guest_lines).withheld {
            (self.print)(&format!("[{step}] {count} more lines came too fast to show"));
        }
    }
}
