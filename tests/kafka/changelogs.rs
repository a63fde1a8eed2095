//! SQL's tables that update, on topics, and the keys and metadata of their messages.

use rdkafka::Message;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;

use crate::kafka::broker;
use crate::kafka::tables::table;
use crate::support::{Broker, Job};

const BOUNDED: &str = "'scan.bounded.mode' = 'latest-offset'";
const KEYED: &str = "id INT, n INT, PRIMARY KEY (id) NOT ENFORCED";
const IN_JSON: &str = "'key.format' = 'json', 'value.format' = 'json'";

fn upsert_table(broker: &Broker, name: &str, topic: &str, columns: &str, options: &str) -> String {
    table(broker, name, topic, columns, options).replace("'kafka'", "'upsert-kafka'")
}

/// A new topic with these keys and values. An empty value is none.
fn topic_of(broker: &Broker, messages: &[(&str, &str)]) -> String {
    let topic = broker.topic(1, &[]);
    let records = messages.iter().map(|(key, value)| BaseRecord {
        payload: Some(*value).filter(|value| !value.is_empty()),
        ..BaseRecord::to(&topic).key(key.as_bytes())
    });
    broker.send_records(&[], records);
    topic
}

/// Each as its key and its value, with `-` for none, once there are at least `count`.
fn messages(broker: &Broker, topic: &str, count: usize) -> Vec<String> {
    broker.wait_for_messages(topic, count);
    let text = |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap_or(b"-")).into_owned();
    broker.read(topic).iter().map(|each| text(each.key()) + " " + &text(each.payload())).collect()
}

const DEBEZIUM: [(&str, &str); 4] = [
    ("1", r#"{"before":null,"after":{"id":1,"n":10},"op":"c"}"#),
    ("1", r#"{"before":{"id":1,"n":10},"after":{"id":1,"n":11},"op":"u"}"#),
    ("1", r#"{"before":{"id":1,"n":11},"after":null,"op":"d"}"#),
    ("1", ""),
];
const UPSERTS: [(&str, &str); 3] = [
    (r#"{"id":1}"#, r#"{"id":1,"n":10}"#),
    (r#"{"id":1}"#, r#"{"id":1,"n":11}"#),
    (r#"{"id":1}"#, ""),
];

#[test]
fn debeziums_changes_become_upserts_and_tombstones() {
    let Some(broker) = broker() else { return };
    let (input, output) = (topic_of(broker, &DEBEZIUM), broker.topic(1, &[]));
    let job = Job::sql(&[
        &table(broker, "t", &input, KEYED, &format!("'format' = 'debezium-json', {BOUNDED}")),
        &upsert_table(broker, "u", &output, KEYED, IN_JSON),
        "INSERT INTO u SELECT * FROM t",
    ]);
    job.resume(&[]).gives(&[]);
    assert_eq!(
        messages(broker, &output, 3),
        [r#"{"id":1} {"id":1,"n":10}"#, r#"{"id":1} {"id":1,"n":11}"#, r#"{"id":1} -"#]
    );
}

#[test]
fn upserts_become_changes_with_the_rows_that_they_replace() {
    let Some(broker) = broker() else { return };
    let (input, output) = (topic_of(broker, &UPSERTS), broker.topic(1, &[]));
    let job = Job::sql(&[
        &upsert_table(broker, "t", &input, KEYED, &format!("{IN_JSON}, {BOUNDED}")),
        &table(broker, "u", &output, "id INT, n INT", "'format' = 'debezium-json'"),
        "INSERT INTO u SELECT * FROM t",
    ]);
    job.resume(&[]).gives(&[]);
    assert_eq!(
        messages(broker, &output, 4),
        [
            r#"- {"before":null,"after":{"id":1,"n":10},"op":"c"}"#,
            r#"- {"before":{"id":1,"n":10},"after":null,"op":"d"}"#,
            r#"- {"before":null,"after":{"id":1,"n":11},"op":"c"}"#,
            r#"- {"before":{"id":1,"n":11},"after":null,"op":"d"}"#,
        ]
    );
}

#[test]
fn a_key_may_have_columns_that_the_value_lacks() {
    let Some(broker) = broker() else { return };
    let apart = "'value.fields-include' = 'EXCEPT_KEY'";
    for (options, key, value) in [
        (format!("{IN_JSON}, 'key.fields-prefix' = 'k_'"), r#"{"id":"a"}"#, r#"{"id":7}"#),
        ("'key.format' = 'raw', 'value.format' = 'csv'".into(), "a", "7"),
    ] {
        let (input, output) = (topic_of(broker, &[(key, value)]), broker.topic(1, &[]));
        let (columns, options) = (
            "k_id STRING, id INT, PRIMARY KEY (k_id) NOT ENFORCED",
            format!("{options}, {apart}, {BOUNDED}"),
        );
        let job = Job::sql(&[
            &upsert_table(broker, "t", &input, columns, &options),
            &upsert_table(broker, "u", &output, columns, &options),
            "INSERT INTO u SELECT * FROM t; SELECT * FROM t",
        ]);
        job.resume(&[]).gives(&[r#"{"op":"+I","row":{"k_id":"a","id":7}}"#]);
        assert_eq!(messages(broker, &output, 1), [format!("{key} {value}")]);
    }
}

#[test]
fn a_messages_metadata_is_read_and_its_time_is_written() {
    let Some(broker) = broker() else { return };
    let [input, output] = [(); 2].map(|()| broker.topic(1, &[("retention.ms", "-1")]));
    let headers = OwnedHeaders::new().insert(Header { key: "from", value: Some("me") });
    broker.send_records(
        &[],
        [BaseRecord::to(&input).payload(r#"{"n":1}"#).timestamp(5000).headers(headers)],
    );
    let columns = "n INT, topic STRING METADATA VIRTUAL, part INT METADATA FROM 'partition' VIRTUAL, `offset` BIGINT METADATA VIRTUAL,
        clock STRING METADATA FROM 'timestamp-type' VIRTUAL, headers MAP<STRING, BYTES> METADATA VIRTUAL, at TIMESTAMP_LTZ(3) METADATA FROM 'timestamp'";
    let options = format!("'format' = 'json', 'sink.partitioner' = 'round-robin', {BOUNDED}");
    let job = Job::sql(&[
        &table(broker, "t", &input, columns, &options),
        &table(broker, "u", &output, columns, &options),
        "INSERT INTO u SELECT n, at + INTERVAL '1' SECOND FROM t; SELECT * FROM t",
    ]);
    let shown =
        job.resume(&[]).pick(&["/topic", "/part", "/offset", "/clock", "/headers/from", "/at"]);
    assert_eq!(shown, [format!("{input} 0 0 CreateTime bWU= 1970-01-01T00:00:05Z")]);
    assert_eq!(messages(broker, &output, 1), [r#"- {"n":1}"#]);
    assert_eq!(broker.read(&output)[0].timestamp().to_millis(), Some(6000));
}

#[test]
fn an_upsert_table_needs_a_primary_key_and_plain_values() {
    let Some(broker) = broker() else { return };
    for (columns, options, phrase) in [
        ("id INT", IN_JSON, "needs a primary key"),
        (KEYED, "'value.format' = 'json'", "needs the option 'key.format'"),
        (KEYED, "'key.format' = 'json', 'value.format' = 'debezium-json'", "are plain rows"),
        (KEYED, "'key.format' = 'raw', 'value.format' = 'json'", "one STRING column"),
    ] {
        Job::sql(&[&upsert_table(broker, "t", "rows", columns, options), "SELECT * FROM t"])
            .refused()
            .says(&[phrase]);
    }
}
