//! `init`: drafts a job for a file.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;

use clap::{Args, ValueHint};
use plimsoll_plan::Format;
use plimsoll_runtime::harmless;
use plimsoll_tune::{Columns, LOG_PATTERNS, Windows, draft};

use crate::data_flags::{Data, DataFlags};
use crate::{FAILED, Status, WRONG_INPUT, fail, say, tune};

const JOB_FILE: &str = "job.toml";
const COMPLETE_PERCENT: f64 = 99.9;

#[derive(Args)]
pub struct Init {
    #[arg(value_name = "FILE", value_hint = ValueHint::FilePath, required = true)]
    files: Vec<String>,
    #[command(flatten)]
    data: DataFlags,
}

fn tell(what: &str, guess: &str) {
    say(&harmless(&format!("{what:>7}: {guess}")));
}

pub fn init(Init { files, data }: Init) -> Result<(), Status> {
    let taken = || {
        fail(
            WRONG_INPUT,
            format!("there is a {JOB_FILE} here already\n  move it, or run this in another folder"),
        )
    };
    if Path::new(JOB_FILE).symlink_metadata().is_ok() {
        return Err(taken());
    }
    let mut data = data.describe(&files);
    let columns = guess(&mut data)?;
    let key = columns.key(data.times.get("field").unwrap_or_default());
    tell(
        "key",
        &key.map_or("none, as no field has a few values that recur".into(), |(name, values)| {
            format!("`{name}`, which has {values} values in the first records")
        }),
    );
    let report = tune::measure(&data.job()?, None, COMPLETE_PERCENT)?;
    let windows = Windows::over(report.span, key.map(|(name, _)| name.into()));
    let delay = plimsoll_runtime::Duration(report.advice.max_delay_ms);
    tell("delay", &format!("{delay}, so that at least {COMPLETE_PERCENT}% of records are on time"));
    report.findings.iter().for_each(|finding| tell("note", finding));
    tell("windows", &windows.size.to_string());
    let text = draft(&data.source, &data.times, &report, &windows);
    File::create_new(JOB_FILE).and_then(|mut file| file.write_all(text.as_bytes())).map_err(
        |error| match error.kind() {
            ErrorKind::AlreadyExists => taken(),
            _ => fail(FAILED, format!("cannot write {JOB_FILE}: {error}")),
        },
    )?;
    say(&format!("Wrote {JOB_FILE}. Check these guesses, and then: plimsoll run {JOB_FILE}"));
    Ok(())
}

/// Fills in what the flags have left open, and says so.
pub fn guess(data: &mut Data) -> Result<Columns, Status> {
    let (columns, format) = sample(data)?;
    tell("format", &format);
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
    tell("time", &format!("`{}`{format}", data.times.get("field").unwrap_or_default()));
    if let Some(other) = columns.time_of_day_beside(data.times.get("field").unwrap_or_default()) {
        tell(
            "note",
            &format!(
                "That is only the date, and `{other}` is not used. Join the two in one field, or read them with an extractor."
            ),
        );
    }
    Ok(columns)
}

/// Fills in how the files are read, and describes that.
pub fn sample(data: &mut Data) -> Result<(Columns, String), Status> {
    let columns =
        Columns::sample(&data.job()?.plan).map_err(|cause| fail(FAILED, harmless(&cause)))?;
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
