//! Stopping and resuming a job over files. Every [`Job::run`] does so too.

mod aggregates;
pub mod crashes;
mod damage;
mod edits;
pub mod format;
mod object_store;
mod rolling;

use std::fs;

use rustix::process::Signal;

use crate::support::{Job, Live, Run, SOURCE, eventually, out};

pub const ASCENDING: &str = "operators.timed = { type = 'timestamps', input = 'in', field = 'ts', watermarks = 'ascending' }";
pub const SUMS: &str = "operators.sums = { type = 'window', input = 'timed', key = 'k', window = 'tumbling', size = '10ms', aggregate = { n = 'count' } }";
pub const TO_FILE: &str = "sinks.out = { type = 'file', path = 'out.jsonl', input = 'sums' }";
const MILLIS: &str = "time_format = 'millis'";
const STDIN: &str = "sources.in.type = 'stdin'";

pub fn event(key: &str, time: i64) -> String {
    format!(r#"{{"k":"{key}","ts":{time}}}"#)
}

pub fn sum(key: &str, start: i64, count: u64) -> String {
    format!(r#"{{"k":"{key}","window_start":{start},"window_end":{},"n":{count}}}"#, start + 10)
}

/// One record for each of 40 milliseconds, and so four windows of ten.
fn forty() -> Job {
    let events: String = (0..40).map(|time| event("a", time) + "\n").collect();
    Job::new(&[MILLIS, SOURCE, ASCENDING, SUMS, TO_FILE]).file("in.jsonl", events)
}

fn four_sums() -> String {
    [0, 10, 20, 30].map(|start| sum("a", start, 10) + "\n").concat()
}

impl Job {
    /// The names of the checkpoints in `state`, oldest first.
    pub fn checkpoints(&self) -> Vec<String> {
        self.names_in("state").into_iter().filter(|name| name.starts_with("checkpoint-")).collect()
    }

    pub fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn state(&self, flags: &[&str]) -> Run {
        Run::of(&mut self.command(&[&["state", "state"], flags].concat()))
    }

    pub fn edit(&self, from: &str, to: &str) -> &Self {
        let text = self.read(self.main);
        assert!(text.contains(from), "{from} is not in {text}");
        fs::write(self.path(self.main), text.replace(from, to)).unwrap();
        self
    }
}

impl Live {
    #[track_caller]
    pub fn wait_for_checkpoint(&mut self, job: &Job, phrase: &str) {
        self.wait_for(phrase, |_| job.state(&[]).stdout.contains(phrase));
    }
}

#[test]
fn the_first_checkpoint_comes_before_what_is_waiting_in_a_pipe() {
    for workers in [1, 3] {
        let job = Job::new(&[MILLIS, STDIN, ASCENDING, SUMS, TO_FILE]);
        let run = format!("plimsoll run job.toml --checkpoint-dir state --parallelism {workers}");
        job.sh(&format!("printf '%s\\n' '{}' '{{' | {run}", event("a", 1)))
            .ends(1, &[])
            .says(&["stdin, line 2"]);
        let state = job.state(&[]).stdout;
        assert!(state.contains("checkpoint 1 ") && !state.contains("1 key"), "{state}");
    }
}

#[test]
fn a_signal_takes_a_checkpoint_and_fires_nothing_and_no_window_opens_again() {
    let job = Job::new(&[MILLIS, STDIN, ASCENDING, SUMS, &out("['sums', 'sums.late']")]);
    for (signal, state) in [(Signal::TERM, "one"), (Signal::INT, "two")] {
        let start = |workers| {
            Live::with_arguments(&job, &["--checkpoint-dir", state, "--parallelism", workers])
        };
        let mut live = start("1");
        [1, 12].into_iter().for_each(|time| live.send(&event("a", time)));
        live.gives(&[&sum("a", 0, 1)]).send(&event("a", 13));
        live.signal(signal);
        live.finish().gives(&[]).says(&["3 read", "stopped at checkpoint"]);

        let mut live = start("3");
        [2, 14].into_iter().for_each(|time| live.send(&event("a", time)));
        live.close_input();
        live.finish()
            .gives(&[&event("a", 2), &sum("a", 10, 3)])
            .says(&["resuming from checkpoint", "1 late"]);
    }
}

#[test]
fn a_finished_job_writes_nothing_more_until_it_is_started_afresh() {
    let job = forty();
    job.edit(MILLIS, &format!("{MILLIS}\ncheckpoint = {{ dir = 'state', every = '1h' }}"));
    job.run_on(2).gives(&[]).says(&["40 read"]);
    let job = job.file("out.jsonl", "taken away");
    job.run_on(1).gives(&[]).says(&["finished in an earlier run"]);
    assert_eq!(job.read("out.jsonl"), "taken away");
    job.resume(&["--fresh"]).says(&["40 read"]);
    assert_eq!(job.read("out.jsonl"), four_sums());
}

#[test]
fn only_the_newest_three_are_kept_and_an_idle_job_takes_none() {
    let job = Job::new(&[STDIN, &out("'in'")]);
    let mut live = Live::resume(&job, 2);
    for line in 1..=6 {
        live.send("1");
        live.wait_for_checkpoint(&job, &format!("read to line {line}"));
    }
    eventually("pruning", || job.checkpoints().len() == 3);
    let newest = job.checkpoints().pop().unwrap();
    // Waiting for the lock takes this a second, which is fifty periods.
    job.resume(&[]).ends(1, &[]).says(&["another process holds the checkpoints in state"]);
    assert_eq!(job.checkpoints().pop().unwrap(), newest);
}

#[test]
fn watermarks_can_be_reset_after_a_timestamp_from_the_future() {
    let counts = "operators.counts = { type = 'process', input = 'timed', key = 'k', component = 'GUESTS/probe-unruly.wasm' }";
    let job = Job::new(&[
        MILLIS,
        STDIN,
        ASCENDING,
        SUMS,
        counts,
        &out("['sums', 'sums.late', 'counts']"),
    ]);
    let count = |count| format!(r#"{{"key":"a","count":{count},"label":null}}"#);
    let mut live = Live::resume(&job, 1);
    [9000, 1].into_iter().for_each(|time| live.send(&event("a", time)));
    live.gives(&[&count(1), &event("a", 1), &count(2)]);
    live.stop().gives(&[]);

    let mut live = Live::with_arguments(&job, &["--checkpoint-dir", "state", "--reset-watermarks"]);
    [2, 11].into_iter().for_each(|time| live.send(&event("a", time)));
    live.close_input();
    live.finish()
        .gives(&[&count(3), &count(4), &sum("a", 0, 1), &sum("a", 10, 1), &sum("a", 9000, 1)])
        .says(&["windows that have fired may fire again"]);
}

#[test]
fn a_reset_also_holds_for_records_that_were_read_ahead_of_the_merge() {
    let lines = |key, times: Vec<i64>| {
        times.into_iter().map(|time| event(key, time) + "\n").collect::<String>()
    };
    let job = Job::new(&[MILLIS, &SOURCE.replace("in.jsonl", "?.jsonl"), ASCENDING, SUMS, TO_FILE])
        .file("a.jsonl", lines("a", [vec![9000], (50..60).collect()].concat()))
        .file("b.jsonl", lines("b", (0..40).collect()));
    job.stop_after(20).resume(&["--reset-watermarks"]).says(&["0 late"]);
    let expected = four_sums().replace("\"a\"", "\"b\"")
        + &sum("a", 50, 10)
        + "\n"
        + &sum("a", 9000, 1)
        + "\n";
    assert_eq!(job.read("out.jsonl"), expected);
}

#[test]
fn a_burst_of_timers_does_not_hold_up_a_stop() {
    // Each of these timers sets ten thousand more, so the burst would last for many minutes.
    let events: String = (0..100_000)
        .map(|key| format!(r#"{{"k":"{key}","ts":1,"set":[5],"chain":9999}}"#) + "\n")
        .collect();
    let probe = "operators.p = { type = 'process', input = 'timed', key = 'k', component = 'GUESTS/probe-process.wasm' }";
    let sink = "sinks.out = { type = 'file', path = 'out.jsonl', input = 'p' }";
    let job = Job::new(&[SOURCE, ASCENDING, probe, sink]).file("in.jsonl", events);
    let mut live = Live::resume(&job, 2);
    // The records' own reports take less than this.
    live.wait_for("the burst", |_| {
        job.path("out.jsonl").metadata().is_ok_and(|file| file.len() > 8_000_000)
    });
    live.stop().gives(&[]).says(&["stopped in the middle of a burst"]);
    assert!(job.state(&[]).stdout.contains("keys in"));
}

#[test]
fn flags_that_need_checkpoints_say_so() {
    let job = forty();
    for flag in
        ["--checkpoint-every=1s", "--drop-state=sums", "--reset-watermarks", "--allow-repeats"]
    {
        let name = flag.split('=').next().unwrap();
        Run::of(&mut job.command(&["run", "job.toml", flag]))
            .ends(2, &[])
            .says(&[&format!("{name} needs checkpoints")]);
    }
    job.resume(&["--checkpoint-every", "5"]).ends(2, &[]).says(&["has no unit"]);
    job.resume(&["--verify"]).ends(2, &[]).says(&["cannot be used with"]);
    job.sh("plimsoll run job.toml --fresh --watch").ends(2, &[]).says(&["cannot be used with"]);
    job.state(&[]).ends(1, &[]).says(&["cannot list state"]);
    assert!(!job.path("out.jsonl").exists());
}
