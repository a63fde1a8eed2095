//! A Kafka topic.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use plimsoll_connectors::Waker;
use plimsoll_connectors::kafka::{Message, Sender, Transactions};
use plimsoll_connectors::output::Encoder;
use plimsoll_core::{Duration, Record, Timestamp, Watermark};
use plimsoll_json::{FieldId, Kind, Scanner, Value};
use plimsoll_plan::{Delivery, KafkaSink, Sink, SinkFormat};

use plimsoll_shares::{Stopwatch, lock};

use crate::Ending;
use crate::checkpoint::{Block, Draft, Resume};
use crate::clock::WallClock;
use crate::context::{Context, Origins};
use crate::sinks::{Urgency, allow_repeats};
use crate::stream::{key_fields, write_key};

/// With this much waiting, a checkpoint comes early. With twice as much, the job waits for that.
const FULL_OUTBOX_BYTES: usize = 16 << 20;

/// How long a broker keeps a message, unless it is told otherwise.
const USUAL_RETENTION: Duration = Duration(7 * Duration::DAY.0);

/// A broker forgets a group's offsets, by default after a week. Before this, it will not have.
const SURE_MEMORY: Duration = Duration::DAY;

pub(super) struct TopicSink {
    context: Context,
    name: String,
    way: Way,
    waited: Arc<Stopwatch>,
    scanner: Scanner,
    key_fields: Vec<Option<FieldId>>,
    is_trace: bool,
    key: Vec<u8>,
    line: Vec<u8>,
    /// The user is told, once, of a message from before this.
    old_before: Timestamp,
}

enum Way {
    AtOnce(Sender),
    /// With the [`Message`]s since the last cut, end to end.
    Transactions(Arc<Mutex<Transactions>>, Vec<u8>),
}

pub(super) enum TopicCut {
    AtOnce(Option<Box<dyn FnOnce() -> Result<(), String> + Send>>),
    Transaction(Arc<Mutex<Transactions>>, Vec<u8>, Arc<Stopwatch>),
}

fn messages(mut outbox: &[u8]) -> impl Iterator<Item = Message<'_>> {
    std::iter::from_fn(move || {
        let message;
        (message, outbox) = postcard::take_from_bytes(outbox).ok()?;
        Some(message)
    })
}

fn failed(sink: &Sink) -> impl Fn(String) -> Ending {
    |cause| Ending::Failed(format!("sink `{}`: {cause}", sink.name))
}

/// Fences the sink's earlier runs, and sends what the checkpoint holds unless one of them did.
pub(super) fn settle(
    Origins { context, resume }: Origins,
    sink: &Sink,
    kafka: &KafkaSink,
) -> Result<Transactions, Ending> {
    let name = format!("{}-{}", context.identity(), sink.name);
    let (mut transactions, sent) =
        Transactions::open(&kafka.topic, &name, &context.shared.patience).map_err(failed(sink))?;
    context
        .keeper()
        .inspect(|keeper| _ = keeper.highest_sent.fetch_max(sent.unwrap_or(0), Ordering::Relaxed));
    let Some((resume, saved)) = resume.and_then(|resume| Some((resume, resume.sink(sink)?))) else {
        return Ok(transactions);
    };
    if resume.is_handover() {
        return Ok(transactions);
    }
    let Resume { checkpoint, published, .. } = resume;
    let number = checkpoint.manifest.number;
    if sent.unwrap_or(*published) > number {
        allow_repeats(&sink.name, "has published results that came after", context, resume)?;
    }
    if let Some(outbox) = saved.outbox.filter(|_| sent.unwrap_or(0).max(*published) < number) {
        if sent.is_none() && WallClock::default().now() - checkpoint.manifest.taken_at > SURE_MEMORY
        {
            allow_repeats(
                &sink.name,
                "can no longer learn whether it sent the results of",
                context,
                resume,
            )?;
        }
        transactions
            .publish(number, || messages(checkpoint.block(outbox)))
            .map_err(failed(sink))?;
    }
    Ok(transactions)
}

impl TopicSink {
    pub fn open(
        origins @ Origins { context, resume }: Origins,
        sink: &Sink,
        kafka: &KafkaSink,
        waker: &Waker,
    ) -> Result<Self, Ending> {
        let way = if context.stores_checkpoints() && kafka.delivery != Some(Delivery::AtLeastOnce) {
            // What the old version had made goes out with the new one's first checkpoint.
            let handed = resume.filter(|resume| resume.is_handover());
            let outbox =
                handed.and_then(|resume| Some(resume.checkpoint.block(resume.sink(sink)?.outbox?)));
            Way::Transactions(
                Arc::new(Mutex::new(settle(origins, sink, kafka)?)),
                outbox.unwrap_or_default().into(),
            )
        } else {
            if resume
                .and_then(|resume| resume.sink(sink))
                .is_some_and(|saved| saved.outbox.is_some())
            {
                settle(origins, sink, kafka)?;
            }
            let mut sender = Sender::open(&kafka.topic, &context.shared.patience, waker.clone())
                .map_err(failed(sink))?;
            sender.waited = context.sink_wait(sink);
            Way::AtOnce(sender)
        };
        let mut scanner = Scanner::default();
        Ok(Self {
            context: context.clone(),
            name: sink.name.clone(),
            way,
            waited: context.sink_wait(sink),
            key_fields: key_fields(&kafka.key, &mut scanner),
            scanner,
            is_trace: sink.format == SinkFormat::Trace,
            key: Vec::new(),
            line: Vec::new(),
            old_before: WallClock::default().now() - USUAL_RETENTION,
        })
    }

