//! Takes a step's [`Shape`] apart into its aggregates and all the rest.
//!
//! Checkpoints of every format have SQL's calls only as text, so that is what is read here.

use plimsoll_operators::window::{Aggregate, BOUND_NAMES, Function};

use crate::names::{function_name, spell_function};
use crate::{Computation, Shape};

/// How long the binder lets the name of a field get that it makes for an expression.
pub(super) const LONGEST_NAME: usize = 32;

pub(super) struct Held {
    /// The shape as it would be with no aggregates.
    pub rest: Shape,
    pub aggregates: Vec<HeldAggregate>,
    /// For SQL, what the aggregates read of each row, as expressions with their types.
    pub arguments: Vec<String>,
    pub is_built_in: bool,
}

pub(super) struct HeldAggregate {
    /// Its field in a job file, and otherwise its spelling.
    pub name: String,
    pub spelling: String,
    pub identity: Identity,
}

/// Two aggregates that agree in this keep the same of the same records.
#[derive(PartialEq)]
pub(super) struct Identity {
    /// In capitals if it is built in.
    pub function: String,
    pub is_distinct: bool,
    pub arguments: Vec<String>,
    required: Option<String>,
}

impl Held {
    /// `None` for a step that has no list of aggregates, or if they cannot be told apart.
    pub fn of(shape: &Shape) -> Option<Self> {
        let mut rest = shape.clone();
        let mut keys = shape.keys.first()?.len();
        let (first, calls) = match (&*shape.type_name, &shape.computes) {
            ("window", Some(Computation::BuiltIn(_) | Computation::Calls { .. })) => {
                // These two parts of a key are not among its expressions.
                keys -= usize::from(shape.keys[0].iter().any(|name| name == BOUND_NAMES[0]));
                keys = keys.saturating_sub(shape.holds.iter().any(|hold| is_sets(hold)).into());
                let (calls, retracts) = match &shape.computes {
                    Some(Computation::Calls { calls, retracts }) => (calls.clone(), *retracts),
                    _ => (Vec::new(), false),
                };
                rest.computes = Some(Computation::Calls { calls: Vec::new(), retracts });
                (0, calls)
            }
            ("group" | "over", _) => {
                let facts = [
                    "changes through (",
                    "rows can be taken back",
                    "frame all rows",
                    "frame each row",
                    "frame the rows",
                ];
                let is_fact = |hold: &&String| facts.iter().any(|fact| hold.starts_with(fact));
                let first = rest.holds.iter().take_while(is_fact).count();
                let listed = shape.holds.get(first).and_then(|hold| hold.strip_prefix("computes "));
                let listed = listed.filter(|listed| listed.contains('('));
                listed.inspect(|_| drop(rest.holds.remove(first)));
                (first, listed.into_iter().flat_map(split_list).map(String::from).collect())
            }
            _ => return None,
        };
        let start = rest.holds.len().min(first + keys);
        let is_argument = |hold: &&String| {
            !is_sets(hold)
                && !hold.starts_with("changes through (")
                && !hold.starts_with("rows of (")
        };
        let end = start + rest.holds[start..].iter().take_while(is_argument).count();
        // Both types are stored alike, and older checkpoints have one name for the two.
        let arguments = rest.holds.drain(start..end);
        let arguments: Vec<_> =
            arguments.map(|hold| hold.replace("TIMESTAMP_LTZ(", "TIMESTAMP(")).collect();
        let (aggregates, is_built_in) = match &shape.computes {
            Some(Computation::BuiltIn(all)) => (of_built_in(all, &arguments), true),
            _ => (of_calls(&calls, &arguments)?, false),
        };
        Some(Self { rest, aggregates, arguments, is_built_in })
    }
}

fn is_sets(hold: &str) -> bool {
    hold.starts_with("sets [")
}

/// For SQL, `arguments` has one for each aggregate with a field.
fn of_built_in(all: &[Aggregate], arguments: &[String]) -> Vec<HeldAggregate> {
    let mut arguments = arguments.iter();
    let each = all.iter().map(|aggregate @ Aggregate { name, function, field }| {
        let is_distinct = *function == Function::CountDistinct;
        let function = match function {
            Function::CountDistinct => "COUNT".into(),
            Function::Percentile(fraction) => format!("PERCENTILE {}", fraction.0),
            _ => function_name(*function).to_uppercase(),
        };
        let arguments = field.iter().map(|field| arguments.next().unwrap_or(field).clone());
        let identity =
            Identity { function, is_distinct, arguments: arguments.collect(), required: None };
        HeldAggregate { name: name.clone(), spelling: spell_function(aggregate), identity }
    });
    each.collect()
}

