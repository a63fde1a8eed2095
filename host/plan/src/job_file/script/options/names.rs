//! The options that each connector has.

use crate::job_file::script::fixed::{Fixed, fixed};

pub(super) type Names = &'static [&'static str];

/// Flink's names where it has them, and otherwise a job file's. One that ends in `.` is a prefix.
pub(super) const TIME: Names = &[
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
const AFTER: Names = &["after"];
const DECODING: Names =
    &["format", "on_error", "encoding", "records", "pattern", "multiline", "decimal", "footer"];
const CSV: Names = &[
    "csv.field-delimiter",
    "csv.quote-character",
    "csv.disable-quote-character",
    "csv.escape-character",
    "csv.allow-comments",
    "csv.null-literal",
    "csv.array-element-delimiter",
    "csv.empty-string-as-null",
    "csv.fail-on-missing-columns",
    "csv.ignore-trailing-unmappable",
    "csv.trim-spaces",
    "csv.ignore-first-line",
    "csv.ignore-parse-errors",
    "csv.write-bigdecimal-in-scientific-notation",
];
const JSON: Names = &[
    "json.ignore-parse-errors",
    "json.fail-on-missing-field",
    "json.encode.ignore-null-fields",
    "json.timestamp-format.standard",
    "json.encode.decimal-as-plain-number",
    "json.decode.json-parser.enabled",
    "json.map-null-key.mode",
    "json.map-null-key.literal",
];
const DEBEZIUM: Names = &[
    "debezium-json.schema-include",
    "debezium-json.ignore-parse-errors",
    "debezium-json.encode.ignore-null-fields",
    "debezium-json.timestamp-format.standard",
    "debezium-json.encode.decimal-as-plain-number",
    "debezium-json.map-null-key.mode",
    "debezium-json.map-null-key.literal",
];
/// All but the first four only tune Flink's reader and writer.
const PARQUET: Names = &[
    "parquet.compression",
    "parquet.timestamp.time.unit",
    "parquet.utc-timezone",
    "parquet.write.int64.timestamp",
    "parquet.batch-size",
    "parquet.block.size",
    "parquet.dictionary.page.size",
    "parquet.enable.dictionary",
    "parquet.page.size",
    "parquet.validation",
    "parquet.writer.max-padding",
    "parquet.writer.version",
];
/// Each format checks its own.
const SERIALIZED: Names = &["avro.", "avro-confluent.", "debezium-avro-confluent.", "protobuf."];
const FILES: Names = &[
    "path",
    "arrival",
    "source.monitor-interval",
    "store.",
    "escape_formulas",
    "sink.rolling-policy.file-size",
    "sink.rolling-policy.rollover-interval",
    "partition.default-name",
    "sink.partition-commit.policy.kind",
    "sink.partition-commit.success-file.name",
];
const TOPIC: Names = &[
    "topic",
    "properties.bootstrap.servers",
    "properties.group.id",
    "properties.",
    "value.format",
    "value.fields-include",
    "scan.bounded.mode",
    "scan.bounded.timestamp-millis",
    "key.format",
    "key.fields-prefix",
    "sink.delivery-guarantee",
    "sink.transactional-id-prefix",
];
const LOG: Names =
    &["scan.startup.mode", "scan.startup.timestamp-millis", "key.fields", "sink.semantic"];
const JDBC: Names = &[
    "url",
    "table-name",
    "username",
    "password",
    "on_error",
    "lookup.cache",
    "lookup.cache.ttl",
    "lookup.partial-cache.expire-after-write",
];
const POSTGRES_CDC: Names = &[
    "hostname",
    "port",
    "username",
    "password",
    "database-name",
    "schema-name",
    "table-name",
    "slot.name",
    "changelog-mode",
    "scan.startup.mode",
    "debezium.publication.name",
    "debezium.database.sslmode",
    "debezium.database.sslrootcert",
    "on_error",
];

/// These only tune Flink, and any value is accepted.
const TUNING: Names =
    &["scan.parallelism", "sink.parallelism", "scan.watermark.alignment.update-interval"];
const FILES_TUNING: Names = &[
    "source.report-statistics",
    "sink.rolling-policy.check-interval",
    "sink.rolling-policy.inactivity-interval",
    "sink.shuffle-by-partition.enable",
    "auto-compaction",
    "compaction.file-size",
    "compaction.parallelism",
    "lookup.",
    // They say how early a partition is marked as complete. Here that is when the job has finished.
    "partition.time-extractor.",
    "sink.partition-commit.trigger",
    "sink.partition-commit.delay",
    "sink.partition-commit.watermark-time-zone",
];
const TOPIC_TUNING: Names = &[
    "scan.topic-partition-discovery.interval",
    "sink.buffer-flush.max-rows",
    "sink.buffer-flush.interval",
    "sink.transaction-naming-strategy",
];
const JDBC_TUNING: Names = &[
    "driver",
    "connection.max-retry-timeout",
    "lookup.",
    "scan.auto-commit",
    "scan.fetch-size",
    "sink.buffer-flush.",
    "sink.max-retries",
];
const POSTGRES_CDC_TUNING: Names = &[
    "chunk-key.",
    "chunk-meta.",
    "connect.",
    "connection.pool.size",
    "decoding.plugin.name",
    "heartbeat.interval.ms",
    "scan.incremental.",
    "scan.lsn-commit.checkpoints-num-delay",
    "scan.snapshot.fetch.size",
];

pub(super) struct Connector {
    pub name: &'static str,
    pub options: &'static [Names],
    pub required: Names,
}

pub(super) const CONNECTORS: [Connector; 11] = [
    Connector {
        name: "filesystem",
        options: &[
            FILES,
            PARQUET,
            DECODING,
            CSV,
            JSON,
            DEBEZIUM,
            SERIALIZED,
            AFTER,
            TIME,
            TUNING,
            FILES_TUNING,
        ],
        required: &["path"],
    },
    Connector {
        name: "kafka",
        options: &[
            TOPIC,
            LOG,
            DECODING,
            CSV,
            JSON,
            DEBEZIUM,
            SERIALIZED,
            AFTER,
            TIME,
            TUNING,
            TOPIC_TUNING,
        ],
        required: &["topic", "properties.bootstrap.servers"],
    },
    Connector {
        name: "upsert-kafka",
        options: &[TOPIC, &["on_error"], CSV, JSON, SERIALIZED, AFTER, TIME, TUNING, TOPIC_TUNING],
        required: &["topic", "properties.bootstrap.servers", "key.format", "value.format"],
    },
    Connector {
        name: "jdbc",
        options: &[JDBC, AFTER, TIME, TUNING, JDBC_TUNING],
        required: &["url", "table-name"],
    },
    Connector {
        name: "postgres-cdc",
        options: &[POSTGRES_CDC, AFTER, TIME, TUNING, POSTGRES_CDC_TUNING],
        required: &["hostname", "username", "database-name", "table-name"],
    },
    Connector {
        name: "webhook",
        options: &[&["url", "headers.", "batch", "timeout"], TUNING],
        required: &["url"],
    },
    Connector {
        name: "stdin",
        options: &[&["arrival"], DECODING, CSV, JSON, DEBEZIUM, SERIALIZED, AFTER, TIME],
        required: &[],
    },
    Connector {
        name: "http",
        options: &[&["format", "on_error", "json.ignore-parse-errors"], AFTER, TIME],
        required: &[],
    },
    Connector {
        name: "datagen",
        options: &[
            &["rows-per-second", "number-of-rows", "fields.", "on_error"],
            AFTER,
            TIME,
            TUNING,
        ],
        required: &[],
    },
    Connector {
        name: "print",
        options: &[
            &["print-identifier", "format", "csv.field-delimiter", "escape_formulas"],
            TUNING,
        ],
        required: &[],
    },
    Connector { name: "blackhole", options: &[TUNING], required: &[] },
];

pub(super) const READ_FROM: Names =
    &["filesystem", "kafka", "upsert-kafka", "jdbc", "postgres-cdc", "datagen", "stdin", "http"];
pub(super) const WRITTEN_TO: Names =
    &["filesystem", "kafka", "upsert-kafka", "jdbc", "webhook", "print", "blackhole"];

pub(super) const FIXED_FOR_READING: [Fixed; 8] = [
    fixed(
        "scan.partition.column",
        &[],
        "remove the 'scan.partition' options, and bound the column with `WHERE`",
    ),
    fixed("csv.allow-trailing-comma", &["true"], "remove it"),
    fixed("raw.charset", &["utf-8", "utf8"], "name the character set with the option 'encoding'"),
    fixed(
        "raw.endianness",
        &["big-endian", "little-endian"],
        "write 'big-endian' or 'little-endian'",
    ),
    fixed("source.path.regex-pattern", &[], "write a glob in 'path', such as 'logs/**/*.json'"),
    fixed("topic-pattern", &[], "declare a table for each topic, and read them with `UNION ALL`"),
    fixed("scan.startup.specific-offsets", &[], "start at a time, or at a group's offsets"),
    fixed("scan.bounded.specific-offsets", &[], "end at a time, or at 'latest-offset'"),
];

pub(super) const FIXED_FOR_WRITING: [Fixed; 3] = [
    fixed(
        "parquet.write.int64.timestamp",
        &["true"],
        "remove it; timestamps are written as INT64, which has replaced INT96",
    ),
    fixed(
        "sink.partitioner",
        &["default", "round-robin"],
        "remove it; a message's partition goes by its key, from 'key.fields'",
    ),
    fixed("standard-error", &["false"], "remove it, and redirect standard output"),
];

pub(super) fn is_among(key: &str, names: Names) -> bool {
    names.iter().any(|name| if name.ends_with('.') { key.starts_with(name) } else { key == *name })
}

/// A topic's formats have their options after `key.` and `value.`.
pub(super) fn without_part(key: &str) -> &str {
    let own = key.strip_prefix("value.").or(key.strip_prefix("key."));
    own.filter(|own| {
        is_among(own, &["json.", "csv.", "debezium-json.", "raw."]) || is_among(own, SERIALIZED)
    })
    .unwrap_or(key)
}
