//! Holds this binary against another one, such as the last release's. `make compare` runs it.

use std::fs;
use std::process::Command;

use crate::properties::draw::{Drawn, Variety};
use crate::support::{Job, Run, cache_home};

#[test]
#[ignore = "it needs another binary"]
fn both_binaries_write_the_same_bytes() {
    let other =
        fs::canonicalize(std::env::var("OTHER").expect("OTHER names the other binary")).unwrap();
    let jobs = std::env::var("JOBS").map_or(10_000, |jobs| jobs.parse().unwrap());
    let mut lines = 0;
    for seed in 0..jobs {
        let drawn = Drawn::new(seed, Variety::Everything);
        let job = Job::new(&[&drawn.job_file()]);
        let job = drawn.files().iter().fold(job, |job, (name, text)| job.file(name, text));
        // Each run takes its files away, so that neither can pass for the other's.
        let outcome = |run: Run| {
            let take = |sink| {
                let name = format!("out-{sink}.jsonl");
                let text = job.read(&name);
                fs::remove_file(job.path(&name)).unwrap();
                text
            };
            (run.status, (0..drawn.sinks.len()).map(take).collect::<String>())
        };
        let mut command = Command::new(&other);
        command
            .args(["run", job.main])
            .current_dir(job.path(""))
            .env("XDG_CACHE_HOME", cache_home());
        let theirs = outcome(Run::of(&mut command));
        let own = outcome(job.run_on(1 + seed as usize % 3));
        let difference = theirs.1.lines().zip(own.1.lines()).find(|(theirs, own)| theirs != own);
        assert!(theirs == own, "seed {seed}: {difference:?}\n{}", drawn.job_file());
        lines += own.1.lines().count();
    }
    println!("{jobs} jobs agree, on {lines} lines");
}
