//! What a topic takes and keeps, by its own settings.

use plimsoll_plan::Topic;
use plimsoll_time::Duration;
use rdkafka::admin::{AdminClient, AdminOptions, ConfigResource, ResourceSpecifier};
use rdkafka::client::DefaultClientContext;

use crate::kafka::{Message, Patience, REQUEST_TIME, config, unless_stopped};

/// The least that a batch of one message adds to its key and value.
const FRAMING_BYTES: usize = 68;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Limits {
    /// The largest batch of messages that the topic takes, after compression.
    pub batch_bytes: usize,
    pub is_compacted: bool,
    /// How far from the present a message's time may lie, in milliseconds.
    ahead: i64,
    behind: i64,
}

impl Limits {
    /// For a topic that the job may not ask about: Kafka 4's defaults for times, and nothing that
    /// would set a result aside untried.
    pub const ASSUMED: Self = Self {
        batch_bytes: usize::MAX,
        is_compacted: false,
        ahead: 3_600_000,
        behind: 7 * Duration::DAY.0,
    };

    /// `None` if the broker does not say.
    pub fn ask(topic: &Topic, patience: &Patience) -> Option<Self> {
        let (config, name) = (config(topic, &[]), topic.name.clone());
        let ask = move || {
            let client: AdminClient<DefaultClientContext> = config.create().ok()?;
            let options = AdminOptions::new().request_timeout(Some(REQUEST_TIME));
            let resource = ResourceSpecifier::Topic(&name);
            let answer = client.describe_configs([&resource], &options);
            let runtime = tokio::runtime::Builder::new_current_thread().build().ok()?;
            let answer = runtime.block_on(answer);
            // Closing it takes up to a tenth of a second, which an upgrade's pause should not.
            let _ = std::thread::Builder::new().name("kafka".into()).spawn(move || drop(client));
            Self::of(&answer.ok()?.pop()?.ok()?)
        };
        unless_stopped(patience, ask).flatten()
    }

    /// A refusal comes as an answer with no settings.
    fn of(settings: &ConfigResource) -> Option<Self> {
        let text = |name: &str| settings.get(name)?.value.as_deref();
        let limit = |name: &str| {
            text(name).and_then(|text| text.parse().ok()).filter(|&n| n >= 0).unwrap_or(i64::MAX)
        };
        let policy = text("cleanup.policy").unwrap_or("delete");
        let kept = if policy.contains("delete") { limit("retention.ms") } else { i64::MAX };
        let (ahead, behind) = match text("message.timestamp.type") {
            Some("LogAppendTime") => (i64::MAX, i64::MAX),
            _ => (
                limit("message.timestamp.after.max.ms"),
                limit("message.timestamp.before.max.ms").min(kept),
            ),
        };
        let batch_bytes = text("max.message.bytes")?.parse().ok()?;
        Some(Self { batch_bytes, is_compacted: policy.contains("compact"), ahead, behind })
    }

    /// Whether a message with this time is neither refused nor due to be deleted at once.
    pub fn takes_time(&self, time: i64, now: i64) -> bool {
        (now.saturating_sub(self.behind)..=now.saturating_add(self.ahead)).contains(&time)
    }

    /// Why the topic is sure to refuse the message. Only trying tells if a compressed one fits.
    pub fn refusal(&self, message: &Message, is_compressed: bool) -> Option<String> {
        if self.is_compacted && message.key.is_none() {
            return Some("it has no key, and the topic is compacted; give the sink a `key`".into());
        }
        (!is_compressed && message.size() + FRAMING_BYTES > self.batch_bytes).then(|| {
            format!(
                "it is too large, at {} bytes; raise the topic's `max.message.bytes` from {}",
                message.size(),
                self.batch_bytes
            )
        })
    }
}
