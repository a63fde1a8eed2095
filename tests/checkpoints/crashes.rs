//! SIGKILL at random moments.

use std::fmt::Write;
use std::time::Duration;

use crate::support::{Job, Live, long_or_short};

const JOB: [&str; 6] = [
    "sources.in = { type = 'file', path = 'in-*' }",
    "operators.timed = { type = 'timestamps', input = 'in', component = 'GUESTS/adaptive.wasm', config = { field = 'ts', half_life = 50 }, watermarks = 'periodic' }",
    "operators.sums = { type = 'window', input = 'timed', key = 'k', window = 'sliding', size = '2s', slide = '1s', allowed_lateness = '100ms', aggregate = { n = 'count', mean = 'avg(v)', kinds = 'count_distinct(v)' } }",
    "operators.probe = { type = 'process', input = ['timed', 'sums'], key = 'k', component = 'GUESTS/probe-process.wasm' }",
    "sinks.out = { type = 'file', path = 'out.jsonl', input = ['probe', 'sums.late'], trace = true }",
    "sinks.table = { type = 'file', path = 'out.csv', input = 'sums' }",
];

/// Three partitions that are out of order, one of them delimited text.
pub fn unruly_input(seed: u64) -> Job {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut texts = [String::new(), String::new(), "k,ts,v\n".into()];
    for now in 0..60_000 {
        let delay = random.i64(0..40) * random.i64(0..40);
        let (key, time, value) = (random.u32(..200), now - delay, random.f32());
        let (partition, timer) = (random.usize(..3), time + random.i64(0..3000));
        match partition {
            2 => writeln!(texts[2], "k{key},{time},{value}"),
            _ => writeln!(
                texts[partition],
                r#"{{"k":"k{key}","ts":{time},"v":{value},"set":[{timer}]}}"#
            ),
        }
        .unwrap();
    }
    let [one, two, three] = texts;
    Job::new(&JOB).file("in-1.jsonl", one).file("in-2.jsonl", two).file("in-3.csv", three)
}

#[test]
fn a_job_that_is_killed_again_and_again_writes_the_bytes_of_an_undisturbed_run() {
    let (mut kills, mut resumed) = (0, 0);
    for seed in 0.. {
        let (job, mut random) = (unruly_input(seed), fastrand::Rng::with_seed(seed));
        job.run_on(1).gives(&[]);
        let expected = ["out.jsonl", "out.csv"].map(|name| job.read(name));
        for attempt in 0.. {
            let mut live = Live::resume(&job, random.usize(1..=4));
            // On a slow machine the runs get longer, so that the job does finish.
            std::thread::sleep(Duration::from_millis(random.u64(..150 + 5 * attempt)));
            if live.has_ended() {
                live.finish().gives(&[]);
                break;
            }
            kills += 1;
            resumed += usize::from(live.said().contains("resuming"));
            live.kill();
        }
        assert!(["out.jsonl", "out.csv"].map(|name| job.read(name)) == expected, "seed {seed}");
        if kills >= long_or_short(200, 25) && resumed >= long_or_short(100, 10) {
            break;
        }
    }
}
