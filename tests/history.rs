//! A source with `after`, which starts when another has ended.

use std::collections::BTreeMap;
use std::fs::OpenOptions;
use std::io::Write;
use std::ops::Range;

use serde_json::json;

use crate::checkpoints::{event, sum};
use crate::support::{Host, Job, Live, Run, eventually, long_or_short, out};

const MILLIS: &str = "time_format = 'millis'";
const HISTORY: &str = "sources.history = { type = 'file', path = 'old/*.jsonl' }";
const FOLLOWED: &str =
    "sources.in = { type = 'file', path = 'new.jsonl', follow = true, after = 'history' }";
const RULES: &str = "type = 'timestamps', field = 'ts', watermarks = 'ascending'";
const COUNTS: &str =
    "type = 'window', key = 'k', window = 'tumbling', size = '10ms', aggregate = { n = 'count' }";

fn events(times: impl IntoIterator<Item = i64>) -> String {
    times.into_iter().map(|time| event("a", time) + "\n").collect()
}

fn append(job: &Job, name: &str, lines: &str) {
    let mut file = OpenOptions::new().create(true).append(true).open(job.path(name)).unwrap();
    file.write_all(lines.as_bytes()).unwrap();
}

/// The two sources meet in one `timestamps` step, at the window, or after steps of their own. `more` is for those steps.
fn wirings(more: &str) -> [String; 3] {
    let apart = format!(
        "operators.before = {{ {RULES}, input = 'history'{more} }}\noperators.timed = {{ {RULES}, input = 'in'{more} }}"
    );
    let maps = "operators.x = { type = 'map', input = 'before', where = 'ts >= 0' }\noperators.y = { type = 'map', input = 'timed', where = 'ts >= 0' }";
    [
        (format!("operators.timed = {{ {RULES}, input = ['history', 'in']{more} }}"), "'timed'"),
        (apart.clone(), "['before', 'timed']"),
        (format!("{apart}\n{maps}"), "['x', 'y']"),
    ]
    .map(|(steps, input)| format!("{steps}\noperators.sums = {{ {COUNTS}, input = {input} }}"))
}

/// Up to 35, in files of which the one that reaches furthest runs out first.
fn with_history(job: Job) -> Job {
    job.file("old/a.jsonl", events([1, 2, 35]))
        .file("old/b.jsonl", events([3, 11, 12]))
        .file("old/c.jsonl", events([21]))
}

#[test]
fn the_watermark_carries_on_and_fires_nothing_early() {
    for (wiring, workers) in wirings("").iter().zip([1, 2, 3]) {
        let job = with_history(Job::new(&[
            MILLIS,
            HISTORY,
            FOLLOWED,
            wiring,
            &out("['sums', 'sums.late']"),
        ]));
        let job = job.file("new.jsonl", "");
        let mut live = Live::start(&job, workers);
        live.gives(&[&sum("a", 0, 3), &sum("a", 10, 2), &sum("a", 20, 1)]);
        append(&job, "new.jsonl", &events([29, 36, 40]));
        live.gives(&[&event("a", 29), &sum("a", 30, 2)]);
        live.stop().gives(&[]).says(&["1 late"]);
    }
}

#[test]
fn another_source_does_not_take_the_watermark_past_the_seam() {
    let other = format!(
        "sources.other = {{ type = 'file', path = 'other.jsonl', follow = true }}\noperators.ahead = {{ {RULES}, input = 'other' }}"
    );
    for wiring in wirings("") {
        let wiring = wiring
            .replace("'count' }, input = 'timed'", "'count' }, input = ['timed']")
            .replace("'count' }, input = [", "'count' }, input = ['ahead', ");
        let job = with_history(Job::new(&[
            MILLIS,
            HISTORY,
            FOLLOWED,
            &other,
            &wiring,
            &out("['sums', 'sums.late']"),
        ]));
        let job = job.file("new.jsonl", "").file("other.jsonl", events([1000]));
        let mut live = Live::resume(&job, 2);
        live.gives(&[&sum("a", 0, 3), &sum("a", 10, 2), &sum("a", 20, 1)]);
        live.stop().gives(&[]);
        append(&job, "other.jsonl", &events([2000]));
        let mut live = Live::resume(&job, 3);
        live.wait_for_checkpoint(&job, "read to line 2");
        append(&job, "new.jsonl", &events([36, 40]));
        live.gives(&[&sum("a", 30, 2)]);
    }
}

