//! State files on several processes.

use std::fs;

use crate::state::{COUNTS, SPILLING, STDIN, TO_FILE, all_counted};
use crate::support::{Job, Live, hosts};

const KEYS: usize = 60_000;
const RELAYED: &str = "its state files go through process 0";

/// Counts the keys on processes that each have their own `--checkpoint-dir`, and stops. Returns what the others said.
fn count_and_stop(job: &Job, folders: &[&str]) -> String {
    let hosts = hosts(folders.len());
    let start = |(process, folder): (usize, &&str)| {
        let mut command =
            job.process(&hosts, process, &["--checkpoint-dir", "state", "--parallelism", "1"]);
        command.current_dir(job.path(folder));
        Live::of(command)
    };
    let mut all: Vec<_> = folders.iter().enumerate().map(start).collect();
    all[0].count(job, 0..KEYS);
    let mut all = all.into_iter();
    all.next().unwrap().stop().gives(&[]);
    all.map(|other| other.finish().gives(&[]).stderr.clone()).collect()
}

#[test]
fn each_process_stores_its_own_files_if_it_has_the_store_and_otherwise_through_the_first() {
    let job = Job::new(&[SPILLING, STDIN, COUNTS, TO_FILE]);
    let text = job.read("job.toml");
    let job = job.file("elsewhere/job.toml", text);
    assert!(!count_and_stop(&job, &["", "", ""]).contains(RELAYED));
    let writers = job.state_files().into_iter().map(|name| name[..22].to_owned());
    assert_eq!(writers.collect::<std::collections::BTreeSet<_>>().len(), 3);

    // A folder of the same name is not the same store.
    fs::create_dir(job.path("elsewhere/state")).unwrap();
    assert!(count_and_stop(&job, &["", "elsewhere"]).contains(RELAYED));
    assert!(job.names_in("elsewhere/state").is_empty());
    count_and_stop(&job, &["", "", "elsewhere"]);
    assert!(job.read("out.jsonl") == [1, 2, 3].map(|count| all_counted(0..KEYS, count)).concat());
    assert_eq!(job.state_files(), job.named_files());
}
