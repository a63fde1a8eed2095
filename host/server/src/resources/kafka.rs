//! What of Kafka a tenant may use.

use plimsoll_plan::{Kind, Plan, Problem, Source, Target, Topic};

use crate::Name;
use crate::error::Error;
use crate::wire::Settings;

const REMEDY: &str = "ask the administrator to add it to the tenant's allow-list";

/// The properties whose value can safely be left to a tenant. Others may run a command, load a
/// library, read a file, reach another server or take unbounded memory.
const HARMLESS: [&str; 30] = [
    "acks",
    "auto.offset.reset",
    "batch.num.messages",
    "batch.size",
    "client.id",
    "client.rack",
    "compression.codec",
    "compression.level",
    "compression.type",
    "enable.idempotence",
    "enable.ssl.certificate.verification",
    "fetch.min.bytes",
    "fetch.wait.max.ms",
    "isolation.level",
    "linger.ms",
    "message.max.bytes",
    "partitioner",
    "request.timeout.ms",
    "sasl.mechanism",
    "sasl.mechanisms",
    "sasl.password",
    "sasl.username",
    "security.protocol",
    "ssl.ca.pem",
    "ssl.certificate.pem",
    "ssl.endpoint.identification.algorithm",
    "ssl.key.password",
    "ssl.key.pem",
    "transaction.timeout.ms",
    "transactional.id",
];

impl Settings {
    pub(super) fn check_kafka_lists(&self) -> Result<(), Error> {
        let is_open = |entry: &&String| !entry.contains('=') && !HARMLESS.contains(&entry.as_str());
        match self.kafka_properties.iter().find(is_open) {
            Some(name) => Err(Error::refused(
                format!(
                    "the property `{}` is not known to be safe with any value",
                    name.escape_debug()
                ),
                format!("allow one value, as NAME=VALUE; or choose from {}", HARMLESS.join(", ")),
            )),
            None => Ok(()),
        }
    }

    /// Call this before librdkafka sees the property, as it acts on some at once.
    pub(crate) fn allow_property(&self, name: &str, value: &str) -> Result<(), Problem> {
        // `add_prefix` keeps any such id within the tenant's own.
        if name == "transactional.id" {
            return Ok(());
        }
        let allows = |entry: &String| {
            entry.split_once('=').map_or(entry == name, |only| only == (name, value))
        };
        let refusal = || {
            Problem::new(
                format!("the tenant may not set the Kafka property `{name}`, or not to this value"),
                REMEDY,
            )
        };
        self.kafka_properties.iter().any(allows).then_some(()).ok_or_else(refusal)
    }

    pub(crate) fn allow_topic(&self, Topic { brokers, name, .. }: &Topic) -> Result<(), Problem> {
        let mut brokers = brokers.split(',').map(str::trim);
        if let Some(broker) =
            brokers.find(|broker| self.kafka_brokers.iter().all(|allowed| allowed != broker))
        {
            return Err(Problem::new(
                format!("the tenant may not use the Kafka broker `{broker}`"),
                REMEDY,
            ));
        }
        let allows = |entry: &String| {
            entry.strip_suffix('*').map_or(entry == name, |prefix| name.starts_with(prefix))
        };
        let refusal =
            || Problem::new(format!("the tenant may not use the Kafka topic `{name}`"), REMEDY);
        self.kafka_topics.iter().any(allows).then_some(()).ok_or_else(refusal)
    }
}

/// Keeps the plan's consumer groups and transactional ids apart from all other tenants'.
pub(crate) fn add_prefix(plan: &mut Plan, tenant: &Name) {
    for step in &mut plan.steps {
        if let Kind::Source(Source::Kafka(source)) = &mut step.kind {
            source.group = format!("{tenant}.{}", source.group);
        }
    }
    for sink in &mut plan.sinks {
        if let Target::Kafka(sink) = &mut sink.target {
            let id = sink
                .topic
                .properties
                .entry("transactional.id".into())
                .or_insert_with(|| "plimsoll".into());
            *id = format!("{tenant}.{id}");
        }
    }
}
