//! Avro and Protobuf on topics, against Confluent's serialisers.

use rdkafka::Message;
use rdkafka::producer::{BaseRecord, Producer};
use serde_json::json;

use crate::kafka::tables::table;
use crate::kafka::{broker, sink, source};
use crate::serialization::{ORDER_MESSAGES, ORDER_PROTO, ORDERS, lacks_peers};
use crate::support::{
    Broker, Host, Job, Live, PATIENCE, Registry, Run, SOURCE, eventually, free_ports, out,
};

const COUNT: &str = r#"{"type":"record","name":"Count","fields":[{"name":"n","type":"int"}]}"#;

/// A broker, a registry, and two topics.
struct Servers {
    broker: &'static Broker,
    registry: Registry,
    topics: [String; 2],
}

impl Servers {
    fn start() -> Option<Self> {
        let broker = broker().filter(|_| !lacks_peers())?;
        Some(Self {
            broker,
            registry: Registry::start(),
            topics: [(); 2].map(|()| broker.topic(1, &[])),
        })
    }

    /// The script has `kafka`, and the topics as `A` and `B`.
    #[track_caller]
    fn peers(&self, job: &Job, script: &str) {
        let [a, b] = &self.topics;
        let variables = [("BROKERS", &*self.broker.address), ("REGISTRY", &self.registry.url())];
        job.peers_with(&variables, &format!("   kafka, A, B = Kafka(), '{a}', '{b}'\n{script}"));
    }

    /// A job that prints the first topic. `REGISTRY` in `keys` stands for that key.
    fn reading(&self, keys: &str) -> String {
        [source(self.broker, &self.topics[0], &self.filled(keys)), out("'in'")].join("\n")
    }

    /// A job that writes `in.jsonl` to the first topic.
    fn writing(&self, keys: &str) -> String {
        [SOURCE, &sink(self.broker, &self.topics[0], "'in'", &self.filled(keys))].join("\n")
    }

    fn filled(&self, keys: &str) -> String {
        format!(", {}", keys.replace("REGISTRY", &format!("registry = '{}'", self.registry.url())))
    }

    fn send(&self, values: &[&[u8]]) {
        let producer = self.broker.producer(&[]);
        for value in values {
            producer.send(BaseRecord::<(), _>::to(&self.topics[0]).payload(*value)).unwrap();
        }
        producer.flush(PATIENCE).unwrap();
    }
}

#[test]
fn avro_is_read_across_versions_and_references_and_what_cannot_be_is_a_bad_record() {
    let Some(servers) = Servers::start() else { return };
    let job =
        Job::new(&[&servers.reading("REGISTRY, end = 'latest', on_error = 'skip'")]).with_schemas();
    servers.peers(
        &job,
        "   from confluent_kafka.schema_registry import Schema, SchemaReference
   register = lambda subject, schema, *more: kafka.registry.register_schema(subject, Schema(json.dumps(schema), 'AVRO', list(more)))
   register('unit', {'type': 'enum', 'name': 'money.Unit', 'symbols': ['EUR']})
   register('price', record('money.Price', unit='Unit'), SchemaReference('money.Unit', 'unit', 1))
   newer = record('shop.Order', price='money.Price', number='int')
   last = kafka.avro(A, newer, {'price': {'unit': 'EUR'}, 'number': 3}, references=[SchemaReference('money.Price', 'price', 1)])
   first, second = [kafka.avro(A, load('order.avsc'), each) for each in AVRO_ORDERS]
   kafka.send(A, [first, b'\\0\\0\\0\\0\\x63', b'\\0\\xff\\0\\0\\0', b'{}', second[:-30], second + b'?', None, last, second])",
    );
    job.run_on(2).gives(&[ORDERS[0], r#"{"price":{"unit":"EUR"},"number":3}"#, ORDERS[1]]).says(&[
        "offset 1",
        "the registry has no schema 99",
        "no schema 4278190080",
        "lacks a registry's framing",
        "is cut short",
        "has 1 bytes more",
    ]);
    let reader = r#"{"type":"record","name":"Order","fields":[{"name":"id","aliases":["number"],"type":"long"},{"name":"paid","type":"boolean","default":true}]}"#;
    job.rewritten(&[&servers
        .reading(&format!("REGISTRY, end = 'latest', on_error = 'skip', schema = '{reader}'"))]);
    assert_eq!(
        job.run_on(1).pick(&["/id", "/paid", "/note"]),
        ["-9223372036854775808 true", "3 true", "9223372036854775807 false"]
    );
}

