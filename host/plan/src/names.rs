//! The names of steps and of aggregate functions, which job files and SQL share.

use std::mem::discriminant;

use plimsoll_operators::window::{Aggregate, Fraction, Function};

pub(crate) const NAME_FORM: &str = "use letters, digits, `_` and `-`";

pub fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|each| each.is_alphanumeric() || matches!(each, '_' | '-'))
}

pub(crate) const FUNCTIONS: [(&str, Function); 13] = [
    ("count", Function::Count),
    ("count_distinct", Function::CountDistinct),
    ("sum", Function::Sum),
    ("min", Function::Min),
    ("max", Function::Max),
    ("avg", Function::Avg),
    ("first", Function::First),
    ("last", Function::Last),
    ("timing", Function::Timing),
    ("stddev", Function::Stddev),
    ("percentile", Function::Percentile(Fraction(0.5))),
    ("approx_count_distinct", Function::ApproxCountDistinct),
    ("list", Function::List),
];

pub(crate) fn function_name(function: Function) -> &'static str {
    let of_sql = [
        ("sum", Function::Total),
        ("min", Function::Least),
        ("max", Function::Greatest),
        ("first_value", Function::FirstSeen),
        ("last_value", Function::LastSeen),
    ];
    FUNCTIONS
        .into_iter()
        .chain(of_sql)
        .find(|(_, known)| discriminant(known) == discriminant(&function))
        .map_or("", |(word, _)| word)
}

/// Writes the aggregate as a job file would, such as `total = "sum(value)"`.
pub(crate) fn spell_aggregate(aggregate: &Aggregate) -> String {
    format!("{} = \"{}\"", aggregate.name, spell_function(aggregate))
}

/// Such as `sum(value)`.
pub(crate) fn spell_function(Aggregate { function, field, .. }: &Aggregate) -> String {
    let word = function_name(*function);
    let field = match (function, field) {
        (Function::Percentile(Fraction(fraction)), Some(field)) => format!("({field}, {fraction})"),
        (_, Some(field)) => format!("({field})"),
        (_, None) => String::new(),
    };
    format!("{word}{field}")
}
