//! The operators that need no window: the changes that they send, their state, and how they are shown.

use serde_json::json;

use crate::sql::{TABLE, on_rows, rows};
use crate::support::{Host, Job, Live, Run};

const TOTALS: &str = "SELECT k, SUM(v) AS total FROM t GROUP BY k";
const RUNNING: &str = "SELECT v, SUM(v) OVER (PARTITION BY k ORDER BY ts) AS total FROM t";
const PORTS: &str = "CREATE TABLE ports (k STRING, port STRING)
    WITH ('connector' = 'filesystem', 'path' = 'ports.csv', 'format' = 'csv');";

/// Each change as its kind and its row's values.
fn changes(run: &Run, columns: &[&str]) -> Vec<String> {
    let pointers: Vec<_> = columns.iter().map(|name| format!("/row/{name}")).collect();
    run.pick(&["/op"].into_iter().chain(pointers.iter().map(String::as_str)).collect::<Vec<_>>())
}

#[test]
fn a_group_takes_its_old_result_back_unless_nothing_has_changed() {
    let run = on_rows(TOTALS, &[("a", 2, 0), ("b", 1, 0), ("a", 0, 0), ("a", 3, 0)]).run();
    assert_eq!(changes(&run, &["k", "total"]), ["+I a 2", "+I b 1", "-U a 2", "+U a 5"]);
}

#[test]
fn a_ranking_takes_each_row_back_before_it_has_another_rank() {
    let top =
        "SELECT v, n FROM (SELECT v, ROW_NUMBER() OVER (ORDER BY v DESC) AS n FROM t) WHERE n <= 2";
    let all = [("a", 5, 0), ("a", 7, 0), ("a", 1, 0), ("a", 6, 0)];
    let numbered = ["+I 5 1", "-U 5 1", "+U 7 1", "+I 5 2", "-U 5 2", "+U 6 2"];
    assert_eq!(changes(&on_rows(top, &all).run(), &["v", "n"]), numbered);
    let plain = on_rows(&top.replace("SELECT v, n", "SELECT v"), &all).run();
    assert_eq!(changes(&plain, &["v"]), ["+I 5", "+I 7", "-D 5", "+I 6"]);
}

#[test]
fn an_outer_join_takes_its_padding_back() {
    let query = "SELECT a.v, b.v AS w FROM (SELECT * FROM t WHERE v < 0) a LEFT JOIN (SELECT * FROM t WHERE v > 0) b ON a.k = b.k";
    let run = on_rows(query, &[("a", -1, 0), ("a", 1, 0), ("a", 2, 0)]).run();
    assert_eq!(changes(&run, &["v", "w"]), ["+I -1 null", "-D -1 null", "+I -1 1", "+I -1 2"]);
}

#[test]
fn queries_that_only_add_rows_suit_any_table() {
    let all = [("a", 2, 5), ("b", 1, 4), ("a", 3, 3)];
    for (query, expected) in [
        ("SELECT DISTINCT CAST(ts / 4 AS INT) FROM t", "1 0"),
        ("SELECT v FROM t LIMIT 2", "2 1"),
        ("SELECT v FROM t ORDER BY ts", "3 1 2"),
        ("SELECT v FROM t QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts) = 1", "3 1"),
        ("SELECT a.v * b.v FROM t a JOIN t b ON a.k = b.k AND a.v < b.v", "6"),
        ("SELECT v FROM t WHERE v + 1 IN (SELECT v FROM t)", "1 2"),
    ] {
        let job = on_rows(&into_a_file(query), &all);
        job.run().gives(&[]);
        assert_eq!(
            job.read("out.csv").lines().skip(1).collect::<Vec<_>>().join(" "),
            expected,
            "{query}"
        );
    }
}

fn into_a_file(query: &str) -> String {
    format!(
        "CREATE TABLE o (n INT) WITH ('connector' = 'filesystem', 'path' = 'out.csv', 'format' = 'csv'); INSERT INTO o {query}"
    )
}

#[test]
fn a_table_that_only_takes_new_rows_refuses_updates_and_names_others() {
    for query in [
        "SELECT SUM(v) FROM t",
        "SELECT v FROM t ORDER BY v LIMIT 1",
        "SELECT b.v FROM t a LEFT JOIN t b ON a.k = b.k",
    ] {
        on_rows(&into_a_file(query), &[]).refused().says(&[
            "`o` can only take new rows",
            "debezium-json",
            "upsert-kafka",
        ]);
    }
}

