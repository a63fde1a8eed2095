//! A table's `WITH` options, as the keys of a source, a `timestamps` step or a sink.

mod kafka;

use plimsoll_batch::Type;
use toml::de::DeValue;

use crate::job_file::script::GivenTable;
use crate::job_file::script::keys::Keys;
use crate::job_file::script::settings::{Set, is_zero};
use crate::job_file::section::{Reader, Span, substitute};
use crate::sql::{Setting, Table};
use crate::{Problem, extension, suggest};

type Names = &'static [&'static str];

/// Flink's names where it has them, and otherwise a job file's. One that ends in `.` is a prefix.
const TIME: Names = &[
    "component",
    "config.",
    "watermarks",
    "advance_after",
    "max_ahead",
    "behind",
    "scan.watermark.idle-timeout",
    "scan.watermark.emit.strategy",
    "scan.watermark.alignment.max-drift",
    "scan.watermark.alignment.group",
];
const DECODING: Names = &[
    "format",
    "on_error",
    "encoding",
    "records",
    "pattern",
    "decimal",
    "footer",
    "csv.field-delimiter",
    "csv.quote-character",
    "csv.disable-quote-character",
    "csv.escape-character",
    "csv.allow-comments",
    "csv.null-literal",
    "csv.ignore-parse-errors",
    "json.ignore-parse-errors",
    "json.timestamp-format.standard",
];
const FILES: Names = &[
    "path",
    "arrival",
    "source.monitor-interval",
    "escape_formulas",
    "sink.rolling-policy.file-size",
    "sink.rolling-policy.rollover-interval",
];
/// They change what a file's bytes mean, and a sink cannot obey them.
const ONLY_FOR_READING: Names = &[
    "encoding",
    "decimal",
    "csv.null-literal",
    "csv.quote-character",
    "csv.disable-quote-character",
    "csv.escape-character",
];
/// Each with its options, and those of them that it must have.
const CONNECTORS: [(&str, &[Names], Names); 6] = [
    ("filesystem", &[FILES, DECODING, TIME], &["path"]),
    ("kafka", &[kafka::OPTIONS, DECODING, TIME], &["topic", "properties.bootstrap.servers"]),
    ("stdin", &[&["arrival"], DECODING, TIME], &[]),
    ("http", &[&["format", "on_error", "json.ignore-parse-errors"], TIME], &[]),
    ("print", &[&["format", "csv.field-delimiter", "escape_formulas"]], &[]),
    ("blackhole", &[], &[]),
];

pub(super) struct TableKeys<'s> {
    pub source: Keys<'s>,
    pub times: Option<Keys<'s>>,
}

impl<'s> TableKeys<'s> {
    pub fn given(table: &'s GivenTable) -> Self {
        let keys = |all: &'s [(&str, String)]| {
            let mut keys = Keys::at(0..0);
            for same in all.chunk_by(|one, other| one.0 == other.0) {
                match same {
                    [(key @ "footer", count)] => keys.count(key, count, &(0..0)),
                    [(key, only)] => keys.word(key, only),
                    _ => keys.words(same[0].0, same.iter().map(|(_, value)| &**value), &(0..0)),
                }
            }
            keys
        };
        let mut times = keys(&table.times);
        times.word("input", &table.name);
        Self { source: keys(&table.source), times: table.rowtime().map(|_| times) }
    }
}

/// A table whose options all have known names.
struct Options<'r, 's> {
    reader: &'r Reader<'r>,
    table: &'s Table,
    connector: &'static str,
}

fn delimiter_of(path: &str) -> Option<&'static str> {
    match &*extension(path) {
        "csv" => Some(","),
        "tsv" | "tab" => Some("\t"),
        "psv" => Some("|"),
        _ => None,
    }
}

fn is_among(key: &str, names: Names) -> bool {
    names.iter().any(|name| if name.ends_with('.') { key.starts_with(name) } else { key == *name })
}

