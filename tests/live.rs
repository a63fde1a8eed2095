//! Jobs that read a pipe: results come while it is open, and time moves while it is silent.

use std::time::SystemTime;

use crate::support::{FINAL, Job, Live, SOURCE, TIMED, out, trace};

const STDIN: &str = "time_format = 'millis'\nsources.in = { type = 'stdin' }";
const PROBE: &str = "operators.p = { type = 'process', input = 'timed', key = 'k', component = 'GUESTS/probe-process.wasm' }";

fn window(input: &str, keys: &str) -> String {
    format!(
        "operators.w = {{ type = 'window', input = {input}, window = 'tumbling', aggregate = {{ n = 'count' }}, {keys} }}"
    )
}

fn on_one_and_three_workers(job: &Job, test: impl Fn(Live)) {
    for workers in [1, 3] {
        test(Live::start(job, workers));
    }
}

#[test]
fn a_window_appears_as_soon_as_it_closes() {
    on_one_and_three_workers(
        &Job::new(&[STDIN, TIMED, &window("'timed'", "size = '10ms'"), &out("'w'")]),
        |mut live| {
            live.send(r#"{"ts":1}"#);
            live.send(r#"{"ts":12,"wm":9}"#);
            assert_eq!(live.next_line(), r#"{"window_start":0,"window_end":10,"n":1}"#);
            live.close_input();
            live.finish().gives(&[r#"{"window_start":10,"window_end":20,"n":1}"#]);
        },
    );
}

#[test]
fn periodic_watermarks_are_asked_for_while_the_pipe_is_silent() {
    let timed =
        |keys: &str| format!("operators.timed = {{ type = 'timestamps', input = 'in', {keys} }}");
    let following_the_clock = timed(
        "component = 'GUESTS/toolbox.wasm', config = { clock_lag = 0 }, watermarks = 'periodic'",
    );
    on_one_and_three_workers(
        &Job::new(&[STDIN, &following_the_clock, &trace("'timed'")]),
        |mut live| {
            let (first, second) = (live.next_line(), live.next_line());
            assert!(first.starts_with("{\"watermark\":") && second > first);
        },
    );
    let on_an_interval = timed("field = 'ts', watermarks = 'ascending', interval = '50ms'");
    on_one_and_three_workers(
        &Job::new(&[STDIN, &on_an_interval, &trace("'timed'")]),
        |mut live| {
            live.send(r#"{"ts":5}"#);
            assert_eq!(
                [live.next_line(), live.next_line()],
                [r#"{"timestamp":5,"value":{"ts":5}}"#, r#"{"watermark":4}"#]
            );
            live.close_input();
            live.finish().gives(&[FINAL]);
        },
    );
}

#[test]
fn processing_time_timers_fire_while_the_pipe_is_silent() {
    on_one_and_three_workers(&Job::new(&[STDIN, TIMED, PROBE, &out("'p'")]), |mut live| {
        let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis();
        let due = now() + 300;
        live.send(&format!(r#"{{"ts":1,"k":"a","pset":[{due}]}}"#));
        live.next_line();
        assert_eq!(
            live.next_line(),
            format!(r#"{{"on":"ptimer","key":"a","ts":{due},"watermark":null,"count":1}}"#)
        );
        assert!(now() >= due);
    });
}

#[test]
fn windows_on_the_wall_clock_close_while_the_pipe_is_silent() {
    for (time, keys) in [
        ("processing", "size = '50ms'"),
        ("ingestion", "size = '50ms'"),
        ("processing", "size = '9999d', early = '50ms'"),
    ] {
        on_one_and_three_workers(
            &Job::new(&[&format!("time = '{time}'"), STDIN, &window("'in'", keys), &out("'w'")]),
            |mut live| {
                live.send("{}");
                assert!(live.next_line().ends_with(r#""n":1}"#));
            },
        );
    }
}

#[test]
fn an_idle_pipe_lets_a_file_go_on_without_ending_time() {
    let step = |name: &str, input: &str| {
        format!(
            "operators.{name} = {{ type = 'timestamps', input = '{input}', field = 'ts', watermarks = 'ascending', idle_after = '100ms' }}"
        )
    };
    let file = SOURCE.replace("sources.in", "sources.file");
    let job = Job::new(&[
        STDIN,
        &file,
        &step("a", "in"),
        &step("b", "file"),
        &window("['a', 'b']", "size = '10ms'"),
        &out("'w'"),
    ]);
    on_one_and_three_workers(&job.input(&[r#"{"ts":1}"#, r#"{"ts":15}"#]), |mut live| {
        assert_eq!(live.next_line(), r#"{"window_start":0,"window_end":10,"n":1}"#);
        live.send(r#"{"ts":16}"#);
        live.send(r#"{"ts":25}"#);
        assert_eq!(live.next_line(), r#"{"window_start":10,"window_end":20,"n":2}"#);
        live.close_input();
        live.finish().gives(&[r#"{"window_start":20,"window_end":30,"n":1}"#]);
    });
}

#[test]
fn a_closed_pipe_downstream_ends_the_job_quietly_even_in_a_burst_of_timers() {
    on_one_and_three_workers(&Job::new(&[STDIN, TIMED, PROBE, &out("'p'")]), |mut live| {
        live.send(r#"{"ts":0,"k":"a","set":[0],"chain":1000000000000,"wm":9000000000000000}"#);
        live.next_line();
        live.stop_reading();
        // On a busy machine the burst lasts long enough for the job to name its slow guest.
        let run = live.finish();
        let is_diagnosis =
            |line: &str| line.contains("is slow") || line.starts_with("  Make it do less");
        assert!(run.gives(&[]).stderr.lines().all(is_diagnosis), "{}", run.stderr);
    });
}

#[test]
fn a_closed_pipe_says_which_files_it_leaves_unfinished() {
    let copy = "sinks.copy = { type = 'file', input = 'in', path = 'copy.jsonl' }";
    let job = Job::new(&[SOURCE, &out("'in'"), copy]).file("in.jsonl", "{}\n".repeat(2_000_000));
    let mut live = Live::start(&job, 2);
    live.stop_reading();
    live.finish().gives(&[]).says(&["copy.jsonl is not complete"]);
}
