//! `type = "process"`: state, timers and side outputs.

use crate::support::{Job, RECORDING, SOURCE, TIMED, out, trace};

fn probe(keys: &str) -> String {
    format!(
        "operators.p = {{ type = 'process', input = 'timed', key = 'k', component = 'GUESTS/probe-process.wasm'{keys} }}"
    )
}

/// Everything comes on the left; nothing is late, so the right is empty.
fn toolbox(keys: &str) -> String {
    format!(
        "operators.p = {{ type = 'process', left = 'timed', right = 'timed.late', key = 'k', component = 'GUESTS/toolbox.wasm'{keys} }}"
    )
}

fn events(keys: &str, input: &[&str]) -> Vec<String> {
    Job::new(&[SOURCE, TIMED, &probe(keys), &out("'p'")]).input(input).run().pick(&[
        "/on",
        "/key",
        "/ts",
        "/watermark",
        "/count",
    ])
}

#[test]
fn timers_fire_once_by_time_and_then_key_and_see_the_new_watermark() {
    let input = [
        r#"{"ts":1,"k":"b","set":[20,10,10,15]}"#,
        r#"{"ts":2,"k":"a","set":[20]}"#,
        r#"{"ts":3,"k":"b","del":[15],"wm":25}"#,
    ];
    assert_eq!(
        events("", &input)[2..],
        ["record b 3 null 2", "timer b 10 25 2", "timer a 20 25 1", "timer b 20 25 2"]
    );
}

