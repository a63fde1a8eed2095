//! One wrong clock must not make the other records late.

use std::time::SystemTime;

use crate::checkpoints::ASCENDING;
use crate::support::{Job, Live, RECORDING, SOURCE, trace};

const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
/// 2024-01-01, and twenty years later.
const START: i64 = 1_704_067_200_000;
const FUTURE: i64 = START + 7305 * DAY;

const COUNTS: &str = "time_format = 'millis'
operators.counts = { type = 'window', input = 'timed', window = 'tumbling', size = '1m', aggregate.n = 'count' }
sinks.out = { type = 'stdout', input = ['counts', 'counts.late'] }";

fn lines(times: impl IntoIterator<Item = i64>) -> String {
    times.into_iter().map(|time| format!("{{\"ts\":{time},\"wm\":{}}}\n", time - 1)).collect()
}

fn count(start: i64, count: usize) -> String {
    format!(r#"{{"window_start":{start},"window_end":{},"n":{count}}}"#, start + MINUTE)
}

fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

/// Each way in which a step can come by its watermarks.
fn steps() -> [String; 4] {
    let guest = |watermarks| {
        format!(
            "operators.timed = {{ type = 'timestamps', input = 'in', component = 'GUESTS/probe-extractor.wasm', config.lag = 1, {watermarks} }}"
        )
    };
    let [ascending, periodic, punctuated] =
        ["ascending", "periodic", "punctuated"].map(|kind| guest(format!("watermarks = '{kind}'")));
    [ASCENDING.into(), ascending, periodic, punctuated]
}

#[test]
fn a_leap_goes_to_its_own_window_wherever_it_stands() {
    let every_tenth: Vec<i64> = (0..600).step_by(10).collect();
    for wrong in [
        vec![0],
        vec![1],
        (0..11).collect(),
        (0..600).step_by(2).collect(),
        vec![599],
        (100..199).collect(),
        every_tenth,
    ] {
        let time = |index: i64| if wrong.contains(&index) { FUTURE } else { START + 1000 * index };
        let right_in = |minute: i64| {
            (60 * minute..60 * (minute + 1)).filter(|index| !wrong.contains(index)).count()
        };
        let minutes = (0..10).filter(|&minute| right_in(minute) > 0);
        let mut expected: Vec<_> =
            minutes.map(|minute| count(START + minute * MINUTE, right_in(minute))).collect();
        expected.push(count(FUTURE, wrong.len()));
        for step in steps() {
            let job =
                Job::new(&[SOURCE, &step, COUNTS]).file("in.jsonl", lines((0..600).map(time)));
            let place = format!(
                "in.jsonl, line {}: its timestamp 2044-01-01T00:00:00Z is over a year",
                wrong[0] + 1
            );
            let run = job.run();
            run.says(&[&place, "0 late"]);
            assert_eq!(run.stdout.lines().collect::<Vec<_>>(), expected, "{step} {wrong:?}");
        }
    }
}

#[test]
fn batches_and_plain_calls_agree_on_leaps() {
    let times = (0..300).map(|index| if index % 7 == 0 { FUTURE } else { START + index });
    for step in steps() {
        Job::new(&[SOURCE, &step, &trace("'timed'")])
            .file("in.jsonl", lines(times.clone()))
            .verified();
    }
}

#[test]
fn a_first_record_is_judged_however_long_the_records_are() {
    let long = |time| format!(r#"{{"ts":{time},"padding":"{}"}}"#, "x".repeat(100_000)) + "\n";
    let job = Job::new(&[SOURCE, ASCENDING, COUNTS])
        .file("in.jsonl", [FUTURE, START, START + 1].map(long).concat());
    job.run().gives(&[&count(START, 2), &count(FUTURE, 1)]);
}

#[test]
fn a_year_is_no_leap_and_the_hundredth_in_a_row_moves_time_on() {
    let times = |times: Vec<i64>| {
        Job::new(&[SOURCE, ASCENDING, &trace("'timed'")])
            .file("in.jsonl", lines(times))
            .run()
            .times()
    };
    let (year, beyond) = (366 * DAY, 732 * DAY + 1);
    assert_eq!(
        times(vec![0, 0, year, beyond]),
        format!("t0 w-1 t0 t{year} w{} t{beyond} w{} end", year - 1, beyond - 1)
    );

    let gap = times([vec![0; 20], (FUTURE..FUTURE + 101).collect()].concat());
    let watermarks: Vec<_> = gap.split(' ').filter(|each| each.starts_with('w')).collect();
    assert_eq!(
        watermarks,
        ["w-1".into(), format!("w{}", FUTURE + 98), format!("w{}", FUTURE + 99)]
    );
}

#[test]
fn max_ahead_takes_the_place_of_the_default() {
    let step = ASCENDING.replace(" }", ", max_ahead = '20000d' }");
    let job =
        Job::new(&[SOURCE, &step, COUNTS]).file("in.jsonl", lines([START, FUTURE, START + 1]));
    job.run().gives(&[&count(START, 1), lines([START + 1]).trim(), &count(FUTURE, 1)]);
}

#[test]
fn sql_has_the_same_default() {
    Job::sql(&[
        "CREATE TABLE t (ts BIGINT, moment AS TO_TIMESTAMP_LTZ(ts, 3), WATERMARK FOR moment AS moment)",
        "WITH ('connector' = 'filesystem', 'path' = 'in.jsonl', 'format' = 'json');",
        "SELECT COUNT(*) AS n FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(moment), INTERVAL '1' MINUTE)) GROUP BY window_start, window_end;",
    ])
    .file("in.jsonl", lines([FUTURE, START, START + 1, FUTURE, START + 2]))
    .run()
    .gives(&[r#"{"n":3}"#, r#"{"n":2}"#]);
}

#[test]
fn a_live_job_does_not_believe_a_clock_that_is_hours_fast_even_first_and_alone() {
    let step = ASCENDING.replace(" }", ", interval = 'record' }");
    let start = now() / MINUTE * MINUTE - 10 * MINUTE;
    let job = Job::new(&[&SOURCE.replace(" }", ", follow = true }"), &step, COUNTS])
        .file("in.jsonl", lines([start + 2 * HOUR]));
    let mut live = Live::start(&job, 2);
    live.wait_until_it_says("over an hour beyond both its partition's time and the clock");
    let times = [start, start + 3 * HOUR, start + 1, start + 30 * MINUTE];
    job.sh(&format!("printf '%s' '{}' >>in.jsonl", lines(times))).gives(&[]);
    live.gives(&[&count(start, 2)]);
    live.stop().gives(&[]).says(&["5 read", "0 late"]);
}

#[test]
fn a_pipe_holds_its_first_record_against_the_clock() {
    let job = Job::new(&["sources.in.type = 'stdin'", ASCENDING, COUNTS]);
    let (mut live, far) = (Live::start(&job, 1), now() / MINUTE * MINUTE + 400 * DAY);
    live.send(lines([far]).trim());
    live.wait_until_it_says("moves no watermark");
    live.send(lines([START, START + MINUTE]).trim());
    live.gives(&[&count(START, 1)]).close_input();
    live.finish().gives(&[&count(START + MINUTE, 1), &count(far, 1)]);
}

#[test]
fn a_replay_judges_by_its_arrivals() {
    let arrivals = [0, 9 * HOUR, 1, MINUTE].into_iter().zip(0..);
    let arrivals = arrivals.map(|(time, second)| {
        format!("{{\"ts\":{},\"at\":{}}}\n", START + time, START + 1000 * second)
    });
    Job::new(&[RECORDING, ASCENDING, COUNTS])
        .file("in.jsonl", arrivals.collect::<String>())
        .run()
        .gives(&[&count(START, 2), &count(START + MINUTE, 1), &count(START + 9 * HOUR, 1)]);
}

#[test]
fn bad_records_before_the_first_timestamp_do_not_hide_that_it_leaps() {
    let step = ASCENDING.replace(" }", ", on_error = 'skip' }");
    for junk in [14, 15, 500] {
        let text = "{}\n".repeat(junk) + &lines([FUTURE].into_iter().chain(START..START + 300));
        let job = Job::new(&[SOURCE, &step, COUNTS]).file("in.jsonl", text);
        job.run().gives(&[&count(START, 300), &count(FUTURE, 1)]);
    }
}

#[test]
fn a_followed_backlogs_first_record_is_compared_with_the_next() {
    let long = |time| format!(r#"{{"ts":{time},"padding":"{}"}}"#, "x".repeat(2000)) + "\n";
    let times = [START, START - 800 * DAY, START - 800 * DAY + 1, START - 799 * DAY];
    let step = ASCENDING.replace(" }", ", interval = 'record' }");
    let job = Job::new(&[&SOURCE.replace(" }", ", follow = true }"), &step, COUNTS]);
    let job = job.file("in.jsonl", times.map(long).concat());
    Live::start(&job, 1).gives(&[&count(START - 800 * DAY, 2)]);
}

#[test]
fn clocks_that_are_stuck_in_1970_do_not_keep_windows_open() {
    let times = (0..300).map(|index| if index % 50 == 0 { 0 } else { START + 1000 * index });
    let job = Job::new(&["sources.in.type = 'stdin'", ASCENDING, COUNTS]);
    let mut live = Live::start(&job, 1);
    live.send(lines(times).trim());
    // Time moves on once the others outnumber them by a hundred, and by then three have come.
    live.gives(&[&count(0, 3), &count(START, 58)]);
}

#[test]
fn a_partition_whose_clock_is_fast_does_not_hold_the_others_back() {
    let start = now() / MINUTE * MINUTE - 10 * MINUTE;
    for keys in [" }", ", idle_after = '1s' }"] {
        let source = "sources.in = { type = 'file', path = '?.jsonl', follow = true }";
        let job = Job::new(&[source, &ASCENDING.replace(" }", keys), COUNTS])
            .file("a.jsonl", lines([start, start + 1, start + MINUTE]))
            .file("b.jsonl", lines([start + 9 * HOUR]));
        Live::start(&job, 2).gives(&[&count(start, 2)]);
    }
}

#[test]
fn a_partition_whose_clock_was_fast_holds_nothing_back_after_a_restart() {
    let start = now() / MINUTE * MINUTE - 10 * MINUTE;
    let source = "sources.in = { type = 'file', path = '?.jsonl', follow = true }";
    let job = Job::new(&[source, ASCENDING, COUNTS])
        .file("a.jsonl", lines([start, start + MINUTE]))
        .file("b.jsonl", lines([start + 9 * HOUR]));
    let mut live = Live::resume(&job, 2);
    live.gives(&[&count(start, 1)]);
    live.stop();
    job.append("a.jsonl", &lines([start + 2 * MINUTE]));
    Live::resume(&job, 1).gives(&[&count(start + MINUTE, 1)]);
}

#[test]
fn a_live_job_believes_the_present_at_once_after_a_clock_that_was_never_set() {
    let start = now() / MINUTE * MINUTE - 10 * MINUTE;
    let step = ASCENDING.replace(" }", ", interval = 'record' }");
    let job = Job::new(&[&SOURCE.replace(" }", ", follow = true }"), &step, COUNTS])
        .file("in.jsonl", lines([0, start, start + MINUTE]));
    Live::start(&job, 1).gives(&[&count(0, 1), &count(start, 1)]);
}
