//! Each job on one worker, against the least that its work can cost.

use std::path::Path;

use crate::native;
use crate::support::{
    BUILT_IN, EXTRACTOR, PROCESS, SESSION, SLIDING, TUMBLING, job_file, load, median, time_job,
    timed, write_files,
};

const RECORDS: u64 = 3_000_000;
const REPEATS: usize = 9;
const FILE: &str = "events-0.jsonl";

/// Both stamp each record without reading it, so only the call differs.
fn print_boundary(folder: &Path) {
    let by_host = format!(
        "time = 'ingestion'
         sources.in = {{ type = 'file', path = '{FILE}' }}
         sinks.out = {{ type = 'file', path = '/dev/null', input = 'in.errors' }}"
    );
    let by_guest = job_file(FILE, &EXTRACTOR.replace("probe-extractor", "constant"), None);
    let [by_host, by_guest] = [by_host, by_guest].map(|text| load(folder, &text));
    let extra = (0..3 * REPEATS).map(|_| time_job(&by_guest, 1) - time_job(&by_host, 1));
    println!("The boundary costs an extractor {:.1} ns a record.", nanoseconds(extra.collect()));
}

fn nanoseconds(seconds: Vec<f64>) -> f64 {
    median(seconds) * 1e9 / RECORDS as f64
}

pub fn print(folder: &Path) {
    write_files(folder, "events", RECORDS, 1, 10_000, 0);
    let process = format!("{PROCESS}, key = 'k'");
    let cases = [
        ("tumbling windows", BUILT_IN, TUMBLING, "reading lines", native::read as fn(&_)),
        ("sliding windows", BUILT_IN, SLIDING, "reading lines", native::read),
        ("sessions", BUILT_IN, SESSION, "reading lines", native::read),
        (
            "an extractor, and tumbling windows",
            EXTRACTOR,
            TUMBLING,
            "and the extractor, natively",
            native::extractor,
        ),
        ("a process function", BUILT_IN, &process, "and the function, natively", native::process),
    ];
    println!("| job | ns a record | its limit | ns a record | speed as a share of that |");
    println!("| --- | ---: | --- | ---: | ---: |");
    for (name, timestamps, step, limit_name, limit) in cases {
        let job = load(folder, &job_file(FILE, timestamps, Some(step)));
        let pairs = (0..REPEATS).map(|_| (time_job(&job, 1), timed(|| limit(&folder.join(FILE)))));
        let (own, least) = pairs.unzip();
        let (own, least) = (nanoseconds(own), nanoseconds(least));
        println!("| {name} | {own:.0} | {limit_name} | {least:.0} | {:.0}% |", 100.0 * least / own);
    }
    print_boundary(folder);
}