#[test]
fn silence_counts_only_from_the_seam() {
    let piped = "sources.history.type = 'stdin'";
    for wiring in wirings(", idle_after = '1ms', advance_after = '1ms'") {
        let job = Job::new(&[MILLIS, piped, FOLLOWED, &wiring, &out("['sums', 'sums.late']")])
            .file("new.jsonl", "");
        let mut live = Live::resume(&job, 2);
        // Each wait is far longer than the silence that would let time go on.
        for (line, time) in [1, 8, 9].into_iter().enumerate() {
            live.send(&event("a", time));
            live.wait_for_checkpoint(&job, &format!("read to line {}", line + 1));
        }
        live.close_input();
        live.gives(&[&sum("a", 0, 3)]);
    }
}

/// Three files that overlap, each with a record behind its own watermark now and then.
fn years(records: i64) -> [Vec<i64>; 3] {
    let file = |start: i64| {
        (0..records).map(move |index| start + index * 2 - if index % 97 == 96 { 40 } else { 0 })
    };
    [0, 7, records].map(|start| file(start).collect())
}

/// What a job gives on `years` and then `later`, by the definition of the merge: a record is late if its own
/// file's watermark has passed its window.
fn expected(files: &[Vec<i64>], later: Range<i64>) -> (String, usize) {
    let (mut counts, mut late) = (BTreeMap::new(), 0);
    for file in files.iter().chain([&later.clone().collect()]) {
        let mut highest = i64::MIN;
        for &time in file {
            let start = time.div_euclid(10) * 10;
            match highest >= start + 10 {
                true => late += 1,
                false => *counts.entry(start).or_insert(0) += 1,
            }
            highest = highest.max(time);
        }
    }
    let closed = counts.into_iter().filter(|(start, _)| start + 10 < later.end);
    (closed.map(|(start, count)| sum("a", start, count) + "\n").collect(), late)
}

fn long_history(wiring: &str, records: i64) -> (Job, String, usize) {
    let sinks = "sinks.out = { type = 'file', path = 'out.jsonl', input = 'sums' }\nsinks.late = { type = 'file', path = 'late.jsonl', input = 'sums.late' }";
    let (files, later) = (years(records), 3 * records - 2..3 * records + 500);
    let mut job = Job::new(&[MILLIS, HISTORY, FOLLOWED, wiring, sinks])
        .file("new.jsonl", events(later.clone()));
    for (index, times) in files.iter().enumerate() {
        job = job.file(&format!("old/{index}.jsonl"), events(times.iter().copied()));
    }
    let (results, late) = expected(&files, later);
    (job, results, late)
}

fn written(job: &Job) -> usize {
    job.path("out.jsonl").metadata().map_or(0, |file| file.len() as usize)
}

#[test]
fn history_in_a_live_job_merges_by_watermark_whatever_kills_it() {
    for wiring in wirings("") {
        let (job, results, late) = long_history(&wiring, long_or_short(200_000, 15_000) as i64);
        // The last two are at the seam and after it.
        let sizes =
            [0, results.len() / 3, results.len() * 2 / 3, results.len() - 3000, results.len()];
        for (run, size) in sizes.into_iter().enumerate() {
            let mut live = Live::resume(&job, 1 + run % 3);
            let before = job.checkpoints();
            live.wait_for("more results", |_| {
                written(&job) >= size && (run > 0 || job.checkpoints() != before)
            });
            live.kill();
        }
        let mut live = Live::resume(&job, 2);
        live.wait_until_it_says("resuming from");
        live.wait_for_checkpoint(&job, "new.jsonl: read to line 502");
        live.wait_for("all results", |_| written(&job) >= results.len());
        live.stop().gives(&[]);
        assert!(job.read("out.jsonl") == results, "{wiring}");
        assert_eq!(job.read("late.jsonl").lines().count(), late);
    }
}

#[test]
fn windows_close_while_history_is_read() {
    for wiring in wirings("") {
        let (job, results, _) = long_history(&format!("limits.state = '64KiB'\n{wiring}"), 5000);
        let mut live = Live::start(&job, 2);
        live.wait_for("all results", |_| written(&job) >= results.len());
        assert_eq!(job.read("out.jsonl"), results);
    }
}

