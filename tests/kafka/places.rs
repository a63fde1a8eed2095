//! A source's place in a topic, when the topic changes under it.

use std::fs;

use rustix::process::Signal;

use crate::kafka::{broker, lacks_kafka, source};
use crate::support::{Broker, Job, Live, out};

fn reading(broker: &Broker, topic: &str, keys: &str) -> Job {
    Job::new(&[&source(broker, topic, keys), &out("'in'")])
}

/// It has read these, and has a checkpoint after them.
fn stopped_after(job: Job, values: &[&str]) -> Job {
    let mut live = Live::resume(&job, 1);
    live.gives(values);
    live.stop().gives(&[]);
    job
}

#[test]
fn a_topic_that_ends_in_a_commit_marker_shows_no_lag_and_retention_of_the_marker_is_no_loss() {
    let Some(broker) = broker() else { return };
    let topic = broker.topic(1, &[]);
    let job = reading(broker, &topic, &format!(", group = '{topic}'"));
    broker.send_in_transaction(&topic, &["1", "2"], true);
    let mut live = Live::resume(&job, 1);
    live.gives(&["1", "2"]).wait_for("no lag", |_| broker.committed(&topic, &topic) == Some(3));
    // The next producer aborts this, which leaves a marker and nothing to read.
    let _open = broker.send_in_transaction(&topic, &["aborted"], false);
    broker.send_in_transaction(&topic, &[], false);
    live.wait_for("no lag", |_| broker.committed(&topic, &topic) == Some(5));
    live.stop().gives(&[]);
    broker.remove_before(&topic, 5);
    broker.send(&topic, 0, &["3"]);
    let mut live = Live::resume(&job, 1);
    live.gives(&["3"]);
    assert!(!live.stop().stderr.contains("retention"));
}

#[test]
fn a_topic_that_was_made_anew_is_noticed_though_it_is_longer() {
    let Some(broker) = broker() else { return };
    let topic = broker.topic(1, &[]);
    broker.send(&topic, 0, &["1", "2"]);
    let stopped = stopped_after(reading(broker, &topic, ""), &["1", "2"]);
    let jobs =
        [(); 2].map(|()| reading(broker, &topic, ", properties.auto.offset.reset = 'earliest'"));
    let mut running = jobs.each_ref().map(|job| Live::start(job, 1));
    running.iter_mut().for_each(|live| _ = live.gives(&["1", "2"]));
    running[0].signal(Signal::STOP);
    broker.delete(&topic);
    broker.create(&topic, 1, &[]);
    broker.send(&topic, 0, &["3", "4", "5"]);
    running[0].signal(Signal::CONT);
    for run in running.map(Live::finish).into_iter().chain([stopped.resume(&[])]) {
        run.ends(1, &[]).says(&["was deleted and made anew", "--drop-state"]);
    }
    Live::with_arguments(&stopped, &["--checkpoint-dir", "state", "--drop-state", "in"])
        .gives(&["3", "4", "5"]);
}

#[test]
fn a_truncated_log_is_not_read_again_and_another_cluster_at_the_same_address_is_noticed() {
    if lacks_kafka() {
        return;
    }
    let mut broker = Broker::start_with(|_, _| {});
    let (topic, data) = (broker.topic(1, &[]), broker.folder.path().join("data"));
    let log = data.join(format!("{topic}-0/{:020}.log", 0));
    broker.send(&topic, 0, &["1"]);
    let kept = fs::read(&log).unwrap();
    broker.send(&topic, 0, &["2", "3"]);
    let stopped = stopped_after(reading(&broker, &topic, ""), &["1", "2", "3"]);
    let jobs = ["earliest", "latest"].map(|reset| {
        reading(
            &broker,
            &topic,
            &format!(", start = 'earliest', properties.auto.offset.reset = '{reset}'"),
        )
    });
    let [mut earliest, mut latest] = jobs.each_ref().map(|job| Live::start(job, 1));
    earliest.gives(&["1", "2", "3"]);
    latest.gives(&["1", "2", "3"]);
    // As when a leader's last messages never reached its disk or a replica.
    broker.kill();
    fs::write(&log, kept).unwrap();
    broker.start();
    earliest.finish().ends(1, &[]).says(&["from offset 3, as its log was truncated"]);
    latest.wait_until_it_says("goes on from 1 and not from 3");
    broker.send(&topic, 0, &["4", "5", "6"]);
    latest.gives(&["4", "5", "6"]);
    // The log has grown past this one's offset again.
    stopped.resume(&[]).ends(1, &[]).says(&["its log was truncated"]);

    broker.kill();
    fs::remove_dir_all(data).unwrap();
    broker.start();
    broker.create(&topic, 1, &[]);
    broker.send(&topic, 0, &["7"; 9]);
    for run in [latest.finish(), stopped.resume(&[])] {
        run.ends(1, &[]).says(&[&format!("another cluster answers at {}", broker.address)]);
    }
}

#[test]
fn a_groups_offset_within_an_open_transaction_is_no_sign_of_a_truncated_log() {
    let Some(broker) = broker() else { return };
    let topic = broker.topic(1, &[]);
    let open = broker.send_in_transaction(&topic, &["1", "2"], false);
    broker.commit(&topic, &topic, 1);
    let job = reading(broker, &topic, &format!(", group = '{topic}'"));
    let mut live = Live::resume(&job, 1);
    live.wait_for_checkpoint(&job, "next offset 1");
    rdkafka::producer::Producer::commit_transaction(&open, crate::support::PATIENCE).unwrap();
    live.gives(&["2"]);
}
