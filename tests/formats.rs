//! The same data, as people save it.

mod cells;
mod written;

use crate::input::{gzip, reading};
use crate::support::{Job, SOURCE, out};

const ROWS: [&str; 2] = [r#"{"name":"Zoë","size":1.5}"#, r#"{"name":"a b","size":-20}"#];

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}

fn zstd(text: &str) -> Vec<u8> {
    zstd::encode_all(text.as_bytes(), 1).unwrap()
}

fn latin(text: &str) -> Vec<u8> {
    text.chars().map(|each| each as u8).collect()
}

#[test]
fn every_format_is_the_same_in_any_encoding_line_ending_and_archive() {
    let (jsonl, json) =
        (ROWS.join("\n") + "\n", format!("[\n  {}\n]\n", ROWS.join(",\n  ").replace(':', ": ")));
    let clean = [
        ("in.csv", "name,size\nZoë,1.5\na b,-20\n"),
        ("in.tsv", "name\tsize\nZoë\t1.5\na b\t-20\n"),
        ("in.jsonl", &jsonl),
        ("in.json", &json),
    ];
    for (name, text) in clean {
        let windows = text.replace('\n', "\r\n");
        let saved = [
            ("", format!("\u{feff}{windows}").into_bytes()),
            ("", text.replace('\n', "\r").into()),
            ("", text.trim_end().into()),
            ("", utf16(&windows, u16::to_le_bytes)),
            ("", utf16(text, u16::to_be_bytes)),
            (".gz", gzip(text)),
            (".zst", [zstd(&text[..5]), zstd(&text[5..])].concat()),
        ];
        for (suffix, bytes) in saved {
            reading(&format!("{name}{suffix}"), "", bytes).run().gives(&ROWS);
        }
        reading("no-extension", "", text).run_on(1).gives(&ROWS);
        reading(name, ", encoding = 'Windows-1252'", latin(text)).run().gives(&ROWS);
    }
    reading("in.csv", "", latin(clean[0].1)).run_on(1).ends(1, &[]).says(&[
        "in.csv, line 2",
        "not UTF-8",
        "`encoding`",
    ]);
}

#[test]
fn a_table_is_the_same_as_spreadsheets_and_locales_save_it() {
    for (keys, text) in [
        ("", "name;size\nZoë;1,5\na b;-20\n"),
        ("", "sep=;\nname;size\nZoë;1,5\na b;-20\n"),
        ("", "\"name\",\"size\"\n\"Zoë\",\"1.5\"\n\"a b\",\"-20\"\n"),
        ("", " name , size \n\n Zoë , 1.5 \n,\na b,-20\n"),
        ("", "name,size,\nZoë,1.5,\na b,-20,\n"),
        ("", "Sizes in June\n\nname,size\nZoë,1.5\na b,-20\n"),
        ("", "Sizes in June,\n,\nname,size\nZoë,1.5\na b,-20\n"),
        ("", "name,size\nZoë,1.5\nname,size\na b,-20\n"),
        ("", "name,size\nZoë,1.5\na b,\u{2212}20\n"),
        (", columns = ['name', 'size']", "Zoë,1.5\na b,-20\n"),
        (", decimal = ','", "name\tsize\nZoë\t1,5\na b\t-20\n"),
    ] {
        reading("in.csv", keys, text).run().gives(&ROWS);
    }
}

#[test]
fn keys_settle_what_a_cell_is() {
    let text = "zip;note;sum\n1234;NA;1.234,5\n-;-;1.000\n";
    reading("in.csv", ", text = ['zip'], nulls = ['-'], decimal = ','", text).run().gives(&[
        r#"{"zip":"1234","note":"NA","sum":1234.5}"#,
        r#"{"zip":"-","note":null,"sum":1000}"#,
    ]);
    reading("in.csv", "", text)
        .run_on(1)
        .ends(1, &[])
        .says(&["decimal commas", "`decimal = \",\"`"]);
}

