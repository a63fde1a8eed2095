//! A topic that several processes write.

use std::time::Duration;

use rdkafka::Message;

use crate::checkpoints::event;
use crate::kafka::{all_values, broker, sink};
use crate::state::COUNTS;
use crate::support::{Broker, Job, Live, SOURCE, long_or_short};

const PARTITIONS: i32 = 5;

/// Each partition's values, in order, once there are this many in all.
fn by_partition(broker: &Broker, topic: &str, count: usize) -> Vec<Vec<Vec<u8>>> {
    all_values(broker, topic, count);
    let mut partitions = vec![Vec::new(); PARTITIONS as usize];
    broker.read(topic).iter().for_each(|message| {
        partitions[message.partition() as usize].push(message.payload().unwrap().into())
    });
    partitions
}

/// It counts the records of a thousand keys, whose lengths differ.
fn counting(broker: &Broker, topic: &str, records: usize, keys: &str) -> Job {
    let key = |number: usize| "é".repeat(number % 7) + &(number * 31 % 1000).to_string();
    let input: String = (0..records).map(|number| event(&key(number), 1) + "\n").collect();
    Job::new(&[SOURCE, COUNTS, &sink(broker, topic, "'p'", keys)]).file("in.jsonl", input)
}

#[test]
fn each_process_writes_its_own_partitions_as_one_worker_would() {
    const RECORDS: usize = 20_000;
    let Some(broker) = broker() else { return };
    let run = |processes, flags: &[&str]| {
        let topic = broker.topic(PARTITIONS, &[]);
        let job = counting(broker, &topic, RECORDS, ", key = 'key'");
        job.run_on_processes(processes, flags).gives(&[]).says(&["20000 written"]);
        (by_partition(broker, &topic, RECORDS), job)
    };
    let (expected, _) = run(1, &[]);
    assert!(expected.iter().all(|partition| partition.len() > RECORDS / 10));
    assert!(run(2, &["--parallelism", "2"]).0 == expected);

    let (written, job) =
        run(3, &["--parallelism", "1", "--checkpoint-dir", "state", "--checkpoint-every", "1h"]);
    assert!(written == expected);
    let newest = std::fs::read(job.path("state").join(job.checkpoints().pop().unwrap())).unwrap();
    let manifest = String::from_utf8_lossy(&newest);
    assert!(manifest.contains(r#"{"process":1,"#) && manifest.contains(r#"{"process":2,"#));
}

#[test]
fn kills_and_other_numbers_of_processes_leave_each_result_once() {
    const RECORDS: usize = 150_000;
    let Some(broker) = broker() else { return };
    let whole = broker.topic(PARTITIONS, &[]);
    counting(broker, &whole, RECORDS, ", key = 'key'").run_on(1).gives(&[]);
    let (expected, mut random, mut kills) =
        (by_partition(broker, &whole, RECORDS), fastrand::Rng::with_seed(1), 0);
    while kills < long_or_short(50, 4) {
        let topic = broker.topic(PARTITIONS, &[]);
        let job = counting(broker, &topic, RECORDS, ", key = 'key'");
        let flags =
            ["--parallelism", "1", "--checkpoint-dir", "state", "--checkpoint-every", "10ms"];
        for _ in 0..4 {
            let (before, mut all) =
                (job.checkpoints().pop(), job.start_processes(random.usize(2..=4), &flags));
            // The second checkpoint of a run is the first with results, which are sent just after it.
            let mut seen = vec![before];
            crate::support::eventually("two checkpoints", || {
                seen.push(job.checkpoints().pop());
                seen.dedup();
                seen.len() > 2 || all[0].has_ended()
            });
            std::thread::sleep(Duration::from_millis(random.u64(..30)));
            kills += usize::from(!all[0].has_ended());
            random.shuffle(&mut all);
            all.into_iter().for_each(Live::kill_even_if_failed);
        }
        job.run_on_processes(random.usize(1..=3), &flags).gives(&[]);
        assert!(by_partition(broker, &topic, RECORDS) == expected);
    }
}

#[test]
fn the_first_process_keeps_what_the_topic_refuses_of_any() {
    let Some(broker) = broker() else { return };
    let topic = broker.topic(PARTITIONS, &[("max.message.bytes", "2000")]);
    let record =
        |key: usize| format!("{{\"k\":{key},\"text\":\"{}\"}}\n", "x".repeat(key % 2 * 3000));
    let job = Job::new(&[SOURCE, &sink(broker, &topic, "'in'", ", key = 'k'")])
        .file("in.jsonl", (0..40).map(record).collect::<String>());
    job.run_on_processes(3, &["--parallelism", "1", "--checkpoint-dir", "state"]).gives(&[]);
    assert_eq!(all_values(broker, &topic, 20).len(), 20);
    job.sh("cat state/set-aside/sinks.out.errors/* | wc -l").gives(&["20"]);
}
