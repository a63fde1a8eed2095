//! Aggregates that are added to a step with state, or removed from it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::checkpoints::edits::feed;
use crate::checkpoints::format::fixture;
use crate::checkpoints::{ASCENDING, MILLIS, STDIN, SUMS, event};
use crate::support::{Host, Job, Live, Run, eventually, out};

const DELAYED: &str = "operators.timed = { type = 'timestamps', input = 'in', field = 'ts', watermarks = 'bounded', max_delay = '20ms' }";

fn parsed(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn value_of(id: i64) -> i64 {
    id * 37 % 101
}

/// Times are out of order by more than the delay, and keys come and go.
fn disordered(ids: std::ops::Range<i64>) -> Vec<String> {
    let record = |id: i64| {
        let (key, time) = ((id * 7 % 5 + id / 25) % 9, id * 3 - id * 13 % 31);
        json!({"id": id, "k": key, "v": value_of(id), "ts": 100 + time}).to_string()
    };
    ids.map(record).collect()
}

/// Feeds the last lines, and lets the input end.
fn finish(job: &Job, flags: &[&str], lines: &[String]) -> Run {
    let mut live = Live::with_arguments(job, &[&["--checkpoint-dir", "state"], flags].concat());
    lines.iter().for_each(|line| live.send(line));
    live.close_input();
    let run = live.finish();
    assert_eq!(run.status, 0, "{}", run.stderr);
    run
}

#[test]
fn in_windows_of_every_shape_a_new_aggregate_is_whole_or_null() {
    let shapes = [
        "window = 'tumbling', size = '50ms', allowed_lateness = '30ms'",
        "window = 'sliding', size = '60ms', slide = '20ms', allowed_lateness = '10ms'",
        "window = 'cumulate', size = '100ms', step = '20ms'",
        "window = 'session', gap = '14ms'",
        "window = 'count', size = 4, slide = 2",
        "window = 'global'",
        "window = 'session', gap = '20ms', trigger = { component = 'GUESTS/sampler.wasm', function = 'Pairs' }",
        "window = 'sliding', size = '60ms', slide = '30ms', trigger = { component = 'GUESTS/sampler.wasm', function = 'Closing' }",
    ];
    let versions = [
        "ids = 'list(id)', total = 'sum(v)', top = 'max(v)'",
        "most = 'max(v)', n = 'count', ids = 'list(id)'",
        "ids = 'list(id)', total = 'sum(v)', most = 'min(v)', n = 'count'",
    ];
    let steps = shapes.iter().enumerate().map(|(index, shape)| {
        format!(
            "operators.w{index} = {{ type = 'window', input = 'timed', key = 'k', {shape}, aggregate = {{ {} }} }}
             sinks.w{index} = {{ type = 'file', input = 'w{index}', path = 'w{index}.jsonl' }}\n",
            versions[0]
        )
    });
    let steps: String = steps.collect();
    let [job, unedited] = [(); 2].map(|()| Job::new(&[MILLIS, STDIN, DELAYED, &steps]));
    finish(&unedited, &[], &disordered(0..200));

    feed(&job, &["--parallelism", "2"], &disordered(0..60));
    feed(job.edit(versions[0], versions[1]), &["--parallelism", "3"], &disordered(60..75)).says(&[
        "in step `w1`, the aggregate `top` goes on as `most`",
        "in step `w1`, the new aggregate `n` is null in windows that were already open",
        "in step `w1`, the aggregate `total` is gone",
    ]);
    // What is null stays so across a restore with no edit.
    assert!(!feed(&job, &[], &disordered(75..80)).stderr.contains("aggregate"));
    finish(job.edit(versions[1], versions[2]), &["--parallelism", "2"], &disordered(80..200)).says(
        &[
            "the new aggregate `total` is null",
            "the aggregate `most` has changed from `max(v)` to `min(v)`, so it is new",
        ],
    );

    for (index, shape) in shapes.iter().enumerate() {
        let [found, whole] =
            [&job, &unedited].map(|job| parsed(&job.read(&format!("w{index}.jsonl"))));
        assert_eq!(found.len(), whole.len(), "{shape}");
        let mut nulls = BTreeSet::new();
        for (result, mut expected) in found.iter().zip(whole) {
            let ids: Vec<_> =
                expected["ids"].as_array().unwrap().iter().flat_map(Value::as_i64).collect();
            let values = || ids.iter().copied().map(value_of);
            let since = |first: i64, figure: Value| {
                json!(ids.iter().all(|id| *id >= first).then_some(figure))
            };
            if result.get("top").is_none() {
                expected
                    .as_object_mut()
                    .unwrap()
                    .retain(|name, _| name != "top" && name != "total");
                (expected["n"], expected["most"]) =
                    (since(60, json!(ids.len())), json!(values().max()));
                nulls.insert(expected["n"].is_null());
                if result.get("total").is_some() {
                    expected["total"] = since(80, json!(values().sum::<i64>()));
                    expected["most"] = since(80, json!(values().min()));
                }
            }
            assert_eq!(*result, expected, "{shape}");
        }
        assert_eq!(nulls.len(), 2, "{shape}");
    }
}

#[test]
fn a_session_that_joins_an_old_one_is_null() {
    let sessions = SUMS.replace("'tumbling', size", "'session', gap");
    let job = Job::new(&[MILLIS, STDIN, DELAYED, &sessions, &out("'sums'")]);
    feed(&job, &[], &[event("a", 0), event("b", 16)]);
    job.edit("n = 'count'", "n = 'count', last = 'max(ts)'");
    let after = [("a", 16), ("a", 8), ("b", 0), ("b", 8), ("c", 0), ("c", 16), ("c", 8)];
    let run = finish(&job, &[], &after.map(|(key, time)| event(key, time)));
    assert_eq!(run.pick(&["/k", "/n", "/last"]), ["a 3 null", "b 3 null", "c 3 16"]);
}

/// 6,000 keys of one record, and one with 6,000 different values.
fn crowd() -> Vec<String> {
    let record =
        |key: String, id| json!({"k": key, "v": format!("value {id}"), "ts": 1}).to_string();
    (0..6000).flat_map(|id| [record(format!("k{id}"), id), record("big".into(), id)]).collect()
}

const CROWDED: &str = "state.memory = '64KiB'
    operators.sums = { type = 'window', input = 'timed', key = 'k', window = 'tumbling', size = '10ms', aggregate = { values = 'count_distinct(v)' } }";
const LATECOMERS: [&str; 4] = [
    r#"{"k":"big","v":"value 7","ts":2}"#,
    r#"{"k":"big","v":"other","ts":2}"#,
    r#"{"k":"new","v":"other","ts":2}"#,
    r#"{"k":"end","ts":10}"#,
];

fn assert_crowd_is_whole(results: &[Value]) {
    let of = |key: &str| {
        results.iter().find(|each| each["k"] == key).map(|each| json!([each["n"], each["values"]]))
    };
    assert_eq!([of("big"), of("new")], [Some(json!([null, 6001])), Some(json!([1, 1]))]);
    let is_old = |each: &&Value| each.get("n") == Some(&Value::Null) && each["values"] == 1;
    assert_eq!(results.iter().filter(is_old).count(), 6000);
}

#[test]
fn keys_and_pages_on_disk_are_kept_at_another_parallelism() {
    let job = Job::new(&[STDIN, ASCENDING, CROWDED, &out("'sums'")]);
    feed(&job, &["--parallelism", "2"], &crowd());
    assert!(job.names_in("state").iter().any(|name| name.starts_with("state-")));
    job.edit("{ values", "{ n = 'count', values");
    let run = finish(&job, &["--parallelism", "3"], &LATECOMERS.map(String::from));
    assert_crowd_is_whole(&parsed(&run.stdout));
}

#[test]
fn a_deploy_keeps_the_state_and_says_what_is_null() {
    let mut host = Host::running();
    let tenant = host.tenant("harbour", json!({}));
    let job = ["sources.in.type = 'http'", ASCENDING, CROWDED, &out("'sums'")].join("\n");
    let edited = job.replace("{ values", "{ n = 'count', values");
    // With as many workers as before, the keys are handed over in memory.
    for (name, more) in [("same", ""), ("wider", "parallelism = 2\n")] {
        tenant.deploy(name, &job);
        tenant.post(name, [r#"{"k":"first","ts":-5}"#.into(), crowd().join("\n")].join("\n"));
        eventually("all to be read", || tenant.get(&format!("jobs/{name}"))["read"] == 12_001);
        let notes = &tenant.deploy(name, &format!("{more}{edited}"))["notes"];
        assert_eq!(
            *notes,
            json!([
                "in step `sums`, the new aggregate `n` is null in windows that were already open"
            ])
        );
    }
    host.kill();
    host.start();
    for name in ["same", "wider"] {
        tenant.post(name, LATECOMERS.join("\n"));
        assert_crowd_is_whole(&tenant.results(name, 6003));
    }
}

#[test]
fn a_shadow_can_try_a_new_aggregate() {
    let host = Host::running();
    let admin = host.admin();
    let job = [MILLIS, "sources.in.type = 'http'", ASCENDING, SUMS, &out("'sums'")].join("\n");
    admin.deploy("j", &job);
    admin.post("j", event("a", 1));
    eventually("the record", || admin.get("jobs/j")["read"] == 1);
    admin.shadow("j", &job.replace("n = 'count'", "last = 'max(ts)', n = 'count'"));
    admin.post("j", [event("a", 2), event("b", 3)].join("\n"));
    admin.ask("POST", "jobs/j/promote", "").is(200);
    admin.post("j", event("a", 10));
    let figures = admin.results("j", 2).into_iter().map(|each| json!([each["n"], each["last"]]));
    assert_eq!(Vec::from_iter(figures), [json!([2, null]), json!([1, 3])]);
}

#[test]
fn checkpoints_of_older_formats_can_be_edited() {
    for (name, output, from, added) in [
        ("checkpoint-1/files", "out.jsonl", "[operators.sums.aggregate]\n", "added = 'count(k)'\n"),
        (
            "checkpoint-2/more-step-kinds",
            "out-triggered.jsonl",
            "aggregate = { ",
            "added = 'count(k)', ",
        ),
    ] {
        let [whole, resumed] = [(); 2].map(|()| {
            let job = fixture(name);
            let text = job.read("job.toml");
            assert!(text.contains(from));
            job.file("job.toml", text.replace(from, &format!("{from}{added}")))
        });
        // One of the two reads a pipe, of which it had read 48 lines.
        whole.sh("cat in*.jsonl | plimsoll run job.toml").gives(&[]);
        resumed
            .sh("tail -qn +49 in*.jsonl | plimsoll run job.toml --checkpoint-dir state --parallelism 2")
            .gives(&[])
            .says(&["the new aggregate `added` is null"]);
        // One of the two sinks writes a trace.
        let record = |line: Value| line.get("value").cloned().unwrap_or(line);
        let [found, whole] = [resumed, whole]
            .map(|job| Vec::from_iter(parsed(&job.read(output)).into_iter().map(record)));
        assert_eq!(found.len(), whole.len());
        assert!(found.iter().any(|each| each.get("added") == Some(&Value::Null)));
        for (mut found, whole) in found.into_iter().zip(whole) {
            if let Some(figure) = whole.get("added").filter(|_| found["added"].is_null()) {
                found["added"] = figure.clone();
            }
            assert_eq!(found, whole);
        }
    }
    let job = fixture("checkpoint-1/sql");
    let text =
        job.read("job.sql").replace("MIN(word), ", "CAST(STDDEV_POP(v) AS STRING), MIN(word), ");
    let [whole, resumed] = [fixture("checkpoint-1/sql"), job.file("job.sql", text)];
    Run::of(&mut whole.command(&["run", "job.sql"])).gives(&[]);
    Run::of(&mut resumed.command(&["run", "job.sql", "--checkpoint-dir", "state"])).gives(&[]);
    // `CONCAT_WS` leaves a null out, so the windows that were open are as in the unedited job.
    let before = fixture("checkpoint-1/sql").read("out.jsonl").len();
    let first = |job: &Job| {
        job.read("out.jsonl")[before..]
            .lines()
            .find(|line| line.contains("aggregates"))
            .map(String::from)
    };
    assert_eq!(first(&resumed).unwrap(), first(&whole).unwrap());
    assert_ne!(resumed.read("out.jsonl"), whole.read("out.jsonl"));
}

const TABLE: &str = "CREATE TABLE t (id INT, k STRING, v INT, price DECIMAL(6, 2), ratio DOUBLE, word STRING, ok BOOLEAN, day_ DATE, at_ TIMESTAMP(6),
        ts BIGINT, WATERMARK FOR ts AS ts - INTERVAL '3' SECOND) WITH ('connector' = 'stdin', 'format' = 'json');
    CREATE AGGREGATE FUNCTION squares RETURNS BIGINT AS 'GUESTS/sampler.wasm' LANGUAGE WASM;
    CREATE AGGREGATE FUNCTION digits AS 'GUESTS/sampler.wasm' LANGUAGE WASM;";

/// One a second. The key `c` comes only from row 30 on, and `d` from row 45.
fn rows(ids: std::ops::Range<i64>) -> Vec<String> {
    let row = |id: i64| {
        let (key, v) =
            (["a", "b", "c", "d"][(id % (id / 15 + 1).clamp(2, 4)) as usize], id * 7 % 10);
        let mut row = json!({"id": id, "k": key, "ts": id * 1000, "ok": v > 4, "word": format!("w, '{v}\")")});
        if id % 6 != 0 {
            (row["v"], row["price"], row["ratio"]) =
                (json!(v), json!(v as f64 + 0.25), json!(v as f64 / 4.0));
            (row["day_"], row["at_"]) =
                (json!(format!("2024-01-1{v}")), json!(format!("2024-01-01 00:00:00.00010{v}")));
        }
        row.to_string()
    };
    ids.map(row).collect()
}

/// `versions` are what stands for `COLUMNS` in the query before row 30, before row 45, and from then on. Each result must
/// be what its version gives on all rows, except that a column is null if `first`, the lowest `id` in it, is from before
/// the column was there.
#[track_caller]
fn assert_edits(query: &str, versions: [&str; 3]) {
    let job = |columns: &str| Job::sql(&[TABLE, &query.replace("COLUMNS", columns)]);
    let (mut edited, mut done, mut nulls) = (job(""), 0, BTreeSet::new());
    let mut since: Vec<(String, i64)> = Vec::new();
    for ((columns, ids), workers) in
        versions.into_iter().zip([0..30, 30..45, 45..90]).zip(["1", "3", "2"])
    {
        let unedited = job(columns);
        edited = edited.file("job.sql", unedited.read("job.sql"));
        let run = if ids.end < 90 { feed } else { finish };
        let found = parsed(&run(&edited, &["--parallelism", workers], &rows(ids.clone())).stdout);
        let whole = parsed(&finish(&unedited, &[], &rows(0..90)).stdout);
        let names =
            columns.split(" AS ").skip(1).map(|rest| rest.split(',').next().unwrap().to_owned());
        let start = |name: &String| {
            since.iter().find(|(old, _)| old == name).map_or(ids.start, |old| old.1)
        };
        since = names.map(|name| (name.clone(), start(&name))).collect();
        for (found, expected) in found.iter().zip(&whole[done..]) {
            let mut expected = expected.clone();
            let is_change = expected.get("op").is_some();
            let row = if is_change { &mut expected["row"] } else { &mut expected };
            for (name, start) in since.iter().filter(|(_, start)| *start > 0) {
                let is_old = row["first"].as_i64().unwrap() < *start;
                nulls.insert(is_old);
                row[name] = if is_old { Value::Null } else { row[name].take() };
            }
            assert_eq!(*found, expected, "{query}: {columns}");
        }
        done += found.len();
        assert!(ids.end < 90 || done == whole.len());
    }
    assert_eq!(nulls.len(), 2, "{query}");
}

#[test]
fn a_sql_window_keeps_its_state_whichever_way_it_computes() {
    let plain = "COUNT(*) AS n, COUNT(v) AS c, SUM(v) AS s, SUM(price) AS sp, SUM(ratio) AS sr, COUNT(DISTINCT word) AS dw, COUNT(DISTINCT price) AS dp,
        COUNT(DISTINCT at_) AS da, COUNT(DISTINCT day_) AS dd,
        COUNT(DISTINCT CAST(ratio / 10 AS FLOAT)) AS df, COUNT(DISTINCT CAST(at_ AS TIME)) AS dt, MAX(price) AS mp, MIN(ratio) AS mr, MAX(day_) AS md, MIN(at_) AS ma, MAX(word) AS mw, MIN(ok) AS mo";
    let in_order = "FIRST_VALUE(price) AS fp, LAST_VALUE(at_) AS la, FIRST_VALUE(day_) AS fd, LAST_VALUE(word) AS lw, FIRST_VALUE(ratio) AS fr";
    for (windows, kept) in [
        ("TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '25' SECOND)", format!("{plain}, {in_order}")),
        ("HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '30' SECOND)", plain.into()),
    ] {
        let query = format!(
            "SELECT k, window_end, COLUMNS, MIN(id) AS `first` FROM TABLE({windows}) GROUP BY k, window_start, window_end"
        );
        let sqls_own = format!("SUM(DISTINCT v) AS sd, MAX(v) AS top, {kept}");
        assert_edits(
            &query,
            [&kept, &sqls_own, &format!("{kept}, MAX(v) AS top, AVG(id) AS mean")],
        );
    }
}

#[test]
fn however_a_query_groups_its_aggregates_are_told_from_its_keys() {
    let tumble = "TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '25' SECOND))";
    let sessions = "TABLE(SESSION(TABLE t PARTITION BY k, DESCRIPTOR(ts), INTERVAL '5' SECOND))";
    for (keys, from) in [
        ("k", format!("{tumble} GROUP BY window_start, window_end, ROLLUP (k, ok)")),
        (
            "k",
            format!("{tumble} WHERE window_start IS NOT NULL GROUP BY window_start, window_end, k"),
        ),
        ("k", format!("{sessions} GROUP BY k, window_start, window_end")),
        ("window_end", format!("{tumble} GROUP BY window_start, window_end")),
        ("k", "t GROUP BY CUBE (k, ok)".into()),
    ] {
        let query =
            format!("SELECT {keys}, COLUMNS, MIN(id) AS `first`, COUNT(*) AS n FROM {from}");
        assert_edits(
            &query,
            ["MAX(k) AS m", "SUM(DISTINCT v) AS d, MAX(k) AS m", "MAX(k) AS m, SUM(v) AS s"],
        );
    }
}

#[test]
fn a_group_of_rows_that_change_is_whole_again_once_it_has_been_empty() {
    let query =
        "SELECT n, SUM(n) AS total FROM (SELECT k, COUNT(*) AS n FROM t GROUP BY k) GROUP BY n";
    let job = Job::sql(&[TABLE, query]);
    feed(&job, &[], &[event("a", 1)]);
    let run = finish(
        job.edit("AS total", "AS total, COUNT(*) AS c"),
        &[],
        &[event("a", 2), event("b", 3)],
    );
    assert_eq!(
        run.pick(&["/op", "/row/n", "/row/total", "/row/c"]),
        ["-D 1 1 null", "+I 2 2 1", "+I 1 1 1"]
    );
}

#[test]
fn a_query_on_fields_of_no_declared_type_keeps_its_state() {
    let step = "operators.q = { type = 'sql', input = 'timed', rowtime = 'rowtime', query = \"\"\"SELECT SUM(ts) AS s, MIN(ts) AS m, COUNT(ts) AS c, MAX(k) AS x
        FROM TABLE(TUMBLE(TABLE timed, DESCRIPTOR(rowtime), INTERVAL '1' SECOND)) GROUP BY window_start, window_end\"\"\" }";
    let job = Job::new(&[STDIN, ASCENDING, step, &out("'q'")]);
    feed(&job, &[], &[event("b", 5)]);
    feed(job.edit("AS x", "AS x, LISTAGG(k) AS l"), &[], &[event("c", 6)]);
    let run = finish(job.edit("LISTAGG(k)", "MAX(ts)"), &[], &[event("a", 7), event("a", 1000)]);
    assert_eq!(run.pick(&["/s", "/m", "/c", "/x", "/l"]), ["18 5 3 c null", "1000 1000 1 a 1000"]);
}

#[test]
fn overlapping_windows_can_gain_an_aggregate_that_goes_by_arrival() {
    for windows in ["HOP", "CUMULATE"] {
        let query = format!(
            "SELECT k, window_end, COLUMNS, MIN(id) AS `first` FROM TABLE({windows}(TABLE t, DESCRIPTOR(ts), INTERVAL '8' SECOND, INTERVAL '40' SECOND))
             GROUP BY k, window_start, window_end"
        );
        let last = "SUM(v) AS s, LAST_VALUE(v) AS l";
        assert_edits(&query, ["SUM(v) AS s", last, &format!("{last}, LISTAGG(word) AS w")]);
        assert_edits(
            &query,
            ["SUM(DISTINCT v) AS d", "SUM(DISTINCT v) AS d, LISTAGG(word) AS w", last],
        );
    }
}

#[test]
fn users_aggregate_functions_keep_their_accumulators() {
    let versions = [
        "digits(id * 2 + 1) AS d, squares(v) AS q",
        "squares(v + 20) AS r, squares(v) AS q, COUNT(*) FILTER (WHERE word <> ', )') AS c",
        "squares(v) AS q, digits(id * 2 + 1) AS d, squares(v + 20) AS r",
    ];
    assert_edits(
        "SELECT k, COLUMNS, MIN(id) AS `first`, COUNT(*) AS n FROM t GROUP BY k",
        versions,
    );
    let hop = "TABLE(HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '20' SECOND))";
    let query = format!(
        "SELECT k, COLUMNS, MIN(id) AS `first` FROM {hop} GROUP BY k, window_start, window_end"
    );
    assert_edits(
        &query,
        ["squares(v) AS q", versions[1], "squares(v + 20) AS r, squares(id + 20) AS i"],
    );
}

#[test]
fn a_group_that_was_there_is_null_in_its_new_rows_and_in_those_taken_back() {
    let versions = [
        "SUM(v) AS s, LISTAGG(word, ', ') AS l",
        "AVG(v) AS mean, SUM(v) AS s, COUNT(DISTINCT v) AS d",
        "LISTAGG(word, ', ') AS l, COUNT(DISTINCT v) AS d, SUM(v) AS s",
    ];
    assert_edits(
        "SELECT k, COLUMNS, MIN(id) AS `first`, COUNT(*) AS n FROM t GROUP BY k",
        versions,
    );
}

#[test]
fn over_is_null_while_its_frame_has_rows_from_before() {
    let versions = [
        "SUM(v) OVER w AS s, MAX(word) OVER w AS m",
        "MAX(price) OVER w AS p, squares(v) OVER w AS q, SUM(v) OVER w AS s",
        "SUM(v) OVER w AS s, MAX(word) OVER w AS m, MAX(price) OVER w AS p, COUNT(*) OVER w AS n",
    ];
    for frame in ["ROWS 7 PRECEDING", "RANGE INTERVAL '20' SECOND PRECEDING", ""] {
        let query = format!(
            "SELECT id, COLUMNS, MIN(id) OVER w AS `first` FROM t WINDOW w AS (PARTITION BY k ORDER BY ts {frame})"
        );
        assert_edits(&query, versions);
    }
}

#[test]
fn a_later_step_takes_back_the_rows_that_it_was_sent() {
    let query =
        "SELECT n, COUNT(*) AS keys_ FROM (SELECT k, COUNT(*) AS n FROM t GROUP BY k) GROUP BY n";
    let job = Job::sql(&[TABLE, query]);
    feed(&job, &[], &rows(0..3));
    // The groups are {1: b} and {2: a}. Row 3 moves `b` up, and row 4 moves `a` on.
    job.edit("k, COUNT(*) AS n", "k, MAX(v) AS unused, COUNT(*) AS n")
        .edit("keys_ FROM", "keys_, MIN(k) AS least_ FROM");
    let run = finish(&job, &[], &rows(3..5));
    run.says(&["in step `result:group2`, the new aggregate `MIN(k)` (for `least_`) is null in groups that were already there"]);
    assert_eq!(
        run.pick(&["/op", "/row/n", "/row/keys_", "/row/least_"]),
        ["-D 1 1 null", "-U 2 1 null", "+U 2 2 null", "-U 2 2 null", "+U 2 1 null", "+I 3 1 a"]
    );
}

#[test]
fn an_edit_that_could_not_be_right_is_refused() {
    let counts = "SELECT MAX(n) FROM (SELECT k, COUNT(v) AS n FROM t GROUP BY k)";
    let hop = "SELECT SUM(v), LISTAGG(word) FROM TABLE(HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND, INTERVAL '2' SECOND)) GROUP BY window_start, window_end";
    for (query, from, to, cause) in [
        (
            counts,
            "COUNT(v)",
            "COUNT(DISTINCT v)",
            "step `result:group2` uses the new aggregate `COUNT(DISTINCT v)` of `result:group`, so the rows that it has could not be taken back",
        ),
        (counts, "k, COUNT(v)", "k, COUNT(DISTINCT v) AS d, COUNT(v)", "step `result:group2` "),
        (hop, ", LISTAGG(word)", "", "which goes by the order of arrival must keep one"),
        (
            "SELECT SUM(v) OVER (ORDER BY word) FROM t",
            "SUM",
            "MAX",
            "could not take its old rows back",
        ),
    ] {
        let job = Job::sql(&[TABLE, query]);
        feed(&job, &[], &rows(0..3));
        job.edit(from, to).resume(&[]).ends(2, &[]).says(&[cause, "--drop-state result:"]);
    }
    let daily = "operators.daily = { type = 'window', input = 'sums', window = 'tumbling', size = '1d', aggregate = { all = 'sum(n)' } }";
    let job = Job::new(&[STDIN, ASCENDING, SUMS, daily, &out("'daily'")]);
    feed(&job, &[], &[event("a", 1)]);
    job.edit("'count'", "'count(k)'").resume(&[]).ends(2, &[]).says(&[
        "step `daily` uses the new aggregate `n` of `sums`, whose nulls would make its own figures partial",
    ]);
}

#[test]
fn a_new_aggregate_is_followed_through_steps_that_pass_it_on() {
    for (between, field) in [
        ("type = 'dedupe', input = 'sums', key = 'k', within = '1ms'", "n"),
        ("type = 'map', input = 'sums', where = 'k IS NOT NULL'", "N"),
        (
            "type = 'join', left = 'timed', right = 'sums', key = 'k', between = ['0s', '1s']",
            "right.n",
        ),
    ] {
        let steps = format!(
            "operators.between = {{ {between} }}
             operators.daily = {{ type = 'window', input = 'between', window = 'tumbling', size = '1d', aggregate = {{ all = 'sum({field})' }} }}"
        );
        let job = Job::new(&[STDIN, ASCENDING, SUMS, &steps, &out("'daily'")]);
        feed(&job, &[], &[event("a", 1)]);
        feed(job.edit("'count'", "'count', unused = 'max(ts)'"), &[], &[event("a", 2)]);
        let run = job.edit("'count'", "'count(k)'").resume(&[]);
        run.ends(2, &[]).says(&["step `daily` uses the new aggregate `n` of `sums`"]);
    }
}

#[test]
fn a_new_aggregate_that_has_a_value_for_no_rows_is_null_too() {
    let all = "SUM0(v) AS z, JSON_ARRAYAGG(v) AS a, JSON_OBJECTAGG(KEY BIN(id) VALUE v ABSENT ON NULL) AS o";
    for from in [
        "TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '25' SECOND)) GROUP BY k, window_start, window_end",
        "t GROUP BY k",
    ] {
        let query = format!("SELECT k, COLUMNS, MIN(id) AS `first`, COUNT(*) AS n FROM {from}");
        assert_edits(&query, ["MAX(k) AS m", "SUM0(v) AS z", all]);
    }
    let job = Job::sql(&[TABLE, &format!("SELECT {all} FROM t GROUP BY k")]);
    let run = finish(&job, &[], &rows(0..1));
    assert_eq!(run.pick(&["/row/z", "/row/a", "/row/o"]), ["0 [] {}"]);
}

#[test]
fn a_csv_header_must_have_a_new_aggregate_and_keeps_one_that_is_removed() {
    let sink = "sinks.out = { type = 'file', input = 'sums', path = 'out.csv' }";
    let job = Job::new(&[MILLIS, STDIN, ASCENDING, SUMS, sink]);
    feed(&job, &[], &[event("a", 1), event("a", 11)]);
    let (checkpoints, written) = (job.checkpoints(), job.read("out.csv"));
    job.edit("'count'", "'count', top = 'max(ts)'").resume(&[]).ends(2, &[]).says(&[
        "sink `out` would go on in file `out.csv`, whose CSV header has no column for `top`",
    ]);
    assert_eq!((job.checkpoints(), job.read("out.csv")), (checkpoints, written.clone()));

    let listed = "columns = ['k', 'window_start', 'window_end', 'n'], path";
    feed(job.edit("path", listed), &[], &[event("a", 21)]);
    assert_eq!(job.read("out.csv"), written + "a,10,20,1\n");
    feed(job.edit(listed, "path").edit("out.csv", "new.csv"), &[], &[event("a", 31)]);
    finish(job.edit("n = 'count', ", ""), &[], &[]);
    assert_eq!(job.read("new.csv"), "k,window_start,window_end,n,top\na,20,30,1,21\na,30,40,,31\n");
}

#[test]
fn csv_on_standard_output_gets_a_new_header_for_a_new_aggregate() {
    let sink = "sinks.out = { type = 'stdout', input = 'sums', format = 'csv' }";
    let job = Job::new(&[MILLIS, STDIN, ASCENDING, SUMS, sink]);
    feed(&job, &[], &[event("a", 1), event("a", 11)]);
    finish(job.edit("'count'", "'count', top = 'max(ts)'"), &[], &[event("a", 21)]).gives(&[
        "k,window_start,window_end,n,top",
        "a,10,20,1,",
        "a,20,30,1,21",
    ]);
}
