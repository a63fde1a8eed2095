//! Sources: paths, formats and what is wrong with files.

use std::fs::File;
use std::io::Write;
use std::process::Command;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::support::{Job, Live, Run, out};

pub fn reading(name: &str, keys: &str, contents: impl AsRef<[u8]>) -> Job {
    let source = format!("sources.in = {{ type = 'file', path = '{name}'{keys} }}");
    Job::new(&[&source, &out("'in'")]).file(name, contents)
}

pub fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn json_lines_keep_their_bytes_without_marks_line_ends_or_blank_lines() {
    let run = reading("in.jsonl", "", "\u{feff}{ \"a\": 1.0 }\r\n\r\n  \n{\"a\":2}").run();
    assert_eq!(run.stdout, "{ \"a\": 1.0 }\n{\"a\":2}\n");
}

#[test]
fn raw_lines_are_whatever_they_are() {
    reading("in.csv", ", format = 'raw'", "a,b\n\n1,2").run().gives(&["a,b", "", "1,2"]);
}

#[test]
fn cells_are_typed_by_their_spelling() {
    let text = "\u{feff}n, text ,flag,none\r\n-1.5e3,007,TRUE,NA\r\n\r\n\"42\",\"a,\"\"b\"\"\nc\",false,\"NA\"\r\n 7 , é ,\"\",";
    reading("in.csv", "", text).run().gives(&[
        r#"{"n":-1.5e3,"text":"007","flag":true,"none":null}"#,
        r#"{"n":42,"text":"a,\"b\"\nc","flag":false,"none":"NA"}"#,
        r#"{"n":7,"text":"é","flag":null,"none":null}"#,
    ]);
}

