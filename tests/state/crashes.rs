//! SIGKILL at random moments of a job that is always spilling, compacting, storing and deleting files.

use std::fmt::Write;
use std::fs;
use std::time::Duration;

use crate::support::{Job, Live, long_or_short};

const JOB: [&str; 7] = [
    "sources.in = { type = 'file', path = 'in-*' }",
    "operators.timed = { type = 'timestamps', input = 'in', field = 'ts', watermarks = 'bounded', max_delay = '1s' }",
    "operators.sums = { type = 'window', input = 'timed', key = 'k', window = 'sliding', size = '40s', slide = '20s', allowed_lateness = '200ms', aggregate = { n = 'count', kinds = 'count_distinct(v)' } }",
    "operators.probe = { type = 'process', input = 'timed', key = 'k', component = 'GUESTS/probe-process.wasm', state_ttl = '30s' }",
    "operators.rare = { type = 'map', input = 'timed', where = 'v = 0' }",
    "operators.pairs = { type = 'join', left = 'timed', right = 'rare', key = 'k', between = ['19s', '20s'] }",
    "sinks.out = { type = 'file', path = 'out.jsonl', input = ['probe', 'sums', 'sums.late', 'pairs', 'pairs.unmatched_right'], trace = true }",
];

/// Many keys, of which one has a twentieth of the records.
pub fn busy_job(seed: u64, state: &str) -> Job {
    let (mut random, mut texts) = (fastrand::Rng::with_seed(seed), [String::new(), String::new()]);
    for now in 0..80_000 {
        let key = if random.u8(..20) == 0 { 0 } else { random.u32(..30_000) };
        let (time, value) = (now - random.i64(0..40) * random.i64(0..40), random.u8(..50));
        let (timer, clears) = (time + random.i64(0..30_000), key > 0 && random.u8(..4) == 0);
        let line =
            format!(r#"{{"k":"k{key}","ts":{time},"v":{value},"set":[{timer}],"clear":{clears}}}"#);
        writeln!(texts[random.usize(..2)], "{line}").unwrap();
    }
    let [one, two] = texts;
    Job::new(&[&[state], &JOB[..]].concat()).file("in-1.jsonl", one).file("in-2.jsonl", two)
}

/// What the job writes with all of its state in memory.
pub fn undisturbed(seed: u64) -> String {
    let job = busy_job(seed, "");
    job.run_on(1).gives(&[]);
    job.read("out.jsonl")
}

#[test]
fn kills_rescaling_and_a_wiped_disk_leave_the_bytes_of_an_undisturbed_run() {
    let (mut kills, mut amid_storing, mut with_files) = (0, 0, 0);
    for seed in 0.. {
        let (job, mut random) = (
            busy_job(seed, "state = { memory = '1MiB', dir = 'local' }"),
            fastrand::Rng::with_seed(seed),
        );
        for attempt in 0.. {
            let mut live = Live::resume(&job, random.usize(1..=4));
            // On a slow machine the runs get longer, so that the job does finish.
            std::thread::sleep(Duration::from_millis(random.u64(..300 + 10 * attempt)));
            if live.has_ended() {
                live.finish().gives(&[]);
                break;
            }
            live.kill();
            kills += 1;
            with_files += usize::from(!job.named_files().is_empty());
            // A file that nothing names was being stored, or was about to be deleted.
            amid_storing += usize::from(job.state_files() != job.named_files());
            if random.bool() {
                let _ = fs::remove_dir_all(job.path("local"));
            }
        }
        assert!(job.read("out.jsonl") == undisturbed(seed), "seed {seed}");
        assert_eq!(job.names_in("local"), Vec::<String>::new());
        if kills >= long_or_short(200, 25)
            && with_files >= long_or_short(100, 10)
            && amid_storing >= long_or_short(10, 1)
        {
            return println!(
                "{kills} kills: {with_files} with state files, and {amid_storing} amid storing or deleting them"
            );
        }
    }
}
