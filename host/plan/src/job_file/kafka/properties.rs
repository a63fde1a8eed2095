//! librdkafka's properties. It takes many that would then do nothing, and those are refused here.

use std::collections::BTreeMap;

use toml::de::{DeTable, DeValue};

use crate::Problem;
use crate::job_file::section::{Reader, Span};

/// Property names. A name that ends in `.` is a prefix.
type Names = &'static [&'static str];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::job_file) enum Side {
    Reading,
    Writing,
}

/// Properties that Plimsoll sets itself, and what to do in their place.
const RESERVED: [(Names, &str); 5] = [
    (&["bootstrap.servers", "metadata.broker.list"], "use the key `brokers`"),
    (&["group.id"], "use the key `group`"),
    (
        &["enable.auto.commit", "auto.commit.", "enable.auto.offset.store", "offset.store."],
        "remove it; offsets are committed with each checkpoint",
    ),
    (&["enable.partition.eof"], "remove it; that is how a backlog is told from silence"),
    (&["delivery.report.only.error"], "remove it; a sink waits for each message's report"),
];

/// Each with the reason.
const WITHOUT_EFFECT: [(Names, &str); 4] = [
    (
        &[
            "group.",
            "heartbeat.interval.ms",
            "max.poll.",
            "partition.assignment.strategy",
            "session.timeout.ms",
            "share.",
        ],
        "a job reads all partitions, and joins no group",
    ),
    (
        &["debug", "enabled_events", "log.", "log_level", "statistics.interval.ms"],
        "librdkafka's log and statistics are not shown",
    ),
    (
        &[
            "consume.callback.max.messages",
            "produce.offset.report",
            "queuing.strategy",
            "reconnect.backoff.jitter.ms",
            "socket.blocking.max.ms",
            "topic.metadata.refresh.fast.cnt",
        ],
        "librdkafka does not use it",
    ),
    (&["ssl.ca.certificate.stores"], "it is for Windows"),
];

const FOR_READING: Names = &[
    "auto.offset.reset",
    "check.crcs",
    "fetch.",
    "isolation.level",
    "max.partition.fetch.bytes",
    "queued.",
];

const FOR_WRITING: Names = &[
    "acks",
    "batch.",
    "compression.",
    "delivery.timeout.ms",
    "enable.gapless.guarantee",
    "enable.idempotence",
    "linger.ms",
    "message.send.max.retries",
    "message.timeout.ms",
    "partitioner",
    "queue.buffering.",
    "request.required.acks",
    "request.timeout.ms",
    "retries",
    "sticky.partitioning.linger.ms",
    "transaction.timeout.ms",
    "transactional.id",
];

/// Each is filed under the second name, so that two values never meet in an order left to chance.
const ALIASES: [(&str, &str); 8] = [
    ("acks", "request.required.acks"),
    ("compression.type", "compression.codec"),
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("linger.ms", "queue.buffering.max.ms"),
    ("max.in.flight", "max.in.flight.requests.per.connection"),
    ("max.partition.fetch.bytes", "fetch.message.max.bytes"),
    ("retries", "message.send.max.retries"),
    ("sasl.mechanism", "sasl.mechanisms"),
];

/// Those that work only with a `security.protocol` that has this word in it.
const SECURITY: [(Names, &str); 2] = [
    (&["ssl.", "enable.ssl.certificate.verification"], "ssl"),
    (&["sasl.", "enable.sasl."], "sasl"),
];

fn is_among(name: &str, names: Names) -> bool {
    names
        .iter()
        .any(|each| if each.ends_with('.') { name.starts_with(each) } else { name == *each })
}

impl Side {
    /// Whether the property is only for the other side.
    pub fn ignores(self, name: &str) -> bool {
        is_among(name, if self == Self::Reading { FOR_WRITING } else { FOR_READING })
    }
}

pub(super) fn read(reader: &Reader, table: &DeTable, side: Side) -> BTreeMap<String, String> {
    let mut given = Vec::new();
    flatten(reader, "", table, &mut given);
    let protocol = given.iter().find(|(name, ..)| name == "security.protocol");
    let protocol = protocol.map(|(_, text, _)| text.to_lowercase()).unwrap_or_default();
    let mut properties = BTreeMap::new();
    for (name, text, span) in given {
        let checked = refuse_reserved(&name)
            .and_then(|()| reader.surroundings.check_kafka_property(&name, &text))
            .and_then(|()| refuse_ignored(&name, side, &protocol));
        reader.accept(span.clone(), checked);
        let filed = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(&*name, |(_, own)| own);
        if properties.insert(filed.to_owned(), text).is_some() {
            reader.fault(
                span,
                format!("`{name}` is given twice, under any of its names"),
                "remove one",
            );
        }
    }
    properties
}

/// `a.b = 1` without quotes is a table inside a table, and means what `"a.b" = 1` does.
fn flatten(reader: &Reader, prefix: &str, table: &DeTable, all: &mut Vec<(String, String, Span)>) {
    for (key, value) in table {
        let name = format!("{prefix}{}", key.get_ref());
        let text = match value.get_ref() {
            DeValue::Table(inner) => {
                flatten(reader, &format!("{name}."), inner, all);
                continue;
            }
            DeValue::Boolean(boolean) => Some(boolean.to_string()),
            DeValue::Integer(_) => reader.integer(value).map(|integer| integer.to_string()),
            _ => reader.text(value),
        };
        all.extend(text.map(|text| (name, text, key.span())));
    }
}

fn refuse_reserved(name: &str) -> Result<(), Problem> {
    match RESERVED.iter().find(|(names, _)| is_among(name, names)) {
        Some((_, remedy)) => Err(Problem::new(format!("Plimsoll sets `{name}` itself"), *remedy)),
        None => Ok(()),
    }
}

fn refuse_ignored(name: &str, side: Side, protocol: &str) -> Result<(), Problem> {
    let ignored = |why: &str, remedy: &str| {
        Err(Problem::new(format!("`{name}` would have no effect, as {why}"), remedy))
    };
    if let Some((_, why)) = WITHOUT_EFFECT.iter().find(|(names, _)| is_among(name, names)) {
        return ignored(why, "remove it");
    }
    if side.ignores(name) {
        let owners = if side == Side::Reading { "sinks" } else { "sources" };
        return ignored(&format!("it is for {owners}"), "remove it");
    }
    let lacks = |(names, word): &&(Names, &str)| is_among(name, names) && !protocol.contains(word);
    if let Some((_, word)) = SECURITY.iter().find(lacks) {
        let protocols = if *word == "ssl" { "`ssl` or `sasl_ssl`" } else { "`sasl_ssl`" };
        let why = format!("the connection uses no {}", word.to_uppercase());
        return ignored(&why, &format!("set `security.protocol` to {protocols}, or remove it"));
    }
    // librdkafka takes `topic.` before a topic's property, and that would get past these checks.
    match name.strip_prefix("topic.") {
        Some(plain) if !is_among(plain, &["blacklist", "metadata."]) => {
            Err(Problem::new(format!("`{name}` needs no `topic.`"), format!("write `{plain}`")))
        }
        _ => Ok(()),
    }
}
