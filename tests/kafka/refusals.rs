//! Results that a topic does not take as they are.

use std::time::SystemTime;

use rdkafka::Message;

use crate::checkpoints::format::fixture;
use crate::follow::following;
use crate::kafka::{all_values, broker, sink};
use crate::support::{Broker, Job, Live, Run, SOURCE, checkout};

const TIMED: &str = "operators.timed = { type = 'timestamps', input = 'in', field = 'ts', watermarks = 'ascending' }";
const DELIVERIES: [&str; 2] = [", delivery = 'exactly-once'", ", delivery = 'at-least-once'"];
const HOUR: i64 = 3_600_000;

fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

fn text(length: usize) -> String {
    format!("\"{}\"", "x".repeat(length - 2))
}

/// Whether the result is somewhere beside the checkpoints, other than in them.
fn is_kept(job: &Job, result: &str) -> bool {
    let start = result.trim_matches('"');
    let script =
        format!("grep -rlF --exclude 'checkpoint-*' '{}' state", &start[..start.len().min(200)]);
    job.sh(&script).status == 0
}

/// Sends records that are so many hours from now, and returns which messages kept their times.
fn send_times(broker: &Broker, topic: &str, keys: &str, hours: &[i64]) -> (Run, Vec<bool>) {
    let before = now();
    let times: Vec<_> = hours.iter().map(|hours| before - 1 + hours * HOUR).collect();
    let lines: Vec<_> = times.iter().map(|time| format!(r#"{{"ts":{time}}}"#)).collect();
    let job = Job::new(&[SOURCE, TIMED, &sink(broker, topic, "'timed'", keys)]);
    let run = job.file("in.jsonl", lines.join("\n")).resume(&[]);
    run.gives(&[]);
    assert_eq!(all_values(broker, topic, lines.len()), lines);
    let stamps = broker.read(topic).into_iter().map(|each| each.timestamp().to_millis().unwrap());
    let kept = stamps.zip(times).map(|(stamp, time)| {
        assert!(stamp == time || (before..=now()).contains(&stamp));
        stamp == time
    });
    (run, kept.collect())
}

#[test]
fn a_result_from_further_ahead_than_the_topic_allows_is_sent_with_the_present_time() {
    let Some(broker) = broker() else { return };
    for delivery in DELIVERIES {
        let (run, kept) = send_times(broker, &broker.topic(1, &[]), delivery, &[0, 2, -1, 900_000]);
        assert_eq!(kept, [true, false, true, false]);
        run.says(&["are sent with the present time", "message.timestamp.after.max.ms"]);
    }
    let wide = broker.topic(1, &[("message.timestamp.after.max.ms", "36000000")]);
    assert_eq!(send_times(broker, &wide, "", &[9, 11]).1, [true, false]);
}

#[test]
fn a_result_that_the_topic_would_delete_or_refuse_for_its_age_is_sent_with_the_present_time() {
    let Some(broker) = broker() else { return };
    for setting in ["retention.ms", "message.timestamp.before.max.ms"] {
        let topic = broker.topic(1, &[(setting, "36000000")]);
        let (run, kept) = send_times(broker, &topic, "", &[-11, -9]);
        assert_eq!(kept, [false, true]);
        run.says(&["would delete or refuse", setting]);
    }
}

#[test]
fn a_result_above_the_topics_size_limit_is_set_aside_and_all_others_arrive() {
    let Some(broker) = broker() else { return };
    // Together the small ones are above the limit too. 1,931 bytes fit only by the roughest count.
    let small: Vec<_> = (0..500).map(|number| number.to_string()).collect();
    let lines = [&small[..250], &[text(3000), text(1931)], &small[250..]].concat();
    let topic = broker.topic(1, &[("max.message.bytes", "2000")]);
    let job =
        Job::new(&[SOURCE, &sink(broker, &topic, "'in'", "")]).file("in.jsonl", lines.join("\n"));
    job.resume(&[]).says(&["too large, at 3000 bytes", "`max.message.bytes`"]);
    assert_eq!(all_values(broker, &topic, 500), small);
    assert!(is_kept(&job, &text(3000)));
    job.resume(&[]).gives(&[]);

    let (fits, large) = (text(1_500_000), text(2_500_000));
    for delivery in DELIVERIES {
        let topic = broker.topic(1, &[("max.message.bytes", "2000000")]);
        let job = Job::new(&[SOURCE, &sink(broker, &topic, "'in'", delivery)])
            .input(&["1", &large, &fits]);
        job.resume(&[]).says(&["too large, at 2500000 bytes"]);
        assert!(all_values(broker, &topic, 2) == ["1", &fits]);
    }
}

#[test]
fn the_size_that_counts_is_the_compressed_one_and_the_clients_own_limits_count_too() {
    let Some(broker) = broker() else { return };
    let mut random = fastrand::Rng::with_seed(1);
    let noise: String = (0..9000).map(|_| random.alphanumeric()).collect();
    let (noise, even) = (format!("\"{noise}\""), text(9000));
    let cases = [
        ("compression.type = 'zstd'", "2000", "the topic's `max.message.bytes`", vec![&*even, "3"]),
        ("message.max.bytes = 2000", "99000", "`message.max.bytes`", vec!["3"]),
        ("queue.buffering.max.kbytes = 2", "99000", "`queue.buffering.max.kbytes`", vec!["3"]),
    ];
    for (property, limit, remedy, sent) in cases {
        let topic = broker.topic(1, &[("max.message.bytes", limit)]);
        let job =
            Job::new(&[SOURCE, &sink(broker, &topic, "'in'", &format!(", properties.{property}"))]);
        job.input(&[&even, &noise, "3"]).resume(&[]).says(&[remedy]);
        assert_eq!(all_values(broker, &topic, sent.len()), sent);
    }
}

#[test]
fn a_result_with_no_key_for_a_compacted_topic_is_set_aside() {
    let Some(broker) = broker() else { return };
    let topic = broker.topic(1, &[("cleanup.policy", "compact")]);
    let lines = [r#"{"k":1}"#, r#"{"keyless":2}"#, r#"{"k":3}"#];
    let job = Job::new(&[SOURCE, &sink(broker, &topic, "'in'", ", key = 'k'")]).input(&lines);
    job.resume(&[]).says(&["it has no key, and the topic is compacted"]);
    assert_eq!(all_values(broker, &topic, 2), [lines[0], lines[2]]);
    assert!(is_kept(&job, "keyless"));

    let job = Job::new(&[SOURCE, &sink(broker, &topic, "'in'", "")]).input(&lines);
    job.resume(&[]).ends(1, &[]).says(&["is compacted", "give the sink a `key`"]);
}

#[test]
fn a_size_limit_that_is_lowered_under_a_running_job_is_followed() {
    let Some(broker) = broker() else { return };
    for delivery in DELIVERIES {
        let (topic, large) = (broker.topic(1, &[]), text(3000));
        let job = Job::new(&[&following("in.log"), &sink(broker, &topic, "'in'", delivery)]);
        job.append("in.log", &format!("{large}\n"));
        let mut live = Live::resume(&job, 1);
        all_values(broker, &topic, 1);
        broker.set(&topic, "max.message.bytes", "2000");
        job.append("in.log", &format!("2\n{large}\n4\n"));
        live.wait_until_it_says("too large, at 3000 bytes");
        assert_eq!(all_values(broker, &topic, 3), [&large, "2", "4"]);
    }
}

#[test]
fn a_topic_whose_settings_are_closed_to_the_job_is_found_out_by_trying() {
    let Some(broker) = broker() else { return };
    let acl = format!(
        "{} tool AclCommand --bootstrap-server {} --add --topic closed- --resource-pattern-type prefixed --allow-principal User:ANONYMOUS --operation Create --operation Read --operation Write",
        checkout().join("tools/kafka").display(),
        broker.address
    );
    assert_eq!(Job::new(&[]).sh(&acl).status, 0);
    broker.create("closed-times", 1, &[("message.timestamp.before.max.ms", "36000000")]);
    let (_, kept) = send_times(broker, "closed-times", "", &[-12, -11, -9, 2]);
    assert_eq!(kept, [false, false, true, false]);

    broker.create(
        "closed-sizes",
        1,
        &[("max.message.bytes", "200000"), ("cleanup.policy", "compact")],
    );
    let keyed = |length| format!(r#"{{"k":1,"v":{}}}"#, text(length));
    let lines =
        [&keyed(150_000), &keyed(300_000), r#"{"keyless":1}"#, r#"{"keyless":2}"#, &keyed(140_000)];
    let job =
        Job::new(&[SOURCE, &sink(broker, "closed-sizes", "'in'", ", key = 'k'")]).input(&lines);
    job.resume(&[]).says(&["cannot take it"]);
    assert!(all_values(broker, "closed-sizes", 2) == [lines[0], lines[4]]);
    assert!(is_kept(&job, "xxxx") && is_kept(&job, "keyless"));
}

#[test]
fn a_checkpoint_of_version_1_that_holds_what_the_topic_refuses_does_not_block_its_job() {
    let Some(broker) = broker() else { return };
    // It holds a small result, one from the year 2999, one of 3,000 bytes and another small one.
    let job = fixture("checkpoint-1/kafka-refused");
    broker.create("fixture-refusing", 1, &[("max.message.bytes", "2000")]);
    let mut command =
        job.command(&["run", "job.toml", "--checkpoint-dir", "state", "--allow-repeats"]);
    Run::of(command.env("BROKERS", &broker.address))
        .says(&["too large, at 3000 bytes", "2999-01-01"]);
    let sent = ["2025-06-01T09:00:00Z", "2999-01-01T00:00:00Z", "2025-06-01T09:00:02Z"];
    let sent = sent.map(|time| format!(r#"{{"ts":"{time}"}}"#));
    assert_eq!(all_values(broker, "fixture-refusing", 3), sent);
    assert!(is_kept(&job, "xxxx"));
}
