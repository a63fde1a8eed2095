//! A JSON Schema for job files, so that editors complete them. It knows keys and the forms of their
//! values; which keys go together is for `check` to say.

use serde_json::{Map, Value, json};

use crate::job_file::{MAX_BATCH, MAX_CONCURRENCY, MAX_GUEST_PARTITIONS};
use crate::{Format, MAX_PARALLELISM, ParquetCompression};

type Keys = Vec<(&'static str, Value)>;

fn text(about: &str) -> Value {
    json!({"type": "string", "description": about})
}

fn texts(about: &str) -> Value {
    json!({"type": ["string", "array"], "items": {"type": "string"}, "description": about})
}

/// Any text may be taken from the environment.
fn variable() -> Value {
    json!({"type": "string", "pattern": r"\$\{"})
}

fn choice(words: &[&str], about: &str) -> Value {
    json!({"anyOf": [{"enum": words}, variable()], "description": about})
}

fn duration(about: &str) -> Value {
    json!({"type": "string", "examples": ["250ms", "5s", "1m", "2h", "1d"], "description": about})
}

fn size(about: &str) -> Value {
    json!({"type": "string", "examples": ["64KiB", "64MiB", "2GiB"], "description": about})
}

fn count(most: usize, about: &str) -> Value {
    json!({"type": "integer", "minimum": 1, "maximum": most, "description": about})
}

fn table(keys: Keys, required: &[&str]) -> Value {
    let properties: Map<_, _> = keys.into_iter().map(|(key, value)| (key.into(), value)).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// Named tables, each of whose `type` decides its other keys: (type, keys, required keys).
fn group(about: &str, types: Vec<(&str, Keys, &[&str])>) -> Value {
    let names: Vec<_> = types.iter().map(|(name, ..)| *name).collect();
    let cases = types.into_iter().map(|(name, mut keys, required)| {
        keys.push(("type", json!({"const": name})));
        json!({"if": {"properties": {"type": {"const": name}}, "required": ["type"]}, "then": table(keys, required)})
    });
    let each = json!({
        "type": "object",
        "properties": {"type": choice(&names, "What it does.")},
        "required": ["type"],
        "allOf": cases.collect::<Vec<_>>(),
    });
    json!({"type": "object", "description": about, "additionalProperties": each})
}

fn store() -> Value {
    let keys = vec![
        ("endpoint", text("The server, such as http://127.0.0.1:9000. Default: the cloud's own.")),
        ("region", text("For s3://. Default: us-east-1.")),
        ("access_key_id", text("For s3://.")),
        ("secret_access_key", text("For s3://.")),
        ("session_token", text("For s3://, with temporary keys.")),
        ("service_account_key", text("For gs://: the JSON of a key file.")),
        ("account", text("For az://: the storage account.")),
        ("account_key", text("For az://.")),
        ("sas_token", text("For az://.")),
        ("anonymous", json!({"type": "boolean", "description": "For a public bucket."})),
    ];
    let mut store = table(keys, &[]);
    store["description"] = "How a bucket is reached. Default: as the environment says.".into();
    store
}

fn on_error() -> Keys {
    vec![(
        "on_error",
        choice(&["fail", "skip"], "What a bad record does: stop the job, or go to NAME.errors."),
    )]
}

fn any_source() -> Keys {
    let after =
        text("The source that must have ended before this one starts. The watermark carries on.");
    [vec![("after", after)], on_error()].concat()
}

fn component() -> Keys {
    vec![
        (
            "component",
            text("The path of a WebAssembly component, or in a host library:NAME@VERSION."),
        ),
        ("function", text("Which function is meant, if the component has several of one kind.")),
        ("config", json!({"type": "object", "description": "Reaches the component as JSON."})),
    ]
}

fn function() -> Keys {
    let own = vec![
        (
            "kind",
            choice(&["scalar", "table", "aggregate"], "How SQL calls it. The default is scalar."),
        ),
        ("returns", text("The SQL type of its result, or of a table function's row.")),
    ];
    [component(), own].concat()
}

fn input() -> Keys {
    vec![("input", texts("A source, an operator or a side output. A list is a union."))]
}

fn key() -> Keys {
    vec![("key", texts("A field, a list of fields, or \"@key\" for the record's own key."))]
}

fn sides() -> Keys {
    vec![
        ("left", texts("The first of two inputs.")),
        ("right", texts("The second of two inputs.")),
        ("left_key", texts("The key of `left`, in place of `key`.")),
        ("right_key", texts("The key of `right`, in place of `key`.")),
    ]
}

fn time(about: &str) -> (&'static str, Value) {
    ("time", choice(&["event", "ingestion", "processing"], about))
}

fn windows(shapes: &[&str]) -> Keys {
    let length = |about| json!({"type": ["string", "integer"], "examples": ["5s", "1m", "1d"], "description": about});
    vec![
        ("window", choice(shapes, "The shape of the windows.")),
        ("size", length("How long a window is: a duration, or for `count` a number of records.")),
        ("slide", length("How often a sliding window or a count window comes.")),
        ("step", duration("How much each cumulating window is longer than the last.")),
        ("offset", duration("Shifts the windows' bounds.")),
        ("gap", duration("The silence that ends a session.")),
        ("timezone", text("Windows of whole days follow this zone's calendar.")),
        ("allowed_lateness", duration("How long after it fires a window still takes records.")),
        time("The windows' time, if it differs from the job's."),
    ]
}

fn topic() -> Keys {
    let about = "librdkafka's, such as { \"security.protocol\" = \"ssl\" }.";
    vec![
        ("brokers", texts("HOST:PORT, or a list.")),
        ("topic", text("The topic's name.")),
        ("properties", json!({"type": "object", "description": about})),
    ]
}

fn database_table() -> Keys {
    vec![
        ("url", text("Such as postgres://app@localhost/shop.")),
        ("table", text("The table's name, which may start with its schema.")),
        ("user", text("In place of the URL's.")),
        ("password", text("In place of the URL's.")),
    ]
}

fn requests() -> Keys {
    let about = "Such as { Authorization = \"Bearer ${TOKEN}\" }.";
    vec![
        (
            "headers",
            json!({"type": "object", "additionalProperties": {"type": "string"}, "description": about}),
        ),
        ("timeout", duration("For one request. Default: 30s.")),
    ]
}

fn schemas() -> Keys {
    vec![
        (
            "schema",
            texts("For Avro and Protobuf: an .avsc or .proto file, after any that it refers to."),
        ),
        ("message", text("Which of the schema's types the records have.")),
    ]
}

fn registry() -> Keys {
    vec![
        ("registry", texts("The URL of a Confluent schema registry, or a list.")),
        ("registry_user", text("For the registry's basic authentication.")),
        ("registry_password", text("For the registry's basic authentication.")),
        ("registry_token", text("A bearer token for the registry.")),
    ]
}

fn decoding() -> Keys {
    vec![
        (
            "format",
            choice(
                &Format::ALL.map(|(name, _)| name),
                "Default: by the extension or the first lines.",
            ),
        ),
        ("encoding", text("Such as windows-1252. Default: UTF-8, or UTF-16 with a mark.")),
        ("records", text("For JSON: the field that has the array of records.")),
        ("pattern", text("For lines: a regular expression, whose named groups become fields.")),
        ("multiline", text("The field for lines that continue a record, such as a stack trace.")),
        ("delimiter", text("For CSV. Default: detected.")),
        ("quote", text("For CSV: the character around cells, or \"\" for none.")),
        ("escape", text("For CSV: the character before a quote inside a quoted cell.")),
        (
            "comment",
            text("For CSV: the character that starts a line to leave out, or \"\" for none."),
        ),
        (
            "footer",
            json!({"type": "integer", "minimum": 1, "description": "For CSV: how many lines to leave out at each file's end."}),
        ),
        ("columns", texts("For CSV with no header: the columns' names.")),
        (
            "nulls",
            texts("The cells that stand for null. Default: NA, N/A and null, except among words."),
        ),
        ("text", texts("The columns whose cells stay text.")),
        (
            "numbers",
            texts("The columns that are numbers, though they look like versions or codes."),
        ),
        ("decimal", choice(&[".", ","], "The decimal mark. Thousands may then be grouped.")),
    ]
}

fn sources() -> Value {
    let bound = |about: &str| json!({"examples": ["earliest", "latest"], "description": about});
    let consuming = vec![
        ("group", text("The consumer group that offsets are committed to.")),
        (
            "start",
            bound("earliest, latest, group or a time. Default: the group's offsets, or earliest."),
        ),
        ("end", bound("earliest, latest or a time. It makes the source finite.")),
    ];
    let arrival = vec![(
        "arrival",
        text("The field that says when each record arrived. It makes the job a replay."),
    )];
    let path = vec![
        (
            "path",
            texts(
                "A file, a folder, a glob or a list, local or in a bucket. Each file is one partition.",
            ),
        ),
        ("store", store()),
        ("list_every", duration("How often a followed bucket is listed. Default: 1s.")),
        (
            "partition_by",
            texts("Fields whose values are in the names of folders such as country=FR."),
        ),
        (
            "follow",
            json!({"type": "boolean", "description": "Goes on reading as files grow, appear and rotate."}),
        ),
    ];
    let partitions = vec![(
        "partitions",
        count(MAX_GUEST_PARTITIONS, "How many partitions the function is polled for."),
    )];
    let replication = vec![
        (
            "follow",
            json!({"type": "boolean", "description": "With false, reads the rows once and no changes."}),
        ),
        ("start", choice(&["snapshot", "latest"], "Whether the rows that are there come first.")),
        ("slot", text("The replication slot. Default: one of the job's own.")),
        ("publication", text("A publication that has the table. Default: one that is made.")),
    ];
    group(
        "Where records come from.",
        vec![
            (
                "file",
                [path, decoding(), schemas(), arrival.clone(), any_source()].concat(),
                &["path"],
            ),
            ("stdin", [decoding(), schemas(), arrival, any_source()].concat(), &[]),
            ("component", [component(), partitions, any_source()].concat(), &["component"]),
            (
                "kafka",
                [topic(), consuming, decoding(), schemas(), registry(), any_source()].concat(),
                &["brokers", "topic"],
            ),
            ("postgres", [database_table(), replication, any_source()].concat(), &["url", "table"]),
            ("http", any_source(), &[]),
        ],
    )
}

fn operators() -> Value {
    let strategies = ["ascending", "bounded", "periodic", "punctuated", "hybrid"];
    let timestamps = vec![
        ("field", text("The field that has the timestamp, in place of a `component`.")),
        ("format", text("For `field`: s, ms, us, ns, excel or a strftime pattern.")),
        ("timezone", text("For times with no offset. Default: UTC.")),
        (
            "year",
            json!({"type": ["integer", "string"], "description": "For a `format` with no year: the year of the first record, or its month as \"2024-12\"."}),
        ),
        ("watermarks", choice(&strategies, "Where watermarks come from.")),
        ("max_delay", duration("For `bounded`: how far out of order a record may be.")),
        ("interval", duration("How often a periodic watermark is sent, or \"record\".")),
        (
            "behind",
            choice(&["keep", "drop", "fail"], "What happens to a record behind the watermark."),
        ),
        ("idle_after", duration("A partition that is silent this long stops holding time back.")),
        ("advance_after", duration("After this much quiet, the watermark follows the clock.")),
        ("max_drift", duration("Pauses a live partition that is this far ahead of the slowest.")),
        ("max_ahead", duration("Sets aside a timestamp this far in the future.")),
    ];
    let about = "The result's fields, such as { n = \"count\", total = \"sum(value)\" }.";
    let window = vec![
        (
            "aggregate",
            json!({"type": "object", "additionalProperties": {"type": "string"}, "description": about}),
        ),
        ("trigger", table(component(), &["component"])),
        ("early", duration("How often windows that have changed send their result so far.")),
        (
            "kind",
            choice(
                &["aggregate", "window"],
                "Which function to use, of a component that has both.",
            ),
        ),
    ];
    let shapes = ["tumbling", "sliding", "session", "cumulate", "count", "global"];
    let within =
        duration("A record this close in event time to one that has passed is a duplicate.");
    let process = vec![
        (
            "ordered",
            json!({"type": "boolean", "description": "Hands each key's records over in the order of their timestamps."}),
        ),
        ("broadcast", texts("A stream whose records may change state that every key reads.")),
        ("outputs", texts("The side outputs that the function may emit to.")),
        ("state_ttl", duration("Drops a key's state this long after its latest record.")),
    ];
    let about = "The bounds of an interval join, such as [\"-5s\", \"10s\"].";
    let between = json!({"type": "array", "items": {"type": "string"}, "minItems": 2, "maxItems": 2, "description": about});
    let about = "The result's fields, as SQL expressions, such as { rate = \"bad / n\" }.";
    let expressions = vec![
        ("where", text("A SQL condition. Only the records that meet it go on.")),
        (
            "select",
            json!({"type": "object", "additionalProperties": {"type": "string"}, "description": about}),
        ),
    ];
    let sql = vec![
        ("input", texts("The steps that the query reads. Each is a table of its name.")),
        ("query", text("A SELECT.")),
        ("rowtime", text("The column that is each record's timestamp.")),
        ("proctime", text("A new column that is the job's clock.")),
    ];
    let lookup = vec![
        (
            "url",
            text("A database's, or one with fields, such as https://crm.example/users/{user}."),
        ),
        ("path", text("A file of rows, in place of a `url`.")),
        ("key", texts("The fields that rows are found by.")),
        ("table_key", texts("The columns that those must equal. Default: the same names.")),
        ("as", text("The field that gets the row, or null.")),
        ("cache", duration("How long an answer is used again. Default: not at all.")),
        (
            "concurrency",
            count(MAX_CONCURRENCY, "How many requests may be in flight. Default: 256."),
        ),
        (
            "retries",
            json!({"type": "integer", "minimum": 0, "description": "How often a request is made again before its record is bad."}),
        ),
    ];
    group(
        "What is done to records.",
        vec![
            (
                "timestamps",
                [input(), timestamps, component(), on_error()].concat(),
                &["input", "watermarks"],
            ),
            (
                "window",
                [input(), key(), windows(&shapes), window, component(), on_error()].concat(),
                &["input", "window"],
            ),
            (
                "process",
                [input(), sides(), key(), process, component(), on_error()].concat(),
                &["component"],
            ),
            (
                "join",
                [sides(), key(), vec![("between", between)], windows(&shapes[..4]), on_error()]
                    .concat(),
                &["left", "right"],
            ),
            (
                "dedupe",
                [input(), key(), vec![("within", within)], on_error()].concat(),
                &["input", "key", "within"],
            ),
            ("map", [input(), component(), expressions, on_error()].concat(), &["input"]),
            (
                "lookup",
                [input(), database_table(), requests(), decoding(), schemas(), lookup, on_error()]
                    .concat(),
                &["input", "as"],
            ),
            ("sql", [sql, on_error()].concat(), &["input", "query"]),
        ],
    )
}

fn sinks() -> Value {
    let encoding = vec![
        (
            "format",
            choice(
                &["jsonl", "csv", "parquet", "avro", "protobuf"],
                "Default: by the extension, or else JSON Lines.",
            ),
        ),
        (
            "compression",
            choice(
                &[&ParquetCompression::ALL.map(|(name, _)| name)[..], &["deflate"]].concat(),
                "Default: snappy for Parquet, and deflate for Avro.",
            ),
        ),
        ("columns", texts("For CSV: the fields to write.")),
        ("delimiter", text("For CSV. Default: a comma, or a tab for .tsv.")),
        (
            "escape_formulas",
            json!({"type": "boolean", "description": "For CSV: puts an apostrophe before what a spreadsheet would run. Default: true."}),
        ),
        (
            "trace",
            json!({"type": "boolean", "description": "Shows timestamps and watermarks too."}),
        ),
    ];
    let path = vec![
        (
            "path",
            text(
                "The file, which is replaced, or with a / at its end a folder of parts. Either may be in a bucket.",
            ),
        ),
        ("roll", text("A duration or a size, at which a checkpoint closes the file.")),
        (
            "partition_by",
            texts("A folder's subfolders: fields, or the event time as in date=%Y-%m-%d."),
        ),
        ("timezone", text("For the times in partition_by. Default: UTC.")),
        ("store", store()),
    ];
    let delivery = vec![
        (
            "key_format",
            choice(
                &["text", "json", "avro", "protobuf"],
                "Unless it is text, a key is an object of its fields.",
            ),
        ),
        ("key_schema", texts("As `schema`, for the key.")),
        ("key_message", text("As `message`, for the key.")),
        ("subject", text("The registry's subject. Default: TOPIC-value.")),
        ("key_subject", text("As `subject`, for the key. Default: TOPIC-key.")),
        (
            "register",
            json!({"type": "boolean", "description": "Whether the schema is added to its subject. Default: true."}),
        ),
        (
            "delivery",
            choice(&["exactly-once", "at-least-once"], "Default: exactly once with checkpoints."),
        ),
    ];
    let encoding = [encoding, schemas()].concat();
    let upserts = vec![("key", texts("The columns by which rows are replaced and deleted."))];
    let posts = vec![
        ("url", text("Where results are posted.")),
        ("batch", count(MAX_BATCH, "The most records in a request, whose body is then an array.")),
    ];
    group(
        "Where results go.",
        vec![
            ("stdout", [input(), encoding.clone()].concat(), &["input"]),
            ("file", [input(), path, encoding.clone()].concat(), &["input", "path"]),
            (
                "kafka",
                [input(), topic(), key(), registry(), delivery, encoding].concat(),
                &["input", "brokers", "topic"],
            ),
            ("postgres", [input(), database_table(), upserts].concat(), &["input", "url", "table"]),
            ("webhook", [input(), posts, requests()].concat(), &["input", "url"]),
        ],
    )
}

pub fn schema() -> String {
    let limits = vec![
        ("memory", size("For one guest instance. Default: 256MiB.")),
        (
            "call_time",
            duration(
                "The CPU time of a guest, or of a step's expressions, for one event. Default: 5s.",
            ),
        ),
        ("state", size("For the job's keyed state, windows and timers. Default: none.")),
        ("record", size("For one record. Default: 16MiB.")),
        ("output", size("For what one event emits and stores. Default: 64MiB.")),
    ];
    let checkpoint = vec![
        ("dir", text("A folder, or an object store's URL.")),
        ("every", duration("Default: 10s, or 1s with a Kafka sink that delivers exactly once.")),
        ("retain", duration("Keeps thinned checkpoints, and the posts since, for `rewind`.")),
    ];
    let state = vec![
        (
            "memory",
            size("For the state that stays in memory. Default: 40% of what the process may use."),
        ),
        ("dir", text("A folder on a local disk, for the rest. Default: in the user's cache.")),
    ];
    let keys = vec![
        ("name", text("Default: the file's name.")),
        time("Which time windows follow."),
        ("time_format", choice(&["rfc3339", "millis"], "How window bounds are written.")),
        ("watermark_interval", duration("The default for every `interval`.")),
        ("parallelism", count(MAX_PARALLELISM, "How many workers.")),
        ("checkpoint", table(checkpoint, &[])),
        ("state", table(state, &[])),
        ("limits", table(limits, &[])),
        (
            "functions",
            json!({"type": "object", "description": "Functions for SQL to call.", "additionalProperties": table(function(), &["component"])}),
        ),
        ("sources", sources()),
        ("operators", operators()),
        ("sinks", sinks()),
    ];
    let mut schema = table(keys, &["sources", "sinks"]);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "A Plimsoll job".into();
    format!("{schema:#}\n")
}
