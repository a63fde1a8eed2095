use std::fs;

use rdkafka::Message;

use crate::checkpoints::format::fixture;
use crate::kafka::{SHARED, all_values, broker, sink, values};
use crate::support::{Broker, Job, Live, SOURCE, eventually};

const TIMED: &str = "operators.timed = { type = 'timestamps', input = 'in', field = 'ts', watermarks = 'ascending' }";

#[test]
fn a_message_has_the_records_time_and_the_chosen_key() {
    let Some(broker) = broker() else { return };
    let lines = [r#"{"k":"a b","n":1.0,"ts":1000}"#, r#"{"k":7,"ts":2000}"#, r#"{"ts":3000}"#];
    let sent = |keys: &str| {
        let topic = broker.topic(1, &[]);
        let run = Job::new(&[SOURCE, TIMED, &sink(broker, &topic, "'timed'", keys)])
            .input(&lines)
            .run_on(2);
        run.gives(&[]);
        assert_eq!(run.stderr.contains("delivers at least once"), !keys.contains("at-least-once"));
        let text = |bytes: Option<&[u8]>| {
            bytes.map_or("none".into(), |bytes| String::from_utf8_lossy(bytes).into_owned())
        };
        let shown = |message: &rdkafka::message::OwnedMessage| {
            (text(message.key()), message.timestamp().to_millis().unwrap(), text(message.payload()))
        };
        broker.read(&topic).iter().map(shown).collect::<Vec<_>>()
    };
    let with_keys = |keys: [&str; 3]| -> Vec<_> {
        (0..3).map(|at| (keys[at].into(), 1000 * (at as i64 + 1), lines[at].into())).collect()
    };
    assert_eq!(
        sent(", key = 'k', properties.compression.type = 'zstd'"),
        with_keys(["a b", "7", "none"])
    );
    assert_eq!(
        sent(", key = ['k', 'n'], delivery = 'at-least-once'"),
        with_keys([r#"["a b",1]"#, "[7,null]", "[null,null]"])
    );
    let traced = sent(", trace = true");
    assert_eq!(
        [&traced[0].2, &traced[1].2],
        [&format!(r#"{{"timestamp":1000,"value":{}}}"#, lines[0]), r#"{"watermark":999}"#]
    );
}

#[test]
fn results_wait_for_their_checkpoint_unless_delivery_is_at_least_once() {
    let Some(broker) = broker() else { return };
    let (exact, eager) = (broker.topic(1, &[]), broker.topic(1, &[]));
    let other = sink(broker, &eager, "'in'", ", delivery = 'at-least-once'")
        .replace("sinks.out", "sinks.eager");
    let job = Job::new(&[
        "sources.in.type = 'stdin'",
        &sink(broker, &exact, "'in'", ", delivery = 'exactly-once'"),
        &other,
    ]);
    let mut live =
        Live::with_arguments(&job, &["--checkpoint-dir", "state", "--checkpoint-every", "1h"]);
    live.wait_for_checkpoint(&job, "checkpoint 1");
    live.send("1");
    live.wait_for("the message", |_| values(broker, &eager) == ["1"]);
    assert!(values(broker, &exact).is_empty());
    live.stop().gives(&[]);
    assert_eq!(all_values(broker, &exact, 1), ["1"]);
}

/// At the end of a link that carries 200 kB in its transactions' time-out.
fn slow_sink(broker: &Broker, topic: &str) -> String {
    sink(broker, topic, "'in'", ", properties.'transaction.timeout.ms' = 1000")
        .replace(&broker.address, &format!("127.0.0.1:{}", SHARED.2))
}

#[test]
fn results_that_are_too_many_for_a_transactions_time_out_go_in_several_and_each_once() {
    let Some(broker) = broker() else { return };
    let topic = broker.topic(1, &[]);
    let lines: Vec<_> = (0..600).map(|number| format!("\"{number:01000}\"")).collect();
    let job = Job::new(&[SOURCE, &slow_sink(broker, &topic)]).file("in.jsonl", lines.join("\n"));
    let flags = ["--checkpoint-dir", "state", "--checkpoint-every", "1h"];
    let mut live = Live::with_arguments(&job, &flags);
    live.wait_until_it_says("outlasted its time-out");
    live.wait_for("the first of them", |_| !values(broker, &topic).is_empty());
    live.kill();
    job.resume(&[]).gives(&[]);
    assert!(all_values(broker, &topic, 600) == lines);
}

#[test]
fn what_a_checkpoint_holds_is_sent_once_whether_or_not_its_run_got_that_far() {
    let Some(broker) = broker() else { return };
    let (topic, long) = (broker.topic(1, &[]), "7".repeat(600_000));
    let job = Job::new(&[SOURCE, &slow_sink(broker, &topic)]).input(&["1", &long, "3"]);
    // The checkpoint is durable, and no transaction is long enough for its second message.
    job.resume(&[]).ends(1, &[]).says(&[
        "outlasted its time-out of 1000 ms, even with one message",
        "raise `transaction.timeout.ms`",
        "the next run sends them",
    ]);
    eventually("the first message", || values(broker, &topic) == ["1"]);
    job.edit("sinks.out", "sinks.other")
        .resume(&[])
        .ends(2, &[])
        .says(&["sink `out` may still owe results"]);
    job.edit("sinks.other", "sinks.out")
        .edit(&format!("127.0.0.1:{}", SHARED.2), &broker.address)
        .edit("= 1000", "= 60000");
    for _ in 0..2 {
        // As if it had crashed just after the commit.
        let _ = fs::remove_file(job.path("state/published"));
        job.resume(&[]).gives(&[]);
        assert!(all_values(broker, &topic, 3) == ["1", &long, "3"]);
    }
}

#[test]
fn falling_back_behind_a_transaction_needs_consent() {
    let Some(broker) = broker() else { return };
    let topic = broker.topic(1, &[]);
    let job = Job::new(&[SOURCE, &sink(broker, &topic, "'in'", "")])
        .input(&["1", "2", "3", "4", "5", "6"]);
    job.stop_after(1).resume(&[]).gives(&[]);
    fs::remove_file(job.path("state/published")).unwrap();
    job.checkpoints()[1..]
        .iter()
        .for_each(|name| fs::write(job.path(&format!("state/{name}")), "").unwrap());
    job.resume(&[])
        .ends(1, &[])
        .says(&["has published results that came after checkpoint", "--allow-repeats"]);
    assert_eq!(all_values(broker, &topic, 6).len(), 6);
    job.resume(&["--allow-repeats"]).gives(&[]);
    let sent = all_values(broker, &topic, 8).concat();
    assert!(sent.starts_with("123456") && sent[6..].ends_with("56"), "{sent}");
}

#[test]
fn a_checkpoint_of_version_1_has_its_offsets_and_its_unsent_messages() {
    let Some(broker) = broker() else { return };
    // It had read two messages, and its transaction for them had failed.
    let job = fixture("checkpoint-1/kafka");
    ["fixture-in", "fixture-out"].into_iter().for_each(|name| broker.create(name, 1, &[]));
    broker.send("fixture-in", 0, &["read before", "read before", "3"]);
    // A broker cannot be relied on to remember a transaction of so long ago.
    let mut command =
        job.command(&["run", "job.toml", "--checkpoint-dir", "state", "--allow-repeats"]);
    command.env("BROKERS", &broker.address);
    Live::of(command).wait_for("the messages", |_| {
        values(broker, "fixture-out") == ["1", &"2".repeat(1000), "3"]
    });
    assert_eq!(broker.read("fixture-out")[0].key(), Some(&b"one"[..]));
}
