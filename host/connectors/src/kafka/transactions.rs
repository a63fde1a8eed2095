//! Exactly once: a checkpoint's messages are sent in one transaction, after it is durable.
//!
//! The same transaction commits the checkpoint's number as the offset of a consumer group that has
//! no other use. So whoever comes next can ask the broker whether the messages were sent.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use plimsoll_plan::Topic;
use plimsoll_shares::lock;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::Producer as _;
use rdkafka::{Offset, TopicPartitionList};

use crate::kafka::producer::{DEFAULTS, STOP_WAIT};
use crate::kafka::{Asker, Message, Patience, REQUEST_TIME, Sender, config};

pub struct Transactions {
    id: String,
    asker: Asker,
    patience: Patience,
    sender: Sender,
    /// Whether earlier producers with this id have been fenced, and their transactions settled.
    is_ready: bool,
    /// What the broker had before the checkpoint that is being sent, and whether that may be committed.
    sent: Option<u64>,
    may_have_committed: bool,
}

enum Trouble {
    Kafka(KafkaError),
    /// Another job has used the transactional id.
    Twin,
}

impl From<KafkaError> for Trouble {
    fn from(error: KafkaError) -> Self {
        Self::Kafka(error)
    }
}

impl Transactions {
    /// `name` is the same in every run of the sink, and no other's. Also returns the last checkpoint
    /// that the broker knows to have been sent.
    pub fn open(
        topic: &Topic,
        name: &str,
        patience: &Patience,
    ) -> Result<(Self, Option<u64>), String> {
        let prefix = topic.properties.get("transactional.id").map_or("plimsoll", String::as_str);
        let id = format!("{prefix}-{name}");
        let mut topic = topic.clone();
        // This makes the broker wait for an open transaction before it gives the group's offset.
        topic.properties.insert("isolation.level".into(), "read_committed".into());
        let asker = Asker::new(&topic, &id, true)?;
        asker.connect(patience)?;
        let sender = sender(&topic, &id, patience)?;
        let this = Self {
            id,
            asker,
            patience: patience.clone(),
            sender,
            is_ready: true,
            sent: None,
            may_have_committed: false,
        };
        let sent =
            this.asker.insist(patience, "begin transactions for a sink", |_| this.settle())?;
        Ok((Self { sent, ..this }, sent))
    }

    fn progress(&self, offset: Offset) -> Result<TopicPartitionList, KafkaError> {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&self.asker.topic.name, 0, offset)?;
        Ok(list)
    }

    /// Fences earlier producers, and returns the last checkpoint that any has sent.
    fn settle(&self) -> Result<Option<u64>, KafkaError> {
        self.sender.producer.init_transactions(REQUEST_TIME)?;
        let asked = self.progress(Offset::Invalid)?;
        let answer = self.asker.consumer.committed_offsets(asked, REQUEST_TIME)?;
        let Some(element) = answer.elements().pop() else { return Ok(None) };
        element.error()?;
        Ok(element.offset().to_raw().and_then(|number| number.try_into().ok()))
    }

    /// Sends the messages of checkpoint `number`, however often it has to try.
    pub fn publish<'a, M: Iterator<Item = Message<'a>>>(
        &mut self,
        number: u64,
        messages: impl Fn() -> M,
    ) -> Result<(), String> {
        let (started, mut has_warned) = (Instant::now(), false);
        while let Err(trouble) = self.attempt(number, messages()) {
            let Trouble::Kafka(error) = trouble else {
                return Err(format!(
                    "another job sends to {:?} under this one's identity, as if from a copy of its checkpoints\n  stop one of the two, and give it checkpoints of its own",
                    self.asker.topic
                ));
            };
            // A refused message says more than the failure of its transaction does.
            let error = lock(&self.sender.deliveries().error).take().unwrap_or(error);
            let cause = self.sender.describe(&error);
            if is_lasting(&error)
                || (started.elapsed() > STOP_WAIT && (self.patience.is_stopping)())
            {
                return Err(format!(
                    "{cause}\n  checkpoint {number} holds these results, and the next run sends them"
                ));
            }
            if !std::mem::replace(&mut has_warned, true) {
                (self.patience.warn)(&format!("{cause}; still trying"));
            }
            std::thread::sleep(Duration::from_millis(200));
            // Whatever became of the transaction, a new producer settles it.
            (self.sender, self.is_ready) =
                (sender(&self.asker.topic, &self.id, &self.patience)?, false);
        }
        (self.sent, self.may_have_committed) = (Some(number), false);
        Ok(())
    }

    fn attempt<'a>(
        &mut self,
        number: u64,
        mut messages: impl Iterator<Item = Message<'a>>,
    ) -> Result<(), Trouble> {
        if !std::mem::replace(&mut self.is_ready, true) {
            match self.settle()? {
                Some(found) if found == number && self.may_have_committed => return Ok(()),
                found @ Some(_) if found != self.sent => return Err(Trouble::Twin),
                _ => self.may_have_committed = false,
            }
        }
        let producer = &self.sender.producer;
        producer.begin_transaction()?;
        messages.try_for_each(|message| self.sender.try_send(message))?;
        self.send_progress(number)?;
        self.sender.wait_until_delivered()?;
        self.may_have_committed = true;
        Ok(producer.commit_transaction(REQUEST_TIME)?)
    }

    /// librdkafka waits here past any time limit for a broker that hangs, so a thread does it that a
    /// stop can leave behind.
    fn send_progress(&self, number: u64) -> Result<(), KafkaError> {
        let group = self.asker.consumer.group_metadata().ok_or(KafkaError::Canceled)?;
        let (producer, progress) =
            (self.sender.producer.clone(), self.progress(Offset::Offset(number as i64))?);
        let (answer, answered) = channel();
        let send = move || {
            answer.send(producer.send_offsets_to_transaction(&progress, &group, REQUEST_TIME))
        };
        std::thread::Builder::new()
            .name("kafka".into())
            .spawn(send)
            .map_err(|_| KafkaError::Canceled)?;
        loop {
            match answered.recv_timeout(STOP_WAIT) {
                Err(RecvTimeoutError::Timeout) if !(self.patience.is_stopping)() => {}
                answer => {
                    return answer
                        .unwrap_or(Err(KafkaError::Flush(RDKafkaErrorCode::OperationTimedOut)));
                }
            }
        }
    }
}

fn sender(topic: &Topic, id: &str, patience: &Patience) -> Result<Sender, String> {
    let mut config = config(topic, &DEFAULTS);
    config.set("transactional.id", id);
    Sender::with_config(&config, topic, patience, Arc::new(|| {}))
}

/// Whether trying again is of no use.
fn is_lasting(error: &KafkaError) -> bool {
    use RDKafkaErrorCode as Code;
    let code = match error {
        KafkaError::Transaction(error) => Some(error.code()),
        other => other.rdkafka_error_code(),
    };
    matches!(
        code,
        Some(
            Code::MessageSizeTooLarge
                | Code::MessageBatchTooLarge
                | Code::InvalidTimestamp
                | Code::InvalidRecord
                | Code::UnknownTopic
                | Code::UnknownTopicOrPartition
                | Code::TopicAuthorizationFailed
                | Code::GroupAuthorizationFailed
                | Code::ClusterAuthorizationFailed
                | Code::TransactionalIdAuthorizationFailed
        )
    )
}