#[test]
fn a_finite_job_reads_a_chain_of_sources_in_order() {
    let job = Job::new(&[
        "sources.a = { type = 'file', path = 'a.jsonl', after = 'b' }",
        "sources.b = { type = 'file', path = 'b.jsonl', after = 'c' }",
        "sources.c = { type = 'file', path = 'c?.jsonl' }",
        &format!("operators.timed = {{ {RULES}, input = ['a', 'b', 'c'] }}"),
        "sinks.out = { type = 'stdout', input = 'timed', trace = true }",
    ]);
    let job = job.file("c1.jsonl", events([10, 30])).file("c2.jsonl", events([20, 40]));
    let job = job.file("b.jsonl", events([5, 50])).file("a.jsonl", events([45, 60]));
    assert_eq!(job.run().times(), "t10 t20 w9 t30 w19 t40 w29 w39 t5 t50 w49 t45 t60 w59 end");
    let whole = job.run_on(1).stdout;
    for records in 1..7 {
        let job = Job::new(&[&job
            .read("job.toml")
            .replace("path = '", &format!("path = '{}/", job.path("").display()))
            .replace("'stdout'", "'file', path = 'out.jsonl'")]);
        job.stop_after(records).resume(&["--parallelism", "2"]).gives(&[]);
        assert_eq!(job.read("out.jsonl"), whole, "stopped after {records}");
    }
}

#[test]
fn a_source_beside_the_two_is_merged_with_them_in_one_order() {
    let steps = [
        HISTORY,
        "sources.in = { type = 'file', path = 'new/*.jsonl', after = 'history' }",
        "sources.other = { type = 'file', path = 'other.jsonl' }",
        &format!("operators.timed = {{ {RULES}, input = ['history', 'in', 'other'] }}"),
        "sinks.out = { type = 'file', path = 'out.jsonl', input = 'timed', trace = true }",
    ];
    let job = || {
        let job = with_history(Job::new(&steps)).file("other.jsonl", events((0..60).step_by(6)));
        job.file("new/a.jsonl", events([36, 44, 50])).file("new/b.jsonl", events([37, 43]))
    };
    let whole = job();
    whole.run().gives(&[]);
    let trace = whole.sh("cat out.jsonl").times();
    // The new files start at the rank 35, where they tie and so go by path.
    let records: Vec<_> = trace.split(' ').filter(|each| each.starts_with('t')).collect();
    assert_eq!(
        records.join(" "),
        "t1 t3 t21 t0 t6 t2 t35 t11 t12 t12 t18 t24 t30 t36 t36 t44 t37 t42 t43 t48 t50 t54"
    );
    for records in (6..21).step_by(2) {
        let job = job();
        job.stop_after(records).resume(&["--parallelism", "3"]).gives(&[]);
        assert_eq!(job.read("out.jsonl"), whole.read("out.jsonl"), "stopped after {records}");
    }
}

#[test]
fn history_can_be_removed_once_it_has_been_read() {
    let [_, apart, _] = wirings("");
    let job = Job::new(&[
        MILLIS,
        "sources.history.type = 'stdin'",
        FOLLOWED,
        &apart,
        &out("['sums', 'sums.late']"),
    ])
    .file("new.jsonl", events([3, 13]));
    let (both, alone) = (job.read("job.toml"), [MILLIS, &FOLLOWED.replace(", after = 'history'", ""), &format!("operators.timed = {{ {RULES}, input = 'in' }}\noperators.sums = {{ {COUNTS}, input = 'timed' }}"), &out("['sums', 'sums.late']")].join("\n"));
    let mut live = Live::resume(&job, 1);
    live.send(&event("a", 12));
    live.wait_for_checkpoint(&job, "stdin: read to line 1");
    live.stop().gives(&[]);
    let job = job.file("job.toml", &alone);
    job.resume(&[])
        .ends(2, &[])
        .says(&["step `history` is gone, and its history has not been read to its end"]);

    let job = job.file("job.toml", both);
    let mut live = Live::resume(&job, 2);
    live.close_input();
    live.gives(&[&event("a", 3)]).wait_for_checkpoint(&job, "new.jsonl: read to line 2");
    live.stop().gives(&[]);
    let job = job.file("job.toml", alone);
    append(&job, "new.jsonl", &events([4, 20]));
    Live::resume(&job, 3).gives(&[&event("a", 4), &sum("a", 10, 2)]);
}

