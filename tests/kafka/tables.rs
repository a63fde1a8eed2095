//! SQL's tables on topics.

use rdkafka::Message;
use rdkafka::producer::BaseRecord;

use crate::kafka::{all_values, broker};
use crate::support::{Broker, Job, Live, eventually};

pub(super) fn table(
    broker: &Broker,
    name: &str,
    topic: &str,
    columns: &str,
    options: &str,
) -> String {
    let address = &broker.address;
    format!(
        "CREATE TABLE {name} ({columns}) WITH ('connector' = 'kafka', 'topic' = '{topic}', 'properties.bootstrap.servers' = '{address}', {options});"
    )
}

#[test]
fn a_messages_time_is_a_rowtime_and_results_go_to_a_topic() {
    let Some(broker) = broker() else { return };
    let (input, output) = (broker.topic(1, &[("retention.ms", "-1")]), broker.topic(1, &[]));
    let sent = [("a,1", 500), ("a,2", 1000), ("a,4", 1999), ("b,8", 2000), ("b,16", 3000)];
    broker.send_records(
        &[],
        sent.map(|(value, time)| BaseRecord::to(&input).payload(value).timestamp(time)),
    );
    let columns =
        "k STRING, v INT, ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', WATERMARK FOR ts AS ts";
    let range = "'value.format' = 'csv', 'properties.client.id' = 'sums', 'scan.startup.mode' = 'timestamp', 'scan.startup.timestamp-millis' = '1000',
                 'scan.bounded.mode' = 'timestamp', 'scan.bounded.timestamp-millis' = '3000'";
    let job = Job::sql(&[
        &table(broker, "t", &input, columns, range),
        &table(
            broker,
            "sums",
            &output,
            "k STRING, total INT",
            "'format' = 'json', 'key.format' = 'raw', 'key.fields' = 'k', 'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = 'x'",
        ),
        "INSERT INTO sums SELECT k, SUM(v) FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND)) GROUP BY k, window_start, window_end",
    ]);
    job.resume(&[]).gives(&[]);
    assert_eq!(
        all_values(broker, &output, 2),
        [r#"{"k":"a","total":6}"#, r#"{"k":"b","total":8}"#]
    );
    assert_eq!(broker.read(&output)[1].key(), Some(&b"b"[..]));
}

#[test]
fn a_table_starts_and_ends_where_its_modes_say() {
    let Some(broker) = broker() else { return };
    let topic = broker.topic(1, &[]);
    broker.send(&topic, 0, &[r#"{"v":1}"#]);
    let job = |options: &str| {
        Job::sql(&[
            &table(broker, "t", &topic, "v INT", &format!("'format' = 'json', {options}")),
            "SELECT v FROM t",
        ])
    };
    job("'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset'")
        .run_on(1)
        .gives(&[r#"{"v":1}"#]);
    job("'scan.startup.mode' = 'latest-offset', 'scan.bounded.mode' = 'latest-offset'")
        .run_on(1)
        .gives(&[]);
    let grouped = job(&format!(
        "'properties.group.id' = '{topic}', 'scan.startup.mode' = 'group-offsets', 'scan.bounded.mode' = 'unbounded'"
    ));
    let mut live = Live::start(&grouped, 1);
    live.gives(&[r#"{"v":1}"#]);
    eventually("the commit", || broker.committed(&topic, &topic) == Some(1));
    live.stop();
    broker.send(&topic, 0, &[r#"{"v":2}"#]);
    Live::start(&grouped, 1).gives(&[r#"{"v":2}"#]);
}
