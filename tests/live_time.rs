//! Time in a live job: `idle_after`, `advance_after`, `max_drift` and `max_ahead`.

use crate::checkpoints::{ASCENDING, SUMS, event, sum};
use crate::follow::following;
use crate::support::{Job, Live, RECORDING, out, trace};

fn timed(keys: &str) -> String {
    ASCENDING.replace(" }", &format!(", {keys} }}"))
}

fn sums_of_files(keys: &str) -> Job {
    Job::new(&[
        "time_format = 'millis'",
        &following("*.log"),
        &timed(keys),
        SUMS,
        &out("['sums', 'sums.late']"),
    ])
}

fn events(key: &str, times: impl Iterator<Item = i64>) -> String {
    times.map(|time| event(key, time) + "\n").collect()
}

#[test]
fn the_job_names_an_empty_partition_that_pins_the_watermark_unless_it_can_go_idle() {
    let job = sums_of_files("interval = '10ms'")
        .file("busy.log", events("a", [1, 11].into_iter()))
        .file("empty.log", "");
    let mut live = Live::resume(&job, 3);
    live.wait_until_it_says(
        "The watermark is waiting for partition `empty.log`, which has been empty for all of",
    );
    live.stop().gives(&[]).says(&["set `idle_after` on step `timed`"]);
    Live::resume(job.edit("interval = '10ms'", "idle_after = '50ms'"), 2).gives(&[&sum("a", 0, 1)]);
}

#[test]
fn the_last_window_closes_once_all_input_is_quiet() {
    for keys in ["advance_after = '50ms'", "advance_after = '80ms', idle_after = '10ms'"] {
        let job = sums_of_files(keys).file("a.log", events("a", 1..3)).file("empty.log", "");
        let mut live = Live::start(&job, 4);
        live.gives(&[&sum("a", 0, 2)]);
        job.append("a.log", &events("a", [3, 1_000_000].into_iter()));
        live.gives(&[&event("a", 3), &sum("a", 1_000_000, 1)]);
    }
}

#[test]
fn in_a_replay_the_watermark_follows_the_clock_from_the_highest_while_all_are_quiet() {
    let source = RECORDING.replace("in.jsonl", "?.jsonl");
    let job = Job::new(&[
        &source,
        &timed("advance_after = '250ms', interval = '100ms'"),
        &trace("'timed'"),
    ])
    .lines("a.jsonl", &[r#"{"at":10,"ts":1001}"#, r#"{"at":650,"ts":5001}"#])
    .lines("b.jsonl", &[r#"{"at":120,"ts":501}"#, r#"{"at":1110,"ts":6000}"#]);
    // `b` is the last to go quiet, at 370. From 650 `a` is busy, and at 900 quiet again.
    assert_eq!(
        job.run().times(),
        "t1001 t501 w500 w1030 w1130 w1230 t5001 w5000 w5100 w5200 t6000 end"
    );
}

#[test]
fn a_partition_with_a_backlog_is_not_idle_while_a_slow_sink_holds_it_back() {
    let job = sums_of_files("idle_after = '1ms', interval = 'record'")
        .file("a.log", events("a", 0..100_000))
        .file("b.log", events("b", (0..100_000).step_by(10)));
    let mut live = Live::start(&job, 2);
    let results: Vec<_> = (0..19_998).map(|_| live.next_line()).collect();
    let expected =
        (0..9999).flat_map(|window| [sum("a", window * 10, 10), sum("b", window * 10, 1)]);
    assert!(results.into_iter().eq(expected));
}

#[test]
fn a_partition_that_was_idle_at_a_checkpoint_counts_again_after_it() {
    let job = sums_of_files("idle_after = '300ms', interval = 'record'")
        .file("a.log", events("a", 100..101))
        .file("b.log", events("b", 1..2));
    let mut live = Live::resume(&job, 1);
    live.gives(&[&sum("b", 0, 1)]);
    live.stop().gives(&[]);
    job.append("a.log", &events("a", 200..201));
    job.append("b.log", &events("b", 110..111));
    Live::resume(&job, 2).gives(&[&sum("a", 100, 1), &sum("b", 110, 1)]);
}

/// `slow` has a hundred records for each one of `fast`.
pub fn unequal_join(drift: &str) -> Job {
    let side = |name: &str| {
        format!(
            "sources.{name} = {{ type = 'file', path = '{name}.log', follow = true }}
             operators.{name}_timed = {{ type = 'timestamps', input = '{name}', field = 'ts', watermarks = 'ascending', interval = 'record'{drift} }}"
        )
    };
    let join = "operators.j = { type = 'join', left = 'fast_timed', right = 'slow_timed', key = 'k', between = ['0ms', '0ms'] }";
    Job::new(&["limits.state = '4MiB'", &side("fast"), &side("slow"), join, &out("'j'")])
        .file("fast.log", events("a", (0..200_000).map(|step| step * 100)))
        .file("slow.log", events("b", 0..400_000) + &events("a", 400_000..400_001))
}

#[test]
fn with_max_drift_a_fast_source_waits_instead_of_filling_memory() {
    Live::start(&unequal_join(""), 2).finish().ends(1, &[]).says(&["passed the `state` limit"]);
    for workers in [1, 2] {
        let job = unequal_join(", max_drift = '1s'");
        let pair = format!(r#"{{"left":{0},"right":{0}}}"#, event("a", 400_000));
        let mut live = Live::start(&job, workers);
        live.gives(&[&pair]);
        live.stop().gives(&[]).says(&["0 late"]);
    }
}

#[test]
fn a_partition_that_is_held_back_is_not_idle_and_goes_on_when_the_slowest_is() {
    let job = sums_of_files("max_drift = '5ms', idle_after = '100ms'")
        .file("ahead.log", events("a", 1000..31_000))
        .file("behind.log", events("b", 1..2))
        .file("empty.log", "");
    let mut live = Live::start(&job, 3);
    live.gives(&[&sum("b", 0, 1)]);
    for start in (1000..30_990).step_by(10) {
        live.gives(&[&sum("a", start, 10)]);
    }
}

#[test]
fn max_ahead_goes_by_the_clock() {
    let job = Job::new(&[
        &following("a.log"),
        &timed("max_ahead = '1h'"),
        &out("['timed', 'timed.errors']"),
    ])
    .file("a.log", events("a", [1, 1_700_000_000_000, 99_000_000_000_000].into_iter()));
    let mut live = Live::start(&job, 1);
    live.gives(&[&event("a", 1), &event("a", 1_700_000_000_000)]);
    assert!(live.next_line().contains("beyond the clock"));
}
