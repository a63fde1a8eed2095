//! State that is larger than memory. `KEYS` in the environment sets the size, which is otherwise 50 million.

mod checkpoints;
mod jobs;

use std::fs;
use std::path::Path;

use self::jobs::{Input, JOBS, MEMORY_MIB, WORKERS, measure};
use crate::race::{clear, digest, flink_tool, run};

pub use self::checkpoints::print as checkpoints;

fn keys() -> u64 {
    std::env::var("KEYS").map_or(50_000_000, |keys| keys.parse().unwrap())
}

/// Memory and time at two sizes, and the same bytes as with no bound.
pub fn bounded(folder: &Path) {
    let [small, large] = [keys() / 10, keys()].map(|keys| Input::write(folder, keys, false));
    println!(
        "| with {MEMORY_MIB} MiB | {} keys | {} keys | with no bound | same bytes |",
        small.keys, large.keys
    );
    println!("| --- | ---: | ---: | ---: | --- |");
    for job in JOBS {
        let runs = [(&small, true), (&large, true), (&large, false)].map(|(input, is_bounded)| {
            let cost = measure(&input.job(job, is_bounded), None);
            let each = cost.seconds * 1e9 / input.records() as f64;
            (format!("{each:.0} ns a record, {} MiB", cost.peak_bytes >> 20), cost.checksum)
        });
        let [(small, _), (large, bytes), (unbounded, expected)] = runs;
        assert_eq!(bytes, expected);
        println!("| {job} | {small} | {large} | {unbounded} | yes |");
    }
    println!();
}

/// Flink's time on empty files is taken off, and Plimsoll's is not. It has a tenth of the keys, as Flink takes long.
pub fn against_flink(folder: &Path) {
    run(flink_tool().arg("fetch"));
    let out = folder.join("out");
    let flink = |job: &str, input: &Input| {
        clear(&out);
        let sizes = [WORKERS.to_string(), format!("{MEMORY_MIB}m")];
        run(flink_tool().args(["state", job]).args(&input.files).arg(&out).args(sizes))
    };
    let start_up = flink("windows", &Input::write(folder, 0, false));
    println!(
        "| {} keys | Plimsoll | Flink on RocksDB | ratio |\n| --- | ---: | ---: | ---: |",
        keys() / 10
    );
    for (spread, is_skewed) in [("uniform", false), ("skewed", true)] {
        let input = Input::write(folder, keys() / 10, is_skewed);
        for job in JOBS {
            let (theirs, answer) = (flink(job, &input) - start_up, digest(&out));
            clear(&out);
            let ours = measure(&input.job(job, true), Some(&out.join("rows.jsonl"))).seconds;
            assert_eq!(digest(&out), answer);
            println!("| {job}, {spread} | {ours:.1} s | {theirs:.1} s | {:.1} |", theirs / ours);
        }
        input.files.iter().for_each(|file| fs::remove_file(file).unwrap());
    }
    println!();
}