#[test]
fn json_is_read_from_its_array_as_a_stream() {
    let nested = r#"{"meta": {"rows": [0]}, "data": {"rows": [{"a": 1}, {"a": "]"}]}, "end": 1}"#;
    reading("in.json", ", records = 'data.rows'", nested)
        .run()
        .gives(&[r#"{"a":1}"#, r#"{"a":"]"}"#]);
    reading("in.json", "", nested).run_on(1).ends(1, &[]).says(&["`records = \"data.rows\"`"]);
    reading("in.json", ", records = 'rows'", nested)
        .run_on(1)
        .ends(1, &[])
        .says(&["no array where `records` says"]);
    reading("in.json", "", "[\n{\"a\":1},\n{\"a\":").run_on(1).ends(1, &[r#"{"a":1}"#]).says(&[
        "in.json",
        "line 3",
        "cut short",
    ]);
    reading("in.json", "", r#"{"type":"FeatureCollection","features":[{"id":1},{"id":2}]}"#)
        .run()
        .gives(&[r#"{"id":1}"#, r#"{"id":2}"#]);
}

#[test]
fn lines_are_text_or_a_patterns_groups() {
    reading("in.log", "", "GET \"/\" 200\n").run().gives(&[r#"{"line":"GET \"/\" 200"}"#]);
    reading("in.log", r", pattern = '^(?<verb>\w+) (\S+) (?<status>\d+)'", "GET / 200\n?\n")
        .run()
        .ends(1, &[r#"{"verb":"GET","status":200}"#])
        .says(&["in.log, line 2", "does not match `pattern`"]);
    reading("in.log", ", pattern = '(a)'", "").refused().says(&["no named group"]);
}

#[test]
fn a_damaged_archive_names_its_file() {
    let archive = zstd(&"1\n".repeat(10));
    reading("in.jsonl.zst", "", &archive[..archive.len() - 3])
        .run_on(1)
        .ends(1, &[])
        .says(&["in.jsonl.zst", "damaged or cut short"]);
}

#[test]
fn a_huge_line_and_deep_nesting_are_refused_in_little_memory() {
    let timed = "operators.t = { type = 'timestamps', input = 'in', field = 'ts', watermarks = 'ascending' }";
    for format in ["jsonl", "json", "csv", "lines"] {
        let job = Job::new(&[
            &format!("sources.in = {{ type = 'stdin', format = '{format}' }}"),
            timed,
            &out("'t'"),
        ]);
        let header = if format == "csv" { "echo ts; echo 1" } else { ":" };
        job.sh(&format!("ulimit -d 200000; ({header}; head -c 250000000 /dev/zero | tr '\\0' 1; echo) | plimsoll run job.toml --parallelism 1"))
            .says(&["`record` limit of 16MiB"]);
    }
    let deep = format!("{{\"a\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    Job::new(&[SOURCE, timed, &out("'t'")])
        .input(&[&deep])
        .run_on(1)
        .ends(1, &[])
        .says(&["line 1", "128"]);
}

fn counting(keys: &str, window: &str, lines: &[&str]) -> Job {
    let timed = format!(
        "operators.t = {{ type = 'timestamps', input = 'in', watermarks = 'ascending', {keys} }}"
    );
    let window = format!(
        "operators.w = {{ type = 'window', input = 't', window = 'tumbling', size = '1m', {window} }}"
    );
    Job::new(&[SOURCE, &timed, &window, &out("'w'")]).input(lines)
}

#[test]
fn times_are_read_in_their_everyday_forms_and_never_guessed() {
    let count = "aggregate.n = 'count'";
    let forms = [
        "2024-04-03T10:05:00Z",
        "2024-04-03 12:05+0200",
        "2024-04-03 10:05:07,25 UTC",
        "Wed, 03 Apr 2024 10:05:30 GMT",
        "03/Apr/2024:06:05:59 -0400",
    ];
    let lines = forms.map(|time| format!("{{\"ts\":\"{time}\"}}"));
    let run = counting("field = 'ts'", count, &lines.each_ref().map(String::as_str)).run();
    assert_eq!(run.pick(&["/window_start", "/n"]), ["2024-04-03T10:05:00Z 5"]);
    let run = counting("field = 'ts', format = 'excel'", count, &[r#"{"ts":45385.5}"#]).run();
    assert_eq!(run.pick(&["/window_start"]), ["2024-04-03T12:00:00Z"]);
    counting("field = 'ts'", count, &[r#"{"ts":"03/04/2024"}"#]).run().ends(1, &[]).says(&[
        "%d/%m/%Y",
        "3 April 2024",
        "%m/%d/%Y",
        "4 March 2024",
    ]);
}

#[test]
fn a_wrong_unit_and_a_field_that_no_record_has_are_warned_of() {
    let record = [r#"{"TS":1712138700,"Sensor":"a","value":2}"#];
    let run =
        counting("field = 'ts'", "key = 'sensor', aggregate.sum = 'sum(valeu)'", &record).run();
    run.says(&["look like seconds", "format = \"s\"", "has the field `valeu`", "`value`"]);
    assert_eq!(run.pick(&["/sensor", "/sum"]), ["a null"]);
}

#[test]
fn a_field_that_only_the_first_records_have_is_not_warned_of_by_any_worker() {
    let mut records = vec![r#"{"ts":1712138700000}"#; 200_000];
    records[0] = r#"{"ts":1712138700000,"rare":2}"#;
    let run = counting("field = 'ts'", "aggregate.sum = 'sum(rare)'", &records).run_on(3);
    assert_eq!(run.pick(&["/sum"]), ["2"]);
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
}

#[test]
fn a_job_file_is_read_as_people_type_it() {
    let job = counting("field = 'ts', format = 'S'", "aggregate.n = 'COUNT'", &[r#"{"ts":5400}"#]);
    let typed = job.read("job.toml").replace("'1m'", "'1h 30min'").replace("tumbling", "Tumbling");
    let job = job.file(
        "job.toml",
        format!("\u{feff}limits.record = '1.5 MB'\n{typed}").replace('\n', "\r\n"),
    );
    assert_eq!(
        job.run().pick(&["/window_start", "/window_end", "/n"]),
        ["1970-01-01T01:30:00Z 1970-01-01T03:00:00Z 1"]
    );
    job.file("job.toml", typed.replace("'1h 30min'", "90")).refused().says(&["unit"]);
}

#[test]
fn commas_in_names_and_numbers_do_not_hide_the_delimiter_or_the_decimal_mark() {
    reading("in.csv", "", "day;sum, EUR\nMo;1,50\nTu;2,5\n")
        .run()
        .gives(&[r#"{"day":"Mo","sum, EUR":1.50}"#, r#"{"day":"Tu","sum, EUR":2.5}"#]);
    reading("in.tsv", "", "n\tlast, first\n1\tA, B\n")
        .run()
        .gives(&[r#"{"n":1,"last, first":"A, B"}"#]);
    reading("in.csv", "", format!("k;n\n{}b;1.234\n", "a;1,5\n".repeat(30)))
        .run()
        .ends(1, &[r#"{"k":"a","n":1.5}"#; 30])
        .says(&["line 32", "`decimal = "]);
    reading("in.csv", "", "k;n\na;1,234\nb;1,234,567\n")
        .run_on(1)
        .ends(1, &[])
        .says(&["line 3", "`decimal = "]);
}

#[test]
fn what_could_lose_or_garble_records_is_never_silent() {
    let collection = r#"{"type":"FeatureCollection","features":[{"a":1}]}"#;
    reading("in.jsonl", "", format!("{collection}\n2\n")).run().gives(&[collection, "2"]);
    reading("in.json", ", records = 'a'", "{\"a\":[1]}\n{\"b\":[2]}\n")
        .run_on(1)
        .ends(1, &["1"])
        .says(&["line 2", "no array"]);
    reading("in.csv", "", "Report,June\nday,sum\n1,2\n3,4\n")
        .run_on(1)
        .says(&["line 2 looks like one too"]);
    counting(
        "field = 'ts', format = '%d/%m/%Y'",
        "aggregate.n = 'count'",
        &[r#"{"ts":"01/02/25"}"#],
    )
    .run()
    .ends(1, &[])
    .says(&["`%y`"]);
}
