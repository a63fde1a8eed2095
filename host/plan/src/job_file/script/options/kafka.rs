//! The options of a table whose connector is Kafka.
//!
//! One table may be both read and written, so each use takes only the options that are for it.

use plimsoll_batch::Type;
use toml::de::DeValue;

use crate::job_file::kafka::properties::Side;
use crate::job_file::script::keys::Keys;
use crate::job_file::script::options::{Names, Options};
use crate::suggest;

pub(super) const OPTIONS: Names = &[
    "topic",
    "properties.bootstrap.servers",
    "properties.group.id",
    "properties.",
    "value.format",
    "scan.startup.mode",
    "scan.startup.timestamp-millis",
    "scan.bounded.mode",
    "scan.bounded.timestamp-millis",
    "key.fields",
    "key.format",
    "sink.delivery-guarantee",
    "sink.transactional-id-prefix",
];

impl<'s> Options<'_, 's> {
    fn topic(&self, keys: &mut Keys<'s>, side: Side) {
        self.refuse_both("format", "value.format");
        self.copy(keys, &[("topic", "topic"), ("properties.bootstrap.servers", "brokers")]);
        for (name, setting) in self.prefixed("properties.").filter(|(name, _)| {
            !matches!(*name, "bootstrap.servers" | "group.id") && !side.ignores(name)
        }) {
            keys.put(
                &["properties", name],
                DeValue::String(setting.value.as_str().into()),
                &setting.span,
            );
        }
    }

    /// For two names of one option.
    fn refuse_both(&self, one: &str, other: &str) {
        if let (Some(first), Some(second)) = (self.table.option(one), self.table.option(other))
            && first.value != second.value
        {
            let cause = format!("'{one}' and '{other}' are one option, and differ");
            self.reader.fault(second.key_span.clone(), cause, "remove one");
        }
    }

    fn key(&self, keys: &mut Keys<'s>) {
        let format = self.choice("key.format", &[("json", "json"), ("raw", "raw")]);
        let Some(fields) = self.table.option("key.fields") else {
            if let Some(format) = self.table.option("key.format") {
                let remedy = "add it, with `;` between the key's columns";
                self.reader.fault(
                    format.key_span.clone(),
                    "'key.format' needs 'key.fields'",
                    remedy,
                );
            }
            return;
        };
        let (names, columns): (Vec<_>, _) =
            (fields.value.split(';').map(str::trim).collect(), &self.table.stored);
        let type_of =
            |name: &str| columns.iter().find(|(own, ..)| own == name).map(|(_, ty, _)| ty);
        if let Some(name) = names.iter().find(|name| type_of(name).is_none()) {
            let known: Vec<_> = columns.iter().map(|(name, ..)| &**name).collect();
            let cause =
                format!("'key.fields' names `{name}`, which is no stored column of the table");
            self.reader.fault(fields.span.clone(), cause, suggest(name, &known, "it has"));
        } else if format == Some("raw")
            && !matches!(names[..], [only] if type_of(only) == Some(&Type::Text))
        {
            let remedy = "use 'json', or remove 'key.format' to send other values as their text";
            self.reader.fault(fields.span.clone(), "a 'raw' key is one STRING column", remedy);
        }
        keys.words("key", names, &fields.span);
        if format == Some("json") {
            keys.word("key_format", "json");
        }
    }

    /// `scan` is `startup` or `bounded`.
    fn bound(&self, keys: &mut Keys<'s>, key: &str, scan: &str, modes: &[(&str, &'static str)]) {
        let millis = format!("scan.{scan}.timestamp-millis");
        match (self.choice(&format!("scan.{scan}.mode"), modes), self.table.option(&millis)) {
            (Some("timestamp"), Some(time)) => keys.text(key, time),
            (Some("timestamp"), None) => self.reader.fault(
                self.table.span.clone(),
                format!("the mode 'timestamp' needs '{millis}'"),
                "add it, with milliseconds since 1970",
            ),
            (_, Some(time)) => self.reader.fault(
                time.key_span.clone(),
                format!("'{millis}' needs the mode 'timestamp'"),
                format!("add `'scan.{scan}.mode' = 'timestamp'`"),
            ),
            (Some("") | None, None) => {}
            (Some(place), None) => keys.word(key, place),
        }
    }
}

pub(super) fn source<'s>(options: &Options<'_, 's>, source: &mut Keys<'s>) {
    options.topic(source, Side::Reading);
    options.copy(source, &[("properties.group.id", "group")]);
    if source.has("group") {
        // That is the default mode, also for a table that is bounded.
        source.word("start", "group");
    }
    let (latest, timestamp) = (("latest-offset", "latest"), ("timestamp", "timestamp"));
    options.bound(
        source,
        "start",
        "startup",
        &[("group-offsets", "group"), ("earliest-offset", "earliest"), latest, timestamp],
    );
    options.bound(source, "end", "bounded", &[("unbounded", ""), latest, timestamp]);
}

pub(super) fn sink<'s>(options: &Options<'_, 's>, keys: &mut Keys<'s>) {
    keys.word("type", "kafka");
    options.topic(keys, Side::Writing);
    options.key(keys);
    options.refuse_both("sink.transactional-id-prefix", "properties.transactional.id");
    if let Some(prefix) = options.table.option("sink.transactional-id-prefix") {
        let text = DeValue::String(prefix.value.as_str().into());
        keys.put(&["properties", "transactional.id"], text, &prefix.span);
    }
    let guarantees = [
        ("exactly-once", "exactly-once"),
        ("at-least-once", "at-least-once"),
        ("none", "at-least-once"),
    ];
    options
        .choice("sink.delivery-guarantee", &guarantees)
        .into_iter()
        .for_each(|delivery| keys.word("delivery", delivery));
}
