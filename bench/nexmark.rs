//! The queries of examples/nexmark on Plimsoll and on Flink SQL, from the same files to JSON Lines.
//!
//! Each system has a worker for each core. Flink's time
//! on empty files is taken off, and Plimsoll's is not.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;
use std::process::Command;

use nexmark_events::{Digest, USUAL_RATE, write_events};

use crate::support::timed;

const EVENTS: usize = 3_000_000;
const QUERIES: [&str; 8] = ["q0", "q1", "q2", "q5", "q7", "q8", "q11", "q12"];
/// Its windows follow the clock, so its answers cannot be compared.
const BY_THE_CLOCK: &str = "q12";
const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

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

fn plimsoll(script: &Path, out: &Path, workers: usize) -> f64 {
    clear(out);
    let mut command = Command::new(env!("CARGO_BIN_EXE_plimsoll"));
    command.arg("run").arg(script).arg(format!("--parallelism={workers}"));
    run(command.stdout(File::create(out.join("rows.jsonl")).unwrap()))
}

fn flink(script: &Path, out: &Path, workers: usize) -> f64 {
    clear(out);
    run(flink_tool().arg("write").arg(script).arg(out).arg(workers.to_string()))
}

fn flink_tool() -> Command {
    Command::new(format!("{CHECKOUT}/tools/flink/sql"))
}

fn run(command: &mut Command) -> f64 {
    timed(|| {
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    })
}

fn clear(folder: &Path) {
    if folder.exists() {
        fs::remove_dir_all(folder).unwrap();
    }
    fs::create_dir(folder).unwrap();
}

fn digest(folder: &Path) -> Digest {
    let mut digest = Digest::default();
    for file in fs::read_dir(folder).unwrap() {
        digest.add(BufReader::new(File::open(file.unwrap().path()).unwrap())).unwrap();
    }
    digest
}
