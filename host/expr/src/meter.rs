//! Counts the work of expressions, so that they give way to other tenants and keep within `call_time`.

use std::cell::Cell;
use std::time::Duration;

use plimsoll_core::Failure;

use crate::{Expr, bad};

/// Work is counted in units of about a nanosecond. Reading the clock costs some hundreds of them.
const WORK_BETWEEN_PAUSES: usize = 1 << 20;
/// What one operator or function costs, apart from its text.
const WORK_OF_A_PART: usize = 32;

/// What a worker asks of the expressions that it runs.
#[derive(Clone, Copy)]
pub struct Pace {
    /// The CPU time that they have for one record.
    pub call_time: plimsoll_core::Duration,
    /// Lets other threads have their turns, and returns this thread's CPU time.
    pub pause: fn() -> Duration,
}

pub(crate) struct Meter {
    /// Constants have none, and are left to the records if they come to a pause.
    pace: Option<Pace>,
    work_of_a_row: usize,
    until_pause: Cell<usize>,
    /// The CPU time at the record's first pause.
    started: Cell<Option<Duration>>,
}

impl Meter {
    pub fn new<'e>(pace: Option<Pace>, exprs: impl IntoIterator<Item = &'e Expr>) -> Self {
        Self {
            pace,
            work_of_a_row: WORK_OF_A_PART * exprs.into_iter().flat_map(Expr::parts).count(),
            until_pause: Cell::new(WORK_BETWEEN_PAUSES),
            started: Cell::new(None),
        }
    }

    /// The count goes on from record to record, as many cheap ones must give way too.
    #[inline]
    pub fn begin_record(&self) -> Result<(), Failure> {
        self.started.set(None);
        self.begin_row()
    }

    /// For each further time that the expressions are worked out on one record.
    #[inline]
    pub fn begin_row(&self) -> Result<(), Failure> {
        self.work(self.work_of_a_row)
    }

    #[inline]
    pub fn work(&self, units: usize) -> Result<(), Failure> {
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
            return bad("it takes too long for a constant");
        };
        self.until_pause.set(WORK_BETWEEN_PAUSES);
        let now = pause();
        let started = self.started.get().unwrap_or(now);
        self.started.set(Some(started));
        if now.saturating_sub(started).as_millis() < u128::from(call_time.0.unsigned_abs()) {
            return Ok(());
        }
        bad(format!(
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
