//! Resuming with a job that has been edited.

use crate::checkpoints::{ASCENDING, MILLIS, STDIN, SUMS, TO_FILE, event, forty, four_sums, sum};
use crate::support::{Job, Live, SOURCE, out};

#[test]
fn a_step_with_state_keeps_its_name_type_key_time_and_windows() {
    let changes = [
        ("sums", "totals", "step `sums` is gone"),
        ("key = 'k'", "key = 'ts'", r#"its key from ["k"] to ["ts"]"#),
        ("key = 'k'", "key = 'k', time = 'processing'", "its time from `event` to `processing`"),
        ("'10ms'", "'20ms'", "its windows from 10ms long to 20ms long"),
        ("'10ms'", "'10ms', offset = '1ms'", "to 10ms long offset by 1ms"),
        ("'tumbling', size", "'session', gap", "to sessions with a gap of 10ms"),
        (
            "aggregate = { n = 'count' }",
            "component = 'GUESTS/sampler.wasm', kind = 'window'",
            r#"its aggregates from { n = "count" } to a window function"#,
        ),
        (
            SUMS,
            "operators.sums = { type = 'map', input = 'timed', component = 'GUESTS/toolbox.wasm' }",
            "its type from `window` to `map`",
        ),
        ("timed", "stamped", "step `timed` is gone"),
        (
            "\"in.jsonl\"",
            "'in.jsonl', follow = true",
            "from files that are read once to followed files",
        ),
        ("\"in.jsonl\"", "'in.jsonl', arrival = 'ts'", "only one of the two is a replay"),
    ];
    let job = forty();
    job.stop_after(15);
    let (text, checkpoints, written) =
        (job.read("job.toml"), job.checkpoints(), job.read("out.jsonl"));
    for (from, to, reason) in changes {
        let edited = Job::new(&[&text.replace(from, to)]).read("job.toml");
        std::fs::write(job.path("job.toml"), edited).unwrap();
        job.resume(&[]).ends(2, &[]).says(&[reason]);
    }
    assert_eq!((job.checkpoints(), job.read("out.jsonl")), (checkpoints, written));
    let job = job.file("job.toml", text);
    job.resume(&["--drop-state", "sum"]).ends(2, &[]).says(&["did you mean `sums`?"]);
    job.edit("'10ms'", "'10ms', allowed_lateness = '1s'").resume(&[]).gives(&[]);
    assert_eq!(job.read("out.jsonl"), four_sums());
}

/// Feeds `lines`, and stops once they are in a checkpoint.
pub(super) fn feed(job: &Job, flags: &[&str], lines: &[String]) -> crate::support::Run {
    let mut live = Live::with_arguments(
        job,
        &[&["--checkpoint-dir", "state", "--checkpoint-every", "10ms"], flags].concat(),
    );
    let before = job.state(&[]).stdout;
    let read = before
        .split("read to line ")
        .nth(1)
        .map_or(0, |rest| rest.split([',', '\n', ':']).next().unwrap().parse().unwrap());
    lines.iter().for_each(|line| live.send(line));
    live.wait_for_checkpoint(job, &format!("read to line {}", read + lines.len()));
    live.stop()
}

#[test]
fn dropping_a_steps_state_keeps_its_watermark_and_all_else() {
    let job = Job::new(&[MILLIS, STDIN, ASCENDING, SUMS, &out("['sums', 'sums.late']")]);
    feed(&job, &[], &[event("a", 21), event("a", 22)]).gives(&[]);
    job.edit("'count'", "'max(ts)'");
    let after = [event("a", 3), event("a", 27), event("a", 30)];
    feed(&job, &["--drop-state", "sums"], &after).gives(&[&event("a", 3), &sum("a", 20, 27)]);
}

#[test]
fn a_new_component_and_config_go_on_with_the_state_if_they_can_read_its_version() {
    let step = "operators.p = { type = 'process', input = 'in', key = 'k', component = 'GUESTS/probe-unruly.wasm', config.label = 'old' }";
    let job = Job::new(&[STDIN, step, &out("'p'")]);
    let record = [event("a", 1)];
    feed(&job, &[], &record).gives(&[r#"{"key":"a","count":1,"label":"old"}"#]);
    feed(job.edit("'old'", "'new'"), &[], &record)
        .gives(&[r#"{"key":"a","count":2,"label":"new"}"#]);
    job.edit("probe-unruly.wasm', config.label = 'new'", "probe-process.wasm'");
    assert_eq!(feed(&job, &[], &record).pick(&["/on", "/count"]), ["record 3"]);

    let step = "operators.t = { type = 'timestamps', input = 'in', component = 'GUESTS/toolbox.wasm', watermarks = 'periodic' }";
    let job = Job::new(&[STDIN, step, &out("'t'")]);
    feed(&job, &[], &record).gives(&[&record[0]]);
    job.edit("toolbox.wasm'", "sampler.wasm', config = {}")
        .resume(&[])
        .ends(2, &[])
        .says(&["has state of version 7", "reads only [2, 1]"]);
    feed(&job, &["--drop-state", "t"], &record).gives(&[&record[0]]);
}

#[test]
fn steps_sinks_and_files_that_are_added_get_all_that_follows_the_cut() {
    // At the cut, `early` has ended, and the start of `late` has been read but not merged.
    let lines = |key, times: std::ops::Range<i64>| {
        times.map(|time| event(key, time) + "\n").collect::<String>()
    };
    let job = Job::new(&[MILLIS, &SOURCE.replace("in.jsonl", "in/*"), ASCENDING, SUMS, TO_FILE])
        .file("in/early", lines("e", 0..2))
        .file("in/late", lines("l", 100..110))
        .file("in/main", lines("a", 0..40));
    job.stop_after(25);
    let added = "operators.all = { type = 'window', input = 'timed', window = 'tumbling', size = '100ms', aggregate = { n = 'count' } }
        sinks.all = { type = 'stdout', input = 'all' }";
    let job = job.file("in/added", lines("n", 110..113));
    let run = job.edit(TO_FILE, &format!("{TO_FILE}\n{added}")).resume(&["--parallelism", "2"]);
    // Only the first record of `late` came before the cut, as none has a watermark before its first.
    assert_eq!(run.pick(&["/window_start", "/n"])[1..], ["100 12"]);
    let rest = [
        sum("a", 0, 10),
        sum("e", 0, 2),
        sum("a", 10, 10),
        sum("a", 20, 10),
        sum("a", 30, 10),
        sum("l", 100, 10),
        sum("n", 110, 3),
    ];
    assert_eq!(job.read("out.jsonl").lines().collect::<Vec<_>>(), rest);
}

#[test]
fn a_renamed_sink_does_not_empty_its_file_unasked() {
    let job = forty();
    let written = job.stop_after(25).read("out.jsonl");
    job.edit("sinks.out", "sinks.results");
    job.resume(&[])
        .ends(2, &[])
        .says(&["sink `results` is new or has a new path, and would empty out.jsonl"]);
    assert!(!written.is_empty() && job.read("out.jsonl") == written);
    job.resume(&["--drop-state", "sinks.results"])
        .says(&["the state of `sinks.results` is dropped"]);
    assert_eq!(written + &job.read("out.jsonl"), four_sums());
}

#[test]
fn a_sinks_file_is_not_continued_in_another_format() {
    let (jsonl, csv) = ("format = 'jsonl'", "format = 'csv'");
    for (before, after) in [
        (jsonl, csv),
        (csv, jsonl),
        (csv, "delimiter = ';', format = 'csv'"),
        (csv, "columns = ['n'], format = 'csv'"),
    ] {
        let job = forty();
        job.edit("path = 'out.jsonl'", &format!("path = 'out', {before}")).stop_after(25);
        let written = job.read("out");
        job.edit(before, after)
            .resume(&[])
            .ends(2, &[])
            .says(&["with another format, delimiter or columns"]);
        assert_eq!(job.read("out"), written);
    }
}
