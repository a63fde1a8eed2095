//! SQL's types, and the rules by which they combine.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::decimal::MAX_PRECISION;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    /// Of the literal `NULL`.
    Null,
    /// Whatever JSON a record has, where nothing declares a type.
    Any,
    /// An integer that nothing declares, such as a count of such records. It divides to a fraction.
    Whole,
    Boolean,
    /// With its number of bits.
    Integer(u8),
    Decimal {
        precision: u8,
        scale: u8,
    },
    Float,
    Double,
    Text,
    Date,
    /// With the digits that it shows after the seconds. It never holds more than three.
    Timestamp(u8),
    /// Of milliseconds.
    Interval,
    Months,
    Array(Arc<Type>),
    /// From text to this.
    Map(Arc<Type>),
    Row(Arc<[(String, Type)]>),
}

impl Type {
    pub const INT: Self = Self::Integer(32);
    pub const BIGINT: Self = Self::Integer(64);
    pub const TIMESTAMP: Self = Self::Timestamp(3);

    /// As Flink has it: whole digits come first, but up to six places are always kept.
    pub fn decimal(precision: u8, scale: u8) -> Self {
        if precision <= MAX_PRECISION {
            return Self::Decimal { precision, scale };
        }
        let room = MAX_PRECISION.saturating_sub(precision - scale);
        Self::Decimal { precision: MAX_PRECISION, scale: room.max(scale.min(6)) }
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Self::Integer(_) | Self::Whole)
    }

    pub fn is_number(&self) -> bool {
        self.is_integer() || matches!(self, Self::Decimal { .. } | Self::Float | Self::Double)
    }

    pub fn is_time(&self) -> bool {
        matches!(self, Self::Date | Self::Timestamp(_))
    }

    pub fn is_interval(&self) -> bool {
        matches!(self, Self::Interval | Self::Months)
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Map(_) | Self::Row(_))
    }

    /// Whether it can stand for any type.
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Null | Self::Any)
    }

    /// The precision and scale of an exact number.
    pub fn digits(&self) -> Option<(u8, u8)> {
        Some(match *self {
            Self::Integer(8) => (3, 0),
            Self::Integer(16) => (5, 0),
            Self::Integer(32) => (10, 0),
            Self::Integer(_) | Self::Whole => (19, 0),
            Self::Decimal { precision, scale } => (precision, scale),
            _ => return None,
        })
    }

    #[inline]
    pub fn holds(&self, integer: i64) -> bool {
        match *self {
            Self::Integer(bits @ ..64) => matches!(integer >> (bits - 1), 0 | -1),
            _ => true,
        }
    }

    /// The type that holds the values of both.
    pub fn common(&self, other: &Self) -> Option<Self> {
        Some(match (self, other) {
            (one, other) if one == other => one.clone(),
            (Self::Null, known) | (known, Self::Null) => known.clone(),
            (Self::Any, time) | (time, Self::Any) if time.is_time() => Self::TIMESTAMP,
            (Self::Any, known) | (known, Self::Any) if !known.is_interval() => Self::Any,
            (Self::Integer(one), Self::Integer(other)) => Self::Integer(*one.max(other)),
            (one, other) if one.is_integer() && other.is_integer() => Self::BIGINT,
            (Self::Whole, number) | (number, Self::Whole) if number.is_number() => Self::Double,
            (one, other) if one.is_number() && other.is_number() => {
                match one.digits().zip(other.digits()) {
                    Some(((p1, s1), (p2, s2))) => {
                        Self::decimal((p1 - s1).max(p2 - s2) + s1.max(s2), s1.max(s2))
                    }
                    None if one.is_integer() => other.clone(),
                    None if other.is_integer() => one.clone(),
                    None => Self::Double,
                }
            }
            (Self::Timestamp(one), Self::Timestamp(other)) => Self::Timestamp(*one.max(other)),
            (Self::Date, time @ Self::Timestamp(_)) | (time @ Self::Timestamp(_), Self::Date) => {
                time.clone()
            }
            _ => return None,
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Any => f.write_str("JSON"),
            Self::Whole => f.write_str("NUMBER"),
            Self::Boolean => f.write_str("BOOLEAN"),
            Self::Integer(8) => f.write_str("TINYINT"),
            Self::Integer(16) => f.write_str("SMALLINT"),
            Self::Integer(32) => f.write_str("INT"),
            Self::Integer(_) => f.write_str("BIGINT"),
            Self::Decimal { precision, scale } => write!(f, "DECIMAL({precision}, {scale})"),
            Self::Float => f.write_str("FLOAT"),
            Self::Double => f.write_str("DOUBLE"),
            Self::Text => f.write_str("STRING"),
            Self::Date => f.write_str("DATE"),
            Self::Timestamp(digits) => write!(f, "TIMESTAMP({digits})"),
            Self::Interval => f.write_str("INTERVAL"),
            Self::Months => f.write_str("INTERVAL MONTH"),
            Self::Array(element) => write!(f, "ARRAY<{element}>"),
            Self::Map(value) => write!(f, "MAP<STRING, {value}>"),
            Self::Row(members) => {
                let each: Vec<_> =
                    members.iter().map(|(name, ty)| format!("{name} {ty}")).collect();
                write!(f, "ROW<{}>", each.join(", "))
            }
        }
    }
}
