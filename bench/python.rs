//! The two functions in Python, against the same jobs in PyFlink and in Bytewax.
//!
//! Their time on empty files is taken off, and Plimsoll's is not.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::race::{CHECKOUT, clear, plimsoll, run};
use crate::support::{BUILT_IN, EXTRACTOR, PROCESS, TUMBLING, job_file, write_events};

const RECORDS: u64 = 100_000;

pub fn print(folder: &Path) {
    let [full, empty, out] = ["full", "empty", "out"].map(|name| folder.join(name));
    let tool = || Command::new(format!("{CHECKOUT}/tools/python-peers/run"));
    run(tool().arg("fetch"));
    for (input, records) in [(&full, RECORDS), (&empty, 0)] {
        clear(input);
        write_events(input, "events", records);
    }
    println!(
        "| thousand records a second | Plimsoll | PyFlink | Bytewax |\n| --- | ---: | ---: | ---: |"
    );
    let process = format!("{PROCESS}, key = 'k'");
    for (name, timestamps, step) in
        [("extractor", EXTRACTOR, TUMBLING), ("process", BUILT_IN, &process)]
    {
        let job = job_file("events-*.jsonl", timestamps, Some(step));
        let job = job
            .replace("guests/", "guests/python/")
            .replace("type = 'file', path = '/dev/null'", "type = 'stdout'");
        let [_, ours] = [&empty, &full].map(|input| {
            fs::write(input.join("job.toml"), &job).unwrap();
            plimsoll(&input.join("job.toml"), &out, 2)
        });
        let results = lines_under(&out);
        let [pyflink, bytewax] = ["pyflink", "bytewax"].map(|peer| {
            let [start_up, whole] = [&empty, &full].map(|input| {
                clear(&out);
                run(tool().args([peer, name]).args([input, &out]))
            });
            assert_eq!(lines_under(&out), results, "{peer}");
            whole - start_up
        });
        let rates = [ours, pyflink, bytewax]
            .map(|seconds| format!("{:.0}", RECORDS as f64 / seconds / 1000.0));
        println!("| {name} | {} |", rates.join(" | "));
    }
}

/// Timers are not counted, as Bytewax has no watermark that could keep one from firing twice.
fn lines_under(path: &Path) -> usize {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| lines_under(&entry.unwrap().path())).sum(),
        Err(_) => {
            fs::read_to_string(path).unwrap().lines().filter(|line| !line.contains("timer")).count()
        }
    }
}
