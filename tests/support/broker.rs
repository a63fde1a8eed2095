//! A real Kafka broker on loopback, and a client of it that is not Plimsoll.

use std::future::Future;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use rdkafka::admin::{
    AdminClient, AdminOptions, AlterConfig, NewPartitions, NewTopic, ResourceSpecifier,
    TopicReplication,
};
use rdkafka::client::DefaultClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::OwnedMessage;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(120);

pub fn free_ports<const N: usize>() -> [u16; N] {
    [(); N]
        .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
        .map(|held| held.local_addr().unwrap().port())
}

pub struct Broker {
    /// It runs until its standard input closes, which it also does if the tests are killed.
    child: Option<Child>,
    ports: [u16; 2],
    pub address: String,
    pub folder: TempDir,
}

fn wait<T>(future: impl Future<Output = T>) -> T {
    let mut future = std::pin::pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(answer) => return answer,
            Poll::Pending => std::thread::sleep(Duration::from_millis(5)),
        }
    }
}

impl Broker {
    /// `prepare` is handed its folder, and its own port and its controller's.
    pub fn start_with(prepare: impl FnOnce(&Path, [u16; 2])) -> Self {
        let (ports, folder) = (free_ports(), TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        prepare(folder.path(), ports);
        let mut broker =
            Self { child: None, ports, address: format!("127.0.0.1:{}", ports[0]), folder };
        broker.start();
        broker
    }

    pub fn start(&mut self) {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tools/kafka"));
        command.arg("serve").arg(self.folder.path()).args(self.ports.map(|port| port.to_string()));
        self.child = Some(command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap());
        let (consumer, started) = (self.consumer("probe"), Instant::now());
        while !consumer
            .fetch_metadata(None, Duration::from_secs(1))
            .is_ok_and(|all| !all.brokers().is_empty())
        {
            let log = || std::fs::read_to_string(self.folder.path().join("log"));
            assert!(started.elapsed() < 3 * PATIENCE, "the broker did not start: {:?}", log());
        }
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.wait().unwrap();
        }
    }

