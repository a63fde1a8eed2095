//! `ordered = true` on a process step.

use serde_json::{Value, json};

use crate::support::{Job, Run, SOURCE, TIMED, out};

fn probe(keys: &str) -> String {
    format!(
        "operators.p = {{ type = 'process', input = 'timed', key = 'k', component = 'GUESTS/probe-process.wasm', {keys} }}"
    )
}

fn events(input: &[&str]) -> Vec<String> {
    let job =
        Job::new(&[SOURCE, TIMED, &probe("ordered = true"), &out("['p', 'p.late']")]).input(input);
    assert_eq!(job.verified().stdout, job.run().stdout);
    job.run_on(1).pick(&["/on", "/key", "/ts", "/watermark", "/count"])
}

#[test]
fn records_wait_for_the_watermark_and_timers_take_their_places() {
    let input = [
        r#"{"ts":7,"k":"a"}"#,
        r#"{"ts":3,"k":"a","set":[5,7]}"#,
        r#"{"ts":7,"k":"a","clear":true}"#,
        r#"{"ts":4,"k":"b"}"#,
        r#"{"ts":9,"k":"a","wm":8}"#,
        r#"{"ts":8,"k":"a"}"#,
        r#"{"ts":10,"k":"b","wm":9}"#,
    ];
    assert_eq!(
        events(&input),
        [
            "record a 3 8 1",
            "record b 4 8 1",
            "timer a 5 8 1",
            "record a 7 8 2",
            "record a 7 8 3",
            "timer a 7 8 0",
            "8",
            "record a 9 9 1",
            "record b 10 9223372036854775807 2",
        ]
    );
}

#[test]
fn it_gives_what_sorted_input_would() {
    let mut random = fastrand::Rng::with_seed(2);
    let draw = |at: i64| {
        // Timers are at odd times and records at even ones, so that the watermark alone settles their order.
        let ts = 2 * (at - random.i64(0..50));
        let set = Vec::from_iter((random.u8(..5) == 0).then(|| ts + 2 * random.i64(0..30) + 1));
        json!({"ts": ts, "k": random.char('a'..='z'), "set": set, "clear": random.u8(..9) == 0})
    };
    let mut records: Vec<Value> = (0..3000).map(draw).collect();
    let run = |records: &[Value], keys: &str, max_delay: &str| {
        let timed = format!(
            "operators.timed = {{ type = 'timestamps', input = 'in', field = 'ts', watermarks = 'bounded', max_delay = '{max_delay}' }}"
        );
        let lines: String = records.iter().map(|record| format!("{record}\n")).collect();
        let job = Job::new(&[SOURCE, &timed, &probe(keys), &out("'p'")]).file("in.jsonl", lines);
        let mut events = job.run().pick(&["/key", "/ts", "/on", "/count"]);
        events.retain(|event| !event.starts_with('~'));
        events.sort_by_key(|event| event.chars().next());
        events
    };
    let ordered = run(&records, "ordered = true", "100ms");
    records.sort_by_key(|record| record["ts"].as_i64());
    // A record of another key moves the watermark up to each one first.
    let led =
        records.iter().flat_map(|record| [json!({"ts": record["ts"], "k": "~"}), record.clone()]);
    assert_eq!(ordered, run(&led.collect::<Vec<_>>(), "ordered = false", "0ms"));
}

