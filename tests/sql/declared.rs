//! What a table declares is not guessed, and what nothing declares is not mistaken.

use crate::sql::tables::read;
use crate::support::{Job, Live, Run, out};

#[test]
fn a_csv_tables_dialect_is_the_usual_one_unless_options_say_otherwise() {
    let csv = |options: &str, data: &str| {
        read("a STRING, b STRING", &format!("'format' = 'csv'{options}"), data)
    };
    csv("", "1|x,y;z\n#2|x,y;z\n")
        .gives(&[r#"{"a":"1|x","b":"y;z"}"#, r##"{"a":"#2|x","b":"y;z"}"##]);
    csv("", "1;x\n").ends(1, &[]).says(&["`'csv.field-delimiter' = ';'`"]);
    csv(", 'csv.allow-comments' = 'true', 'footer' = '1'", "#1,x\n2,y\n1 row\n")
        .gives(&[r#"{"a":"2","b":"y"}"#]);
    csv(", 'csv.disable-quote-character' = 'true'", "\"1,x\"\n")
        .gives(&[r#"{"a":"\"1","b":"x\""}"#]);
    csv(", 'csv.quote-character' = '|', 'csv.escape-character' = '\\'", "1,|x,\\||\n")
        .gives(&[r#"{"a":"1","b":"x,|"}"#]);
    read("n INT", "'format' = 'csv'", "n/a\n").ends(1, &[]).says(&["`'csv.null-literal' = 'n/a'`"]);
}

#[test]
fn a_json_table_reads_nothing_else() {
    read("a INT", "'format' = 'json'", "a,b\n1,2\n").ends(1, &[]).says(&["line 1"]);
}

#[test]
fn a_declared_column_has_its_letter_case() {
    read("k INT, K INT, r ROW<x INT, X INT>", "'format' = 'json'", r#"{"K":1,"r":{"X":2}}"#)
        .gives(&[r#"{"k":null,"K":1,"r":{"x":null,"X":2}}"#]);
    read("k INT", "'format' = 'json'", r#"{"K":1}"#)
        .gives(&[r#"{"k":null}"#])
        .says(&["did you mean `K`?"]);
    read("k STRING, K INT", "'format' = 'csv'", "K,k\nNA,NA\n").gives(&[r#"{"k":"NA","K":null}"#]);
    let job = Job::new(&[]).input(&[r#"{"k":1,"K":2}"#, r#"{"K":3}"#]);
    Run::of(&mut job.command(&["sql", "SELECT k AS a, K AS b FROM t", "--table", "t=in.jsonl"]))
        .gives(&[r#"{"a":1,"b":2}"#, r#"{"a":null,"b":3}"#]);
}

#[test]
fn a_raw_table_has_each_line_as_it_is() {
    read("`a b` STRING", "'format' = 'raw'", "\t1 \n\nNA\n \n").gives(&[
        r#"{"a b":"\t1 "}"#,
        r#"{"a b":""}"#,
        r#"{"a b":"NA"}"#,
        r#"{"a b":" "}"#,
    ]);
}

#[test]
fn a_join_pairs_texts_only_if_their_characters_are_equal() {
    let lines =
        |all: &[&str]| all.iter().map(|v| format!("{{\"ts\":1,\"v\":{v}}}\n")).collect::<String>();
    let job = Job::new(&[])
        .file("a.jsonl", lines(&[r#""1.2""#, r#""0e1""#, r#""x""#, "42", r#""5.0""#]))
        .file("b.jsonl", lines(&[r#""1.20""#, r#""0e2""#, r#""x""#, r#""42""#, "5"]));
    let query = "SELECT a.v AS l, b.v AS r FROM a LEFT JOIN b ON a.v = b.v AND a.ts = b.ts";
    let run = Run::of(&mut job.command(&[
        "sql",
        query,
        "--table",
        "a=a.jsonl",
        "--table",
        "b=b.jsonl",
        "--rowtime",
        "ts",
    ]));
    let mut pairs = run.pick(&["/l", "/r"]);
    pairs.sort();
    assert_eq!(pairs, ["0e1 null", "1.2 null", "42 42", "5.0 5", "x x"]);
}

#[test]
fn a_field_that_only_late_records_have_is_not_warned_of() {
    let mut records = vec![r#"{"ts":1,"kind":"a"}"#; 30_000];
    records.push(r#"{"ts":2,"kind":"b","size":3}"#);
    let job = Job::new(&[]).input(&records);
    for (query, results) in [
        (
            "SELECT SUM(`size`) AS s FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' DAY)) GROUP BY window_start, window_end",
            &[r#"{"s":3}"#][..],
        ),
        ("SELECT `size` AS s FROM t WHERE kind = 'b'", &[r#"{"s":3}"#]),
        ("SELECT kind FROM t WHERE `size` > 5", &[]),
    ] {
        let run =
            Run::of(&mut job.command(&["sql", query, "--table", "t=in.jsonl", "--rowtime", "ts"]));
        assert!(!run.gives(results).stderr.contains("has the field"), "{}", run.stderr);
    }
}

#[test]
fn a_live_job_soon_warns_of_a_filters_field_that_no_record_has() {
    let filter = "operators.m = { type = 'map', input = 'in', where = 'szie > 1' }";
    let job = Job::new(&["sources.in = { type = 'stdin' }", filter, &out("'m'")]);
    let mut live = Live::start(&job, 1);
    live.send(&[r#"{"size":2}"#; 100].join("\n"));
    live.wait_until_it_says("has the field `szie`; did you mean `size`?");
}