    pub fn record(&mut self, encoder: &mut Encoder, record: &Record) -> Result<(), String> {
        if self.key_fields.iter().any(Option::is_some) {
            let unreadable =
                |error| format!("its `key` needs a JSON object, and the record is {error}");
            self.scanner.scan(record.bytes).map_err(unreadable)?;
        }
        self.key.clear();
        write_key(&mut self.key, &self.key_fields, record, &self.scanner);
        let key = Value::parse(&self.key).unwrap_or(Value::NULL);
        let text = key.text();
        let key = text.as_deref().map_or(key.bytes(), str::as_bytes);
        let key =
            Some(key).filter(|_| Value::parse(&self.key).is_ok_and(|key| key.kind() != Kind::Null));
        if let Some(time) = record.timestamp.filter(|&time| time < self.old_before) {
            self.old_before = Timestamp::MIN;
            self.context.warn(&format!(
                "sink `{}` sends a message with its record's time, {time}; Kafka deletes by that time unless the topic has `message.timestamp.type=LogAppendTime` or a long `retention.ms`",
                self.name
            ));
        }
        let timestamp = record.timestamp.map(|time| time.0);
        self.line.clear();
        if self.is_trace {
            encoder.record(timestamp, record.bytes, &mut self.line)?;
        }
        let value = if self.is_trace { self.line.trim_ascii_end() } else { record.bytes };
        self.way.send(Message { timestamp, key, value })
    }

    pub fn watermark(&mut self, encoder: &mut Encoder, watermark: Watermark) -> Result<(), String> {
        self.line.clear();
        encoder.watermark(watermark.0, &mut self.line);
        self.way.send(Message { timestamp: None, key: None, value: self.line.trim_ascii_end() })
    }

    pub fn check(&self) -> Result<(), String> {
        match &self.way {
            Way::AtOnce(sender) => sender.check(),
            Way::Transactions(..) => Ok(()),
        }
    }

    pub fn urgency(&self) -> Urgency {
        match &self.way {
            Way::Transactions(_, outbox) if outbox.len() >= 2 * FULL_OUTBOX_BYTES => {
                Urgency::BeforeAnythingElse
            }
            Way::Transactions(_, outbox) if outbox.len() >= FULL_OUTBOX_BYTES => Urgency::Soon,
            _ => Urgency::None,
        }
    }

    pub fn cut(&mut self) -> TopicCut {
        match &mut self.way {
            Way::AtOnce(sender) => TopicCut::AtOnce(Some(Box::new(sender.seal()))),
            Way::Transactions(transactions, outbox) => TopicCut::Transaction(
                transactions.clone(),
                std::mem::take(outbox),
                self.waited.clone(),
            ),
        }
    }

    /// What no checkpoint holds is not sent, as the next run will make it again.
    pub fn close(self) -> Result<(), String> {
        match self.way {
            Way::AtOnce(mut sender) => sender.seal()().and_then(|()| sender.seal()()),
            Way::Transactions(..) => Ok(()),
        }
    }
}

impl Way {
    fn send(&mut self, message: Message) -> Result<(), String> {
        match self {
            Self::AtOnce(sender) => sender.send(message),
            Self::Transactions(_, outbox) => {
                postcard::to_io(&message, outbox).map(drop).map_err(|error| error.to_string())
            }
        }
    }
}

impl TopicCut {
    pub fn flush(&mut self, draft: &mut Draft) -> Result<Option<Block>, String> {
        match self {
            Self::AtOnce(wait) => wait.take().map_or(Ok(()), |wait| wait()).map(|()| None),
            Self::Transaction(_, outbox, _) => {
                Ok((!outbox.is_empty()).then(|| draft.add([outbox.clone()])))
            }
        }
    }

    pub fn publish(self, number: u64) -> Result<bool, String> {
        match self {
            Self::Transaction(transactions, outbox, waited) if !outbox.is_empty() => waited
                .time(|| lock(&transactions).publish(number, || messages(&outbox)))
                .map(|()| true),
            _ => Ok(false),
        }
    }
}
