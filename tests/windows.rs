//! `type = "window"`.

use crate::support::{Job, RECORDING, SOURCE, TIMED, out, trace};

const MILLIS: &str = "time_format = 'millis'";
const COUNT: &str = "aggregate = { n = 'count', timing = 'timing' }";

fn step(keys: &str) -> String {
    format!("operators.w = {{ type = 'window', input = 'timed', {keys} }}")
}

/// Each result as "start end count timing", and each late record as its `ts`.
fn counts(source: &str, keys: &str, input: &[&str]) -> Vec<String> {
    let job = Job::new(&[
        MILLIS,
        source,
        TIMED,
        &step(&format!("{keys}, {COUNT}")),
        &out("['w', 'w.late']"),
    ]);
    job.input(input).run().pick(&["/window_start", "/window_end", "/n", "/timing", "/ts"])
}

#[test]
fn a_window_fires_when_the_watermark_reaches_its_last_instant() {
    let job = Job::new(&[
        SOURCE,
        TIMED,
        &step(&format!("window = 'tumbling', size = '10ms', {COUNT}")),
        &trace("'w'"),
    ]);
    let job = job.input(&[r#"{"ts":9,"wm":8}"#, r#"{"ts":10,"wm":9}"#, r#"{"ts":9}"#]);
    assert_eq!(job.run().says(&["3 read, 2 written, 1 late, 0 bad"]).times(), "w8 t9 w9 t19 end");
}

#[test]
fn offsets_and_negative_times() {
    let input = [r#"{"ts":-8}"#, r#"{"ts":-7}"#, r#"{"ts":2}"#, r#"{"ts":3}"#];
    for offset in ["3ms", "-7ms"] {
        let keys = format!("window = 'tumbling', size = '10ms', offset = '{offset}'");
        assert_eq!(
            counts(SOURCE, &keys, &input),
            ["-17 -7 1 on_time", "-7 3 2 on_time", "3 13 1 on_time"]
        );
    }
}

#[test]
fn a_late_record_fires_its_sliding_windows_again_latest_first() {
    let keys = "window = 'sliding', size = '15ms', slide = '5ms', allowed_lateness = '7ms'";
    let results = counts(SOURCE, keys, &[r#"{"ts":12,"wm":24}"#, r#"{"ts":11}"#, r#"{"ts":4}"#]);
    assert_eq!(
        results,
        ["0 15 1 on_time", "5 20 1 on_time", "10 25 1 on_time", "10 25 2 late", "5 20 2 late", "4"]
    );
}

#[test]
fn a_record_between_sliding_windows_is_late_or_only_counted() {
    let keys = format!("window = 'sliding', size = '2ms', slide = '10ms', {COUNT}");
    let job = Job::new(&[SOURCE, TIMED, &step(&keys), &out("'w.late'")]).input(&[
        r#"{"ts":1,"wm":5}"#,
        r#"{"ts":5}"#,
        r#"{"ts":6}"#,
    ]);
    job.run().gives(&[r#"{"ts":5}"#]).says(&["w: 3 in, 1 late, 1 between windows"]);
}

#[test]
fn sessions_merge_when_they_touch_and_when_a_late_record_bridges_them() {
    let input = [
        r#"{"ts":0}"#,
        r#"{"ts":10}"#,
        r#"{"ts":30,"wm":20}"#,
        r#"{"ts":20,"wm":100}"#,
        r#"{"ts":50}"#,
    ];
    let keys = "window = 'session', gap = '10ms', allowed_lateness = '5ms'";
    assert_eq!(counts(SOURCE, keys, &input), ["0 20 2 on_time", "0 40 4 on_time", "50"]);
}

#[test]
fn windows_at_the_ends_of_time_are_cut_short() {
    let input = [r#"{"ts":-9223372036854775808}"#, r#"{"ts":9223372036854775807}"#];
    let results =
        counts(SOURCE, "window = 'tumbling', size = '10ms', allowed_lateness = '1d'", &input);
    assert_eq!(
        results,
        [
            "-9223372036854775808 -9223372036854775800 1 on_time",
            "9223372036854775800 9223372036854775807 1 on_time"
        ]
    );
    let results =
        counts(SOURCE, "window = 'session', gap = '1ms', allowed_lateness = '1d'", &input);
    assert_eq!(results.len(), 2);
}

#[test]
fn days_follow_the_zones_calendar() {
    let bounds = |keys: &str, times: &[&str]| {
        let timed = "operators.timed = { type = 'timestamps', input = 'in', field = 't', watermarks = 'ascending' }";
        let job = Job::new(&[
            SOURCE,
            timed,
            &step(&format!("{keys}, timezone = 'America/New_York', {COUNT}")),
            &out("'w'"),
        ]);
        let input: String = times.iter().map(|time| format!("{{\"t\":\"{time}\"}}\n")).collect();
        job.file("in.jsonl", input).run().pick(&["/window_start", "/window_end", "/n"])
    };
    // 3 November 2024 had 25 hours.
    assert_eq!(
        bounds(
            "window = 'tumbling', size = '1d'",
            &["2024-11-03T04:00:00Z", "2024-11-04T04:59:59Z", "2024-11-04T05:00:00Z"]
        ),
        [
            "2024-11-03T04:00:00Z 2024-11-04T05:00:00Z 2",
            "2024-11-04T05:00:00Z 2024-11-05T05:00:00Z 1"
        ]
    );
    // 1 January 1970 was a Thursday, so these weeks start on Monday at 06:00.
    assert_eq!(
        bounds("window = 'tumbling', size = '7d', offset = '102h'", &["2024-03-10T12:00:00Z"]),
        ["2024-03-04T11:00:00Z 2024-03-11T10:00:00Z 1"]
    );
    assert_eq!(
        bounds("window = 'sliding', size = '2d', slide = '1d'", &["2024-03-10T12:00:00Z"]),
        [
            "2024-03-09T05:00:00Z 2024-03-11T04:00:00Z 1",
            "2024-03-10T05:00:00Z 2024-03-12T04:00:00Z 1"
        ]
    );
}

#[test]
fn early_results_come_on_the_clock_for_windows_that_have_changed() {
    let input = [
        r#"{"at":10,"ts":1}"#,
        r#"{"at":20,"ts":11}"#,
        r#"{"at":100,"ts":2}"#,
        r#"{"at":550,"ts":3,"wm":9}"#,
        r#"{"at":700,"ts":12}"#,
    ];
    assert_eq!(
        counts(RECORDING, "window = 'tumbling', size = '10ms', early = '100ms'", &input),
        ["0 10 1 early", "10 20 1 early", "0 10 2 early", "0 10 3 on_time", "10 20 2 on_time"]
    );
}

#[test]
fn processing_time_follows_the_clock_and_can_be_chosen_per_window() {
    let input = [r#"{"at":5,"ts":900}"#, r#"{"at":9,"ts":1,"wm":5000}"#, r#"{"at":10,"ts":2}"#];
    let keys = "window = 'tumbling', size = '10ms'";
    let by_clock = ["0 10 2 on_time", "10 20 1 on_time"];
    assert_eq!(counts(RECORDING, &format!("{keys}, time = 'processing'"), &input), by_clock);
    let source = format!("time = 'processing'\n{RECORDING}");
    assert_eq!(counts(&source, keys, &input), by_clock);
    assert_eq!(
        counts(&source, &format!("{keys}, time = 'event'"), &input),
        ["0 10 1 on_time", "900 910 1 on_time", "2"]
    );
}

#[test]
fn every_aggregate_across_the_slices_of_a_sliding_window() {
    let aggregates = "aggregate = { n = 'count', some = 'count(v)', kinds = 'count_distinct(v)', sum = 'sum(v)', \
        min = 'min(v)', max = 'max(v)', avg = 'avg(v)', first = 'first(v)', last = 'last(v)' }";
    let window = step(&format!(
        "key = 'k', window = 'sliding', size = '20ms', slide = '10ms', {aggregates}"
    ));
    let job = Job::new(&[SOURCE, TIMED, &window, &out("'w'")]).input(&[
        r#"{"ts":15,"k":"mixed","v":"4"}"#,
        r#"{"ts":15,"k":"mixed","v":2.5}"#,
        r#"{"ts":3,"k":"mixed","v":true}"#,
        r#"{"ts":3,"k":"mixed","v":2.50}"#,
        r#"{"ts":1,"k":"mixed","v":null}"#,
        r#"{"ts":1,"k":"none"}"#,
        r#"{"ts":1,"k":"wide","v":9223372036854775807}"#,
        r#"{"ts":11,"k":"wide","v":9223372036854775807}"#,
    ]);
    let run = job.run();
    let bounds = r#""window_start":"1970-01-01T00:00:00Z","window_end":"1970-01-01T00:00:00.020Z""#;
    let middle: Vec<_> = run
        .stdout
        .lines()
        .filter(|line| line.contains(bounds))
        .map(|line| line.replace(bounds, ".."))
        .collect();
    let wide = i64::MAX;
    assert_eq!(
        middle,
        [
            r#"{"k":"mixed",..,"n":5,"some":4,"kinds":3,"sum":10.0,"min":1,"max":4,"avg":2.5,"first":true,"last":2.5}"#,
            r#"{"k":"none",..,"n":1,"some":0,"kinds":0,"sum":null,"min":null,"max":null,"avg":null,"first":null,"last":null}"#,
            &format!(
                r#"{{"k":"wide",..,"n":2,"some":2,"kinds":1,"sum":18446744073709551614,"min":{wide},"max":{wide},"avg":9.223372036854776e+18,"first":{wide},"last":{wide}}}"#
            ),
        ]
    );
}

#[test]
fn keys_are_equal_as_json_values_and_come_in_the_order_of_their_bytes() {
    let window =
        step("key = ['a.b', 'c'], window = 'tumbling', size = '1s', aggregate = { n = 'count' }");
    let job = Job::new(&[MILLIS, SOURCE, TIMED, &window, &out("'w'")]).input(&[
        r#"{"ts":1,"a":{"b":1},"c":"x"}"#,
        r#"{"ts":1,"a.b":1.0,"c":"\u0078"}"#,
        r#"{"ts":1,"a.b":"1","c":"x"}"#,
        r#"{"ts":1,"c":null}"#,
        r#"{"ts":1}"#,
    ]);
    job.run().gives(&[
        r#"{"a.b":"1","c":"x","window_start":0,"window_end":1000,"n":1}"#,
        r#"{"a.b":1,"c":"x","window_start":0,"window_end":1000,"n":2}"#,
        r#"{"a.b":null,"c":null,"window_start":0,"window_end":1000,"n":2}"#,
    ]);
}

#[test]
fn many_keys_come_out_in_order() {
    let input: String = (0..6000)
        .map(|index| format!("{{\"ts\":{},\"k\":{}}}\n", index / 3000, 1000 + index * 7 % 3000))
        .collect();
    let window = step("key = 'k', window = 'tumbling', size = '1s', aggregate = { n = 'count' }");
    let results = Job::new(&[SOURCE, TIMED, &window, &out("'w'")])
        .file("in.jsonl", input)
        .run()
        .pick(&["/k", "/n"]);
    assert_eq!(results, (1000..4000).map(|key| format!("{key} 2")).collect::<Vec<_>>());
}

#[test]
fn a_sum_leaves_128_bits_only_if_it_does_so_in_the_order_of_the_stream() {
    // Enough records come first for the short ways through the steps to be in use.
    let sum_of = |values: &[i128]| {
        let values = [0; 200].iter().chain(values);
        let input: String = values.map(|v| format!("{{\"k\":1,\"ts\":1,\"v\":{v}}}\n")).collect();
        let window =
            step("key = 'k', window = 'tumbling', size = '1s', aggregate = { sum = 'sum(v)' }");
        let run = Job::new(&[SOURCE, TIMED, &window, &out("'w'")]).file("in.jsonl", input).run();
        run.stdout.trim_end().rsplit(':').next().unwrap().trim_end_matches('}').to_owned()
    };
    assert_eq!(sum_of(&[i128::MAX - 10, 4, 4, -100, 50, 50]), (i128::MAX - 2).to_string());
    assert_eq!(sum_of(&[i128::MAX - 10, 4, 20, -100]), "1.7014118346046923e+38");
}
