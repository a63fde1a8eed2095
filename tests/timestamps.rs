//! The `timestamps` step, the three kinds of time, and the order in which partitions merge.

use crate::support::{Job, RECORDING, SOURCE, out, trace};

const FILES: &str = r#"sources.in = { type = "file", path = "in/*.jsonl" }"#;
const RECORDINGS: &str = r#"sources.in = { type = "file", path = "in/*.jsonl", arrival = "at" }"#;
const ASCENDING: &str = "field = 'ts', watermarks = 'ascending'";
const PROBE: &str = "component = 'GUESTS/probe-extractor.wasm', config = { lag = 5 }";

fn step(keys: &str) -> String {
    format!("operators.timed = {{ type = 'timestamps', input = 'in', {keys} }}")
}

fn traced(source: &str, keys: &str) -> Job {
    Job::new(&[source, &step(keys), &trace("'timed'")])
}

fn stamped(times: &[i64]) -> String {
    times.iter().map(|ts| format!("{{\"ts\":{ts}}}\n")).collect()
}

fn arriving(times: &[(i64, i64)]) -> String {
    times.iter().map(|(at, ts)| format!("{{\"at\":{at},\"ts\":{ts}}}\n")).collect()
}

#[test]
fn each_strategy_sends_its_own_watermarks() {
    for (keys, expected) in [
        (ASCENDING.into(), "t20 w19 t12 t30 w29 end"),
        (
            "field = 'ts', watermarks = 'bounded', max_delay = '5ms'".into(),
            "t20 w14 t12 t30 w24 end",
        ),
        (format!("{PROBE}, watermarks = 'ascending'"), "t20 w19 t12 t30 w29 end"),
        (format!("{PROBE}, watermarks = 'periodic'"), "t20 w15 t12 t30 w25 end"),
        (format!("{PROBE}, watermarks = 'punctuated'"), "t20 w10 t12 w17 t30 end"),
        (format!("{PROBE}, watermarks = 'hybrid'"), "t20 w10 w15 t12 w17 t30 w25 end"),
    ] {
        let job = traced(SOURCE, &keys).input(&[
            r#"{"ts":20,"wm":10}"#,
            r#"{"ts":12,"wm":17}"#,
            r#"{"ts":30,"wm":3}"#,
        ]);
        assert_eq!(job.run().times(), expected, "{keys}");
    }
}

