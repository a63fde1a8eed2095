//! What checkpoints cost.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use plimsoll_plan::Location;
use plimsoll_runtime::{CheckpointOptions, Ending, Job, Options};

use crate::support::{BUILT_IN, PROCESS, TUMBLING, job_file, load, median, timed, write_events};

const RECORDS: u64 = 20_000_000;
const KEYS: u64 = 1_000_000;
const REPEATS: usize = 7;

fn options(folder: &Path, workers: usize, has_checkpoints: bool) -> Options {
    let checkpoints = CheckpointOptions {
        dir: has_checkpoints.then(|| Location::Folder(folder.join("state"))),
        every: has_checkpoints.then_some(plimsoll_runtime::Duration(1000)),
        fresh: true,
        ..CheckpointOptions::default()
    };
    Options { workers, checkpoints, ..Options::default() }
}

fn throughput(folder: &Path) {
    write_events(folder, "events", RECORDS);
    let job = load(
        folder,
        &job_file("events-*.jsonl", BUILT_IN, Some(TUMBLING)).replace("/dev/null", "out"),
    );
    let seconds = |has_checkpoints| {
        timed(|| assert_eq!(job.run(options(folder, 2, has_checkpoints)).ending, Ending::Finished))
    };
    let (without, with): (Vec<_>, Vec<_>) =
        (0..REPEATS).map(|_| (seconds(false), seconds(true))).unzip();
    let cost =
        median(without.iter().zip(&with).map(|(without, with)| 1.0 - without / with).collect());
    let [without, with] = [without, with].map(|seconds| RECORDS as f64 / median(seconds) / 1e6);
    println!(
        "Tumbling windows on two workers: {without:.2} million records a second, and {with:.2} with a checkpoint every second. Run for run, that costs {:.1}%.\n",
        cost * 100.0
    );
}

/// Calls `look` with the number of records read, each time that it has changed.
fn watch(job: &Job, options: Options, mut look: impl FnMut(u64)) -> Ending {
    let (progress, mut last) = (options.progress.clone(), 0);
    std::thread::scope(|scope| {
        let running = scope.spawn(|| job.run(options).ending);
        while !running.is_finished() {
            let records = progress.records.load(Ordering::Relaxed);
            if std::mem::replace(&mut last, records) != records {
                look(records);
            }
            std::thread::sleep(Duration::from_micros(500));
        }
        running.join().unwrap()
    })
}

/// The longest time without a record read, once all keys are there.
fn longest_pause(job: &Job, options: Options) -> f64 {
    let (mut longest, mut last) = (Duration::ZERO, Instant::now());
    watch(job, options, |records| {
        let pause = std::mem::replace(&mut last, Instant::now()).elapsed();
        longest = longest.max(if records > 2 * KEYS { pause } else { Duration::ZERO });
    });
    longest.as_secs_f64() * 1000.0
}

/// From the start of the run until it is well into new records.
fn restore_time(job: &Job, mut options: Options) -> f64 {
    assert_eq!(
        job.run(Options { stop_after: Some(2 * KEYS), ..options.clone() }).ending,
        Ending::Stopped
    );
    (options.checkpoints.fresh, options.progress) = (false, Default::default());
    let (started, mut seconds) = (Instant::now(), None);
    watch(job, Options { stop_after: Some(KEYS / 5), ..options }, |records| {
        seconds = seconds.or((records > KEYS / 20).then(|| started.elapsed().as_secs_f64()));
    });
    seconds.unwrap()
}

fn many_keys(folder: &Path) {
    let mut file = BufWriter::new(File::create(folder.join("keys.jsonl")).unwrap());
    for number in 0..10 * KEYS {
        let key = number * 7919 % KEYS;
        writeln!(
            file,
            r#"{{"k":"sensor-{key:07}","ts":{},"value":7,"set":[900000]}}"#,
            number / 1000
        )
        .unwrap();
    }
    drop(file);
    println!("| a million keys in | workers | longest pause | without checkpoints | restore |");
    println!("| --- | ---: | ---: | ---: | ---: |");
    for (name, step) in
        [("windows", TUMBLING), ("a process function", &format!("{PROCESS}, key = 'k'"))]
    {
        let job = load(folder, &job_file("keys.jsonl", BUILT_IN, Some(step)));
        for workers in [1, 2] {
            let [with, without] = [true, false].map(|has_checkpoints| {
                longest_pause(&job, options(folder, workers, has_checkpoints))
            });
            let restore = restore_time(&job, options(folder, workers, true));
            println!("| {name} | {workers} | {with:.0} ms | {without:.0} ms | {restore:.2} s |");
        }
    }
}

pub fn print(folder: &Path) {
    throughput(folder);
    many_keys(folder);
}
