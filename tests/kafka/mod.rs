//! Against a real broker. Most tests share one, each with topics of its own.

mod all_servers;
mod changelogs;
mod faults;
mod hosted;
mod logs;
mod options;
mod places;
mod processes;
mod refusals;
mod registry;
mod rewinds;
mod shadows;
mod sink;
mod source;
mod tables;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use rdkafka::Message;

use crate::support::{Broker, Job, Run, checkout, free_ports, lacks_program, out, slow_link};

/// With the port on which it wants TLS and SASL, and one at the end of a slow link.
static SHARED: LazyLock<(Broker, u16, u16)> = LazyLock::new(|| {
    let [secure, behind] = free_ports();
    let slow = slow_link(behind, 200_000);
    let prepare = |folder: &Path, ports| add_listeners(folder, ports, secure, [behind, slow]);
    (Broker::start_with(prepare), secure, slow)
});

fn add_listeners(
    folder: &Path,
    [plain, controller]: [u16; 2],
    secure: u16,
    [behind, slow]: [u16; 2],
) {
    let keys = "-keystore keys.p12 -storepass changeit -alias broker";
    let script = format!(
        "keytool -genkeypair {keys} -keyalg EC -dname CN=broker -ext san=ip:127.0.0.1 && keytool -exportcert -rfc {keys} -file ca.pem"
    );
    Run::of(Command::new("sh").args(["-c", &script]).current_dir(folder)).gives(&[]);
    let open = format!("PLAINTEXT://127.0.0.1:{plain},SASL_SSL://127.0.0.1:{secure}");
    let module = "sasl.jaas.config=org.apache.kafka.common.security";
    let settings = format!(
        "listeners={open},SLOW://127.0.0.1:{behind},CONTROLLER://127.0.0.1:{controller}
         advertised.listeners={open},SLOW://127.0.0.1:{slow}
         listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SLOW:PLAINTEXT,CONTROLLER:PLAINTEXT
         authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
         allow.everyone.if.no.acl.found=true
         ssl.keystore.location={}/keys.p12
         ssl.keystore.password=changeit
         sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
         listener.name.sasl_ssl.plain.{module}.plain.PlainLoginModule required user_job=\"plain-word\";
         listener.name.sasl_ssl.scram-sha-512.{module}.scram.ScramLoginModule required;",
        folder.display()
    );
    fs::write(folder.join("extra.properties"), settings).unwrap();
    fs::write(folder.join("format"), "--add-scram SCRAM-SHA-512=[name=job,password=scram-word]")
        .unwrap();
}

fn lacks_kafka() -> bool {
    lacks_program("java -version && mvn --version")
}

fn broker() -> Option<&'static Broker> {
    (!lacks_kafka()).then(|| &SHARED.0)
}

/// `keys` starts with a comma, if there are any.
fn source(broker: &Broker, topic: &str, keys: &str) -> String {
    format!(
        "sources.in = {{ type = 'kafka', brokers = '{}', topic = '{topic}'{keys} }}",
        broker.address
    )
}

fn sink(broker: &Broker, topic: &str, input: &str, keys: &str) -> String {
    format!(
        "sinks.out = {{ type = 'kafka', input = {input}, brokers = '{}', topic = '{topic}'{keys} }}",
        broker.address
    )
}

fn values(broker: &Broker, topic: &str) -> Vec<String> {
    let messages = broker.read(topic);
    messages
        .iter()
        .map(|message| String::from_utf8(message.payload().unwrap().into()).unwrap())
        .collect()
}

/// Once there are at least `count`.
#[track_caller]
fn all_values(broker: &Broker, topic: &str, count: usize) -> Vec<String> {
    broker.wait_for_messages(topic, count);
    values(broker, topic)
}

