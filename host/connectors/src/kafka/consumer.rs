//! Reads a topic's partitions, each from a queue of its own, so that each can be held back alone.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use plimsoll_plan::{Decoding, Size, Topic};
use plimsoll_shares::lock;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientContext, Message, Offset, TopicPartitionList};

use crate::input::{Chunk, Position, Read, Reader, Supply};
use crate::kafka::values::append_value;
use crate::kafka::watch::Status;
use crate::kafka::{Offsets, Watch, config, explain, unusable};
use crate::{Waker, Warn};

const DEFAULTS: [(&str, &str); 8] = [
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("enable.partition.eof", "true"),
    ("check.crcs", "true"),
    ("auto.offset.reset", "error"),
    // These limits are for each partition, and the usual ones would let a backlog take gigabytes.
    ("queued.max.messages.kbytes", "2048"),
    ("fetch.queue.backoff.ms", "2"),
    // While the broker waits for an empty partition, it sends nothing of those that were full.
    ("fetch.wait.max.ms", "50"),
];

pub(super) const SKIP_REMEDY: &str = "to go on without them, add `\"auto.offset.reset\" = \"earliest\"` to the source's `properties`";

pub(super) fn may_skip(topic: &Topic) -> bool {
    topic.properties.get("auto.offset.reset").is_some_and(|reset| reset != "error")
}

struct Context(Arc<Status>);

impl ClientContext for Context {
    fn error(&self, error: KafkaError, _: &str) {
        use RDKafkaErrorCode::{AllBrokersDown, BrokerTransportFailure};
        if matches!(error.rdkafka_error_code(), Some(AllBrokersDown | BrokerTransportFailure)) {
            self.0.is_cut_off.store(true, Ordering::Relaxed);
        }
    }
}

impl ConsumerContext for Context {}

/// One worker's client for one source.
pub struct Consumer {
    client: Arc<BaseConsumer<Context>>,
    topic: Topic,
    waker: Waker,
    warn: Warn,
    max_record: Size,
    decoding: Option<Arc<Decoding>>,
}

impl Consumer {
    pub fn new(watch: &Watch, waker: Waker, max_record: Size) -> Result<Self, String> {
        let topic = watch.source.topic.clone();
        let mut client: BaseConsumer<Context> = config(&topic, &DEFAULTS)
            .set("group.id", &watch.source.group)
            // Even if the job may skip, it is told first, so that it can say so.
            .set("auto.offset.reset", "error")
            .create_with_context(Context(watch.status.clone()))
            .map_err(|error| unusable(&topic, &error))?;
        let wake = waker.clone();
        client.set_nonempty_callback(move || wake());
        lock(&watch.status.wakers).push(waker.clone());
        Ok(Self {
            client: Arc::new(client),
            topic,
            waker,
            warn: watch.warn.clone(),
            max_record,
            decoding: watch.source.decoding.clone(),
        })
    }

    /// Takes in the client's reports. Call it often.
    pub fn serve(&self) -> Result<(), String> {
        match self.client.poll(Duration::ZERO) {
            Some(Ok(_)) => Err("a message missed its partition's queue, which is a bug".into()),
            Some(Err(KafkaError::MessageConsumptionFatal(code))) => {
                Err(format!("cannot read {:?}: {code}", self.topic))
            }
            Some(Err(_)) => self.serve(),
            None => Ok(()),
        }
    }

    /// Without `offsets`, it is read from its start.
    pub fn reader(&self, index: i32, offsets: Option<Offsets>) -> Result<Box<dyn Reader>, String> {
        // Splitting comes first, or the first messages would go to the client's own queue.
        let queue = self.client.split_partition_queue(&self.topic.name, index);
        let mut queue = queue.ok_or_else(|| format!("cannot read {:?}", self.topic))?;
        let wake = self.waker.clone();
        queue.set_nonempty_callback(move || wake());
        let mut reader = PartitionReader {
            client: self.client.clone(),
            queue,
            topic: self.topic.clone(),
            index,
            warn: self.warn.clone(),
            max_record: self.max_record,
            decoding: self.decoding.clone(),
            offsets: offsets.unwrap_or(Offsets { next: 0, end: None }),
            fetched: offsets.map_or(0, |offsets| offsets.next),
            chunk: Chunk::default(),
            is_caught_up: false,
            has_lost_its_place: false,
            error: None,
        };
        if !reader.has_ended() {
            reader.assign(
                offsets.map_or(Offset::Beginning, |offsets| Offset::Offset(offsets.next)),
            )?;
        }
        Ok(Box::new(reader))
    }
}