impl<'r, 's> Options<'r, 's> {
    /// `usable` are the connectors that can serve for `purpose`.
    fn of(reader: &'r Reader, table: &'s Table, usable: Names, purpose: &str) -> Option<Self> {
        let need = |key: &str, example: &str| {
            table.option(key).or_else(|| {
                reader.report(
                    table.span.clone(),
                    Problem::new(
                        format!("table `{}` needs the option '{key}'", table.name),
                        format!("add `'{key}' = '{example}'` to its `WITH`"),
                    ),
                )
            })
        };
        let chosen = need("connector", "filesystem")?;
        let Some((connector, groups, required)) = CONNECTORS
            .into_iter()
            .find(|(name, ..)| *name == chosen.value && usable.contains(name))
        else {
            let cause = format!("there is no connector '{}' to {purpose}", chosen.value);
            return reader.report(
                chosen.span.clone(),
                Problem::new(cause, suggest(&chosen.value, usable, "use one of")),
            );
        };
        let faults = reader.faults.borrow().len();
        for (index, Setting { key, key_span, .. }) in table.options.iter().enumerate() {
            if key != "connector" && !groups.iter().any(|names| is_among(key, names)) {
                let remedy = suggest(
                    key,
                    &[&["connector"][..], &groups.concat()].concat(),
                    "remove it; there are",
                );
                reader.fault(
                    key_span.clone(),
                    format!("the connector '{connector}' has no option '{key}'"),
                    remedy,
                );
            } else if table.options[..index].iter().any(|earlier| earlier.key == *key) {
                reader.fault(key_span.clone(), format!("'{key}' is given twice"), "remove one");
            }
        }
        let is_sound = reader.faults.borrow().len() == faults
            && required.iter().all(|key| need(key, "...").is_some());
        is_sound.then_some(Self { reader, table, connector })
    }

