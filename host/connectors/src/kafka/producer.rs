//! Sends messages, and knows which have arrived.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use plimsoll_plan::Topic;
use plimsoll_shares::{Stopwatch, lock};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseRecord, DeliveryResult, ProducerContext, ThreadedProducer};
use rdkafka::{ClientConfig, ClientContext};
use serde::{Deserialize, Serialize};

use crate::Waker;
use crate::kafka::{Asker, Patience, config, explain, unusable};

/// Its serialized form is part of the checkpoint format.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Message<'a> {
    pub timestamp: Option<i64>,
    #[serde(borrow)]
    pub key: Option<&'a [u8]>,
    #[serde(serialize_with = "plimsoll_core::as_bytes")]
    pub value: &'a [u8],
}

pub(super) const DEFAULTS: [(&str, &str); 3] = [
    ("enable.idempotence", "true"),
    // As Java's clients place keys, so that topics which are joined agree.
    ("partitioner", "murmur2_random"),
    ("queue.buffering.max.kbytes", "32768"),
];

/// After this long without an answer, the user is told that the job waits.
const LONG_WAIT: Duration = Duration::from_secs(5);

/// How long a job that is told to stop still waits for the broker.
pub(super) const STOP_WAIT: Duration = Duration::from_secs(5);

pub(super) struct Deliveries {
    /// Messages on their way, from before and from after the last [`Sender::seal`].
    outstanding: [AtomicUsize; 2],
    pub error: Mutex<Option<KafkaError>>,
    waker: Waker,
}

impl ClientContext for Deliveries {}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult, batch: usize) {
        if let Err((error, _)) = result {
            lock(&self.error).get_or_insert_with(|| error.clone());
            (self.waker)();
        }
        self.outstanding[batch].fetch_sub(1, Ordering::Release);
    }
}

/// Sends at once. Its clones share one producer.
#[derive(Clone)]
pub struct Sender {
    pub(super) producer: ThreadedProducer<Deliveries>,
    topic: Arc<Topic>,
    patience: Patience,
    batch: usize,
    /// Runs while the broker is waited for.
    pub waited: Arc<Stopwatch>,
}

impl Sender {
    /// The waker is called if a message cannot be delivered.
    pub fn open(topic: &Topic, patience: &Patience, waker: Waker) -> Result<Self, String> {
        Asker::new(topic, "plimsoll", true)?.connect(patience)?;
        // An outage is waited out.
        let defaults = [&DEFAULTS[..], &[("message.timeout.ms", "0")]].concat();
        Self::with_config(&config(topic, &defaults), topic, patience, waker)
    }

    pub(super) fn with_config(
        config: &ClientConfig,
        topic: &Topic,
        patience: &Patience,
        waker: Waker,
    ) -> Result<Self, String> {
        let deliveries =
            Deliveries { outstanding: Default::default(), error: Mutex::default(), waker };
        let producer =
            config.create_with_context(deliveries).map_err(|error| unusable(topic, &error))?;
        Ok(Self {
            producer,
            topic: Arc::new(topic.clone()),
            patience: patience.clone(),
            batch: 0,
            waited: Arc::default(),
        })
    }

    pub(super) fn deliveries(&self) -> &Deliveries {
        rdkafka::producer::Producer::context(&self.producer)
    }

    /// Waits while the queue is full, which is how a slow broker slows the sources.
    pub fn send(&self, message: Message) -> Result<(), String> {
        self.try_send(message).map_err(|error| self.describe(&error))
    }

    pub(super) fn try_send(&self, message: Message) -> Result<(), KafkaError> {
        self.deliveries().outstanding[self.batch].fetch_add(1, Ordering::Relaxed);
        self.wait_for(|| {
            let mut record =
                BaseRecord::<[u8], [u8], _>::with_opaque_to(&self.topic.name, self.batch);
            // Kafka has no time before 1970, and librdkafka takes 0 for the present.
            record.timestamp = message.timestamp.map(|time| time.max(1));
            (record.key, record.payload) = (message.key, Some(message.value));
            match self.producer.send(record) {
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), _)) => Ok(false),
                sent => sent.map(|()| true).map_err(|(error, _)| error),
            }
        })
    }

    /// Returns what waits for the messages so far. Call that before sealing again.
    pub fn seal(&mut self) -> impl FnOnce() -> Result<(), String> + Send + use<> {
        let sealed = self.clone();
        self.batch = 1 - self.batch;
        move || sealed.wait_until_delivered().map_err(|error| sealed.describe(&error))
    }

    pub(super) fn wait_until_delivered(&self) -> Result<(), KafkaError> {
        self.wait_for(|| {
            Ok(self.deliveries().outstanding[self.batch].load(Ordering::Acquire) == 0)
        })?;
        self.failure()
    }

    fn failure(&self) -> Result<(), KafkaError> {
        lock(&self.deliveries().error).clone().map_or(Ok(()), Err)
    }

    /// Whether a message has been refused.
    pub fn check(&self) -> Result<(), String> {
        self.failure().map_err(|error| self.describe(&error))
    }

    fn wait_for(&self, is_done: impl Fn() -> Result<bool, KafkaError>) -> Result<(), KafkaError> {
        if is_done()? {
            return Ok(());
        }
        let (started, mut has_warned) = (Instant::now(), false);
        while !is_done()? {
            self.failure()?;
            if started.elapsed() > STOP_WAIT && (self.patience.is_stopping)() {
                return Err(KafkaError::Flush(RDKafkaErrorCode::OperationTimedOut));
            }
            if started.elapsed() > LONG_WAIT && !std::mem::replace(&mut has_warned, true) {
                (self.patience.warn)(&format!("{:?} takes no messages; the job waits", self.topic));
            }
            plimsoll_shares::aside(|| {
                self.waited.time(|| std::thread::sleep(Duration::from_millis(1)))
            });
        }
        Ok(())
    }

    pub(super) fn describe(&self, error: &KafkaError) -> String {
        let remedy = match error.rdkafka_error_code() {
            Some(RDKafkaErrorCode::MessageSizeTooLarge) => {
                "\n  raise `message.max.bytes` in the sink's `properties`, and the topic's `max.message.bytes`"
            }
            Some(RDKafkaErrorCode::InvalidTimestamp) => {
                "\n  a message has its record's time; widen the topic's `message.timestamp.before.max.ms` and `message.timestamp.after.max.ms`"
            }
            _ => "",
        };
        format!("cannot write to {:?}: {}{remedy}", self.topic, explain(error))
    }
}