#[test]
fn times_are_read_in_each_format_and_rounded_down() {
    for (keys, value, expected) in [
        ("", r#""1700000000123""#, 1_700_000_000_123_i64),
        ("", "-0.5", -1),
        ("", r#""2023-11-14T23:13:20.123999+01:00""#, 1_700_000_000_123),
        ("", r#""1969-12-31 23:59:59.9995""#, -1),
        (", format = 's'", "1.001", 1001),
        (", format = 's'", "1.7e9", 1_700_000_000_000),
        (", format = 'ms'", "7", 7),
        (", format = 'us'", "-1001", -2),
        (", format = 'ns'", "1700000000123999999", 1_700_000_000_123),
        (", format = '%d/%m/%Y %H:%M'", r#""02/01/1970 00:01""#, 86_460_000),
        (", format = '%Y%m%d', timezone = 'Asia/Tokyo'", "19700102", 54_000_000),
        (
            ", format = '%Y-%m-%d %H:%M %z', timezone = 'Asia/Tokyo'",
            r#""1970-01-01 02:00 +0100""#,
            3_600_000,
        ),
        (", format = '%F %R %Q'", r#""1970-01-01 00:00 America/New_York""#, 18_000_000),
        // 02:30 came twice on 27 October 2024, and not at all on 31 March.
        (", timezone = 'Europe/Berlin'", r#""2024-10-27 02:30:00""#, 1_729_989_000_000),
        (", timezone = 'Europe/Berlin'", r#""2024-03-31 02:30:00""#, 1_711_848_600_000),
    ] {
        let job = traced(SOURCE, &format!("field = 'a.t', watermarks = 'ascending'{keys}"));
        let run = job.input(&[&format!(r#"{{"a":{{"t":{value}}}}}"#)]).run_on(1);
        assert_eq!(run.pick(&["/timestamp"])[0], expected.to_string(), "{keys} {value}");
    }
}

#[test]
fn arithmetic_on_times_saturates() {
    let job = traced(SOURCE, "field = 'ts', watermarks = 'bounded', max_delay = '1d'");
    let run = job.file("in.jsonl", stamped(&[i64::MIN, i64::MAX])).run();
    assert_eq!(run.times(), format!("t{} t{} w{} end", i64::MIN, i64::MAX, i64::MAX - 86_400_001));
}

#[test]
fn a_guest_can_end_its_partitions_time() {
    let job = traced(SOURCE, &format!("{PROBE}, watermarks = 'punctuated'"));
    assert_eq!(
        job.input(&[r#"{"ts":1,"wm":9223372036854775807}"#, r#"{"ts":2}"#]).run().times(),
        "t1 end t2"
    );
}

#[test]
fn ticks_come_at_multiples_of_the_interval_and_before_that_instants_record() {
    let input = arriving(&[(90, 1), (150, 2), (200, 3), (450, 4)]);
    let times = |top: &str, keys: &str| {
        Job::new(&[top, RECORDING, &step(&format!("{ASCENDING}{keys}")), &trace("'timed'")])
            .file("in.jsonl", &input)
            .run()
            .times()
    };
    assert_eq!(times("", ""), "t1 t2 w1 t3 w2 t4 end");
    assert_eq!(times("watermark_interval = '100ms'", ""), "t1 w0 t2 w1 t3 w2 t4 end");
    assert_eq!(times("watermark_interval = '100ms'", ", interval = '400ms'"), "t1 t2 t3 w2 t4 end");
    assert_eq!(times("", ", interval = 'record'"), "t1 w0 t2 w1 t3 w2 t4 w3 end");
}

#[test]
fn a_guest_is_asked_each_interval_with_the_clock_even_with_no_records() {
    let keys =
        "component = 'GUESTS/toolbox.wasm', config = { clock_lag = 10 }, watermarks = 'periodic'";
    let job = traced(RECORDING, keys).file("in.jsonl", arriving(&[(100, 1), (650, 2)]));
    assert_eq!(job.run().times(), "t1 w190 w390 w590 t2 end");
}

#[test]
fn ticks_that_can_change_nothing_are_skipped() {
    // There are 5 * 10^13 ticks between these two.
    let input = arriving(&[(0, 10), (10_000_000_000_000_000, 20)]);
    for (keys, expected) in [
        (ASCENDING.into(), "t10 w9 t20 end"),
        (format!("{PROBE}, watermarks = 'periodic'"), "t10 w5 t20 end"),
    ] {
        assert_eq!(traced(RECORDING, &keys).file("in.jsonl", &input).run().times(), expected);
    }
}

#[test]
fn an_extractor_has_state_per_partition_which_a_failed_record_leaves_alone() {
    let job = traced(
        FILES,
        "component = 'GUESTS/toolbox.wasm', watermarks = 'periodic', on_error = 'skip'",
    )
    .lines(
        "in/a.jsonl",
        &[r#"{"ts":10}"#, r#"{"ts":11,"fail":"observer"}"#, r#"{"ts":12}"#, r#"{"ts":13}"#],
    )
    .lines(
        "in/b.jsonl",
        &[r#"{"ts":20}"#, r#"{"ts":21,"fail":"observer panics"}"#, r#"{"ts":22}"#, r#"{"ts":23}"#],
    );
    // The watermark is the lower of the partitions' counts of good records.
    assert_eq!(job.run().says(&["2 bad"]).times(), "t10 t20 w1 t12 t22 w2 t13 t23 w3 end");
}

#[test]
fn behind_keeps_drops_or_fails() {
    let job = |behind: &str, output: &str| {
        Job::new(&[SOURCE, &step(&format!("{ASCENDING}, behind = '{behind}'")), &out(output)])
            .file("in.jsonl", stamped(&[10, 10, 9, 11]))
    };
    assert_eq!(job("keep", "'timed'").run().pick(&["/ts"]), ["10", "10", "9", "11"]);
    assert_eq!(job("drop", "'timed'").run().says(&["1 late"]).pick(&["/ts"]), ["10", "10", "11"]);
    assert_eq!(job("drop", "'timed.late'").run().pick(&["/ts"]), ["9"]);
    job("fail", "'timed'")
        .run()
        .ends(1, &[r#"{"ts":10}"#; 2])
        .says(&["in.jsonl, line 3", "`behind` is `fail`"]);
}

#[test]
fn an_idle_partition_holds_nothing_back_until_it_sends_a_higher_watermark() {
    let times = |keys: &str| {
        traced(RECORDINGS, &format!("{ASCENDING}, interval = 'record'{keys}"))
            .file("in/a.jsonl", arriving(&[(0, 10), (50, 30), (100, 40), (150, 50), (190, 70)]))
            .file("in/b.jsonl", arriving(&[(0, 20), (120, 15), (160, 60)]))
            .run()
            .times()
    };
    assert_eq!(times(""), "t10 t20 w9 t30 w19 t40 t15 t50 t60 w49 t70 w59 end");
    assert_eq!(
        times(", idle_after = '100ms'"),
        "t10 t20 w9 t30 w19 w29 t40 w39 t15 t50 w49 t60 t70 w59 end"
    );
}

#[test]
fn max_ahead_goes_by_the_records_around_when_there_is_no_clock() {
    for (input, kept, rejected_lines) in [
        (&[10, 110, 900, 120][..], "10 110 120", "3"),
        (&[10, 20, 900, 901, 30], "10 20 30", "3 4"),
        (&[10, 20, 900, 5000, 901, 30], "10 20 900 5000 901 30", ""),
        (&[10, 20, 900, 901], "10 20 900 901", ""),
        (&[900, 10, 20], "10 20", "1"),
        (&[900, 10, 850], "900 10 850", ""),
        (&[900, 10], "900 10", ""),
    ] {
        let step = step(&format!("{ASCENDING}, max_ahead = '100ms'"));
        let run = |output| {
            Job::new(&[SOURCE, &step, &out(output)]).file("in.jsonl", stamped(input)).run()
        };
        assert_eq!(run("'timed'").pick(&["/ts"]).join(" "), kept);
        assert_eq!(run("'timed.errors'").pick(&["/position"]).join(" "), rejected_lines);
    }
}

#[test]
fn max_ahead_goes_by_the_replay_clock_and_hides_the_record_from_the_guest() {
    let job = traced(
        RECORDING,
        &format!("{PROBE}, watermarks = 'hybrid', interval = 'record', max_ahead = '100ms'"),
    );
    let job = job.input(&[
        r#"{"at":0,"ts":100}"#,
        r#"{"at":1,"ts":102,"wm":500}"#,
        r#"{"at":9,"ts":101}"#,
    ]);
    assert_eq!(job.run().says(&["1 bad", "line 2", "max_ahead"]).times(), "t100 w95 t101 w96 end");
}

#[test]
fn ingestion_time_stamps_with_the_clock() {
    let times = |lines: &[&str]| {
        Job::new(&[&["time = 'ingestion'", RECORDING], lines].concat())
            .input(&[r#"{"at":150}"#, r#"{"at":420}"#])
            .run()
            .times()
    };
    assert_eq!(times(&[&trace("'in'")]), "t150 w199 w399 t420 end");
    assert_eq!(
        times(&[&step("watermarks = 'ascending'"), &trace("'timed'")]),
        "t150 w149 t420 end"
    );
    let previous = step("component = 'GUESTS/toolbox.wasm', watermarks = 'ascending'");
    assert_eq!(times(&[&previous, &trace("'timed'")]), "t150 w149 t420 end");
}

#[test]
fn files_merge_lowest_watermark_first_and_end_one_by_one() {
    let job = traced(FILES, ASCENDING)
        .file("in/a.jsonl", stamped(&[100, 101]))
        .file("in/b.jsonl", stamped(&[1, 2, 200, 201]));
    assert_eq!(job.run().times(), "t100 t1 w0 t2 w1 t200 w99 t101 w100 w199 t201 w200 end");
}

#[test]
fn a_file_that_feeds_two_steps_goes_by_the_lower() {
    let other = "operators.other = { type = 'timestamps', input = 'in', field = 'low', watermarks = 'ascending' }";
    let job = Job::new(&[FILES, &step(ASCENDING), other, &out("'in'")])
        .lines("in/a.jsonl", &[r#"{"ts":10,"low":10}"#, r#"{"ts":11,"low":11}"#])
        .lines("in/b.jsonl", &[r#"{"ts":50,"low":1}"#, r#"{"ts":51,"low":2}"#]);
    assert_eq!(job.run().pick(&["/ts"]), ["10", "50", "51", "11"]);
}

#[test]
fn files_with_no_watermarks_take_turns_by_source_name_and_then_path() {
    let first = "sources.first = { type = 'file', path = 'z.jsonl' }";
    let job = Job::new(&[FILES, first, &out("['in', 'first']")])
        .file("in/2.jsonl", stamped(&[3, 6]))
        .file("in/10.jsonl", stamped(&[2, 5, 7, 8]))
        .file("z.jsonl", stamped(&[1, 4]));
    assert_eq!(job.run().pick(&["/ts"]).join(" "), "1 2 3 4 5 6 7 8");
}

#[test]
fn an_arrival_is_milliseconds_or_rfc_3339_and_may_not_decrease() {
    let lines = [r#"{"at":"1970-01-01T00:00:01Z"}"#, r#"{"at":1000}"#, r#"{"at":999}"#];
    let run = Job::new(&[RECORDING, &out("'in'")]).input(&lines).run();
    run.ends(1, &lines[..2]).says(&["in.jsonl, line 3", "sort the recording by `at`"]);
}

#[test]
fn records_that_max_ahead_has_held_are_late_just_as_in_their_file_alone() {
    let window = "operators.w = { type = 'window', input = 'timed', window = 'tumbling', size = '1s', aggregate = {} }";
    for held in [&[0, 100, 20_000, 10_000, 20_001][..], &[0, 100, 20_000, 10_000]] {
        let job = Job::new(&[
            FILES,
            &step(&format!("{ASCENDING}, max_ahead = '2s'")),
            window,
            &out("'w.late'"),
        ]);
        let job =
            job.file("in/a.jsonl", stamped(held)).file("in/b.jsonl", stamped(&[0, 1000, 2000]));
        job.run().gives(&[r#"{"ts":10000}"#]);
    }
}