#[test]
fn a_host_reads_a_history_a_second_time_only_if_it_is_told_to() {
    let (host, job) = (Host::running(), Job::new(&[]).file("old/1.jsonl", events([1, 2])));
    let admin = host.admin();
    let deploy = |name: &str, lines: &[&str], flags: &str| {
        let lines = [&[&*format!("name = '{name}'")], lines].concat().join("\n");
        std::fs::write(job.path("job.toml"), lines).unwrap();
        admin.sh(&job, &format!("plimsoll deploy job.toml {flags}"))
    };
    let both =
        [HISTORY, "sources.in = { type = 'http', after = 'history' }", &out("['history', 'in']")];
    deploy("j", &both, "").gives(&[]);
    admin.post("j", events([3]));
    admin.wait_until("j", "read", 3);
    admin.sh(&job, "plimsoll savepoint j read").ends(0, &[]);
    for (name, read_again) in [("j", json!(["in"])), ("copy", json!([]))] {
        let dry_run = deploy(name, &both, "--from j:read --dry-run --json").stdout;
        assert_eq!(dry_run.parse::<serde_json::Value>().unwrap()["read_again"], read_again);
    }
    deploy("j", &["sources.in.type = 'http'", &out("'in'")], "").gives(&[]);
    admin
        .sh(&job, "plimsoll rollback j")
        .ends(2, &[])
        .says(&["a second time", "--drop-state history"]);
    admin.sh(&job, "plimsoll rollback j --drop-state history").says(&["`history` starts anew"]);
    let times = admin.results("j", 5).into_iter().map(|result| result["ts"].as_i64().unwrap());
    assert_eq!(Vec::from_iter(times), [1, 2, 3, 1, 2]);
}

