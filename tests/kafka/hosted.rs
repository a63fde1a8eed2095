//! A tenant's use of Kafka.

use serde_json::json;

use crate::host::HTTP;
use crate::kafka::{all_values, broker, lacks_kafka, sink, source, values};
use crate::support::{Broker, Host, Job, checkout, eventually, free_ports, out};

#[test]
fn brokers_topics_and_properties_come_from_the_allow_list() {
    let Some(broker) = broker() else { return };
    let (host, folder, [other]) = (Host::running(), Job::new(&[]), free_ports());
    let (topic, foreign) = (broker.topic(1, &[]), broker.topic(1, &[]));
    let allowed = json!({"kafka_brokers": [broker.address], "kafka_topics": [topic], "kafka_properties": ["client.id", "socket.timeout.ms=9000"]});
    let client = host.tenant("acme", allowed);
    let both_ways = |topic: &str, keys: &str| {
        [
            [source(broker, topic, keys), out("'in'")].join("\n"),
            [HTTP, &sink(broker, topic, "'in'", keys)].join("\n"),
        ]
    };
    for job in both_ways(&foreign, "") {
        client.try_deploy("j", &job).refuses(422, "may not use the Kafka topic");
    }
    for job in both_ways(&topic, "") {
        client
            .try_deploy(
                "j",
                &job.replace(&broker.address, &format!("{},127.0.0.1:{other}", broker.address)),
            )
            .refuses(422, "may not use the Kafka broker");
    }
    let path = folder.path("made").display().to_string();
    let (command, url) = (format!("touch {path}"), format!("http://127.0.0.1:{other}"));
    let forbidden = [
        ("plugin.library.paths", &*path),
        ("sasl.kerberos.kinit.cmd", &command),
        ("sasl.kerberos.keytab", &path),
        ("sasl.oauthbearer.token.endpoint.url", &url),
        ("sasl.oauthbearer.assertion.file", &path),
        ("https.ca.location", &path),
        ("ssl.ca.location", &path),
        ("ssl.key.location", &path),
        ("ssl.certificate.location", &path),
        ("ssl.crl.location", &path),
        ("ssl.keystore.location", &path),
        ("ssl.engine.location", &path),
        ("ssl.providers", &path),
        ("topic.acks", "0"),
        ("socket.timeout.ms", "9001"),
    ];
    for (name, value) in forbidden {
        for keys in [
            format!(", properties = {{ '{name}' = '{value}' }}"),
            format!(", properties.{name} = '{value}'"),
        ] {
            both_ways(&topic, &keys).iter().for_each(|job| {
                client.try_deploy("j", job).refuses(422, "may not set the Kafka property")
            });
        }
        host.admin()
            .ask("PATCH", "tenants/acme", json!({"kafka_properties": [name]}).to_string())
            .refuses(422, "not known to be safe");
    }
    for name in ["bootstrap.servers", "metadata.broker.list", "group.id"] {
        client
            .try_deploy(
                "j",
                &both_ways(&topic, &format!(", properties.'{name}' = '127.0.0.1:{other}'"))[0],
            )
            .refuses(422, "itself");
    }
    assert!(!folder.path("made").exists());
    client.deploy(
        "j",
        &both_ways(&topic, ", properties = { 'client.id' = 'own', 'socket.timeout.ms' = 9000 }")[0],
    );
    host.admin().ask("PATCH", "tenants/acme", r#"{"kafka_topics": []}"#).is(200);
    client.wait_until("j", "state", "restarting");
}

#[test]
fn swaps_send_each_result_once_and_groups_and_ids_have_the_tenants_prefix() {
    let Some(broker) = broker() else { return };
    let host = Host::running();
    let (from, to) = (broker.topic(1, &[]), broker.topic(1, &[]));
    let client =
        host.tenant("prefixed", json!({"kafka_brokers": [broker.address], "kafka_topics": ["t*"]}));
    let job = [
        "checkpoint.every = '1h'",
        &source(broker, &from, ", group = 'own'"),
        &sink(broker, &to, "'in'", ""),
    ]
    .join("\n");
    for number in 1..=4 {
        client.deploy("j", &job);
        broker.send(&from, 0, &[number.to_string()]);
        client.wait_until("j", "written", number);
    }
    client
        .try_deploy("j", &job.replace(&format!("'{to}'"), "'tabsent'"))
        .refuses(422, "there is no topic `tabsent`");
    broker.send(&from, 0, &["5"]);
    client.ask("POST", "jobs/j/stop?drain=true", "").is(200);
    eventually("all results", || values(broker, &to).len() >= 5);
    assert_eq!(values(broker, &to), ["1", "2", "3", "4", "5"]);
    assert_eq!(client.results("j", 5), [1, 2, 3, 4, 5]);
    assert_eq!(
        (broker.committed("prefixed.own", &from), broker.committed("own", &from)),
        (Some(5), None)
    );
    let list = format!(
        "{} tool TransactionsCommand --bootstrap-server {} list",
        checkout().join("tools/kafka").display(),
        broker.address
    );
    assert!(Job::new(&[]).sh(&list).stdout.contains("\nprefixed.plimsoll-"));
}

#[test]
fn a_broker_that_does_not_answer_is_a_slow_sink() {
    if lacks_kafka() {
        return;
    }
    let (broker, host) = (Broker::start_with(|_, _| {}), Host::running());
    let (client, topic) = (host.admin(), broker.topic(1, &[]));
    let jobs = [("exactly", ""), ("at-least", ", delivery = 'at-least-once'")];
    for (job, keys) in jobs {
        client.deploy(
            job,
            &["checkpoint.every = '100ms'", HTTP, &sink(&broker, &topic, "'in'", keys)].join("\n"),
        );
    }
    broker.set_frozen(true);
    jobs.iter().for_each(|(job, _)| client.post(job, "1"));
    for (job, _) in jobs {
        assert_eq!(client.diagnosed(job, &["slow_sink"])["findings"][0]["step"], "sinks.out");
    }
    broker.set_frozen(false);
    jobs.iter().for_each(|(job, _)| drop(client.diagnosed(job, &[])));
}

#[test]
fn results_that_wait_for_a_broker_count_as_the_tenants_memory_and_hold_the_job_back() {
    if lacks_kafka() {
        return;
    }
    const CEILING: u64 = 16 << 20;
    let (broker, host) = (Broker::start_with(|_, _| {}), Host::running());
    let post = format!("\"{}\"\n", "x".repeat(9997)).repeat(100);
    for (name, keys) in [("exactly", ""), ("at-least", ", delivery = 'at-least-once'")] {
        let topic = broker.topic(1, &[]);
        let client = host.tenant(
            name,
            json!({"kafka_brokers": [broker.address], "kafka_topics": [topic], "max_memory_bytes": CEILING}),
        );
        client.deploy("j", &[HTTP, &sink(&broker, &topic, "'in'", keys)].join("\n"));
        let used = || {
            let all = host.admin().get("tenants");
            let own = all["tenants"].as_array().unwrap().iter().find(|own| own["name"] == name);
            own.unwrap()["usage"]["memory_bytes"].as_u64().unwrap()
        };
        broker.set_frozen(true);
        (0..24).for_each(|_| client.post("j", &post));
        client.diagnosed("j", &["slow_sink"]);
        eventually("the charge", || used() > CEILING / 8);
        let (while_frozen, status) = (used(), client.get("jobs/j"));
        broker.set_frozen(false);
        assert!(while_frozen < CEILING && status["written"].as_u64() < Some(800), "{status}");
        client.wait_until("j", "written", 2400);
        assert_eq!(all_values(&broker, &topic, 2400).len(), 2400);
        eventually("the memory's return", || used() == 0);
    }
}
