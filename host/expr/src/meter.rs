//! Counts the work of expressions, so that they give way to other tenants and keep within their limits.
//!
//! The limits are for one record. Several records are evaluated together only within a small budget, which no
//! record could use to pass a limit. If they overrun it, the [`Evaluator`](crate::Evaluator) tries fewer.

use std::cell::{Cell, OnceCell};
use std::time::Duration;

use plimsoll_batch::Failure;

/// Work is counted in units of about a nanosecond, or of a byte. Reading the clock costs some hundreds of them.
const WORK_BETWEEN_PAUSES: usize = 1 << 20;

pub(crate) const BUDGET_OF_A_BATCH: usize = 4 << 20;

/// All the text that one record's expressions may read and make.
const MOST_TEXT_BYTES: usize = 256 << 20;

/// A constant that takes more than this is left to the records.
const MOST_CONSTANT_BYTES: usize = 4096;

/// What a worker asks of the expressions that it runs.
#[derive(Clone, Copy)]
pub struct Pace {
    /// The CPU time that they have for one record.
    pub call_time: plimsoll_time::Duration,
    /// Lets other threads have their turns, and returns this thread's CPU time.
    pub pause: fn() -> Duration,
}

pub(crate) struct Meter {
    /// Constants have none, and are left to the records if they come to a pause.
    pace: Option<Pace>,
    until_pause: Cell<usize>,
    /// The CPU time at the evaluation's first pause.
    started: Cell<Option<Duration>>,
    work_left: Cell<usize>,
    text_left: Cell<usize>,
    /// The limit that the evaluation has passed.
    passed: OnceCell<String>,
}

impl Meter {
    pub fn new(pace: Option<Pace>) -> Self {
        Self {
            pace,
            until_pause: Cell::new(WORK_BETWEEN_PAUSES),
            started: Cell::new(None),
            work_left: Cell::new(usize::MAX),
            text_left: Cell::new(if pace.is_some() {
                MOST_TEXT_BYTES
            } else {
                MOST_CONSTANT_BYTES
            }),
            passed: OnceCell::new(),
        }
    }

    /// The count towards a pause goes on, as many cheap evaluations must give way too.
    pub fn begin(&mut self, records: usize) {
        let work_left = Cell::new(if records == 1 { usize::MAX } else { BUDGET_OF_A_BATCH });
        *self = Self { until_pause: self.until_pause.clone(), work_left, ..Self::new(self.pace) };
    }

    /// The work that an evaluation of this many records has done.
    pub fn used(&self, records: usize) -> usize {
        (if records == 1 { usize::MAX } else { BUDGET_OF_A_BATCH }) - self.work_left.get()
    }

    /// Why the evaluation must stop, if it must.
    pub fn failure(&self) -> Option<Failure> {
        self.passed.get().cloned().map(Failure::Bad)
    }

    #[inline]
    pub fn is_exhausted(&self) -> bool {
        self.passed.get().is_some()
    }

    #[cold]
    fn exhaust(&self, cause: String) -> Result<(), Failure> {
        Err(Failure::Bad(self.passed.get_or_init(|| cause).clone()))
    }

    /// Counts text that is read or made.
    #[inline]
    pub fn spend(&self, bytes: usize) -> Result<(), Failure> {
        let Some(left) = self.text_left.get().checked_sub(bytes) else {
            let most = MOST_TEXT_BYTES >> 20;
            return self.exhaust(format!("its expressions handle more than {most} MiB of text"));
        };
        self.text_left.set(left);
        self.work(bytes)
    }

    #[inline]
    pub fn work(&self, units: usize) -> Result<(), Failure> {
        let Some(left) = self.work_left.get().checked_sub(units) else {
            return self.exhaust("the batch is too much work".into());
        };
        self.work_left.set(left);
        match self.until_pause.get().checked_sub(units) {
            Some(left) => {
                self.until_pause.set(left);
                Ok(())
            }
            None => self.pause(),
        }
    }

    #[cold]
    fn pause(&self) -> Result<(), Failure> {
        let Some(Pace { call_time, pause }) = self.pace else {
            return self.exhaust("it takes too long for a constant".into());
        };
        self.until_pause.set(WORK_BETWEEN_PAUSES);
        let now = pause();
        let started = self.started.get().unwrap_or(now);
        self.started.set(Some(started));
        if now.saturating_sub(started).as_millis() < u128::from(call_time.0.unsigned_abs()) {
            return Ok(());
        }
        self.exhaust(format!(
            "its expressions passed the `call_time` limit of {call_time}; raise that if they need longer"
        ))
    }

    /// For a guest's call, which has a `call_time` of its own.
    pub fn excluding<T>(&self, call: impl FnOnce() -> T) -> T {
        let Some((started, Pace { pause, .. })) = self.started.get().zip(self.pace) else {
            return call();
        };
        let (before, result) = (pause(), call());
        self.started.set(Some(started + pause().saturating_sub(before)));
        result
    }
}