#[test]
fn a_table_comes_after_another() {
    let table = |name: &str, options: &str| {
        format!(
            "CREATE TABLE {name} (k STRING, ts BIGINT, WATERMARK FOR ts AS ts - INTERVAL '0.001' SECOND) WITH ('connector' = 'filesystem', 'format' = 'json', {options});"
        )
    };
    let job = with_history(Job::sql(&[
        &table("history", "'path' = 'old/*.jsonl'"),
        &table(
            "recent",
            "'path' = 'new.jsonl', 'source.monitor-interval' = '1s', 'after' = 'history'",
        ),
        "CREATE VIEW every AS SELECT * FROM history UNION ALL SELECT * FROM recent;",
        "SELECT MIN(ts) AS ts, COUNT(*) AS n FROM TABLE(TUMBLE(TABLE every, DESCRIPTOR(ts), INTERVAL '0.01' SECOND)) GROUP BY window_start, window_end",
    ]));
    let mut live = Live::start(&job, 2);
    live.gives(&[r#"{"ts":1,"n":3}"#, r#"{"ts":11,"n":2}"#, r#"{"ts":21,"n":1}"#]);
    append(&job, "new.jsonl", &events([36, 40]));
    live.gives(&[r#"{"ts":35,"n":2}"#]);
    job.edit("SELECT * FROM history UNION ALL ", "")
        .refused()
        .says(&["no query reads a table called `history`"]);
}

#[test]
fn posts_wait_for_the_history_and_why_says_so() {
    let host = Host::running();
    let tenant = host.tenant("harbour", json!({}));
    let job = "CREATE TABLE history (ts AS n * 5, n BIGINT, WATERMARK FOR ts AS ts) WITH ('connector' = 'datagen', 'rows-per-second' = '1', 'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '100000', 'number-of-rows' = '100000');
         CREATE TABLE `in` (ts BIGINT, WATERMARK FOR ts AS ts) WITH ('connector' = 'http', 'after' = 'history');
         CREATE TABLE `out` WITH ('connector' = 'print') AS SELECT ts FROM history UNION ALL SELECT ts FROM `in`";
    tenant.deploy("all", job);
    tenant.post("all", r#"{"ts":-1}"#);
    assert_eq!(tenant.results("all", 1)[0], json!({"ts": 0}));
    eventually("the reason", || {
        tenant
            .get("jobs/all")
            .to_string()
            .contains("Source `in` starts when `history` has ended, which is being read.")
    });
    // A swap in the middle of the history goes on with it, and here brings its end forward.
    tenant.deploy("all", &job.replace("'1'", "'1000'").replace("rows' = '100000'", "rows' = '50'"));
    let expected: Vec<_> = (0..50).map(|n| n * 5).chain([-1]).map(|ts| json!({"ts": ts})).collect();
    assert_eq!(tenant.results("all", 51), expected);
}

#[test]
fn a_drain_reads_the_history_and_then_the_posts() {
    let host = Host::running();
    let ([_, apart, _], admin) = (wirings(""), host.admin());
    let (files, later) = (years(5000), 14_998..15_000);
    let job = Job::new(&[]).file("0.jsonl", events(files[2].iter().copied()));
    let history =
        format!("sources.history = {{ type = 'file', path = {:?} }}", job.path("0.jsonl"));
    let posted = "sources.in = { type = 'http', after = 'history' }";
    admin.deploy("all", &[MILLIS, &history, posted, &apart, &out("'sums'")].join("\n"));
    admin.post("all", events(later));
    assert_eq!(admin.ask("POST", "jobs/all/stop?drain=true", "").is(200)["read"], 5002);
    assert_eq!(
        admin.results("all", 1000)[999],
        json!({"k": "a", "window_start": 14_990, "window_end": 15_000, "n": 7})
    );
}

#[test]
fn several_processes_cross_the_seam_together() {
    let [shared, ..] = wirings("");
    let (job, results, _) = long_history(&shared, 2000);
    let mut processes = job.start_processes(2, &["--parallelism", "2"]);
    processes[0].wait_for("all results", |_| written(&job) >= results.len());
    assert_eq!(job.read("out.jsonl"), results);
}

#[test]
fn what_could_never_start_is_refused() {
    let refusal = |from: &str, to: &str| -> Run {
        let job = with_history(Job::new(&[HISTORY, FOLLOWED, &out("['history', 'in']")]));
        job.edit(from, to).refused()
    };
    refusal("after = 'history'", "after = 'histroy'").says(&[
        "job.toml:2:",
        "no source is called `histroy`",
        "did you mean `history`?",
    ]);
    refusal("*.jsonl'", "*.jsonl', follow = true")
        .says(&["`history` never ends, so nothing can come after it", "without `follow`"]);
    refusal(
        "path = 'new.jsonl', follow = true, after = 'history'",
        "path = 'old/a.jsonl', after = 'in'",
    )
    .says(&["`in` is after `in`"]);
    let job = with_history(Job::new(&[
        "sources.a = { type = 'file', path = 'old/a.jsonl', after = 'b' }",
        "sources.b = { type = 'file', path = 'old/b.jsonl', after = 'a' }",
        &out("['a', 'b']"),
    ]));
    job.refused().says(&[
        "none of these could start: `a` is after `b` is after `a`",
        "remove `after` from the source that is to be read first",
    ]);
    job.edit("after = 'a'", "arrival = 'ts'")
        .edit("after = 'b'", "after = 'b', arrival = 'ts'")
        .refused()
        .says(&["makes this job a replay"]);
}

#[test]
fn a_stop_takes_nothing_from_a_pipe_that_waits_for_its_history() {
    let sources = "sources.history.type = 'stdin'\nsources.in = { type = 'file', path = 'pipe', after = 'history' }";
    let job = Job::new(&[sources, &out("['history', 'in']")]);
    assert!(job.shell("mkfifo pipe").status().unwrap().success());
    // Opened for reading too, it keeps its lines between the runs.
    let mut pipe = OpenOptions::new().read(true).write(true).open(job.path("pipe")).unwrap();
    pipe.write_all(events([2]).as_bytes()).unwrap();
    let mut live = Live::resume(&job, 2);
    live.send(&event("a", 1));
    live.gives(&[&event("a", 1)]).wait_for_checkpoint(&job, "stdin: read to line 1");
    live.stop().gives(&[]);
    pipe.write_all(events([3]).as_bytes()).unwrap();
    let mut live = Live::resume(&job, 2);
    live.close_input();
    live.gives(&[&event("a", 2), &event("a", 3)]);
}