#[test]
fn a_result_that_has_no_right_value_is_a_bad_record() {
    let large = [("a", i32::MAX.into(), 0), ("a", 1, 0), ("a", -5, 0)];
    assert_eq!(
        on_rows(TOTALS, &large).run().says(&["2147483648, which is too large for INT"]).status,
        1
    );
    let skipping = on_rows(&format!("SET 'on_error' = 'skip'; {TOTALS}"), &large).run();
    assert_eq!(changes(&skipping, &["total"]), ["+I 2147483647", "-U 2147483647", "+U 2147483643"]);
    let several = on_rows("SELECT (SELECT v FROM t) AS x FROM t", &large).run();
    assert_eq!(several.says(&["stands for one value has several rows"]).status, 1);
    let twice = on_rows("SELECT JSON_OBJECTAGG(k VALUE v) AS x FROM t", &large).run();
    assert_eq!(twice.says(&["one key twice"]).status, 1);
}

/// Its rows come at these times on the clock, in seconds.
fn replayed(script: &str, all: &[(&str, i64, i64)]) -> Run {
    let table = "CREATE TABLE t (k STRING, v INT) WITH ('connector' = 'filesystem', 'path' = 'in.jsonl', 'format' = 'json', 'arrival' = 'ts');";
    let all: Vec<_> = all.iter().map(|&(k, v, seconds)| (k, v, seconds * 1000)).collect();
    Job::sql(&[table, script]).file("in.jsonl", rows(&all)).run()
}

#[test]
fn a_key_is_forgotten_when_it_has_had_no_row_for_the_time_to_live() {
    let all = [("a", 1, 0), ("a", 2, 9), ("a", 4, 18), ("a", 8, 28)];
    let expiring = ["+I 1", "-U 1", "+U 3", "-U 3", "+U 7", "+I 8"];
    let in_a_view = format!(
        "CREATE VIEW totals AS {TOTALS}; SET 'table.exec.state.ttl' = '10 s'; SELECT * FROM totals"
    );
    assert_eq!(changes(&replayed(&in_a_view, &all), &["total"]), expiring);
    let hinted =
        |ttl: &str| TOTALS.replace("SELECT", &format!("SELECT /*+ STATE_TTL('t' = '{ttl}') */"));
    assert_eq!(changes(&replayed(&hinted("10s"), &all), &["total"]), expiring);
    let never = format!("SET 'table.exec.state.ttl' = '1s'; {}", hinted("0s"));
    assert_eq!(changes(&replayed(&never, &all), &["total"])[6], "+U 15");
}

#[test]
fn a_duplicate_does_not_put_off_its_keys_expiry() {
    let all: Vec<_> = (1..=7).map(|v| ("a", v, 4 * v)).collect();
    let first = |order: &str| {
        format!(
            "SET 'table.exec.state.ttl' = '10 s';
             SELECT v FROM (SELECT *, PROCTIME() AS seen FROM t) QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY {order}) = 1"
        )
    };
    assert_eq!(replayed(&first("seen"), &all).pick(&["/v"]), ["1", "4", "7"]);
    assert_eq!(changes(&replayed(&first("v"), &all), &["v"]), ["+I 1", "+I 4", "+I 7"]);
}

#[test]
fn each_side_of_a_join_forgets_a_row_after_its_own_time_to_live() {
    let query = "SELECT /*+ STATE_TTL('a' = '10s', 'b' = '1h') */ a.v, b.v AS w FROM t a JOIN t b ON a.k = b.k WHERE a.v < 0 AND b.v > 0";
    let run =
        replayed(query, &[("x", -1, 0), ("x", -2, 5), ("x", 1, 12), ("x", 2, 20), ("x", -3, 600)]);
    assert_eq!(run.pick(&["/v", "/w"]), ["-2 1", "-3 1", "-3 2"]);
}

#[test]
fn a_filter_that_names_a_bound_comes_after_the_sessions() {
    let counts = |condition: &str| {
        let query = format!(
            "SELECT COUNT(*) AS n FROM TABLE(SESSION(TABLE t PARTITION BY k, DESCRIPTOR(ts), INTERVAL '5' SECOND))
             WHERE {condition} GROUP BY k, window_start, window_end"
        );
        on_rows(&query, &[("a", 1, 0), ("a", 0, 4000), ("a", 1, 8000)]).run().pick(&["/n"])
    };
    assert_eq!(counts("v > 0"), ["1", "1"]);
    assert_eq!(counts("v > 0 AND window_start < window_end"), ["2"]);
}

