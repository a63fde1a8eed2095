//! `run --hosts`.

mod faults;
mod joining;

use rustix::process::Signal;

use crate::checkpoints::crashes::unruly_input;
use crate::checkpoints::format::fixture;
use crate::checkpoints::{ASCENDING, SUMS, event, sum};
use crate::follow::following;
use crate::host::events;
use crate::support::{Job, Live, SOURCE, eventually, hosts, out};

fn sums(source: &str) -> Job {
    Job::new(&["time_format = 'millis'", source, ASCENDING, SUMS, &out("'sums'")])
}

/// The last line, without how long it took.
fn totals(said: &str) -> &str {
    said.lines().find(|line| line.contains(" read, ")).unwrap().rsplit_once(" in ").unwrap().0
}

#[test]
fn any_number_of_processes_write_the_bytes_of_one_worker_and_count_as_it_does() {
    for job in [unruly_input(1), fixture("checkpoint-1/files"), fixture("checkpoint-1/replay")] {
        let (alone, expected) = (job.run_on(1), job.read("out.jsonl"));
        for (processes, workers) in [(1, "2"), (2, "2"), (3, "1")] {
            let run = job.run_on_processes(processes, &["--parallelism", workers]);
            assert!(job.read("out.jsonl") == expected, "{processes} processes: {}", run.stderr);
            assert_eq!(totals(&run.stderr), totals(&alone.stderr));
        }
    }
}

#[test]
fn a_checkpoint_of_one_process_resumes_on_three_and_a_finished_job_stays_finished() {
    let (whole, job) = (fixture("checkpoint-1/files"), fixture("checkpoint-1/files"));
    whole.run_on(1).gives(&[]);
    job.run_on_processes(3, &["--checkpoint-dir", "state"]).gives(&[]).says(&["resuming from"]);
    assert_eq!(job.read("out.jsonl"), whole.read("out.jsonl"));
    job.run_on_processes(2, &["--checkpoint-dir", "state"])
        .gives(&[])
        .says(&["finished in an earlier run"]);
}

#[test]
fn a_bad_record_and_a_misfit_end_every_process_with_the_reason() {
    let job = sums("sources.in = { type = 'file', path = '*.jsonl' }")
        .file("a.jsonl", events("a", [1, 11, 21]))
        .file("b.jsonl", events("b", [12]) + "{}");
    let runs: Vec<_> = job.start_processes(2, &[]).into_iter().map(|live| live.finish()).collect();
    assert_eq!(runs[0].stdout, job.run_on(1).stdout);
    runs.iter().for_each(|run| assert_eq!(run.says(&["failed on b.jsonl, line 2"]).status, 1));

    let job = sums(SOURCE).file("in.jsonl", events("a", 0..50));
    job.stop_after(5).edit("'10ms'", "'20ms'");
    for live in job.start_processes(2, &["--checkpoint-dir", "state"]) {
        live.finish().ends(2, &[]).says(&["has changed its windows"]);
    }
}

