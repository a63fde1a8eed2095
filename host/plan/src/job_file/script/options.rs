//! A table's `WITH` options, as the keys of a source, a `timestamps` step or a sink.

mod checked;
mod datagen;
mod formats;
mod kafka;
mod layout;
mod metadata;
mod names;
mod parquet;
mod postgres;
mod serialization;
mod times;

use std::sync::Arc;

use toml::de::DeValue;

use self::checked::Options;
use crate::job_file::kafka::properties::Side;
use crate::job_file::lookup::read_lookup;
use crate::job_file::script::keys::Keys;
use crate::job_file::script::settings::Set;
use crate::job_file::section::{Reader, Span, substitute};
use crate::sql::{Changelog, Sought, Table};
use crate::{
    ChangeShape, Changes, ColumnTypes, Datagen, Format, GivenTable, Layout, Lookup, LookupTable,
    Matches, MessageLayout, MessageSerializations, SchemaUse, SerializedFormat, Sink, SinkFormat,
    Source, Target, Unwrapping,
};

pub(super) struct TableKeys<'s> {
    pub source: Keys<'s>,
    pub times: Option<Keys<'s>>,
    /// The rest is what no job file can say.
    pub datagen: Option<Arc<Datagen>>,
    unwrapping: Option<Arc<Unwrapping>>,
    serializations: MessageSerializations,
    /// The columns that a record has. `None` for a table that declares none.
    columns: Option<Vec<String>>,
}

pub(super) struct SinkKeys<'s> {
    pub keys: Keys<'s>,
    /// The rest is what no job file can say.
    format: Option<SinkFormat>,
    layout: Layout,
    messages: MessageLayout,
    serializations: MessageSerializations,
    columns: Vec<String>,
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
        let (source, times) = (keys(&table.source), table.rowtime().map(|_| times));
        Self {
            source,
            times,
            datagen: None,
            unwrapping: None,
            serializations: Default::default(),
            columns: None,
        }
    }

    /// Tells the source that has been read from the keys what they cannot.
    pub fn complete(&self, source: &mut Source, table: &Table) {
        let decoding = match source {
            Source::Bytes(decoding)
            | Source::Stdin(decoding)
            | Source::Followed(_, decoding)
            | Source::FollowedObjects(_, decoding) => {
                let own = Arc::make_mut(decoding);
                own.unwrapping.clone_from(&self.unwrapping);
                if let Some(value) = &self.serializations.value {
                    (own.format, own.serialization) =
                        (Some(value.language.into()), Some(value.clone()));
                }
                Some(decoding)
            }
            Source::Kafka(kafka) => {
                kafka.unwrapping.clone_from(&self.unwrapping);
                kafka.serializations = self.serializations.clone();
                kafka.decoding.as_mut()
            }
            Source::Postgres(source, unwrapping) => {
                let source = Arc::make_mut(source);
                source.table.declared.clone_from(&self.columns);
                unwrapping.clone_from(&self.unwrapping);
                if let Some(replication) = &mut source.replication {
                    replication.shape = match table.changelog {
                        Changelog::Upsert => ChangeShape::Upserts,
                        _ => ChangeShape::Retractions,
                    };
                }
                None
            }
            Source::Guest(_) | Source::Posted | Source::Datagen(_) => None,
        };
        let Some(decoding) = decoding.filter(|_| self.columns.is_some()).map(Arc::make_mut) else {
            return;
        };
        (decoding.is_declared, decoding.types) = (true, ColumnTypes::Mixed);
        decoding.declared =
            table.stored.iter().map(|(name, ty, _)| (name.clone(), ty.clone())).collect();
        decoding.is_json = table.format().is_some_and(|format| format == "json");
        decoding.skips_first_row =
            !table.connector().ends_with("kafka") && table.is_set("csv.ignore-first-line", "true");
        decoding.nested = formats::nested_cells(table);
        decoding.allows_long_rows = table.is_set("csv.ignore-trailing-unmappable", "true");
        decoding.allows_short_rows = table.is_set("csv.fail-on-missing-columns", "false");
        if decoding.format == Some(Format::Raw) {
            decoding.columns.clone_from(&self.columns);
        }
    }
}

pub(super) fn source<'s>(reader: &Reader, table: &'s Table, set: &Set) -> Option<TableKeys<'s>> {
    let options = Options::of(reader, table, Side::Reading)?;
    let mut source = Keys::at(table.span.clone());
    match options.connector {
        "filesystem" => source.word("type", "file"),
        "kafka" | "upsert-kafka" => {
            source.word("type", "kafka");
            kafka::source(&options, &mut source);
        }
        "jdbc" | "postgres-cdc" => options.postgres_source(&mut source),
        other => source.word("type", other),
    }
    if let Some(mut path) = options.path() {
        let filled = substitute(&path.value, &mut |name| reader.surroundings.variable(name));
        if filled.is_ok_and(|path| reader.surroundings.is_folder(&path)) {
            // As in Flink, with its subfolders, and without names such as `_SUCCESS`.
            path.value = format!("{}/**", path.value.trim_end_matches('/'));
        }
        source.text("path", &path);
        options.store(&mut source);
    }
    if let Some(interval) = table.option("source.monitor-interval") {
        source.put(&["follow"], DeValue::Boolean(true), &interval.key_span);
        if options.is_in_bucket() {
            source.duration(&["list_every"], interval);
        }
    }
    options.copy(&mut source, &[("after", "after")]);
    if source.has("table") {
        options.copy(&mut source, &[("on_error", "on_error")]);
    } else {
        options.decoding(&mut source);
    }
    let changes = options.changes();
    for option in ["arrival", "max_ahead"]
        .iter()
        .filter_map(|key| table.option(key).filter(|_| changes.is_some()))
    {
        reader.fault(
            option.key_span.clone(),
            format!("'{}' is for a table whose rows are only added", option.key),
            "remove it",
        );
    }
    let key =
        options.key_columns().filter(|key| !key.are_in_value || changes == Some(Changes::Upsert));
    let metadata = options.metadata(changes);
    let (primary_key, required) = (table.primary_key.clone(), options.required_fields());
    let is_plain = changes.is_none() && key.is_none() && metadata.is_empty() && required.is_empty();
    Some(TableKeys {
        source,
        times: options.times(set),
        datagen: (options.connector == "datagen").then(|| datagen::read(&options).into()),
        unwrapping: (!is_plain).then(|| {
            Unwrapping { changes, metadata, key, primary_key, required, keeps_own_fields: false }
                .into()
        }),
        serializations: options.serializations(SchemaUse::Reading),
        columns: Some(options.value_columns()),
    })
}

