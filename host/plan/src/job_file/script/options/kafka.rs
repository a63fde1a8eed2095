//! The options of a table whose connector is Kafka.

use toml::de::DeValue;

use crate::job_file::script::keys::Keys;
use crate::job_file::script::options::{Names, Options};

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
    fn topic(&self, keys: &mut Keys<'s>) {
        self.copy(keys, &[("topic", "topic"), ("properties.bootstrap.servers", "brokers")]);
        for (name, setting) in self
            .prefixed("properties.")
            .filter(|(name, _)| !matches!(*name, "bootstrap.servers" | "group.id"))
        {
            keys.put(
                &["properties", name],
                DeValue::String(setting.value.as_str().into()),
                &setting.span,
            );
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
    options.topic(source);
    options.copy(source, &[("properties.group.id", "group")]);
    let (latest, timestamp) = (("latest-offset", "latest"), ("timestamp", "timestamp"));
    options.bound(
        source,
        "start",
        "startup",
        &[("group-offsets", ""), ("earliest-offset", "earliest"), latest, timestamp],
    );
    options.bound(source, "end", "bounded", &[("unbounded", ""), latest, timestamp]);
}

pub(super) fn sink<'s>(options: &Options<'_, 's>, keys: &mut Keys<'s>) {
    let table = options.table;
    keys.word("type", "kafka");
    options.topic(keys);
    options.choice("key.format", &[("json", ()), ("raw", ())]);
    if let Some(fields) = table.option("key.fields") {
        keys.words("key", fields.value.split(';').map(str::trim), &fields.span);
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