#[test]
fn a_held_record_that_fails_is_shown_whole() {
    let input = [r#"{"ts":2,"k":"a","side":true}"#, r#"{"ts":1,"k":"a"}"#];
    let job = Job::new(&[SOURCE, TIMED, &probe("ordered = true"), &out("'p'")]).input(&input);
    assert_eq!(
        job.run().says(&["the record of key \"a\" at 1970-01-01T00:00:00.002Z", input[0]]).status,
        1
    );
    let job =
        Job::new(&[SOURCE, TIMED, &probe("ordered = true"), &out("'p.errors'")]).input(&input);
    assert_eq!(job.run().pick(&["/record/ts", "/position"]), ["2 null"]);
}

#[test]
fn a_broadcast_record_takes_effect_at_its_timestamp() {
    let timed = |name| {
        format!(
            "operators.timed_{name} = {{ type = 'timestamps', input = '{name}', field = 'ts', watermarks = 'bounded', max_delay = '5ms' }}"
        )
    };
    let job = Job::new(&[
        SOURCE,
        "sources.rules = { type = 'file', path = 'rules.jsonl' }",
        &timed("in"),
        &timed("rules"),
        "operators.p = { type = 'process', left = 'timed_in', right = 'timed_in.late', broadcast = 'timed_rules', key = 'k', ordered = true, component = 'GUESTS/sampler.wasm' }",
        &out("'p'"),
    ]);
    let record =
        |ts, name, v| format!("{{\"ts\":{ts},\"k\":{ts},\"name\":\"{name}\",\"v\":{v}}}\n");
    let job = job
        .file("in.jsonl", [12, 9, 10, 30, 29, 50].map(|ts| record(ts, "rules", 0)).concat())
        .file("rules.jsonl", record(10, "a", 1) + &record(30, "a", 2));
    assert_eq!(job.verified().stdout, job.run().stdout);
    assert_eq!(job.run_on(2).pick(&["/1"]), ["null", "", "1", "1", "1", "", "2", "2"]);
}

/// The rule `a` as each of the records at 0, 700 and 5001 sees it. It changes at 0, 500 and 600.
fn rules_seen(keys: &str, timing: &str) -> Vec<String> {
    let step = format!(
        "operators.p = {{ type = 'process', left = 'timed', right = 'timed.late', key = 'k', component = 'GUESTS/sampler.wasm', {keys} }}"
    );
    let record = |(ts, name, v)| format!("{{\"ts\":{ts},\"k\":1,\"name\":\"{name}\",\"v\":{v}}}\n");
    let job = Job::new(&[
        SOURCE,
        "sources.rules = { type = 'file', path = 'rules.jsonl' }",
        "operators.timed = { type = 'timestamps', input = 'in', field = 'ts', watermarks = 'bounded', max_delay = '500ms' }",
        timing,
        &step,
        &out("'p'"),
    ]);
    let job = job
        .file("in.jsonl", [0, 700, 5001].map(|ts| record((ts, "rules", 0))).concat())
        .file("rules.jsonl", [(0, "a", 1), (500, "a", 2), (600, "a", 3)].map(record).concat());
    job.run().pick(&["/1"]).into_iter().filter(|seen| !seen.is_empty()).collect()
}

#[test]
fn a_record_waits_for_the_rules_up_to_its_time() {
    let timing = "operators.r = { type = 'timestamps', input = 'rules', field = 'ts', watermarks = 'ascending' }";
    assert_eq!(rules_seen("ordered = true, broadcast = 'r'", timing), ["1", "3", "3"]);
}

#[test]
fn a_file_of_rules_without_timestamps_is_read_first() {
    let map = "operators.r = { type = 'map', input = 'rules', where = 'v > 0' }";
    assert_eq!(rules_seen("broadcast = 'rules'", ""), ["3"; 3]);
    assert_eq!(rules_seen("broadcast = 'r'", map), ["3"; 3]);
    assert_eq!(rules_seen("ordered = true, broadcast = 'r'", map), ["3"; 3]);
}

#[test]
fn held_records_are_in_the_checkpoint_and_ordered_cannot_be_switched() {
    let sink = "sinks.out = { type = 'file', path = 'out.jsonl', input = 'p' }";
    let text = |keys| [SOURCE, TIMED, &probe(keys), sink].join("\n");
    let job = Job::new(&[&text("ordered = true")]).input(&[r#"{"ts":50,"k":"a"}"#; 99]);
    let shown = Run::of(&mut job.stop_after(5).command(&["state", "state", "--key", "a"])).stdout;
    assert!(shown.contains(r#"record at 1970-01-01T00:00:00.050Z: {"ts":50,"k":"a"}"#), "{shown}");
    let edited = job.read("job.toml").replace("ordered = true", "ordered = false");
    job.file("job.toml", edited)
        .resume(&[])
        .ends(2, &[])
        .says(&["has changed its `ordered` from true to false"]);
}

#[test]
fn it_needs_watermarks_and_keeps_the_name_late() {
    let step = probe("ordered = true, outputs = ['late']").replace("'timed'", "'in'");
    let refused = Job::new(&[SOURCE, &step, &out("'p'")]).input(&[]).refused();
    refused.says(&["`in` has no watermarks", "already has an output called `late`"]);
}

#[test]
fn broadcast_needs_a_function_that_takes_it() {
    let refused =
        Job::new(&[SOURCE, TIMED, &probe("broadcast = 'in'"), &out("'p'")]).input(&[]).refused();
    refused.says(&["lacks `on-broadcast`"]);
}