struct PartitionReader {
    client: Arc<BaseConsumer<Context>>,
    queue: PartitionQueue<Context>,
    topic: Topic,
    index: i32,
    warn: Warn,
    max_record: Size,
    decoding: Option<Arc<Decoding>>,
    /// Of what has been returned.
    offsets: Offsets,
    /// Messages that have been taken from the queue, and the offset after them.
    chunk: Chunk,
    fetched: i64,
    is_caught_up: bool,
    has_lost_its_place: bool,
    error: Option<String>,
}

impl PartitionReader {
    fn assign(&mut self, offset: Offset) -> Result<(), String> {
        let mut list = TopicPartitionList::new();
        let assigned =
            list.add_partition_offset(&self.topic.name, self.index, offset).and_then(|()| {
                if self.has_lost_its_place {
                    self.client.incremental_unassign(&list)?;
                }
                self.client.incremental_assign(&list)
            });
        assigned.map_err(|error| format!("cannot read {:?}: {}", self.topic, explain(&error)))
    }

    fn has_ended(&self) -> bool {
        self.offsets.end.is_some_and(|end| self.fetched >= end)
    }

    fn has_messages(&self) -> bool {
        !self.chunk.entries.is_empty() || self.chunk.tombstones > 0
    }

    /// Takes one message or report from the queue. `false` if there is none to take.
    fn fetch(&mut self) -> bool {
        if self.has_ended() || self.error.is_some() {
            return false;
        }
        let error = match self.queue.poll(Duration::ZERO) {
            None => return false,
            Some(Err(error)) => error,
            Some(Ok(message)) => {
                let offset = message.offset();
                if std::mem::take(&mut self.has_lost_its_place) {
                    (self.warn)(&format!(
                        "partition {} of {:?} no longer has offset {}, and goes on from {offset}",
                        self.index, self.topic, self.fetched
                    ));
                }
                if self.offsets.end.is_none_or(|end| offset < end) {
                    append_value(
                        &mut self.chunk,
                        &message,
                        self.decoding.as_ref(),
                        self.max_record,
                    );
                }
                self.fetched = (offset + 1).min(self.offsets.end.unwrap_or(i64::MAX));
                self.is_caught_up = false;
                return true;
            }
        };
        self.error = self.handle(&error).err();
        true
    }

    fn handle(&mut self, error: &KafkaError) -> Result<(), String> {
        use RDKafkaErrorCode as Code;
        if let KafkaError::PartitionEOF(_) = error {
            // What lies between here and the end is transactions' markers, or was compacted away.
            (self.is_caught_up, self.fetched) = (true, self.offsets.end.unwrap_or(self.fetched));
            return Ok(());
        }
        match error.rdkafka_error_code() {
            Some(Code::AutoOffsetReset | Code::OffsetOutOfRange) if may_skip(&self.topic) => {
                self.has_lost_its_place = true;
                self.assign(Offset::Beginning)
            }
            Some(Code::AutoOffsetReset | Code::OffsetOutOfRange) => Err(format!(
                "the broker no longer has offset {}, as retention has removed messages that were not yet read, or the topic was made anew\n{SKIP_REMEDY}",
                self.fetched
            )),
            // The watch reports these, and librdkafka tries again.
            Some(
                Code::BrokerTransportFailure
                | Code::AllBrokersDown
                | Code::OperationTimedOut
                | Code::RequestTimedOut
                | Code::LeaderNotAvailable
                | Code::NotLeaderForPartition
                | Code::UnknownPartition
                | Code::UnknownTopic
                | Code::UnknownTopicId
                | Code::UnknownTopicOrPartition,
            ) => Ok(()),
            // After any other, librdkafka may pass over the messages that it could not read.
            _ => Err(format!("it cannot be read: {}", explain(error))),
        }
    }
}

impl Reader for PartitionReader {
    fn supply(&mut self) -> Supply {
        while !self.has_messages() && self.fetch() {}
        if self.has_messages() || self.has_ended() || self.error.is_some() {
            Supply::Ready
        } else if self.is_caught_up && !self.client.context().0.is_cut_off.load(Ordering::Relaxed) {
            Supply::Exhausted
        } else {
            Supply::Awaited
        }
    }

    fn read(&mut self, wanted: usize) -> Result<Read, String> {
        // An empty message takes room too.
        let size =
            |chunk: &Chunk| chunk.bytes.len() + chunk.entries.len() + chunk.tombstones as usize;
        while size(&self.chunk) < wanted && self.fetch() {}
        self.offsets.next = self.fetched;
        match &self.error {
            _ if self.has_messages() => Ok(Read::Records(std::mem::take(&mut self.chunk))),
            Some(error) => Err(error.clone()),
            None if self.has_ended() => Ok(Read::End),
            None => Ok(Read::Silent),
        }
    }

    fn position(&self) -> Option<Position> {
        Some(Position::Kafka(self.offsets))
    }
}
