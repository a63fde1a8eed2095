//! A window's `aggregate` table.

use plimsoll_operators::window::{Aggregate, Fraction, Function, ResultShape};

use crate::Problem;
use crate::fault::suggest;
use crate::job_file::section::{Reader, Section};
use crate::names::FUNCTIONS;

pub(super) fn read_all(section: &mut Section, result: &ResultShape) -> Option<Vec<Aggregate>> {
    let reader = section.reader;
    section.require("aggregate", r#"{ n = "count", total = "sum(value)" }"#);
    let entries = section.get("aggregate", Reader::table)?.iter().map(|(key, value)| {
        let name = key.get_ref().to_string();
        if result.has_field(&name) {
            reader.fault(
                key.span(),
                format!("the result already has a field called `{name}`"),
                "choose another name",
            );
        }
        let (function, field) = reader.accept(value.span(), parse(&reader.text(value)?))?;
        Some(Aggregate { name, function, field })
    });
    entries.collect::<Vec<_>>().into_iter().collect()
}

fn parse(text: &str) -> Result<(Function, Option<String>), Problem> {
    let (name, field) = match text.trim().split_once('(') {
        None => (text.trim(), ""),
        Some((name, rest)) => {
            let unclosed =
                || Problem::new("the bracket is never closed", format!("write `{name}(FIELD)`"));
            (name.trim(), rest.strip_suffix(')').ok_or_else(unclosed)?.trim())
        }
    };
    let (_, function) = FUNCTIONS
        .into_iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(name))
        .ok_or_else(|| {
        let meant = match name {
            "mean" | "average" => "avg",
            "median" | "quantile" => "percentile",
            "collect" | "array_agg" => "list",
            "stddev_samp" | "std" => "stddev",
            _ => name,
        };
        let remedy = suggest(meant, &FUNCTIONS.map(|(known, _)| known), "use one of");
        Problem::new(format!("unknown aggregate `{name}`"), remedy)
    })?;
    match (function, field) {
        (Function::Count, "" | "*") | (Function::Timing, "") => Ok((function, None)),
        (Function::Count, _) if field.to_lowercase().starts_with("distinct ") => {
            Err(Problem::new("`count` takes only a field", "write `count_distinct(FIELD)`"))
        }
        (Function::Timing, _) => Err(Problem::new("`timing` takes no field", "write `timing`")),
        (Function::Percentile(_), _) => parse_percentile(field),
        (_, "") => {
            Err(Problem::new(format!("`{name}` needs a field"), format!("write `{name}(FIELD)`")))
        }
        _ => Ok((function, Some(field.into()))),
    }
}

fn parse_percentile(arguments: &str) -> Result<(Function, Option<String>), Problem> {
    let remedy = "write `percentile(FIELD, 0.99)` for the 99th percentile";
    let parts = arguments.rsplit_once(',').map(|(field, fraction)| (field.trim(), fraction.trim()));
    let Some((field, fraction)) = parts.filter(|(field, _)| !field.is_empty()) else {
        return Err(Problem::new("`percentile` needs a field and a fraction", remedy));
    };
    match fraction.parse() {
        Ok(fraction @ 0.0..=1.0) => {
            Ok((Function::Percentile(Fraction(fraction)), Some(field.into())))
        }
        _ => Err(Problem::new(format!("`{fraction}` is not a fraction from 0 to 1"), remedy)),
    }
}
