//! Infers a data file's format and its time field from a sample, for `init`, `tune` and `sql`.

use plimsoll_plan::Format;
use plimsoll_runtime::harmless;
use plimsoll_tune::{Columns, LOG_PATTERNS};
use tracing::info;

use crate::data_flags::Data;
use crate::{FAILED, Status, WRONG_INPUT, fail};

/// Prints one line of what was inferred, such as `format: csv`.
pub fn print_guess(what: &str, guess: &str) {
    info!("{}", harmless(&format!("{what:>7}: {guess}")));
}

/// Infers the format and the time field where the flags do not give them, and prints each guess.
pub fn guess(data: &mut Data) -> Result<Columns, Status> {
    let (columns, format) = sample(data)?;
    print_guess("format", &format);
    let named = data.times.get("field").map(String::from);
    match (columns.times(named.as_deref()), data.times.get("format")) {
        (_, Some(_)) if named.is_some() => {}
        (Some((field, _)), Some(_)) => data.times.0.insert(0, ("field", field.into())),
        (Some((field, formats)), None) if formats.len() > 1 => {
            let flags: Vec<_> =
                formats.iter().flatten().map(|format| format!("--format '{format}'")).collect();
            return Err(fail(
                WRONG_INPUT,
                harmless(&format!(
                    "the dates in `{field}` can be read in more than one way\n  add {}",
                    flags.join(" or ")
                )),
            ));
        }
        (Some((field, formats)), None) => {
            data.times.fill("field", Some(field));
            data.times.fill("format", formats.into_iter().flatten().next());
        }
        (None, _) if named.is_some() => {}
        (None, _) => {
            let names: Vec<_> = columns.names().take(30).collect();
            let remedy = match columns.format {
                Format::Lines if data.source.get("pattern").is_none() => {
                    "say where it is with --pattern, such as '^(?<time>\\S+) (?<rest>.*)'".into()
                }
                _ => format!(
                    "name it with --field, and its form with --format; the fields are {}",
                    names.join(", ")
                ),
            };
            return Err(fail(
                WRONG_INPUT,
                harmless(&format!("no field looks like a time\n  {remedy}")),
            ));
        }
    }
    let format = data
        .times
        .get("format")
        .map(|format| format!(", in the format `{format}`"))
        .unwrap_or_default();
    print_guess("time", &format!("`{}`{format}", data.times.get("field").unwrap_or_default()));
    if let Some(other) = columns.time_of_day_beside(data.times.get("field").unwrap_or_default()) {
        print_guess(
            "note",
            &format!(
                "That is only the date, and `{other}` is not used. Join the two in one field, or read them with an extractor."
            ),
        );
    }
    Ok(columns)
}

/// Infers how the files are read. Returns the sampled columns, and the format in words.
pub fn sample(data: &mut Data) -> Result<(Columns, String), Status> {
    let columns = Columns::sample(&data.job()?.plan)
        .map_err(|cause| fail(FAILED, harmless(&cause.to_string())))?;
    let is_plain = columns.format == Format::Lines && data.source.get("pattern").is_none();
    for (pattern, what) in LOG_PATTERNS.into_iter().filter(|_| is_plain) {
        let mut source = data.source.clone();
        source.fill("pattern", Some(pattern));
        let tried = Data { source, times: data.times.clone() };
        if let Ok(columns) = Columns::sample(&tried.job()?.plan) {
            *data = tried;
            return Ok((columns, what.into()));
        }
    }
    let place = columns
        .records
        .as_ref()
        .map(|path| format!(", with the records in `{path}`"))
        .unwrap_or_default();
    let format = format!("{}{place}", columns.format.name());
    data.source.fill("records", columns.records.clone());
    Ok((columns, format))
}
