//! The types of columns, the dialects of CSV, and the keys that messages name.

use std::io::Write;

use crate::checkpoints::format::fixture;
use crate::input::reading;
use crate::support::{Job, Live, Run, out};

/// The JSON of each record's `c`, from a file with that column after a row number.
fn column(name: &str, cells: &[&str]) -> String {
    let rows: String = (1..).zip(cells).map(|(n, cell)| format!("{n},{cell}\n")).collect();
    let run = reading("in.csv", "", format!("n,{name}\n{rows}")).run();
    let values =
        run.stdout.lines().map(|line| line.rsplit_once("\":").unwrap().1.trim_end_matches('}'));
    values.collect::<Vec<_>>().join(" ")
}

fn ask(name: &str, data: &str, query: &str, flags: &[&str]) -> Run {
    let (job, table) = (Job::new(&[]).file(name, data), format!("t={name}"));
    Run::of(&mut job.command(&[&["sql", query, "--table", &table], flags].concat()))
}

fn summed(name: &str, data: &str, what: &str, flags: &[&str]) -> Run {
    let query = format!(
        "SELECT {what} AS s FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' DAY)) GROUP BY window_start, window_end"
    );
    ask(name, data, &query, &[&["--rowtime", "ts"], flags].concat())
}

#[test]
fn a_column_has_one_type() {
    for (name, cells, expected) in [
        ("c", &["7654321", "0e17", "b00c1e5", "true"][..], r#""7654321" "0e17" "b00c1e5" "true""#),
        ("c", &["0e17", "0e42", "55e1"], r#""0e17" "0e42" "55e1""#),
        ("c", &["90210", "02134", "NA"], r#""90210" "02134" null"#),
        ("c", &["89490200001234567890", "1"], r#""89490200001234567890" "1""#),
        ("c", &["2.1", "2.10", "3"], r#""2.1" "2.10" "3""#),
        ("c", &["2.9", "2.9.1"], r#""2.9" "2.9.1""#),
        ("appVersion", &["2.9", "2.10"], r#""2.9" "2.10""#),
        ("c", &["NA", "FR", "null", ""], r#""NA" "FR" "null" null"#),
        ("c", &["NA", "EU1"], r#""NA" "EU1""#),
        ("zone", &["NA", "eu-west-1"], r#""NA" "eu-west-1""#),
        ("country_code", &["NA", "NA"], r#""NA" "NA""#),
        ("c", &["NA", "2025-01-31"], r#"null "2025-01-31""#),
        ("c", &["NA", "1", "1.0", "2.50", "-3", "1e3", "2.5E-7"], "null 1 1.0 2.50 -3 1e3 2.5E-7"),
        ("c", &["TRUE", "N/A", "false"], "true null false"),
    ] {
        assert_eq!(column(name, cells), expected);
    }
    reading("in.log", r", pattern = '(?<id>\S+) (?<n>\S+)'", "404 1\nf00 NA\n")
        .run()
        .gives(&[r#"{"id":"404","n":1}"#, r#"{"id":"f00","n":null}"#]);
}

#[test]
fn decimals_are_told_from_versions() {
    for (name, cells) in [
        ("price", &["10.5", "10.50", "9.5"][..]),
        ("unit_price", &["3.1", "3.10"]),
        ("c", &["10.5", "10.50", "9.5"]),
        ("c", &["3.1", "3.10", "4.99"]),
        ("c", &["3.1", "3.10", "9.05"]),
        ("c", &["3.1", "3.10", "-2"]),
        ("c", &["3.1", "3.10", "1.125"]),
        ("c", &["3.1", "3.10", "2e-5"]),
        ("c", &["3.1", "3.10", "2.0", "2.00"]),
        ("release_rate", &["9.5", "1.25"]),
        ("version_share", &["0.5", "0.25"]),
        ("heat_release", &["9.5", "-1.25"]),
    ] {
        assert_eq!(column(name, cells), cells.join(" "), "{name}");
    }
    assert_eq!(column("python", &["3.10", "3.9", "3.11"]), r#""3.10" "3.9" "3.11""#);
    assert_eq!(column("go", &["1.2", "1.20", "1.21"]), r#""1.2" "1.20" "1.21""#);
    assert_eq!(column("os release", &["22.04", "22.10"]), r#""22.04" "22.10""#);
    let quiet = reading("in.csv", "", "price\n10.5\n10.50\n").run();
    assert!(!quiet.stderr.contains("warning"), "{}", quiet.stderr);
}

#[test]
fn numbers_that_are_taken_for_text_get_one_warning_and_a_key_settles_them() {
    let job = |keys: &str, cells: [&str; 2]| {
        let source = format!("sources.in = {{ type = 'file', path = '*.csv'{keys} }}");
        let job =
            Job::new(&[&source, &out("'in'")]).file("a.csv", format!("n,c\n1,{}\n", cells[0]));
        job.file("b.csv", format!("n,c\n2,{}\n", cells[1])).run_on(2)
    };
    for (cells, numbers) in [
        (["3.1", "3.10"], ["3.1", "3.10"]),
        (["+2", "-.5"], ["2", "-0.5"]),
        (["1.5", ".5"], ["1.5", "0.5"]),
    ] {
        let rows = |[a, b]: [String; 2]| format!("{{\"n\":1,\"c\":{a}}}\n{{\"n\":2,\"c\":{b}}}\n");
        let texts = rows(cells.map(|cell| format!("\"{cell}\"")));
        for (keys, expected, warnings) in [
            ("", &texts, usize::from(cells[0] != "+2")),
            (", text = ['c']", &texts, 0),
            (", numbers = ['c']", &rows(numbers.map(String::from)), 0),
        ] {
            let run = job(keys, cells);
            assert_eq!(&run.stdout, expected);
            assert_eq!(run.stderr.matches("`numbers`").count(), warnings, "{}", run.stderr);
        }
    }
    ask("in.csv", "n,ver\n1,007\n2,2.10\n3,x\n", "SELECT ver FROM t", &["--numbers", "ver"])
        .gives(&[r#"{"ver":7}"#, r#"{"ver":2.10}"#, r#"{"ver":"x"}"#])
        .says(&["`ver` is listed under `numbers`, but has `x`"]);
    reading("in.csv", ", text = 'c', numbers = 'c'", "c\n1\n")
        .refused()
        .says(&["`c` is also under `text`"]);
}

const TO_FILE: &str = "sinks.out = { type = 'file', input = 'in', path = 'out.jsonl' }";

fn count(job: &Job, part: &str) -> usize {
    job.read("out.jsonl").matches(part).count()
}

#[test]
fn a_file_that_comes_after_a_stop_keeps_the_checkpoints_types() {
    // More than is read at once.
    let rows = format!("7,{}\n", "x".repeat(100)).repeat(20_000);
    let job = Job::new(&["sources.in = { type = 'file', path = '*.csv' }", TO_FILE])
        .file("a.csv", format!("k,n\n{rows}"));
    job.stop_after(10);
    let job = job.file("b.csv", "k,n,new\n7,1,5\nA7,1,B5\n");
    job.resume(&["--parallelism", "2"]).gives(&[]).says(&["`k` has numbers", "`A7`"]);
    assert_eq!(
        [r#""k":7,"#, r#""k":"7""#, r#""new":"5""#].map(|part| count(&job, part)),
        [20_001, 0, 1]
    );

    // The file that made the column text has ended, and is gone.
    let job = Job::new(&["sources.in = { type = 'file', path = '*.csv' }", TO_FILE])
        .file("a.csv", "k,n\nA7,1\n")
        .file("b.csv", format!("k,n\n{rows}"));
    job.stop_after(1000);
    std::fs::remove_file(job.path("a.csv")).unwrap();
    let job = job.file("c.csv", "n,k\n1,7\n");
    job.resume(&["--parallelism", "3"]).gives(&[]);
    assert_eq!([r#""k":"7""#, r#""k":7"#].map(|part| count(&job, part)), [20_001, 0]);
}

#[test]
fn a_new_file_is_typed_cell_by_cell_after_a_checkpoint_of_version_1() {
    let job = fixture("checkpoint-1/files")
        .file("in-3.csv", "k,at,ts,v,f\n7,1,8000,1,1\nA7,1,8000,1,1\n");
    let text = job.read("job.toml") + "\n[sinks.rows]\ntype = 'stdout'\ninput = 'in'\n";
    let run = job.file("job.toml", text).resume(&[]);
    run.says(&["source `in` goes on taking each cell by itself"]);
    assert!(
        run.stdout.contains(r#"{"k":7,"#) && run.stdout.contains(r#"{"k":"A7","#),
        "{}",
        run.stderr
    );
}

#[test]
fn types_outlast_a_pipe_and_followed_files_that_are_gone() {
    let job = Job::new(&["sources.in = { type = 'stdin' }", &out("'in'")]);
    for (id, workers) in [("A7", 2), ("7", 1), ("8", 2)] {
        let mut live = Live::resume(&job, workers);
        live.send(&format!("id,n\n{id},1"));
        live.gives(&[&format!(r#"{{"id":"{id}","n":1}}"#)]);
        live.stop();
    }

    let job =
        Job::new(&["sources.in = { type = 'file', path = '*.csv', follow = true }", &out("'in'")])
            .file("a.csv", "id,n\nA7,1\n");
    let mut live = Live::resume(&job, 2);
    live.gives(&[r#"{"id":"A7","n":1}"#]);
    live.wait_for_checkpoint(&job, "a.csv");
    std::fs::remove_file(job.path("a.csv")).unwrap();
    live.wait_for("a checkpoint without the file", |_| !job.state(&[]).stdout.contains("a.csv"));
    live.stop();
    let job = job.file("b.csv", "id,n\n7,2\n");
    Live::resume(&job, 1).gives(&[r#"{"id":"7","n":2}"#]);
}

#[test]
fn a_followed_files_new_column_is_surveyed() {
    let job =
        Job::new(&["sources.in = { type = 'file', path = '*.csv', follow = true }", &out("'in'")])
            .file("a.csv", "id,n\nA7,1\n");
    let mut live = Live::resume(&job, 1);
    live.gives(&[r#"{"id":"A7","n":1}"#]);
    live.stop();
    let job = job.file("b.csv", "id,new\n7,5\n8,B5\n");
    Live::resume(&job, 2).gives(&[r#"{"id":"7","new":"5"}"#, r#"{"id":"8","new":"B5"}"#]);
}

/// Far more rows than settle the types. `id` shows its type only in row 5,000, and `late` only at the end.
fn long_table() -> String {
    let row = |n: u32| format!("{},{n},{}\n", if n == 5000 { "A7" } else { "7" }, "x".repeat(100));
    format!("id,late,pad\n{}7,B2,x\n7,0e12,x\n7,5,x\n", (1..20_000).map(row).collect::<String>())
}

#[test]
fn types_are_the_same_through_a_pipe_and_a_late_misfit_keeps_its_characters() {
    let job = reading("in.csv", "", long_table());
    let run = job.run();
    run.says(&["the column `late` has numbers in its first rows, and later `B2`", "`text`"]);
    let lines: Vec<_> = run.stdout.lines().collect();
    assert!(lines[0].starts_with(r#"{"id":"7","late":1,"#));
    assert_eq!(
        lines[19_999..],
        [
            r#"{"id":"7","late":"B2","pad":"x"}"#,
            r#"{"id":"7","late":"0e12","pad":"x"}"#,
            r#"{"id":"7","late":5,"pad":"x"}"#
        ]
    );
    let job = job.lines("job.toml", &["sources.in = { type = 'stdin' }", &out("'in'")]);
    assert!(
        job.sh("dd if=in.csv bs=4000 2>/dev/null | plimsoll run job.toml").stdout == run.stdout
    );
}

#[test]
fn a_sources_files_agree_on_their_types() {
    reading("a.csv", "", "zip,n\n90210,1\n")
        .lines("job.toml", &["sources.in = { type = 'file', path = '*.csv' }", &out("'in'")])
        .file("b.csv", "n,zip\n2,90210\n3,02134\n")
        .run()
        .gives(&[
            r#"{"zip":"90210","n":1}"#,
            r#"{"n":2,"zip":"90210"}"#,
            r#"{"n":3,"zip":"02134"}"#,
        ]);
}

#[test]
fn a_live_source_settles_on_what_has_come_and_keeps_to_it_after_a_resume() {
    let piped = Job::new(&["sources.in = { type = 'stdin' }", &out("'in'")]);
    let mut live = Live::start(&piped, 1);
    live.send("id,n\n12,1\nA7,2");
    live.gives(&[r#"{"id":"12","n":1}"#, r#"{"id":"A7","n":2}"#]);

    let job =
        Job::new(&["sources.in = { type = 'file', path = '*.csv', follow = true }", &out("'in'")])
            .file("a.csv", "id,n\nA7,1\n");
    let mut live = Live::resume(&job, 1);
    live.gives(&[r#"{"id":"A7","n":1}"#]);
    live.stop();
    let mut live = Live::resume(&job, 2);
    std::fs::File::options()
        .append(true)
        .open(job.path("a.csv"))
        .unwrap()
        .write_all(b"12,2\n")
        .unwrap();
    live.gives(&[r#"{"id":"12","n":2}"#]);
    let _job = job.file("b.csv", "id,n\n12,3\n");
    live.gives(&[r#"{"id":"12","n":3}"#]);
}

#[test]
fn a_join_matches_a_column_of_text_with_one_of_numbers_by_their_characters() {
    let side = |name: &str| {
        format!(
            "sources.{name} = {{ type = 'file', path = '{name}.csv' }}
             operators.t{name} = {{ type = 'timestamps', input = '{name}', field = 'ts', watermarks = 'ascending' }}"
        )
    };
    let join = "operators.j = { type = 'join', left = 'tl', right = 'tr', key = 'id', between = ['0s', '0s'] }";
    let job = Job::new(&[&side("l"), &side("r"), join, &out("'j'")])
        .file("l.csv", "ts,id\n1,7\n1,8\n")
        .file("r.csv", "ts,id\n1,7\n1,08\n1,8.0\n1,X9\n");
    job.run().gives(&[r#"{"left":{"ts":1,"id":7},"right":{"ts":1,"id":"7"}}"#]);
}

#[test]
fn a_stray_quote_swallows_no_rows() {
    let rows = "1\t\"\t10\n2\t\"Big\" deal\t20\n3\t6\"\t30\n";
    let expected = [
        r#"{"a":1,"b":"\"","c":10}"#,
        r#"{"a":2,"b":"\"Big\" deal","c":20}"#,
        r#"{"a":3,"b":"6\"","c":30}"#,
    ];
    reading("in.tsv", "", format!("a\tb\tc\n{rows}")).run().gives(&expected);
    reading("in.psv", "", format!("a\tb\tc\n{rows}").replace('\t', "|")).run().gives(&expected);
    reading("in.csv", ", quote = ''", format!("a\tb\tc\n{rows}").replace('\t', ","))
        .run()
        .gives(&expected);
    reading("in.tsv", "", "a\tb\n1\t\"two\nlines\"\n2\t\"\"\"x\"\"\"\n")
        .run()
        .gives(&[r#"{"a":1,"b":"two\nlines"}"#, r#"{"a":2,"b":"\"x\""}"#]);
    let late =
        reading("in.tsv", "", format!("{}1\t\"\tx\n2\t\"\ty\n", long_table().replace(',', "\t")))
            .run_on(1);
    assert_eq!(late.says(&["line 20004", "each as wide as a row", "`quote = \"\"`"]).status, 1);
    reading("in.csv", "", "a,b,c\n1,\",2\n3,\",4\n").run().says(&["on line 2", "`quote = \"\"`"]);
    reading("in.csv", ", quote = \"'\"", "a,b\n1,'x,''y'''\n")
        .run()
        .gives(&[r#"{"a":1,"b":"x,'y'"}"#]);
}

#[test]
fn a_backslash_before_a_quote_needs_its_key() {
    for (cell, text) in [
        (r#""a \"b\" c""#, r#""a \"b\" c""#),
        (r#""6\"""#, r#""6\"""#),
        (r#""a\", \\b""#, r#""a\", \\b""#),
    ] {
        let data = format!("n,s\n1,{cell}\n");
        reading("in.csv", "", &data).run().ends(1, &[]).says(&["line 2", r#"`escape = "\\"`"#]);
        ask("in.csv", &data, "SELECT s FROM t", &["--escape", "\\"])
            .gives(&[&format!("{{\"s\":{text}}}")]);
    }
    reading("in.csv", "", "n,s\n1,\"C:\\\"\n").run().gives(&[r#"{"n":1,"s":"C:\\"}"#]);
}

#[test]
fn comments_are_left_out_and_never_taken_for_rows() {
    let rows = [r#"{"t":1,"v":2}"#, r#"{"t":3,"v":4}"#];
    let commented = "# by, \"whom\nt,v\n1,2\n# paused, briefly\n3,4\n#";
    reading("in.csv", "", commented).run().gives(&rows);
    reading("no-extension", "", commented).run().gives(&rows);
    reading("in.csv", ", comment = '%'", commented.replace('#', "%")).run().gives(&rows);
    for late in ["# paused", "# paused, briefly"] {
        let data = format!("t,v\n1,2\n{late}\n3,4\n");
        reading("in.csv", "", &data)
            .run()
            .ends(1, &rows[..1])
            .says(&["line 3", "`comment = \"#\"`"]);
        ask("in.csv", &data, "SELECT * FROM t", &["--comment", "#"]).gives(&rows);
    }
    reading("in.csv", "", "#rgb,n\n#fff,1\nred,2\n")
        .run()
        .gives(&[r##"{"#rgb":"#fff","n":1}"##, r##"{"#rgb":"red","n":2}"##]);
    reading("in.csv", "", "# colours\nrgb,n\nred,2\n#fff,1\n")
        .run()
        .ends(1, &[r#"{"rgb":"red","n":2}"#])
        .says(&["line 4", "`comment = \"\"`"]);
}

#[test]
fn a_message_names_the_cause_and_the_key_that_mends_it() {
    let table = |last: &str| format!("ts,amount\n2025-03-01 09:00:00,10\n{last}\n");
    for (last, phrases, flags, sum) in [
        (
            "2025-03-01 10:00:00,\"1,204.75\"",
            ["`amount`", "`decimal = \".\"`"],
            ["--decimal", "."],
            "1214.75",
        ),
        (
            "2025-03-01 10:00:00,\"2,5\"",
            ["`amount`", "`decimal = \",\"`"],
            ["--decimal", ","],
            "12.5",
        ),
        ("2025-03-01 10:00:00,n/a", ["`amount`", "`nulls = [\"n/a\"]`"], ["--nulls", "n/a"], "10"),
        ("2025-03-01 10:00:00,-", ["`amount`", "`nulls = [\"-\"]`"], ["--nulls", "-"], "10"),
        (
            "2025-03-01 10:00:00,#REF!",
            ["`amount`", "`nulls = [\"#REF!\"]`"],
            ["--nulls", "#REF!"],
            "10",
        ),
        ("(1 row)", ["count of the rows", "`footer = 1`"], ["--footer", "1"], "10"),
        ("Total,10", ["row of totals", "`footer = 1`"], ["--footer", "1"], "10"),
        ("Grand total: 10\n", ["row of totals", "`footer = 1`"], ["--footer", "1"], "10"),
    ] {
        let refused = summed("in.csv", &table(last), "SUM(amount)", &[]);
        refused.ends(1, &[]).says(&["line 3"]).says(&phrases);
        assert!(!refused.stderr.contains("skip"), "{}", refused.stderr);
        summed("in.csv", &table(last), "SUM(amount)", &flags).gives(&[&format!("{{\"s\":{sum}}}")]);
    }
    summed("in.csv", &table("2025-03-01 10:00:00,$5"), "SUM(amount)", &[])
        .says(&["`$5` in `amount`"]);
    summed("in.csv", &table(",10"), "SUM(amount)", &[]).says(&["`footer = 1`"]);
    summed("in.tsv", "ts\tx\n1\t9,5\n2\t10,5\n", "MAX(x)", &[])
        .ends(1, &[])
        .says(&["`decimal = \",\"`"]);
    let job = super::counting("field = 'ts'", "aggregate.sum = 'sum(amount)'", &[]);
    let text = job.read("job.toml").replace("in.jsonl", "in.csv");
    let job = job.file("job.toml", text).file("in.csv", table("2025-03-01 09:00:01,n/a"));
    job.run().ends(1, &[]).says(&["`nulls = [\"n/a\"]`"]);
    reading("in.csv", ", footer = 2", "a,b\n1,2\n\nsum,2\n(1 row)\n\n")
        .run()
        .gives(&[r#"{"a":1,"b":2}"#]);
}

#[test]
fn a_dash_in_an_access_log_is_no_bytes() {
    let line = |end: &str| {
        format!("10.0.0.1 - - [01/Mar/2025:09:00:00 +0000] \"GET /a HTTP/1.1\" {end}\n")
    };
    let log = ["304 -", "200 70", "200 7"].map(line).concat();
    let query = "SELECT SUM(bytes) AS s FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(`time`), INTERVAL '1' DAY)) GROUP BY window_start, window_end";
    ask("a.log", &log, query, &["--rowtime", "time"]).gives(&[r#"{"s":77}"#]);
}

#[test]
fn a_file_with_only_a_header_is_empty_input() {
    for data in ["ts,x\n", "ts,x", "ts;x\r\n\r\n", "# none today\nts,x\n", ""] {
        reading("in.csv", "", data).run().gives(&[]);
        summed("in.csv", data, "SUM(x)", &[]).gives(&[]);
    }
    let job = Job::new(&[]).file("a.csv", "ts,x\n").file("b.csv", "ts,x\n1740819600,2\n");
    Run::of(&mut job.command(&[
        "sql",
        "SELECT ts FROM t",
        "--table",
        "t=*.csv",
        "--rowtime",
        "ts",
    ]))
    .gives(&[r#"{"ts":"2025-03-01T09:00:00Z"}"#]);
}

#[test]
fn headings_over_groups_of_columns_are_a_title() {
    reading("in.csv", "", "Who,,,What,\na,b,c,d,e\nx,y,z,1,2\n")
        .run()
        .gives(&[r#"{"a":"x","b":"y","c":"z","d":1,"e":2}"#])
        .says(&["line 2 is taken for the header"]);
}

#[test]
fn a_single_column_loses_no_rows_to_a_title() {
    for names in [
        &["Smith, John"][..],
        &["Smith,John"],
        &["Smith; John", "Doe; Jane", "Lee; Al"],
        &["Doe, Jane", "Al", "Lee, Al"],
    ] {
        let run = reading("in.csv", "", format!("name\n{}\n", names.join("\n"))).run();
        let rows: String = names.iter().map(|name| format!("{{\"name\":\"{name}\"}}\n")).collect();
        assert_eq!(run.says(&["one column", "`delimiter`"]).stdout, rows);
    }
    reading("in.csv", ", decimal = ','", "kwh\n1,5\n2,5\n")
        .run()
        .gives(&[r#"{"kwh":1.5}"#, r#"{"kwh":2.5}"#]);
    reading("in.csv", ", delimiter = ','", "name\nSmith, John\n")
        .run()
        .ends(1, &[])
        .says(&["line 2"]);
    reading("in.csv", ", delimiter = ';'", "Staff\na; b\nx; y\n")
        .run()
        .gives(&[r#"{"a":"x","b":"y"}"#]);
    reading("in.csv", "", "Staff\na, b\nx, 1\n").run().gives(&[r#"{"a":"x","b":1}"#]);
    reading("in.csv", "", "Staff\n\na,b\n").run().gives(&[]);
}

#[test]
fn three_digits_after_a_mark_may_be_thousands() {
    for (data, decimal) in [("t;kwh\n1;1.204\n2;980\n", ","), ("t;kwh\n1;1,204\n2;980\n", ".")] {
        reading("in.csv", "", data).run().ends(1, &[]).says(&["thousands", "`decimal = "]);
        reading("in.csv", &format!(", decimal = '{decimal}'"), data)
            .run()
            .gives(&[r#"{"t":1,"kwh":1204}"#, r#"{"t":2,"kwh":980}"#]);
    }
    reading("in.csv", "", "t;kwh\n0,5;1,204\n2;980\n")
        .run()
        .gives(&[r#"{"t":0.5,"kwh":1.204}"#, r#"{"t":2,"kwh":980}"#]);
}

#[test]
fn na_that_was_null_before_words_came_is_warned_of() {
    let job = Job::new(&["sources.in = { type = 'stdin' }", &out("'in'")]);
    let mut live = Live::start(&job, 1);
    live.send("n,k\n1,NA");
    live.gives(&[r#"{"n":1,"k":null}"#]);
    live.send("2,DE");
    live.wait_until_it_says("`k` has turned out to be words");
}

#[test]
fn an_amount_with_a_sign_is_never_advised_to_be_null() {
    for amount in ["$12.50", "(12.50)"] {
        let run = summed("in.csv", &format!("ts,x\n2025-03-01 10:00:00,{amount}\n"), "SUM(x)", &[]);
        assert!(!run.says(&["currency signs"]).stderr.contains("nulls"), "{}", run.stderr);
    }
    summed("in.csv", "ts,x\n2025-03-01 10:00:00,n/a\n", "SUM(x)", &["--nulls", "-"])
        .says(&["\"n/a\" added to `nulls`"]);
}
