//! What most keyed steps take from most records: a key of one field, and some natural numbers.

use plimsoll_core::window::Input;
use plimsoll_json::{FieldId, Scanner};

use crate::{Expr, Node, Op, Type};

/// It gives what the step's general way of reading would, or nothing.
pub struct Shortcut {
    key: FieldId,
    /// Whether the key can be plain text, and whether it can be a natural number.
    takes_text: bool,
    most_key: Option<u64>,
    /// Each with the most that it can be.
    numbers: Vec<(FieldId, u64)>,
}

/// The field's name, if the expression is no more than a field of the record itself.
pub(crate) fn own_field(expr: &Expr) -> Option<&str> {
    expr.as_field().filter(|field| field.within.is_empty())?.name.as_deref()
}

/// `None` for a type that does not read a natural number as just that.
pub(crate) fn most_natural(ty: &Type) -> Option<u64> {
    match ty {
        Type::Integer(bits) => Some(u64::MAX >> (65 - bits)),
        Type::Any | Type::Whole => Some(u64::MAX),
        _ => None,
    }
}

/// The field whose natural number is the expression's time in milliseconds, and the most that can be.
pub(crate) fn millis_field(expr: &Expr) -> Option<(&str, u64)> {
    const YEAR_9999: u64 = 253_370_764_800_000;
    let inner = match (&expr.node, expr.operands()) {
        (Node::Field(_), _) if matches!(expr.ty, Type::Timestamp(3..)) => {
            return Some((own_field(expr)?, YEAR_9999));
        }
        (Node::Field(_), _) => expr,
        (Node::Call(Op::Reinterpret, _), [inner]) => inner,
        (Node::Call(Op::Builtin(builtin), _), [inner, places @ ..])
            if builtin.name() == "TO_TIMESTAMP_LTZ"
                && places.iter().all(|places| places.as_integer() == Some(3)) =>
        {
            inner
        }
        _ => return None,
    };
    Some((own_field(inner)?, most_natural(&inner.ty)?.min(YEAR_9999)))
}

impl Shortcut {
    /// For fields with no declared types.
    pub fn of_fields(key: FieldId, numbers: impl Iterator<Item = FieldId>) -> Self {
        Self {
            key,
            takes_text: true,
            most_key: Some(u64::MAX),
            numbers: numbers.map(|field| (field, u64::MAX)).collect(),
        }
    }

    pub fn of_inputs(inputs: &crate::Inputs, scanner: &mut Scanner) -> Option<Self> {
        let ([key], [], []) = (&inputs.key[..], &inputs.filter[..], &inputs.order[..]) else {
            return None;
        };
        let numbers = inputs.aggregated.iter().map(|(function, expr)| {
            let most = most_natural(&expr.ty).filter(|_| function.takes_numbers())?;
            Some((scanner.want(own_field(expr)?), most))
        });
        Some(Self {
            numbers: numbers.collect::<Option<_>>()?,
            key: scanner.want(own_field(key)?),
            takes_text: matches!(key.ty, Type::Text | Type::Any),
            most_key: most_natural(&key.ty),
        })
    }

    /// Returns the record's key, if it is one for the shortcut. `scanner` must have scanned it.
    #[inline(always)]
    pub fn key<'a>(&self, record: &'a [u8], scanner: &Scanner) -> Option<&'a [u8]> {
        let key = scanner.plain(record, self.key)?;
        let fits = match key.first()? {
            b'"' => self.takes_text,
            _ => scanner.natural(record, self.key)? <= self.most_key?,
        };
        fits.then_some(key)
    }

    /// Appends its values. Without `Some`, that may be only a part of them.
    #[inline(always)]
    pub fn values(&self, record: &[u8], scanner: &Scanner, values: &mut Vec<u8>) -> Option<()> {
        for &(field, most) in &self.numbers {
            Input::encode_natural(
                scanner.natural(record, field).filter(|number| *number <= most)?,
                values,
            );
        }
        Some(())
    }
}