#[test]
fn a_range_on_the_clock_has_the_rows_that_came_within_it() {
    let query = "SELECT SUM(v) OVER (ORDER BY seen RANGE INTERVAL '5' SECOND PRECEDING) AS total FROM (SELECT v, PROCTIME() AS seen FROM t)";
    let run = replayed(query, &[("a", 1, 0), ("a", 2, 5), ("a", 4, 5), ("a", 8, 6), ("a", 16, 60)]);
    assert_eq!(run.pick(&["/total"]), ["1", "7", "7", "14", "16"]);
}

fn ports() -> String {
    (0..60_000).map(|number| format!("ship {number},port {}\n", number % 7)).collect()
}

const LOOKUP: &str = "SELECT port FROM (SELECT k, PROCTIME() AS seen FROM t) t LEFT JOIN ports FOR SYSTEM_TIME AS OF t.seen p ON t.k = p.k";

#[test]
fn a_file_is_read_whole_before_a_row_is_looked_up_in_it() {
    let all = [("ship 59999", 0, 0), ("raft", 0, 0)];
    let (expected, query) =
        ([r#"{"port":"port 2"}"#, r#"{"port":null}"#], format!("{PORTS} {LOOKUP}"));
    let job = on_rows(&query, &all).file("ports.csv", ports());
    job.run_on(3).gives(&expected);
    job.edit("'path' = 'in.jsonl'", "'path' = 'in.jsonl', 'source.monitor-interval' = '10ms'");
    Live::start(&job, 2).gives(&expected);
}

#[test]
fn explain_says_what_each_step_keeps_and_for_how_long() {
    let query = format!(
        "{PORTS} SET 'table.exec.state.ttl' = '1 h';
         SELECT port, total FROM ({TOTALS}) a LEFT JOIN ports p ON a.k = p.k AND total > CHAR_LENGTH(port) ORDER BY total DESC LIMIT 3;
         {RUNNING}"
    );
    let job = on_rows(&query, &[]).file("ports.csv", "");
    let shown = Run::of(&mut job.command(&["explain", "job.sql"])).stdout;
    for phrase in [
        "result:group (group)\n  input       t:time\n  key         k\n  computes    SUM(v)\n  state lasts 1h\n",
        "result:join (regular-join)",
        "kind        left\n  on          left.total > CHAR_LENGTH(right.port)\n",
        "keeps       ranks 1 to 3\n  rows        can be taken back\n  order       left.total DESC\n",
        "frame       all rows up to each one's time, in event time\n",
    ] {
        assert!(shown.contains(phrase), "{phrase:?} is not in\n{shown}");
    }
}

fn stopped(queries: &[&str]) -> Job {
    let unseen = |(index, query)| {
        format!("CREATE TABLE o{index} WITH ('connector' = 'blackhole') AS {query};")
    };
    let script: String = queries.iter().enumerate().map(unseen).collect();
    let all: Vec<_> = (0..40).map(|time| ("a", 1, time)).collect();
    let job = on_rows(&script, &all);
    job.stop_after(5);
    job
}

#[test]
fn state_shows_the_rows_that_a_key_holds() {
    let job = stopped(&[TOTALS, RUNNING, "SELECT a.v, b.ts FROM t a JOIN t b ON a.k = b.k"]);
    let shown = Run::of(&mut job.command(&["state", "state", "--key", "a"])).stdout;
    for phrase in [
        "o0:group (group), key",
        " rows so far",
        "record at 1970-01-01T00:00:00.002Z: [1,1]",
        "left record: [1]",
        "right record: [3]",
    ] {
        assert!(shown.contains(phrase), "{phrase:?} is not in\n{shown}");
    }
}

#[test]
fn a_checkpoint_is_refused_if_a_step_would_keep_something_else() {
    let top = "SELECT v FROM t ORDER BY ts DESC LIMIT 3";
    let of_totals = format!("SELECT COUNT(*) AS n FROM ({TOTALS}) WHERE total > 1");
    let joined = format!(
        "SELECT twice, v FROM (SELECT k, total * 2 AS twice FROM ({TOTALS})) JOIN t USING (k)"
    );
    for (query, from, to) in [
        (&*of_totals, "total > 1", "total > 70"),
        (&joined, "total * 2", "total * 3"),
        (top, "LIMIT 3", "LIMIT 4"),
        (top, "SELECT v", "SELECT v, k"),
        (RUNNING, "BY ts", "BY ts ROWS 2 PRECEDING"),
    ] {
        stopped(&[query])
            .edit(from, to)
            .resume(&[])
            .ends(2, &[])
            .says(&["has changed its contents", "--drop-state"]);
    }
}

fn hosted(query: &str) -> String {
    let posted = TABLE
        .replace("TABLE t", "TABLE `in`")
        .replace("'filesystem', 'path' = 'in.jsonl', 'format' = 'json'", "'http'");
    format!(
        "{posted} CREATE VIEW t AS SELECT * FROM `in`; CREATE TABLE `out` WITH ('connector' = 'print') AS {query}"
    )
}

#[test]
fn a_host_swaps_a_query_with_its_groups_and_why_names_a_row_that_waits() {
    let mut host = Host::running();
    let tenant = host.tenant("harbour", json!({}));
    tenant.deploy("totals", &hosted(TOTALS));
    tenant.post("totals", rows(&[("a", 3, 1)]));
    assert_eq!(tenant.results("totals", 1), [json!({"op": "+I", "row": {"k": "a", "total": 3}})]);
    tenant.deploy("totals", &hosted(&TOTALS.replace("FROM t", "FROM t WHERE v < 100")));
    host.kill();
    host.start();
    tenant.post("totals", rows(&[("a", 500, 2), ("a", 4, 2)]));
    assert_eq!(tenant.results("totals", 3)[2], json!({"op": "+U", "row": {"k": "a", "total": 7}}));

    tenant.deploy("running", &hosted(RUNNING));
    tenant.post("running", rows(&[("a", 3, 5000)]));
    crate::support::eventually("the row to wait", || {
        tenant.get("jobs/running/why").to_string().contains("is the row of key")
    });
}

#[test]
fn the_least_and_the_greatest_time_keep_their_nanoseconds() {
    let times = "SELECT ts, CAST('2025-06-01 09:00:00.00' || k AS TIMESTAMP(9)) AS at FROM t";
    let all = [
        ("1", 0, 0),
        ("1000002", 0, 0),
        ("0999999", 0, 10_000),
        ("2", 0, 10_000),
        ("1000001", 0, 10_000),
    ];
    let windows = format!(
        "SELECT MIN(at) AS least, MAX(at) AS most FROM TABLE(HOP(TABLE ({times}), DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '20' SECOND))
         GROUP BY window_start, window_end"
    );
    let shown = on_rows(&windows, &all)
        .run()
        .pick(&["/least", "/most"])
        .join(", ")
        .replace("2025-06-01T09:00:00", "");
    assert_eq!(shown, ".001Z .001000002Z, .000999999Z .002Z, .000999999Z .002Z");
}

#[test]
fn tables_between_commas_are_joined_by_their_keys() {
    let all: Vec<_> = (0..3000).map(|v| ("a", v, 0)).collect();
    let query =
        "SELECT * FROM (SELECT v AS x FROM t), (SELECT -v AS y FROM t), (SELECT v + 1 AS z FROM t)
        WHERE x + 2 = z AND -y = z AND x < 2";
    let job = on_rows(query, &all);
    job.run().gives(&[r#"{"x":0,"y":-2,"z":2}"#, r#"{"x":1,"y":-3,"z":3}"#]);
    let steps = Run::of(&mut job.command(&["explain", "job.sql"])).stdout;
    assert_eq!(steps.matches("  key").count(), 2, "{steps}");
}

#[test]
fn the_padded_side_of_a_window_join_has_no_window() {
    let side = |k| format!("(SELECT * FROM {} WHERE k = '{k}')", crate::sql::TUMBLE);
    let query = format!("SELECT DISTINCT SECOND(r.window_start) AS opens, r.window_start, r.window_end FROM {} l LEFT JOIN {} r
        ON l.window_start = r.window_start AND l.window_end = r.window_end", side("l"), side("r"));
    let all = [("l", 1, 0), ("l", 1, 10_000), ("r", 1, 10_001), ("l", 1, 20_000)];
    assert_eq!(on_rows(&query, &all).run().pick(&["/opens"]), ["null", "10"]);
}

#[test]
fn a_subquery_may_aggregate_or_rank_what_the_outer_row_gives_it() {
    let all = [("a,b", 5, 0), ("c", 2, 0), ("d,e,f", 9, 0)];
    let last = |subquery: &str| {
        let run = on_rows(&format!("SELECT v, ({subquery}) AS w FROM t"), &all).run();
        let changes = run.pick(&["/row/v", "/row/w"]);
        let of = |(_, v, _)| changes.iter().rfind(|row| row.starts_with(&format!("{v} "))).cloned();
        all.map(|row| of(row).unwrap())
    };
    assert_eq!(last("SELECT COUNT(*) FROM UNNEST(SPLIT(k, ','))"), ["5 2", "2 1", "9 3"]);
    assert_eq!(
        last("SELECT u.v FROM t u WHERE u.v > t.v ORDER BY u.v LIMIT 1"),
        ["5 9", "2 5", "9 null"]
    );
}
