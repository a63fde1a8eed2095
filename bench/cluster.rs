//! What the model of scaling in docs/concepts/scaling.md is fed with.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use plimsoll_runtime::{Ending, Options};
use serde_json::Value;

use crate::support::{
    BUILT_IN, PROCESS, TUMBLING, job_file, load, timed, write_events, write_files,
};

const RECORDS: u64 = 1_600_000;
const ROUNDS: u64 = 4000;

/// The bytes that all its processes sent.
fn on_processes(folder: &Path, job: &str, processes: usize) -> u64 {
    fs::write(folder.join("job.toml"), job).unwrap();
    let hosts: Vec<_> =
        (0..processes).map(|process| format!("127.47.1.1:{}", 7471 + process)).collect();
    let start = |process: usize| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_plimsoll"));
        command.args([
            "run",
            "job.toml",
            "--parallelism=1",
            "--log-format=json",
            "--hosts",
            &hosts.join(","),
        ]);
        command
            .arg(format!("--process={process}"))
            .env("PLIMSOLL_CLUSTER_SECRET", "only for the benchmark's processes");
        command.current_dir(folder).stderr(Stdio::piped()).spawn().unwrap()
    };
    let summaries = (0..processes).map(start).collect::<Vec<_>>().into_iter().map(|child| {
        let output = child.wait_with_output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{said}");
        said.lines().last().unwrap().parse::<Value>().unwrap()
    });

    summaries.filter_map(|each| each["bytes_sent"].as_u64()).sum()
}

pub fn print(folder: &Path) {
    write_files(folder, "events", RECORDS, 16, 10_000, 0);
    write_events(folder, "few", 2 * ROUNDS);
    println!("| workers | bytes a record, windows | a process function | a round |");
    println!("| ---: | ---: | ---: | ---: |");
    for workers in [1, 2, 4, 8, 16] {
        let sent = |step: &str| {
            on_processes(folder, &job_file("events-*.jsonl", BUILT_IN, Some(step)), workers)
                / RECORDS
        };
        let (windows, process) = (sent(TUMBLING), sent(&format!("{PROCESS}, key = 'k'")));
        // With a round's bytes at 1, each record is a round.
        let job = load(folder, &job_file("few-0.jsonl", BUILT_IN, Some(TUMBLING)));
        let rounds = timed(|| {
            assert_eq!(
                job.run(Options { workers, round_bytes: 1, ..Options::default() }).ending,
                Ending::Finished
            )
        });
        println!("| {workers} | {windows} | {process} | {:.0} µs |", rounds * 1e6 / ROUNDS as f64);
    }
}
