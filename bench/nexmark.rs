//! The queries of examples/nexmark on Plimsoll and on Flink SQL, from the same files to JSON Lines.
//!
//! Each system has a worker for each core. Flink's time
//! on empty files is taken off, and Plimsoll's is not.

use std::fs;
use std::path::Path;

use nexmark_events::{USUAL_RATE, write_events};

use crate::race::{CHECKOUT, clear, digest, flink_tool, plimsoll, run};

const EVENTS: usize = 3_000_000;
const QUERIES: [&str; 8] = ["q0", "q1", "q2", "q5", "q7", "q8", "q11", "q12"];
/// Its windows follow the clock, so its answers cannot be compared.
const BY_THE_CLOCK: &str = "q12";

pub fn print(folder: &Path) {
    write_events(&folder.join("full/events"), EVENTS, USUAL_RATE).unwrap();
    write_events(&folder.join("empty/events"), 0, USUAL_RATE).unwrap();
    run(flink_tool().arg("fetch"));
    let workers = std::thread::available_parallelism().unwrap().get();

    println!("| query | rows | Plimsoll, seconds | Flink, seconds | Flink to Plimsoll |");
    println!("| --- | ---: | ---: | ---: | ---: |");
    for query in QUERIES {
        let Race { plimsoll: ours, flink: theirs, rows } = race(folder, query, workers);
        println!("| {query} | {rows} | {ours:.2} | {theirs:.2} | {:.1} |", theirs / ours);
    }
}

struct Race {
    plimsoll: f64,
    flink: f64,
    rows: u64,
}

fn race(folder: &Path, query: &str, workers: usize) -> Race {
    let [full, empty] = ["full", "empty"].map(|input| {
        let script = folder.join(format!("{input}/{query}.sql"));
        fs::copy(format!("{CHECKOUT}/examples/nexmark/{query}.sql"), &script).unwrap();
        script
    });
    let (ours, theirs) = (folder.join("plimsoll"), folder.join("flink"));
    let start_up = flink(&empty, &theirs, workers);
    let (plimsoll, flink) =
        (plimsoll(&full, &ours, workers), flink(&full, &theirs, workers) - start_up);
    let answer = digest(&ours);
    if query != BY_THE_CLOCK {
        assert_eq!(answer, digest(&theirs), "{query} on {workers} workers");
    }
    Race { plimsoll, flink, rows: answer.rows }
}

fn flink(script: &Path, out: &Path, workers: usize) -> f64 {
    clear(out);
    run(flink_tool().arg("write").arg(script).arg(out).arg(workers.to_string()))
}
