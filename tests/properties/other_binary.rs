//! Holds this binary against another one, such as the last release's. `make compare` runs it.
//!
//! | variable | meaning |
//! | --- | --- |
//! | `OTHER` | The other binary, which runs on one worker. |
//! | `OTHER_GUESTS` | The full path of its checkout's `target/guests`, if it cannot load those of this one. |
//! | `OWN` | The binary to hold against it, on one to three workers. Default: the built one. |
//! | `FIRST`, `JOBS` | The first seed, and how many. Default: 0 and 10,000. |
//! | `EXCEPT` | What not to compare: any of `summary`, `warnings` and `set-aside`, with commas between. |
//! | `THREADS` | How many jobs run at once. Default: 2. |

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, fs, thread};

use crate::properties::draw::{Drawn, Variety};
use crate::properties::outcome::{Outcome, arguments};
use crate::properties::untidy;
use crate::support::Job;

const MOST_REPORTS: usize = 10;

#[derive(Default)]
struct Tally {
    refused: u64,
    failed: u64,
    with_rows: u64,
    rows: usize,
    differing: Vec<u64>,
}

fn number(variable: &str, default: u64) -> u64 {
    env::var(variable).map_or(default, |text| text.parse().unwrap())
}

/// Every fifth job is a tidy one, as those have more of timers, clocks and guests.
fn job(seed: u64) -> Job {
    if seed % 5 != 4 {
        return untidy::job(seed);
    }
    let drawn = Drawn::new(seed, Variety::Everything);
    let job = Job::new(&[&drawn.job_file()]);
    drawn.files().iter().fold(job, |job, (name, text)| job.file(name, text))
}

/// Copies the job to a folder that outlasts the test, with what each binary wrote in a subfolder.
fn keep(seed: u64, job: &Job, outcomes: [(&str, &Outcome); 2]) -> PathBuf {
    let kept = tempfile::Builder::new().prefix(&format!("seed-{seed}-")).tempdir().unwrap().keep();
    let copied = std::process::Command::new("cp").arg("-r").arg(job.path(".")).arg(&kept).status();
    assert!(copied.unwrap().success());
    for (folder, outcome) in outcomes {
        fs::create_dir(kept.join(folder)).unwrap();
        for (name, bytes) in &outcome.0 {
            fs::write(kept.join(folder).join(name), bytes).unwrap();
        }
    }
    kept
}

fn compare(seed: u64, other: &Path, own: &Path, tally: &Mutex<Tally>) {
    let (job, workers) = (job(seed), 1 + seed as usize % 3);
    let except = env::var("EXCEPT").unwrap_or_default();
    let is_compared =
        |name: &str| !except.split(',').any(|part| name.split('.').next() == Some(part));
    let [theirs, ours] = [(other, 1), (own, workers)].map(|(binary, workers)| {
        let mut outcome = Outcome::of_binary(binary, &job, workers);
        outcome.0.retain(|name, _| is_compared(name));
        outcome
    });
    let (rows, mut tally) = (theirs.rows(), tally.lock().unwrap());
    tally.refused += u64::from(theirs.ending().starts_with("exit status: 2"));
    tally.failed += u64::from(theirs.ending().starts_with("exit status: 1"));
    tally.with_rows += u64::from(rows > 0);
    tally.rows += rows;
    let Some(difference) = theirs.difference(&ours) else { return };
    tally.differing.push(seed);
    if tally.differing.len() <= MOST_REPORTS {
        let kept = keep(seed, &job, [("other", &theirs), ("own", &ours)]);
        println!("seed {seed} differs (< other, > own) in {difference}");
        println!(
            "cd {} && {} {}\n",
            kept.display(),
            own.display(),
            arguments(&job, workers).join(" ")
        );
    }
}

#[test]
#[ignore = "it needs another binary"]
fn both_binaries_write_the_same_bytes() {
    let other = env::var("OTHER").expect("OTHER names the other binary");
    let own = env::var("OWN").unwrap_or(env!("CARGO_BIN_EXE_plimsoll").into());
    let [other, own] = [other, own].map(|path| fs::canonicalize(path).unwrap());
    let (first, jobs) = (number("FIRST", 0), number("JOBS", 10_000));
    let (next, tally) = (AtomicU64::new(first), Mutex::default());
    thread::scope(|scope| {
        for _ in 0..number("THREADS", 2) {
            scope.spawn(|| {
                let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                for seed in seeds.take_while(|&seed| seed < first + jobs) {
                    compare(seed, &other, &own, &tally);
                }
            });
        }
    });
    let Tally { refused, failed, with_rows, rows, mut differing } = tally.into_inner().unwrap();
    let share = 100.0 * with_rows as f64 / jobs as f64;
    println!(
        "{jobs} jobs: {share:.1}% wrote rows, {rows} in all; {failed} failed, {refused} were refused"
    );
    differing.sort_unstable();
    assert!(differing.is_empty(), "{} jobs differ: {differing:?}", differing.len());
}