#[test]
fn confluents_deserialiser_reads_avro_keys_and_values_whose_schemas_a_sink_has_registered() {
    let Some(servers) = Servers::start() else { return };
    let keys = r#"REGISTRY, schema = 'order.avsc', key = 'status', key_format = 'avro', key_schema = '"string"'"#;
    let job = Job::new(&[&servers.writing(keys)]).with_schemas().input(&[
        ORDERS[0],
        r#"{"status":"NEW"}"#,
        ORDERS[1],
    ]);
    let (registry, topic) = (&servers.registry, &servers.topics[0]);
    Run::of(&mut job.command(&["check", "job.toml"])).ends(0, &[]);
    assert!(registry.subject(&format!("{topic}-value")).is_empty());
    job.resume(&[]).gives(&[]).says(&["the field `id` is missing", "2 written"]);
    assert_eq!(registry.subject(&format!("{topic}-key")), [json!({"schema": "\"string\""})]);

    // With no schema of its own, a sink has its subject's latest.
    registry.register("counts", r#""null""#);
    registry.register("counts", COUNT);
    let job = job.input(&[r#"{"n":5}"#]);
    job.rewritten(&[&servers.writing(
        "REGISTRY, subject = 'counts', key = 'n', key_format = 'avro', key_subject = 'counts'",
    )])
    .run_on(1)
    .gives(&[]);
    servers.peers(
        &job,
        "   found = [(kafka.from_avro(A, key, 'key'), kafka.from_avro(A, value)) for key, value in kafka.read(A, 3)]
   assert found == [*[(each['status'], each) for each in AVRO_ORDERS], ({'n': 5}, {'n': 5})], found",
    );

    registry.register("frozen", COUNT);
    for (keys, phrase) in [
        ("subject = 'frozen', schema = 'order.avsc'", "not compatible with the subject `frozen`"),
        ("subject = 'counts', schema = 'order.avsc', register = false", "does not have the schema"),
        ("subject = 'counts', format = 'protobuf'", "the subject `counts` has Avro"),
        ("subject = 'none'", "the subject `none` has no schema"),
    ] {
        job.rewritten(&[&servers.writing(&format!("REGISTRY, {keys}"))]);
        Run::of(&mut job.command(&["check", "job.toml"]))
            .ends(1, &[])
            .says(&["sink `out`", phrase]);
    }
}

#[test]
fn protobuf_is_read_by_its_indexes_and_references() {
    let Some(servers) = Servers::start() else { return };
    let job = Job::new(&[&servers.reading("REGISTRY, end = 'latest'")]).with_schemas();
    servers.peers(
        &job,
        "   messages = [PROTOBUF_ORDERS[0], shop('Refund')(order=4), shop('Order.Line')(sku='x'), PROTOBUF_ORDERS[1]]
   kafka.send(A, [kafka.protobuf(A, each) for each in messages])",
    );
    job.run_on(1).gives(&[
        ORDER_MESSAGES[0],
        r#"{"order":4}"#,
        r#"{"sku":"x","kilos":0.0}"#,
        ORDER_MESSAGES[1],
    ]);
    let options = format!(
        "'format' = 'protobuf', 'protobuf.url' = '{}', 'scan.bounded.mode' = 'latest-offset'",
        servers.registry.url()
    );
    let declared = table(servers.broker, "t", &servers.topics[0], "sku STRING", &options);
    Job::sql(&[&declared, "SELECT sku FROM t WHERE sku IS NOT NULL"])
        .run_on(1)
        .gives(&[r#"{"sku":"x"}"#]);
    let job = job.file(
        "new.proto",
        "syntax = 'proto3'; package shop; message Order { string text = 2; int32 added = 99; }",
    );
    job.rewritten(&[
        &servers.reading("REGISTRY, end = 'latest', schema = 'new.proto', on_error = 'skip'")
    ]);
    job.run_on(1)
        .gives(&[r#"{"text":"é","added":0}"#, r#"{"text":"","added":0}"#])
        .says(&["is a `shop.Refund`, and not a `shop.Order`"]);
}

#[test]
fn protobuf_is_written_with_its_indexes_and_references_or_with_no_framing() {
    let Some(servers) = Servers::start() else { return };
    let keys = "key = 'id', key_schema = 'proto/shop/order.proto', key_message = 'shop.Order'";
    let framed = servers.writing(&format!("REGISTRY, {ORDER_PROTO}, {keys}"));
    let plain = sink(servers.broker, &servers.topics[1], "'in'", &format!(", {ORDER_PROTO}"));
    let job = Job::new(&[&framed, &plain.replace("sinks.out", "sinks.plain")])
        .with_schemas()
        .input(&ORDER_MESSAGES);
    job.resume(&[]).gives(&[]);
    servers.peers(
        &job,
        "   keys, values = zip(*kafka.read(A, 2))
   assert [kafka.from_protobuf(A, 'Order', each) for each in values] == PROTOBUF_ORDERS
   assert kafka.from_protobuf(A, 'Order', keys[0], 'key') == shop('Order')(id=-5)
   assert values[1][5:] == b'\\x02\\x02'
   assert [value for _, value in kafka.read(B, 2)] == [each.SerializeToString() for each in PROTOBUF_ORDERS]",
    );
    let [registered] = &servers.registry.subject(&format!("{}-value", servers.topics[0]))[..]
    else {
        panic!()
    };
    assert_eq!(
        registered["references"],
        json!([{"name": "shop/price.proto", "subject": "shop/price.proto", "version": 1}])
    );
    job.rewritten(&[&servers.reading("REGISTRY, end = 'latest'")]).run_on(1).gives(&ORDER_MESSAGES);
    let unframed =
        source(servers.broker, &servers.topics[1], &format!(", end = 'latest', {ORDER_PROTO}"));
    job.rewritten(&[&unframed, &out("'in'")]).run_on(1).gives(&ORDER_MESSAGES);
}

#[test]
fn a_registry_that_is_down_holds_messages_back_through_a_stop_and_loses_none() {
    let Some(servers) = Servers::start() else { return };
    let (registry, [closed]) = (&servers.registry, free_ports());
    let [old, new] = [COUNT, r#""int""#].map(|schema| registry.register("s", schema));
    // `job:open:sesame`
    registry.require("Basic am9iOm9wZW46c2VzYW1l");
    let keys = |password: &str| {
        let urls = format!("['http://127.0.0.1:{closed}', '{}']", registry.url());
        servers.reading(&format!(
            "registry = {urls}, registry_user = 'job', registry_password = '{password}'"
        ))
    };
    let job = Job::new(&[&keys("wrong-word")]);
    let refused = Run::of(&mut job.command(&["check", "job.toml"]));
    refused.ends(1, &[]).says(&["source `in`: cannot use the registry at", "401"]);
    assert!(!refused.stderr.contains("wrong-word"));

    let mut live = Live::resume(job.rewritten(&[&keys("open:sesame")]), 2);
    servers.send(&[&[0, 0, 0, 0, old, 2]]);
    live.gives(&[r#"{"n":1}"#]);
    registry.set_down(true);
    servers.send(&[&[0, 0, 0, 0, old, 4], &[0, 0, 0, 0, new, 6], &[0, 0, 0, 0, old, 8]]);
    live.gives(&[r#"{"n":2}"#]).wait_until_it_says("the job waits");
    live.stop().gives(&[]);
    let asked = registry.service.asked().len();
    let mut live = Live::resume(&job, 1);
    eventually("another try", || registry.service.asked().len() > asked);
    registry.set_down(false);
    live.gives(&["3", r#"{"n":4}"#]);
    live.stop().gives(&[]);
    job.sh("! grep -r -e sesame -e am9iOm9w state").gives(&[]);
}

#[test]
fn a_sink_that_resumes_after_a_kill_waits_for_its_registry_and_sends_each_result_once() {
    let Some(servers) = Servers::start() else { return };
    let text = servers.writing(&format!("REGISTRY, schema = '{COUNT}'"));
    let job = Job::new(&[&text.replace(r#""in.jsonl""#, "'in.jsonl', follow = true")])
        .input(&[r#"{"n":1}"#]);
    let sent = || {
        servers
            .broker
            .read(&servers.topics[0])
            .iter()
            .map(|each| each.payload().unwrap().to_vec())
            .collect::<Vec<_>>()
    };
    let live = Live::resume(&job, 1);
    eventually("the first result", || !sent().is_empty());
    live.kill();
    servers.registry.set_down(true);
    job.sh(r#"echo '{"n":2}' >>in.jsonl"#);
    let mut live = Live::resume(&job, 2);
    live.wait_until_it_says("it answers 503");
    servers.registry.set_down(false);
    eventually("the second result", || sent().len() > 1);
    live.stop().gives(&[]);
    assert_eq!(sent(), [[0, 0, 0, 0, 1, 2], [0, 0, 0, 0, 1, 4]]);
}

#[test]
fn a_tenant_reaches_only_a_listed_registry_and_why_names_one_that_is_down() {
    let Some(servers) = Servers::start() else { return };
    let (host, registry, shell) = (Host::running(), &servers.registry, Job::new(&[]));
    let id = registry.register("s", COUNT);
    registry.require("Bearer hush-hush");
    let acme = host.tenant(
        "acme",
        json!({"kafka_brokers": [servers.broker.address], "kafka_topics": servers.topics}),
    );
    let job = servers.reading("REGISTRY, registry_token = 'hush-hush'");
    acme.try_deploy("a", &job).refuses(422, "may not use the host");
    assert!(registry.service.asked().is_empty());
    host.admin()
        .sh(
            &shell,
            &format!("plimsoll tenant set acme --allow-host 127.0.0.1:{}", registry.service.port),
        )
        .gives(&[]);
    acme.deploy("a", &job);
    registry.set_down(true);
    servers.send(&[&[0, 0, 0, 0, id, 2]]);
    let why = || acme.sh(&shell, "plimsoll why a").stdout;
    eventually("a finding", || {
        why().contains(&format!(
            "Source `in` cannot use the registry at {}: it answers 503",
            registry.url()
        ))
    });
    assert!(!(why() + &host.said()).contains("hush"));
    registry.set_down(false);
    assert_eq!(acme.results("a", 1), [json!({"n": 1})]);
}

#[test]
fn tables_read_debeziums_changes_and_upsert_with_avro_keys() {
    let Some(servers) = Servers::start() else { return };
    let (broker, [changes, totals], url) =
        (servers.broker, &servers.topics, servers.registry.url());
    let bounded = "'scan.bounded.mode' = 'latest-offset'";
    let changes = |columns: &str, more: &str| {
        let format = format!(
            "'format' = 'debezium-avro-confluent', 'debezium-avro-confluent.url' = '{url}'"
        );
        table(
            broker,
            "changes",
            changes,
            &format!("city STRING, n INT{columns}"),
            &format!("{format}, {bounded}{more}"),
        )
    };
    let options = format!(
        "'key.format' = 'avro-confluent', 'key.avro-confluent.url' = '{url}', 'key.fields-prefix' = 'k_', 'value.fields-include' = 'EXCEPT_KEY',
         'value.format' = 'avro-confluent', 'value.avro-confluent.schema-registry.url' = '{url}', 'value.avro-confluent.subject' = 'sums',
         'value.avro-confluent.basic-auth.credentials-source' = 'USER_INFO', 'value.avro-confluent.basic-auth.user-info' = 'job:open:sesame',
         'key.avro-confluent.bearer-auth.credentials-source' = 'STATIC_TOKEN', 'key.avro-confluent.bearer-auth.token' = 'hush', {bounded}"
    );
    let upserts = table(
        broker,
        "totals",
        totals,
        "k_city STRING, total INT, PRIMARY KEY (k_city) NOT ENFORCED",
        &options,
    );
    let upserts = upserts.replace("'kafka'", "'upsert-kafka'");
    let job = Job::sql(&[
        &changes("", ""),
        &upserts,
        "INSERT INTO totals SELECT city, SUM(n) FROM changes GROUP BY city",
    ]);
    servers.peers(
        &job,
        "   row = record('db.Value', city='string', n='int', note=('string', ''))
   schema = record('db.Envelope', before=['null', row], after=['null', 'db.Value'], source=record('db.Source', table='string'), op='string')
   change = lambda op, before, after: kafka.avro(A, schema, {'op': op, 'before': before, 'after': after, 'source': {'table': 'shops'}})
   oslo, rome = {'city': 'Oslo', 'n': 1}, {'city': 'Rome', 'n': 2}
   kafka.send(A, [change('r', None, oslo), change('c', None, rome), change('c', None, {**rome, 'n': 4}), change('d', oslo, None), None])",
    );
    job.resume(&[]).gives(&[]);
    let asked = servers.registry.service.asked();
    let authorization =
        |path: &str| &asked.iter().find(|each| each.path == path).unwrap().headers["authorization"];
    assert_eq!(authorization("/subjects/sums/versions"), "Basic am9iOm9wZW46c2VzYW1l");
    assert_eq!(authorization(&format!("/subjects/{totals}-key/versions")), "Bearer hush");
    job.rewritten(&[&upserts, "SELECT * FROM totals"]);
    assert_eq!(
        job.run_on(1).pick(&["/op", "/row/k_city", "/row/total"]),
        ["+I Oslo 1", "+I Rome 2", "-U Rome 2", "+U Rome 6", "-D Oslo 1"]
    );
    job.rewritten(&[
        &changes(", t STRING METADATA FROM 'value.source.table' VIRTUAL", ""),
        "SELECT t FROM changes WHERE n = 4",
    ]);
    assert_eq!(job.run_on(1).pick(&["/row/t"]), ["shops"]);
    let copy = "INSERT INTO changes SELECT * FROM totals WHERE k_city = 'Oslo'";
    job.rewritten(&[
        &changes("", ", 'debezium-avro-confluent.properties.auto.register.schemas' = 'false'"),
        &upserts,
        copy,
    ]);
    job.run_on(1).ends(1, &[]).says(&["does not have the schema"]);
    job.rewritten(&[&changes("", ""), &upserts, copy]).run_on(1).gives(&[]);
    servers.peers(
        &job,
        "   found = [(kafka.from_avro(B, key, 'key'), kafka.from_avro(B, value)) for key, value in kafka.read(B, 4)]
   oslo, rome = {'city': 'Oslo'}, {'city': 'Rome'}
   assert found == [(oslo, {'total': 1}), (rome, {'total': 2}), (rome, {'total': 6}), (oslo, None)], found
   found, row = [kafka.from_avro(A, value) for _, value in kafka.read(A, 7)[5:]], {**oslo, 'n': 1}
   assert found == [{'before': None, 'after': row, 'op': 'c'}, {'before': row, 'after': None, 'op': 'd'}], found",
    );
}

#[test]
fn tables_have_avro_and_protobuf_with_no_registry() {
    let Some(servers) = Servers::start() else { return };
    let (broker, [avro, protobuf]) = (servers.broker, &servers.topics);
    let bounded = "'scan.bounded.mode' = 'latest-offset'";
    let columns = "id BIGINT NOT NULL, counts INT NOT NULL ARRAY, r ROW<a STRING, b MAP<STRING, INT NOT NULL> NOT NULL>";
    let avro = table(broker, "a", avro, columns, &format!("'format' = 'avro', {bounded}"));
    let options = format!(
        "'key.format' = 'avro', 'value.format' = 'protobuf', 'value.protobuf.schema' = 'proto/shop/order.proto',
         'value.protobuf.message-class-name' = 'Order', 'value.fields-include' = 'EXCEPT_KEY', {bounded}"
    );
    let upserts =
        table(broker, "b", protobuf, "k INT PRIMARY KEY NOT ENFORCED, id BIGINT", &options)
            .replace("'kafka'", "'upsert-kafka'");
    let job = Job::sql(&[
        &avro,
        &upserts,
        "INSERT INTO a SELECT 1, ARRAY[2], ROW('x', MAP['y', 3]); INSERT INTO b VALUES (4, 0)",
    ])
    .with_schemas();
    job.run_on(1).gives(&[]);
    assert_eq!(
        broker.read(&servers.topics[0])[0].payload().unwrap(),
        b"\x02\x02\x02\x04\0\x02\x02\x02x\x02\x02y\x06\0"
    );
    // With its default left out, the row would have no bytes, and be a deletion.
    let row = broker.read(protobuf).remove(0);
    assert_eq!((row.key().unwrap(), row.payload().unwrap()), (&b"\x08"[..], &b"\x08\0"[..]));
    job.rewritten(&[&avro, "SELECT * FROM a"])
        .run_on(1)
        .gives(&[r#"{"id":1,"counts":[2],"r":{"a":"x","b":{"y":3}}}"#]);
    assert_eq!(
        job.rewritten(&[&upserts, "SELECT * FROM b"]).run_on(1).pick(&["/row"]),
        [r#"{"id":0,"k":4}"#]
    );
}