pub(super) fn lookup(reader: &Reader, table: &Table, sought: &Sought) -> Option<Lookup> {
    let options = Options::of(reader, table, Side::Reading)?;
    let keys = options.lookup(sought);
    let mut section = keys.section(reader, &format!("table `{}`", table.name));
    let lookup = read_lookup(&mut section);
    section.finish();
    let mut lookup = lookup?;
    if let LookupTable::Postgres { table, .. } = &mut lookup.table {
        table.declared = Some(options.value_columns());
    }
    let key = sought.key.iter().map(|(field, _)| field.clone()).collect();
    Some(Lookup { key, matches: Matches::Each { pads: sought.pads }, ..lookup })
}

impl SinkKeys<'_> {
    /// A sink on standard output. Its inputs are given later.
    pub fn printing(span: Span) -> Self {
        let mut keys = Keys::at(span);
        keys.word("type", "stdout");
        keys.word("input", "query");
        let (layout, messages, serializations) = Default::default();
        Self { keys, format: None, layout, messages, serializations, columns: Vec::new() }
    }

    /// Tells the sink that has been read from the keys what they cannot.
    pub fn complete(&self, sink: &mut Sink) {
        if let Some(format) = &self.format {
            sink.format = format.clone();
        } else if sink.is_updating && matches!(sink.target, Target::Stdout) {
            sink.format = SinkFormat::Changelog;
        }
        match &mut sink.target {
            Target::Kafka(kafka) => {
                (kafka.layout, kafka.serializations) =
                    (self.messages.clone(), self.serializations.clone())
            }
            Target::Postgres(postgres) => postgres.table.declared = Some(self.columns.clone()),
            _ => {}
        }
        let partitioning = self.layout.partitioning.clone().or(sink.layout.partitioning.take());
        sink.layout = Layout { partitioning, ..self.layout.clone() };
    }
}

pub(super) fn sink<'s>(reader: &Reader, table: &'s Table) -> Option<SinkKeys<'s>> {
    let options = Options::of(reader, table, Side::Writing)?;
    let mut keys = SinkKeys::printing(table.span.clone()).keys;
    options.encoding(&mut keys);
    match options.connector {
        "filesystem" => {
            keys.word("type", "file");
            let mut path = options.path()?;
            if options.writes_a_folder() {
                path.value = format!("{}/", path.value.trim_end_matches('/'));
            }
            options.store(&mut keys);
            keys.text("path", &path);
            let rolls = ["sink.rolling-policy.file-size", "sink.rolling-policy.rollover-interval"];
            // A file rolls in one way only, and time bounds how long its results wait.
            options.copy(&mut keys, &rolls.map(|key| (key, "roll")));
        }
        "blackhole" => {
            keys.word("type", "file");
            keys.word("path", "/dev/null");
        }
        "kafka" | "upsert-kafka" => kafka::sink(&options, &mut keys),
        "jdbc" => options.postgres_sink(&mut keys),
        "webhook" => {
            keys.word("type", "webhook");
            options.copy(&mut keys, &[("url", "url")]);
            table.option("batch").inspect(|batch| keys.count("batch", &batch.value, &batch.span));
            table.option("timeout").inspect(|timeout| keys.duration(&["timeout"], timeout));
            for (name, header) in options.prefixed("headers.") {
                let text = DeValue::String(header.value.as_str().into());
                keys.put(&["headers", name], text, &header.span);
            }
        }
        _ => {}
    }
    let serializations = options.serializations(SchemaUse::Writing);
    let format = match options.changes() {
        Some(Changes::Debezium { .. }) => Some(SinkFormat::Debezium),
        _ if let Some(own) = serializations.value.as_ref().filter(|_| !keys.has("topic")) => {
            Some(SinkFormat::Serialized(SerializedFormat {
                serialization: own.clone(),
                fields: options.sink_schema(),
            }))
        }
        _ if options.is_parquet() => Some(options.parquet_format()),
        _ => (options.connector == "blackhole").then_some(SinkFormat::Nothing),
    };
    if let Some(span) = table
        .overwrite
        .clone()
        .filter(|_| options.writes_a_folder() || keys.has("topic") || keys.has("url"))
    {
        let cause =
            "`INSERT OVERWRITE` cannot remove the rows that a folder, a topic or a server has";
        reader.fault(span, cause, "remove those yourself, and write `INSERT INTO`");
    }
    let layout = options.layout(keys.has("columns"));
    Some(SinkKeys {
        keys,
        format,
        layout,
        messages: options.message_layout(),
        serializations,
        columns: options.value_columns(),
    })
}
