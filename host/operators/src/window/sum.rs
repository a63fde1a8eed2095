//! A sum of numbers. Its serialized form is part of the checkpoint format.

use plimsoll_json::Number;
use serde::{Deserialize, Serialize};

/// Integers are added apart from floats, so that they stay exact.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Sum {
    pub integers: i128,
    pub floats: f64,
    pub count: u64,
    pub inexact: bool,
}

impl Sum {
    #[inline]
    pub fn of(number: Number) -> Self {
        match number {
            Number::Integer(integers) => Self { integers, count: 1, ..Self::default() },
            Number::Float(floats) => Self { floats, count: 1, inexact: true, ..Self::default() },
        }
    }

    #[inline]
    pub fn merge(&mut self, more: &Self) {
        match self.integers.checked_add(more.integers) {
            Some(total) => self.integers = total,
            None => self.add_beyond_integers(more.integers),
        }
        if more.inexact {
            (self.floats, self.inexact) = (self.floats + more.floats, true);
        }
        self.count += more.count;
    }

    /// The conversion is a slow call, which the compiler would make for every integer if this were inlined.
    #[cold]
    #[inline(never)]
    fn add_beyond_integers(&mut self, integer: i128) {
        (self.floats, self.inexact) = (self.floats + integer as f64, true);
    }

    #[inline]
    pub fn total(self) -> Number {
        match self.inexact {
            true => Number::Float(self.integers as f64 + self.floats),
            false => Number::Integer(self.integers),
        }
    }
}
