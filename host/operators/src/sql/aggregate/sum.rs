//! A sum from which numbers can be taken out again.

use plimsoll_batch::{Cell, Datum, Decimal, Type};
use serde::{Deserialize, Serialize};

/// The step that reads this as a number finds it too large, and so has a bad record.
const TOO_LARGE: Cell = Cell::Json(b"1e999");

/// Exact numbers are added apart from floats. All decimals of one sum have one scale.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Sum {
    digits: i128,
    /// How often `digits` has wrapped upwards, less how often downwards.
    wraps: i64,
    floats: f64,
    float_count: i64,
    count: i64,
}

pub(super) fn float(value: f64, ty: &Type) -> Cell<'static> {
    Datum::of_float(value, ty).map_or(TOO_LARGE, Cell::Typed)
}

impl Sum {
    /// `sign` is 1 or -1.
    #[inline]
    pub fn add(&mut self, number: &Datum, sign: i64) {
        self.count += sign;
        match *number {
            Datum::Integer(integer) => self.add_digits(i128::from(integer) * i128::from(sign)),
            Datum::Decimal(decimal) => self.add_digits(decimal.unscaled.wrapping_mul(sign.into())),
            _ => self.add_floats(number.double() * sign as f64, sign),
        }
    }

    #[inline]
    fn add_digits(&mut self, digits: i128) {
        let (sum, has_wrapped) = self.digits.overflowing_add(digits);
        self.digits = sum;
        self.wraps += i64::from(has_wrapped) * digits.signum() as i64;
    }

    /// The rounding errors of floats that have all been taken out again do not stay.
    #[inline]
    fn add_floats(&mut self, floats: f64, count: i64) {
        self.float_count += count;
        self.floats = if self.float_count == 0 { 0.0 } else { self.floats + floats };
    }

    /// Of `count` numbers, none of which will be taken out.
    pub fn of_parts(digits: i128, floats: Option<f64>, count: i64) -> Self {
        let float_count = floats.is_some().into();
        Self { digits, wraps: 0, floats: floats.unwrap_or_default(), float_count, count }
    }

    /// As [`of_parts`](Self::of_parts) takes them. What has wrapped counts among the floats.
    pub fn parts(self) -> (i128, Option<f64>, i64) {
        let floats = self.floats + self.wraps as f64 * 2_f64.powi(128);
        (self.digits, (self.float_count != 0 || self.wraps != 0).then_some(floats), self.count)
    }

    pub fn merge(&mut self, other: &Self) {
        self.add_digits(other.digits);
        self.add_floats(other.floats, other.float_count);
        (self.wraps, self.count) = (self.wraps + other.wraps, self.count + other.count);
    }

    #[inline]
    pub fn total(&self, ty: &Type) -> Cell<'static> {
        Cell::Typed(match (ty, i64::try_from(self.digits)) {
            _ if self.count <= 0 => Datum::Null,
            _ if self.wraps != 0 => return TOO_LARGE,
            (_, Ok(0)) if self.float_count != 0 => return float(self.floats, ty),
            _ if self.float_count != 0 => return float(self.digits as f64 + self.floats, ty),
            (&Type::Decimal { scale, .. }, _) => {
                Datum::Decimal(Decimal { unscaled: self.digits, scale })
            }
            (_, Ok(integer)) => Datum::Integer(integer),
            (_, Err(_)) => Datum::Decimal(Decimal::whole(self.digits)),
        })
    }
}
