//! Checkpoints of each format version, and what `plimsoll state` shows of them.
//!
//! A fixture is a job's folder as a stop left it. Between them they have every kind of state. They
//! are never rewritten.

use std::process::Command;

use crate::checkpoints::{ASCENDING, STDIN, SUMS, event, sum};
use crate::support::{Job, Live, Run, checkout, out};

pub fn fixture(name: &str) -> Job {
    let (job, folder) = (Job::new(&[]), checkout().join("tests/fixtures").join(name));
    Run::of(Command::new("cp").arg("-r").arg(folder.join(".")).arg(job.path(""))).gives(&[]);
    std::os::unix::fs::symlink(checkout().join("target/guests"), job.path("guests")).unwrap();
    job
}

#[test]
fn version_1_resumes_to_the_bytes_of_an_undisturbed_run() {
    for name in ["checkpoint-1/files", "checkpoint-1/replay"] {
        let (whole, resumed) = (fixture(name), fixture(name));
        whole.run_on(1).gives(&[]);
        assert!(resumed.read("out.jsonl").len() < whole.read("out.jsonl").len());
        resumed.resume(&["--parallelism", "3"]).gives(&[]).says(&["resuming from"]);
        assert_eq!(resumed.read("out.jsonl"), whole.read("out.jsonl"));
    }
}

#[test]
fn version_1_finds_a_followed_file_that_has_been_rotated_since() {
    // It had read the times 1, 12 and 13, from what is now `app.csv.1`.
    let job = fixture("checkpoint-1/followed");
    Live::resume(&job, 2).gives(&[&event("a", 2), &sum("a", 10, 4)]);
}

#[test]
fn state_shows_positions_watermarks_sizes_and_one_keys_state() {
    let probe = "operators.p = { type = 'process', input = 'timed', key = 'k', component = 'GUESTS/probe-process.wasm', state_ttl = '1m' }";
    let join = "operators.j = { type = 'join', left = 'timed', right = 'timed', left_key = 'k', right_key = 'ts', between = ['0s', '1s'] }";
    let job = Job::new(&[STDIN, ASCENDING, SUMS, probe, join, &out("'sums'")]);
    let mut live = Live::resume(&job, 3);
    live.send(&event("b", 1001));
    live.send(r#"{"k":"7","ts":1002,"set":[5000]}"#);
    live.wait_for_checkpoint(&job, "read to line 2");
    let shown = job.state(&[]).stdout;
    assert!(
        shown.contains("in (stdin)\n  stdin: read to line 2, watermark 1970-01-01T00:00:01.001Z\n"),
        "{shown}"
    );
    assert!(
        shown.contains("sums (window)\n  watermark 1970-01-01T00:00:01.001Z\n  2 keys in "),
        "{shown}"
    );

    let of_key = |key| {
        job.state(&["--key", key]).stdout.lines().skip(2).map(String::from).collect::<Vec<_>>()
    };
    let expected = [
        r#"sums (window), key "7""#,
        "  window from 1970-01-01T00:00:01Z to 1970-01-01T00:00:01.010Z",
        r#"    so far {"k":"7","window_start":"1970-01-01T00:00:01Z","window_end":"1970-01-01T00:00:01.010Z","n":1}"#,
        "",
        r#"p (process), key "7""#,
        "  state count = 1 (version 0)",
        "  its state expires at 1970-01-01T00:01:01.002Z",
        "  event-time timer at 1970-01-01T00:00:05Z",
        "",
        r#"j (join), key "7""#,
        r#"  left record at 1970-01-01T00:00:01.002Z: {"k":"7","ts":1002,"set":[5000]}"#,
    ];
    assert_eq!(of_key("7"), expected);
    assert_eq!(of_key("1002.0")[0], "j (join), key 1002");
    assert_eq!(of_key("c")[0], "no step holds anything for the key c");
}

#[test]
fn version_2_knows_its_path_its_columns_types_and_the_order_of_its_times() {
    // It had read 00:00, 01:00 and 02:00 in the night when Berlin's clocks go back, a late record and a bad one.
    let job = fixture("checkpoint-2/followed");
    let more = "printf '%s\\n' '7,2024-10-27 02:00' '7,2024-10-26 13:00' '7,2024-10-27 03:00' >>meters/readings.csv";
    let mut live = Live::of(job.shell(&format!(
        "{more}; FOLDER=meters exec plimsoll run job.toml --checkpoint-dir state"
    )));
    live.wait_for("two more hours", |_| job.read("out.csv").lines().count() == 5);
    live.stop().gives(&[]).says(&["3 read"]);
    job.sh("tail -n 2 out.csv; cat state/set-aside/hourly.late/*").gives(&[
        "A7,2024-10-27T00:00:00Z,2024-10-27T01:00:00Z,1",
        "7,2024-10-27T01:00:00Z,2024-10-27T02:00:00Z,1",
        r#"{"meter":"A7","time":"2024-10-26 12:00"}"#,
        r#"{"meter":"7","time":"2024-10-26 13:00"}"#,
    ]);
}

#[test]
fn version_3_has_state_files_with_pages_and_timers_that_have_fired() {
    // It had read the first 3,000 of these, on one worker with 64 KiB of memory.
    let records = (0..4000).map(|number| {
        let (key, time) = (if number % 2 == 0 { 0 } else { number % 1499 }, 10 * number);
        format!(
            "{{\"k\":{key},\"ts\":{time},\"name\":{},\"text\":\"text {number:<30}\"}}",
            number % 1201
        )
    });
    let records: Vec<_> = records.collect();
    let run = |records: &[String], flags: &str| {
        let job = fixture("checkpoint-3/state-files").file("in.jsonl", records.join("\n") + "\n");
        let before = job.read("written").trim().parse::<usize>().unwrap();
        let run = job.sh(&format!("plimsoll run job.toml {flags} <in.jsonl"));
        assert_eq!(run.status, 0, "{}", run.stderr);
        (before, run.stdout.lines().map(String::from).collect::<Vec<_>>())
    };
    let ((before, whole), (_, rest)) =
        (run(&records, ""), run(&records[3000..], "--checkpoint-dir state --parallelism 3"));
    assert!(rest.len() > 1000 && rest == whole[before..]);
}
