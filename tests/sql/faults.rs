//! Queries that are refused, and records that are bad.

use crate::sql::{TABLE, TUMBLE, on_rows};
use crate::support::Job;

/// The part of `query` that is between `«` and `»` must be where the fault starts.
#[track_caller]
fn assert_refused(marked: &str, phrases: &[&str]) {
    let column = marked.split('«').next().unwrap().chars().count() + 1;
    let run = on_rows(&marked.replace('«', ""), &[]).refused();
    run.says(phrases).says(&[&format!("job.sql:3:{column}\n")]);
}

#[test]
fn a_slip_is_pointed_at_with_the_nearest_name() {
    assert_refused("SELECT k, «tss FROM t", &["there is no column `tss`", "did you mean `ts`?"]);
    assert_refused("SELECT «UPER(k) FROM t", &["did you mean `UPPER`?"]);
    assert_refused("SELECT k FROM «tt", &["did you mean `t`?"]);
    assert_refused("SELECT k FROM t WHERE k = «\"a\"", &["'single quotes'"]);
    assert_refused("SELECT k FROM t WHRE «v > 1", &["did you mean `WHERE`?"]);
    assert_refused(
        "SELECT k FROM t WHERE «TO_TIMESTAMP_LTZ(ts, 3) > 1500",
        &["a time is needed here, and this is INT", "TO_TIMESTAMP_LTZ(x, 3)"],
    );
    assert_refused("SELECT «k + 1 FROM t", &["there is no `STRING + INT`"]);
    assert_refused(
        "SET «'parallelism.defalt' = '2'; SELECT k FROM t",
        &["did you mean `parallelism.default`?"],
    );
    assert_refused("SET 'parallelism.default' = «'0'; SELECT k FROM t", &["cannot have 0 workers"]);
    assert_refused(
        &format!("SELECT «v FROM {TUMBLE} GROUP BY window_start, window_end"),
        &["neither grouped by nor aggregated"],
    );
}

#[test]
fn state_with_no_bound_is_refused_with_the_windowed_form() {
    assert_refused(
        "SELECT k, COUNT(*) FROM t GROUP BY «k",
        &[
            "for ever",
            "FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE))",
            "GROUP BY k, window_start, window_end",
        ],
    );
    assert_refused("SELECT «COUNT(*) FROM t", &["needs a window", "TUMBLE"]);
    assert_refused(
        "SELECT a.k FROM t a JOIN «t b ON a.k = b.k",
        &["for ever", "AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' MINUTE"],
    );
    assert_refused("«SELECT DISTINCT k FROM t", &["for ever", "window_start"]);
    assert_refused("SELECT k FROM t ORDER BY «v", &["cannot be sorted", "ROW_NUMBER"]);
}

#[test]
fn only_an_attribute_that_is_passed_on_unchanged_is_one() {
    let over = |column| {
        format!(
            "SELECT * FROM TABLE(TUMBLE(TABLE (SELECT {column} AS at FROM t), DESCRIPTOR(«at), INTERVAL '1' DAY))"
        )
    };
    assert_refused(
        &over("ts + INTERVAL '1' SECOND"),
        &[
            "`at` is not a time attribute: it has been computed from one, which makes it a plain timestamp",
        ],
    );
    assert_refused(&over("v"), &["no watermark speaks for it"]);
    assert_refused(
        "CREATE TABLE u (s STRING, WATERMARK FOR «s AS s) WITH ('connector' = 'stdin'); SELECT s FROM u",
        &["a rowtime is a TIMESTAMP, or a BIGINT"],
    );
}

#[test]
fn size_and_depth_are_limited() {
    let doubling: String = (0..40)
        .map(|level| {
            format!(
                "CREATE VIEW v{} AS SELECT * FROM v{level} UNION ALL SELECT * FROM v{level};",
                level + 1
            )
        })
        .collect();
    let cases = [
        (
            format!("SELECT {}1{} FROM t", "(".repeat(100_000), ")".repeat(100_000)),
            "nested more than 50 deep",
        ),
        (format!("SELECT {}v FROM t", "v + ".repeat(20_000)), "more than 128 operators deep"),
        (format!("SELECT {}TRUE FROM t", "NOT ".repeat(20_000)), "nested too deeply"),
        (format!("SELECT {}v FROM t", "v, ".repeat(100_000)), "at most 50000 words"),
        (format!("SELECT {}v FROM t", "v, ".repeat(2000)), "at most 2000 columns"),
        (
            format!("CREATE VIEW v0 AS SELECT k FROM t; {doubling} SELECT * FROM v40"),
            "more than 10000 routes",
        ),
    ];
    for (query, phrase) in cases {
        on_rows(&query, &[]).refused().says(&[phrase]);
    }
    let long = format!("SELECT v FROM t WHERE {}v = 7", "v = 0 OR ".repeat(5000));
    on_rows(&long, &[("a", 7, 0), ("a", 8, 0)]).run().gives(&[r#"{"v":7}"#]);
}

#[test]
fn what_has_no_right_value_is_a_bad_record() {
    let cases = [
        ("10 / (v - 2)", "10 / 0 is a division by zero"),
        ("1e0 / (v - 2)", "division by zero"),
        ("v % (v - 2)", "division by zero"),
        ("v * 2000000000", "2 * 2000000000 overflows INT"),
        ("-(-2147483646 - v)", "overflows INT"),
        ("CAST(v AS BIGINT) + 9223372036854775806", "overflows BIGINT"),
        ("CAST(k AS INT)", r#""x" cannot be cast to INT"#),
        ("CAST(v * 100 AS TINYINT)", "200 cannot be cast to TINYINT"),
        ("SQRT(1 - v)", "is no finite number"),
        ("REPEAT(k, (v - 1) * 2000000000)", "more than 256 MiB of text"),
    ];
    for (expression, cause) in cases {
        let (query, rows) =
            (format!("SELECT {expression} IS NULL AS x FROM t"), [("1", 1, 0), ("x", 2, 0)]);
        on_rows(&query, &rows).run().ends(1, &[r#"{"x":false}"#]).says(&[
            "in.jsonl, line 2",
            cause,
            "SET 'on_error' = 'skip'",
        ]);
        on_rows(&format!("SET 'on_error' = 'skip'; {query}"), &rows)
            .run()
            .gives(&[r#"{"x":false}"#])
            .says(&["1 bad"]);
    }
}

#[test]
fn a_sum_that_overflows_is_a_bad_record() {
    let query = format!("SELECT SUM(v) AS total FROM {TUMBLE} GROUP BY window_start, window_end");
    on_rows(&query, &[("a", i32::MAX.into(), 0), ("a", 1, 1)])
        .run()
        .ends(1, &[])
        .says(&["2147483648, which is too large for INT"]);
}

#[test]
fn a_value_of_another_type_names_its_column() {
    let run = |line| Job::sql(&[TABLE, "SELECT v FROM t"]).input(&[line]).run();
    run(r#"{"v":"many","ts":0}"#)
        .ends(1, &[])
        .says(&[r#"`v` is "many", which cannot be read as INT"#]);
    run(r#"{"v":1}"#).ends(1, &[]).says(&["the rowtime `ts` is null or missing"]);
    run(r#"{"v":1,"k":[[[[],"ts":0}"#).ends(1, &[]).says(&["line 1: the record is"]);
}
