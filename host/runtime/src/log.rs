//! The job's log, at a bounded rate for each step.

use std::collections::HashSet;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use plimsoll_operators::{Log, MetricKind};
use plimsoll_plan::suggest;
use plimsoll_shares::lock;

use crate::guest_metrics::{GuestMetrics, MAX_METRICS};

/// One entry of a job's log. It holds no control characters.
#[derive(Clone, Copy)]
pub enum LogLine<'a> {
    Info(&'a str),
    Warning(&'a str),
    /// What a step's guest has printed.
    Guest {
        step: &'a str,
        text: &'a str,
    },
}

impl fmt::Display for LogLine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Info(text) => f.write_str(text),
            Self::Warning(text) => write!(f, "warning: {text}"),
            Self::Guest { step, text } => write!(f, "[{step}] {text}"),
        }
    }
}

/// Takes a job's log. It is called on many threads, and in a host each job has its own.
pub type Print = Arc<dyn Fn(LogLine) + Send + Sync>;

/// One step's log, shared by all workers.
pub(crate) struct StepLog {
    step: String,
    print: Print,
    bad_records: Mutex<Bucket>,
    guest_lines: Mutex<Bucket>,
    warned: Mutex<HashSet<String>>,
    leaps: AtomicU64,
    /// `None` unless the job is monitored.
    metrics: Option<Arc<GuestMetrics>>,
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

/// Words for a field that is not among `present`.
pub(crate) fn field_advice(field: &str, present: &[String]) -> String {
    let present: Vec<_> = present.iter().map(String::as_str).collect();
    printable(&suggest(field, &present, "there is"))
}

fn absence_of(field: &str) -> String {
    format!("no record that was read has the field `{field}`")
}

impl Log for StepLog {
    fn warn(&self, message: &str) {
        self.warn_of(message, message);
    }

    fn guest_line(&self, line: &[u8]) {
        if lock(&self.guest_lines).admits() {
            self.print_for_guest(&printable(&String::from_utf8_lossy(line)));
        }
    }

    fn guest_metric(&self, kind: MetricKind, name: &[u8], value: f64) {
        if self.metrics.as_ref().is_some_and(|metrics| !metrics.report(kind, name, value)) {
            self.warn(&format!("its guest has more than {MAX_METRICS} metrics, and the others are left out; do not make names from data"));
        }
    }

    fn warn_of_absence(&self, field: &str, present: &[String]) {
        let absence = absence_of(field);
        self.warn_of(&absence, &format!("{absence}; {}", field_advice(field, present)));
    }

    fn note_presence(&self, field: &str) {
        lock(&self.warned).insert(absence_of(field));
    }
}

impl StepLog {
    pub fn new(step: &str, print: Print, metrics: Option<Arc<GuestMetrics>>) -> Self {
        Self {
            step: step.into(),
            print,
            bad_records: Bucket::new(10.0),
            guest_lines: Bucket::new(1000.0),
            warned: Mutex::default(),
            leaps: AtomicU64::new(0),
            metrics,
        }
    }

    fn print_warning(&self, text: &str) {
        (self.print)(LogLine::Warning(text));
    }

    fn print_for_guest(&self, text: &str) {
        (self.print)(LogLine::Guest { step: &self.step, text });
    }

    pub fn bad_record(&self, describe: impl FnOnce() -> String) {
        if lock(&self.bad_records).admits() {
            self.print_warning(&format!("step `{}` skipped {}", self.step, describe()));
        }
    }

    /// Shows the first, the tenth, the hundredth and so on.
    pub fn leap(&self, describe: impl FnOnce() -> String) {
        let count = self.leaps.fetch_add(1, Ordering::Relaxed) + 1;
        if count == 10_u64.pow(count.ilog10()) {
            let so_far = if count > 1 { format!(" has met {count} leaps") } else { String::new() };
            self.print_warning(&format!("step `{}`{so_far}: {}", self.step, describe()));
        }
    }

    /// One message is shown for each subject.
    pub fn warn_of(&self, subject: &str, message: &str) {
        if lock(&self.warned).insert(subject.into()) {
            self.print_warning(&format!("step `{}`: {message}", self.step));
        }
    }

    /// Says how much was left out. With `keeps_bad`, the user has been told where all bad records are.
    pub fn close(&self, keeps_bad: bool) {
        let step = &self.step;
        if let count @ 1.. = lock(&self.bad_records).withheld
            && !keeps_bad
        {
            self.print_warning(&format!(
                "step `{step}` skipped {count} more; a sink on `{step}.errors` gets them all"
            ));
        }
        if let count @ 1.. = lock(&self.guest_lines).withheld {
            self.print_for_guest(&format!("{count} more lines came too fast to show"));
        }
    }
}