/// `arguments` are in the order in which the calls first mention them.
fn of_calls(calls: &[String], arguments: &[String]) -> Option<Vec<HeldAggregate>> {
    // A value that is read in two ways is spelt alike in both.
    let mut distinct: Vec<&String> = Vec::new();
    for argument in arguments {
        distinct.extend((!distinct.contains(&argument)).then_some(argument));
    }
    if has_alike_names(&distinct) {
        return None;
    }
    let mut mentioned = Vec::new();
    let mut resolve = |text: &str| {
        let place = mentioned.iter().position(|known| known == text).unwrap_or_else(|| {
            mentioned.push(text.to_owned());
            mentioned.len() - 1
        });
        distinct.get(place).map(|&argument| argument.clone())
    };
    let each = calls.iter().map(|call| {
        let (function, rest) = call.split_once('(')?;
        let end = outside_brackets(rest).find(|&at| rest[at..].starts_with(')'))?;
        let (listed, required) = (&rest[..end], rest[end + 1..].strip_prefix(" WHERE "));
        let values = listed.strip_prefix("DISTINCT ");
        let mut arguments: Vec<_> = split_list(values.unwrap_or(listed))
            .into_iter()
            .map(&mut resolve)
            .collect::<Option<_>>()?;
        // The binder makes a number of a value with no declared type, which a job file's sum does by itself.
        if let ("SUM", [only]) = (function, &mut arguments[..])
            && let Some(value) = only.strip_suffix(" + 0 JSON")
        {
            let bare = value.strip_prefix('(').and_then(|value| value.strip_suffix(')'));
            *only = format!("{} JSON", bare.unwrap_or(value));
        }
        let required = required.map_or(Some(None), |required| resolve(required).map(Some))?;
        let identity = Identity {
            function: function.into(),
            is_distinct: values.is_some(),
            arguments,
            required,
        };
        let spelling = if call == "COUNT()" { "COUNT(*)".into() } else { call.clone() };
        Some(HeldAggregate { name: spelling.clone(), spelling, identity })
    });
    let all = each.collect::<Option<_>>()?;
    (mentioned.len() == distinct.len()).then_some(all)
}

/// Whether two are fields whose names were cut to the same text. Only their order then tells them apart.
fn has_alike_names(arguments: &[&String]) -> bool {
    let cut = |argument: &str| Some(argument.strip_prefix('`')?.get(..LONGEST_NAME)?.to_owned());
    let names: Vec<_> = arguments.iter().filter_map(|argument| cut(argument)).collect();
    names.iter().enumerate().any(|(place, name)| names[..place].contains(name))
}

/// The offsets of the characters that are in no quotes, and in no brackets that the text opens.
fn outside_brackets(text: &str) -> impl Iterator<Item = usize> {
    let (mut depth, mut quote, mut is_escaped) = (0_usize, None, false);
    text.char_indices().filter_map(move |(at, each)| {
        let is_outside = depth == 0 && quote.is_none();
        match (quote, each) {
            _ if std::mem::take(&mut is_escaped) => {}
            // Only JSON has escapes. SQL doubles a quote, which closes and opens it.
            (Some('"'), '\\') => is_escaped = true,
            (Some(open), _) => quote = quote.filter(|_| each != open),
            (None, '\'' | '`' | '"') => quote = Some(each),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') => depth = depth.saturating_sub(1),
            (None, _) => {}
        }
        is_outside.then_some(at)
    })
}

fn split_list(text: &str) -> Vec<&str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for at in outside_brackets(text).filter(|&at| text[at..].starts_with(", ")) {
        parts.push(&text[start..at]);
        start = at + ", ".len();
    }
    parts.extend((!text.is_empty()).then(|| &text[start..]));
    parts
}

#[cfg(test)]
mod tests {
    use plimsoll_batch::Type;
    use plimsoll_expr::{Expr, Field};
    use proptest::prelude::*;

    use super::{of_calls, split_list};

    proptest! {
        #[test]
        fn calls_are_told_apart_whatever_their_names_and_texts_hold(
            parts in prop::collection::vec(("[a(), '`\"\\\\]{1,8}", "[a(), '`\"\\\\]{0,8}"), 1..5),
        ) {
            let spell = |(name, text): &(String, String)| {
                [Expr::field(Field::own(name), Type::Text), Expr::text(text)].map(|each| each.to_string())
            };
            let calls: Vec<_> = parts.iter().map(|each| format!("LISTAGG({})", spell(each).join(", "))).collect();
            let listed = calls.join(", ");
            prop_assert_eq!(split_list(&listed), calls.iter().collect::<Vec<_>>());
            let arguments = parts.iter().flat_map(spell).map(|text| format!("{text} STRING"));
            let held = of_calls(&calls, &arguments.collect::<Vec<_>>()).unwrap();
            for (held, part) in held.iter().zip(&parts) {
                prop_assert_eq!(&held.identity.arguments, &spell(part).map(|text| format!("{text} STRING")));
            }
        }

        #[test]
        fn no_text_of_a_checkpoint_is_a_panic(text in "[aé(), '`\"\\\\]{0,12}") {
            of_calls(std::slice::from_ref(&text), std::slice::from_ref(&text));
        }
    }
}