#[test]
fn timers_of_many_keys_fire_together_as_they_would_alone() {
    const KEYS: usize = 700;
    let (is_chained, has_earlier) = (|key| key % 3 == 0, |key| key % 5 == 0);
    let records = (0..KEYS).rev().map(|key| {
        let (chain, set) =
            (u8::from(is_chained(key)), if has_earlier(key) { "5,10" } else { "10" });
        format!(r#"{{"at":0,"ts":1,"k":"{key:03}","set":[{set}],"pset":[7],"chain":{chain}}}"#)
    });
    let last = r#"{"at":8,"ts":2,"k":"001","del":[10],"wm":30}"#;
    let input: Vec<_> = records.chain([last.into()]).collect();
    let job =
        Job::new(&[RECORDING, TIMED, &probe(""), &out("'p'")]).file("in.jsonl", input.join("\n"));
    let timers = |on: &str, time, fires: &dyn Fn(usize) -> bool| -> Vec<_> {
        (0..KEYS).filter(|&key| fires(key)).map(|key| format!("{on} {key:03} {time}")).collect()
    };
    let expected = [
        timers("ptimer", 7, &|_| true),
        vec!["record 001 2".into()],
        timers("timer", 5, &has_earlier),
        timers("timer", 10, &|key| key != 1),
        timers("timer", 15, &|key| is_chained(key) && has_earlier(key)),
        timers("timer", 20, &|key| is_chained(key) && !has_earlier(key)),
    ];
    for run in [job.run(), job.verified()] {
        assert_eq!(run.pick(&["/on", "/key", "/ts"])[KEYS..], expected.concat());
    }
}

#[test]
fn a_timer_that_fails_among_others_fails_alone() {
    let record = |key: usize| {
        let fail = [r#""timer""#, r#""timer panics""#].get(key % 100).unwrap_or(&"null");
        format!(r#"{{"at":3,"ts":1,"k":"{key:03}","set":[5],"pset":[9],"fail":{fail}}}"#)
    };
    let input: Vec<_> = (50..350).map(record).collect();
    let job = |keys| {
        Job::new(&[RECORDING, TIMED, &toolbox(keys), &out("'p'")])
            .file("in.jsonl", input.join("\n"))
    };
    let (timer, ptimer) = (r#"["timer",5,3,true]"#, r#"["ptimer",9,3,true]"#);
    let skipping = job(", on_error = 'skip'").run();
    let fired: Vec<_> = skipping.says(&["12 bad"]).stdout.lines().skip(300).collect();
    assert_eq!(fired, [[ptimer; 294], [timer; 294]].concat());
    let failing = job("").run();
    failing.says(&["the processing-time timer of key \"100\"", "timer was asked to fail"]);
    assert_eq!(failing.stdout.lines().skip(300).collect::<Vec<_>>(), [ptimer; 50]);
}

#[test]
fn an_event_time_timer_in_the_past_waits_for_the_next_watermark() {
    let input = [
        r#"{"ts":1,"k":"a","wm":50}"#,
        r#"{"ts":2,"k":"a","set":[10]}"#,
        r#"{"ts":3,"k":"a","wm":51}"#,
    ];
    assert_eq!(events("", &input)[2..], ["record a 3 50 3", "timer a 10 51 3"]);
}

#[test]
fn a_processing_time_timer_in_the_past_fires_before_the_next_record() {
    let input = [r#"{"ts":1,"k":"a","pset":[5],"wm":0}"#, r#"{"ts":2,"k":"b"}"#];
    assert_eq!(events("", &input), ["record a 1 null 1", "ptimer a 5 0 1", "record b 2 0 1"]);
}

#[test]
fn state_ttl_drops_state_once_the_watermark_is_that_far_past_the_last_record() {
    let input = [
        r#"{"ts":10,"k":"a","wm":19}"#,
        r#"{"ts":25,"k":"a","set":[35,36],"wm":34}"#,
        r#"{"ts":40,"k":"b","wm":36}"#,
        r#"{"ts":41,"k":"a"}"#,
    ];
    assert_eq!(
        events(", state_ttl = '10ms'", &input)[1..],
        [
            "record a 25 19 2",
            "record b 40 34 1",
            "timer a 35 36 2",
            "timer a 36 36 0",
            "record a 41 36 1"
        ]
    );
}

#[test]
fn a_key_that_holds_nothing_forgets_its_last_record_even_within_a_batch() {
    let input = [
        r#"{"ts":1000,"k":"a","clear":true}"#,
        r#"{"ts":10,"k":"a","wm":30}"#,
        r#"{"ts":31,"k":"a"}"#,
    ];
    assert_eq!(events(", state_ttl = '10ms'", &input)[2], "record a 31 30 1");
}

#[test]
fn a_side_output_carries_records_and_watermarks_and_must_be_declared() {
    let input = [r#"{"ts":1,"k":"a","wm":1}"#, r#"{"ts":2,"k":"a","side":true}"#];
    let job =
        Job::new(&[SOURCE, TIMED, &probe(", outputs = ['other', 'side']"), &trace("'p.side'")])
            .input(&input);
    assert_eq!(job.run().times(), "w1 t2 end");
    let run = Job::new(&[SOURCE, TIMED, &probe(""), &out("'p'")]).input(&input).run();
    assert_eq!(run.says(&["line 2", "add \"side\" to its `outputs`"]).status, 1);
}

#[test]
fn two_inputs_share_each_keys_state() {
    let job = Job::new(&[
        "sources.l = { type = 'file', path = 'l.jsonl' }\nsources.r = { type = 'file', path = 'r.jsonl' }",
        "operators.p = { type = 'process', left = 'l', right = 'r', left_key = 'a', right_key = 'b', component = 'GUESTS/toolbox.wasm' }",
        &out("'p'"),
    ]);
    let run = job
        .lines("l.jsonl", &[r#"{"a":1,"b":9}"#, r#"{"a":2}"#])
        .lines("r.jsonl", &[r#"{"b":1.0}"#])
        .run();
    run.gives(&[r#"["left",1,1,7]"#, r#"["right",1,2,7]"#, r#"["left",2,1,7]"#]);
}

#[test]
fn a_timer_is_told_when_only_the_end_of_input_fires_it() {
    let job = Job::new(&[RECORDING, TIMED, &toolbox(""), &out("'p'")]);
    let job = job.input(&[
        r#"{"at":100,"ts":1,"set":[5,500],"pset":[150,900]}"#,
        r#"{"at":200,"ts":9,"wm":9}"#,
    ]);
    job.run().gives(&[
        r#"["left",null,1,7]"#,
        r#"["ptimer",150,150,false]"#,
        r#"["left",null,2,7]"#,
        r#"["timer",5,200,false]"#,
        r#"["ptimer",900,200,true]"#,
        r#"["timer",500,200,true]"#,
    ]);
}

#[test]
fn processing_time_timers_fire_only_once_more_when_the_input_ends() {
    let job =
        Job::new(&[RECORDING, TIMED, &toolbox(", config = { repeat_after = 40 }"), &out("'p'")]);
    let run = job.input(&[r#"{"at":0,"ts":1,"pset":[10]}"#, r#"{"at":60,"ts":2}"#]).run();
    assert_eq!(
        run.pick(&["/0", "/1"]),
        ["left null", "ptimer 10", "ptimer 50", "left null", "ptimer 90"]
    );
}

#[test]
fn an_endless_chain_of_timers_is_cut_with_a_warning() {
    for (repeat_after, record) in [
        (1, r#"{"at":0,"ts":1,"set":[5]}"#),
        (0, r#"{"at":0,"ts":1,"set":[5],"wm":9}"#),
        (0, r#"{"at":0,"ts":1,"pset":[0]}"#),
    ] {
        let step = toolbox(&format!(", config = {{ repeat_after = {repeat_after} }}"));
        let run = Job::new(&[RECORDING, TIMED, &step, &out("'p'")]).input(&[record]).run();
        run.says(&["warning: step `p`: a chain of timers was cut after 10000", "10002 written"]);
    }
}

#[test]
fn a_long_chain_under_an_ordinary_watermark_is_not_cut() {
    let run = Job::new(&[SOURCE, TIMED, &probe(""), &out("'p'")])
        .input(&[r#"{"ts":0,"k":"a","set":[0],"chain":20000,"wm":900000}"#])
        .run();
    assert_eq!(run.pick(&["/ts"]).last().unwrap(), "200000");
}

#[test]
fn a_failed_timer_has_no_effects() {
    let job = |keys| {
        Job::new(&[RECORDING, TIMED, &toolbox(keys), &out("'p'")])
            .input(&[r#"{"at":0,"ts":1,"k":"a","set":[5],"wm":5}"#, r#"{"at":0,"ts":6,"k":"a"}"#])
    };
    let skipping = job(", config = { bad_timer = 5, repeat_after = 100 }, on_error = 'skip'").run();
    skipping.gives(&[r#"["left","a",1,7]"#, r#"["left","a",2,7]"#]).says(&["1 bad"]);
    let failing = job(", config = { bad_timer = 5 }").run();
    failing
        .ends(1, &[r#"["left","a",1,7]"#])
        .says(&["the event-time timer of key \"a\" at 1970-01-01T00:00:00.005Z"]);
}

#[test]
fn what_a_processing_time_timer_emits_is_a_bad_record_at_an_event_time_window() {
    let window = "operators.w = { type = 'window', input = 'p', window = 'tumbling', size = '1s', aggregate = { n = 'count' } }";
    let job = Job::new(&[RECORDING, TIMED, &probe(""), window, &out("['w', 'w.errors']")]);
    let run = job.input(&[r#"{"at":0,"ts":1,"k":"a","pset":[5]}"#]).run();
    assert_eq!(
        run.says(&["no timestamp"]).pick(&["/position", "/record/on", "/n"]),
        ["null ptimer", "1"]
    );
}

#[test]
fn state_that_could_not_be_read_back_fails_the_record_that_stores_it() {
    let job = Job::new(&[SOURCE, TIMED, &toolbox(""), &out("'p'")])
        .input(&[r#"{"ts":1,"root_of":4}"#, r#"{"ts":2,"root_of":-1}"#]);
    job.run().ends(1, &[r#"["left",null,1,7]"#]).says(&["line 2", "NaN or infinity"]);
}
