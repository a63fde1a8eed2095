//! The names of steps and of aggregate functions, which job files and SQL share.

use plimsoll_operators::window::{Aggregate, Function};

pub(crate) const NAME_FORM: &str = "use letters, digits, `_` and `-`";

pub fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|each| each.is_alphanumeric() || matches!(each, '_' | '-'))
}

pub(crate) const FUNCTIONS: [(&str, Function); 9] = [
    ("count", Function::Count),
    ("count_distinct", Function::CountDistinct),
    ("sum", Function::Sum),
    ("min", Function::Min),
    ("max", Function::Max),
    ("avg", Function::Avg),
    ("first", Function::First),
    ("last", Function::Last),
    ("timing", Function::Timing),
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
        .find(|(_, known)| *known == function)
        .map_or("", |(word, _)| word)
}

/// Writes the aggregate as a job file would, such as `total = "sum(value)"`.
pub(crate) fn spell_aggregate(Aggregate { name, function, field }: &Aggregate) -> String {
    let word = function_name(*function);
    let field = field.as_ref().map(|field| format!("({field})")).unwrap_or_default();
    format!("{name} = \"{word}{field}\"")
}