#[test]
fn the_format_and_delimiter_are_detected_or_given() {
    for (name, keys, text) in [
        ("in.csv", "", "a;\"b\"\n1;2\n"),
        ("in.tsv", "", "a\tb\n1\t2\n"),
        ("in.txt", "", "a|b\n1|2\n"),
        ("in.txt", "", "{\"a\":1,\"b\":2}\n"),
        ("in.json", "", "{\"a\":1,\"b\":2}\n"),
        ("in.txt", ", delimiter = ':'", "a:b\n1:2\n"),
        ("in.jsonl", ", format = 'csv'", "a,b\n1,2\n"),
        ("in.csv", ", format = 'jsonl'", "{\"a\":1,\"b\":2}\n"),
    ] {
        reading(name, keys, text).run_on(1).gives(&[r#"{"a":1,"b":2}"#]);
    }
}

#[test]
fn a_faulty_row_is_a_bad_record_with_its_line() {
    let text = b"a,b\r\n\"x\r\ny\",1\r\n\r\n1,2,3\r\n\xe9,1\r\n4,5\r\n6,\"open\r\n7,8\r\n";
    let job =
        Job::new(&["sources.in = { type = 'file', path = 'in.csv' }", &out("['in', 'in.errors']")])
            .file("in.csv", text);
    assert_eq!(
        job.run().pick(&["/b", "/position", "/cause"]),
        [
            "1",
            "5 the row has 3 cells, but there are 2 columns",
            "6 `\\xe9` is not UTF-8; give the source its `encoding`, such as \"windows-1252\"",
            "5",
            "8 a quote is never closed",
        ]
    );
}

#[test]
fn a_stray_quote_cannot_swallow_rows_in_silence() {
    reading("in.csv", "", "n,text\n1,\"a\n2,b\n3,\"c\n")
        .run()
        .ends(1, &[])
        .says(&["line 2", "is a quote missing?"]);
}

#[test]
fn long_files_are_read_whole_across_chunks() {
    let expected: String = (0..40_000)
        .map(|row| format!("{{\"n\":{row},\"text\":\"a \\\"{row}\\\"\\nb\"}}\n"))
        .collect();
    let rows: String = (0..40_000).map(|row| format!("{row},\"a \"\"{row}\"\"\nb\"\r\n")).collect();
    assert!(reading("in.csv.gz", "", gzip(&format!("n,text\r\n{rows}"))).run().stdout == expected);
    assert!(reading("in.jsonl", "", &expected).run().stdout == expected);
}

#[test]
fn gzip_members_are_joined_and_a_cut_archive_fails_the_job() {
    let archive = [gzip("{\"a\":1}\n{\"a\""), gzip(":2}\n")].concat();
    reading("in.jsonl.gz", "", &archive).run().gives(&[r#"{"a":1}"#, r#"{"a":2}"#]);
    let run = reading("in.jsonl.gz", ", on_error = 'skip'", &archive[..archive.len() - 12]).run();
    run.ends(1, &[r#"{"a":1}"#]).says(&["in.jsonl.gz, after line 1", "damaged or cut short"]);
}

#[test]
fn a_file_that_cannot_be_read_as_text_says_what_it_is() {
    for (name, bytes, message) in [
        ("in.csv", &b"a\0b\0\n\0"[..], "UTF-16 with no mark"),
        ("in.xlsx", b"PK\x03\x04", "spreadsheet"),
        ("in.parquet", b"PAR1\x15", "Parquet"),
        ("in.csv", b"a,b,a\n1,2,3", "two columns are called `a`"),
    ] {
        reading(name, "", bytes).run_on(1).ends(1, &[]).says(&[name, message]);
    }
}

#[test]
fn a_line_past_the_record_limit_is_a_bad_record() {
    let (fits, too_long) = (format!("\"{}\"", "x".repeat(1022)), "y".repeat(300_000));
    for (name, text) in [
        ("in.jsonl", format!("1\n{fits}\r\n{fits} \n{too_long}\n2")),
        ("in.csv", format!("a\n1\n{fits}\n{too_long}\n2")),
    ] {
        let source = format!("sources.in = {{ type = 'file', path = '{name}' }}");
        let run = Job::new(&["limits.record = '1KiB'", &source, &out("'in.errors'")])
            .file(name, text)
            .run();
        assert_eq!(run.says(&["`record` limit of 1KiB", "2 bad"]).pick(&["/position"]), ["3", "4"]);
    }
}

#[test]
fn paths_are_globs_or_lists_relative_to_the_job_file() {
    let job = Job::new(&[])
        .lines("jobs [1]/job.toml", &["sources.in = { type = 'file', path = ['data/**/*.jsonl', './data/a.jsonl', '../[x].jsonl'] }", &out("'in'")])
        .lines("jobs [1]/data/a.jsonl", &["2"])
        .lines("jobs [1]/data/deep.jsonl/b.jsonl", &["3"])
        .lines("jobs [1]/data/.hidden.jsonl", &["4"])
        .lines("[x].jsonl", &["1"]);
    Run::of(&mut job.command(&["run", "jobs [1]/job.toml"])).gives(&["1", "2", "3"]);
}

#[test]
fn thousands_of_files_need_few_descriptors() {
    let timed = "operators.timed = { type = 'timestamps', input = 'in', field = 'ts', watermarks = 'ascending' }";
    let window = "operators.w = { type = 'window', input = 'timed', window = 'tumbling', size = '1h', aggregate = { n = 'count' } }";
    let records: String =
        (0..40).map(|ts| format!("{{\"ts\":{ts},\"padding\":\"{}\"}}\n", "x".repeat(50))).collect();
    let job =
        Job::new(&["sources.in = { type = 'file', path = 'in/*' }", timed, window, &out("'w'")]);
    let job = (0..2000).fold(job, |job, index| {
        job.file(
            &format!("in/{index}.jsonl"),
            if index % 2 == 0 { gzip(&records) } else { records.clone().into() },
        )
    });
    let script = "ulimit -n 128 && exec \"$0\" run \"$1\"";
    let run = Run::of(
        Command::new("sh")
            .args(["-c", script, env!("CARGO_BIN_EXE_plimsoll")])
            .arg(job.path("job.toml")),
    );
    assert_eq!(run.pick(&["/n"]), ["80000"]);
}

#[test]
fn standard_input_is_read_like_a_file() {
    for (keys, bytes) in [
        ("", b"{\"a\":1}".to_vec()),
        ("", gzip("{\"a\":1}")),
        (", format = 'csv'", b"a\n1\n".to_vec()),
    ] {
        let job = Job::new(&[&format!("sources.in = {{ type = 'stdin'{keys} }}"), &out("'in'")])
            .file("data", bytes);
        Run::of(job.command(&["run", "job.toml"]).stdin(File::open(job.path("data")).unwrap()))
            .gives(&[r#"{"a":1}"#]);
    }
}

#[test]
fn fewer_files_than_are_usually_kept_open_take_turns_too() {
    let job = Job::new(&["sources.in = { type = 'file', path = 'in/*' }", &out("'in'")]);
    let lines = "1\n".repeat(5000);
    let job = (0..60).fold(job, |job, index| job.file(&format!("in/{index}.jsonl"), &lines));
    let run = job.sh("ulimit -n 32; plimsoll run job.toml --parallelism 2");
    assert_eq!((run.status, run.stdout.lines().count()), (0, 300_000), "{}", run.stderr);
}

#[test]
fn a_whole_folder_has_its_subfolders_but_for_hidden_names_and_markers() {
    let job = Job::new(&["sources.in = { type = 'file', path = 'in [1]/**' }", &out("'in'")])
        .lines("in [1]/a.jsonl", &["1"])
        .lines("in [1]/b/c/d.jsonl", &["2"])
        .lines("elsewhere/e.jsonl", &["3"])
        .lines("in [1]/_SUCCESS", &["4"])
        .lines("in [1]/_temporary/f.jsonl", &["5"])
        .lines("in [1]/b/.staging/g.jsonl", &["6"]);
    job.sh("cd 'in [1]'; ln -s ../elsewhere linked; ln -s .. b/loop").gives(&[]);
    job.run_on(1).gives(&["1", "2", "3"]);
}

/// The job waits for its reader while the file changes, long before its end.
fn changed_during_the_run(name: &str, contents: &[u8], change: &str) -> Run {
    let job = reading(name, "", contents);
    let mut live = Live::start(&job, 1);
    live.next_line();
    job.sh(change).gives(&[]);
    live.finish()
}

fn padded_numbers() -> String {
    (0..60_000).map(|number| format!("{{\"n\":{number},\"pad\":\"{:200}\"}}\n", "")).collect()
}

#[test]
fn a_file_that_is_truncated_or_rewritten_during_the_run_fails_the_job() {
    let lines = padded_numbers();
    for change in [
        ": >in.jsonl",
        "truncate -s $(head -50000 in.jsonl | wc -c) in.jsonl",
        "tr ' ' x <in.jsonl >other; cat other >in.jsonl",
    ] {
        let run = changed_during_the_run("in.jsonl", lines.as_bytes(), change);
        assert_eq!(run.status, 1, "{change}: {}", run.stderr);
        run.says(&["in.jsonl, after line", "it was truncated", "while the job was running"]);
        assert!(!run.stdout.contains('x'), "{change}");
    }
    // What is left is a whole archive.
    let mut stored = GzEncoder::new(Vec::new(), Compression::none());
    stored.write_all(lines.as_bytes()).unwrap();
    let first = stored.finish().unwrap();
    let (archive, cut) = ([&first[..], &gzip("1\n")].concat(), first.len());
    let run = changed_during_the_run("in.gz", &archive, &format!("truncate -s {cut} in.gz"));
    assert_eq!(run.says(&["it was truncated while"]).status, 1);
}

#[test]
fn standard_input_from_a_file_that_is_truncated_fails_the_job() {
    let job = Job::new(&["sources.in.type = 'stdin'", &out("'in'")]).file("data", padded_numbers());
    let mut live = Live::of(job.shell("exec plimsoll run job.toml --parallelism 1 <data"));
    live.next_line();
    job.sh(": >data").gives(&[]);
    assert_eq!(live.finish().says(&["its file was truncated"]).status, 1);
}

#[test]
fn a_file_that_grows_or_loses_its_name_during_the_run_is_read_whole() {
    for (change, added) in [("echo 1 >>in.jsonl", 1), ("echo 1 >new; mv new in.jsonl", 0)] {
        let run = changed_during_the_run("in.jsonl", padded_numbers().as_bytes(), change);
        assert_eq!(
            (run.status, 1 + run.stdout.lines().count()),
            (0, 60_000 + added),
            "{}",
            run.stderr
        );
    }
}
