//! SQL's types, and the columns that have them.

use std::fmt;

use super::dice::Dice;

/// For an undeclared field, this is the type that most of its values have.
#[derive(Clone, PartialEq)]
pub enum Type {
    Boolean,
    Integer { bits: u32 },
    Decimal { precision: i64, scale: i64 },
    Float,
    Double,
    Text,
    Date,
    Timestamp { precision: i64, is_local: bool },
    Array(Box<Type>),
    Map(Box<Type>),
    Row(Vec<(String, Type)>),
}

/// Types that can stand in for each other in an expression.
#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Boolean,
    Integer,
    Number,
    Text,
    Date,
    Timestamp,
}

impl Family {
    pub fn draw(dice: &Dice) -> Self {
        use Family::*;
        dice.pick(&[Boolean, Integer, Integer, Number, Number, Text, Text, Text, Date, Timestamp])
    }

    /// The type that holds all of the family, or nearly.
    pub fn widest(self) -> Type {
        match self {
            Self::Boolean => Type::Boolean,
            Self::Integer => Type::BIGINT,
            Self::Number => Type::Double,
            Self::Text => Type::Text,
            Self::Date => Type::Date,
            Self::Timestamp => Type::TIMESTAMP,
        }
    }

    pub fn member(self, dice: &Dice) -> Type {
        match self {
            Self::Integer => Type::Integer { bits: dice.pick(&[8, 16, 32, 32, 32, 64, 64, 64]) },
            Self::Number if dice.chance(0.45) => {
                let (precision, scale) = dice.pick(&[
                    (10, 2),
                    (10, 2),
                    (6, 3),
                    (5, 0),
                    (18, 4),
                    (24, 6),
                    (38, 10),
                    (38, 0),
                ]);
                Type::Decimal { precision, scale }
            }
            Self::Number if dice.chance(0.35) => Type::Float,
            Self::Timestamp => Type::Timestamp {
                precision: dice.pick(&[0, 1, 2, 3, 3, 3, 4, 5, 6, 7, 8, 9]),
                is_local: dice.chance(0.3),
            },
            _ => self.widest(),
        }
    }
}

impl Type {
    pub const INT: Self = Self::Integer { bits: 32 };
    pub const BIGINT: Self = Self::Integer { bits: 64 };
    pub const TIMESTAMP: Self = Self::Timestamp { precision: 3, is_local: false };

    /// With at most `depth` levels of nesting.
    pub fn draw(dice: &Dice, depth: u32) -> Self {
        match if depth == 0 { 9 } else { dice.below(12) } {
            0 => Self::Array(Self::draw(dice, depth - 1).into()),
            1 => Self::Map(Self::draw(dice, depth - 1).into()),
            2 | 3 => Self::Row(
                (dice.some(1..=4, &["x", "y", "k", "city", "Zip", "id"]).into_iter())
                    .map(|name| (name.into(), Self::draw(dice, depth - 1)))
                    .collect(),
            ),
            _ => Family::draw(dice).member(dice),
        }
    }

    /// A nested type has none.
    pub fn family(&self) -> Option<Family> {
        Some(match self {
            Self::Boolean => Family::Boolean,
            Self::Integer { .. } => Family::Integer,
            Self::Decimal { .. } | Self::Float | Self::Double => Family::Number,
            Self::Text => Family::Text,
            Self::Date => Family::Date,
            Self::Timestamp { .. } => Family::Timestamp,
            Self::Array(_) | Self::Map(_) | Self::Row(_) => return None,
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Boolean => write!(out, "BOOLEAN"),
            Self::Integer { bits: 8 } => write!(out, "TINYINT"),
            Self::Integer { bits: 16 } => write!(out, "SMALLINT"),
            Self::Integer { bits: 32 } => write!(out, "INT"),
            Self::Integer { .. } => write!(out, "BIGINT"),
            Self::Decimal { precision, scale } => write!(out, "DECIMAL({precision}, {scale})"),
            Self::Float => write!(out, "FLOAT"),
            Self::Double => write!(out, "DOUBLE"),
            Self::Text => write!(out, "STRING"),
            Self::Date => write!(out, "DATE"),
            Self::Timestamp { precision, is_local: false } => write!(out, "TIMESTAMP({precision})"),
            Self::Timestamp { precision, .. } => write!(out, "TIMESTAMP_LTZ({precision})"),
            Self::Array(element) => write!(out, "ARRAY<{element}>"),
            Self::Map(value) => write!(out, "MAP<STRING, {value}>"),
            Self::Row(members) => {
                let members: Vec<_> =
                    members.iter().map(|(name, ty)| format!("`{name}` {ty}")).collect();
                write!(out, "ROW<{}>", members.join(", "))
            }
        }
    }
}

#[derive(Clone)]
pub struct Column {
    /// The names that lead to it, outermost first.
    pub path: Vec<String>,
    pub ty: Type,
    /// It has few values, so that groups have several rows and joins find partners.
    pub is_key: bool,
}

impl Column {
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { path: vec![name.into()], ty, is_key: false }
    }

    pub fn key(name: impl Into<String>, ty: Type) -> Self {
        Self { is_key: true, ..Self::new(name, ty) }
    }

    pub fn sql(&self) -> String {
        format!("`{}`", self.path.join("`.`"))
    }

    /// As a job file names it.
    pub fn dotted(&self) -> String {
        self.path.join(".")
    }

    /// The same column inside the field, or the table, `outer`.
    pub fn under(&self, outer: &str) -> Self {
        Self { path: [&[outer.to_owned()], &self.path[..]].concat(), ..self.clone() }
    }

    /// Itself and, if it is a row, all that is inside it.
    pub fn with_members(&self) -> Vec<Self> {
        let mut all = vec![self.clone()];
        if let Type::Row(members) = &self.ty {
            for (name, ty) in members {
                let path = [&self.path[..], std::slice::from_ref(name)].concat();
                all.extend(Self { path, ty: ty.clone(), is_key: self.is_key }.with_members());
            }
        }
        all
    }
}