    /// The one of `choices` that the option names, if it is there.
    fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Option<T> {
        let Setting { value, span, .. } = self.table.option(key)?;
        let chosen = choices
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(value))
            .map(|(_, chosen)| *chosen);
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        chosen.or_else(|| {
            self.reader.report(
                span.clone(),
                Problem::new(
                    format!("'{key}' cannot be '{value}'"),
                    suggest(value, &names, "use one of"),
                ),
            )
        })
    }

    fn flag(&self, key: &str) -> Option<bool> {
        self.choice(key, &[("true", true), ("false", false)])
    }

    /// As in Flink, it is the comma unless an option says otherwise. With no `format`, the path says which.
    fn delimiter(&self, keys: &mut Keys<'s>) {
        if let Some(given) = self.table.option("csv.field-delimiter") {
            return keys.text("delimiter", given);
        }
        let path = self.table.option("path").filter(|_| self.table.option("format").is_none());
        keys.word("delimiter", path.and_then(|path| delimiter_of(&path.value)).unwrap_or(","));
    }

    fn format(&self, formats: Names) -> Option<&'static str> {
        let choices: Vec<_> = formats.iter().map(|name| (*name, *name)).collect();
        self.choice("format", &choices).or(self.choice("value.format", &choices))
    }

    /// Each pair is an option, and the key that takes its value as it is.
    fn copy(&self, keys: &mut Keys, pairs: &[(&str, &str)]) {
        pairs.iter().for_each(|(option, key)| {
            self.table.option(option).into_iter().for_each(|setting| keys.text(key, setting))
        });
    }

    fn prefixed(
        &self,
        prefix: &'static str,
    ) -> impl Iterator<Item = (&'s str, &'s Setting)> + use<'s> {
        self.table
            .options
            .iter()
            .filter_map(move |setting| Some((setting.key.strip_prefix(prefix)?, setting)))
    }

    fn path(&self) -> Option<Setting> {
        let path = self.table.option("path")?;
        Some(Setting {
            value: path.value.strip_prefix("file://").unwrap_or(&path.value).into(),
            ..path.clone()
        })
    }

    fn decoding(&self, keys: &mut Keys<'s>) {
        let (table, span) = (self.table, &self.table.span);
        let names = || table.stored.iter().map(|(name, ..)| &**name);
        let format = self.format(if self.connector == "http" {
            &["json"]
        } else {
            &["json", "csv", "raw", "lines"]
        });
        self.choice("json.timestamp-format.standard", &[("SQL", ()), ("ISO-8601", ())]);
        for key in ["json.ignore-parse-errors", "csv.ignore-parse-errors"] {
            if self.flag(key) == Some(true) {
                keys.word("on_error", "skip");
            }
        }
        self.copy(
            keys,
            &["on_error", "encoding", "records", "pattern", "decimal", "arrival"]
                .map(|key| (key, key)),
        );
        self.copy(
            keys,
            &[
                ("csv.field-delimiter", "delimiter"),
                ("csv.quote-character", "quote"),
                ("csv.escape-character", "escape"),
            ],
        );
        match self.flag("csv.disable-quote-character") {
            Some(true) => keys.word("quote", ""),
            Some(false) if !keys.has("quote") => keys.word("quote", "\""),
            _ => {}
        }
        let has_comments = self.flag("csv.allow-comments");
        if let Some(footer) = table.option("footer") {
            keys.count("footer", &footer.value, &footer.span);
        }
        if let Some(null) = table.option("csv.null-literal") {
            keys.words("nulls", [&*null.value], &null.span);
        }
        // Only CSV goes by position, so it must be known before the file is read.
        let named_csv =
            table.option("path").and_then(|path| delimiter_of(&path.value)).map(|_| "csv");
        let format = format.or(named_csv.filter(|_| !keys.has("pattern")));
        if format == Some("csv") || has_comments.is_some() {
            keys.word("comment", if has_comments == Some(true) { "#" } else { "" });
        }
        match (format, &table.stored[..]) {
            (Some("csv"), _) => {
                keys.words("columns", names(), span);
                self.delimiter(keys);
            }
            (Some("lines"), _) => keys.word("format", "lines"),
            (Some("raw"), [(_, Type::Text, _)]) => keys.word("format", "raw"),
            (Some("raw"), _) => self.reader.fault(
                span.clone(),
                "a 'raw' table has one STRING column, which is the line",
                "declare it so, and compute any others from it",
            ),
            // A file of JSON may be one document, and its decoder finds out which.
            _ => {}
        }
        let is_open = format.is_none()
            && matches!(self.connector, "filesystem" | "stdin")
            && !keys.has("records");
        if keys.has("columns") || keys.has("pattern") || is_open {
            keys.words(
                "text",
                table
                    .stored
                    .iter()
                    .filter(|(_, ty, _)| *ty == Type::Text)
                    .map(|(name, ..)| &**name),
                span,
            );
        }
    }

    fn times(&self, set: &Set) -> Option<Keys<'s>> {
        let table = self.table;
        let Some(rowtime) = &table.rowtime else {
            let stray = table.options.iter().find(|option| is_among(&option.key, TIME))?;
            let remedy = "add `WATERMARK FOR ts AS ts - INTERVAL '5' SECOND`, or with an extractor `WATERMARK FOR ts AS SOURCE_WATERMARK()`";
            return self.reader.report(
                stray.key_span.clone(),
                Problem::new(format!("'{}' is for a table with a rowtime", stray.key), remedy),
            );
        };
        let mut keys = Keys::at(rowtime.span.clone());
        keys.word("input", &table.name);
        self.copy(
            &mut keys,
            &["component", "watermarks", "advance_after", "max_ahead", "behind"]
                .map(|key| (key, key)),
        );
        self.prefixed("config.").for_each(|(name, setting)| keys.typed(&["config", name], setting));
        match (rowtime.delay, table.option("watermarks")) {
            (Some(_), Some(own)) => self.reader.fault(own.key_span.clone(), "the table has two rules for its watermark", "remove 'watermarks', or write `AS SOURCE_WATERMARK()`"),
            (None, None) => self.reader.fault(rowtime.span.clone(), "`SOURCE_WATERMARK()` needs an extractor to make the watermarks", "add `'component' = 'extractor.wasm'`, and 'watermarks' as 'periodic', 'punctuated' or 'hybrid'"),
            (None, Some(_)) => _ = self.choice("watermarks", &["periodic", "punctuated", "hybrid"].map(|name| (name, ()))),
            (Some(_), None) => {}
        }
        if !keys.has("watermarks") {
            keys.word("watermarks", "ascending");
        }
        if let Some(idle) = table
            .option("scan.watermark.idle-timeout")
            .or(set.idle_after)
            .filter(|idle| !is_zero(idle))
        {
            keys.duration(&["idle_after"], idle);
        }
        table
            .option("scan.watermark.alignment.max-drift")
            .into_iter()
            .for_each(|drift| keys.duration(&["max_drift"], drift));
        if self
            .choice("scan.watermark.emit.strategy", &[("on-event", true), ("on-periodic", false)])
            == Some(true)
        {
            keys.word("interval", "record");
        }
        Some(keys)
    }
}