    /// With SIGSTOP or SIGCONT, so that it keeps its connections and answers nothing.
    pub fn set_frozen(&self, is_frozen: bool) {
        let (signal, script) =
            (if is_frozen { "-STOP" } else { "-CONT" }, self.child.as_ref().unwrap().id());
        let children =
            std::fs::read_to_string(format!("/proc/{script}/task/{script}/children")).unwrap();
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill {signal} {children}")])
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.address).set("reconnect.backoff.max.ms", "500");
        config.set_log_level(RDKafkaLogLevel::Emerg);
        config
    }

    fn consumer(&self, group: &str) -> BaseConsumer {
        let mut config = self.config();
        config
            .set("group.id", group)
            .set("enable.auto.commit", "false")
            .set("enable.partition.eof", "true");
        config
            .set("fetch.wait.max.ms", "20")
            .set("isolation.level", "read_committed")
            .create()
            .unwrap()
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config().create().unwrap()
    }

    /// Returns its name, which is new.
    pub fn topic(&self, partitions: i32, settings: &[(&str, &str)]) -> String {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("t{}", COUNT.fetch_add(1, Ordering::Relaxed));
        self.create(&name, partitions, settings);
        name
    }

    pub fn create(&self, name: &str, partitions: i32, settings: &[(&str, &str)]) {
        let topic = NewTopic {
            config: settings.into(),
            ..NewTopic::new(name, partitions, TopicReplication::Fixed(1))
        };
        wait(self.admin().create_topics([&topic], &AdminOptions::new()))
            .unwrap()
            .remove(0)
            .unwrap();
    }

    pub fn delete(&self, topic: &str) {
        wait(self.admin().delete_topics(&[topic], &AdminOptions::new()))
            .unwrap()
            .remove(0)
            .unwrap();
    }

    /// It becomes the topic's only setting.
    pub fn set(&self, topic: &str, name: &str, value: &str) {
        let (admin, options, topic) =
            (self.admin(), AdminOptions::new(), ResourceSpecifier::Topic(topic));
        wait(admin.alter_configs([&AlterConfig::new(topic).set(name, value)], &options)).unwrap();
        let is_set = || {
            let settings =
                wait(admin.describe_configs([&topic], &options)).unwrap().remove(0).unwrap();
            settings.get(name).unwrap().value.as_deref() == Some(value)
        };
        let started = Instant::now();
        while !is_set() {
            assert!(started.elapsed() < PATIENCE, "{name} was not set");
        }
    }

    pub fn grow(&self, topic: &str, partitions: usize) {
        let grown = NewPartitions::new(topic, partitions);
        wait(self.admin().create_partitions([&grown], &AdminOptions::new()))
            .unwrap()
            .remove(0)
            .unwrap();
    }

    /// As retention does, in partition 0.
    pub fn remove_before(&self, topic: &str, offset: i64) {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(topic, 0, Offset::Offset(offset)).unwrap();
        wait(self.admin().delete_records(&list, &AdminOptions::new())).unwrap();
    }

    pub fn producer(&self, settings: &[(&str, &str)]) -> BaseProducer {
        let mut config = self.config();
        config.set("enable.idempotence", "true").set("queue.buffering.max.messages", "0");
        config.extend(settings.iter().map(|(name, value)| ((*name).into(), (*value).into())));
        config.create().unwrap()
    }

    pub fn send_records<'a>(
        &self,
        settings: &[(&str, &str)],
        records: impl IntoIterator<Item = BaseRecord<'a, [u8], str>>,
    ) {
        let producer = self.producer(settings);
        records
            .into_iter()
            .for_each(|record| producer.send(record).map_err(|(error, _)| error).unwrap());
        producer.flush(PATIENCE).unwrap();
    }

    pub fn send(&self, topic: &str, partition: i32, values: &[impl AsRef<str>]) {
        self.send_records(
            &[],
            values
                .iter()
                .map(|value| BaseRecord::to(topic).partition(partition).payload(value.as_ref())),
        );
    }

    /// A commit's markers reach the partitions a moment after its answer.
    #[track_caller]
    pub fn wait_for_messages(&self, topic: &str, count: usize) {
        let started = Instant::now();
        while self.read(topic).len() < count {
            assert!(started.elapsed() < PATIENCE, "gave up waiting for {count} messages");
        }
    }

    /// All that has been committed.
    pub fn read(&self, topic: &str) -> Vec<OwnedMessage> {
        let (consumer, mut list) = (self.consumer("reader"), TopicPartitionList::new());
        let mut open =
            consumer.fetch_metadata(Some(topic), PATIENCE).unwrap().topics()[0].partitions().len();
        (0..open as i32)
            .for_each(|index| list.add_partition_offset(topic, index, Offset::Beginning).unwrap());
        consumer.assign(&list).unwrap();
        let mut messages = Vec::new();
        while open > 0 {
            match consumer.poll(PATIENCE).unwrap() {
                Ok(message) => messages.push(message.detach()),
                Err(KafkaError::PartitionEOF(_)) => open -= 1,
                Err(_) => {}
            }
        }
        messages
    }

    /// To partition 0. Unless it `ends`, the transaction is left open.
    pub fn send_in_transaction(&self, topic: &str, values: &[&str], ends: bool) -> BaseProducer {
        let producer = self.producer(&[("transactional.id", topic)]);
        producer.init_transactions(PATIENCE).and_then(|()| producer.begin_transaction()).unwrap();
        for value in values {
            producer.send(BaseRecord::<(), _>::to(topic).partition(0).payload(*value)).unwrap();
        }
        if ends { producer.commit_transaction(PATIENCE) } else { producer.flush(PATIENCE) }
            .unwrap();
        producer
    }

    /// For partition 0.
    pub fn commit(&self, group: &str, topic: &str, offset: i64) {
        let (mut list, started) = (TopicPartitionList::new(), Instant::now());
        list.add_partition_offset(topic, 0, Offset::Offset(offset)).unwrap();
        while let Err(error) = self.consumer(group).commit(&list, CommitMode::Sync) {
            assert!(started.elapsed() < PATIENCE, "{error}");
        }
    }

    /// Of partition 0.
    pub fn committed(&self, group: &str, topic: &str) -> Option<i64> {
        let mut list = TopicPartitionList::new();
        list.add_partition(topic, 0);
        let answer = self.consumer(group).committed_offsets(list, PATIENCE).ok()?;
        answer.elements()[0].offset().to_raw().filter(|&offset| offset >= 0)
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        // A frozen one would never see its input close.
        if std::thread::panicking() && self.child.is_some() {
            self.set_frozen(false);
        }
        self.kill();
    }
}
