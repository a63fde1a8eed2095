//! `type = "dedupe"`.

use crate::support::{Job, Run, SOURCE, TIMED, out};

const STEP: &str = "operators.d = { type = 'dedupe', input = 'timed', key = 'k', within = '10ms' }";

/// Each record's `ts`, by output.
fn outputs(input: &[&str]) -> [String; 3] {
    ["'d'", "'d.duplicates'", "'d.late'"].map(|output| {
        Job::new(&[SOURCE, TIMED, STEP, &out(output)]).input(input).run().pick(&["/ts"]).join(" ")
    })
}

#[test]
fn a_duplicate_is_measured_from_the_record_that_passed_in_both_directions() {
    let input = [
        r#"{"ts":50,"k":"a"}"#,
        r#"{"ts":51,"k":"b"}"#,
        r#"{"ts":60,"k":"a"}"#,
        r#"{"ts":61,"k":"a"}"#,
        r#"{"ts":40,"k":"a"}"#,
        r#"{"ts":39,"k":"a"}"#,
        r#"{"ts":71,"k":"a"}"#,
    ];
    assert_eq!(outputs(&input), ["50 51 61 39", "60 40 71", ""]);
}

#[test]
fn a_record_behind_the_watermark_is_judged_until_it_is_late() {
    let input = [
        r#"{"ts":0,"k":"a","wm":19}"#,
        r#"{"ts":10,"k":"a"}"#,
        r#"{"ts":9,"k":"b"}"#,
        r#"{"ts":12,"k":"b","wm":20}"#,
        r#"{"ts":10,"k":"a"}"#,
    ];
    assert_eq!(outputs(&input), ["0 12", "10", "9 10"]);
}

#[test]
fn records_pass_unchanged_and_duplicates_are_counted() {
    let first = r#"{ "k": 1,  "ts": 5 }"#;
    let job =
        Job::new(&[SOURCE, TIMED, STEP, &out("'d'")]).input(&[first, first, r#"{"k":1.0,"ts":6}"#]);
    job.run().gives(&[first]).says(&["d: 3 in, 2 duplicates"]);
}

#[test]
fn keys_are_forgotten_as_time_passes() {
    let records = (0..20_000).map(|ts| format!("{{\"k\":{ts},\"ts\":{ts},\"wm\":{ts}}}\n"));
    let job = Job::new(&["limits.state = '64KiB'", SOURCE, TIMED, STEP, &out("'d.duplicates'")]);
    job.file("in.jsonl", records.collect::<String>()).run_on(1).gives(&[]);
}

#[test]
fn state_shows_what_has_passed() {
    let sink = "sinks.out = { type = 'file', path = 'out.jsonl', input = 'd' }";
    let job = Job::new(&[SOURCE, TIMED, STEP, sink]).input(&[r#"{"ts":50,"k":"a"}"#; 99]);
    let shown = Run::of(&mut job.stop_after(5).command(&["state", "state", "--key", "a"])).stdout;
    assert!(shown.contains("a record passed at 1970-01-01T00:00:00.050Z"), "{shown}");
}

#[test]
fn it_needs_a_key_a_reach_and_watermarks() {
    let job = Job::new(&[SOURCE, "operators.d = { type = 'dedupe', input = 'in' }", &out("'d'")]);
    job.input(&[]).refused().says(&["needs `key`", "needs `within`", "`in` has no watermarks"]);
}

#[test]
fn records_that_lack_the_whole_key_all_pass() {
    let input = [
        r#"{"ts":1}"#,
        r#"{"ts":2,"k":null}"#,
        r#"{"ts":3,"j":1}"#,
        r#"{"ts":4,"j":1}"#,
        r#"{"ts":5,"k":"null"}"#,
        r#"{"ts":6,"k":"null"}"#,
    ];
    assert_eq!(outputs(&input), ["1 2 3 4 5", "6", ""]);
    let job = Job::new(&[SOURCE, TIMED, &STEP.replace("'k'", "['k', 'j']"), &out("'d'")]);
    assert_eq!(job.input(&input).run().pick(&["/ts"]), ["1", "2", "3", "5"]);
}

#[test]
fn within_no_time_only_equal_timestamps_are_duplicates() {
    let job = Job::new(&[SOURCE, TIMED, &STEP.replace("10ms", "0ms"), &out("'d'")]);
    let input = [r#"{"ts":1,"k":"a"}"#, r#"{"ts":2,"k":"a"}"#, r#"{"ts":1,"k":"a"}"#];
    assert_eq!(job.input(&input).run().pick(&["/ts"]), ["1", "2"]);
}