#[test]
fn tls_with_plain_and_scram_works_both_ways_and_a_refusal_is_named() {
    let Some(broker) = broker() else { return };
    let (from, to) = (broker.topic(1, &[]), broker.topic(1, &[]));
    broker.send(&from, 0, &["1"]);
    let authority = broker.folder.path().join("ca.pem");
    let properties = |mechanism: &str, word: &str| {
        format!(
            ", properties = {{ security.protocol = 'sasl_ssl', 'ssl.ca.location' = '{}', sasl.mechanism = '{mechanism}', sasl.username = 'job', sasl.password = '{word}' }}",
            authority.display()
        )
    };
    let secure = |lines: &[&str]| {
        Job::new(&[&lines.join("\n").replace(&broker.address, &format!("127.0.0.1:{}", SHARED.1))])
    };
    let reading =
        |properties: String| source(broker, &from, &format!(", end = 'latest'{properties}"));
    secure(&[
        &reading(properties("PLAIN", "plain-word")),
        &sink(broker, &to, "'in'", &properties("SCRAM-SHA-512", "scram-word")),
    ])
    .resume(&[])
    .gives(&[]);
    assert_eq!(values(broker, &to), ["1"]);

    let refused =
        secure(&[&reading(properties("SCRAM-SHA-512", "wrong-word")), &out("'in'")]).run_on(1);
    refused.ends(1, &[]).says(&["Authentication failed", "check the credentials"]);
    assert!(!refused.stderr.contains("wrong-word"));
    let distrustful =
        reading(properties("PLAIN", "plain-word")).replace("'ssl.ca.location'", "'client.id'");
    secure(&[&distrustful, &out("'in'")])
        .run_on(1)
        .ends(1, &[])
        .says(&["certificate verify failed"]);
}

#[test]
fn tls_trusts_the_systems_certificates_or_those_that_the_environment_names() {
    let Some(broker) = broker().filter(|_| !lacks_program("unshare -rm true")) else { return };
    let topic = broker.topic(1, &[]);
    broker.send(&topic, 0, &["1"]);
    let keys = ", end = 'latest', properties = { security.protocol = 'sasl_ssl', sasl.mechanism = 'PLAIN', sasl.username = 'job', sasl.password = 'plain-word' }";
    let secure =
        source(broker, &topic, keys).replace(&broker.address, &format!("127.0.0.1:{}", SHARED.1));
    let authority = fs::read(broker.folder.path().join("ca.pem")).unwrap();
    let job = Job::new(&[&secure, &out("'in'")]).file("ssl/certs/ca-certificates.crt", authority);
    // Only this process sees the mounts.
    let script = "mount --bind ssl /etc/ssl; [ ! -d /etc/pki ] || mount -t tmpfs none /etc/pki; plimsoll run job.toml";
    job.sh(&format!("unset SSL_CERT_FILE SSL_CERT_DIR; unshare -rm sh -ec '{script}'"))
        .gives(&["1"]);
    job.sh("SSL_CERT_FILE=ssl/certs/ca-certificates.crt plimsoll run job.toml").gives(&["1"]);
}

#[test]
fn the_demo_gives_each_result_once() {
    if lacks_kafka() {
        return;
    }
    // The controller takes the port after the broker's.
    let port = std::iter::repeat_with(|| free_ports::<1>()[0])
        .find(|port| std::net::TcpListener::bind(("127.0.0.1", port + 1)).is_ok());
    let expected = fs::read_to_string(checkout().join("examples/kafka/expected.jsonl")).unwrap();
    Run::of(
        Command::new(checkout().join("tools/demo-kafka")).env("PORT", port.unwrap().to_string()),
    )
    .gives(&expected.lines().collect::<Vec<_>>())
    .says(&[r#""visits":2}"#, "resuming from checkpoint"]);
}

#[test]
fn a_wrong_job_file_is_refused_without_a_broker() {
    let source = "sources.in = { type = 'kafka', brokers = '127.0.0.1:1', topic = 'a b', start = 'soon', properties = { 'group.id' = 'g', 'sasl.jaas.config' = 'x', 'fetch.min.bytes' = 'few' } }";
    Job::new(&[
        source,
        "sinks.out = { type = 'kafka', input = 'in', delivery = 'twice', format = 'csv' }",
    ])
    .refused()
    .says(&[
        "\"a b\" cannot be a topic",
        "`soon` is no place in a topic",
        "use the key `group`",
        "JAAS",
        "fetch.min.bytes",
        "[sinks.out] needs `brokers`",
        "`delivery` cannot be `twice`",
    ]);
    let same = "brokers = ['127.0.0.1:1'], topic = 'a', type = 'kafka'";
    let job = Job::new(&[
        &format!("sources.in = {{ {same} }}"),
        &format!("sinks.out = {{ {same}, input = 'in' }}"),
    ]);
    job.refused().says(&["source `in` would read what this sink writes"]);
}
