use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer};

use crate::checkpoints::{ASCENDING, SUMS, event, sum};
use crate::kafka::{broker, source};
use crate::support::{Job, Live, PATIENCE, out, trace};

const FINITE: &str = ", end = 'latest'";
const MILLIS: &str = "time_format = 'millis'";

#[test]
fn a_message_gives_its_key_time_offset_and_headers_and_a_tombstone_is_counted() {
    let Some(broker) = broker() else { return };
    let (topic, value) = (broker.topic(1, &[]), r#"{"describe":true}"#);
    let headers = OwnedHeaders::new().insert(Header { key: "via", value: Some("ab") });
    let to = || BaseRecord::to(&topic);
    broker.send_records(
        &[],
        [
            to().key(&b"caf\xc3\xa9"[..]).payload(value).timestamp(5).headers(headers),
            to().key(&b"gone"[..]),
            to().key(&b"\xff\x00"[..]).payload(value).timestamp(7),
            to().payload(value).timestamp(6),
        ],
    );
    let map = "operators.m = { type = 'map', input = 'in', component = 'GUESTS/toolbox.wasm' }";
    Job::new(&[&source(broker, &topic, FINITE), map, &out("'m'")])
        .run()
        .gives(&[
            &format!(r#"["café",5,["in","{topic}/0",0],[["via",[97,98]]]]"#),
            &format!(r#"["/wA=",7,["in","{topic}/0",2]]"#),
            &format!(r#"[null,6,["in","{topic}/0",3]]"#),
        ])
        .says(&["4 read", "in: 4 in, 1 tombstone"]);

    let kept = "operators.timed = { type = 'timestamps', input = 'in', watermarks = 'bounded', max_delay = '1ms' }";
    let by_own_key = SUMS.replace("'k'", "'@key'");
    let run = Job::new(&[&source(broker, &topic, FINITE), kept, &by_own_key, &out("'sums'")]).run();
    assert_eq!(run.pick(&["/@key", "/n"]), ["/wA= 1", "café 1", "null 1"]);
}

#[test]
fn every_compression_is_read_and_an_aborted_transaction_is_not() {
    let Some(broker) = broker() else { return };
    let (topic, codecs) = (broker.topic(1, &[]), ["gzip", "snappy", "lz4", "zstd"]);
    let values = codecs.map(|codec| codec.repeat(100));
    for (codec, value) in codecs.iter().zip(&values) {
        broker.send_records(
            &[("compression.type", codec)],
            [BaseRecord::to(&topic).payload(&**value)],
        );
    }
    let producer = broker.producer(&[("transactional.id", &topic)]);
    producer.init_transactions(PATIENCE).and_then(|()| producer.begin_transaction()).unwrap();
    producer.send(BaseRecord::<(), _>::to(&topic).payload("aborted")).unwrap();
    producer.flush(PATIENCE).and_then(|()| producer.abort_transaction(PATIENCE)).unwrap();
    Job::new(&[&source(broker, &topic, FINITE), &out("'in'")])
        .run()
        .gives(&values.each_ref().map(String::as_str));
}

#[test]
fn start_and_end_are_times_or_the_topics_ends() {
    let Some(broker) = broker() else { return };
    let topic = broker.topic(2, &[]);
    let times = [(1000, "1"), (2000, "2"), (3000, "3"), (4000, "4")];
    broker.send_records(
        &[],
        times.map(|(time, value)| {
            BaseRecord::to(&topic).partition(1).payload(value).timestamp(time)
        }),
    );
    let job = |keys: &str| Job::new(&[&source(broker, &topic, keys), &out("'in'")]);
    job(", start = 1970-01-01T00:00:02Z, end = '1970-01-01 00:00:03.5'").run().gives(&["2", "3"]);
    job(", start = 2500, end = 9000").run().gives(&["3", "4"]);
    job(", start = 'earliest', end = 'earliest'").run().gives(&[]);

    // Where `latest` was is not forgotten, though nothing has been read.
    let job = job(", start = 'latest'");
    let mut live = Live::resume(&job, 1);
    live.wait_for_checkpoint(&job, "/1: next offset 4");
    live.kill();
    broker.send(&topic, 1, &["5"]);
    Live::resume(&job, 2).gives(&["5"]);
}

#[test]
fn each_partition_has_its_own_watermark_and_spare_workers_neither_end_nor_stall_time() {
    let Some(broker) = broker() else { return };
    let topic = broker.topic(2, &[]);
    // The messages' own times are the present, and the events are from 1970.
    broker.send(&topic, 0, &[event("a", 1), event("a", 500)]);
    broker.send(&topic, 1, &[event("a", 2)]);
    let job = Job::new(&[MILLIS, &source(broker, &topic, ""), ASCENDING, SUMS, &trace("'sums'")]);
    let mut live = Live::start(&job, 5);
    live.gives(&[r#"{"watermark":1}"#]);
    broker.send(&topic, 1, &[event("a", 3), event("a", 20)]);
    let result = std::iter::repeat_with(|| live.next_line()).find(|line| line.contains("value"));
    assert_eq!(result.unwrap(), format!(r#"{{"timestamp":9,"value":{}}}"#, sum("a", 0, 3)));
    live.gives(&[r#"{"watermark":19}"#]);
    live.stop().gives(&[]).says(&["5 read, 1 written, 0 late"]);
}

#[test]
fn an_empty_partition_is_named_and_one_whose_backlog_is_on_its_way_is_not_idle() {
    let Some(broker) = broker() else { return };
    let topic = broker.topic(3, &[]);
    broker.send(&topic, 0, &(0..50_000).map(|time| event("a", time)).collect::<Vec<_>>());
    broker.send(&topic, 1, &[event("b", 0), event("b", 49_999)]);
    let small_fetches = ", properties = { 'max.partition.fetch.bytes' = 1, 'queued.min.messages' = 1, 'fetch.queue.backoff.ms' = 20 }";
    let job = Job::new(&[
        MILLIS,
        &source(broker, &topic, small_fetches),
        ASCENDING,
        SUMS,
        &out("['sums', 'sums.late']"),
    ]);
    let mut live = Live::start(&job, 2);
    live.wait_until_it_says(&format!("The watermark is waiting for partition `{topic}/2`"));
    live.stop().gives(&[]);

    let mut live = Live::start(
        job.edit("'ascending'", "'ascending', idle_after = '1ms', interval = 'record'"),
        2,
    );
    live.gives(&[&sum("a", 0, 10), &sum("b", 0, 1)]);
    (10..49_990).step_by(10).for_each(|start| _ = live.gives(&[&sum("a", start, 10)]));
}

#[test]
fn new_partitions_are_read_from_their_start_while_it_runs_and_after_a_stop() {
    let Some(broker) = broker() else { return };
    let topic = broker.topic(1, &[]);
    let job = Job::new(&[&source(broker, &topic, ", start = 'latest'"), &out("'in'")]);
    let mut live = Live::resume(&job, 2);
    live.wait_for_checkpoint(&job, "next offset 0");
    broker.grow(&topic, 2);
    broker.send(&topic, 1, &["a"]);
    live.gives(&["a"]);
    live.stop().gives(&[]);
    broker.grow(&topic, 3);
    broker.send(&topic, 2, &["b"]);
    let mut live = Live::resume(&job, 3);
    live.gives(&["b"]);
    live.stop().gives(&[]);
}

#[test]
fn offsets_go_to_the_group_and_a_checkpoint_wins_over_them() {
    let Some(broker) = broker() else { return };
    let topic = broker.topic(1, &[]);
    let job = Job::new(&[&source(broker, &topic, &format!(", group = '{topic}'")), &out("'in'")]);
    broker.send(&topic, 0, &["1", "2"]);
    let mut live = Live::resume(&job, 1);
    live.gives(&["1", "2"]).wait_for("a commit", |_| broker.committed(&topic, &topic) == Some(2));
    live.stop().gives(&[]);

    broker.send(&topic, 0, &["3"]);
    let mut without_checkpoints = Live::start(&job, 1);
    without_checkpoints.gives(&["3"]);
    without_checkpoints.stop().gives(&[]).says(&["starting from the offsets of group"]);
    assert_eq!(broker.committed(&topic, &topic), Some(3));

    Live::resume(&job, 2).gives(&["3"]);
    Live::with_arguments(&job, &["--fresh"]).gives(&["1"]);
}

#[test]
fn values_are_decoded_as_files_are_and_tune_reads_a_topic_to_its_end() {
    let Some(broker) = broker() else { return };
    let topic = broker.topic(1, &[]);
    let values = ["é;90\r\nb;20\r\n", "c;1,5"];
    broker.send_records(&[], values.map(|value| BaseRecord::to(&topic).payload(value)));
    let keys = ", columns = ['k', 'ts'], delimiter = ';', encoding = 'latin1'";
    Job::new(&[&source(broker, &topic, &format!("{FINITE}{keys}")), &out("'in'")])
        .run_on(1)
        .gives(&[r#"{"k":"Ã©","ts":90}"#, r#"{"k":"b","ts":20}"#, r#"{"k":"c","ts":1.5}"#]);
    let live = Job::new(&[&source(broker, &topic, keys), ASCENDING, &out("'timed'")]);
    assert_eq!(
        live.sh("plimsoll tune job.toml --json").pick(&["/records", "/behind", "/delay_ms/max"]),
        ["3 2 89"]
    );
}

#[test]
fn a_topic_is_read_by_several_processes_and_each_result_is_sent_once() {
    let Some(broker) = broker() else { return };
    let (from, to) = (broker.topic(4, &[]), broker.topic(1, &[]));
    let send = |time: i64| {
        (0..4).for_each(|partition| {
            broker.send(&from, partition, &[event(&format!("k{partition}"), time)])
        })
    };
    let job = Job::new(&[
        MILLIS,
        &source(broker, &from, ""),
        ASCENDING,
        SUMS,
        &crate::kafka::sink(broker, &to, "'sums'", ""),
    ]);
    let mut expected = Vec::new();
    send(0);
    for (processes, start) in [(3, 0), (2, 10), (4, 20)] {
        let mut all =
            job.start_processes(processes, &["--checkpoint-dir", "state", "--parallelism", "1"]);
        send(start + 10);
        expected.extend((0..4).map(|key| sum(&format!("k{key}"), start, 1)));
        all[0]
            .wait_for("the window", |_| crate::kafka::values(broker, &to).len() >= expected.len());
        all.pop().unwrap().kill();
        all.into_iter().for_each(|live| _ = live.finish().ends(1, &[]));
    }
    assert_eq!(crate::kafka::values(broker, &to), expected);
}

#[test]
fn a_topic_comes_after_files_and_after_a_topic_that_ends() {
    let Some(broker) = broker() else { return };
    let (old, new) = (broker.topic(2, &[]), broker.topic(2, &[]));
    broker.send(&old, 0, &[event("a", 14), event("a", 31)]);
    broker.send(&old, 1, &[event("a", 15)]);
    (0..2).for_each(|partition| broker.send(&new, partition, &[event("a", 32), event("a", 40)]));
    let job = Job::new(&[
        MILLIS,
        "sources.files = { type = 'file', path = 'in.jsonl' }",
        &source(broker, &old, &format!("{FINITE}, after = 'files'"))
            .replace("sources.in", "sources.old"),
        &source(broker, &new, ", after = 'old'"),
        &ASCENDING.replace("'in'", "['files', 'old', 'in']"),
        SUMS,
        &out("['sums', 'sums.late']"),
    ]);
    let job = job.input(&[&event("a", 1), &event("a", 13)]);
    Live::start(&job, 3).gives(&[&sum("a", 0, 1), &sum("a", 10, 3), &sum("a", 30, 3)]);
}
