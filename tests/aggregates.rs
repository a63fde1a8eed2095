//! `stddev`, `percentile`, `approx_count_distinct` and `list`.

use serde_json::{Value, json};

use crate::support::{Job, SOURCE, out};

const TIMED: &str = "operators.t = { type = 'timestamps', input = 'in', field = 'ts', watermarks = 'bounded', max_delay = '1s' }";

fn job(window: &str, aggregate: &str) -> Job {
    let step = format!(
        "operators.w = {{ type = 'window', input = 't', window = {window}, aggregate = {{ {aggregate} }} }}"
    );
    Job::new(&["time_format = 'millis'", SOURCE, TIMED, &step, &out("'w'")])
}

fn of_values(aggregate: &str, values: Value) -> String {
    let records =
        values.as_array().unwrap().iter().map(|v| format!("{}\n", json!({"ts": 0, "v": v})));
    let job = job("'global'", &format!("x = '{aggregate}'"))
        .file("in.jsonl", records.collect::<String>());
    job.run().pick(&["/x"]).concat()
}

#[test]
fn a_deviation_is_a_samples_and_does_not_cancel_out() {
    assert_eq!(of_values("stddev(v)", json!([2, "4", null, 6.0])), "2.0");
    assert_eq!(of_values("stddev(v)", json!([1e12 + 1.0, 1e12 + 4.0, 1e12 + 7.0])), "3.0");
    assert_eq!(of_values("stddev(v)", json!([5, null])), "null");
}

#[test]
fn a_percentile_of_few_values_lies_between_the_nearest_two() {
    for (fraction, expected) in [("0", "-8.0"), ("0.5", "15.0"), ("0.75", "40.0"), ("1", "100.0")] {
        assert_eq!(
            of_values(&format!("percentile(v, {fraction})"), json!([20, 100, null, -8, 10])),
            expected
        );
    }
    assert_eq!(of_values("percentile(v, 0.5)", json!([null])), "null");
}

#[test]
fn distinct_values_are_those_of_count_distinct() {
    let values = json!([1, 1.0, "1", {"a": 1, "b": 2}, {"b": 2, "a": 1}, null]);
    assert_eq!(of_values("approx_count_distinct(v)", values), "3");
    assert_eq!(of_values("approx_count_distinct(v)", json!([null])), "0");
}

#[test]
fn a_list_is_in_order_of_time_and_then_of_the_stream() {
    let input = [
        r#"{"ts":12,"v":"c"}"#,
        r#"{"ts":3,"v":{"b": [1.50]}}"#,
        r#"{"ts":12,"v":4}"#,
        r#"{"ts":1,"v":true}"#,
        r#"{"ts":2}"#,
        r#"{"ts":100,"v":null}"#,
    ];
    job("'session', gap = '10ms'", "all = 'list(v)'").input(&input).run().gives(&[
        r#"{"window_start":1,"window_end":22,"all":[true,{"b": [1.50]},"c",4]}"#,
        r#"{"window_start":100,"window_end":110,"all":null}"#,
    ]);
}

#[test]
fn estimates_over_merged_panes_are_within_their_bounds() {
    let mut random = fastrand::Rng::with_seed(1);
    let values: Vec<_> = (0..30_000).map(|_| (random.f64() * 12.0).exp().round()).collect();
    let records = values.iter().enumerate().map(|(ts, v)| format!("{{\"ts\":{ts},\"v\":{v}}}\n"));
    let aggregate = "s = 'stddev(v)', p = 'percentile(v, 0.99)', d = 'approx_count_distinct(v)'";
    let job = job("'sliding', size = '20s', slide = '5s'", aggregate);
    let results = job.file("in.jsonl", records.collect::<String>()).run().stdout;
    assert_eq!(results.lines().count(), 9);
    for result in results.lines().map(|line| line.parse::<Value>().unwrap()) {
        let [start, end] = ["window_start", "window_end"]
            .map(|bound| result[bound].as_i64().unwrap().clamp(0, 30_000) as usize);
        let mut own = values[start..end].to_vec();
        let (count, mean) = (own.len() as f64, own.iter().sum::<f64>() / own.len() as f64);
        let deviation =
            (own.iter().map(|v| (v - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt();
        own.sort_by(f64::total_cmp);
        let percentile = own[(0.99 * count) as usize];
        own.dedup();
        for (name, exact, bound) in
            [("s", deviation, 1e-9), ("p", percentile, 0.01), ("d", own.len() as f64, 0.02)]
        {
            assert!(
                (result[name].as_f64().unwrap() / exact - 1.0).abs() < bound,
                "{name} is {exact}: {result}"
            );
        }
    }
}

#[test]
fn a_wrong_argument_is_explained() {
    let refused =
        |aggregate: &str| job("'global'", &format!("x = '{aggregate}'")).input(&[]).refused();
    refused("percentile(v)").says(&["needs a field and a fraction", "`percentile(FIELD, 0.99)`"]);
    refused("percentile(v, 99)").says(&["`99` is not a fraction from 0 to 1"]);
    refused("median(v)").says(&["unknown aggregate `median`", "`percentile`"]);
    let run = job("'global'", "x = 'percentile(v, 0.5)'").input(&[r#"{"ts":0,"v":"n/a"}"#]).run();
    run.ends(1, &[]).says(&["line 1", "aggregate `x` needs a number in `v`"]);
}