pub(super) fn source<'s>(reader: &Reader, table: &'s Table, set: &Set) -> Option<TableKeys<'s>> {
    let options =
        Options::of(reader, table, &["filesystem", "kafka", "stdin", "http"], "read from")?;
    let mut source = Keys::at(table.span.clone());
    source.word("type", if options.connector == "filesystem" { "file" } else { options.connector });
    if let Some(mut path) = options.path() {
        let filled = substitute(&path.value, &mut |name| reader.surroundings.variable(name));
        if filled.is_ok_and(|path| reader.surroundings.is_folder(&path)) {
            // As in Flink, with its subfolders, and without names such as `_SUCCESS`.
            path.value = format!("{}/**", path.value.trim_end_matches('/'));
        }
        source.text("path", &path);
    }
    if let Some(interval) = table.option("source.monitor-interval") {
        source.put(&["follow"], DeValue::Boolean(true), &interval.key_span);
    }
    if options.connector == "kafka" {
        kafka::source(&options, &mut source);
    } else if let Some(span) = &table.metadata {
        return reader.report(
            span.clone(),
            Problem::new(
                "only Kafka's messages have a time of their own",
                "remove `METADATA`, and read the time from a field",
            ),
        );
    }
    options.decoding(&mut source);
    Some(TableKeys { source, times: options.times(set) })
}

/// A sink on standard output. Its inputs are given later.
pub(super) fn printing<'s>(span: Span) -> Keys<'s> {
    let mut keys = Keys::at(span);
    keys.word("type", "stdout");
    keys.word("input", "query");
    keys
}

pub(super) fn sink<'s>(reader: &Reader, table: &'s Table) -> Option<Keys<'s>> {
    let options =
        Options::of(reader, table, &["filesystem", "kafka", "print", "blackhole"], "write to")?;
    let mut keys = printing(table.span.clone());
    let named_csv = table.option("path").and_then(|path| delimiter_of(&path.value)).map(|_| "csv");
    match options.format(&["json", "csv"]).or(named_csv) {
        Some("csv") => {
            options.delimiter(&mut keys);
            keys.word("format", "csv");
            keys.words("columns", table.stored.iter().map(|(name, ..)| &**name), &table.span);
        }
        Some(_) => keys.word("format", "jsonl"),
        None => {}
    }
    if let Some((escapes, given)) =
        options.flag("escape_formulas").zip(table.option("escape_formulas"))
    {
        keys.put(&["escape_formulas"], DeValue::Boolean(escapes), &given.key_span);
    }
    for given in ONLY_FOR_READING.iter().filter_map(|key| table.option(key)) {
        reader.fault(
            given.key_span.clone(),
            format!("'{}' is only for a table that is read", given.key),
            "remove this option",
        );
    }
    match options.connector {
        "filesystem" => {
            keys.word("type", "file");
            keys.text("path", &options.path()?);
            let rolls = ["sink.rolling-policy.file-size", "sink.rolling-policy.rollover-interval"];
            if let [Some(_), Some(second)] = rolls.map(|key| table.option(key)) {
                reader.fault(
                    second.key_span.clone(),
                    "a file rolls either by size or by time",
                    "remove one of the two options",
                );
            }
            options.copy(&mut keys, &rolls.map(|key| (key, "roll")));
        }
        "blackhole" => {
            keys.word("type", "file");
            keys.word("path", "/dev/null");
        }
        "kafka" => kafka::sink(&options, &mut keys),
        _ => {}
    }
    Some(keys)
}