#[test]
fn a_sink_that_fails_ends_every_process_with_the_reason() {
    let sink = "sinks.out = { type = 'file', input = 'in', path = 'out.csv' }";
    let job = Job::new(&[SOURCE, sink]).input(&[r#"{"a":1}"#, r#"{"a":1,"extra":2}"#]);
    for live in job.start_processes(2, &["--checkpoint-dir", "state"]) {
        live.finish().ends(1, &[]).says(&["line 2", "is not in the header"]);
    }
}

#[test]
fn each_process_reads_a_file_before_any_reads_two() {
    let lenient = ASCENDING.replace("'ascending'", "'ascending', on_error = 'skip'");
    let job =
        Job::new(&["sources.in = { type = 'file', path = '*.jsonl' }", &lenient, &out("'timed'")])
            .file("a.jsonl", "{}")
            .file("b.jsonl", "{}");
    for (live, file) in job.start_processes(2, &["--parallelism", "4"]).into_iter().zip(["a", "b"])
    {
        live.finish().gives(&[]).says(&[&format!("skipped {file}.jsonl")]);
    }
}

#[test]
fn a_signal_to_any_process_stops_a_live_job_with_a_checkpoint() {
    let job = sums(&following("*.log")).file("a.log", events("a", [1, 2, 11]) + &events("b", [12]));
    let mut all =
        job.start_processes(3, &["--checkpoint-dir", "state", "--checkpoint-every", "1h"]);
    all[0].gives(&[&sum("a", 0, 2)]);
    all[2].signal(Signal::TERM);
    all.into_iter().for_each(|live| _ = live.finish().gives(&[]).says(&["stopped at checkpoint"]));

    job.append("a.log", &events("a", [13, 25]));
    job.start_processes(2, &["--checkpoint-dir", "state"])[0]
        .gives(&[&sum("a", 10, 2), &sum("b", 10, 1)]);
}

#[test]
fn only_the_first_process_needs_to_be_told_of_checkpoints() {
    let (job, hosts) = (sums("sources.in.type = 'stdin'"), hosts(2));
    job.edit("'ascending'", "'ascending', interval = 'record'");
    let mut first = Live::of(job.process(&hosts, 0, &["--checkpoint-dir", "state"]));
    let second = Live::of(job.process(&hosts, 1, &[]));
    [1, 11].into_iter().for_each(|time| first.send(&event("a", time)));
    first.gives(&[&sum("a", 0, 1)]);
    for run in [second.stop(), first.finish()] {
        run.gives(&[]).says(&["stopped at checkpoint"]);
    }
}

#[test]
fn a_signal_cuts_off_an_endless_call_on_another_process_and_that_is_no_failure() {
    let step = "operators.p = { type = 'process', input = 'in', key = 'k', component = 'GUESTS/probe-unruly.wasm', on_error = 'skip' }";
    let job = Job::new(&["limits.call_time = '10m'", &following("*.log"), step, &out("'p'")])
        .file("a.log", "");
    let all = job.start_processes(2, &["--parallelism", "1"]);
    let ask = |key: usize, what: &str| {
        job.append("a.log", &format!("{{\"k\":{key},\"do\":\"{what}\"}}\n"))
    };
    // The first process also shows each bad record itself, with the same cause.
    let warnings = |live: &Live| live.said().matches("step `p` skipped").count();
    let is_the_seconds = |&key: &usize| {
        ask(key, "error");
        eventually("a warning", || all.iter().map(warnings).sum::<usize>() > key);
        warnings(&all[1]) > 0
    };
    let key = (0..10).find(is_the_seconds).unwrap();
    let ticks = || {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", all[1].id())).unwrap();
        stat.split(' ').nth(13).unwrap().parse::<u64>().unwrap()
    };
    let before = ticks();
    ask(key, "spin");
    eventually("the call", || ticks() > before + 20);
    all[1].signal(Signal::TERM);
    all.into_iter().for_each(|live| _ = live.finish().gives(&[]));
}

#[test]
fn the_first_process_reads_standard_input_and_sees_what_the_others_wait_for() {
    let files = "sources.in = { type = 'file', path = 'in.jsonl' }\nsources.typed.type = 'stdin'";
    let job = sums(files).file("in.jsonl", "");
    job.edit("input = 'in'", "input = ['in', 'typed']")
        .edit("'ascending'", "'ascending', interval = 'record'");
    let mut all = job.start_processes(2, &["--parallelism", "2"]);
    ["a", "b", "c", "d", "e", "f"]
        .iter()
        .zip(1..)
        .for_each(|(key, window)| all[0].send(&event(key, 10 * window)));
    all[0].wait_until_it_says("the window of key `\"f\"`");
    all[0].close_input();
    assert_eq!(all.remove(0).finish().pick(&["/k"]), ["a", "b", "c", "d", "e", "f"]);
}
