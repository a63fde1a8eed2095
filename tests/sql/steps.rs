//! SQL inside a job file: the `sql` step, and a map's `where` and `select`.

use crate::checkpoints::ASCENDING;
use crate::sql::{on_rows, rows};
use crate::support::{Job, RECORDING, SOURCE, out, trace};

fn step(keys: &str, query: &str) -> String {
    format!("operators.q = {{ type = 'sql', {keys}, query = {query:?} }}")
}

fn map(keys: &str) -> String {
    format!("operators.q = {{ type = 'map', input = 'in', {keys} }}")
}

const COUNTS: &str = "SELECT k, window_end, SUM(10 / v) AS n FROM TABLE(TUMBLE(TABLE timed, DESCRIPTOR(at), INTERVAL '1' SECOND)) GROUP BY k, window_start, window_end";

#[test]
fn where_keeps_a_records_bytes_and_null_is_not_true() {
    let job = Job::new(&[SOURCE, &map("where = 'status >= 500'"), &out("'q'")]);
    let job = job.input(&[
        r#"{ "status": 503 }"#,
        r#"{"status":200}"#,
        r#"{"status":null}"#,
        "{}",
        r#"{"Status":"500"}"#,
    ]);
    job.run().gives(&[r#"{ "status": 503 }"#, r#"{"Status":"500"}"#]);
}

#[test]
fn select_makes_a_new_record_or_adds_to_the_old() {
    let record = r#"{"bad":1,"n":4,"user":{"tags":["x","y"]}}"#;
    let job = Job::new(&[
        SOURCE,
        &map("select = { rate = 'bad / n', tag = 'UPPER(user.tags[2])', half = '1 / 2' }"),
        &out("'q'"),
    ]);
    job.input(&[record]).run().gives(&[r#"{"rate":0.25,"tag":"Y","half":0.5}"#]);
    let job = Job::new(&[
        SOURCE,
        &map("select = { '*' = '*', n = 'n + 1', more = 'TRUE' }"),
        &out("'q'"),
    ]);
    job.input(&[record]).run().gives(&[r#"{"bad":1,"n":5,"user":{"tags":["x","y"]},"more":true}"#]);
}

#[test]
fn a_map_of_expressions_can_stand_before_timestamps() {
    let timed = ASCENDING.replace("'in'", "'q'");
    let job = Job::new(&[SOURCE, &map("select.ts = 'seconds * 1000'"), &timed, &trace("'timed'")]);
    assert_eq!(job.input(&[r#"{"seconds":2}"#]).run().times(), "t2000 w1999 end");
}

#[test]
fn a_view_with_too_much_to_inline_keeps_its_values_through_a_ranking() {
    let many = [format!("({})", ["v"; 10].join(" + ")).as_str(); 15].join(" + ");
    let query = format!(
        "CREATE VIEW large AS SELECT ts, k, {many} AS v FROM t;
         SELECT k, v FROM (
           SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY v DESC) AS r
           FROM TABLE(TUMBLE(TABLE large, DESCRIPTOR(ts), INTERVAL '5' SECOND))
         ) WHERE r <= 2"
    );
    on_rows(&query, &[("a", 1, 1000), ("b", 3, 2000), ("c", 2, 3000)])
        .run()
        .gives(&[r#"{"k":"b","v":450}"#, r#"{"k":"c","v":300}"#]);
}

#[test]
fn a_field_that_no_record_has_is_warned_of() {
    let job =
        Job::new(&[SOURCE, &map("where = 'staus > 1'"), &out("'q'")]).input(&[r#"{"status":2}"#]);
    job.run().gives(&[]).says(&["has the field `staus`; did you mean `status`?"]);
}

#[test]
fn rowtime_replaces_a_field_or_adds_one_and_proctime_comes_last() {
    let star = |keys| {
        Job::new(&[RECORDING, ASCENDING, &step(keys, "SELECT * FROM timed"), &out("'q'")])
            .input(&[r#"{"ts":1500,"at":2000}"#])
    };
    star("input = 'timed', rowtime = 'ts', proctime = 'seen'")
        .run()
        .gives(&[r#"{"ts":"1970-01-01T00:00:01.500Z","at":2000,"seen":"1970-01-01T00:00:02Z"}"#]);
    star("input = 'timed', rowtime = 'own'")
        .run()
        .gives(&[r#"{"ts":1500,"at":2000,"own":"1970-01-01T00:00:01.500Z"}"#]);
    star("input = 'timed', proctime = 'at'")
        .run()
        .ends(1, &[])
        .says(&["it has a field `at`, so `proctime` must have another name"]);
    star("input = 'timed', rowtime = 'x', proctime = 'x'").refused().says(&["name one column"]);
}

#[test]
fn rowtime_needs_watermarks() {
    let job = Job::new(&[
        SOURCE,
        &step("input = 'in', rowtime = 'ts'", "SELECT ts FROM `in`"),
        &out("'q'"),
    ]);
    job.input(&[]).refused().says(&["`q` works in event time, but `in` has no watermarks"]);
}

#[test]
fn windows_and_joins_follow_the_clock_on_proctime() {
    let input = [r#"{"k":1,"at":100}"#, r#"{"k":1,"at":900}"#, r#"{"k":1,"at":1000}"#];
    let run = |query| {
        Job::new(&[
            "time_format = 'millis'",
            RECORDING,
            &step("input = 'in', proctime = 'p'", query),
            &out("'q'"),
        ])
        .input(&input)
        .run()
    };
    run("SELECT window_end, COUNT(*) AS n FROM TABLE(TUMBLE(TABLE `in`, DESCRIPTOR(p), INTERVAL '1' SECOND)) GROUP BY window_start, window_end")
        .gives(&[r#"{"window_end":1000,"n":2}"#, r#"{"window_end":2000,"n":1}"#]);
    run("SELECT window_start, COUNT(*) AS n FROM TABLE(SESSION(TABLE `in`, DESCRIPTOR(p), INTERVAL '0.5' SECOND)) GROUP BY window_start, window_end")
        .gives(&[r#"{"window_start":100,"n":1}"#, r#"{"window_start":900,"n":2}"#]);
    run("SELECT a.`at` AS one, b.`at` AS other FROM `in` a JOIN `in` b ON a.k = b.k AND b.p BETWEEN a.p + INTERVAL '0.001' SECOND AND a.p + INTERVAL '0.8' SECOND")
        .gives(&[r#"{"one":100,"other":900}"#, r#"{"one":900,"other":1000}"#]);
}

#[test]
fn a_join_calls_no_function_for_a_pair_that_its_other_conditions_rule_out() {
    let job = Job::sql(&["CREATE TABLE t (k STRING, v INT, ts BIGINT, WATERMARK FOR ts AS ts)
         WITH ('connector' = 'filesystem', 'path' = 'in.jsonl', 'format' = 'json');
         CREATE FUNCTION band AS 'GUESTS/band.wasm' LANGUAGE WASM;
         SELECT a.v FROM t a JOIN t b
         ON a.k = b.k AND a.ts = b.ts AND band(100 / a.v) = 'mid' AND a.v <> 0"]);
    job.file("in.jsonl", rows(&[("a", 0, 1), ("b", 5, 2)])).run().gives(&[r#"{"v":5}"#]);
}

#[test]
fn late_and_errors_gather_those_of_all_its_parts() {
    let job = |input| {
        let query = step("input = 'timed', rowtime = 'at', on_error = 'skip'", COUNTS);
        Job::new(&["time_format = 'millis'", SOURCE, ASCENDING, &query, &out(input)])
            .file("in.jsonl", rows(&[("a", 4, 10), ("a", 0, 20), ("a", 5, 1500), ("b", 1, 30)]))
    };
    job("'q'")
        .run()
        .gives(&[
            r#"{"k":"a","window_end":1000,"n":2.5}"#,
            r#"{"k":"a","window_end":2000,"n":2.0}"#,
        ])
        .says(&["1 late, 1 bad"]);
    job("'q.late'").run().gives(&[r#"{"k":"b","v":1,"ts":30}"#]);
    assert_eq!(
        job("'q.errors'").run().pick(&["/position", "/cause"]),
        ["2 10 / 0 is a division by zero"]
    );
    job("'q:window'").refused().says(&["cannot be read"]);
}

#[test]
fn its_results_have_timestamps_for_the_next_step() {
    let job = Job::new(&[
        SOURCE,
        ASCENDING,
        &step("input = 'timed', rowtime = 'at'", COUNTS),
        &trace("'q'"),
    ]);
    assert_eq!(
        job.file("in.jsonl", rows(&[("a", 1, 10), ("a", 1, 1500)])).run().times(),
        "w9 t999 w1499 t1999 end"
    );
}

#[test]
fn each_input_must_be_read() {
    let job = Job::new(&[
        SOURCE,
        ASCENDING,
        &step("input = ['timed', 'in']", "SELECT * FROM timed"),
        &out("'q'"),
    ]);
    job.input(&[]).refused().says(&["the query does not read `in`"]);
}

#[test]
fn a_fault_is_shown_at_its_place_in_the_job_file() {
    let places = [
        ("where = 'a > LOWR(b)'", "job.toml:4:14"),
        (r#"where = "'\u00e9\"' > LOWR(b)""#, "job.toml:4:23"),
        ("where = \"\"\"\na > \\\n   1 AND\n  LOWR(b)\"\"\"", "job.toml:7:3"),
    ];
    for (keys, place) in places {
        let job =
            Job::new(&[SOURCE, &out("'q'"), "[operators.q]", keys, "type = 'map'", "input = 'in'"]);
        job.input(&[]).refused().says(&[place, " ^^^^\n", "did you mean `LOWER`?"]);
    }
}

#[test]
fn text_with_no_declared_type_is_ordered_and_joined_as_what_it_reads_as() {
    let job = crate::support::Job::new(&[])
        .lines(
            "a.jsonl",
            &[
                r#"{"t":1000,"v":"9","id.own":"42","at":"2025-06-01T08:00:00Z"}"#,
                r#"{"t":1001,"v":"10","id.own":"042","at":"2025-06-01T10:00:00Z"}"#,
            ],
        )
        .file("b.csv", "t,id\n1000,42\n1001,42\n")
        .file("bare.csv", "a,b\nc,d\n");
    let ask = |query: &str| {
        crate::support::Run::of(&mut job.command(&[
            "sql",
            "--table=a=a.jsonl",
            "--table=b=b.csv",
            "--rowtime=t",
            query,
        ]))
    };
    let windows = "TABLE(TUMBLE(TABLE a, DESCRIPTOR(t), INTERVAL '1' MINUTE))";
    ask("SELECT v FROM a WHERE `at` < '2025-06-01 09:00:00'").gives(&[r#"{"v":"9"}"#]);
    ask(&format!(
        "SELECT MIN(v) AS low, MAX(v) AS high FROM {windows} GROUP BY window_start, window_end"
    ))
    .gives(&[r#"{"low":9,"high":10}"#]);
    let ranked = format!(
        "SELECT v, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY v DESC) AS n FROM {windows}"
    );
    ask(&format!("SELECT v FROM ({ranked}) WHERE n = 1")).gives(&[r#"{"v":"10"}"#]);
    ask("SELECT v FROM a JOIN b ON a.id.own = b.id AND a.t = b.t").gives(&[r#"{"v":"9"}"#]);
    ask("CREATE TABLE c (x STRING, y STRING) WITH ('connector' = 'filesystem', 'path' = 'bare.csv'); SELECT y FROM c").gives(&[r#"{"y":"b"}"#, r#"{"y":"d"}"#]);
}
